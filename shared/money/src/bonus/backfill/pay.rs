//! One transaction of a backfill. It locks members without waiting, and the cap last.

use makegood_core::{Result, db::Tx};

use super::plan::{Due, Plan, Walk};
use crate::{
    bonus::{job, payout},
    charge, member,
    promotion::cap::{self, Use},
    wallet::Wallet,
};

/// Makes the jobs of the next `size` charges and pays them, unless that has been tried and has
/// failed with `error`. Returns what it did, and the bonuses of members who were busy.
///
/// A refund records its share before it locks the member. One that is not seen here is waiting for
/// that lock, and then finds the job.
pub async fn next(
    tx: &mut Tx,
    walk: &Walk,
    size: u32,
    error: Option<&str>,
) -> Result<(Plan, Vec<Due>)> {
    let mut plan = walk.plan(tx, size).await?;
    let mut members = Vec::new();
    if !plan.due.is_empty() {
        let ids = Vec::from_iter(plan.due.iter().map(|due| &due.earned.member_id));
        members = member::lock_free(tx, &ids).await?;
        plan = walk.plan(tx, size).await?;
    }
    let is_busy = |due: &mut Due| members.iter().all(|it| it.id != due.earned.member_id);
    let busy = Vec::from_iter(plan.due.extract_if(.., is_busy));
    if !plan.due.is_empty() {
        let bonuses = plan.due.iter().map(|due| (&due.earned.charge_id, due.earned.bonus.cans));
        charge::save_late_bonuses(tx, &Vec::from_iter(bonuses)).await?;
        give(tx, &plan.due, members, error).await?;
    }
    let capped = plan.due.iter().filter(|due| due.earned.bonus.is_capped);
    let used = capped.map(Due::cap_use).fold(Use::default(), |sum, more| sum + more);
    if used != Use::default() {
        cap::take(tx, walk.promotion_id, used).await?;
    }
    if let Some(&cans) = plan.over_cap.iter().max() {
        cap::note_refusal(tx, walk.promotion_id, cans).await?;
    }
    Ok((plan, busy))
}

async fn give(
    tx: &mut Tx,
    due: &[Due],
    members: Vec<member::LockedMember>,
    error: Option<&str>,
) -> Result<()> {
    // The wallet itself may be what failed, so it is not opened.
    if error.is_some() {
        for due in due {
            job::create(tx, &due.earned, error).await?;
        }
        return Ok(());
    }
    let mut wallets = Vec::new();
    for member in members {
        let own = Vec::from_iter(due.iter().filter(|due| due.earned.member_id == member.id));
        let mut wallet = Wallet::of(tx, member).await?;
        for due in own {
            payout::first_try(tx, &mut wallet, &due.earned, None).await?;
        }
        wallets.push(wallet);
    }
    Wallet::save_all(tx, wallets).await
}
