//! Closing the wallet of a member who leaves. Their ledger stays, and so does any debt.

use makegood_core::{
    Db, Result,
    admin_action::Actor,
    db::{Conn, Tx},
    operation::Operation,
    text,
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    capture, hold,
    ledger::EntryKind,
    writer::{Posting, Wallet},
};
use crate::{
    Balance, MemberId, errors,
    member::{self, Restrictions},
};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Closing {
    pub member_id: MemberId,
    /// Why the wallet is closed, for the member's ledger. Up to 500 characters.
    pub reason: String,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Closed {
    pub member_id: MemberId,
    pub closed_at: DateTime,
    pub forfeited_paid_cans: i64,
    pub forfeited_bonus_cans: i64,
    pub debt_cans: i64,
}

/// Forfeits the member's cans and blocks the member. A repeated request forfeits only the cans that
/// have arrived since.
pub async fn close(db: &Db, actor: &Actor, closing: &Closing) -> Result<Closed> {
    let Closing { member_id, reason } = closing;
    text::check("reason", reason, text::REASON_CHARS)?;
    // End expired holds in a separate transaction. Their cans change the balance, so the closing
    // may be refused as differing from what the operator confirmed. The cans then stay returned,
    // and the operator's next dialog shows the right balance.
    db.transaction(async |tx| {
        let wallet = Wallet::lock(tx, member_id).await?;
        capture::expire_overdue(tx, wallet).await.map(drop)
    })
    .await?;
    db.transaction(async |tx| {
        let mut wallet = Wallet::lock(tx, member_id).await?;
        // Refuse an id that was merged into another member. An app may close a guest's id after the
        // merge, and that must not close the member who now has the wallet.
        if wallet.member.id != *member_id {
            return Err(errors::member_merged(member_id, &wallet.member.id));
        }
        refuse_pending_refund(tx, member_id).await?;
        // Refuse while a hold is open, because its cans could come back to the closed wallet.
        if let Some(hold) = hold::open(tx, member_id, i64::MAX, 1).await?.pop() {
            return Err(errors::hold_open(hold.spend_id));
        }
        let (Balance { paid, bonus, debt }, was) =
            (wallet.balance(), member::restrictions(tx, member_id).await?);
        let closed = Closed {
            member_id: member_id.clone(),
            closed_at: was.closed_at.unwrap_or(wallet.now()),
            forfeited_paid_cans: paid,
            forfeited_bonus_cans: bonus,
            debt_cans: debt,
        };
        if paid > 0 || bonus > 0 {
            actor.check_shown(&[paid, bonus])?;
            let (reason, actor) = (Some(reason.clone()), Some(actor.clone()));
            let posting =
                Posting { reason, actor, ..Posting::new(EntryKind::Forfeit, Uuid::now_v7()) };
            wallet.forfeit(tx, posting).await?;
        } else if was.closed_at.is_some() {
            return Ok(closed);
        }
        wallet.save(tx).await?;
        let restrictions = Restrictions { blocked: true, closed_at: Some(closed.closed_at), ..was };
        member::save_restrictions(tx, &restrictions).await?;
        let mut detail = json!(closed);
        detail["reason"] = json!(reason);
        let member = Some(member_id.as_str());
        actor.record(tx, Operation::CloseWallet, member_id.as_str(), member, detail).await?;
        Ok(closed)
    })
    .await
}

/// Fails if the wallet is closed. Top-ups do not call this, as paid cans are always credited.
pub(crate) async fn refuse_closed(tx: &mut Tx, wallet: &Wallet) -> Result<()> {
    let member = &wallet.member;
    // Every closed member is blocked, so only a blocked member needs the extra query.
    if member.is_blocked && member::restrictions(tx, &member.id).await?.closed_at.is_some() {
        return Err(errors::member_closed());
    }
    Ok(())
}

/// Fails if the member has a pending refund, whose cans could come back to the closed wallet.
async fn refuse_pending_refund(conn: &mut Conn, member_id: &MemberId) -> Result<()> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM refund_request FORCE INDEX (by_member)
         WHERE member_id = ? AND status = 'PENDING' LIMIT 1",
        member_id
    );
    let Some(id) = query.fetch_optional(conn).await? else { return Ok(()) };
    Err(errors::member_refund_pending(id))
}
