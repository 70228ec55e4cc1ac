//! Every write to a bonus job. A worker claims a job by writing a token and an expiry time into its
//! row, and only the holder of that token can finish the job.

use chrono::TimeDelta;
use makegood_core::{
    Error, Result,
    db::{self, Conn, Tx, Write},
    events::outbox,
};
use makegood_providers::payment::Share;
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

use crate::{
    BonusJobStatus, ChargeId, MemberId,
    charge::Charge,
    promotion::{
        award::Bonus,
        cap,
        tiers::{self, Tiers},
    },
    wallet::Refunded,
};

/// Minutes to wait after tries 0, 1 and 2 fail. Try 0 is made when the charge completes. If try 3
/// fails, the job becomes `FAILED`.
const BACKOFF_MINUTES: [i32; 3] = [5, 10, 15];

/// How long a claim lasts. This is longer than `bonus-worker` is allowed to run, so a claim cannot
/// expire while its worker is still running.
const LEASE: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Debug)]
pub struct Claim {
    pub job_id: i64,
    pub member_id: MemberId,
    pub charge_id: ChargeId,
    token: Option<String>,
}

/// A bonus that a charge has earned, and that has no job yet.
pub struct Earned {
    pub charge_id: ChargeId,
    pub member_id: MemberId,
    pub is_test: bool,
    pub bonus: Bonus,
    pub refunded: Share,
}

/// A bonus job that this transaction may pay: it has created the job, or holds its lock.
pub(super) struct Owed {
    pub job_id: i64,
    pub member_id: MemberId,
    pub charge_id: ChargeId,
    pub promotion_id: i64,
    pub bonus_cans: i64,
    /// The part of `bonus_cans` that is withheld because of refunds.
    pub refunded_cans: i64,
    pub is_test: bool,
    pub expires_in_days: Option<i32>,
    claimed_try: i32,
}

impl Earned {
    pub fn by(charge: &Charge, bonus: Bonus, refunded: Share) -> Self {
        let (charge_id, member_id) = (charge.charge_id.clone(), charge.member_id.clone());
        Self { charge_id, member_id, is_test: charge.test, bonus, refunded }
    }

    /// The cans to pay: the bonus, minus the part that is withheld because of refunds.
    pub fn cans(&self) -> i64 {
        self.bonus.cans - self.bonus.refunded(self.refunded)
    }

    /// The status to create the job with. `error` is set if the first try at paying it failed.
    pub(super) fn status(&self, error: Option<&str>) -> BonusJobStatus {
        match error {
            _ if self.cans() == 0 => BonusJobStatus::Cancelled,
            Some(_) => BonusJobStatus::Pending,
            None => BonusJobStatus::Done,
        }
    }

    fn owed(&self, job_id: i64) -> Owed {
        Owed {
            job_id,
            member_id: self.member_id.clone(),
            charge_id: self.charge_id.clone(),
            promotion_id: self.bonus.promotion_id,
            bonus_cans: self.bonus.cans,
            refunded_cans: self.bonus.refunded(self.refunded),
            is_test: self.is_test,
            expires_in_days: self.bonus.expires_in_days,
            claimed_try: 0,
        }
    }
}

/// Creates the job, with the status that [`Earned::status`] gives. If the status is `DONE`, the
/// caller must pay the bonus in this transaction.
///
/// The insert takes a shared lock on the promotion. An edit that gives the promotion a cap (a limit
/// on its total bonuses) therefore waits for this transaction, and counts this job against the new
/// cap. If a cap was added or removed after the bonus was chosen, this fails with the error
/// `cap::moved`, and the caller chooses the bonus again.
pub(super) async fn create(tx: &mut Tx, earned: &Earned, error: Option<&str>) -> Result<Owed> {
    let (Earned { charge_id, member_id, is_test, bonus, refunded }, status) =
        (earned, earned.status(error));
    let query = sqlx::query!(
        "INSERT INTO charge_event_job (charge_id, member_id, event_id, is_test, bonus_cans,
           refunded_cans, expires_in_days, is_first_charge, tiers, status, done_at)
         SELECT ?, ?, id, ?, ?, ?, ?, ?, ?, ?, IF(?, NOW(6), NULL)
         FROM charge_event FORCE INDEX (by_cap) WHERE id = ? AND is_capped = ? FOR SHARE",
        charge_id,
        member_id,
        is_test,
        bonus.cans,
        bonus.refunded(*refunded),
        bonus.expires_in_days,
        bonus.is_first_charge,
        bonus.tiers.as_ref().map(Json),
        status,
        status == BonusJobStatus::Done,
        bonus.promotion_id,
        bonus.is_capped
    );
    let done = query.write(tx).await?;
    if done.rows_affected() == 0 {
        return Err(cap::moved());
    }
    let owed = earned.owed(db::inserted_id(&done));
    if let Some(error) = error.filter(|_| status == BonusJobStatus::Pending) {
        owed.fail(tx, error).await?;
    }
    Ok(owed)
}

/// Creates jobs for a single promotion as `DONE`. The caller pays them in this transaction.
pub(super) async fn create_done(tx: &mut Tx, earned: &[&Earned]) -> Result<Vec<Owed>> {
    insert_all(tx, earned, None).await
}

/// Creates jobs for a single promotion as `PROCESSING`, and returns their claims. The caller pays
/// them after this transaction commits.
pub(super) async fn create_claimed(tx: &mut Tx, earned: &[&Earned]) -> Result<Vec<Claim>> {
    let token = Uuid::new_v4().to_string();
    let jobs = insert_all(tx, earned, Some(&token)).await?;
    Ok(jobs.into_iter().map(|job| job.claimed_with(&token)).collect())
}

/// Inserts all of the jobs with one statement. It first takes a shared lock on their promotion, so
/// that no cap can be added to it or removed until this transaction ends.
async fn insert_all(tx: &mut Tx, earned: &[&Earned], token: Option<&str>) -> Result<Vec<Owed>> {
    let Some(first) = earned.first() else { return Ok(Vec::new()) };
    let query = sqlx::query_scalar!(
        "SELECT NOW(6) FROM charge_event FORCE INDEX (by_cap)
         WHERE id = ? AND is_capped = ? FOR SHARE",
        first.bonus.promotion_id,
        first.bonus.is_capped
    );
    let now = query.fetch_optional(tx.conn()).await?.ok_or_else(cap::moved)?.and_utc();
    let (status, done_at, lease_end) = match token {
        Some(_) => (BonusJobStatus::Processing, None, Some(now + LEASE)),
        None => (BonusJobStatus::Done, Some(now), None),
    };
    let head = "INSERT INTO charge_event_job (charge_id, member_id, event_id, is_test, bonus_cans,
        refunded_cans, expires_in_days, is_first_charge, tiers, status, created_at, done_at,
        claim_token, lease_expires_at)";
    let ids = tx.insert(head, earned, "", |row, earned| {
        let Earned { charge_id, member_id, is_test, bonus, refunded } = earned;
        row.push_bind(charge_id).push_bind(member_id).push_bind(bonus.promotion_id);
        row.push_bind(is_test).push_bind(bonus.cans).push_bind(bonus.refunded(*refunded));
        row.push_bind(bonus.expires_in_days).push_bind(bonus.is_first_charge);
        row.push_bind(bonus.tiers.as_ref().map(Json)).push_bind(status);
        row.push_bind(now).push_bind(done_at).push_bind(token).push_bind(lease_end);
    });
    Ok(ids.await?.into_iter().zip(earned).map(|(id, earned)| earned.owed(id)).collect())
}

/// Locks up to `most` due jobs, earliest due time first. Jobs that another transaction has locked
/// are skipped.
pub(super) async fn lock_due(tx: &mut Tx, most: u32) -> Result<Vec<Owed>> {
    // `ORDER BY` must match the `by_due` index. Otherwise MySQL would read and lock every due row
    // to sort them, which would leave no jobs for other workers to claim.
    let query = sqlx::query_as!(
        Owed,
        "SELECT id AS job_id, member_id AS `member_id: _`, charge_id AS `charge_id: _`,
                event_id AS promotion_id, bonus_cans, refunded_cans, is_test AS `is_test: _`,
                expires_in_days, retry_count + 1 AS `claimed_try: i32`
         FROM charge_event_job FORCE INDEX (by_due)
         WHERE status = 'PENDING' AND (next_retry_at IS NULL OR next_retry_at <= NOW(6))
         ORDER BY next_retry_at, id LIMIT ? FOR UPDATE SKIP LOCKED",
        most
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Claims up to `most` due jobs, earliest due time first.
pub(super) async fn claim_due(tx: &mut Tx, most: u32) -> Result<Vec<Claim>> {
    let (jobs, token) = (lock_due(tx, most).await?, Uuid::new_v4().to_string());
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (id BIGINT PATH '$')) AS chosen
         STRAIGHT_JOIN charge_event_job AS job FORCE INDEX (PRIMARY) ON job.id = chosen.id
         SET job.status = 'PROCESSING', job.claimed_try = job.retry_count + 1, job.claim_token = ?,
             job.lease_expires_at = NOW(6) + INTERVAL ? SECOND
         WHERE job.status = 'PENDING'",
        ids_as_json(&jobs),
        token,
        LEASE.num_seconds()
    );
    if query.write(tx).await?.rows_affected() != jobs.len() as u64 {
        return Err(Error::internal("a locked job changed before it was claimed"));
    }
    Ok(jobs.into_iter().map(|job| job.claimed_with(&token)).collect())
}

/// Marks jobs from [`lock_due`] as `DONE`, in the transaction that credits their bonuses. The jobs
/// need no lease, because they stay locked until the transaction commits.
pub(super) async fn finish_locked(tx: &mut Tx, jobs: &[Owed]) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (id BIGINT PATH '$')) AS chosen
         STRAIGHT_JOIN charge_event_job AS job FORCE INDEX (PRIMARY) ON job.id = chosen.id
         SET job.status = 'DONE', job.claimed_try = job.retry_count + 1, job.done_at = NOW(6),
             job.next_retry_at = NULL
         WHERE job.status = 'PENDING'",
        ids_as_json(jobs)
    );
    match query.write(tx).await?.rows_affected() == jobs.len() as u64 {
        true => Ok(()),
        false => Err(Error::internal("a locked job changed before it was paid")),
    }
}

fn ids_as_json(jobs: &[Owed]) -> String {
    json!(Vec::from_iter(jobs.iter().map(|job| job.job_id))).to_string()
}

/// Locks the jobs whose lease has expired, so that the caller can record a failed try for each.
pub(super) async fn expired_claims(tx: &mut Tx, most: u32) -> Result<Vec<Claim>> {
    let query = sqlx::query_as!(
        Claim,
        "SELECT id AS job_id, member_id AS `member_id: _`, charge_id AS `charge_id: _`,
                claim_token AS `token: String`
         FROM charge_event_job FORCE INDEX (by_status)
         WHERE status = 'PROCESSING' AND lease_expires_at <= NOW(6)
         LIMIT ? FOR UPDATE SKIP LOCKED",
        most
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

impl Claim {
    /// Locks the job. Returns `None` if the job's row no longer has this claim's token.
    pub(super) async fn lock(&self, tx: &mut Tx) -> Result<Option<Owed>> {
        let query = sqlx::query_as!(
            Owed,
            "SELECT id AS job_id, member_id AS `member_id: _`, charge_id AS `charge_id: _`,
                    event_id AS promotion_id, bonus_cans, refunded_cans, is_test AS `is_test: _`,
                    expires_in_days, claimed_try
             FROM charge_event_job FORCE INDEX (PRIMARY)
             WHERE id = ? AND status = 'PROCESSING' AND claim_token <=> ? FOR UPDATE",
            self.job_id,
            self.token
        );
        Ok(query.fetch_optional(tx.conn()).await?)
    }

    /// Marks the claimed job `DONE`. Call it in the transaction that credits the bonus.
    pub(super) async fn finish(&self, tx: &mut Tx) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE charge_event_job FORCE INDEX (PRIMARY)
             SET status = 'DONE', done_at = NOW(6), next_retry_at = NULL, claim_token = NULL,
                 lease_expires_at = NULL
             WHERE id = ? AND status = 'PROCESSING' AND claim_token <=> ?",
            self.job_id,
            self.token
        );
        match query.write(tx).await?.rows_affected() {
            1 => Ok(()),
            _ => Err(Error::internal("a job was finished without its claim")),
        }
    }

    /// Records a failed try. Returns false if this claim no longer holds the job, for example
    /// because the job has been paid.
    pub(super) async fn fail(&self, tx: &mut Tx, error: &str) -> Result<bool> {
        match self.lock(tx).await? {
            Some(owed) => owed.fail(tx, error).await.map(|()| true),
            None => Ok(false),
        }
    }

    /// Returns a claimed job to `PENDING` without counting a try. Use it for a job that was never
    /// tried.
    pub(super) async fn release(&self, tx: &mut Tx) -> Result<()> {
        sqlx::query!(
            "UPDATE charge_event_job FORCE INDEX (PRIMARY)
             SET status = 'PENDING', claim_token = NULL, lease_expires_at = NULL
             WHERE id = ? AND status = 'PROCESSING' AND claim_token <=> ?",
            self.job_id,
            self.token
        )
        .write(tx)
        .await?;
        Ok(())
    }
}

impl Owed {
    pub fn event_detail(&self) -> serde_json::Value {
        json!({
            "jobId": self.job_id,
            "chargeId": self.charge_id,
            "memberId": self.member_id,
            "chargeEventId": self.promotion_id,
            "bonusCans": self.bonus_cans - self.refunded_cans,
        })
    }

    fn claimed_with(self, token: &str) -> Claim {
        let Self { job_id, member_id, charge_id, .. } = self;
        Claim { job_id, member_id, charge_id, token: Some(token.into()) }
    }

    async fn fail(&self, tx: &mut Tx, error: &str) -> Result<()> {
        let backoff = usize::try_from(self.claimed_try).ok().and_then(|n| BACKOFF_MINUTES.get(n));
        sqlx::query!(
            "UPDATE charge_event_job
             SET status = IF(? IS NULL, 'FAILED', 'PENDING'), retry_count = claimed_try,
                 next_retry_at = NOW(6) + INTERVAL ? MINUTE, last_error = LEFT(?, 700),
                 claim_token = NULL, lease_expires_at = NULL
             WHERE id = ?",
            backoff,
            backoff,
            error,
            self.job_id
        )
        .write(tx)
        .await?;
        sqlx::query!(
            "INSERT INTO charge_event_job_failure (job_id, try_number, error) VALUES (?, ?, ?)",
            self.job_id,
            self.claimed_try,
            error
        )
        .write(tx)
        .await?;
        if backoff.is_none() {
            outbox::add(tx, "BonusJobFailed", self.event_detail());
        }
        Ok(())
    }
}

/// Updates the charge's bonus job after the refunded part of the charge has changed to `share`. The
/// caller holds the member's lock, so no payout is under way.
///
/// An unpaid job is cancelled if no bonus is left, and becomes `PENDING` again if the refund was
/// reversed. For a paid job, this returns the old and new `refunded_cans`, and the caller applies
/// the difference to the wallet.
pub async fn follow_refund(tx: &mut Tx, charge_id: &ChargeId, share: Share) -> Result<Refunded> {
    // Lock by primary key, as other code does. Locking through another index could deadlock.
    let query =
        sqlx::query_scalar!("SELECT id FROM charge_event_job WHERE charge_id = ?", charge_id);
    let Some(id) = query.fetch_optional(tx.conn()).await? else { return Ok(Refunded::default()) };
    let job = sqlx::query!(
        "SELECT status AS `status: BonusJobStatus`, bonus_cans, refunded_cans, give_up_reason,
                tiers AS `tiers: Json<Tiers>`
         FROM charge_event_job WHERE id = ? FOR UPDATE",
        id
    )
    .fetch_one(tx.conn())
    .await?;

    let after = tiers::refunded_bonus(job.bonus_cans, job.tiers.as_deref(), share);
    sqlx::query!("UPDATE charge_event_job SET refunded_cans = ? WHERE id = ?", after, id)
        .write(tx)
        .await?;
    match job.status {
        BonusJobStatus::Done => return Ok(Refunded { before: job.refunded_cans, after }),
        _ if job.give_up_reason.is_some() => {}
        _ if after == job.bonus_cans => cancel(tx, id, None).await?,
        BonusJobStatus::Cancelled => revive(tx, id).await?,
        _ => {}
    }
    Ok(Refunded::default())
}

/// Moves `from`'s bonus jobs to `to` when the two members are merged. The caller holds both
/// members' locks.
pub async fn reassign(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query =
        sqlx::query!("UPDATE charge_event_job SET member_id = ? WHERE member_id = ?", to, from);
    query.write(tx).await.map(drop)
}

/// Reads the smaller bonuses that the charge earns instead, if a partial refund takes it below its
/// promotion's minimum purchase. Returns `None` if it has no job, or its job stores none.
pub async fn tiers_of(conn: &mut Conn, charge_id: &ChargeId) -> Result<Option<Tiers>> {
    let query = sqlx::query_scalar!(
        "SELECT tiers AS `tiers: Json<Tiers>` FROM charge_event_job WHERE charge_id = ?",
        charge_id
    );
    Ok(query.fetch_optional(conn).await?.flatten().map(|Json(tiers)| tiers))
}

/// Makes a `FAILED` job `PENDING` and due now. Returns false if the job was not `FAILED`.
pub(super) async fn retry(tx: &mut Tx, id: i64) -> Result<bool> {
    let query = sqlx::query!(
        "UPDATE charge_event_job FORCE INDEX (PRIMARY)
         SET status = 'PENDING', retry_count = 0, next_retry_at = NOW(6),
             operator_retries = operator_retries + 1
         WHERE id = ? AND status = 'FAILED'",
        id
    );
    Ok(query.write(tx).await?.rows_affected() == 1)
}

/// Makes a pending job due now. A job that is already due keeps its place in the queue.
pub(super) async fn make_due(tx: &mut Tx, id: i64) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE charge_event_job FORCE INDEX (PRIMARY) SET next_retry_at = NOW(6)
         WHERE id = ? AND status = 'PENDING' AND next_retry_at > NOW(6)",
        id
    );
    query.write(tx).await.map(drop)
}

/// Cancels a job. If an operator is giving up on the job, pass their `reason`, and the job stays
/// cancelled. For a refund, pass `None`, and the job becomes `PENDING` again if that refund is
/// reversed.
pub(super) async fn cancel(tx: &mut Tx, id: i64, reason: Option<&str>) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE charge_event_job SET status = 'CANCELLED', give_up_reason = ?, next_retry_at = NULL,
           claim_token = NULL, lease_expires_at = NULL
         WHERE id = ?",
        reason,
        id
    );
    query.write(tx).await.map(drop)
}

async fn revive(tx: &mut Tx, id: i64) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE charge_event_job SET status = 'PENDING', retry_count = 0, next_retry_at = NOW(6)
         WHERE id = ?",
        id
    );
    query.write(tx).await.map(drop)
}
