//! Closing the wallet of a member who leaves. Their ledger stays, and so does any debt.

use std::time::Duration;

use makegood_core::{
    Db, Result,
    admin_action::Actor,
    db::{Conn, Tx},
    operation::Operation,
    text,
    time::{DateTime, Deadline},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    capture, hold,
    ledger::EntryKind,
    sweep,
    writer::{Posting, Wallet},
};
use crate::{
    MemberId, errors,
    member::{self, Restrictions},
};

/// A request starts no new transaction after this long. Its last transaction may take another 8
/// seconds, and API Gateway cuts a request off after 29 seconds.
const TIME_LIMIT: Duration = Duration::from_secs(20);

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
///
/// A wallet with thousands of lots takes several transactions, each with its own ledger entry and
/// its own row in the action log. The first transaction marks the wallet as closed. If the request
/// stops partway, repeating it forfeits the remaining cans.
pub async fn close(db: &Db, actor: &Actor, closing: &Closing) -> Result<Closed> {
    let Closing { member_id, reason } = closing;
    text::check("reason", reason, text::REASON_CHARS)?;
    let deadline = Deadline::after(TIME_LIMIT);
    if !sweep::catch_up(db, member_id, deadline).await? {
        return Err(errors::closing_unfinished());
    }
    // Release expired holds in a separate transaction. Releasing them raises the balance, so the
    // closing may be refused because the operator confirmed the old balance. If that refusal also
    // rolled back the release, the operator would see the old balance again and could never close
    // the wallet.
    db.transaction(async |tx| {
        let wallet = Wallet::lock(tx, member_id).await?;
        capture::expire_overdue(tx, wallet).await.map(drop)
    })
    .await?;
    let mut forfeited = [0, 0];
    loop {
        let is_first = forfeited == [0, 0];
        let step = db.transaction(async |tx| close_step(tx, actor, closing, is_first).await);
        let (closed, is_empty) = step.await?;
        forfeited[0] += closed.forfeited_paid_cans;
        forfeited[1] += closed.forfeited_bonus_cans;
        if is_empty {
            let [forfeited_paid_cans, forfeited_bonus_cans] = forfeited;
            return Ok(Closed { forfeited_paid_cans, forfeited_bonus_cans, ..closed });
        }
        if deadline.has_passed() {
            return Err(errors::closing_unfinished());
        }
    }
}

/// Closes the wallet, and forfeits as many cans as fit in one transaction. Returns what was
/// forfeited, and whether the wallet is now empty. If `is_first`, it fails unless the balance is
/// still the one that the operator confirmed.
async fn close_step(
    tx: &mut Tx,
    actor: &Actor,
    Closing { member_id, reason }: &Closing,
    is_first: bool,
) -> Result<(Closed, bool)> {
    let mut wallet = Wallet::lock(tx, member_id).await?;
    // Refuse an id that was merged into another member. For example, an app merges a guest into a
    // signed-in member, and then closes the guest's id. That must not close the signed-in member's
    // wallet.
    if wallet.member.id != *member_id {
        return Err(errors::member_merged(member_id, &wallet.member.id));
    }
    refuse_pending_refund(tx, member_id).await?;
    // Refuse while a hold is open, because its cans could come back to the closed wallet.
    if let Some(hold) = hold::open(tx, member_id, i64::MAX, 1).await?.pop() {
        return Err(errors::hold_open(hold.spend_id));
    }
    let (before, was) = (wallet.balance(), member::restrictions(tx, member_id).await?);
    if before.paid > 0 || before.bonus > 0 {
        if is_first {
            actor.check_shown(&[before.paid, before.bonus])?;
        }
        let posting = Posting::new(EntryKind::Forfeit, Uuid::now_v7()).by(actor, Some(reason));
        wallet.forfeit(tx, posting).await?;
    }
    let after = wallet.balance();
    let closed = Closed {
        member_id: member_id.clone(),
        closed_at: was.closed_at.unwrap_or(wallet.now()),
        forfeited_paid_cans: before.paid - after.paid,
        forfeited_bonus_cans: before.bonus - after.bonus,
        debt_cans: after.debt,
    };
    if after == before && was.closed_at.is_some() {
        return Ok((closed, true));
    }
    wallet.save(tx).await?;
    let restrictions = Restrictions { blocked: true, closed_at: Some(closed.closed_at), ..was };
    member::save_restrictions(tx, &restrictions).await?;
    let mut detail = json!(closed);
    detail["reason"] = json!(reason);
    let member = Some(member_id.as_str());
    actor.record(tx, Operation::CloseWallet, member_id.as_str(), member, detail).await?;
    Ok((closed, after.paid == 0 && after.bonus == 0))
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

/// Fails if the member has a pending refund. If the gateway refused that refund, its cans would
/// come back to the closed wallet.
async fn refuse_pending_refund(conn: &mut Conn, member_id: &MemberId) -> Result<()> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM refund_request FORCE INDEX (by_status)
         WHERE member_id = ? AND status = 'PENDING' LIMIT 1",
        member_id
    );
    let Some(id) = query.fetch_optional(conn).await? else { return Ok(()) };
    Err(errors::member_refund_pending(id))
}
