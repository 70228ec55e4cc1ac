//! A source's definition, the TOML file that describes its API. It is checked fully when parsed,
//! and a mistake is reported by line and field.

mod catalog;
mod check;
mod key_format;
mod list;
mod path;
mod request;
mod schedule;
mod template;

use std::collections::BTreeMap;

use chrono_tz::Tz;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use self::request::BodyTemplate;
pub use self::{
    catalog::BrokenSource,
    key_format::{KeyFormat, ParsedKey},
    schedule::Schedule,
};
pub(super) use self::{
    catalog::{Catalog, is_in_s3},
    list::{List, Pager},
    path::{KeyPaths, Path, child_key, parent_of},
    request::RequestTemplate,
    template::{Name, Template, Values},
};
use makegood_core::http;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub job_name: String,
    pub api_key: String,
    /// The source's display name, which the API returns as `apiKeyName`.
    pub name: String,
    #[serde(default)]
    pub key_format: KeyFormat,
    /// When to start normal runs. Without a schedule, they must be started from outside, for
    /// example by an operator or by EventBridge Scheduler.
    pub schedule: Option<Schedule>,
    /// Whether a record's earlier versions are kept.
    #[serde(default)]
    pub history: bool,
    /// True if the list always has every record, so that a record missing from it has been deleted.
    #[serde(default)]
    pub(super) snapshot: bool,
    pub(super) base_url: Option<String>,
    pub(super) base_url_setting: Option<String>,
    #[serde(default)]
    pub(super) allow_http: bool,
    pub(super) auth: Option<Auth>,
    #[serde(default)]
    pub(super) headers: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) calls: Calls,
    #[serde(default)]
    pub(super) window: Window,
    pub(super) success: Option<Success>,
    #[serde(default)]
    pub(super) replies: Replies,
    pub(super) list: List,
    pub(super) detail: Option<Detail>,
    /// A second list, which is requested once for each key in `list`: for example, the lines of
    /// each order. That key is the "parent". The entries of this list are its "children", and they
    /// are the records that are stored.
    pub(super) children: Option<List>,
    /// A hash of the definition, for noticing that it has changed.
    #[serde(skip)]
    pub(super) digest: String,
}

/// How to authenticate to the source. The definition file names the setting that holds each secret,
/// and never the secret itself, so the file is safe to commit.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub(super) enum Auth {
    Basic { username_setting: String, password_setting: String },
    Bearer { token_setting: String },
    Header { name: String, key_setting: String },
    Query { name: String, key_setting: String },
    Path { key_setting: String },
    ClientCredentials(OAuthClient),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OAuthClient {
    /// The URL that issues tokens. It may be relative to the base URL.
    pub token_url: String,
    pub client_id_setting: String,
    pub client_secret_setting: String,
    /// Sends the client id and secret in the form body, for a server that does not take HTTP Basic.
    #[serde(default)]
    pub in_form: bool,
    /// Extra fields for the token request, such as `scope`.
    #[serde(default)]
    pub form: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Calls {
    pub per_second: u32,
    pub per_second_setting: Option<String>,
    pub per_day: Option<u32>,
    pub concurrency: u32,
    pub timeout_seconds: u32,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Window {
    pub time_zone: Tz,
    pub first_days_back: u32,
    pub overlap_minutes: u32,
    pub slice_days: u32,
}

/// Distinguishes a successful reply from an error that was sent with status 200.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Success {
    pub path: Path,
    pub equals: Value,
    pub message: Option<Path>,
    #[serde(default)]
    pub required: bool,
}

/// The definition's `[replies]` table: the format of the source's replies, and the patterns that
/// identify a reply which means "no data", "deleted", "throttled" or "quota used up".
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Replies {
    pub format: Format,
    /// Overrides the charset that a reply declares.
    pub charset: Option<String>,
    /// XML elements that are stored as a list even when they occur once.
    pub lists: Vec<Path>,
    pub empty: Vec<Sign>,
    pub gone: Vec<Sign>,
    pub throttled: Vec<Sign>,
    pub quota_spent: Vec<Sign>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Format {
    #[default]
    Json,
    Xml,
}

/// A pattern that identifies a kind of reply, such as `{ status = 404 }` for "deleted". A reply
/// matches if it meets every condition that is set.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sign {
    pub status: Option<u16>,
    pub path: Option<Path>,
    pub equals: Option<Value>,
    /// Text to look for in the reply. It counts only if the reply is an error or cannot be parsed,
    /// because a good reply could contain the same text inside a record.
    pub contains: Option<String>,
}

/// The definition's `[detail]` table. It describes the "detail call", which fetches the records of
/// listed keys.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Detail {
    pub path: Template,
    #[serde(default)]
    pub query: BTreeMap<String, Template>,
    pub body: Option<BodyTemplate>,
    #[serde(default = "number::<1>")]
    pub batch_size: u32,
    pub records: Path,
    pub count: Option<Path>,
    /// The path to the record inside each item of `records`. For example, it is `data` for items
    /// like `{"status": "ok", "data": {...}}`.
    #[serde(default)]
    pub record: Path,
    pub key: KeyPaths,
    pub version: Option<Path>,
}

impl Source {
    /// True if each listed key needs a further call. False if the list itself holds the records.
    pub(super) fn fetches_keys(&self) -> bool {
        self.detail.is_some() || self.children.is_some()
    }

    /// How many keys go in one batch of pending keys. If the list holds whole records, no call is
    /// made for a batch, so the size is arbitrary.
    pub(super) fn batch_size(&self) -> u32 {
        let otherwise = if self.children.is_some() { 1 } else { 1000 };
        self.detail.as_ref().map_or(otherwise, |detail| detail.batch_size)
    }

    pub(super) fn asks_for_dates(&self) -> bool {
        let has_date = |template: &Template| template.names().any(|name| name.is_of_time());
        self.list.request().templates().into_iter().any(|(_, template)| has_date(template))
    }

    /// Parses a URL that credentials will be sent to, and refuses an insecure one unless
    /// `allow_http` is set. The error is only the end of a sentence, so the caller must put the
    /// name of the field or setting before it.
    pub(super) fn address(&self, text: &str) -> Result<Url, String> {
        match Url::parse(text) {
            Ok(url) if self.allow_http && url.scheme() == "http" => Ok(url),
            _ => http::secure_url(text),
        }
    }
}

impl Detail {
    pub fn request(&self) -> RequestTemplate<'_> {
        RequestTemplate { path: &self.path, query: &self.query, body: self.body.as_ref() }
    }
}

impl Default for Calls {
    fn default() -> Self {
        Self {
            per_second: 5,
            per_second_setting: None,
            per_day: None,
            concurrency: 4,
            timeout_seconds: 30,
        }
    }
}

impl Default for Window {
    fn default() -> Self {
        Self { time_zone: Tz::UTC, first_days_back: 1, overlap_minutes: 5, slice_days: 7 }
    }
}

fn number<const N: u32>() -> u32 {
    N
}
