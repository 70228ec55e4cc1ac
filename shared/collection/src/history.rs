//! Lists recollections, meaning every run that is not a normal run: retries, and runs over past
//! dates. It also finds the earlier runs whose dates overlap those of a given run.

use chrono::NaiveDate;
use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
    page::{Page, Paging},
    time::{DateTime, Period},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Collection,
    period::Days,
    run::{Executor, Run, RunFilter, RunMode, RunStatus},
    source::Source,
};
use crate::errors;

const OVERLAPS_SHOWN: u32 = 50;

#[derive(Debug, Serialize, ToSchema)]
pub struct Recollection {
    /// The same as `executionId`.
    pub id: i64,
    #[serde(flatten)]
    pub run: Run,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RecollectionDetail {
    #[serde(flatten)]
    pub recollection: Recollection,
    /// Earlier runs whose date range shares a day with this one's, up to the latest 50.
    pub overlaps: Vec<Overlap>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overlap {
    pub execution_id: i64,
    pub status: RunStatus,
    pub from: NaiveDate,
    pub to: NaiveDate,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RecollectionStats {
    pub total: i64,
    pub completed: i64,
    pub failed: i64,
    /// How many recollections are waiting or under way.
    pub running: i64,
    pub overlapping: i64,
}

impl RunFilter {
    pub(super) fn of_recollections(&self) -> Self {
        Self { execution_mode: Some(RunMode::Recollect), ..self.clone() }
    }
}

impl From<Run> for Recollection {
    fn from(run: Run) -> Self {
        Self { id: run.execution_id, run }
    }
}

impl Collection {
    pub async fn recollections(
        &self,
        filter: &RunFilter,
        paging: &Paging,
    ) -> Result<Page<Recollection>> {
        let Page { items, next_cursor } = self.runs(&filter.of_recollections(), paging).await?;
        Ok(Page { items: items.into_iter().map(Recollection::from).collect(), next_cursor })
    }

    pub async fn recollection(&self, id: i64) -> Result<RecollectionDetail> {
        let run = self.run(id).await?;
        if run.executor == Executor::Normal {
            return Err(errors::not_a_recollection(id));
        }
        let overlaps = match run.from.zip(run.to).map(|(from, to)| Days { from, to }) {
            Some(days) => {
                self.db.read(async |conn| overlaps(conn, &run.api_key, days, id).await).await?
            }
            None => Vec::new(),
        };
        Ok(RecollectionDetail { recollection: run.into(), overlaps })
    }

    /// Counts the recollections that were requested on the day `from` or later, or else all of them.
    pub async fn recollection_stats(&self, from: Option<NaiveDate>) -> Result<RecollectionStats> {
        let since = Period::of_days(from, None, self.zone)?.start;
        self.db.read(async |conn| stats(conn, since).await).await
    }
}

pub(super) async fn add(
    tx: &mut Tx,
    run: i64,
    source: &Source,
    executor: Executor,
    days: Option<Days>,
) -> Result<()> {
    let has_overlap = match days {
        Some(days) => !overlaps(tx, &source.api_key, days, run).await?.is_empty(),
        None => false,
    };
    let (from, to) = days.map(|days| (days.from, days.to)).unzip();
    sqlx::query!(
        "INSERT INTO batch_recollection_history
             (id, api_key, api_key_name, executor, range_from, range_to, has_overlap)
         VALUES (?, ?, ?, ?, ?, ?, ?)",
        run,
        source.api_key,
        source.name,
        executor,
        from,
        to,
        has_overlap
    )
    .write(tx)
    .await?;
    Ok(())
}

pub(super) async fn overlaps(
    conn: &mut Conn,
    api_key: &str,
    days: Days,
    before: i64,
) -> Result<Vec<Overlap>> {
    let query = sqlx::query_as!(
        Overlap,
        "SELECT h.id AS execution_id, status AS `status: _`, range_from AS `from!`, range_to AS `to!`
         FROM batch_recollection_history h FORCE INDEX (by_range, by_range_end)
         STRAIGHT_JOIN batch_job_execution e ON e.id = h.id
         WHERE h.api_key = ? AND range_from <= ? AND range_to >= ? AND h.id < ?
         ORDER BY h.id DESC LIMIT ?",
        api_key, days.to, days.from, before, OVERLAPS_SHOWN
    );
    Ok(query.fetch_all(conn).await?)
}

/// Counts from the first run that was created at `since` or later, because ids follow creation.
async fn stats(conn: &mut Conn, since: DateTime) -> Result<RecollectionStats> {
    let query = sqlx::query_as!(
        RecollectionStats,
        "SELECT COUNT(*) AS total,
                COUNT(IF(status = 'COMPLETED', 1, NULL)) AS completed,
                COUNT(IF(status = 'FAILED', 1, NULL)) AS failed,
                COUNT(IF(status IN ('STARTING', 'STARTED'), 1, NULL)) AS running,
                COUNT(IF(has_overlap, 1, NULL)) AS overlapping
         FROM batch_recollection_history h STRAIGHT_JOIN batch_job_execution e ON e.id = h.id
         WHERE h.id >= (SELECT id FROM batch_job_execution FORCE INDEX (by_created_at)
                        WHERE created_at >= ? ORDER BY created_at, id LIMIT 1)",
        since
    );
    Ok(query.fetch_one(conn).await?)
}
