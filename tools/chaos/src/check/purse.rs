//! The rules of `docs/wallet.md`, followed one can at a time.

use chrono::{DateTime, Utc};

use super::books::{Accounts, sum};

pub const PAID: usize = 0;
pub const BONUS: usize = 1;

#[derive(Clone, Default)]
pub struct Purse {
    /// A lot is known by its place here.
    pub lots: Vec<Lot>,
    /// The lots that are in debt, in the order in which they came to be.
    debtors: Vec<usize>,
    pub now: DateTime<Utc>,
    /// The entry that is being posted.
    pub entry: i64,
}

#[derive(Clone, Default)]
pub struct Lot {
    pub entry: i64,
    pub account: usize,
    pub held: i64,
    pub debt: i64,
    /// The entry with which its debt began.
    pub debt_since: i64,
    pub refunded: i64,
    pub ends_at: Option<DateTime<Utc>>,
    /// The end that it was given, before the campaign's clock brought that forward.
    pub promised_end: Option<DateTime<Utc>>,
    /// For each can that it lacked, the lot that gave one.
    pub lenders: Vec<usize>,
    /// How much of its shortfall is from before the upgrade.
    pub old_shortfall: i64,
    /// Expired or forfeited cans that no refund has counted, and those that one has.
    pub expired: i64,
    pub waived: i64,
}

impl Purse {
    pub fn accounts(&self) -> Accounts {
        sum(self.lots.iter().map(Lot::holds))
    }

    pub fn credit(&mut self, lot: Lot) {
        self.lots.push(lot);
        self.pay_debts();
    }

    /// Returns the lot of each can, or `None` if there are too few.
    pub fn spend(&mut self, cans: i64, is_paid_only: bool) -> Option<Vec<usize>> {
        let first = if is_paid_only { PAID } else { BONUS };
        (0..cans).map(|_| self.take(first).or_else(|| self.take(PAID))).collect()
    }

    /// Takes over another member's lots, and returns the place of the first.
    pub fn absorb(&mut self, mut source: Self) -> usize {
        let offset = self.lots.len();
        let lenders = source.lots.iter_mut().flat_map(|lot| &mut lot.lenders);
        lenders.chain(&mut source.debtors).for_each(|index| *index += offset);
        self.lots.extend(source.lots);
        self.debtors.extend(source.debtors);
        self.debtors.sort_by_key(|debtor| self.lots[*debtor].debt_since);
        self.pay_debts();
        offset
    }

    /// Takes so many cans for each of a charge's lots. A withdrawal tries the other one first.
    pub fn refund(&mut self, parts: &[(usize, i64)], is_withdrawal: bool) {
        let mut lacking = Vec::new();
        for &(index, cans) in parts {
            let lot = &mut self.lots[index];
            lot.refunded += cans;
            for _ in 0..cans {
                if lot.expired > 0 {
                    (lot.expired, lot.waived) = (lot.expired - 1, lot.waived + 1);
                } else if lot.held > 0 {
                    lot.held -= 1;
                } else {
                    lacking.push(index);
                }
            }
        }
        if is_withdrawal {
            self.lend(&mut lacking, |purse, _| {
                let &(own, _) = parts.iter().find(|(own, _)| purse.lots[*own].held > 0)?;
                purse.lots[own].held -= 1;
                Some(own)
            });
        }
        self.make_up(lacking, Self::take);
    }

    /// An adjustment that takes cans. It has an empty lot of its own, which is short of them. The
    /// release took the cans that a spend would.
    pub fn deduct(&mut self, lot: Lot, cans: i64, is_by_release: bool) {
        let lacking = vec![self.lots.len(); cans as usize];
        self.lots.push(lot);
        self.make_up(lacking, if is_by_release { Self::take } else { Self::take_newest });
    }

    /// Closes the wallet.
    pub fn forfeit(&mut self) {
        self.lots.iter_mut().for_each(|lot| lot.expired += std::mem::take(&mut lot.held));
    }

    /// Covers each can from its own account, then from the other. The rest becomes debt.
    fn make_up(&mut self, mut lacking: Vec<usize>, take: fn(&mut Self, usize) -> Option<usize>) {
        self.lend(&mut lacking, take);
        self.lend(&mut lacking, |purse, account| take(purse, PAID + BONUS - account));
        for index in lacking {
            if self.lots[index].debt == 0 {
                self.debtors.push(index);
                self.lots[index].debt_since = self.entry;
            }
            self.lots[index].debt += 1;
        }
    }

    /// The expired cans that a refund counted were its first, and so are the last to be undone.
    pub fn undo_refund(&mut self, parts: &[(usize, i64)]) {
        let mut returned = Vec::new();
        for &(index, cans) in parts {
            let lot = &mut self.lots[index];
            let beyond_shortfall = cans - lot.shortfall();
            let waived = lot.waived.min(beyond_shortfall).max(0);
            (lot.expired, lot.waived) = (lot.expired + waived, lot.waived - waived);
            lot.refunded -= cans;
            returned.extend((waived..cans).map(|_| index));
        }
        self.put_back(&returned);
    }

    pub fn put_back(&mut self, cans: &[usize]) {
        for mut index in cans.iter().copied() {
            while self.lots[index].debt == 0
                && let Some(lender) = self.lots[index].lenders.pop()
            {
                self.lots[index].shrink_old_shortfall();
                index = lender;
            }
            match &mut self.lots[index] {
                Lot { debt: debt @ 1.., .. } => *debt -= 1,
                lot => lot.held += 1,
            }
            self.lots[index].shrink_old_shortfall();
        }
        self.pay_debts();
    }

    pub fn expire(&mut self) {
        for lot in self.lots.iter_mut().filter(|lot| lot.has_ended(self.now)) {
            lot.expired += std::mem::take(&mut lot.held);
        }
    }

    fn pay_debts(&mut self) {
        for debtor in self.debtors.clone() {
            while self.lots[debtor].debt > 0
                && let Some(lender) = self.take(PAID).or_else(|| self.take(BONUS))
            {
                self.lots[debtor].debt -= 1;
                self.lots[debtor].lenders.push(lender);
            }
        }
        self.debtors.retain(|debtor| self.lots[*debtor].debt > 0);
    }

    /// Finds a lender, by the account of its lot, for each can that it can.
    fn lend(&mut self, lacking: &mut Vec<usize>, find: impl Fn(&mut Self, usize) -> Option<usize>) {
        lacking.retain(|&index| {
            let lender = find(self, self.lots[index].account);
            self.lots[index].lenders.extend(lender);
            lender.is_none()
        });
    }

    /// The soonest to end, and then the oldest.
    fn take(&mut self, account: usize) -> Option<usize> {
        let lots = self.lots.iter_mut().enumerate();
        let usable =
            lots.filter(|(_, it)| it.account == account && it.held > 0 && !it.has_ended(self.now));
        let (index, lot) = usable.min_by_key(|(_, it)| {
            (it.promised_end.unwrap_or(DateTime::<Utc>::MAX_UTC), it.entry)
        })?;
        lot.held -= 1;
        Some(index)
    }

    fn take_newest(&mut self, account: usize) -> Option<usize> {
        let is_usable = |it: &Lot| it.account == account && it.held > 0 && !it.has_ended(self.now);
        let usable = (0..self.lots.len()).filter(|index| is_usable(&self.lots[*index]));
        let index = usable.max_by_key(|index| self.lots[*index].entry)?;
        self.lots[index].held -= 1;
        Some(index)
    }
}

impl Lot {
    pub fn shortfall(&self) -> i64 {
        self.debt + self.lenders.len() as i64
    }

    /// Cans that come back undo the newest part of a shortfall first.
    fn shrink_old_shortfall(&mut self) {
        self.old_shortfall = self.old_shortfall.min(self.shortfall());
    }

    pub fn holds(&self) -> Accounts {
        let mut accounts = [0, 0, self.debt];
        accounts[self.account] = self.held;
        accounts
    }

    fn has_ended(&self, now: DateTime<Utc>) -> bool {
        self.ends_at.is_some_and(|end| end <= now)
    }
}
