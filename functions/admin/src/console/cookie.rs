//! The console's cookies. No script can read one, and over HTTPS no other host can set one.

use axum::http::{HeaderMap, HeaderName, header};

pub const SESSION: Cookie = Cookie("makegood-session");
pub const SIGN_IN: Cookie = Cookie("makegood-sign-in");
pub const LANGUAGE: Cookie = Cookie("makegood-language");

/// Browsers drop a cookie of over 4,096 bytes, name included, without a word.
pub const MAX_VALUE_BYTES: usize = 4000;

pub struct Cookie(&'static str);

impl Cookie {
    pub fn read<'a>(&self, origin: Option<&str>, headers: &'a HeaderMap) -> Option<&'a str> {
        let start = format!("{}=", self.name(origin));
        let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(&start))
    }

    /// `Lax`, because the issuer and the links in alarms lead here from other sites.
    pub fn set(&self, origin: Option<&str>, value: &str, seconds: i64) -> (HeaderName, String) {
        let (name, secure) = (self.name(origin), if is_plain(origin) { "" } else { "; Secure" });
        let rules = format!("Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
        (header::SET_COOKIE, format!("{name}={value}; {rules}"))
    }

    pub fn clear(&self, origin: Option<&str>) -> (HeaderName, String) {
        self.set(origin, "", 0)
    }

    fn name(&self, origin: Option<&str>) -> String {
        format!("{}{}", if is_plain(origin) { "" } else { "__Host-" }, self.0)
    }
}

/// Only ever loopback, where Safari would not send a `Secure` cookie back.
fn is_plain(origin: Option<&str>) -> bool {
    origin.is_some_and(|origin| origin.starts_with("http:"))
}
