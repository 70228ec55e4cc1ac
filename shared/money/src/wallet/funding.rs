//! Works out which lots pay for a spend after refunds have taken cans back. It uses no database.
//!
//! Suppose that a member spends lot A's 100 cans, and A is then refunded. Those cans are
//! "displaced": A no longer pays for them. If the refund takes 60 cans from lot B instead, B
//! "covers" A, and pays for 60 of the spent cans. The other 40 are debt, and nothing pays for them.
//!
//! If a refund displaces only some of a lot's spent cans, it displaces those of the latest spends.
//! The cans from covering lots pay for the oldest of those spends first. The result depends only on
//! the lots' current state, so undoing a refund brings back the earlier result.

use std::collections::BTreeMap;

use super::{
    allocation::take_last,
    lot::{Lot, LotId},
};

/// A spend's ledger entry id, and the number of cans that it took from one lot.
pub type Spent = (i64, i64);

/// How refunds have changed the number of cans that one lot pays towards one spend.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Change {
    /// Cans that the spend took from the lot, and that a refund has taken back.
    pub lost: i64,
    /// Cans of this lot that now pay for the spend, in place of another lot's refunded cans.
    pub gained: i64,
}

/// Works out how refunds have changed which lots pay for which spends. The result is keyed by lot,
/// and then by spend id. For each lot whose spent cans were refunded (`displaced > 0`), `spends`
/// must list the spends that took cans from it and have not been reversed.
pub fn changes(
    lots: &BTreeMap<LotId, Lot>,
    spends: &BTreeMap<LotId, Vec<Spent>>,
) -> BTreeMap<LotId, BTreeMap<i64, Change>> {
    let mut changes = BTreeMap::<_, BTreeMap<_, Change>>::new();
    for lot in before_their_covers(lots) {
        let uses = changes.entry(lot.id).or_default();
        let own = BTreeMap::from_iter(spends.get(&lot.id).into_iter().flatten().copied());
        own.keys().for_each(|spend| _ = uses.entry(*spend).or_default());

        let (mut left, mut displaced) = (lot.displaced, Vec::new());
        for (spend, change) in uses.iter_mut().rev() {
            let passed_on = change.gained.min(left);
            change.gained -= passed_on;
            change.lost = own.get(spend).map_or(0, |cans| *cans.min(&(left - passed_on)));
            left -= passed_on + change.lost;
            displaced.push((*spend, passed_on + change.lost));
        }

        // `covers` lists the cans that other lots supplied when this lot had too few. Some of them
        // pay for no known spend, so drop that many, oldest first. They replace either cans that
        // left this lot without a spend, such as through an adjustment, or the `left` refunded cans
        // for which the loop above found no spend.
        let mut covers = Vec::from_iter(lot.covers.iter().rev().map(|it| (it.lot, it.cans)));
        take_last(&mut covers, (lot.shortfall() - lot.displaced).max(0) + left);
        for (spend, cans) in displaced.into_iter().rev() {
            for (cover, cans) in take_last(&mut covers, cans) {
                changes.entry(cover).or_default().entry(spend).or_default().gained += cans;
            }
        }
    }
    changes
}

/// Returns the lots whose spent cans were refunded. If the refund of lot A took cans from lot B, A
/// comes before B. Such an order always exists: a lot that had to take cans from others has none
/// left to give, so there are no cycles.
fn before_their_covers(lots: &BTreeMap<LotId, Lot>) -> Vec<&Lot> {
    let refunded = || lots.values().filter(|lot| lot.displaced > 0);
    let mut waiting = BTreeMap::<LotId, usize>::new();
    for cover in refunded().flat_map(|lot| &lot.covers) {
        *waiting.entry(cover.lot).or_default() += 1;
    }
    let mut ready = Vec::from_iter(refunded().filter(|lot| !waiting.contains_key(&lot.id)));
    let mut ordered = Vec::new();
    while let Some(lot) = ready.pop() {
        ordered.push(lot);
        for cover in &lot.covers {
            let count = waiting.entry(cover.lot).or_default();
            *count -= 1;
            ready.extend(lots.get(&cover.lot).filter(|lot| *count == 0 && lot.displaced > 0));
        }
    }
    ordered
}
