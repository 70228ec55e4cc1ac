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
    /// The most entries that the source serves in one listing. 0 means that it has no such limit.
    pub cap: Option<u64>,
    /// Fields and headers of a reply that must not be taken to report an error or another page,
    /// although their names or values suggest it. See `upstream::signs`.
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
    /// read, so that we miss it. That cannot happen when paging by the last key. With a cursor, we
    /// assume that it can happen only if the cursor is really an offset (`has_counting_cursor`),
    /// and the definition does not set `confirm = false`.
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

    /// Whether to read every listing of several pages twice, to check that no row was skipped.
    pub fn is_confirmed(&self) -> bool {
        // An opaque cursor may really be an offset, which skips a row when an earlier row is
        // deleted. So the default is to read twice, unless we page by the last key.
        self.confirm.unwrap_or(!matches!(self.paging, Some(Pager::After { .. })))
    }
}

impl Pager {
    /// The query parameter, or JSON Pointer into the body, that carries the page's position.
    pub fn parameter(&self) -> Option<&str> {
        match self {
            Self::Page { parameter, .. }
            | Self::Offset { parameter }
            | Self::Cursor { parameter, .. }
            | Self::After { parameter } => Some(parameter),
            Self::Rows { .. } | Self::NextUrl { .. } => None,
        }
    }

    /// The field of the request body that carries the page's position, if it is sent in the body.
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
