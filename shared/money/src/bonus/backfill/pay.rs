//! Pays one batch of a backfill, which gives past charges the bonuses that they missed. It skips
//! members whom another transaction has locked, and locks the promotion's cap last.

use std::collections::HashSet;

use backon::Retryable;
use makegood_core::{Db, Kind, Result, db::Tx};

use super::plan::{Due, Plan, Walk};
use crate::{
    bonus::{
        job::{self, Claim},
        payout,
    },
    charge,
    promotion::cap::{self, Use},
};

pub struct Batch {
    pub plan: Plan,
    /// The bonuses of members whom another transaction had locked.
    pub busy: Vec<Due>,
    /// Jobs that were created but not paid. The caller pays them one by one, as `bonus-worker`
    /// does.
    pub unpaid: Vec<Claim>,
}

/// Creates and pays the next batch of bonus jobs in one transaction. If that fails, it creates the
/// jobs unpaid, and the caller pays each separately, so that one broken wallet does not stop the
/// other members from being paid.
pub async fn next(db: &Db, walk: &Walk) -> Result<Batch> {
    match commit(db, walk, true).await {
        Err(error)
            if matches!(error.kind, Kind::Internal | Kind::Unavailable)
                && !error.is_commit_unknown() =>
        {
            tracing::error!(%error, "a backfill's payout failed");
            commit(db, walk, false).await
        }
        outcome => outcome,
    }
}

async fn commit(db: &Db, walk: &Walk, pays: bool) -> Result<Batch> {
    let once = || db.transaction(async |tx| write(tx, walk, pays).await);
    once.retry(cap::AGAIN).when(cap::has_moved).await
}

/// Locks a batch's members, and creates the jobs that they are owed. A concurrent refund is safe:
/// it waits for the member's lock, and then finds the new job.
async fn write(tx: &mut Tx, walk: &Walk, pays: bool) -> Result<Batch> {
    let (mut plan, members) = walk.lock_and_plan(tx, payout::BATCH_SIZE).await?;
    let locked = HashSet::<_>::from_iter(members.iter().map(|member| &member.id));
    let busy =
        Vec::from_iter(plan.due.extract_if(.., |due| !locked.contains(&due.earned.member_id)));
    let earned = Vec::from_iter(plan.due.iter().map(|due| &due.earned));
    let mut unpaid = Vec::new();
    if !earned.is_empty() {
        let bonuses = earned.iter().map(|earned| (&earned.charge_id, earned.bonus.cans));
        charge::save_late_bonuses(tx, &Vec::from_iter(bonuses)).await?;
        if pays {
            let jobs = job::create_done(tx, &earned).await?;
            payout::pay_all(tx, members, &jobs).await?;
        } else {
            unpaid = job::create_claimed(tx, &earned).await?;
        }
    }
    let capped = plan.due.iter().filter(|due| due.earned.bonus.is_capped);
    let used = capped.map(Due::cap_use).fold(Use::default(), |sum, more| sum + more);
    if used != Use::default() {
        cap::take(tx, walk.promotion_id, used).await?;
    }
    if let Some(&cans) = plan.over_cap.iter().max() {
        cap::note_refusal(tx, walk.promotion_id, cans).await?;
    }
    Ok(Batch { plan, busy, unpaid })
}
