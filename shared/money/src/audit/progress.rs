//! What an audit has found so far, and the batches that it still has to check.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use makegood_core::{Db, Result, db::Conn, time::DateTime};
use serde::{Deserialize, Serialize};

use super::{
    balances::{self, Cursor},
    charges, recent,
    report::AuditReport,
};
use crate::ChargeId;

/// An audit's report so far, and where it continues. The two are saved together, so that a resumed
/// audit counts nothing twice.
#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    pub report: AuditReport,
    pub pass: Pass,
    /// How many more batches of `pass` this audit checks. `None` in a full audit, which checks all.
    quota: Option<u32>,
    /// Batches that check recent writes or recheck earlier findings. They run before `pass`
    /// continues, starting from the end of this list.
    urgent: Vec<Batch>,
    /// The `finished_at` of the last report whose findings were queued to be checked again.
    carried_over: Option<DateTime>,
}

/// One pass over all of history: first the members, then the charges.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pass {
    pub started_at: DateTime,
    /// How many batches this pass has checked.
    pub batches: u32,
    next: Option<Position>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Position {
    Members(Cursor),
    Charges { after: String },
}

#[derive(Clone, Serialize, Deserialize)]
enum Batch {
    /// What was written after this time, and before the audit started.
    WrittenAfter(DateTime),
    /// The whole history of one member.
    Member(Cursor),
    Charges(Vec<ChargeId>),
}

impl Progress {
    pub fn full(now: DateTime) -> Self {
        let (report, pass) = (AuditReport::new(now), Pass::new(now));
        Self { report, pass, quota: None, urgent: Vec::new(), carried_over: None }
    }

    pub fn hourly(since: DateTime, now: DateTime, pass: Pass, quota: u32) -> Self {
        let urgent = vec![Batch::WrittenAfter(since)];
        Self { pass, quota: Some(quota), urgent, ..Self::full(now) }
    }

    pub fn is_done(&self) -> bool {
        self.urgent.is_empty() && (self.pass.has_ended() || self.quota == Some(0))
    }

    /// Makes an hourly audit stop checking old history, so that it can report at once. Later audits
    /// check the skipped batches. This has no effect on a full audit, or while `urgent` has
    /// batches.
    pub fn stop_pass_for_this_hour(&mut self) {
        if self.urgent.is_empty() {
            self.quota = self.quota.and(Some(0));
        }
    }

    /// Queues the members and charges in `other`'s findings to be checked again. A full audit that
    /// started after `other` finished queues nothing, because it checks everything anyway.
    pub fn carry_over(&mut self, other: &AuditReport) {
        let is_superseded = self.quota.is_none() && other.finished_at < Some(self.pass.started_at);
        if is_superseded || other.violations == 0 || self.carried_over == other.finished_at {
            return;
        }
        self.carried_over = other.finished_at;
        if !other.lists_every_violation() {
            self.report.violations = self.report.violations.max(other.violations);
        }
        let charges = other.findings.iter().filter_map(|finding| finding.charge_id.clone());
        self.urgent.push(Batch::Charges(charges.collect()));
        let members = BTreeSet::from_iter(other.findings.iter().map(|finding| &finding.member_id));
        self.urgent.extend(members.into_iter().map(|id| Batch::Member(Cursor::at(id))));
    }

    /// Checks the next batch, in a snapshot of its own.
    pub fn advance(self, db: &Db) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move { db.snapshot(async |conn| self.clone().check_next(conn).await).await })
    }

    async fn check_next(mut self, conn: &mut Conn) -> Result<Self> {
        let report = &mut self.report;
        match self.urgent.pop() {
            Some(Batch::WrittenAfter(time)) => {
                let written = recent::check(conn, time, report).await?;
                self.urgent.extend(written.resume_after.map(Batch::WrittenAfter));
                self.urgent.push(Batch::Charges(written.charges));
                for id in &written.suspects {
                    self.urgent.push(Batch::Member(Cursor::at(id)));
                }
            }
            Some(Batch::Member(from)) => {
                let rest = balances::check_one(conn, from, report).await?;
                self.urgent.extend(rest.map(Batch::Member));
            }
            Some(Batch::Charges(ids)) => {
                charges::check(conn, &ids, report).await?;
                charges::check_chargeless(conn, report).await?;
            }
            None => {
                self.pass.check_next(conn, report).await?;
                self.quota = self.quota.map(|quota| quota.saturating_sub(1));
            }
        }
        Ok(self)
    }
}

impl Pass {
    pub fn new(started_at: DateTime) -> Self {
        Self { started_at, batches: 0, next: Some(Position::Members(Cursor::default())) }
    }

    pub fn has_ended(&self) -> bool {
        self.next.is_none()
    }

    async fn check_next(&mut self, conn: &mut Conn, report: &mut AuditReport) -> Result<()> {
        self.batches += 1;
        self.next = match self.next.take() {
            Some(Position::Members(from)) => {
                let next = balances::check_batch(conn, from, report).await?;
                Some(next.map_or(Position::Charges { after: String::new() }, Position::Members))
            }
            Some(Position::Charges { after }) => {
                let next = charges::check_batch(conn, &after, report).await?;
                next.map(|after| Position::Charges { after })
            }
            None => None,
        };
        Ok(())
    }
}
