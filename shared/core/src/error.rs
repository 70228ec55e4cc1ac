//! The one error type. Its `detail` is safe to show to a caller; its cause is for logs only.

use std::fmt;

use sqlx::mysql::MySqlDatabaseError;

use crate::{Message, errors};

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The most characters of an error's text that are stored in the database.
pub const STORED_ERROR_CHARS: usize = 1000;

/// An error's kind, and the code by which programs know it.
pub type Code = (Kind, &'static str);

pub const MALFORMED: Code = (Kind::Malformed, "malformed_request");
pub const TOO_LARGE: Code = (Kind::TooLarge, "too_large");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    Conflict,
    TooLarge,
    /// A limit has been reached, and the request may succeed later.
    TooMany,
    /// The request is valid, but the provider refused it or the balance does not allow it.
    Refused,
    /// We or a dependency failed, and the same request can succeed later.
    Unavailable,
    /// A broken invariant.
    Internal,
}

#[derive(Debug)]
pub struct Error {
    pub kind: Kind,
    /// A stable name for the error, which programs can match on.
    pub code: &'static str,
    /// What went wrong, in words for people.
    pub detail: String,
    /// The individual problems, for a request that can have many, such as a file's bad lines.
    pub faults: Vec<serde_json::Value>,
    /// The translated text that the console shows. `None` for an untranslated error.
    pub message: Option<Message>,
    pub(crate) case: Option<Case>,
    cause: Option<Cause>,
}

/// Tells apart errors that have the same `code`, for callers that must treat them differently. For
/// example, a missing setting and an invalid one are both `bad_setting`.
#[derive(Debug, PartialEq)]
pub(crate) enum Case {
    CommitUnknown,
    UnsetSetting,
}

impl Error {
    pub fn new(code: Code, message: Message) -> Self {
        let error = Self::untranslated(code, message.detail());
        Self { message: Some(message), ..error }
    }

    /// Makes an error in English only, for cases that the console never shows, such as the reply to
    /// a webhook. Declare every other error, with its translations, in the crate's `errors.rs`.
    pub fn untranslated((kind, code): Code, detail: impl Into<String>) -> Self {
        let (detail, faults) = (detail.into(), Vec::new());
        Self { kind, code, detail, faults, message: None, case: None, cause: None }
    }

    pub fn internal(cause: impl Into<Cause>) -> Self {
        errors::internal().caused_by(cause)
    }

    /// The reply to `COMMIT` did not arrive, so the work may or may not have happened.
    pub(crate) fn commit_unknown(cause: impl Into<Cause>) -> Self {
        errors::commit_unknown().caused_by(cause).in_case(Case::CommitUnknown)
    }

    pub fn is_commit_unknown(&self) -> bool {
        self.case == Some(Case::CommitUnknown)
    }

    pub(crate) fn in_case(self, case: Case) -> Self {
        Self { case: Some(case), ..self }
    }

    pub fn caused_by(self, cause: impl Into<Cause>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    /// The error and its causes as text, truncated to fit in a database column.
    pub fn stored(&self) -> String {
        self.to_string().chars().take(STORED_ERROR_CHARS).collect()
    }

    pub fn is_duplicate_key(&self) -> bool {
        self.mysql_number() == Some(1062)
    }

    pub(crate) fn sqlx(&self) -> Option<&sqlx::Error> {
        self.cause.as_ref()?.downcast_ref()
    }

    pub fn mysql_number(&self) -> Option<u16> {
        let error = self.sqlx()?.as_database_error()?;
        Some(error.try_downcast_ref::<MySqlDatabaseError>()?.number())
    }
}

/// Shows the detail and every cause, for logs. Replies use only `detail`.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::from_iter((self.kind != Kind::Internal).then(|| self.detail.clone()));
        let first = self.cause.as_deref().map(|cause| cause as &dyn std::error::Error);
        for cause in std::iter::successors(first, |cause| cause.source()) {
            let text = cause.to_string();
            if !parts.last().is_some_and(|last| last.ends_with(&text)) {
                parts.push(text);
            }
        }
        f.write_str(&parts.join(": "))
    }
}

impl std::error::Error for Error {}

impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        use sqlx::Error::{Database, Io, Protocol, Tls};
        match &cause {
            Database(refusal) if is_lasting(refusal.as_ref()) => return Self::internal(cause),
            Database(_) => errors::statement_refused(),
            Io(_) | Protocol(_) | Tls(_) => errors::database_unreachable(),
            _ => return Self::internal(cause),
        }
        .caused_by(cause)
    }
}

/// True if a retry would get the same MySQL error: a value does not fit, or a constraint fails.
/// False for a duplicate key, because it means that a concurrent transaction inserted the row
/// first, and a retry will find that row.
fn is_lasting(refusal: &dyn sqlx::error::DatabaseError) -> bool {
    let class = refusal.code().and_then(|state| state.get(..2).map(String::from));
    let is_about_data = matches!(class.as_deref(), Some("22" | "23"));
    refusal.is_check_violation() || (is_about_data && !refusal.is_unique_violation())
}
