//! Every payment, bonus, grant and spend is in the books once, and each member holds what follows.

use std::collections::{HashMap, HashSet};

use makegood_sandbox::payments::{Sale, SaleState};

use super::{
    bonuses::{Bonuses, paid_within},
    books::{Books, Entry, count, sum},
};
use crate::{
    campaign::Campaign,
    marketer::{Marketer, in_force},
    shopper::{Deduction, Grant, Merge, Purchase, Shopper, Spend, Start},
};

struct Checker<'a> {
    campaign: &'a Campaign,
    books: &'a Books,
    bonuses: &'a Bonuses<'a>,
    marketer: &'a Marketer<'a>,
    /// By member.
    starts: HashMap<&'a str, Vec<&'a Start>>,
}

/// `due` starts with what the grant batches gave each member.
pub fn check<'a>(
    campaign: &Campaign,
    books: &'a Books,
    bonuses: &Bonuses,
    marketer: &Marketer,
    shoppers: &'a [Shopper],
    mut due: HashMap<&'a str, i64>,
) {
    let mut starts = HashMap::<_, Vec<_>>::new();
    for start in shoppers.iter().flat_map(|shopper| &shopper.starts) {
        starts.entry(books.owner(&start.member)).or_default().push(start);
    }
    let checker = Checker { campaign, books, bonuses, marketer, starts };
    let sales = campaign.sales();
    let purchases = || shoppers.iter().flat_map(|shopper| &shopper.purchases);
    let spends = || shoppers.iter().flat_map(|shopper| &shopper.spends);

    for purchase in purchases() {
        *due.entry(books.owner(&purchase.member)).or_default() +=
            checker.sale(purchase, &sales[&purchase.id]);
    }
    for grant in shoppers.iter().flat_map(|shopper| &shopper.grants) {
        *due.entry(books.owner(&grant.member)).or_default() += checker.grant(grant);
    }
    for spend in spends() {
        *due.entry(books.owner(&spend.member)).or_default() -= checker.spend(spend);
    }
    for deduction in shoppers.iter().flat_map(|shopper| &shopper.deductions) {
        *due.entry(books.owner(&deduction.member)).or_default() -= checker.deduction(deduction);
    }
    let entries = books.ledgers.values().flatten();
    for ended in entries.filter(|it| matches!(it.kind.as_str(), "EXPIRY" | "FORFEIT")) {
        *due.entry(books.owner(&ended.member_id)).or_default() += ended.cans;
    }
    checker.merges(shoppers);
    for (member, balance) in &books.balances {
        checker.member(member, *balance, due.get(member.as_str()).copied().unwrap_or(0));
    }

    let holds = || spends().filter(|it| it.is_made()).filter_map(|it| it.hold.as_ref());
    let paid = sales.values().filter(|sale| sale.state == SaleState::Paid);
    let owed = purchases().filter(|it| it.is_acknowledged && it.state == SaleState::Paid);
    for (count, what) in [
        (paid.count(), "payments made"),
        (owed.count(), "of them acknowledged"),
        (purchases().filter(|it| it.was_doubted).count(), "refused at first, for a provider's lag"),
        (books.charges.len(), "credited (one refunded first, or unacknowledged, need not be)"),
        (campaign.credited_twice.borrow().len(), "second payments applied"),
        (marketer.product.len() - 1, "edits of the product"),
        (purchases().filter(|it| it.was_refunded).count(), "refunded in part or in full"),
        (spends().filter(|it| it.id.is_some()).count(), "spends"),
        (spends().filter(|it| it.is_reversed).count(), "of them reversed"),
        (spends().filter(|it| it.is_part_reversed).count(), "of them reversed in part"),
        (holds().filter(|it| it.is_captured).count(), "holds captured"),
        (holds().filter(|it| !it.is_captured).count(), "holds released or run out"),
        (books.balances.len(), "members"),
        (books.merged.len(), "of them merged"),
    ] {
        println!("{count:>8}  {what}");
    }
}

impl Checker<'_> {
    /// Returns the cans that the sale should leave its member.
    fn sale(&self, purchase: &Purchase, sale: &Sale) -> i64 {
        let about = format!("{} {:.40} of {}", purchase.provider.name(), sale.id, purchase.member);
        let is_paid = sale.state == SaleState::Paid;
        let stands = is_paid && !sale.is_refunded_in_full();
        let Some(charges) = self.books.charges.get(&sale.id) else {
            // A payment of which Makegood never took note is for support to complete.
            let is_owed = !purchase.told.is_empty()
                || ((purchase.is_acknowledged || purchase.is_listed) && stands);
            self.require(!is_owed, "payment lost", &about);
            self.require(!(purchase.was_doubted && stands), "id dropped", &about);
            return 0;
        };
        let charge = &charges[0];
        let entries = self.books.by_charge.get(charge);
        let (credits, bonuses) = (count(entries, "CHARGE"), count(entries, "BONUS"));
        self.require(is_paid, "credited without payment", &about);
        self.require(credits > 0, "payment lost", &about);
        self.require(charges.len() == 1 && credits <= 1, "payment doubled", &about);
        self.require(bonuses > 0 || !stands, "bonus lost", &about);
        self.require(bonuses <= 1, "bonus doubled", &about);

        let cans = self.bought(purchase, sale, charge, &about);
        let bonus = self.bonuses.due(purchase, sale, charge, cans, &about);
        let (part, whole) = sale.refunded;
        // `split` checks how many had expired or were forfeited.
        let waived = self.books.waived.get(charge).copied().unwrap_or(0);
        let refunded = cans * part / whole + self.bonuses.refunded(charge, bonus, sale.refunded);
        let due = cans + bonus - refunded + waived;
        let given: i64 = entries.into_iter().flatten().map(|entry| entry.cans).sum();
        let sums = format!("{about}, refunded {part}/{whole}: {given} cans, not {due}");
        self.require(given == due, "charge's entries wrong", &sums);

        let agrees = purchase.told.iter().all(|(id, told_cans, told_bonus)| {
            let is_early = *told_bonus == 0 && self.bonuses.may_come_late(charge);
            (id, *told_cans) == (charge, cans) && (*told_bonus == bonus || is_early)
        });
        self.require(agrees, "told otherwise", &format!("{about}: {:?}", purchase.told));
        let events =
            ["ChargeCompleted", "BonusPaid"].map(|it| self.campaign.bus.distinct(it, charge));
        self.require(events == [credits, bonuses], "event lost or doubled", &about);
        due
    }

    /// The product's cans when its charge was started. For a store, that may also be a later charge
    /// which the member started before paying. The books choose only among what can be right.
    fn bought(&self, purchase: &Purchase, sale: &Sale, charge: &str, about: &str) -> i64 {
        let paid = paid_within(purchase, sale);
        let later = self.starts[self.books.owner(&purchase.member)].iter().filter(|start| {
            purchase.is_from_store()
                && start.gateway.eq_ignore_ascii_case(purchase.provider.name())
                && start.span.to >= purchase.started.from
                && start.span.from <= paid.to
        });
        let spans = [purchase.started].into_iter().chain(later.map(|start| start.span));
        let allowed = spans.flat_map(|span| in_force(&self.marketer.product, span));
        let allowed = Vec::from_iter(allowed.map(|cans| cans * purchase.quantity));
        let given = self.books.cans[charge];
        if allowed.contains(&given) {
            return given;
        }
        self.campaign.violation("cans wrong", format!("{about}: {given}, not one of {allowed:?}"));
        allowed[0]
    }

    /// Returns the cans that the grant should have left its member. `split` checks how many a reversal
    /// took, since it leaves out those that had expired.
    fn grant(&self, grant: &Grant) -> i64 {
        let entries = self.books.by_reason.get(&grant.key);
        let found = [count(entries, "GRANT"), count(entries, "GRANT_REVERSAL")];
        let told = [grant.id.is_some(), grant.is_taken_back].map(usize::from);
        let about = format!("{}: {found:?} grants and reversals, not {told:?}", grant.key);
        self.require(found == told, "grant lost or doubled", &about);
        let reversals = entries.into_iter().flatten().filter(|it| it.kind == "GRANT_REVERSAL");
        grant.id.map_or(0, |_| grant.cans) + reversals.map(|it| it.cans).sum::<i64>()
    }

    /// The ledger has one pair of entries for each merge that was acknowledged, and no other.
    fn merges(&self, shoppers: &[Shopper]) {
        let made = || shoppers.iter().flat_map(|it| &it.merges).filter(|it| it.is_made);
        for Merge { from, to, .. } in made() {
            let is_merged = self.books.owner(from) == self.books.owner(to);
            self.require(is_merged, "merge lost or doubled", &format!("{from} into {to}"));
        }
        let told = HashSet::<_>::from_iter(made().map(|it| &it.from)).len();
        let found: usize = self.books.ledgers.values().map(|it| count(Some(it), "MERGE")).sum();
        let about = format!("{found} entries for {told} merges");
        self.require(found == 2 * told, "merge lost or doubled", &about);
    }

    /// Returns the cans that the adjustment should have taken.
    fn deduction(&self, deduction: &Deduction) -> i64 {
        let found = count(self.books.by_reason.get(&deduction.key), "ADJUSTMENT");
        self.require(found == 1, "adjustment lost or doubled", &deduction.key);
        deduction.cans
    }

    /// Returns the cans that the spend should have taken.
    fn spend(&self, spend: &Spend) -> i64 {
        let entries = self.books.by_reason.get(&spend.key);
        let taken: i64 = entries.into_iter().flatten().map(|it| -it.cans).sum();
        let found = (count(entries, "SPEND"), taken);
        let told = (usize::from(spend.is_made()), spend.kept());
        let about = format!("{}: {found:?} spends and cans kept, not {told:?}", spend.key);
        self.require(found == told, "spend lost or doubled", &about);
        let is_late = spend.hold.as_ref().is_some_and(|it| it.is_captured && it.is_capture_late);
        self.require(!is_late, "hold captured late", &spend.key);
        spend.kept()
    }

    fn member(&self, member: &str, balance @ [paid, bonus, debt]: [i64; 3], due: i64) {
        let ledger = || self.books.ledgers.get(member).into_iter().flatten();
        let holds = paid + bonus - debt;
        self.require(holds == due, "balance wrong", &format!("{member} holds {holds}, not {due}"));
        let sums = sum(ledger().map(Entry::changes));
        let about = format!("{member} has {balance:?}, and the ledger {sums:?}");
        self.require(balance == sums, "balance differs from the ledger", &about);
        let lots = sum(self.books.lots.get(member).into_iter().flatten().map(|it| it.holds()));
        let about = format!("{member} has {balance:?}, and the lots {lots:?}");
        self.require(balance == lots, "balance differs from the lots", &about);
        if let Some(cutover) = self.campaign.rollout.cut_over_at() {
            let last_old = ledger().rfind(|it| it.is_from_before_upgrade);
            let first_new = ledger().find(|it| !it.is_from_before_upgrade);
            let is_shut_out = last_old.is_none_or(|old| {
                old.created_at <= cutover && first_new.is_none_or(|new| old.id < new.id)
            });
            self.require(is_shut_out, "the release wrote after the cutover", member);
        }
        self.require(debt == 0 || paid + bonus == 0, "cans beside a debt", &about);
    }

    fn require(&self, holds: bool, otherwise: &'static str, about: &str) {
        if !holds {
            self.campaign.violation(otherwise, about.into());
        }
    }
}
