//! Pays one batch of a backfill. It skips locked members, and locks the promotion's cap last.

use backon::Retryable;
use makegood_core::{Db, Kind, Result, db::Tx};

use super::plan::{Due, Plan, Walk};
use crate::{
    bonus::{
        job::{self, Claim},
        payout,
    },
    charge, member,
    promotion::cap::{self, Use},
    wallet::Wallet,
};

/// How many charges one batch covers. Their members stay locked until the batch commits.
const BATCH_SIZE: u32 = 100;

pub struct Batch {
    pub plan: Plan,
    /// The bonuses of members whom another transaction had locked.
    pub busy: Vec<Due>,
    /// Jobs that were made but not paid. The caller pays them one by one, as the worker does.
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

/// Plans a batch, locks its members, plans it again under those locks, and creates the jobs. A
/// concurrent refund is safe: it waits for the member's lock, and then finds the new job.
async fn write(tx: &mut Tx, walk: &Walk, pays: bool) -> Result<Batch> {
    let mut plan = walk.plan(tx, BATCH_SIZE).await?;
    let (mut members, mut unpaid) = (Vec::new(), Vec::new());
    if !plan.due.is_empty() {
        let ids = Vec::from_iter(plan.due.iter().map(|due| &due.earned.member_id));
        members = member::lock_free(tx, &ids).await?;
        plan = walk.plan(tx, BATCH_SIZE).await?;
    }
    let is_busy = |due: &mut Due| members.iter().all(|it| it.id != due.earned.member_id);
    let busy = Vec::from_iter(plan.due.extract_if(.., is_busy));
    if !plan.due.is_empty() {
        let bonuses = plan.due.iter().map(|due| (&due.earned.charge_id, due.earned.bonus.cans));
        charge::save_late_bonuses(tx, &Vec::from_iter(bonuses)).await?;
        if pays {
            pay_all(tx, &plan.due, members).await?;
        } else {
            for due in &plan.due {
                unpaid.push(job::create_claimed(tx, &due.earned).await?);
            }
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

async fn pay_all(tx: &mut Tx, due: &[Due], members: Vec<member::LockedMember>) -> Result<()> {
    let mut wallets = Vec::new();
    for member in members {
        // If the member was merged into another just before we locked them, their charges now
        // belong to that other member, so there is nothing to pay into this wallet.
        if member.merged_into.is_some() {
            continue;
        }
        let own = Vec::from_iter(due.iter().filter(|due| due.earned.member_id == member.id));
        let mut wallet = Wallet::of(tx, member).await?;
        for due in own {
            payout::first_try(tx, &mut wallet, &due.earned, None).await?;
        }
        wallets.push(wallet);
    }
    Wallet::save_all(tx, wallets).await
}
