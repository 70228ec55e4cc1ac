//! Exports recollections and failed records as CSV. An export that would be too large is refused,
//! and never truncated.

use makegood_core::{
    Result,
    spreadsheet::{Cell, Sheet},
};

use super::{Collection, failed::FailureFilter, run::RunFilter};

const PIECE_ROWS: u32 = 2000;

impl Collection {
    pub async fn export_recollections(&self, filter: &RunFilter) -> Result<String> {
        let header = "id,jobName,apiKey,apiKeyName,executor,status,from,to,hasOverlap,reason,\
            requestedBy,keyCount,storedCount,failedCount,failedRecordCount,createdAt,startedAt,\
            endedAt,errorMessage";
        let mut sheet = Sheet::new(&Vec::from_iter(header.split(',')), self.zone)?;
        let (filter, mut before) = (filter.of_recollections(), i64::MAX);
        loop {
            let runs = self.select_runs(&filter, before, PIECE_ROWS).await?;
            let Some(last) = runs.last() else { return sheet.finish() };
            before = last.execution_id;
            for run in &runs {
                sheet.add(&[
                    Cell::plain(run.execution_id),
                    Cell::Text(&run.job_name),
                    Cell::Text(&run.api_key),
                    text(&run.api_key_name),
                    Cell::plain(run.executor),
                    Cell::plain(run.status),
                    run.from.map_or(Cell::Empty, Cell::plain),
                    run.to.map_or(Cell::Empty, Cell::plain),
                    Cell::plain(run.has_overlap),
                    text(&run.reason),
                    text(&run.requested_by),
                    Cell::plain(run.key_count),
                    Cell::plain(run.stored_count),
                    Cell::plain(run.failed_count),
                    Cell::plain(run.failed_record_count),
                    Cell::Time(run.created_at),
                    run.started_at.map_or(Cell::Empty, Cell::Time),
                    run.ended_at.map_or(Cell::Empty, Cell::Time),
                    text(&run.error_message),
                ])?;
            }
        }
    }

    pub async fn export_failed_records(&self, filter: &FailureFilter) -> Result<String> {
        let header = "id,jobName,recordKey,status,retryCount,givenUp,executionId,failedAt,\
            errorMessage,resolvedAt,resolvedBy,resolvedReason";
        let mut sheet = Sheet::new(&Vec::from_iter(header.split(',')), self.zone)?;
        let mut before = i64::MAX;
        loop {
            let records = self.select_failed(filter, before, PIECE_ROWS).await?;
            let Some(last) = records.last() else { return sheet.finish() };
            before = last.id;
            for record in &records {
                sheet.add(&[
                    Cell::plain(record.id),
                    Cell::Text(&record.job_name),
                    Cell::Text(&record.record_key),
                    Cell::plain(record.status),
                    Cell::plain(record.retry_count),
                    Cell::plain(record.given_up),
                    Cell::plain(record.execution_id),
                    Cell::Time(record.failed_at),
                    Cell::Text(&record.error_message),
                    record.resolved_at.map_or(Cell::Empty, Cell::Time),
                    text(&record.resolved_by),
                    text(&record.resolved_reason),
                ])?;
            }
        }
    }
}

fn text(text: &Option<String>) -> Cell<'_> {
    text.as_deref().map_or(Cell::Empty, Cell::Text)
}
