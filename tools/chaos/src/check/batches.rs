//! Each member of a grant batch was paid once. If the batch was taken back, each was paid at most
//! once, and gave back what they got.

use std::collections::HashMap;

use super::books::Books;
use crate::{campaign::Campaign, granter::Granter};

/// Returns the cans that the batches should have left with each member.
pub fn check<'a>(
    campaign: &Campaign,
    books: &Books,
    granter: &'a Granter,
) -> HashMap<&'a str, i64> {
    let mut due = HashMap::new();
    for batch in &granter.batches {
        let mut found = HashMap::<&str, [usize; 2]>::new();
        for entry in books.by_reason.get(&batch.grant.key).into_iter().flatten() {
            found.entry(&entry.member_id).or_default()[usize::from(entry.kind != "GRANT")] += 1;
        }
        for member in &granter.members {
            let counts = found.remove(member.as_str()).unwrap_or_default();
            let allowed: &[_] = if batch.is_reversed { &[[0, 0], [1, 1]] } else { &[[1, 0]] };
            if !allowed.contains(&counts) {
                let detail =
                    format!("{}, {member}: {counts:?} grants and reversals", batch.grant.key);
                campaign.violation("grant lost or doubled", detail);
            }
            *due.entry(member.as_str()).or_default() +=
                if batch.is_reversed { 0 } else { batch.grant.cans };
        }
        for member in found.keys() {
            campaign
                .violation("grant lost or doubled", format!("{} paid {member}", batch.grant.key));
        }
    }
    println!(
        "{:>8}  grant batches\n{:>8}  kills part way through one",
        granter.batches.len(),
        granter.kills
    );
    due
}
