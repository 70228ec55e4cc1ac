//! Parses a source definition, and checks the rules that its types cannot express.

use aws_lc_rs::digest::{SHA256, digest};
use makegood_core::{
    Error, Kind, Result, TOO_LARGE,
    charset::{Charset, Decoded},
};
use reqwest::header::{HeaderName, HeaderValue};
use toml::de::DeTable;

use super::{Auth, Format, List, Name, Pager, RequestTemplate, Sign, Source};

pub(super) const MAX_BYTES: usize = 64 * 1024;

/// The result of a check. An error holds the name of the invalid field, and what is wrong with it.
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

    /// Parses and checks a definition. `file` is used only in errors, as in
    /// `file:line: field: why`.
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
        // Hash the parsed definition, so that comments and line endings do not change the digest.
        let digest = hex::encode(digest(&SHA256, format!("{source:?}").as_bytes()));
        Ok(Self { digest, ..source })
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
            ("detail.batch_size", self.batch_size(), 1, 1000),
            ("calls.per_day", self.calls.per_day.unwrap_or(1), 1, 1_000_000_000),
        ] {
            let why = format!("must be between {least} and {most}");
            require((least..=most).contains(&value), field, &why)?;
        }
        self.check_address()?;
        self.check_headers()?;
        self.check_replies()?;
        check_list("list", &self.list, |name| !name.is_of_keys())?;
        self.check_detail()?;
        self.check_children()?;
        let why = "needs a list of every record, so its request must have no date in it";
        require(!self.snapshot || !self.asks_for_dates(), "snapshot", why)?;
        let may_skip = self.list.can_shift(false) && !self.list.is_confirmed();
        let why =
            "must be true for a snapshot, or a row that paging skips would be marked as deleted";
        require(!self.snapshot || !may_skip, "list.confirm", why)?;
        let can_compare =
            self.detail.as_ref().map_or(self.children.is_none(), |it| it.version.is_some());
        let why = "needs detail.version to be compared with";
        require(self.list.version.is_none() || can_compare, "list.version", why)
    }

    fn check_detail(&self) -> Checked {
        let Some(detail) = &self.detail else { return Ok(()) };
        let names = check_request("detail", detail.request(), Name::is_of_keys)?;
        self.check_keys("detail", &names)?;
        let is_alike = detail.key.fields() == self.list.key.fields();
        require(is_alike, "detail.key", "needs as many fields as list.key")
    }

    fn check_children(&self) -> Checked {
        let Some(children) = &self.children else { return Ok(()) };
        let why = "takes the place of [detail]; collect the parents with a definition of their own";
        require(self.detail.is_none(), "children", why)?;
        require(!self.snapshot, "snapshot", "cannot be used with [children]")?;
        self.check_keys("children", &check_list("children", children, |name| !name.is_of_time())?)
    }

    /// Checks that the request in `[detail]` or `[children]` sends the record's key. It must use
    /// `{keys}`, or a valid `{key.N}` for the Nth field of a key that has several. `table` is the
    /// section's name, and `names` are the request's placeholders.
    fn check_keys(&self, table: &str, names: &[Name]) -> Checked {
        require(
            names.iter().any(|it| it.is_of_keys()),
            table,
            "needs {keys} in its path or query",
        )?;
        for name in names {
            let Name::KeyField(index) = *name else { continue };
            let why = "{key.N} needs a key of several fields, at least N, and a batch_size of 1";
            require(self.list.key.fields() > index.max(1) && self.batch_size() == 1, table, why)?;
        }
        Ok(())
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

/// Checks the definition file's `[list]` or `[children]` table, and returns the placeholders, such
/// as `{from}`, that its request uses.
fn check_list(
    table: &str,
    list: &List,
    allowed: fn(Name) -> bool,
) -> Result<Vec<Name>, (String, String)> {
    let field = |name: &str| format!("{table}.{name}");
    let why = "must be between 1 and 1000000";
    require((1..=1_000_000).contains(&list.max_pages), &field("max_pages"), why)?;
    let names = check_request(table, list.request(), allowed)?;
    if let Some(Pager::Rows { size, .. }) = &list.paging {
        require(*size > 0, &field("paging.rows.size"), "must be at least 1")?;
        let why = "needs {first_row} in the list's path, query or body";
        require(names.contains(&Name::FirstRow), &field("paging.rows"), why)?;
    } else {
        let why = format!("{{first_row}} and {{last_row}} need [{table}.paging.rows]");
        require(!names.iter().any(|name| name.is_of_rows()), table, &why)?;
    }
    let Some(pager) = &list.paging else { return Ok(names) };
    let is_ambiguous = matches!(pager, Pager::After { .. }) && list.key.fields() > 1;
    require(!is_ambiguous, &field("paging.after"), "needs a key of one field")?;
    if let Some(member) = pager.member() {
        let around = member.names().split_last().map_or(&[][..], |(_, around)| around);
        let fits = list.body.as_ref().is_some_and(|body| body.has_table(around));
        require(fits, &field("paging"), &format!("{member} is not in a table of {table}.body"))?;
    } else if let Some(name) = pager.parameter() {
        let why = format!("is set by [{table}.paging]");
        require(!list.query.contains_key(name), &field(&format!("query.{name}")), &why)?;
    }
    Ok(names)
}

/// Checks the request in `[list]`, `[detail]` or `[children]`, and returns the placeholders that it
/// uses.
fn check_request(
    table: &str,
    request: RequestTemplate,
    allowed: fn(Name) -> bool,
) -> Result<Vec<Name>, (String, String)> {
    let (path, why) = (request.path, "is a path below base_url; parameters go in `query`");
    require(!path.has_text("?") && !path.has_text("://"), &format!("{table}.path"), why)?;
    let mut names = Vec::new();
    for (field, template) in request.templates() {
        let why = "{keys} belongs in [detail] or [children], and dates in [list]";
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

/// Returns the byte offset of a dotted `field`, such as `list.key`, in the definition file. If the
/// field is missing, returns the offset of the nearest table that should contain it.
fn offset_of(table: &DeTable, field: &str) -> usize {
    let (name, rest) = field.split_once('.').unwrap_or((field, ""));
    let Some(value) = table.get(name) else { return 0 };
    let inner = value.get_ref().as_table().map_or(0, |table| offset_of(table, rest));
    inner.max(value.span().start)
}
