//! The `[list]` table of a source definition, which says how to list keys and page through them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{KeyPaths, Path, RequestTemplate, Template, number, request::BodyTemplate};

const COMMON_CAPS: [u64; 2] = [1000, 10_000];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct List {
    pub path: Template,
    #[serde(default)]
    pub query: BTreeMap<String, Template>,
    pub body: Option<BodyTemplate>,
    pub records: Path,
    pub count: Option<Path>,
    /// The path of a flag in the reply that is false on the last page.
    pub more: Option<Path>,
    pub key: KeyPaths,
    pub version: Option<Path>,
    pub paging: Option<Pager>,
    confirm: Option<bool>,
    /// The source truncates its list at this many entries, counted over all pages. 0 means that it
    /// never does.
    pub cap: Option<u64>,
    /// Names of reply fields and headers to disregard. Makegood guesses from a field such as
    /// `errors` that a call failed, or that more pages follow (see `upstream::signs`). A field is
    /// named here when that guess is wrong.
    #[serde(default)]
    pub ignore: Vec<String>,
    #[serde(default = "number::<10_000>")]
    pub max_pages: u32,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub(crate) enum Pager {
    Page {
        parameter: String,
        #[serde(default = "number::<1>")]
        first: u32,
    },
    Offset {
        parameter: String,
    },
    /// Pages by row numbers, which the request sends as `{first_row}` and `{last_row}`.
    Rows {
        size: u32,
        #[serde(default = "number::<1>")]
        first: u32,
    },
    Cursor {
        parameter: String,
        next: Path,
    },
    /// Pages by sending the key of the previous page's last entry.
    After {
        parameter: String,
    },
    NextUrl {
        next: Path,
    },
}

impl List {
    pub fn request(&self) -> RequestTemplate<'_> {
        RequestTemplate { path: &self.path, query: &self.query, body: self.body.as_ref() }
    }

    /// True if deleting a row at the source can move a later row onto a page that we have already
    /// read, so that we miss it. That cannot happen with `Pager::After`, which pages by key.
    ///
    /// A cursor is assumed to be safe, unless it looks like a row or page number
    /// (`has_counting_cursor`). Even then, `confirm = false` in the definition marks it as safe.
    pub fn can_shift(&self, has_counting_cursor: bool) -> bool {
        match self.paging {
            Some(Pager::Cursor { .. }) => has_counting_cursor && self.confirm != Some(false),
            Some(Pager::After { .. }) => false,
            _ => true,
        }
    }

    /// True if we work out how to ask for the next page ourselves, for example by adding 1 to the
    /// page number. The source then gives no cursor or link to show that such a page exists.
    pub fn guesses_pages(&self) -> bool {
        self.paging.as_ref().is_some_and(|pager| pager.next().is_none())
    }

    /// True if a listing of exactly this many entries may have been truncated by the source. That
    /// is suspected at the definition's `cap` and at the common limits of 1,000 and 10,000, unless
    /// `cap` is 0.
    pub fn is_cap(&self, entries: u64) -> bool {
        self.cap != Some(0) && (COMMON_CAPS.contains(&entries) || self.cap == Some(entries))
    }

    /// True if a list of several pages must be read twice, to confirm that no row was skipped.
    pub fn is_confirmed(&self) -> bool {
        // Even an opaque cursor may hide an offset, which skips a row when an earlier row is
        // deleted. So the default is to read twice. Only paging by key (`After`) is trusted.
        self.confirm.unwrap_or(!matches!(self.paging, Some(Pager::After { .. })))
    }
}

impl Pager {
    /// Where the request sends its page number, offset or cursor: the name of a query parameter, or
    /// a JSON Pointer into the body.
    pub fn parameter(&self) -> Option<&str> {
        match self {
            Self::Page { parameter, .. }
            | Self::Offset { parameter }
            | Self::Cursor { parameter, .. }
            | Self::After { parameter } => Some(parameter),
            Self::Rows { .. } | Self::NextUrl { .. } => None,
        }
    }

    /// The field of the request body that holds the page number, offset or cursor. `None` if that
    /// value is not sent in the body.
    pub fn member(&self) -> Option<Path> {
        self.parameter().filter(|it| it.starts_with('/'))?.to_owned().try_into().ok()
    }

    /// The path of the reply's field that holds the next page's cursor or URL, if this kind of
    /// paging uses such a field.
    pub fn next(&self) -> Option<&Path> {
        match self {
            Self::Cursor { next, .. } | Self::NextUrl { next } => Some(next),
            _ => None,
        }
    }
}
