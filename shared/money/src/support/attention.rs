//! Counts the bonus jobs and unapplied payments that need an operator. Each count is capped, so a
//! backlog cannot slow the dashboard.

use makegood_core::{Db, Result, db::Conn};

/// A count that reaches this means "this many or more".
pub const CAP: i64 = 10_000;

/// A bonus job counts as overdue once it has been due for this long, which is three runs of
/// `bonus-worker`.
pub const OVERDUE_MINUTES: i64 = 15;

#[derive(Debug)]
pub struct Waiting {
    pub failed_jobs: i64,
    /// Bonus jobs that have been due for [`OVERDUE_MINUTES`], which means that nothing is paying
    /// them.
    pub overdue_jobs: i64,
    pub unapplied_payments: i64,
}

pub async fn waiting(db: &Db) -> Result<Waiting> {
    db.read(async |conn| count(conn).await).await
}

async fn count(conn: &mut Conn) -> Result<Waiting> {
    let query = sqlx::query_as!(
        Waiting,
        "SELECT (SELECT COUNT(*) FROM (SELECT 1 FROM charge_event_job FORCE INDEX (by_status)
                                       WHERE status = 'FAILED' LIMIT ?) AS failed) AS `failed_jobs!`,
                (SELECT COUNT(*) FROM (SELECT 1 FROM charge_event_job FORCE INDEX (by_due)
                                       WHERE status = 'PENDING'
                                         AND next_retry_at < NOW(6) - INTERVAL ? MINUTE
                                       LIMIT ?) AS overdue) AS `overdue_jobs!`,
                (SELECT COUNT(*) FROM (SELECT 1 FROM unapplied_payment WHERE status = 'OPEN'
                                       LIMIT ?) AS unapplied) AS `unapplied_payments!`",
        CAP,
        OVERDUE_MINUTES,
        CAP,
        CAP
    );
    Ok(query.fetch_one(conn).await?)
}
