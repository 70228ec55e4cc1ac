//! What an audit found. It is stored as JSON.

use makegood_core::{time::DateTime, words};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ChargeId, MemberId};

const MAX_FINDINGS: usize = 100;

words! {
    pub enum AuditCheck {
        /// A member's balances are the sums of their ledger, and there are no cans beside a debt.
        Balance = "BALANCE",
        /// A member's lots add up to their balances, and each lot is the sum of its moves.
        Lot = "LOT",
        /// What was paid for a lot equals the value of its unused cans plus the value that has left it.
        LotValue = "LOT_VALUE",
        /// In each currency, a member's gifts are worth no more than the money kept from them.
        PayeeValue = "PAYEE_VALUE",
        /// A completed charge is credited once, to its member, and no other charge is credited.
        ChargeCredit = "CHARGE_CREDIT",
        /// Every bonus decided has its job, and every job its decided bonus.
        BonusJob = "BONUS_JOB",
        /// A `DONE` job has one entry, and no other job has any.
        BonusEntry = "BONUS_ENTRY",
        /// A charge's entries add up to its cans and bonus, less the share refunded that had
        /// not expired or been forfeited.
        ChargeTotal = "CHARGE_TOTAL",
        /// No claim has outlived its lease by an hour.
        OverdueClaim = "OVERDUE_CLAIM",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditReport {
    /// False when time ran out. The figures are then of the part that has been read.
    pub finished: bool,
    pub violations: u64,
    /// The first 100 violations.
    pub findings: Vec<AuditFinding>,
    /// How many have been read.
    pub members: u64,
    pub entries: u64,
    pub charges: u64,
    /// Members whose lots are behind their ledger, and so were not checked.
    #[serde(default)]
    pub awaiting_adoption: u64,
    pub started_at: DateTime,
    pub finished_at: Option<DateTime>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditFinding {
    pub check: AuditCheck,
    pub member_id: MemberId,
    pub charge_id: Option<ChargeId>,
    pub job_id: Option<i64>,
    pub detail: String,
}

impl AuditReport {
    pub(super) fn add(&mut self, finding: AuditFinding) {
        self.violations += 1;
        if self.findings.len() < MAX_FINDINGS {
            self.findings.push(finding);
        }
    }
}
