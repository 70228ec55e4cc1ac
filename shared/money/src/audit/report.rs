//! What an audit found. It is stored as JSON.

use makegood_core::{time::DateTime, words};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ChargeId, MemberId};

const MAX_FINDINGS: usize = 100;

words! {
    pub enum AuditCheck {
        /// A member's balances equal the sums of their ledger, and a member in debt has no cans.
        Balance = "BALANCE",
        /// A member's lots add up to their balances, and each lot matches its recorded changes.
        Lot = "LOT",
        /// What was paid for a lot equals the value of its unused cans plus the value of the cans
        /// that have left the lot, for example by being spent.
        LotValue = "LOT_VALUE",
        /// In each currency, a member's gifts (spends that name a recipient, the payee) are worth
        /// no more than the member paid, after refunds.
        PayeeValue = "PAYEE_VALUE",
        /// A completed charge is credited exactly once, to its own member. An unpaid charge is
        /// never credited.
        ChargeCredit = "CHARGE_CREDIT",
        /// A charge that earned a bonus has a job for that many cans, and no other charge has one.
        BonusJob = "BONUS_JOB",
        /// A `DONE` bonus job has exactly one ledger entry, and any other job has none.
        BonusEntry = "BONUS_ENTRY",
        /// A charge's ledger entries add up to its cans and bonus, less what refunds took back.
        /// Refunds do not take back cans that had expired or been forfeited.
        ChargeTotal = "CHARGE_TOTAL",
        /// No bonus job is still claimed an hour after its lease expired.
        OverdueClaim = "OVERDUE_CLAIM",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditReport {
    /// False if time ran out. The report then covers only what has been checked so far.
    pub finished: bool,
    pub violations: u64,
    /// The first 100 violations.
    pub findings: Vec<AuditFinding>,
    /// How many members this audit has checked. The hourly audit does not check them all.
    pub members: u64,
    pub entries: u64,
    pub charges: u64,
    /// How many members' lots were not checked, because they have cans from before Makegood kept
    /// lots, and those cans have not been given lots yet.
    #[serde(default)]
    pub awaiting_adoption: u64,
    pub started_at: DateTime,
    pub finished_at: Option<DateTime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditFinding {
    pub check: AuditCheck,
    pub member_id: MemberId,
    pub charge_id: Option<ChargeId>,
    pub job_id: Option<i64>,
    pub detail: String,
}

impl AuditReport {
    pub(super) fn new(started_at: DateTime) -> Self {
        Self { started_at, ..Self::default() }
    }

    pub(super) fn lists_every_violation(&self) -> bool {
        self.violations == self.findings.len() as u64
    }

    /// Adds a finding, unless the report already lists the same one.
    pub(super) fn add(&mut self, finding: AuditFinding) {
        if self.findings.contains(&finding) {
            return;
        }
        self.violations += 1;
        if self.findings.len() < MAX_FINDINGS {
            self.findings.push(finding);
        }
    }
}
