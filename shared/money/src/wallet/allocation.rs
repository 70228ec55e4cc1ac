//! Decides which lots a spend, refund or other operation takes cans from or returns them to. It
//! uses no database: the caller loads the lots, and saves what changed.
//!
//! A refund takes cans from its charge's lots. If the refund needs 100 cans and a lot holds 30, the
//! missing 70 are that lot's "shortfall". The member's other lots supply ("cover") as many of the
//! 70 as they can, and the rest become debt. If cans later return to the refunded lot, they first
//! cancel its debt, and then refill the covering lots.

use std::collections::BTreeMap;

use makegood_core::{Error, Result, time::DateTime};

use super::lot::{Cover, Lot, LotId, LotOrigin};
use crate::{Account, Balance, Price, errors};

/// One member's balance, and the lots that have been loaded so far. The member may have more lots.
#[derive(Clone, Debug, PartialEq)]
pub struct WalletState {
    pub balance: Balance,
    pub lots: BTreeMap<LotId, Lot>,
    pub now: DateTime,
    /// For each lot touched since the last [`Self::take_moves`], its state before the first change.
    before: BTreeMap<LotId, Before>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Before {
    cans: i64,
    debt: i64,
    displaced: i64,
}

/// The order in which an account's lots are taken.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    OfUse,
    NewestFirst,
}

/// The change that one operation, such as a spend, made to one lot.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub lot: LotId,
    pub cans: i64,
    pub debt: i64,
    pub worth: Option<Price>,
    /// True if a refund has taken back cans that were already spent from this lot, as of either
    /// before or after the operation. The money that payees earn from those spends must be
    /// recomputed.
    pub revalues_gifts: bool,
}

/// A number of cans from one lot.
pub type Part = (LotId, i64);

/// Removes up to `cans` cans from the end of `parts`, and returns them.
pub fn take_last(parts: &mut Vec<Part>, mut cans: i64) -> Vec<Part> {
    let mut taken = Vec::new();
    while cans > 0
        && let Some((lot, held)) = parts.last_mut()
    {
        let part = cans.min(*held);
        taken.push((*lot, part));
        (cans, *held) = (cans - part, *held - part);
        parts.pop_if(|(_, held)| *held == 0);
    }
    taken
}

impl WalletState {
    pub fn new(balance: Balance, now: DateTime) -> Self {
        Self { balance, lots: BTreeMap::new(), now, before: BTreeMap::new() }
    }

    /// Adds stored lots. A lot that is already loaded may have changed, so it is not replaced.
    pub fn load(&mut self, lots: impl IntoIterator<Item = Lot>) {
        for lot in lots {
            self.lots.entry(lot.id).or_insert(lot);
        }
    }

    /// Returns the change to each lot since the last call, and starts tracking changes afresh.
    pub fn take_moves(&mut self) -> Vec<Move> {
        let moved = |(id, before): (LotId, Before)| {
            let lot = &self.lots[&id];
            let worth = lot.price.as_ref().and_then(|price| {
                let amount = lot.worth(lot.remaining)? - lot.worth(before.cans)?;
                Some(Price { amount, currency: price.currency.clone() })
            });
            let (cans, debt) = (lot.remaining - before.cans, lot.debt - before.debt);
            Move {
                lot: id,
                cans,
                debt,
                worth,
                revalues_gifts: lot.displaced + before.displaced > 0,
            }
        };
        std::mem::take(&mut self.before).into_iter().map(moved).collect()
    }

    /// Adds the lots of a new ledger entry, and then pays off any debt. Each lot starts with all of
    /// its cans, less any that were refunded before the credit.
    pub fn credit(&mut self, entry: i64, lots: Vec<Lot>) -> Result<()> {
        for mut lot in lots {
            (lot.id.entry, lot.opening) = (entry, lot.cans - lot.refunded);
            lot.remaining = lot.opening;
            self.balance.add(lot.id.account, lot.opening)?;
            self.before.insert(lot.id, Before::of(&lot));
            self.lots.insert(lot.id, lot);
        }
        self.pay_debt()
    }

    /// Takes `cans` from the `first` account, and then from the other. Fails if there are too few.
    pub fn spend(&mut self, cans: i64, first: Account) -> Result<()> {
        let held = self.balance.paid.saturating_add(self.balance.bonus);
        if cans > held {
            return Err(errors::too_few_cans(held, cans));
        }
        for (account, cans) in self.balance.split(cans, first) {
            self.take(account, cans, Order::OfUse)?;
        }
        Ok(())
    }

    pub fn forfeit(&mut self) -> Result<()> {
        for account in [Account::Bonus, Account::Paid] {
            for Cover { lot, cans } in self.take(account, self.balance.of(account), Order::OfUse)? {
                self.lot(lot)?.forfeited += cans;
            }
        }
        Ok(())
    }

    /// Takes back the refunded cans in `parts`. A lot's expired or forfeited cans count as already
    /// taken back ("waived"). If a lot has too few cans, the rest come from the `spare` lots (the
    /// same charge's lots), then from any other lot, and finally become debt.
    pub fn refund(&mut self, entry: i64, parts: &[Part], spare: &[LotId]) -> Result<()> {
        let mut lacking = Vec::new();
        for &(id, cans) in parts {
            let lot = self.lot(id)?;
            // `spare` is empty unless an operator ordered this refund. An operator's refund pays
            // money for cans that the member still holds. So take those cans first, and only then
            // count expired or forfeited cans as taken back.
            let held_first = if spare.is_empty() { 0 } else { lot.refundable_here().min(cans) };
            let waived = (cans - held_first).min(lot.unused_and_gone());
            let own = lot.remaining.min(cans - waived);
            (lot.refunded, lot.waived) = (lot.refunded + cans, lot.waived + waived);
            lot.displaced += cans - waived - own;
            self.shift(id, -own)?;
            lacking.push((id, cans - waived - own));
        }
        for (id, cans) in &mut lacking {
            for &lot in spare {
                let covered = self.lots.get(&lot).ok_or_else(disagreement)?.remaining.min(*cans);
                if covered > 0 {
                    self.shift(lot, -covered)?;
                    self.note_covers(*id, [Cover { lot, cans: covered }])?;
                    *cans -= covered;
                }
            }
        }
        self.make_up(entry, lacking, Order::OfUse)
    }

    /// Takes cans for an operator's adjustment or an imported debt. The newest lots go first,
    /// because an adjustment usually undoes a recent mistake. Any cans that the member lacks become
    /// debt, which is recorded on a new, empty lot.
    pub fn deduct(
        &mut self,
        entry: i64,
        origin: LotOrigin,
        account: Account,
        cans: i64,
    ) -> Result<()> {
        let id = LotId { entry, account };
        self.load([Lot { id, ..Lot::new(origin, account, 0) }]);
        self.make_up(entry, vec![(id, cans)], Order::NewestFirst)
    }

    /// Gives back the refunded cans in `parts`, undoing the steps of [`Self::refund`] in reverse.
    pub fn reverse_refund(&mut self, parts: &[Part]) -> Result<()> {
        let mut returned = Vec::new();
        for &(id, cans) in parts {
            let lot = self.lot(id)?;
            let waived = (cans - lot.shortfall()).clamp(0, lot.waived);
            (lot.refunded, lot.waived) = (lot.refunded - cans, lot.waived - waived);
            returned.push((id, cans - waived));
        }
        self.give_back(returned)
    }

    /// Returns cans to their lots, for example when a spend is reversed.
    ///
    /// An earlier refund may have needed more cans than a lot held, and taken the rest from other
    /// lots or as debt. The returned cans first cancel that debt, and then refill those other lots.
    /// The remainder stays in the lot itself.
    pub fn give_back(&mut self, mut parts: Vec<Part>) -> Result<()> {
        while let Some((id, mut cans)) = parts.pop() {
            let lot = self.lot(id)?;
            lot.displaced -= cans.min(lot.shortfall()).min(lot.displaced);
            let cancelled = cans.min(lot.debt);
            self.owe(id, -cancelled, None)?;
            cans -= cancelled;
            let covers = &mut self.lot(id)?.covers;
            while cans > 0
                && let Some(cover) = covers.last_mut()
            {
                let passed = cans.min(cover.cans);
                parts.push((cover.lot, passed));
                (cans, cover.cans) = (cans - passed, cover.cans - passed);
                covers.pop_if(|cover| cover.cans == 0);
            }
            self.shift(id, cans)?;
        }
        self.pay_debt()
    }

    /// Adds cans and debt of unknown origin to the account's `CARRIED_OVER` lot.
    pub fn carry_over(&mut self, more: Balance) -> Result<()> {
        for (account, cans, debt) in
            [(Account::Paid, more.paid, more.debt), (Account::Bonus, more.bonus, 0)]
        {
            if (cans, debt) != (0, 0) {
                let id = LotId { entry: 0, account };
                self.load([Lot::new(LotOrigin::CarriedOver, account, 0)]);
                let lot = self.lot(id)?;
                lot.cans = lot.cans.saturating_add(cans);
                self.shift(id, cans)?;
                self.owe(id, debt, Some(0))?;
            }
        }
        Ok(())
    }

    /// Adds a merged member's lots to this wallet, and then pays off either member's debt. The
    /// `CARRIED_OVER` lots, which hold cans of unknown origin, have the same ids for every member.
    /// If both members have such a lot, the two are added together.
    pub fn absorb(&mut self, lots: Vec<Lot>) -> Result<()> {
        for lot in lots {
            let Lot { id, remaining, debt, debt_entry, .. } = lot;
            if let Some(own) = self.lots.get_mut(&id) {
                own.cans = own.cans.saturating_add(lot.cans);
                own.forfeited += lot.forfeited;
            }
            self.load([Lot { opening: 0, remaining: 0, debt: 0, debt_entry: None, ..lot }]);
            self.shift(id, remaining)?;
            self.owe(id, debt, debt_entry)?;
        }
        self.pay_debt()
    }

    /// Empties the lots that have expired, and returns how many cans they held.
    pub fn expire(&mut self) -> Result<i64> {
        let ended = self.lots.values().filter(|lot| lot.remaining > 0 && lot.has_ended(self.now));
        let ended = Vec::from_iter(ended.map(|lot| (lot.id, lot.remaining)));
        for &(id, cans) in &ended {
            self.lot(id)?.expired += cans;
            self.shift(id, -cans)?;
        }
        Ok(ended.iter().map(|(_, cans)| cans).sum())
    }

    /// Repairs a lot whose row was edited by hand in the database. `cans` and `debt` are what the
    /// lot should have, according to its recorded changes. `cans` is capped at the lot's size less
    /// its refunded cans.
    pub fn restore(&mut self, id: LotId, cans: i64, debt: i64) -> Result<()> {
        let lot = self.lot(id)?;
        (lot.remaining, lot.debt) = (cans.min(lot.cans - lot.refunded).max(0), debt.max(0));
        lot.debt_entry = lot.debt_entry.or(Some(0)).filter(|_| lot.debt > 0);
        let displaced = lot.displaced;
        self.before.insert(id, Before { cans, debt, displaced });
        Ok(())
    }

    /// Makes the lots add up to the balance, changing them as little as possible. The caller must
    /// load every lot with cans or debt. If the balance has more cans than the lots, the extra cans
    /// go into a `CARRIED_OVER` lot. That lot has no price, so a payee earns no money from it.
    pub fn reconcile(&mut self) -> Result<()> {
        let mut left = std::mem::take(&mut self.balance);
        let lots = Vec::from_iter(self.lots.values().map(|lot| (lot.id, lot.remaining, lot.debt)));
        for (id, cans, debt) in lots {
            let (kept_cans, kept_debt) = (cans.min(left.of(id.account)), debt.min(left.debt));
            left.add(id.account, -kept_cans)?;
            left.owe(-kept_debt)?;
            self.balance.add(id.account, cans)?;
            self.balance.owe(debt)?;
            if (kept_cans, kept_debt) != (cans, debt) {
                self.shift(id, kept_cans - cans)?;
                self.owe(id, kept_debt - debt, None)?;
            }
        }
        self.carry_over(left)
    }

    /// Removes the cans, debt and `covers` of every loaded lot, and sets the balance to zero.
    pub fn empty(&mut self) {
        for lot in self.lots.values_mut() {
            self.before.entry(lot.id).or_insert(Before::of(lot));
            (lot.remaining, lot.debt, lot.debt_entry, lot.covers) = (0, 0, None, Vec::new());
        }
        self.balance = Balance::default();
    }

    /// Fills the lot `credit` with as many cans as it can hold, and subtracts them from `unplaced`,
    /// the part of the balance that is in no lot yet.
    pub fn adopt(&mut self, credit: Lot, unplaced: &mut Balance) -> Result<()> {
        let (id, lot) = (credit.id, self.lots.get(&credit.id).unwrap_or(&credit));
        // `credit.refunded` was read from the lot's charge or bonus job. A grant has neither, so
        // for a grant use the count in the stored lot.
        let refunded = if lot.origin == LotOrigin::Grant { lot.refunded } else { credit.refunded };
        let mut room = lot.cans - refunded;
        if lot.expires_at.is_some() {
            // Give an expiring lot no more cans than it held before the lots were rebuilt. Expiring
            // cans are spent first, so any extra cans must be ones that never expire. Putting them
            // in this lot would make them expire.
            room = room.min(self.before.get(&id).map_or(0, |before| before.cans));
        }
        let cans = room.min(unplaced.of(id.account));
        if cans > 0 {
            self.load([credit]);
            self.lot(id)?.refunded = refunded;
            self.shift(id, cans)?;
            unplaced.add(id.account, -cans)?;
        }
        Ok(())
    }

    /// Uses the available cans to pay the oldest debts, paid cans first. Expired cans pay nothing.
    pub fn pay_debt(&mut self) -> Result<()> {
        if self.balance.debt == 0 {
            return Ok(());
        }
        let debtors = self.lots.values().filter(|lot| lot.debt > 0);
        let mut debtors =
            Vec::from_iter(debtors.map(|lot| (lot.debt_entry, lot.id.account, lot.id)));
        debtors.sort();
        let mut usable =
            [Account::Paid, Account::Bonus].map(|account| self.usable(account)).concat();
        usable.reverse();
        for (.., id) in debtors {
            while let (debt @ 1.., Some((from, held))) = (self.lots[&id].debt, usable.last_mut()) {
                let cover = Cover { lot: *from, cans: debt.min(*held) };
                *held -= cover.cans;
                usable.pop_if(|(_, held)| *held == 0);
                self.shift(cover.lot, -cover.cans)?;
                self.owe(id, -cover.cans, None)?;
                self.note_covers(id, [cover])?;
            }
        }
        Ok(())
    }

    /// `lacking` says how many cans each lot was short of. This takes those cans from other lots,
    /// first in the same account (paid or bonus) and then in the other. The rest become debt.
    fn make_up(&mut self, entry: i64, mut lacking: Vec<Part>, order: Order) -> Result<()> {
        for side in [|account| account, Account::other] {
            for (id, cans) in &mut lacking {
                let account = side(id.account);
                let covered = self.balance.of(account).min(*cans);
                let covers = self.take(account, covered, order)?;
                self.note_covers(*id, covers)?;
                *cans -= covered;
            }
        }
        lacking.into_iter().try_for_each(|(id, cans)| self.owe(id, cans, Some(entry)))
    }

    /// Takes `cans` from the account's lots, and returns how many came from each.
    fn take(&mut self, account: Account, mut cans: i64, order: Order) -> Result<Vec<Cover>> {
        let mut usable = self.usable(account);
        if order == Order::NewestFirst {
            usable.sort_by_key(|(id, _)| std::cmp::Reverse(*id));
        }
        let (mut taken, mut usable) = (Vec::new(), usable.into_iter());
        while cans > 0 {
            let (lot, held) = usable.next().ok_or_else(disagreement)?;
            let part = held.min(cans);
            self.shift(lot, -part)?;
            taken.push(Cover { lot, cans: part });
            cans -= part;
        }
        Ok(taken)
    }

    fn usable(&self, account: Account) -> Vec<Part> {
        let mut lots = Vec::from_iter(self.lots.values().filter(|lot| {
            lot.id.account == account && lot.remaining > 0 && !lot.has_ended(self.now)
        }));
        lots.sort_by_key(|lot| lot.order_of_use());
        lots.into_iter().map(|lot| (lot.id, lot.remaining)).collect()
    }

    /// Records which lots supplied the cans that lot `id` lacked, so that those cans can go back if
    /// the refund is reversed. The debt of a `CARRIED_OVER` lot is never reversed, so that lot
    /// needs no record.
    fn note_covers(&mut self, id: LotId, covers: impl IntoIterator<Item = Cover>) -> Result<()> {
        let lot = self.lot(id)?;
        if lot.origin != LotOrigin::CarriedOver {
            lot.covers.extend(covers);
        }
        Ok(())
    }

    fn shift(&mut self, id: LotId, cans: i64) -> Result<()> {
        self.balance.add(id.account, cans)?;
        self.lot(id)?.remaining += cans;
        Ok(())
    }

    fn owe(&mut self, id: LotId, cans: i64, entry: Option<i64>) -> Result<()> {
        self.balance.owe(cans)?;
        let lot = self.lot(id)?;
        lot.debt += cans;
        lot.debt_entry = lot.debt_entry.or(entry).filter(|_| lot.debt > 0);
        Ok(())
    }

    fn lot(&mut self, id: LotId) -> Result<&mut Lot> {
        let lot = self.lots.get_mut(&id).ok_or_else(disagreement)?;
        self.before.entry(id).or_insert(Before::of(lot));
        Ok(lot)
    }
}

impl Before {
    fn of(lot: &Lot) -> Self {
        Self { cans: lot.remaining, debt: lot.debt, displaced: lot.displaced }
    }
}

fn disagreement() -> Error {
    Error::internal("the member's lots disagree with their balance; reset the balance")
}
