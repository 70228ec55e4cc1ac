//! Reads a definition, and finds the mistakes that its types cannot.

use makegood_core::{
    Error, Kind, Result, TOO_LARGE,
    charset::{Charset, Decoded},
};
use reqwest::header::{HeaderName, HeaderValue};
use toml::de::DeTable;

use super::{Auth, Format, Name, Pager, RequestTemplate, Sign, Source};

const MAX_BYTES: usize = 64 * 1024;

/// The field at fault, and what is wrong with it.
type Checked = Result<(), (String, String)>;

impl Source {
    /// Like [`Self::parse`], for a file's bytes.
    pub fn read(file: &str, bytes: &[u8]) -> Result<Self> {
        let Decoded { text, first_error, .. } = Charset::UTF_8.decode(bytes);
        let Some(offset) = first_error else { return Self::parse(file, &text) };
        let line = line_at(text.as_bytes(), offset);
        let detail = format!("{file}:{line}: this line is not UTF-8; save the file as UTF-8");
        Err(Error::untranslated((Kind::Malformed, "bad_source"), detail))
    }

    /// `file` is only for the error, which reads `file:line: field: what is wrong`.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            let detail = format!("{file}: a definition is at most 64 KB");
            return Err(Error::untranslated(TOO_LARGE, detail));
        }
        let mistake = |offset: usize, field: &str, why: &str| {
            let line = line_at(text.as_bytes(), offset);
            let field = if field == "." { String::new() } else { format!("{field}: ") };
            let detail = format!("{file}:{line}: {field}{why}");
            Error::untranslated((Kind::Malformed, "bad_source"), detail)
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
            ("detail.batch_size", self.batch_size(), 1, 1000),
            ("calls.per_day", self.calls.per_day.unwrap_or(1), 1, 1_000_000_000),
        ] {
            let why = format!("must be between {least} and {most}");
            require((least..=most).contains(&value), field, &why)?;
        }
        self.check_address()?;
        self.check_headers()?;
        self.check_replies()?;
        self.check_list()?;
        self.check_detail()
    }

    fn check_list(&self) -> Checked {
        let list = &self.list;
        let names = check_request("list", list.request(), |name| !name.is_of_keys())?;
        let has_rows = names.iter().any(|name| name.is_of_rows());
        match &list.paging {
            Some(Pager::Rows { size, .. }) => {
                require(*size > 0, "list.paging.rows.size", "must be at least 1")?;
                let why = "needs {first_row} in the list's path, query or body";
                require(names.contains(&Name::FirstRow), "list.paging.rows", why)?;
            }
            _ => require(!has_rows, "list", "{first_row} and {last_row} need [list.paging.rows]")?,
        }
        let Some(pager) = &list.paging else { return Ok(()) };
        let is_ambiguous = matches!(pager, Pager::After { .. }) && list.key.fields() > 1;
        require(!is_ambiguous, "list.paging.after", "needs a key of one field")?;
        match (pager.member(), pager.parameter()) {
            (Some(member), _) => {
                let around = member.names().split_last().map_or(&[][..], |(_, around)| around);
                let fits = list.body.as_ref().is_some_and(|body| body.has_table(around));
                require(fits, "list.paging", &format!("{member} is not in a table of list.body"))
            }
            (_, Some(name)) => {
                let (field, why) = (format!("list.query.{name}"), "is set by [list.paging]");
                require(!list.query.contains_key(name), &field, why)
            }
            _ => Ok(()),
        }
    }

    fn check_detail(&self) -> Checked {
        let Some(detail) = &self.detail else { return Ok(()) };
        let names = check_request("detail", detail.request(), Name::is_of_keys)?;
        require(!names.is_empty(), "detail", "needs {keys} in its path or query")?;
        let fields = self.list.key.fields();
        require(detail.key.fields() == fields, "detail.key", "needs as many fields as list.key")?;
        for name in names {
            let Name::KeyField(index) = name else { continue };
            let why = "{key.N} needs a key of several fields, at least N, and a batch_size of 1";
            require(fields > index.max(1) && detail.batch_size == 1, "detail", why)?;
        }
        let can_compare = self.list.version.is_none() || detail.version.is_some();
        require(can_compare, "list.version", "needs detail.version to be compared with")
    }

    fn check_replies(&self) -> Checked {
        let replies = &self.replies;
        let is_known = |label: &String| Charset::named(label).is_some();
        require(replies.charset.iter().all(is_known), "replies.charset", "is not a known charset")?;
        let is_xml = replies.format == Format::Xml;
        require(is_xml || replies.lists.is_empty(), "replies.lists", "is for XML only")?;
        let is_whole = |sign: &Sign| {
            sign.path.is_some() == sign.equals.is_some()
                && sign.contains.as_deref() != Some("")
                && (sign.status.is_some() || sign.path.is_some() || sign.contains.is_some())
        };
        for (field, signs) in [
            ("replies.empty", &replies.empty),
            ("replies.gone", &replies.gone),
            ("replies.throttled", &replies.throttled),
            ("replies.quota_spent", &replies.quota_spent),
        ] {
            let why = "each needs `status`, `contains`, or `path` with `equals`";
            require(signs.iter().all(is_whole), field, why)?;
        }
        Ok(())
    }

    fn check_address(&self) -> Checked {
        if let Some(Auth::ClientCredentials(client)) = &self.auth
            && client.token_url.contains("://")
        {
            let field = "auth.client_credentials.token_url";
            self.address(&client.token_url).map_err(|why| (field.into(), why))?;
        }
        let Some(text) = &self.base_url else {
            let why = "is needed, unless base_url_setting is given";
            return require(self.base_url_setting.is_some(), "base_url", why);
        };
        let url = self.address(text).map_err(|why| ("base_url".into(), why))?;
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

/// Returns the names that its templates use.
fn check_request(
    table: &str,
    request: RequestTemplate,
    allowed: fn(Name) -> bool,
) -> Result<Vec<Name>, (String, String)> {
    let (path, why) = (request.path, "is a path below base_url; parameters go in `query`");
    require(!path.has_text("?") && !path.has_text("://"), &format!("{table}.path"), why)?;
    let mut names = Vec::new();
    for (field, template) in request.templates() {
        let why = "{keys} belongs in [detail], and dates in [list]";
        require(template.names().all(allowed), &format!("{table}.{field}"), why)?;
        names.extend(template.names());
    }
    Ok(names)
}

fn require(holds: bool, field: &str, why: &str) -> Checked {
    if holds { Ok(()) } else { Err((field.into(), why.into())) }
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    bytes.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1
}

/// Where `field` is written, or else the nearest table around it.
fn offset_of(table: &DeTable, field: &str) -> usize {
    let (name, rest) = field.split_once('.').unwrap_or((field, ""));
    let Some(value) = table.get(name) else { return 0 };
    let inner = value.get_ref().as_table().map_or(0, |table| offset_of(table, rest));
    inner.max(value.span().start)
}
