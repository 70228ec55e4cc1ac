//! The wallet's part of a merge. It posts one entry for each member, and rewrites none.
//!
//! The source's lots are copied to the target and then emptied, so each member's entries, lots and
//! moves still add up, and finished days do not change.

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
    writer::{self, Posting, Wallet},
};
use crate::{Balance, MemberId, member};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Merged {
    pub from: MemberId,
    pub to: MemberId,
    /// What `from` had.
    pub moved: Balance,
    /// What `to` had after the merge, in a repeated reply too.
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
    let postings = references(from).map(|reference| Posting {
        reason: Some(reason.into()),
        actor: Some(actor.clone()),
        ..Posting::new(EntryKind::Merge, reference)
    });
    target.absorb(tx, &mut source, postings).await?;
    // Before saving, which looks for the gifts of both members.
    member::save_merged(tx, from, to).await?;
    hold::reassign(tx, from, to).await?;
    Wallet::save_all(tx, vec![source, target]).await?;
    writer::copy_announced(tx, from, to).await
}

/// The merge of a member who has been merged into another.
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

/// Both entries are named after the source, which can be merged only once.
fn references(from: &MemberId) -> [String; 2] {
    [format!("out/{from}"), format!("in/{from}")]
}
