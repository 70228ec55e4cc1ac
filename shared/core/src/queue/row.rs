//! Every write to the `task` table.
//!
//! A worker claims a task by writing a random token into its row, and moving `due_at` to the end of
//! the lease. If the worker dies, the task simply becomes due again. The next claim replaces the
//! token, so the earlier worker can no longer change the row.

use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Outcome, TaskKind, TaskStatus};
use crate::{
    Error, Result,
    db::{self, Tx, Write},
    errors,
    time::DateTime,
};

const LEASE_SECONDS: i32 = 120;
const KEEP_DONE_DAYS: u32 = 90;

#[derive(Clone, Default)]
pub struct NewTask {
    pub kind: &'static str,
    /// Unique among all tasks, and at most 64 characters.
    pub key: String,
    /// The id of what the task works on, such as a refund or a grant batch. It is indexed, and is
    /// not shown to operators.
    pub subject: String,
    pub member_id: Option<String>,
    pub charge_id: Option<String>,
    pub payload: Option<Value>,
    /// When the work became necessary, if that was before now. Only [`add`] reads it.
    pub created_at: Option<DateTime>,
    /// How long after its creation the task is first due. Only [`add`] reads it.
    pub delay: TimeDelta,
}

/// A claimed task. Its writes fail with `claim_lost` if the claim was cancelled, or if another
/// worker has since claimed the task.
#[derive(Clone)]
pub struct Task {
    pub id: i64,
    pub subject: String,
    pub member_id: Option<String>,
    pub charge_id: Option<String>,
    pub payload: Option<Value>,
    pub age: TimeDelta,
    token: String,
}

/// Adds the tasks, skipping any whose key already exists.
pub async fn add(tx: &mut Tx, tasks: &[NewTask]) -> Result<()> {
    let head = "INSERT INTO task
        (task_key, kind, subject, member_id, charge_id, payload, status, created_at, due_at)";
    let insert = tx.insert(head, tasks, "ON DUPLICATE KEY UPDATE id = id", |row, new| {
        row.push_bind(&new.key).push_bind(new.kind).push_bind(&new.subject);
        row.push_bind(&new.member_id).push_bind(&new.charge_id).push_bind(&new.payload);
        row.push("'OPEN'");
        row.push("IFNULL(").push_bind_unseparated(new.created_at).push_unseparated(", NOW(6))");
        row.push("GREATEST(NOW(6), created_at + INTERVAL ");
        row.push_bind_unseparated(new.delay.num_seconds()).push_unseparated(" SECOND)");
    });
    insert.await.map(drop)
}

/// Adds a task that is already claimed, so that the caller can try it right after the commit.
pub async fn add_claimed(tx: &mut Tx, new: NewTask) -> Result<Task> {
    let NewTask { kind, key, subject, member_id, charge_id, payload, .. } = new;
    let token = Uuid::new_v4().to_string();
    let query = sqlx::query!(
        "INSERT INTO task (task_key, kind, subject, member_id, charge_id, payload, status,
           claim_token, due_at)
         VALUES (?, ?, ?, ?, ?, ?, 'OPEN', ?, NOW(6) + INTERVAL ? SECOND)",
        key,
        kind,
        subject,
        member_id,
        charge_id,
        payload,
        token,
        LEASE_SECONDS
    );
    let id = db::inserted_id(&query.write(tx).await?);
    Ok(Task { id, subject, member_id, charge_id, payload, age: TimeDelta::zero(), token })
}

/// Adds a task that is due now. If a task with the same key exists, makes that task open and due
/// now instead. `merge` returns the payload to store. It is given the existing payload if the task
/// was open, and otherwise `new.payload`.
///
/// A task that was open keeps its age unless `resets_age` is true. If a worker is running the task,
/// its claim is cancelled, because that worker has the old payload.
pub async fn add_or_reopen(
    tx: &mut Tx,
    new: &NewTask,
    resets_age: bool,
    merge: impl FnOnce(Option<Value>) -> Value,
) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO task (task_key, kind, subject, member_id, charge_id, payload, status, due_at)
         VALUES (?, ?, ?, ?, ?, ?, 'OPEN', NOW(6)) AS new
         ON DUPLICATE KEY UPDATE
           first_queued_at = IFNULL(task.first_queued_at, task.created_at),
           created_at = IF(task.status = 'OPEN' AND NOT ?, task.created_at, NOW(6)),
           due_at = IF(task.status = 'OPEN', LEAST(task.due_at, NOW(6)), NOW(6)),
           payload = IF(task.status = 'OPEN', task.payload, new.payload),
           claim_token = NULL, status = 'OPEN'",
        new.key,
        new.kind,
        new.subject,
        new.member_id,
        new.charge_id,
        new.payload,
        resets_age
    );
    query.write(tx).await?;
    let query = sqlx::query_scalar!("SELECT payload FROM task WHERE task_key = ?", new.key);
    let merged = merge(query.fetch_one(tx.conn()).await?);
    let query = sqlx::query!("UPDATE task SET payload = ? WHERE task_key = ?", merged, new.key);
    query.write(tx).await.map(drop)
}

/// Deletes a task, unless its payload has changed since the caller read it.
pub async fn remove_if_unchanged(tx: &mut Tx, id: i64, payload: &Value) -> Result<()> {
    let query =
        sqlx::query!("DELETE FROM task WHERE id = ? AND payload = CAST(? AS JSON)", id, payload);
    query.write(tx).await.map(drop)
}

/// Deletes up to `rows` of this kind's `DONE` tasks that were last queued over `KEEP_DONE_DAYS`
/// ago, and returns how many.
pub async fn delete_done(tx: &mut Tx, kind: &str, rows: u64) -> Result<u64> {
    // Ids are roughly in order of age. If none of the first few can go yet, the rest are not read.
    let few = rows.min(32);
    match delete_oldest(tx, kind, few).await? {
        0 => Ok(0),
        first => Ok(first + delete_oldest(tx, kind, rows - few).await?),
    }
}

/// Examines the `rows` tasks with the lowest ids, and deletes those that are old enough.
///
/// Old tasks that were recently reopened are passed over. They have low ids but cannot be deleted
/// yet, so they could otherwise fill every batch, and nothing would be deleted.
async fn delete_oldest(tx: &mut Tx, kind: &str, rows: u64) -> Result<u64> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM task FORCE INDEX (by_kind) WHERE kind = ? AND status = 'DONE'
           AND (NOW(6) - INTERVAL ? DAY BETWEEN first_queued_at AND created_at) IS NOT TRUE
         ORDER BY id LIMIT ?",
        kind,
        KEEP_DONE_DAYS,
        rows
    );
    let oldest = query.fetch_all(tx.conn()).await?;
    // The status is checked again under the row's lock, because a task can be reopened.
    let query = sqlx::query!(
        "DELETE task FROM JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS ids
         STRAIGHT_JOIN task FORCE INDEX (PRIMARY) ON id = chosen
         WHERE status = 'DONE' AND created_at < NOW(6) - INTERVAL ? DAY",
        json!(oldest).to_string(),
        KEEP_DONE_DAYS
    );
    Ok(query.write(tx).await?.rows_affected())
}

/// Claims this kind's most overdue task, among those that were due by the time `by`.
///
/// The query first finds ids without locking, and then locks one by primary key. A locking scan of
/// the index `by_kind_due` would also lock the row just after the scanned range. That row is the
/// next kind's first task, and that kind's worker would then skip it.
pub(super) async fn claim_due(tx: &mut Tx, kind: &str, by: DateTime) -> Result<Option<Task>> {
    let query = sqlx::query_scalar!(
        "SELECT task.id
         FROM (SELECT id FROM task FORCE INDEX (by_kind_due) WHERE kind = ? AND due_at <= ?
               ORDER BY due_at, id LIMIT 32) AS due
         STRAIGHT_JOIN task FORCE INDEX (PRIMARY) ON task.id = due.id
         WHERE task.due_at <= ? LIMIT 1 FOR UPDATE OF task SKIP LOCKED",
        kind,
        by,
        by
    );
    let Some(id) = query.fetch_optional(tx.conn()).await? else { return Ok(None) };
    claim(tx, id).await.map(Some)
}

/// Claims the open task with this key, whether or not it is due. `None` if there is no such task,
/// or if another worker is running it.
pub async fn claim_by_key(tx: &mut Tx, key: &str) -> Result<Option<Task>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM task
         WHERE task_key = ? AND status = 'OPEN' AND (claim_token IS NULL OR due_at <= NOW(6))
         FOR UPDATE",
        key
    );
    let Some(id) = query.fetch_optional(tx.conn()).await? else { return Ok(None) };
    claim(tx, id).await.map(Some)
}

async fn claim(tx: &mut Tx, id: i64) -> Result<Task> {
    let token = Uuid::new_v4().to_string();
    let query = sqlx::query!(
        "UPDATE task SET claim_token = ?, due_at = NOW(6) + INTERVAL ? SECOND WHERE id = ?",
        token,
        LEASE_SECONDS,
        id
    );
    query.write(tx).await?;
    let query = sqlx::query!(
        "SELECT subject AS `subject: String`, member_id AS `member_id: String`,
                charge_id AS `charge_id: String`, payload,
                TIMESTAMPDIFF(MICROSECOND, created_at, NOW(6)) AS `age!`
         FROM task WHERE id = ?",
        id
    );
    let row = query.fetch_one(tx.conn()).await?;
    let (member_id, charge_id, age) =
        (row.member_id, row.charge_id, TimeDelta::microseconds(row.age));
    Ok(Task { id, subject: row.subject, member_id, charge_id, payload: row.payload, age, token })
}

/// Sets a task's status for an operator: either `OPEN` and due now, or `EXPIRED`. Returns false,
/// and changes nothing, if the task is done or running.
pub(super) async fn set_status(tx: &mut Tx, id: i64, status: TaskStatus) -> Result<bool> {
    let query = sqlx::query!(
        "UPDATE task SET status = ?, claim_token = NULL,
           due_at = IF(status = 'OPEN', LEAST(IFNULL(due_at, NOW(6)), NOW(6)), NULL)
         WHERE id = ? AND status <> 'DONE' AND (claim_token IS NULL OR due_at <= NOW(6))",
        status,
        id
    );
    Ok(query.write(tx).await?.rows_affected() == 1)
}

impl Task {
    pub fn read_payload<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_value(self.payload.clone().unwrap_or_default()).map_err(Error::internal)
    }

    /// Renews the lease and stores `self.payload`. A handler saves its progress this way, so that
    /// the next try can continue from it.
    pub async fn save(&self, tx: &mut Tx) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE task SET payload = ?, due_at = NOW(6) + INTERVAL ? SECOND
             WHERE id = ? AND claim_token = ?",
            self.payload,
            LEASE_SECONDS,
            self.id,
            self.token
        );
        still_claimed(query.write(tx).await?.rows_affected())
    }

    /// Marks the task `DONE`, for a handler whose work must commit in the same transaction.
    pub async fn finish(&self, tx: &mut Tx) -> Result<()> {
        self.release(tx, TaskStatus::Done, None, None).await
    }

    pub(super) async fn record(
        &self,
        tx: &mut Tx,
        kind: &TaskKind,
        outcome: &Outcome,
    ) -> Result<()> {
        let (status, result, wait) = match outcome {
            Outcome::Done(result) => (TaskStatus::Done, Some(result), None),
            Outcome::Expired(result) => (TaskStatus::Expired, Some(result), None),
            Outcome::Retry(result) => {
                let backoff = TimeDelta::minutes(self.age.num_minutes()) / 4;
                let backoff = backoff.clamp(kind.min_backoff, kind.max_backoff);
                (TaskStatus::Open, Some(result), Some(backoff))
            }
            Outcome::ContinueAtAge(age) => {
                (TaskStatus::Open, None, Some((*age - self.age).max(TimeDelta::zero())))
            }
            Outcome::AlreadyFinished => return Ok(()),
        };
        self.release(tx, status, result, wait).await
    }

    /// Stores a try's outcome and releases the claim. The `tries` column counts only unsuccessful
    /// tries: those that have a `result` and do not end as `DONE`.
    async fn release(
        &self,
        tx: &mut Tx,
        status: TaskStatus,
        result: Option<&String>,
        wait: Option<TimeDelta>,
    ) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE task SET status = ?, last_result = LEFT(?, 1000), claim_token = NULL,
               tries = tries + (status <> 'DONE' AND last_result IS NOT NULL),
               due_at = NOW(6) + INTERVAL ? MICROSECOND
             WHERE id = ? AND claim_token = ?",
            status,
            result,
            wait.and_then(|wait| wait.num_microseconds()),
            self.id,
            self.token
        );
        still_claimed(query.write(tx).await?.rows_affected())
    }
}

fn still_claimed(rows: u64) -> Result<()> {
    (rows == 1).then_some(()).ok_or_else(errors::claim_lost)
}
