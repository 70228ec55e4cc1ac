//! Keyset paging: the last page of a list costs what the first does.

use std::{fmt::Display, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Error, Result};

const DEFAULT_LIMIT: u32 = 50;
pub const MAX_LIMIT: u32 = 200;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// How many items to return; 50 by default.
    #[param(minimum = 1, maximum = 200)]
    pub limit: Option<u32>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

impl Paging {
    pub fn first(limit: u32) -> Self {
        Self { limit: Some(limit), cursor: None }
    }

    /// The `LIMIT` to query with: one more than the page, to learn whether another follows.
    pub fn rows(&self) -> Result<u32> {
        match self.limit.unwrap_or(DEFAULT_LIMIT) {
            limit @ 1..=MAX_LIMIT => Ok(limit + 1),
            _ => Err(Error::malformed(format!("limit must be between 1 and {MAX_LIMIT}"))),
        }
    }

    pub fn position<T: FromStr>(&self) -> Result<Option<T>> {
        let position = self.cursor.as_deref().map(str::parse).transpose();
        position.map_err(|_| Error::malformed("cursor is not one that this list returned"))
    }

    /// The bound for `id < ?` in a list that is newest first.
    pub fn before_id(&self) -> Result<i64> {
        Ok(self.position()?.unwrap_or(i64::MAX))
    }

    /// Makes a page of the result of a query for [`Self::rows`] rows.
    pub fn page<T, C: Display>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> C) -> Page<T> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT) as usize;
        let more = items.len() > limit;
        items.truncate(limit);
        let next_cursor = items.last().filter(|_| more).map(|last| cursor(last).to_string());
        Page { items, next_cursor }
    }
}
