//! Makes calls to a source. Calls keep within the source's rate limit and quota, are retried and
//! logged, and never run past the invocation's deadline. Nothing here uses the database.

mod call;
mod children;
mod credentials;
mod detail;
mod entry;
mod listing;
mod oauth;
mod query;
mod rate_limit;
mod reply;
mod signs;

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde::Serialize;
use serde_json::Value;
use url::Url;

pub(super) use self::{
    children::Children,
    detail::Details,
    entry::{Content, SourceEntry},
    listing::{Bookmark, Listed, Lister, SeenKeys},
    rate_limit::Wait,
};
use self::{
    credentials::{Credentials, KEY_SEGMENT},
    query::append_query,
    rate_limit::RateLimit,
};
use makegood_core::{
    Error, Result, STORED_ERROR_CHARS, Settings, http, settings::bad_setting, time::Deadline,
};

use super::{
    cause::Failure,
    cut,
    source::{Auth, RequestTemplate, Source, Values},
};
use crate::errors;

pub(super) const ATTEMPTS: u32 = 3;
const DEFAULT_RETRY_PAUSE_MS: u16 = 200;

/// Why work on a run cannot go on.
#[derive(Debug)]
pub(super) enum Halt {
    OutOfTime,
    /// The source cannot be called for a while. The run keeps its stored progress, and continues by
    /// itself after the wait.
    Wait(Wait),
    /// The whole run fails with this message. No key is recorded as failed because of it.
    Fail(String),
    /// The run was stopped, or another invocation has taken it over.
    LeaseLost,
    /// Makegood itself failed, not the source. The run keeps the progress that it last stored.
    Error(Error),
}

/// A successful call's value, or the reason why the call's last attempt failed.
type CallResult<T> = Result<T, Failure>;

/// One attempt at a call, for the call log.
#[derive(Serialize)]
pub(super) struct Attempt {
    pub url: String,
    #[serde(skip)]
    pub is_post: bool,
    pub number: u32,
    pub status: Option<u16>,
    pub elapsed_ms: u64,
    pub bytes: Option<usize>,
    pub error: Option<String>,
    /// Microseconds since 1970.
    pub called_at: i64,
}

/// A request before its credentials are added.
#[derive(Clone, PartialEq)]
struct Request {
    url: Url,
    body: Option<Value>,
}

pub(super) struct Upstream<'a> {
    pub source: &'a Source,
    pub rate_limit: RateLimit,
    deadline: Deadline,
    base: Url,
    credentials: Credentials,
    retry_pause: Duration,
    log: Mutex<Vec<Attempt>>,
}

impl<'a> Upstream<'a> {
    pub fn new(source: &'a Source, settings: &Settings, deadline: Deadline) -> Result<Self> {
        let setting = source.base_url_setting.as_deref().unwrap_or_default();
        let base =
            settings.required(setting).or_else(|unset| source.base_url.as_deref().ok_or(unset))?;
        let base = source.address(base).map_err(|why| bad_setting(setting, why))?;
        if !base.username().is_empty() || base.password().is_some() || base.query().is_some() {
            return Err(bad_setting(setting, "must hold no credentials or query"));
        }
        let pause = settings.parsed("COLLECTION_RETRY_PAUSE_MS")?.unwrap_or(DEFAULT_RETRY_PAUSE_MS);
        Ok(Self {
            source,
            deadline,
            rate_limit: RateLimit::new(&source.calls, settings)?,
            credentials: Credentials::new(source, &base, settings)?,
            base,
            retry_pause: Duration::from_millis(pause.into()),
            log: Mutex::default(),
        })
    }

    /// Returns the attempts logged so far, and empties the log.
    pub fn take_log(&self) -> Vec<Attempt> {
        std::mem::take(&mut lock(&self.log))
    }

    /// Returns a `Halt` if the deadline has passed, or if the run must wait before it calls the
    /// source again, for example because the quota is used up.
    pub fn may_call(&self) -> Result<(), Halt> {
        self.rate_limit.check_wait()?;
        if self.deadline.has_passed() { Err(Halt::OutOfTime) } else { Ok(()) }
    }

    fn request(&self, template: RequestTemplate, values: Values) -> Request {
        let key = matches!(self.source.auth, Some(Auth::Path { .. })).then_some(KEY_SEGMENT);
        let segments = template.path.segments(values);
        let segments = segments.iter().map(String::as_str).skip_while(|segment| segment.is_empty());
        let mut url = http::join(&self.base, &Vec::from_iter(key.into_iter().chain(segments)));
        for (name, value) in template.query {
            append_query(&mut url, name, &value.render(values));
        }
        Request { url, body: template.body.map(|body| body.render(values)) }
    }

    /// Redacts and shortens text from the source, which may quote the credentials that it was sent.
    fn storable(&self, text: &str) -> String {
        cut(&self.credentials.redact(text), STORED_ERROR_CHARS)
    }

    fn without_secrets(&self, entry: SourceEntry) -> SourceEntry {
        match entry.failure() {
            Some(it) => SourceEntry::failed(&entry.key, it.cause.with(self.storable(&it.message))),
            None => entry,
        }
    }
}

impl Halt {
    pub fn refused(why: &Failure) -> Self {
        Self::Fail(format!("the source refused the credentials, or needs some in [auth]: {why}"))
    }

    /// True if the run is only pausing and will continue later. The caller should then save what it
    /// has already fetched.
    pub fn is_pause(&self) -> bool {
        matches!(self, Self::OutOfTime | Self::Wait(_))
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Error(error) => error,
            Halt::Fail(why) | Halt::Wait(Wait { why, .. }) => errors::source_failed(&why),
            Halt::OutOfTime | Halt::LeaseLost => errors::source_too_slow(),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
