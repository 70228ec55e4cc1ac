//! A source's reply, converted to JSON in UTF-8. A large one is kept in a temporary file.

mod compression;
mod members;
mod node;
mod stream;
mod xml;

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use reqwest::{
    RequestBuilder, StatusCode,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde_json::de::{IoRead, SliceRead};
use tempfile::SpooledTempFile;
use url::Url;

pub(super) use self::{
    members::Depth,
    node::{Node, scalar},
    stream::ListShape,
};
use makegood_core::{
    charset::{Charset, Decoded},
    http::{self, Limits},
};

use super::CallResult;
use crate::{
    cause::{Cause, Failure},
    source::{Format, Path, Replies, Sign},
};

const IN_MEMORY_BYTES: usize = 2 * 1024 * 1024;
/// How many bytes at the start of a reply are searched for the patterns under `[replies]` in the
/// source's definition file. Those patterns describe short replies, such as "no data".
const START_BYTES: usize = 64 * 1024;
/// How many bytes of a reply are quoted in an error message. This cut may split a secret, and
/// redaction recognizes only whole secrets. So the limit is far above `STORED_ERROR_CHARS`: the
/// message is cut to that length after redaction, which drops any half secret at its end.
const EXCERPT_BYTES: usize = 8192;
/// How much of the text before a JSON error is quoted.
const CONTEXT_BYTES: usize = 200;
/// The deepest nesting allowed in a record. MySQL's JSON functions fail on anything deeper, so one
/// such record would break any query over the table.
pub(super) const MAX_DEPTH: usize = 100;
const CHARSET_REMEDY: &str = "; if it is text in another charset, set `replies.charset`";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct SourceReply {
    /// The URL that answered, after any redirects, without credentials.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub bytes: usize,
    /// How the body begins, as text.
    start: String,
    json: CallResult<SpooledTempFile>,
}

impl SourceReply {
    pub async fn to(
        url: &Url,
        request: RequestBuilder,
        limits: Limits,
        rules: &Replies,
    ) -> CallResult<Self> {
        let mut body = SpooledTempFile::new(IN_MEMORY_BYTES);
        let sent = http::send_into(request, limits, &mut body).await;
        let (status, headers) = sent.map_err(|error| {
            let cause = if error.code == "call_failed" { Cause::NoReply } else { Cause::BadReply };
            cause.with(error.to_string())
        })?;
        let bytes = body.stream_position().map_err(temp_file_error)? as usize;
        let mut body = compression::decompress(body, &headers, limits.bytes)?;
        let start = read(&mut body, START_BYTES)?;
        let declared = || match rules.format {
            Format::Json => charset_in(&headers),
            Format::Xml => charset_in(&headers).or_else(|| xml::declared_charset(&start)),
        };
        let charset = rules.charset.as_deref().and_then(Charset::named);
        let charset = charset.or_else(|| Charset::declared(&declared()?)).unwrap_or(Charset::UTF_8);
        let start = charset.decode(&start).text.into_owned();
        let json = as_json(body, charset, rules);
        let json = json.map_err(|why| format!("{why}: {}", excerpt(&start)).into());
        Ok(Self { url: url.clone(), status, headers, bytes, start, json })
    }

    /// Returns `None` if the reply matches one of `signs`, and otherwise the result of `read`. The
    /// signs are patterns from the source's definition file, such as `{ status = 404 }` for a
    /// deleted record.
    pub fn unless<T>(
        &mut self,
        signs: &[Sign],
        read: impl FnOnce(&mut Self) -> CallResult<T>,
    ) -> CallResult<Option<T>> {
        if self.shows(signs, false) {
            return Ok(None);
        }
        match read(self) {
            Err(_) if self.shows(signs, true) => Ok(None),
            read => read.map(Some),
        }
    }

    fn shows(&mut self, signs: &[Sign], is_no_answer: bool) -> bool {
        if signs.is_empty() {
            return false;
        }
        let json = self.json.as_mut().ok().and_then(|json| read(json, START_BYTES).ok());
        let node = json.as_deref().and_then(|json| Node::of_bytes(json).ok());
        signs.iter().any(|sign| {
            sign.status.is_none_or(|status| self.status == status)
                && sign.contains.as_ref().is_none_or(|it| is_no_answer && self.start.contains(it))
                && (sign.path.is_none() || node.as_ref().is_some_and(|node| node.shows(sign)))
        })
    }

    pub fn whole<T>(&mut self, visit: impl FnOnce(&Node) -> CallResult<T>) -> CallResult<T> {
        let json = read(self.answer()?, usize::MAX)?;
        visit(&Node::of_bytes(&json).map_err(|why| self.not_json(why))?)
    }

    /// Calls `visit` on each entry of the list at the path `records`, without collecting the
    /// entries. Returns what was at that path, and the reply's JSON without the entries.
    pub fn each(
        &mut self,
        records: &Path,
        visit: impl FnMut(&str),
    ) -> CallResult<(ListShape, String)> {
        let file = self.answer()?;
        // serde_json reads a slice several times as fast as a stream.
        if !file.is_rolled() {
            let json = read(file, usize::MAX)?;
            let json = json.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&json);
            let found = stream::entries(SliceRead::new(json), records.names(), visit);
            return found.map_err(|why| self.not_json(why));
        }
        let mut json = BufReader::with_capacity(START_BYTES, file);
        json.rewind().map_err(temp_file_error)?;
        if json.fill_buf().map_err(temp_file_error)?.starts_with(BYTE_ORDER_MARK) {
            json.consume(BYTE_ORDER_MARK.len());
        }
        stream::entries(IoRead::new(json), records.names(), visit).map_err(|why| self.not_json(why))
    }

    pub fn excerpt(&self) -> &str {
        excerpt(&self.start)
    }

    pub fn status_failure(&self) -> Failure {
        let status = self.status.as_u16();
        Cause::Http(status).with(format!("HTTP {status}: {}", self.excerpt()))
    }

    fn answer(&mut self) -> CallResult<&mut SpooledTempFile> {
        if !self.status.is_success() {
            return Err(self.status_failure());
        }
        self.json.as_mut().map_err(|why| why.clone())
    }

    fn not_json(&mut self, why: serde_json::Error) -> Failure {
        let remedy = match self.excerpt() {
            text if text.starts_with("<?xml") => "; if it is always XML, set `replies.format`",
            text if text.contains(char::REPLACEMENT_CHARACTER) => CHARSET_REMEDY,
            _ => "",
        };
        let near = self.text_near(&why).unwrap_or_else(|| self.excerpt().into());
        format!("the reply is not JSON ({why}){remedy}: {near}").into()
    }

    /// The text around a JSON error, to quote. `None` if the error is near the start of the reply.
    fn text_near(&mut self, error: &serde_json::Error) -> Option<String> {
        let mut json = BufReader::new(self.json.as_mut().ok()?);
        json.rewind().ok()?;
        let line: usize = (1..error.line()).filter_map(|_| json.skip_until(b'\n').ok()).sum();
        let start = (line + error.column()).checked_sub(CONTEXT_BYTES)?;
        json.seek(SeekFrom::Start(start as u64)).ok()?;
        let mut bytes = Vec::new();
        json.take(EXCERPT_BYTES as u64).read_to_end(&mut bytes).ok()?;
        // Start at a `"`, so that the excerpt does not begin in the middle of a secret. Redaction
        // recognizes only whole secrets.
        let quote = bytes.iter().position(|byte| *byte == b'"')?;
        Some(format!("…{}", Charset::UTF_8.decode(&bytes[quote..]).text))
    }
}

fn charset_in(headers: &HeaderMap) -> Option<String> {
    let media: mime::Mime = headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()?;
    Some(media.get_param(mime::CHARSET)?.to_string())
}

fn as_json(
    mut body: SpooledTempFile,
    charset: Charset,
    rules: &Replies,
) -> CallResult<SpooledTempFile> {
    if charset == Charset::UTF_8 && rules.format == Format::Json {
        return Ok(body);
    }
    let bytes = read(&mut body, usize::MAX)?;
    let Decoded { text, charset, first_error } = charset.decode(&bytes);
    if first_error.is_some() {
        return Err(format!("the reply is not {charset}{CHARSET_REMEDY}").into());
    }
    let text = match rules.format {
        Format::Json => text,
        Format::Xml => xml::to_json(&text, &rules.lists)
            .map_err(|why| format!("the reply is not XML ({why})"))?
            .into(),
    };
    let mut json = SpooledTempFile::new(IN_MEMORY_BYTES);
    json.write_all(text.as_bytes()).map_err(temp_file_error)?;
    Ok(json)
}

fn read(file: &mut SpooledTempFile, most_bytes: usize) -> CallResult<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()
        .and_then(|()| file.take(most_bytes as u64).read_to_end(&mut bytes))
        .map_err(temp_file_error)?;
    Ok(bytes)
}

fn temp_file_error(why: io::Error) -> String {
    format!("the reply could not be kept in a temporary file: {why}")
}

fn excerpt(text: &str) -> &str {
    text[..text.floor_char_boundary(EXCERPT_BYTES)].trim()
}
