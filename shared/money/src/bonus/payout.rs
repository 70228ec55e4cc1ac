//! Pays bonuses, either in the transaction that completes the charge or in a later one.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use makegood_core::{Db, Error, Result, db::Tx, events::outbox, time::LATEST};

use super::job::{self, Claim, Earned, Owed};
use crate::{
    BonusJobStatus,
    member::{self, LockedMember},
    wallet::{Lot, Posting, Wallet, ledger::EntryKind},
};

/// The most bonuses that are paid in one transaction. A larger batch has less overhead, but its
/// members cannot top up or spend until it commits.
pub(super) const BATCH_SIZE: u32 = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Paid,
    /// The try failed, and the failure is recorded on the job.
    Failed,
    /// Another worker or a refund took the job over, or the database stopped answering. The bonus
    /// may or may not have been paid, and the job's status in the database says which.
    Unknown,
}

/// Creates the bonus job and pays it. If an earlier transaction failed to pay this bonus, pass its
/// `error`: the job is then stored unpaid, with that error as its first failed try.
pub async fn first_try(
    tx: &mut Tx,
    wallet: &mut Wallet,
    earned: &Earned,
    error: Option<&str>,
) -> Result<BonusJobStatus> {
    let owed = job::create(tx, earned, error).await?;
    let status = earned.status(error);
    if status == BonusJobStatus::Done {
        pay(tx, wallet, &owed).await?;
    }
    Ok(status)
}

/// Tries to pay one claimed job. An error is logged rather than returned, because the unpaid job
/// stays in the database, where the worker or an operator can retry it.
#[tracing::instrument(skip_all, fields(job_id = claim.job_id, charge_id = %claim.charge_id))]
pub(super) async fn attempt(db: &Db, claim: &Claim) -> Outcome {
    let tried = db.transaction(async |tx| {
        let mut wallet = Wallet::lock(tx, &claim.member_id).await?;
        let Some(owed) = claim.lock(tx).await? else { return Ok(Outcome::Unknown) };
        claim.finish(tx).await?;
        pay(tx, &mut wallet, &owed).await?;
        wallet.save(tx).await.map(|()| Outcome::Paid)
    });
    let error = match tried.await {
        Ok(Outcome::Paid) => {
            tracing::info!("bonus paid");
            return Outcome::Paid;
        }
        Ok(outcome) => {
            tracing::warn!("the claim was lost, so the bonus is left to its new owner");
            return outcome;
        }
        Err(error) => error.stored(),
    };
    tracing::error!(error, "the payout failed");
    match db.transaction(async |tx| claim.fail(tx, &error).await).await {
        Ok(true) => Outcome::Failed,
        Ok(false) => Outcome::Unknown,
        Err(error) => {
            tracing::error!(%error, "the failure is not recorded; the lease will expire");
            Outcome::Unknown
        }
    }
}

/// Pays up to [`BATCH_SIZE`] due jobs in one transaction. Returns how many it paid, and how many
/// the caller should now try one by one.
///
/// The second number counts the jobs that were skipped because their member was locked. After an
/// error it is the whole batch size, so that each job is tried alone and only the bad job records a
/// failure.
pub(super) async fn attempt_batch(db: &Db) -> (u32, u32) {
    match db.transaction(async |tx| pay_due(tx).await).await {
        Ok((paid, skipped)) => {
            for job in &paid {
                tracing::info!(job_id = job.job_id, charge_id = %job.charge_id, "bonus paid");
            }
            (paid.len() as u32, skipped)
        }
        Err(error) => {
            tracing::warn!(%error, "a batch of payouts failed, so each is tried alone");
            (0, BATCH_SIZE)
        }
    }
}

/// Locks and pays a batch of due jobs. Returns the jobs that it paid, and the number that it
/// skipped. It locks jobs before members, against the usual lock order, but cannot deadlock because
/// it never waits for either lock.
async fn pay_due(tx: &mut Tx) -> Result<(Vec<Owed>, u32)> {
    let due = job::lock_due(tx, BATCH_SIZE).await?;
    if due.is_empty() {
        return Ok((due, 0));
    }
    let ids = Vec::from_iter(due.iter().map(|job| &job.member_id));
    let members = member::lock_free(tx, &ids).await?;
    let locked = HashSet::<_>::from_iter(members.iter().map(|member| &member.id));
    let (jobs, busy): (Vec<_>, Vec<_>) =
        due.into_iter().partition(|job| locked.contains(&job.member_id));
    job::finish_locked(tx, &jobs).await?;
    pay_all(tx, members, &jobs).await?;
    Ok((jobs, busy.len() as u32))
}

/// Credits the bonuses of `jobs`, writing each table once. `members` must include the member of
/// every job.
pub(super) async fn pay_all(
    tx: &mut Tx,
    mut members: Vec<LockedMember>,
    jobs: &[Owed],
) -> Result<()> {
    let payees = HashSet::<_>::from_iter(jobs.iter().map(|job| &job.member_id));
    members.retain(|member| payees.contains(&member.id));
    let mut wallets = Wallet::of_all(tx, members).await?;
    let places = wallets.iter().enumerate().map(|(place, it)| (it.member.id.clone(), place));
    let places = HashMap::<_, _>::from_iter(places);
    for job in jobs {
        let place = places.get(&job.member_id);
        let place = place.ok_or_else(|| Error::internal("a job's member is not locked"))?;
        pay(tx, &mut wallets[*place], job).await?;
    }
    Wallet::save_all(tx, wallets).await
}

async fn pay(tx: &mut Tx, wallet: &mut Wallet, owed: &Owed) -> Result<()> {
    let lot = Lot::earned(&owed.charge_id, owed.bonus_cans, owed.refunded_cans, owed.is_test);
    let end = |days: i32| (wallet.now() + TimeDelta::days(days.into())).min(LATEST);
    let lot = Lot { expires_at: owed.expires_in_days.map(end), ..lot };
    wallet.credit(tx, Posting::for_charge(EntryKind::Bonus, &owed.charge_id), vec![lot]).await?;
    outbox::add(tx, "BonusPaid", owed.event_detail());
    Ok(())
}
