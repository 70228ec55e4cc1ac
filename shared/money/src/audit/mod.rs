//! Compares balances, lots, payees, charges, bonus jobs and the ledger, and names the rows that disagree.
//!
//! The audit works in batches and takes no lock. Rows that are compared with each other are read
//! in one snapshot, so a write that commits during the audit does not look like a mismatch.

mod balances;
mod charges;
mod lots;
mod report;
mod values;

use serde::{Deserialize, Serialize};

pub use self::report::{AuditCheck, AuditFinding, AuditReport};
use makegood_core::{
    Db, Result,
    db::{self, Conn},
    sweeper_state,
    time::{DateTime, Deadline},
};

/// Keys in the `sweeper_state` table, for the last finished report and for unfinished audits. The
/// sweeper and operators save their progress separately.
const LATEST: &str = "audit";
const SWEEPER_PROGRESS: &str = "audit_progress_sweeper";
const OPERATOR_PROGRESS: &str = "audit_progress_operator";

/// An audit's report so far, and the next batch to check. They are stored together so that nothing
/// is counted twice.
#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    report: AuditReport,
    next: Option<Piece>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Piece {
    Balances(balances::Cursor),
    Charges { after: String },
}

/// Runs the scheduled audit, resuming it if the last invocation ran out of time.
pub async fn sweep(db: &Db, deadline: Deadline) -> Result<AuditReport> {
    work(db, SWEEPER_PROGRESS, true, deadline).await
}

/// An operator's audit: a new one or, with `resume`, the rest of one that ran out of time.
pub async fn run(db: &Db, resume: bool, deadline: Deadline) -> Result<AuditReport> {
    work(db, OPERATOR_PROGRESS, resume, deadline).await
}

/// The audit that finished last, whoever ran it.
pub async fn latest(db: &Db) -> Result<Option<AuditReport>> {
    sweeper_state::get(db, LATEST).await
}

/// The seconds since an audit last finished or, if none has, since the database was created.
pub async fn age_seconds(db: &Db) -> Result<i64> {
    // This query cannot use the `query!` macros, which check it against the migrations' schema:
    // sqlx itself creates `_sqlx_migrations`, so no migration defines that table.
    let age =
        "SELECT TIMESTAMPDIFF(SECOND, IFNULL((SELECT updated_at FROM sweeper_state WHERE name = ?),
                 (SELECT MIN(installed_on) FROM _sqlx_migrations)), NOW(6))";
    db.read(async |conn| Ok(sqlx::query_scalar(age).bind(LATEST).fetch_one(conn).await?)).await
}

/// Audits batches until the deadline, and saves the progress under `name`. It always checks at
/// least one batch, so that every call makes progress.
async fn work(db: &Db, name: &str, resume: bool, deadline: Deadline) -> Result<AuditReport> {
    let stored: Option<Progress> = if resume { sweeper_state::get(db, name).await? } else { None };
    let mut progress = match stored.filter(|stored| stored.next.is_some()) {
        Some(progress) => progress,
        None => Progress::new(db.read(async |conn| db::now(conn).await).await?),
    };
    loop {
        progress = db.snapshot(async |conn| progress.clone().advance(conn).await).await?;
        if progress.report.finished || deadline.has_passed() {
            break;
        }
    }
    if progress.report.finished {
        sweeper_state::put(db, LATEST, &progress.report).await?;
    }
    sweeper_state::put(db, name, &progress).await?;
    if progress.report.violations > 0 {
        tracing::error!(violations = progress.report.violations, "the audit found violations");
    }
    Ok(progress.report)
}

impl Progress {
    fn new(started_at: DateTime) -> Self {
        let report = AuditReport {
            finished: false,
            violations: 0,
            findings: Vec::new(),
            members: 0,
            entries: 0,
            charges: 0,
            awaiting_adoption: 0,
            started_at,
            finished_at: None,
        };
        Self { report, next: Some(Piece::Balances(balances::Cursor::default())) }
    }

    async fn advance(self, conn: &mut Conn) -> Result<Self> {
        let Self { mut report, next } = self;
        let next = match next {
            Some(Piece::Balances(from)) => {
                let next = balances::check(conn, from, &mut report).await?;
                Some(next.map_or(Piece::Charges { after: String::new() }, Piece::Balances))
            }
            Some(Piece::Charges { after }) => charges::check(conn, &after, &mut report)
                .await?
                .map(|after| Piece::Charges { after }),
            None => None,
        };
        if next.is_none() {
            (report.finished, report.finished_at) = (true, Some(db::now(conn).await?));
        }
        Ok(Self { report, next })
    }
}
