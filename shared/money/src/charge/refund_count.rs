//! Keeps count of each member's refunded top-ups, so that finding the members who often refund does
//! not have to read every refund. The caller holds the members' locks.

use makegood_core::{
    Result,
    db::{Tx, Write},
};

use crate::{MemberId, wallet::Refunded};

/// Updates the count after the refunded cans of one of the member's charges have changed.
pub(crate) async fn update(tx: &mut Tx, member_id: &MemberId, cans: Refunded) -> Result<()> {
    add(tx, member_id, i32::from(cans.after > 0) - i32::from(cans.before > 0)).await
}

/// Moves `from`'s count to `to` when the two members are merged.
pub(crate) async fn reassign(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query = sqlx::query_scalar!("SELECT refunded_top_ups FROM member WHERE id = ?", from);
    let count = query.fetch_one(tx.conn()).await?;
    add(tx, from, -count).await?;
    add(tx, to, count).await
}

async fn add(tx: &mut Tx, member_id: &MemberId, change: i32) -> Result<()> {
    if change == 0 {
        return Ok(());
    }
    let query = sqlx::query!(
        "UPDATE member SET refunded_top_ups = refunded_top_ups + ? WHERE id = ?",
        change,
        member_id
    );
    query.write(tx).await.map(drop)
}
