//! A reply's JSON, read in place. Whatever is not plainly an answer is an error, never an empty one.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserializer,
    de::{SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::Called;
use crate::collection::source::{Path, Success};

/// More than a row keeps, so that a secret is still whole when it is redacted.
const EXCERPT_BYTES: usize = 8192;

/// A value whose members have been found, but not parsed: a listing may hold a million entries.
pub(super) struct Node<'a> {
    whole: &'a str,
    members: Members<'a>,
}

type Members<'a> = BTreeMap<String, &'a RawValue>;

impl<'a> Node<'a> {
    pub fn of_body(body: &'a [u8], success: Option<&Success>) -> Called<Self> {
        let garbled =
            |why: &dyn fmt::Display| format!("the reply is not JSON ({why}): {}", excerpt(body));
        let text = str::from_utf8(body).map_err(|why| garbled(&why))?;
        let node =
            Self::new(text.trim_start_matches('\u{feff}').trim()).map_err(|why| garbled(&why))?;
        if let Some(test) = success {
            node.check(test, test.required)?;
        }
        Ok(node)
    }

    pub fn new(whole: &'a str) -> serde_json::Result<Self> {
        let members = match whole.starts_with('{') {
            true => serde_json::from_str(whole)?,
            false => serde_json::from_str::<&RawValue>(whole).map(|_| Members::new())?,
        };
        Ok(Self { whole, members })
    }

    /// The JSON text at `path`, unless it is missing or null.
    pub fn text(&self, path: &Path) -> Option<&'a str> {
        let mut names = path.names();
        let first =
            names.next().map_or(Some(self.whole), |name| Some(self.members.get(name)?.get()));
        let found = names.try_fold(first?, |text, name| {
            Some(serde_json::from_str::<Members>(text).ok()?.get(name)?.get())
        });
        found.filter(|text| *text != "null")
    }

    pub fn value(&self, path: &Path) -> Option<Value> {
        serde_json::from_str(self.text(path)?).ok()
    }

    pub fn count(&self, path: Option<&Path>) -> Option<usize> {
        scalar(&self.value(path?)?)?.parse().ok()
    }

    pub fn check(&self, test: &Success, required: bool) -> Called<()> {
        match self.value(&test.path) {
            None if !required => Ok(()),
            Some(found) if scalar(&found) == scalar(&test.equals) => Ok(()),
            _ => {
                let message = test.message.as_ref().and_then(|path| scalar(&self.value(path)?));
                let message = message.unwrap_or_else(|| excerpt(self.whole.as_bytes()));
                Err(format!("the source reports an error: {message}"))
            }
        }
    }

    /// Visits the entries at `records`. One object counts as a list of one.
    pub fn each(
        &self,
        records: &Path,
        count: Option<&Path>,
        mut visit: impl FnMut(&'a str),
    ) -> Called<()> {
        match self.text(records) {
            Some(list) if list.starts_with('[') => serde_json::Deserializer::from_str(list)
                .deserialize_seq(Each(visit))
                .map_err(|why| why.to_string()),
            None | Some("{}" | r#""""#) if self.count(count) == Some(0) => Ok(()),
            Some(one) if one.starts_with('{') => {
                visit(one);
                Ok(())
            }
            _ => Err(format!(
                "the reply has no list at {records}: {}",
                excerpt(self.whole.as_bytes())
            )),
        }
    }
}

struct Each<F>(F);

impl<'a, F: FnMut(&'a str)> Visitor<'a> for Each<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(entry) = list.next_element::<&RawValue>()? {
            self.0(entry.get());
        }
        Ok(())
    }
}

/// Sources send numbers as strings and strings padded, so scalars are compared as trimmed text.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(super) fn excerpt(body: &[u8]) -> String {
    String::from_utf8_lossy(&body[..body.len().min(EXCERPT_BYTES)]).trim().into()
}
