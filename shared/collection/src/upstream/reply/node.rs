//! Reads values out of JSON text without rewriting it, so numbers and records stay exactly as sent.

use serde_json::{Value, value::RawValue};

use super::{excerpt, members::Members};
use crate::{
    cause::Cause,
    source::{KeyPaths, Path, Sign, Success},
    upstream::CallResult,
};

/// The most digits that a float holds exactly. A longer number is kept as text.
const FLOAT_DIGITS: usize = 15;

/// A JSON value as text. If it is an object, its fields have been located, but not parsed.
pub(in crate::upstream) struct Node<'a> {
    pub whole: &'a str,
    members: Members<'a>,
}

impl<'a> Node<'a> {
    pub fn of_bytes(json: &'a [u8]) -> serde_json::Result<Self> {
        let text = str::from_utf8(json).map_err(serde::de::Error::custom)?;
        Self::new(text.trim_start_matches('\u{feff}').trim())
    }

    pub fn new(whole: &'a str) -> serde_json::Result<Self> {
        let members = match whole.starts_with('{') {
            true => serde_json::from_str(whole)?,
            false => serde_json::from_str::<&RawValue>(whole).map(|_| Members::default())?,
        };
        Ok(Self { whole, members })
    }

    /// The JSON text at `path`, even if it is `null`.
    pub fn written(&self, path: &Path) -> Option<&'a str> {
        let (start, names) = match path.names() {
            [first, rest @ ..] if !self.members.is_empty() => {
                (self.members.get(first)?.get(), rest)
            }
            names => (self.whole, names),
        };
        names.iter().try_fold(start, |text, name| {
            if let Some((member, wanted)) = Path::selector(name) {
                return select(text, member, wanted);
            }
            let inner = if text.starts_with('[') {
                *serde_json::from_str::<Vec<&RawValue>>(text)
                    .ok()?
                    .get(name.parse::<usize>().ok()?)?
            } else {
                serde_json::from_str::<Members>(text).ok()?.get(name)?
            };
            Some(inner.get())
        })
    }

    /// The JSON text at `path`, unless it is missing or null.
    pub fn text(&self, path: &Path) -> Option<&'a str> {
        self.written(path).filter(|text| *text != "null")
    }

    /// Parses this object, with null in place of the value at the path `names`. Returns null if the
    /// path is empty.
    pub fn without(&self, names: &[String]) -> Value {
        let Some((first, rest)) = names.split_first() else { return Value::Null };
        let members = self.members.iter().map(|(name, json)| match name == first {
            true if rest.is_empty() => (name, Value::Null),
            true => (name, Self::new(json.get()).map_or(Value::Null, |it| it.without(rest))),
            false => (name, serde_json::from_str(json.get()).unwrap_or_default()),
        });
        members.collect()
    }

    pub fn scalar(&self, path: &Path) -> Option<String> {
        scalar(self.text(path)?)
    }

    pub fn key(&self, paths: &KeyPaths) -> Option<String> {
        paths.key(|path| self.scalar(path))
    }

    pub fn count(&self, path: Option<&Path>) -> Option<u64> {
        self.scalar(path?)?.parse().ok()
    }

    pub fn shows(&self, sign: &Sign) -> bool {
        let test = sign.path.as_ref().zip(sign.equals.as_ref());
        test.is_some_and(|(path, expected)| self.has(path, expected))
    }

    /// Whether the value at `path` equals `expected` or, if that is a list, any of its values.
    fn has(&self, path: &Path, expected: &Value) -> bool {
        let choices = expected.as_array().map_or(std::slice::from_ref(expected), Vec::as_slice);
        let found = self.text(path).map(scalar);
        found.is_some_and(|found| choices.iter().any(|it| scalar(&it.to_string()) == found))
    }

    pub fn check(&self, test: &Success, required: bool) -> CallResult<()> {
        if self.has(&test.path, &test.equals) || !required && self.text(&test.path).is_none() {
            return Ok(());
        }
        let message = test.message.as_ref().and_then(|path| self.scalar(path));
        let message = message.as_deref().unwrap_or(excerpt(self.whole));
        Err(Cause::SourceError.with(format!("the source reports an error: {message}")))
    }

    /// Returns the JSON text of each entry in the list at the path `records`. A single object there
    /// counts as a list of one entry.
    pub fn entries(&self, records: &Path, count: Option<&Path>) -> CallResult<Vec<&'a str>> {
        match self.text(records) {
            Some(list) if list.starts_with('[') => serde_json::from_str::<Vec<&RawValue>>(list)
                .map(|entries| entries.into_iter().map(RawValue::get).collect())
                .map_err(|why| why.to_string().into()),
            None | Some("{}" | r#""""#) if self.count(count) == Some(0) => Ok(Vec::new()),
            Some(one) if one.starts_with('{') => Ok(vec![one]),
            _ => Err(format!("the reply has no list at {records}: {}", excerpt(self.whole)).into()),
        }
    }
}

/// Returns the first item of the JSON `list` whose field `member` equals `wanted`. A single object
/// counts as a list of one item.
fn select<'a>(list: &'a str, member: &str, wanted: &str) -> Option<&'a str> {
    let items = serde_json::from_str::<Vec<&RawValue>>(list);
    let items = items.map_or(vec![list], |items| items.into_iter().map(RawValue::get).collect());
    let value = |item| scalar(serde_json::from_str::<Members>(item).ok()?.get(member)?.get());
    items.into_iter().find(|item| value(*item).as_deref() == Some(wanted))
}

/// A JSON string, number or boolean as trimmed text. Values are compared in this form, because
/// sources send numbers as strings, and pad strings with spaces.
pub(in crate::upstream) fn scalar(json: &str) -> Option<String> {
    let is_number = json.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    let digits = json.bytes().filter(u8::is_ascii_digit).count();
    if is_number && digits > FLOAT_DIGITS {
        return Some(json.into());
    }
    match serde_json::from_str(json).ok()? {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        value @ (Value::Number(_) | Value::Bool(_)) => Some(value.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scalar_keeps_every_digit() {
        for (json, text) in [
            ("123456789012345678901234", Some("123456789012345678901234")),
            ("-0.12345678901234567891", Some("-0.12345678901234567891")),
            ("7", Some("7")),
            ("1.50", Some("1.5")),
            (r#"" 007 ""#, Some("007")),
            ("true", Some("true")),
            (r#"" ""#, None),
            ("[1]", None),
        ] {
            assert_eq!(scalar(json).as_deref(), text, "{json}");
        }
    }
}
