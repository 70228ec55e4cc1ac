//! What an import did, counted member by member.

use chrono::Utc;
use chrono_tz::Tz;
use makegood_core::{Kind, Message, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::file::Row;
use crate::{Amounts, csv_file::Faults};

/// How a member's rows compare with what is already stored.
pub enum Status {
    New,
    Existing,
    Imported,
    Conflict(Message),
}

pub fn refuse_conflicts(faults: Faults, outcome: &str) -> Result<()> {
    faults.into_result((Kind::Conflict, "import_conflict"), outcome)
}

/// What an import did or, in a preview, what it would do.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportSummary {
    pub rows: u64,
    pub new_members: u64,
    /// Members who already existed. The imported cans are added to their balance.
    pub existing_members: u64,
    /// Members whom an earlier request imported with the same figures.
    pub already_imported: u64,
    /// How many rows were not imported because time ran out. Send the same file again to import
    /// them.
    pub remaining: u64,
    /// The paid cans imported. Like the totals below, it leaves out members who were
    /// already imported.
    pub paid_cans: i64,
    /// How many of `paidCans` came from rows with no `value`.
    pub unvalued_cans: i64,
    pub bonus_cans: i64,
    /// How many of `bonusCans` have an `expiresAt` in the past. They expire as soon as they are
    /// imported.
    pub expired_cans: i64,
    pub debt_cans: i64,
    /// What was paid for the paid cans, in each currency.
    #[schema(value_type = BTreeMap<String, String>)]
    pub value: Amounts,
}

impl ImportSummary {
    /// Adds one member's rows to this summary. Returns true if the rows still need to be imported.
    pub(super) fn count(
        &mut self,
        rows: &[Row],
        status: Status,
        zone: Tz,
        faults: &mut Faults,
    ) -> bool {
        match status {
            Status::New => self.new_members += 1,
            Status::Existing => self.existing_members += 1,
            Status::Imported => {
                self.already_imported += 1;
                return false;
            }
            Status::Conflict(cause) => {
                faults.add(rows[0].line, Some(rows[0].member_id.as_str()), cause);
                return false;
            }
        }
        for row in rows {
            self.paid_cans += row.paid_cans;
            self.bonus_cans += row.bonus_cans;
            self.debt_cans += row.debt_cans;
            if row.expiry.is_some_and(|expiry| expiry.time(zone) <= Utc::now()) {
                self.expired_cans += row.bonus_cans;
            }
            if let Some(value) = &row.value {
                *self.value.entry(value.currency.clone()).or_default() += value.amount;
            } else {
                self.unvalued_cans += row.paid_cans;
            }
        }
        true
    }

    /// Adds a batch's figures to this summary, except `rows` and `remaining`.
    pub fn add(&mut self, batch: &Self) {
        self.new_members += batch.new_members;
        self.existing_members += batch.existing_members;
        self.already_imported += batch.already_imported;
        self.paid_cans += batch.paid_cans;
        self.unvalued_cans += batch.unvalued_cans;
        self.bonus_cans += batch.bonus_cans;
        self.expired_cans += batch.expired_cans;
        self.debt_cans += batch.debt_cans;
        for (currency, amount) in &batch.value {
            *self.value.entry(currency.clone()).or_default() += amount;
        }
    }
}
