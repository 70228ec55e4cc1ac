//! A long report comes in parts, each starting after the last row of the one before.

use std::fmt::Display;

use makegood_core::{Error, Result, spreadsheet};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::calendar::Heading;

/// So many of the widest rows fit one reply.
pub const MAX_ROWS: u32 = 5000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Csv,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Part {
    /// How many rows; 5,000 by default. Without it, a CSV is whole or is refused.
    #[param(minimum = 1, maximum = 5000)]
    pub limit: Option<u32>,
    /// The `nextCursor` of the part before or, in a CSV, the first cell of its last row.
    pub cursor: Option<String>,
    #[serde(default)]
    #[param(inline)]
    pub format: Format,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Report)]
pub struct Listing<T> {
    #[serde(flatten)]
    pub heading: Heading,
    pub items: Vec<T>,
    /// Null on the last part.
    pub next_cursor: Option<String>,
}

impl Part {
    pub(super) fn rows(&self) -> Result<usize> {
        match self.limit.unwrap_or(MAX_ROWS) {
            limit @ 1..=MAX_ROWS => Ok(limit as usize),
            _ => Err(Error::malformed(format!("limit must be between 1 and {MAX_ROWS}"))),
        }
    }

    /// Empty for the first part, which sorts before any key.
    pub(super) fn after(&self) -> &str {
        let cursor = self.cursor.as_deref().unwrap_or_default();
        if self.format == Format::Csv { spreadsheet::unguarded(cursor) } else { cursor }
    }

    /// Cuts `items`, which hold a row too many where more follow, and returns the next cursor.
    pub(super) fn cut<T>(
        &self,
        items: &mut Vec<T>,
        key: impl Fn(&T) -> &dyn Display,
    ) -> Result<Option<String>> {
        let rows = self.rows()?;
        if items.len() <= rows {
            return Ok(None);
        }
        if self.format == Format::Csv && self.limit.is_none() {
            return Err(Error::too_large(format!(
                "the report has over {MAX_ROWS} rows; ask for it in parts, with limit and cursor"
            )));
        }
        items.truncate(rows);
        Ok(items.last().map(|last| key(last).to_string()))
    }
}
