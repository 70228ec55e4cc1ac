//! Which lots pay for each spend, once refunds have taken back cans that were already spent.
//!
//! A lot that is short of N cans no longer pays for the last N cans spent from it. The lots that
//! covered the shortfall pay for them instead, and debt pays for none. This is worked out from a
//! wallet's final state, whereas the product books each change as it happens.

use std::collections::HashMap;

use super::purse::Purse;

/// A spend, by the id of its entry.
type SpendId = i64;

/// For each spend, the lot that pays for each of its cans. `spent` has the lots that the cans were
/// taken from.
pub fn payers(purse: &Purse, spent: &HashMap<SpendId, Vec<usize>>) -> HashMap<SpendId, Vec<usize>> {
    let mut asked_of = vec![Vec::new(); purse.lots.len()];
    for (&spend, lots) in spent {
        lots.iter().for_each(|&lot| asked_of[lot].push(spend));
    }
    let mut payers = HashMap::<_, Vec<_>>::new();
    for index in borrowers_first(purse) {
        let (lot, spends) = (&purse.lots[index], &mut asked_of[index]);
        spends.sort_unstable();
        // What was short before the upgrade stays as it was booked then.
        let lost = (lot.shortfall() - lot.old_shortfall) as usize;
        let lost = spends.split_off(spends.len().saturating_sub(lost));
        spends.iter().for_each(|&spend| payers.entry(spend).or_default().push(index));
        // The first cans of the shortfall may have gone to an adjustment, and so to no spend.
        let lenders = lot.lenders.iter().skip(lot.shortfall() as usize - lost.len());
        lost.into_iter().zip(lenders).for_each(|(spend, &lender)| asked_of[lender].push(spend));
    }
    payers
}

/// Every lot, each before those that cover it. There is no cycle, because a lot that is short has no
/// cans to lend.
fn borrowers_first(purse: &Purse) -> Vec<usize> {
    fn visit(purse: &Purse, index: usize, order: &mut Vec<usize>) {
        if !order.contains(&index) {
            purse.lots[index].lenders.iter().for_each(|&lender| visit(purse, lender, order));
            order.push(index);
        }
    }
    let mut order = Vec::new();
    (0..purse.lots.len()).for_each(|index| visit(purse, index, &mut order));
    order.reverse();
    order
}
