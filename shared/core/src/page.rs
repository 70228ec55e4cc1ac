//! Keyset pagination. A cursor is the sort key of the previous page's last item, so the hundredth
//! page is as cheap to read as the first.

use std::{fmt::Display, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Result, errors};

const DEFAULT_LIMIT: u32 = 50;
pub const MAX_LIMIT: u32 = 200;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// How many items to return; 50 by default.
    #[param(minimum = 1, maximum = 200)]
    pub limit: Option<u32>,
    /// The `nextCursor` of the previous page. Leave it out to get the first page.
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Send this as `cursor` to get the next page. Null on the last page.
    pub next_cursor: Option<String>,
}

impl Paging {
    pub fn first(limit: u32) -> Self {
        Self { limit: Some(limit), cursor: None }
    }

    /// The `LIMIT` to query with: the page size plus one. The extra row shows that another page
    /// follows.
    pub fn rows(&self) -> Result<u32> {
        Ok(checked_limit(self.limit.unwrap_or(DEFAULT_LIMIT), MAX_LIMIT)? + 1)
    }

    pub fn position<T: FromStr>(&self) -> Result<Option<T>> {
        self.cursor.as_deref().map(parse_cursor).transpose()
    }

    /// The bound for `id < ?` in a list that is newest first.
    pub fn before_id(&self) -> Result<i64> {
        Ok(self.position()?.unwrap_or(i64::MAX))
    }

    /// Builds a page from `items`, which must be queried with [`Self::rows`] as the `LIMIT`. The
    /// extra row, if any, is dropped, and the last item kept then gives the next page's cursor.
    pub fn page<T, C: Display>(&self, items: Vec<T>, cursor: impl Fn(&T) -> C) -> Page<T> {
        Page::cut(items, self.limit.unwrap_or(DEFAULT_LIMIT), cursor)
    }
}

impl<T> Page<T> {
    /// Keeps the first `limit` items. If there were more, the last one kept gives the next cursor.
    pub fn cut<C: Display>(mut items: Vec<T>, limit: u32, cursor: impl Fn(&T) -> C) -> Self {
        let more = items.len() > limit as usize;
        items.truncate(limit as usize);
        let next_cursor = items.last().filter(|_| more).map(|last| cursor(last).to_string());
        Self { items, next_cursor }
    }
}

pub fn checked_limit(limit: u32, max: u32) -> Result<u32> {
    let refusal = || errors::bad_limit(max);
    (1..=max).contains(&limit).then_some(limit).ok_or_else(refusal)
}

pub fn parse_cursor<T: FromStr>(cursor: &str) -> Result<T> {
    cursor.parse().map_err(|_| errors::bad_cursor())
}

/// Reads a cursor such as `17_4`, of a list that is sorted by two columns.
pub fn parse_pair<T: FromStr>(cursor: &str) -> Result<(i64, T)> {
    let (first, second) = cursor.split_once('_').unwrap_or_default();
    Ok((parse_cursor(first)?, parse_cursor(second)?))
}
