//! Reads a definition, and finds the mistakes that its types cannot.

use std::collections::BTreeMap;

use reqwest::header::{HeaderName, HeaderValue};
use toml::de::DeTable;

use super::{Auth, Paging, Source, Template, template::Name};
use crate::{Error, Kind, Result, http};

const MAX_BYTES: usize = 64 * 1024;

/// The field at fault, and what is wrong with it.
type Checked = Result<(), (String, String)>;

impl Source {
    /// `file` is only for the error, which reads `file:line: field: what is wrong`.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::too_large(format!("{file}: a definition is at most 64 KB")));
        }
        let mistake = |offset: usize, field: &str, why: &str| {
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            let field = if field == "." { String::new() } else { format!("{field}: ") };
            Error::new(Kind::Malformed, "bad_source", format!("{file}:{line}: {field}{why}"))
        };
        let refused = |field: &str, why: &toml::de::Error| {
            let message = match why.message() {
                text if text.starts_with("wanted exactly 1 element") => {
                    &format!("takes exactly one table, written [{field}.KIND]")
                }
                text => text,
            };
            mistake(why.span().unwrap_or_default().start, field, message)
        };
        let table = DeTable::parse(text).map_err(|why| refused(".", &why))?;
        let source: Self =
            serde_path_to_error::deserialize(toml::Deserializer::from(table.clone()))
                .map_err(|why| refused(&why.path().to_string(), why.inner()))?;
        source
            .check()
            .map_err(|(field, why)| mistake(offset_of(table.get_ref(), &field), &field, &why))?;
        Ok(source)
    }

    fn check(&self) -> Checked {
        for (field, name) in [("job_name", &self.job_name), ("api_key", &self.api_key)] {
            let plain =
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            let why = "must be 1 to 64 letters, digits, `_` or `-`";
            require(plain && (1..=64).contains(&name.len()), field, why)?;
        }
        let name_fits = (1..=100).contains(&self.name.chars().count());
        require(name_fits, "name", "must be 1 to 100 characters")?;
        for (field, value, least, most) in [
            ("calls.per_second", self.calls.per_second, 1, 100_000),
            ("calls.concurrency", self.calls.concurrency, 1, 32),
            ("calls.timeout_seconds", self.calls.timeout_seconds, 1, 120),
            ("window.first_days_back", self.window.first_days_back, 0, 36_500),
            ("window.overlap_minutes", self.window.overlap_minutes, 0, 10_080),
            ("window.slice_days", self.window.slice_days, 1, 36_500),
            ("list.max_pages", self.list.max_pages, 1, 1_000_000),
            ("detail.batch_size", self.detail.batch_size, 1, 1000),
        ] {
            let why = format!("must be between {least} and {most}");
            require((least..=most).contains(&value), field, &why)?;
        }
        self.check_address()?;
        self.check_headers()?;
        if let Some(
            Paging::Page { parameter, .. }
            | Paging::Offset { parameter }
            | Paging::Cursor { parameter, .. },
        ) = &self.list.paging
        {
            let (field, why) = (format!("list.query.{parameter}"), "is set by [list.paging]");
            require(!self.list.query.contains_key(parameter), &field, why)?;
        }
        check_names("list", &self.list.path, &self.list.query, |name| name != Name::Keys)?;
        let (path, query) = (&self.detail.path, &self.detail.query);
        check_names("detail", path, query, |name| name == Name::Keys)?;
        let asks_for_keys = query.values().chain([path]).any(|text| text.names().next().is_some());
        require(asks_for_keys, "detail", "needs {keys} in its path or query")
    }

    fn check_address(&self) -> Checked {
        let Some(text) = &self.base_url else {
            let why = "is needed, unless base_url_setting is given";
            return require(self.base_url_setting.is_some(), "base_url", why);
        };
        let url = http::secure_url(text).map_err(|why| ("base_url".into(), why))?;
        let bare = url.username().is_empty() && url.password().is_none() && url.query().is_none();
        require(bare, "base_url", "must hold no credentials or query; use [auth] and `query`")
    }

    fn check_headers(&self) -> Checked {
        for (name, value) in &self.headers {
            let valid = name.parse::<HeaderName>().is_ok() && value.parse::<HeaderValue>().is_ok();
            require(valid, &format!("headers.{name}"), "is not a valid header")?;
        }
        let Some(Auth::Header { name, .. }) = &self.auth else { return Ok(()) };
        require(name.parse::<HeaderName>().is_ok(), "auth.header.name", "is not a header's name")
    }
}

fn check_names(
    table: &str,
    path: &Template,
    query: &BTreeMap<String, Template>,
    allowed: fn(Name) -> bool,
) -> Checked {
    let why = "is a path below base_url; parameters go in `query`";
    require(!path.has_text("?") && !path.has_text("://"), &format!("{table}.path"), why)?;
    let parameters = query.iter().map(|(name, text)| (format!("{table}.query.{name}"), text));
    for (field, template) in parameters.chain([(format!("{table}.path"), path)]) {
        let why = "{keys} belongs in [detail], and dates in [list]";
        require(template.names().all(allowed), &field, why)?;
    }
    Ok(())
}

fn require(holds: bool, field: &str, why: &str) -> Checked {
    if holds { Ok(()) } else { Err((field.into(), why.into())) }
}

/// Where `field` is written, or else the nearest table around it.
fn offset_of(table: &DeTable, field: &str) -> usize {
    let (name, rest) = field.split_once('.').unwrap_or((field, ""));
    let Some(value) = table.get(name) else { return 0 };
    let inner = value.get_ref().as_table().map_or(0, |table| offset_of(table, rest));
    inner.max(value.span().start)
}
