//! Moves a wallet's cans when one member is merged into another. It adds one ledger entry for each
//! member, and changes no earlier entry.
//!
//! The old member's lots are copied to the remaining member and then emptied. Each member's ledger
//! and lots therefore still agree, and reports for past days do not change.

use makegood_core::{
    Result,
    admin_action::Actor,
    db::{Conn, Tx},
    time::DateTime,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    hold,
    ledger::{self, EntryKind},
    writer::{Posting, Wallet},
};
use crate::{Balance, MemberId, member};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Merged {
    pub from: MemberId,
    pub to: MemberId,
    /// The balance that moved from `from` to `to`.
    pub moved: Balance,
    /// The balance of `to` just after the merge. A repeated request returns the same figures.
    pub balance: Balance,
    pub merged_at: DateTime,
}

pub async fn post(
    tx: &mut Tx,
    actor: &Actor,
    mut source: Wallet,
    mut target: Wallet,
    reason: &str,
) -> Result<()> {
    let (from, to) = (&source.member.id.clone(), &target.member.id.clone());
    let postings = references(from)
        .map(|reference| Posting::new(EntryKind::Merge, reference).by(actor, Some(reason)));
    target.absorb(tx, &mut source, postings).await?;
    // Record the merge before saving the wallets. Saving may recompute what payees earn from the
    // old member's spends, and it finds those spends through the `merged_into` column that is set
    // here.
    member::save_merged(tx, from, to).await?;
    hold::reassign(tx, from, to).await?;
    Wallet::save_merge(tx, source, target).await
}

/// Reads the result of `from`'s earlier merge from the ledger.
pub async fn posted(conn: &mut Conn, from: &MemberId) -> Result<Merged> {
    let [leaving, arriving] = references(from);
    let leaving = ledger::saved(conn, EntryKind::Merge, &leaving).await?;
    let arriving = ledger::saved(conn, EntryKind::Merge, &arriving).await?;
    let (paid, bonus, debt) = (-leaving.paid_change, -leaving.bonus_change, -leaving.debt_change);
    Ok(Merged {
        moved: Balance { paid, bonus, debt },
        balance: arriving.balance_after(),
        merged_at: arriving.created_at,
        from: leaving.member_id,
        to: arriving.member_id,
    })
}

/// Returns the references of a merge's two ledger entries. They are unique, because a member can be
/// merged into another only once.
fn references(from: &MemberId) -> [String; 2] {
    [format!("out/{from}"), format!("in/{from}")]
}
