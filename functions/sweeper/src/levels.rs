//! The metrics that the CloudWatch dashboard shows and the alarms watch. This runs every minute, so
//! figures that are slow to compute are read from what the `bonus` and `audit` schedules last
//! stored.

use makegood_collection::Collection;
use makegood_core::{
    Db, Result,
    db::server,
    events::outbox,
    metrics::{
        self, Metric,
        Unit::{Count, Percent, Seconds},
    },
    queue, sweeper_state,
};
use makegood_money::{audit, bonus::figures, provider_task, refund_request, unapplied, wallet};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde_json::{Value, json};

use crate::{Task, WATCHED};

/// Publishes the metrics that the alarms watch. Returns the money and queue metrics, keyed by name.
pub async fn publish(db: &Db, collection: &Collection, has_money: bool) -> Result<Value> {
    let mut levels = if has_money { money(db).await? } else { Vec::new() };
    levels.extend(queues(db).await?);
    metrics::publish(&levels);
    collection.refresh_sources().await;
    let unexported = collection.oldest_export_seconds().await?;
    metrics::publish(&[
        ("BrokenSources", Count, json!(collection.broken_sources().len())),
        ("OldestExportSeconds", Seconds, json!(unexported.unwrap_or(0))),
    ]);
    let server = server::describe(db).await?;
    let used = server.connections * 100 / server.max_connections;
    metrics::publish(&[("DatabaseConnectionsUsed", Percent, json!(used))]);
    for job in collection.jobs().await? {
        let levels = [
            ("OpenFailedRecords", Count, json!(job.open_failed_records)),
            ("OverLimitFailedRecords", Count, json!(job.over_limit_failed_records)),
            ("RunsFailedLastHour", Count, json!(job.runs_failed_last_hour)),
            ("WatermarkLagSeconds", Seconds, json!(job.overdue_seconds)),
        ];
        metrics::publish_for("Job", &job.job_name, &levels);
    }
    for task in WATCHED {
        if has_money || task == Task::Prune {
            let behind = sweeper_state::age_seconds(db, &task.caught_up_key()).await?;
            let levels = [("SweepBehindSeconds", Seconds, json!(behind))];
            metrics::publish_for("Task", &task.name(), &levels);
        }
    }
    metrics::heartbeat("metrics");
    Ok(levels.into_iter().map(|(name, _, value)| (name, value)).collect())
}

/// Measures how long the oldest unpublished event and the oldest due task have waited.
async fn queues(db: &Db) -> Result<[Metric; 2]> {
    let unpublished = outbox::oldest_unpublished_seconds(db).await?;
    let overdue = queue::operator::oldest_due_seconds(db).await?;
    Ok([
        ("OldestUnpublishedSeconds", Seconds, json!(unpublished.unwrap_or(0))),
        ("OldestDueTaskSeconds", Seconds, json!(overdue.unwrap_or(0))),
    ])
}

async fn money(db: &Db) -> Result<Vec<Metric>> {
    let backlog = figures::backlog(db).await?;
    let unconsumed = provider_task::list::oldest_unconsumed_seconds(db).await?;
    let unposted = wallet::sweep::oldest_unposted_expiry_seconds(db).await?;
    let unrefunded = refund_request::list::oldest_owed_seconds(db).await?;
    // Report an age of 0 when nothing is waiting, because missing data does not clear an alarm.
    let mut levels = vec![
        ("PendingJobs", Count, json!(backlog.pending)),
        ("FailedJobs", Count, json!(backlog.failed)),
        ("OldestOwedBonusSeconds", Seconds, json!(backlog.oldest_owed_seconds.unwrap_or(0))),
        ("OldestUnconsumedSeconds", Seconds, json!(unconsumed.unwrap_or(0))),
        ("OldestUnpostedExpirySeconds", Seconds, json!(unposted.unwrap_or(0))),
        ("OldestOwedRefundSeconds", Seconds, json!(unrefunded.unwrap_or(0))),
        ("AuditAgeSeconds", Seconds, json!(audit::age_seconds(db).await?)),
        ("FullAuditAgeSeconds", Seconds, json!(audit::full_age_seconds(db).await?)),
        ("UnappliedPayments", Count, json!(unapplied::list::count_open(db).await?)),
        ("AuditViolations", Count, json!(audit::latest(db).await?.map(|it| it.violations))),
    ];
    if let Some(figures) = figures::latest(db).await? {
        levels.extend([
            ("JobCreationSuccessRate", Percent, percent(figures.job_creation_success_rate)),
            ("PayoutSuccessRate", Percent, percent(figures.payout_success_rate)),
            ("SucceededAfterRetry", Count, json!(figures.succeeded_after_retry)),
            ("DuplicatePayoutViolations", Count, json!(figures.duplicate_payout_violations)),
            ("RetriedByOperator", Count, json!(figures.retried_by_operator)),
        ]);
    }
    Ok(levels)
}

fn percent(rate: Option<Decimal>) -> Value {
    json!(rate.and_then(|rate| (rate * Decimal::ONE_HUNDRED).to_f64()))
}
