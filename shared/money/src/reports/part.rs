//! Pagination for reports. A page is called a part, and starts after the previous part's last row.

use std::str::FromStr;

use makegood_core::{
    Result,
    page::{self, Page},
    spreadsheet,
    time::{DateTime, Period},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::calendar::Heading;
use crate::errors;

/// This many rows always fit in one reply.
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
    /// The most rows to return; 5,000 by default. If you leave it out and a CSV report needs more
    /// than one page, the request is refused, so that no rows go missing unnoticed.
    #[param(minimum = 1, maximum = 5000)]
    pub limit: Option<u32>,
    /// Where to continue: the previous page's `nextCursor` or, for CSV, the first cell of the
    /// previous page's last row.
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
    /// Send this as `cursor` to get the next page. Null on the last page.
    pub next_cursor: Option<String>,
}

impl Part {
    pub(super) fn limit(&self) -> Result<u32> {
        page::checked_limit(self.limit.unwrap_or(MAX_ROWS), MAX_ROWS)
    }

    /// Returns the cursor. For the first page it is the empty string, which sorts before any key.
    pub(super) fn after(&self) -> &str {
        let cursor = self.cursor.as_deref().unwrap_or_default();
        if self.format == Format::Csv { spreadsheet::unguarded(cursor) } else { cursor }
    }

    /// Parses a cursor of the form `<microseconds>_<key>`. It moves the start of `period` to that
    /// time, and returns the key.
    pub(super) fn resume<T: FromStr>(&self, period: &mut Period) -> Result<Option<T>> {
        if self.after().is_empty() {
            return Ok(None);
        }
        let (micros, key) = page::parse_pair(self.after())?;
        period.start = DateTime::from_timestamp_micros(micros)
            .filter(|time| (period.start..period.end).contains(time))
            .ok_or_else(errors::cursor_outside_days)?;
        Ok(Some(key))
    }

    /// Cuts `items` down to one page. The caller must read at least one row more than the limit, if
    /// there is one. That extra row shows that `next_cursor` is needed.
    pub(super) fn listing<T>(
        &self,
        heading: Heading,
        items: Vec<T>,
        key: impl Fn(&T) -> String,
    ) -> Result<Listing<T>> {
        self.listing_of_at_most(MAX_ROWS, heading, items, key)
    }

    /// Like [`Self::listing`], for items so large that only `most` fit in a reply.
    pub(super) fn listing_of_at_most<T>(
        &self,
        most: u32,
        heading: Heading,
        items: Vec<T>,
        key: impl Fn(&T) -> String,
    ) -> Result<Listing<T>> {
        let Page { items, next_cursor } = Page::cut(items, self.limit()?.min(most), key);
        if next_cursor.is_some() && self.format == Format::Csv && self.limit.is_none() {
            return Err(errors::too_many_rows(MAX_ROWS));
        }
        Ok(Listing { heading, items, next_cursor })
    }
}
