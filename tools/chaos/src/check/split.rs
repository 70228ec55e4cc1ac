//! Each entry moved the paid, bonus and debt cans that the rules give, and cans expired when due.
//!
//! A member's ledger says what happened in which order, and a [`Purse`] says what should follow.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    bonuses::Bonuses,
    books::{Accounts, Books, Entry},
    funding,
    purse::{BONUS, Lot, PAID, Purse},
};
use crate::{
    campaign::Campaign,
    granter::Granter,
    shopper::{Deduction, Grant, Shopper, Spend, Withdrawal},
};

const EXPIRY: &str = "EXPIRY";

struct Checker<'a> {
    campaign: &'a Campaign,
    books: &'a Books,
    bonuses: &'a Bonuses<'a>,
    grants: HashMap<&'a str, &'a Grant>,
    spends: HashMap<&'a str, &'a Spend>,
    deductions: HashMap<&'a str, &'a Deduction>,
    withdrawals: HashMap<&'a str, &'a Withdrawal>,
}

/// A spend that stands, with a charge for each paid can behind it, in the order of the charges' ids.
pub struct Funding {
    pub spend: i64,
    /// After refunds.
    pub paid_by: Vec<String>,
    pub taken_from: Vec<String>,
    /// Its paid and bonus cans, before refunds.
    pub cans: Accounts,
}

#[derive(Clone, Default)]
struct Replay<'a> {
    purse: Purse,
    /// Each charge's lots, with their full cans.
    charges: HashMap<&'a str, Vec<(usize, i64)>>,
    /// The lot of each can that a spend took.
    spent: HashMap<i64, Vec<usize>>,
    /// What the member had when they were merged into another.
    handed_over: Option<Box<Self>>,
}

pub fn check(
    campaign: &Campaign,
    books: &Books,
    bonuses: &Bonuses,
    shoppers: &[Shopper],
    granter: &Granter,
) -> Vec<Funding> {
    let all = || shoppers.iter();
    let grants = all().flat_map(|it| &it.grants).chain(granter.batches.iter().map(|it| &it.grant));
    let checker = Checker {
        campaign,
        books,
        bonuses,
        grants: grants.map(|it| (&*it.key, it)).collect(),
        spends: all().flat_map(|it| &it.spends).map(|it| (&*it.key, it)).collect(),
        deductions: all().flat_map(|it| &it.deductions).map(|it| (&*it.key, it)).collect(),
        withdrawals: all().flat_map(|it| &it.withdrawals).map(|it| (&*it.key, it)).collect(),
    };
    let fundings = books.ledgers.values().flat_map(|ledger| checker.member(ledger).fundings());
    let fundings = fundings.collect();

    let count = |kind| books.ledgers.values().flatten().filter(|it| it.kind == kind).count();
    let expiries = count(EXPIRY);
    let events = campaign.bus.distinct("CansExpired", "");
    if events != expiries {
        let detail = format!("{events} events for {expiries} expiries");
        campaign.violation("event lost or doubled", detail);
    }
    let entries: usize = books.ledgers.values().map(Vec::len).sum();
    println!("{entries:>8}  entries replayed\n{expiries:>8}  expiries");
    println!("{:>8}  adjustments\n{:>8}  forfeits", count("ADJUSTMENT"), count("FORFEIT"));
    fundings
}

impl Replay<'_> {
    fn absorb(&mut self, mut source: Self) {
        let offset = self.purse.absorb(source.purse);
        let of_charges = source.charges.values_mut().flatten().map(|(lot, _)| lot);
        of_charges.chain(source.spent.values_mut().flatten()).for_each(|lot| *lot += offset);
        self.charges.extend(source.charges);
        self.spent.extend(source.spent);
    }

    fn fundings(&self) -> Vec<Funding> {
        let charge_of = self.charges.iter().map(|(charge, lots)| (lots[0].0, *charge));
        let charge_of = HashMap::<_, _>::from_iter(charge_of);
        let charges = |lots: &[usize]| {
            let paid = lots.iter().filter_map(|lot| charge_of.get(lot));
            let mut charges = Vec::from_iter(paid.map(ToString::to_string));
            charges.sort();
            charges
        };
        let mut payers = funding::payers(&self.purse, &self.spent);
        let funding = |(&spend, lots): (&i64, &Vec<usize>)| {
            let paid_by = charges(&payers.remove(&spend).unwrap_or_default());
            let mut cans = [0; 3];
            lots.iter().for_each(|lot| cans[self.purse.lots[*lot].account] += 1);
            Funding { spend, paid_by, taken_from: charges(lots), cans }
        };
        self.spent.iter().map(funding).collect()
    }
}

impl<'a> Checker<'a> {
    /// Returns the wallet as far as the ledger follows the rules.
    fn member(&self, ledger: &'a [Entry]) -> Replay<'a> {
        let (member, mut replay) = (&ledger[0].member_id, Replay::default());
        // The entries of one commit have the same time.
        for commit in ledger.chunk_by(|a, b| a.created_at == b.created_at) {
            let found = Vec::from_iter(commit.iter().map(|it| (it.kind.as_str(), it.changes())));
            let mut outcomes = self.times(&replay.purse, commit).into_iter().map(|now| {
                let mut next = replay.clone();
                let due = self.commit(&mut next, commit, now);
                (next, due)
            });
            let earliest = outcomes.next().expect("there is always a time");
            let due = earliest.1.clone();
            match [earliest].into_iter().chain(outcomes).find(|(_, due)| *due == found) {
                Some((next, _)) => {
                    self.check_quote(commit, &replay, &next);
                    replay = next;
                }
                None => {
                    let expires = found.iter().chain(&due).any(|(kind, _)| *kind == EXPIRY);
                    let kind = if expires { "expiry wrong" } else { "split wrong" };
                    let detail =
                        format!("{member}, entry {}: {found:?}, not {due:?}", commit[0].id);
                    self.campaign.violation(kind, detail);
                    return replay;
                }
            }
            if commit[0].is_from_before_upgrade {
                replay.purse.lots.iter_mut().for_each(|lot| lot.old_shortfall = lot.shortfall());
            }
        }
        // `money` checks that a merged member's lots are empty.
        let lots = self.books.lots.get(member).filter(|_| replay.handed_over.is_none());
        for lot in lots.into_iter().flatten() {
            let due = replay.purse.lots.iter().find(|it| it.entry == lot.entry_id);
            let (found, due) = ((lot.holds(), lot.waived), due.map(|it| (it.holds(), it.waived)));
            if Some(found) != due {
                let detail = format!("{member}, entry {}: {found:?}, not {due:?}", lot.entry_id);
                self.campaign.violation("lot wrong", detail);
            }
        }
        replay
    }

    /// Within its quote, a withdrawal pays only for unused paid cans. Those may make up for the
    /// charge's bonus, and no other cans make up for anything.
    fn check_quote(&self, commit: &[Entry], before: &Replay, after: &Replay) {
        for entry in commit.iter().filter(|it| !it.is_from_before_upgrade) {
            let key = self.books.withdrawn.get(&entry.id);
            let withdrawal = key.and_then(|key| self.withdrawals.get(key.as_str()));
            let within_quote = withdrawal.filter(|it| !it.allows_debt);
            let Some(lots) = within_quote.and_then(|it| before.charges.get(&*it.charge)) else {
                continue;
            };
            let is_unused = lots.iter().all(|&(index, _)| {
                let [was, is] = [before, after].map(|it| &it.purse.lots[index]);
                let mut lenders = is.lenders.iter().skip(was.lenders.len());
                is.debt <= was.debt && lenders.all(|lender| *lender == lots[0].0)
            });
            if !is_unused {
                self.campaign
                    .violation("refunded more than was unused", format!("entry {}", entry.id));
            }
        }
    }

    /// A commit reads the clock once, at some time between its request and its entries. These are
    /// the times that would make a difference, earliest first.
    fn times(&self, purse: &Purse, commit: &[Entry]) -> Vec<DateTime<Utc>> {
        let spends = commit.iter().filter_map(|it| self.spends.get(it.reason.as_deref()?));
        let earliest = spends.map(|spend| spend.asked_at).fold(purse.now, DateTime::max);
        let mut times = Vec::from_iter(purse.lots.iter().filter_map(|lot| lot.ends_at));
        times.retain(|end| earliest < *end && *end <= commit[0].created_at);
        times.push(earliest);
        times.sort();
        times
    }

    /// The entries that the commit should have, if it took place at that time.
    fn commit(
        &self,
        replay: &mut Replay<'a>,
        commit: &'a [Entry],
        now: DateTime<Utc>,
    ) -> Vec<(&'a str, Accounts)> {
        replay.purse.now = now;
        let (mut due, mut before) = (Vec::new(), replay.purse.accounts());
        let mut note = |kind, purse: &Purse| {
            let after = purse.accounts();
            if kind != EXPIRY || after != before {
                due.push((kind, [0, 1, 2].map(|index| after[index] - before[index])));
            }
            before = after;
        };
        for entry in commit.iter().filter(|it| it.kind != EXPIRY) {
            replay.purse.expire();
            note(EXPIRY, &replay.purse);
            let is_possible = self.post(replay, entry).is_some();
            note(if is_possible { &entry.kind } else { "no such entry" }, &replay.purse);
        }
        replay.purse.expire();
        note(EXPIRY, &replay.purse);
        due
    }

    fn post(&self, replay: &mut Replay<'a>, entry: &'a Entry) -> Option<()> {
        let Replay { purse, charges, spent, .. } = replay;
        purse.entry = entry.id;
        let [charge, reason] =
            [&entry.charge_id, &entry.reason].map(|it| it.as_deref().unwrap_or_default());
        let lot = Lot { entry: entry.id, account: BONUS, held: entry.cans, ..Lot::default() };
        match entry.kind.as_str() {
            "CHARGE" => {
                charges.insert(charge, vec![(purse.lots.len(), entry.cans)]);
                purse.credit(Lot { account: PAID, ..lot });
            }
            "BONUS" => {
                let cans = self.books.jobs.get(charge)?.cans;
                let promised_end =
                    self.bonuses.expires(charge).then(|| entry.created_at + TimeDelta::days(1));
                let owner = self.books.owner(&entry.member_id);
                let mut stored = self.books.lots.get(owner).into_iter().flatten();
                let ends_at =
                    stored.find(|it| it.entry_id == entry.id).and_then(|it| it.expires_at);
                self.check_end(entry, ends_at, promised_end);
                charges.get_mut(charge)?.push((purse.lots.len(), cans));
                purse.credit(Lot { refunded: cans - entry.cans, ends_at, promised_end, ..lot });
            }
            "GRANT" => {
                let &Grant { cans, ends_at, .. } = *self.grants.get(reason)?;
                purse.credit(Lot { held: cans, ends_at, promised_end: ends_at, ..lot });
            }
            "GRANT_REVERSAL" => {
                let id = entry.reversed().parse::<i64>().ok()?;
                let lot = purse.lots.iter().position(|lot| lot.entry == id)?;
                purse.refund(&[(lot, self.grants.get(reason)?.cans)], false);
            }
            "SPEND" => {
                let &Spend { cans, is_paid_only, .. } = *self.spends.get(reason)?;
                spent.insert(entry.id, purse.spend(cans, is_paid_only)?);
            }
            // `money` checks how many cans came back.
            "SPEND_REVERSAL" => {
                let taken = spent.get_mut(&entry.reversed().parse::<i64>().ok()?)?;
                purse.put_back(&taken.split_off(taken.len().checked_sub(entry.cans as usize)?));
                spent.retain(|_, taken| !taken.is_empty());
            }
            "MERGE" => match entry.merged_from() {
                Some(source) => {
                    replay.absorb(*self.member(self.books.ledgers.get(source)?).handed_over?);
                }
                None => replay.handed_over = Some(Box::new(std::mem::take(replay))),
            },
            "ADJUSTMENT" => {
                let &Deduction { account, cans, .. } = *self.deductions.get(reason)?;
                let account = if account == "PAID" { PAID } else { BONUS };
                purse.deduct(Lot { account, held: 0, ..lot }, cans, entry.is_from_before_upgrade);
            }
            "FORFEIT" => purse.forfeit(),
            _ => *purse = self.refund(purse, entry, charges.get(charge)?)?,
        }
        Some(())
    }

    /// The product counts a bonus's day from a moment before its entry.
    fn check_end(
        &self,
        entry: &Entry,
        stored: Option<DateTime<Utc>>,
        promised: Option<DateTime<Utc>>,
    ) {
        let given = self.campaign.given_ends.borrow().get(&entry.id).copied().or(stored);
        let is_near =
            |(given, end): (_, DateTime<Utc>)| (end - TimeDelta::minutes(1)..=end).contains(&given);
        if !given.zip(promised).map_or(given == promised, is_near) {
            let detail = format!("entry {} ends at {given:?}, not {promised:?}", entry.id);
            self.campaign.violation("expiry wrong", detail);
        }
    }

    /// Follows the newest notice that explains the entry's net cans. Not every notice counts, since
    /// they come in any order. `money` checks where they end.
    fn refund(&self, purse: &Purse, entry: &Entry, lots: &[(usize, i64)]) -> Option<Purse> {
        let charge = entry.charge_id.as_ref()?;
        // An entry is dated when its wallet is locked, which can be just before its notice is stored.
        let notices = self.books.notices.get(charge)?;
        let (later, earlier) =
            notices.split_at(notices.partition_point(|it| it.0 > entry.created_at));
        let sign = if entry.kind == "REFUND" { 1 } else { -1 };
        let net = |purse: &Purse| purse.lots.iter().map(|lot| lot.held - lot.debt).sum::<i64>();
        earlier.iter().chain(later.last()).find_map(|(_, part, whole)| {
            let more = |&(lot, cans): &(usize, i64)| {
                let refunded = match purse.lots[lot].account {
                    PAID => cans * part / whole,
                    _ => self.bonuses.refunded(charge, cans, (*part, *whole)),
                };
                (lot, sign * (refunded - purse.lots[lot].refunded))
            };
            let (parts, mut next) = (Vec::from_iter(lots.iter().map(more)), purse.clone());
            (parts.iter().map(|(_, cans)| cans).sum::<i64>() > 0).then_some(())?;
            match sign {
                1 => next.refund(&parts, self.books.withdrawn.contains_key(&entry.id)),
                _ => next.undo_refund(&parts),
            }
            (net(&next) - net(purse) == entry.cans).then_some(next)
        })
    }
}
