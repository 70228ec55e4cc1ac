//! The console's two languages, English and Korean. Each text is written in both languages at the
//! place where it is used, so a translation cannot be forgotten.

use axum::{
    http::{HeaderMap, header},
    response::{IntoResponse, Redirect},
};
use makegood_runtime::extract::Path;
use serde::Deserialize;

use super::{Visit, cookie::LANGUAGE, own_page};

const REMEMBER_SECONDS: i64 = 365 * 24 * 60 * 60;

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Language {
    #[serde(rename = "en")]
    English,
    #[serde(rename = "ko")]
    Korean,
}

/// Like `format!`, but takes an English and a Korean text, and returns the one in the user's
/// language.
macro_rules! say {
    ($visit:expr, $english:literal, $korean:literal $(,)?) => {
        $visit.t(format!($english), format!($korean))
    };
}

pub(super) use say;

impl Language {
    /// The language that the user chose, or else the browser's preferred one, or else English.
    pub fn of(origin: Option<&str>, headers: &HeaderMap) -> Self {
        let accepted = headers.get(header::ACCEPT_LANGUAGE).and_then(|list| list.to_str().ok());
        // Browsers list the most preferred language first.
        let tags = accepted.unwrap_or_default().split(',');
        let mut tags = LANGUAGE.read(origin, headers).into_iter().chain(tags);
        tags.find_map(Self::from_tag).unwrap_or(Self::English)
    }

    pub fn code(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Korean => "ko",
        }
    }

    fn from_tag(tag: &str) -> Option<Self> {
        let code = tag.trim().split(['-', ';']).next()?;
        [Self::English, Self::Korean].into_iter().find(|it| it.code().eq_ignore_ascii_case(code))
    }
}

pub async fn switch(visit: Visit, Path(language): Path<Language>) -> impl IntoResponse {
    let cookie = LANGUAGE.set(visit.origin(), language.code(), REMEMBER_SECONDS);
    ([cookie], Redirect::to(own_page(visit.parameter("next"))))
}
