//! Percent-encoding for URLs. A space is always `%20`, because OData servers refuse `+`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

pub(super) const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Some servers recognize `$filter` only with its `$` unescaped.
const ESCAPED_IN_NAMES: &AsciiSet = &ESCAPED.remove(b'$');

pub(super) fn append_query(url: &mut Url, name: &str, value: &str) {
    let name = utf8_percent_encode(name, ESCAPED_IN_NAMES);
    let pair = format!("{name}={}", utf8_percent_encode(value, ESCAPED));
    let query = match url.query() {
        None | Some("") => pair,
        Some(query) => format!("{query}&{pair}"),
    };
    url.set_query(Some(&query));
}
