//! Lists runs for operators. Only `progress` and `state` write to `batch_job_execution`.

pub(super) mod progress;
pub(super) mod state;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub(super) use self::state::{KEEP_DAYS, NewRun};
use makegood_core::{
    Result,
    db::Conn,
    page::{Page, Paging},
    text,
    time::{DateTime, Period},
    words,
};

use super::Collection;
use crate::errors;

words! {
    /// The kind of a run, fixed when it is created.
    pub enum Executor {
        Normal = "NORMAL",
        AutoRetry = "AUTO_RETRY",
        ManualRetry = "MANUAL_RETRY",
        /// A run over a range of dates that an operator chose.
        Manual = "MANUAL",
    }
}

words! {
    pub enum RunMode as ExecutionMode { Normal = "NORMAL", Recollect = "RECOLLECT" }
}

words! {
    pub enum RunStatus {
        /// Waiting for its turn.
        Starting = "STARTING",
        Started = "STARTED",
        Completed = "COMPLETED",
        Failed = "FAILED",
        Stopped = "STOPPED",
    }
}

impl Executor {
    /// True if the run retries a given list of keys. Such a run raises the retry count of each key
    /// that fails again.
    pub fn is_retry(self) -> bool {
        matches!(self, Self::AutoRetry | Self::ManualRetry)
    }
}

impl RunStatus {
    pub fn can_stop(self) -> bool {
        matches!(self, Self::Starting | Self::Started)
    }

    pub fn can_resume(self) -> bool {
        matches!(self, Self::Failed | Self::Stopped)
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub execution_id: i64,
    /// Another name for the run's id. It always equals `executionId`.
    pub step_execution_id: i64,
    pub job_name: String,
    pub api_key: String,
    /// The source's display name; null for a normal run.
    pub api_key_name: Option<String>,
    pub status: RunStatus,
    pub execution_mode: RunMode,
    pub executor: Executor,
    pub source_step_execution_id: Option<i64>,
    pub reason: Option<String>,
    /// The number of keys in a retry run that was started without a reason. `reason` then holds a
    /// generated Korean sentence, and the console uses this number to write it in English.
    #[serde(skip)]
    pub default_reason_keys: Option<i32>,
    /// The operator who started the run. Null for scheduled runs and automatic retries.
    pub requested_by: Option<String>,
    /// The first day of a run over a range of dates.
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    pub has_overlap: bool,
    pub window_start: Option<DateTime>,
    pub window_end: Option<DateTime>,
    /// The time up to which the run has asked the source for changed keys. `keyCount` can grow
    /// until this reaches `windowEnd`.
    pub listed_until: Option<DateTime>,
    /// How many entries the source listed, including repeated keys: `keyCount` plus
    /// `replacedCount`.
    pub entry_count: i64,
    pub key_count: i64,
    /// How many listed entries repeated an earlier entry's key. Only the newest entry for each key
    /// is kept.
    pub replaced_count: i64,
    pub stored_count: i64,
    /// How many of the records in `storedCount` had not changed.
    pub unchanged_count: i64,
    pub failed_count: i64,
    /// How many records were not stored, because a later version of each was already stored.
    pub ignored_count: i64,
    /// How many records the source reported as deleted.
    pub deleted_count: i64,
    /// True if the run stores each record even when a later version is already stored.
    pub forced: bool,
    /// When a paused run will continue, for example after the source's quota renews. `errorMessage`
    /// says why it is paused.
    pub waiting_until: Option<DateTime>,
    /// How many of this run's failed records are still unresolved.
    pub failed_record_count: i64,
    pub error_message: Option<String>,
    pub created_at: DateTime,
    pub started_at: Option<DateTime>,
    pub ended_at: Option<DateTime>,
    /// How long the run stayed `STOPPED` or `FAILED` before it was resumed.
    #[serde(skip)]
    pub stopped_seconds: i64,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct RunFilter {
    pub job_name: Option<String>,
    pub api_key: Option<String>,
    pub status: Option<RunStatus>,
    pub execution_mode: Option<RunMode>,
    pub executor: Option<Executor>,
    pub source_step_execution_id: Option<i64>,
    pub has_overlap: Option<bool>,
    pub has_open_failures: Option<bool>,
    /// Lists runs requested on or after this day.
    pub from: Option<NaiveDate>,
    /// Lists runs requested on or before this day.
    pub to: Option<NaiveDate>,
    /// Lists runs whose reason, job, source or operator contains this text, ignoring case.
    pub search: Option<String>,
}

impl Run {
    /// True if the run completed, every one of its keys failed, and some of those failures are
    /// still open. It is always false for a retry, whose keys have failed before and may well all
    /// fail again.
    pub fn failed_every_key(&self) -> bool {
        self.status == RunStatus::Completed
            && !self.executor.is_retry()
            && self.failed_record_count > 0
            && self.failed_count == self.done_count()
    }

    pub fn done_count(&self) -> i64 {
        self.stored_count + self.failed_count + self.ignored_count + self.deleted_count
    }
}

impl Collection {
    pub async fn run(&self, id: i64) -> Result<Run> {
        self.db.read(async |conn| find(conn, id).await).await
    }

    pub async fn runs(&self, filter: &RunFilter, paging: &Paging) -> Result<Page<Run>> {
        let runs = self.select_runs(filter, paging.before_id()?, paging.rows()?).await?;
        Ok(paging.page(runs, |run| run.execution_id))
    }

    pub(super) async fn select_runs(
        &self,
        filter: &RunFilter,
        before: i64,
        rows: u32,
    ) -> Result<Vec<Run>> {
        filter.job_name.as_deref().map(|job| self.catalog.job(job)).transpose()?;
        let period = Period::of_days(filter.from, filter.to, self.zone)?;
        self.db.read(async |conn| select(conn, filter, Some(period), (0, before), rows).await).await
    }
}

pub(super) async fn find(conn: &mut Conn, id: i64) -> Result<Run> {
    let between = (id.saturating_sub(1), id.saturating_add(1));
    let found = select(conn, &RunFilter::default(), None, between, 1).await?.pop();
    found.ok_or_else(|| errors::unknown_run(id))
}

pub(super) async fn with_request_key(conn: &mut Conn, key: &str) -> Result<Option<i64>> {
    let query =
        sqlx::query_scalar!("SELECT id FROM batch_job_execution WHERE request_key = ?", key);
    Ok(query.fetch_optional(conn).await?)
}

async fn select(
    conn: &mut Conn,
    filter: &RunFilter,
    period: Option<Period>,
    (after, before): (i64, i64),
    rows: u32,
) -> Result<Vec<Run>> {
    let RunFilter { job_name: job, api_key, status, executor, has_overlap, .. } = filter;
    let (step, open) = (filter.source_step_execution_id, filter.has_open_failures);
    let normal = filter.execution_mode.map(|mode| mode == RunMode::Normal);
    let search = filter.search.as_ref().map(|text| text::containing(&text.trim().to_lowercase()));
    let (start, end) = period.map(|period| (period.start, period.end)).unzip();
    let query = sqlx::query_as!(
        Run,
        "SELECT e.id AS execution_id, e.id AS step_execution_id, job_name, e.api_key,
                api_key_name AS `api_key_name?`, status AS `status: _`, e.executor AS `executor: _`,
                IF(e.executor = 'NORMAL', 'NORMAL', 'RECOLLECT') AS `execution_mode!: _`,
                source_step_execution_id, reason, requested_by, range_from AS `from`,
                range_to AS `to`, has_overlap IS TRUE AS `has_overlap!: bool`, window_start,
                window_end, listed_until, key_count, stored_count, failed_count, ignored_count,
                deleted_count, unchanged_count, replaced_count,
                key_count + replaced_count AS `entry_count!`, is_forced AS `forced: bool`,
                IF(lease_token IS NULL AND lease_expires_at > NOW(6), lease_expires_at, NULL)
                    AS `waiting_until: DateTime`,
                open_failure_count AS failed_record_count, error_message, created_at, started_at,
                ended_at, default_reason_keys, stopped_seconds
         FROM batch_job_execution e IGNORE INDEX (by_window_start)
         LEFT JOIN batch_recollection_history h ON h.id = e.id
         WHERE e.id > ? AND e.id < ?
           AND (? IS NULL OR job_name = ?) AND (? IS NULL OR e.api_key = ?)
           AND (? IS NULL OR status = ?) AND (? IS NULL OR e.executor = ?)
           AND (? IS NULL OR (e.executor = 'NORMAL') = ?)
           AND (? IS NULL OR source_step_execution_id = ?)
           AND (? IS NULL OR (has_overlap IS TRUE) = ?)
           AND (? IS NOT TRUE OR open_failure_count > 0) AND (? IS NOT FALSE OR open_failure_count = 0)
           AND (? IS NULL OR (created_at >= ? AND created_at < ?))
           AND (? IS NULL OR
                LOWER(CONCAT_WS(' ', reason, job_name, e.api_key, api_key_name, requested_by,
                  CONCAT(REPLACE(e.executor, '_', ' '), ' of failed records (', default_reason_keys, ')')))
                LIKE ?)
         ORDER BY e.id DESC LIMIT ?",
        after, before, job, job, api_key, api_key, status, status, executor, executor, normal, normal,
        step, step, has_overlap, has_overlap, open, open, start, start, end, search, search, rows
    );
    Ok(query.fetch_all(conn).await?)
}
