//! Operators' actions on unpaid bonus jobs. None of them pays a bonus. A retry only makes the job
//! due, and `worker` pays it later.

use chrono_tz::Tz;
use makegood_core::{
    Db, Error, Result,
    admin_action::Actor,
    db::{Conn, Tx},
    operation::Operation,
    text,
};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{
    job,
    list::{self, BonusJob, BonusJobFilter},
};
use crate::{BonusJobStatus, errors};

/// The most jobs that an operator can retry in one request.
const MAX_BULK: u32 = 1000;
const SAMPLE: usize = 20;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BulkRetry {
    /// How many `FAILED` jobs match the filter, up to 1,000.
    pub matched: usize,
    /// The total bonus cans that the matched jobs owe.
    pub bonus_cans: i64,
    /// How many jobs were retried. It is 0 in a preview.
    pub retried: usize,
    /// Whether more than 1,000 jobs match, so that another call is needed.
    pub more: bool,
    /// The newest 20 matched jobs, as they were before the retry.
    pub sample: Vec<BonusJob>,
    /// The ids of all the matched jobs.
    #[serde(skip)]
    pub ids: Vec<i64>,
}

/// Makes a `FAILED` job `PENDING` and due at once. A job that is already `PENDING` is unchanged.
pub async fn retry(db: &Db, actor: &Actor, id: i64) -> Result<BonusJob> {
    db.transaction(async |tx| {
        let job = lock(tx, id).await?;
        match job.status {
            BonusJobStatus::Pending => return Ok(job),
            BonusJobStatus::Failed => job::retry(tx, id).await?,
            _ => return Err(not_failed(&job, "retried")),
        };
        let detail = json!({ "lastError": job.last_error });
        let member = Some(job.member_id.as_str());
        actor.record(tx, Operation::RetryJob, &id.to_string(), member, detail).await?;
        list::find(tx, id).await
    })
    .await
}

/// Makes a `PENDING` job due now. This does not add to the job's `operator_retries`.
pub async fn make_due(db: &Db, actor: &Actor, id: i64) -> Result<BonusJob> {
    db.transaction(async |tx| {
        let BonusJob { status, next_retry_at, member_id, .. } = lock(tx, id).await?;
        if status != BonusJobStatus::Pending {
            return Err(errors::job_not_pending(id, status));
        }
        job::make_due(tx, id).await?;
        let detail = json!({ "nextRetryAt": next_retry_at });
        let member = Some(member_id.as_str());
        actor.record(tx, Operation::MakeJobDue, &id.to_string(), member, detail).await?;
        list::find(tx, id).await
    })
    .await
}

/// Counts the jobs that [`retry_matching`] would retry, and changes nothing.
pub async fn preview(db: &Db, zone: Tz, filter: &BonusJobFilter) -> Result<BulkRetry> {
    let jobs = db.read(async |conn| failed_matching(conn, zone, filter).await).await?;
    Ok(BulkRetry::of(jobs))
}

pub async fn retry_matching(
    db: &Db,
    actor: &Actor,
    zone: Tz,
    filter: &BonusJobFilter,
) -> Result<BulkRetry> {
    db.transaction(async |tx| {
        let jobs = failed_matching(tx, zone, filter).await?;
        let matched = BulkRetry::of(jobs);
        Ok(BulkRetry { retried: retry_each(tx, actor, filter, &matched.ids).await?, ..matched })
    })
    .await
}

/// Retries only `ids`, the jobs that a [`preview`] of `filter` found. A job that failed after the
/// preview is not retried, even if it matches the filter.
pub async fn retry_counted(
    db: &Db,
    actor: &Actor,
    filter: &BonusJobFilter,
    ids: &[i64],
) -> Result<usize> {
    if ids.len() > MAX_BULK as usize {
        return Err(errors::too_many_jobs(MAX_BULK));
    }
    db.transaction(async |tx| retry_each(tx, actor, filter, ids).await).await
}

/// Cancels a `FAILED` job permanently. Reversing a refund does not reopen it.
pub async fn give_up(db: &Db, actor: &Actor, id: i64, reason: &str) -> Result<BonusJob> {
    text::check("reason", reason, text::REASON_CHARS)?;
    db.transaction(async |tx| {
        let job = lock(tx, id).await?;
        if job.status != BonusJobStatus::Failed {
            return Err(not_failed(&job, "given up"));
        }
        job::cancel(tx, id, Some(reason)).await?;
        let detail = json!({ "reason": reason, "bonusCans": job.bonus_cans });
        let member = Some(job.member_id.as_str());
        actor.record(tx, Operation::GiveUpJob, &id.to_string(), member, detail).await?;
        list::find(tx, id).await
    })
    .await
}

impl BulkRetry {
    fn of(mut jobs: Vec<BonusJob>) -> Self {
        let more = jobs.len() > MAX_BULK as usize;
        jobs.truncate(MAX_BULK as usize);
        let ids = Vec::from_iter(jobs.iter().map(|job| job.id));
        let bonus_cans = jobs.iter().map(|job| job.bonus_cans - job.refunded_cans).sum();
        jobs.truncate(SAMPLE);
        Self { matched: ids.len(), bonus_cans, retried: 0, more, sample: jobs, ids }
    }
}

async fn retry_each(
    tx: &mut Tx,
    actor: &Actor,
    filter: &BonusJobFilter,
    ids: &[i64],
) -> Result<usize> {
    let mut retried = Vec::<i64>::new();
    for id in ids {
        retried.extend(job::retry(tx, *id).await?.then_some(id));
    }
    let detail = json!({ "filter": filter, "jobIds": retried });
    actor.record(tx, Operation::RetryJobs, "", None, detail).await?;
    Ok(retried.len())
}

fn not_failed(job: &BonusJob, verb: &str) -> Error {
    errors::job_not_failed(job.id, job.status, verb)
}

async fn failed_matching(
    conn: &mut Conn,
    zone: Tz,
    filter: &BonusJobFilter,
) -> Result<Vec<BonusJob>> {
    if filter.status.is_some_and(|status| status != BonusJobStatus::Failed) {
        return Err(errors::only_failed_jobs());
    }
    let filter = BonusJobFilter { status: Some(BonusJobStatus::Failed), ..filter.clone() };
    list::select(conn, zone, &filter, i64::MAX, MAX_BULK + 1).await
}

async fn lock(tx: &mut Tx, id: i64) -> Result<BonusJob> {
    sqlx::query!("SELECT id FROM charge_event_job WHERE id = ? FOR UPDATE", id)
        .fetch_optional(tx.conn())
        .await?;
    list::find(tx, id).await
}
