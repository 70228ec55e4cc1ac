//! Ends a hold by capturing, releasing or expiring it. Each of the three reads the hold and the
//! clock under the member's lock, so if they race, only one takes effect.

use makegood_core::{Db, Result, admin_action::Actor, db::Tx};

use super::{
    gift::Gift,
    hold::{self, Hold, HoldStatus},
    idempotency::Idempotent,
    lot::check_cans,
    payee::GiftChange,
    reversal::{self, LockedSpend},
    spend::Spend,
    writer::Wallet,
};
use crate::{Account, errors};

/// One request releases at most this many expired holds, so that a spend stays quick. The member's
/// next spend or the sweeper releases the rest.
const EXPIRIES_AT_ONCE: u32 = 20;

/// Captures a hold: `cans` of the held cans stay spent (all, if `None`), and the rest go back to
/// the member. Repeating the request changes nothing. `first` is the account, paid or bonus, that
/// spends draw on first.
pub async fn capture(
    db: &Db,
    actor: &Actor,
    id: i64,
    cans: Option<i64>,
    first: Account,
) -> Result<Idempotent<Spend>> {
    cans.map_or(Ok(()), |cans| check_cans("cans", cans))?;
    db.transaction(async |tx| {
        let mut spend = LockedSpend::lock(tx, id, Some(first)).await?;
        let hold = spend.hold.ok_or_else(|| errors::not_a_hold(id))?;
        let cans = cans.unwrap_or(hold.cans);
        let is_replay = hold.captured_cans == Some(cans) && spend.left() > 0;
        if !is_replay {
            keep(tx, actor, &mut spend, hold, cans).await?;
        }
        Ok(Idempotent { value: finish(tx, spend).await?, is_replay })
    })
    .await
}

/// Returns all of a hold's cans, unless it has been captured. A repeat changes nothing.
pub async fn release(
    db: &Db,
    actor: &Actor,
    id: i64,
    reason: Option<&str>,
) -> Result<Idempotent<Spend>> {
    reversal::check_reason(reason)?;
    db.transaction(async |tx| {
        let mut spend = LockedSpend::lock(tx, id, None).await?;
        let hold = spend.hold.ok_or_else(|| errors::not_a_hold(id))?;
        if let Some(cans) = hold.captured_cans {
            return Err(errors::hold_captured(cans));
        }
        let is_replay = hold.status != HoldStatus::Held;
        if !is_replay {
            spend.give_back(tx, spend.left(), Some(actor), reason).await?;
        }
        Ok(Idempotent { value: finish(tx, spend).await?, is_replay })
    })
    .await
}

/// Ends the member's expired holds, and returns the wallet with the held cans back in it.
pub(super) async fn expire_overdue(tx: &mut Tx, mut wallet: Wallet) -> Result<Wallet> {
    if !wallet.has_overdue_hold {
        return Ok(wallet);
    }
    let member_id = wallet.member.id.clone();
    let overdue = hold::overdue_of(tx, &member_id, wallet.now(), EXPIRIES_AT_ONCE).await?;
    for id in overdue {
        let entry = reversal::find_spend(tx, id).await?;
        let spend = LockedSpend::of(tx, wallet, entry, None).await?;
        spend.reverse_rest(tx, None, None).await?;
        wallet = Wallet::lock(tx, &member_id).await?;
    }
    Ok(wallet)
}

/// Gives an expired hold's cans back to the member. Returns false if the hold has already ended.
pub(super) async fn expire(tx: &mut Tx, id: i64) -> Result<bool> {
    let spend = LockedSpend::lock(tx, id, None).await?;
    if spend.hold.is_none_or(|hold| hold.status != HoldStatus::Held) {
        return Ok(false);
    }
    spend.reverse_rest(tx, None, None).await.map(|()| true)
}

/// Saves the spend, and builds the reply. The reply shows the member's current balance, because the
/// balance in the spend's ledger entry dates from when the hold was placed.
async fn finish(tx: &mut Tx, spend: LockedSpend) -> Result<Spend> {
    let gift = Gift::of(tx, spend.entry.id).await?;
    let mut reply = Spend::new(spend.entry.clone(), gift, spend.hold, spend.wallet.now());
    (reply.balance, reply.reversed_cans) = (spend.wallet.balance(), reply.cans - spend.left());
    spend.save(tx).await.map(|()| reply)
}

async fn keep(
    tx: &mut Tx,
    actor: &Actor,
    spend: &mut LockedSpend,
    hold: Hold,
    cans: i64,
) -> Result<()> {
    match hold.status_at(spend.wallet.now()) {
        HoldStatus::Held => {}
        HoldStatus::Expired => return Err(errors::hold_expired(hold.until.to_rfc3339())),
        HoldStatus::Captured if spend.left() > 0 => {
            return Err(errors::hold_captured(hold.captured_cans.unwrap_or_default()));
        }
        HoldStatus::Captured | HoldStatus::Released => return Err(errors::hold_released()),
    }
    if cans > hold.cans {
        return Err(errors::more_than_left(hold.cans, cans));
    }
    spend.hold = Some(Hold { status: HoldStatus::Captured, captured_cans: Some(cans), ..hold });
    if cans < hold.cans {
        spend.give_back(tx, hold.cans - cans, Some(actor), None).await?.insert(tx, None).await?;
    }
    spend.change = Some(GiftChange::Captured);
    Ok(())
}
