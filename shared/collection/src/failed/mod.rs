//! Failed records: keys that could not be collected. A key has at most one "open" (unresolved) row.
//! That row is closed when the key's record is stored, or when an operator gives up on the key.

mod actions;
mod causes;
mod count;
mod outcome;
mod page;
mod scope;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub use self::{
    actions::{Changed, Selection},
    causes::{CauseFilter, FailureCause},
    scope::MAX_IDS,
};
pub(super) use self::{
    outcome::{eligible, listed_from, record, resolve_stored},
    scope::{Criteria, Scope, keys_in},
};
use makegood_core::{
    Result,
    db::Conn,
    page::{Page, Paging},
    time::DateTime,
    words,
};

use super::Collection;

/// Once a key's `retryCount` reaches this, it is no longer retried automatically.
pub const MAX_AUTO_RETRIES: i32 = 3;

words! {
    pub enum FailureStatus { Failed = "FAILED", Resolved = "RESOLVED" }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailedRecord {
    pub id: i64,
    pub job_name: String,
    pub record_key: String,
    pub status: FailureStatus,
    pub retry_count: i32,
    /// True if an operator gave up on the key, so it is not retried automatically until its retries
    /// are reset. On a resolved failure, true means that an operator resolved it, and not a run.
    pub given_up: bool,
    /// True if an operator gave up on the key, but its record has since been stored or its retries
    /// have been reset.
    #[serde(skip)]
    pub is_revived: bool,
    /// The kind of error, such as `HTTP_404`, or `LEFT_OUT` if the source's reply omitted the key.
    pub cause: String,
    pub error_message: String,
    /// The run in which the key last failed.
    pub execution_id: i64,
    pub step_execution_id: i64,
    pub created_at: DateTime,
    pub failed_at: DateTime,
    pub resolved_at: Option<DateTime>,
    /// Who resolved it: an operator, or `run N` for the run that stored the record.
    pub resolved_by: Option<String>,
    pub resolved_reason: Option<String>,
}

/// The `resolved_reason` of a record that an operator closed without giving a reason.
pub const GAVE_UP: &str = "an operator gave up";
/// The values of `resolved_reason` for a failure that a run resolved by itself.
pub const STORED: &str = "the record was stored";
pub const IGNORED: &str = "the record was ignored, because a later version is stored";
pub const GONE: &str = "the source says that the record is gone";

impl FailedRecord {
    /// True if an operator resolved this failure, and automatic retries still skip its key.
    pub fn can_undo(&self) -> bool {
        self.status == FailureStatus::Resolved && self.given_up && !self.is_revived
    }

    /// True if this failure is open, and its key will not be retried automatically until an
    /// operator resets its retries.
    pub fn needs_reset(&self) -> bool {
        self.status == FailureStatus::Failed
            && (self.given_up || self.retry_count >= MAX_AUTO_RETRIES)
    }
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct FailureFilter {
    pub job_name: Option<String>,
    pub status: Option<FailureStatus>,
    /// Only the keys that failed in the run with this id, even if they have failed again since.
    pub step_execution_id: Option<i64>,
    /// Only the rows with exactly this key.
    pub record_key: Option<String>,
    /// Only the rows with this cause, such as `LEFT_OUT` or `HTTP_404`.
    pub cause: Option<String>,
    /// Only the rows that last failed on or after this day.
    pub failed_from: Option<NaiveDate>,
    /// Only the rows that last failed on or before this day.
    pub failed_to: Option<NaiveDate>,
    /// Only the unresolved failed records that have used up their automatic retries.
    #[serde(default)]
    pub over_limit: bool,
}

impl Collection {
    pub async fn failed_records(
        &self,
        filter: &FailureFilter,
        paging: &Paging,
    ) -> Result<Page<FailedRecord>> {
        let (before, rows) = (paging.before_id()?, paging.rows()?);
        let records = self.select_failed(filter, before, rows).await?;
        Ok(paging.page(records, |record| record.id))
    }

    pub(super) async fn select_failed(
        &self,
        filter: &FailureFilter,
        before: i64,
        rows: u32,
    ) -> Result<Vec<FailedRecord>> {
        filter.job_name.as_deref().map(|job| self.catalog.job(job)).transpose()?;
        let FailureFilter { cause, failed_from, failed_to, .. } = filter;
        let criteria = Criteria::new(cause.as_deref(), *failed_from, *failed_to, self.zone)?;
        self.db.read(async |conn| select(conn, filter, criteria, before, rows).await).await
    }
}

/// Reads a page of failed records. It finds their ids first, so that the other columns are read
/// only for the rows on the page.
async fn select(
    conn: &mut Conn,
    filter: &FailureFilter,
    criteria: Criteria<'_>,
    before: i64,
    rows: u32,
) -> Result<Vec<FailedRecord>> {
    let ids = page::ids(conn, filter, criteria, before, rows).await?;
    let query = sqlx::query_as!(
        FailedRecord,
        "SELECT id, job_name, record_key, status AS `status: _`, retry_count,
                given_up AS `given_up: bool`, cause, error_message, execution_id,
                execution_id AS step_execution_id, created_at, failed_at, resolved_at, resolved_by, resolved_reason,
                id IN (SELECT failed_record_id FROM batch_revived_failure) AS `is_revived!: bool`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS t
         STRAIGHT_JOIN batch_failed_record FORCE INDEX (PRIMARY) ON id = chosen ORDER BY id DESC",
        super::json_list(ids)?
    );
    Ok(query.fetch_all(conn).await?)
}
