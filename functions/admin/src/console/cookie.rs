//! The console's cookies. Scripts cannot read them, and over HTTPS other hosts cannot set them.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderName, header};
use cookie::{SameSite, time::Duration};

pub const SESSION: Cookie = Cookie(Cow::Borrowed("makegood-session"));
pub const SIGN_IN: Cookie = Cookie(Cow::Borrowed("makegood-sign-in"));
pub const LANGUAGE: Cookie = Cookie(Cow::Borrowed("makegood-language"));

/// The longest cookie value. Browsers silently drop a cookie whose name and value together exceed
/// 4,096 bytes.
pub const MAX_VALUE_BYTES: usize = 4000;

pub struct Cookie(Cow<'static, str>);

impl Cookie {
    pub fn read<'a>(&self, origin: Option<&str>, headers: &'a HeaderMap) -> Option<&'a str> {
        let name = self.name(origin);
        sent(headers).find(|cookie| cookie.name() == name)?.value_raw()
    }

    /// A copy of this cookie with `id` added to its name, so that a browser can hold several copies
    /// at once.
    pub fn numbered(&self, id: &str) -> Self {
        Self(format!("{}-{id}", self.0).into())
    }

    /// Returns the copies of this cookie that the browser sent (see [`Self::numbered`]), oldest
    /// first. Each comes with its size in bytes.
    pub fn each(&self, origin: Option<&str>, headers: &HeaderMap) -> Vec<(Self, usize)> {
        let prefix = self.numbered("").name(origin);
        let own = sent(headers).filter_map(|cookie| {
            let id = cookie.name().strip_prefix(&prefix)?;
            Some((self.numbered(id), cookie.name().len() + cookie.value().len()))
        });
        own.collect()
    }

    /// The header that sets this cookie. It uses `SameSite=Lax`, so that the browser still sends
    /// the cookie when the user follows a link from another site.
    pub fn set(&self, origin: Option<&str>, value: &str, seconds: i64) -> (HeaderName, String) {
        let cookie = cookie::Cookie::build((self.name(origin), value))
            .path("/")
            .max_age(Duration::seconds(seconds))
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(!is_plain(origin));
        (header::SET_COOKIE, cookie.to_string())
    }

    pub fn clear(&self, origin: Option<&str>) -> (HeaderName, String) {
        self.set(origin, "", 0)
    }

    fn name(&self, origin: Option<&str>) -> String {
        format!("{}{}", if is_plain(origin) { "" } else { "__Host-" }, self.0)
    }
}

fn sent(headers: &HeaderMap) -> impl Iterator<Item = cookie::Cookie<'_>> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(cookie::Cookie::split_parse).flatten()
}

/// Whether the console is on plain HTTP (localhost), where Safari would drop a `Secure` cookie.
fn is_plain(origin: Option<&str>) -> bool {
    origin.is_some_and(|origin| origin.starts_with("http:"))
}
