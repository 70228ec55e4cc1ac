//! Why a call to a source, or the fetch of one key, failed. Code and search filters use a failure's
//! `cause`. Its `message` is only for people to read.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub(super) enum Cause {
    Http(u16),
    LeftOut,
    NoReply,
    SourceError,
    BadReply,
    BadRecord,
    BadKey,
    TwoRecords,
    PartialReply,
    BadVersion,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Failure {
    pub cause: Cause,
    pub message: String,
}

impl Cause {
    /// HTTP 403. It may mean bad credentials, or only that access to one record is denied.
    pub const FORBIDDEN: Self = Self::Http(403);

    /// The stored code of every cause except `Http`, whose code is like `HTTP_404`.
    pub const CODES: &[(Self, &str)] = &[
        (Self::LeftOut, "LEFT_OUT"),
        (Self::NoReply, "NO_REPLY"),
        (Self::SourceError, "SOURCE_ERROR"),
        (Self::BadReply, "BAD_REPLY"),
        (Self::BadRecord, "BAD_RECORD"),
        (Self::BadKey, "BAD_KEY"),
        (Self::TwoRecords, "TWO_RECORDS"),
        (Self::PartialReply, "PARTIAL_REPLY"),
        (Self::BadVersion, "BAD_VERSION"),
    ];

    pub fn code(self) -> String {
        match self {
            Self::Http(status) => format!("HTTP_{status}"),
            _ => Self::CODES.iter().filter(|it| it.0 == self).map(|it| it.1).collect(),
        }
    }

    pub fn with(self, message: impl Into<String>) -> Failure {
        Failure { cause: self, message: message.into() }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Cause::BadReply.with(message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
