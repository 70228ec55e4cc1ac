//! What an import did, counted row by row.

use makegood_core::{Kind, Message, Result};
use serde::Serialize;
use utoipa::ToSchema;

use super::file::Row;
use crate::csv_file::Faults;

/// How a row of the file compares with what is already stored.
pub enum RowStatus {
    New,
    Existing,
    Imported,
    Conflict(Message),
}

pub fn refuse_conflicts(faults: Faults, outcome: &str) -> Result<()> {
    faults.into_result((Kind::Conflict, "import_conflict"), outcome)
}

/// What a request did or, in a preview, would do.
#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportSummary {
    pub rows: u64,
    pub new_members: u64,
    /// Members who were here already, and whose cans are added to.
    pub existing_members: u64,
    /// Rows that an earlier request imported with the same figures.
    pub already_imported: u64,
    /// Rows for which time ran out. Send the same piece again.
    pub remaining: u64,
    /// Of the new and existing members' rows.
    pub paid_cans: i64,
    pub bonus_cans: i64,
}

impl ImportSummary {
    /// Counts a row, and says whether it is still to be written.
    pub(super) fn count(&mut self, row: &Row, status: RowStatus, faults: &mut Faults) -> bool {
        match status {
            RowStatus::New => self.new_members += 1,
            RowStatus::Existing => self.existing_members += 1,
            RowStatus::Imported => {
                self.already_imported += 1;
                return false;
            }
            RowStatus::Conflict(cause) => {
                faults.add(row.line, Some(row.member_id.as_str()), cause);
                return false;
            }
        }
        self.paid_cans += row.paid_cans;
        self.bonus_cans += row.bonus_cans;
        true
    }

    pub(super) fn add(&mut self, batch: &Self) {
        self.new_members += batch.new_members;
        self.existing_members += batch.existing_members;
        self.already_imported += batch.already_imported;
        self.paid_cans += batch.paid_cans;
        self.bonus_cans += batch.bonus_cans;
    }
}
