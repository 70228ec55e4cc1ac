//! Pays a bonus, either in its charge's own transaction or later under a claim.

use chrono::TimeDelta;
use makegood_core::{Db, Result, db::Tx, events::outbox, time::LATEST};

use super::job::{self, Claim, Earned, Owed};
use crate::{
    BonusJobStatus, member,
    wallet::{Lot, Posting, Wallet, ledger::EntryKind},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Paid,
    /// The try failed, and the job's row says so.
    Failed,
    /// The claim was lost or the database stopped answering, so the bonus may or may not have been
    /// paid. The job's status in the database says which.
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
        let outcome = pay_claimed(tx, &mut wallet, claim).await?;
        wallet.save(tx).await.map(|()| outcome)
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

/// Pays several jobs in one transaction, skipping locked members, and returns the ids of those paid
/// (none after an error). The caller passes the rest to [`attempt`], so a failure counts only
/// against its own job.
pub(super) async fn attempt_together(db: &Db, claims: &[Claim]) -> Vec<i64> {
    let paid = db.transaction(async |tx| pay_free_members(tx, claims).await).await;
    let paid = paid.unwrap_or_else(|error| {
        tracing::warn!(%error, "a batch of payouts failed, so each is tried alone");
        Vec::new()
    });
    for claim in claims.iter().filter(|claim| paid.contains(&claim.job_id)) {
        tracing::info!(job_id = claim.job_id, charge_id = %claim.charge_id, "bonus paid");
    }
    paid
}

async fn pay_free_members(tx: &mut Tx, claims: &[Claim]) -> Result<Vec<i64>> {
    let ids = Vec::from_iter(claims.iter().map(|claim| &claim.member_id));
    let (mut wallets, mut paid) = (Vec::new(), Vec::new());
    for member in member::lock_free(tx, &ids).await? {
        let mut wallet = Wallet::of(tx, member).await?;
        for claim in claims {
            if claim.member_id == wallet.member.id
                && pay_claimed(tx, &mut wallet, claim).await? == Outcome::Paid
            {
                paid.push(claim.job_id);
            }
        }
        wallets.push(wallet);
    }
    Wallet::save_all(tx, wallets).await.map(|()| paid)
}

async fn pay_claimed(tx: &mut Tx, wallet: &mut Wallet, claim: &Claim) -> Result<Outcome> {
    let Some(owed) = claim.hold(tx).await? else { return Ok(Outcome::Unknown) };
    claim.finish(tx).await?;
    pay(tx, wallet, &owed).await.map(|()| Outcome::Paid)
}

async fn pay(tx: &mut Tx, wallet: &mut Wallet, owed: &Owed) -> Result<()> {
    let lot = Lot::earned(&owed.charge_id, owed.bonus_cans, owed.refunded_cans, owed.is_test);
    let end = |days: i32| (wallet.now() + TimeDelta::days(days.into())).min(LATEST);
    let lot = Lot { expires_at: owed.expires_in_days.map(end), ..lot };
    wallet.credit(tx, Posting::for_charge(EntryKind::Bonus, &owed.charge_id), vec![lot]).await?;
    outbox::add(tx, "BonusPaid", owed.event_detail());
    Ok(())
}
