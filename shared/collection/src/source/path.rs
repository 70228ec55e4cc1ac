//! Paths that locate a value in a source's reply, and record keys that are built from such values.

use std::fmt;

use jsonptr::{Pointer, PointerBuf};
use serde::Deserialize;

const KEY_SEPARATOR: char = '|';

/// The location of a value in a reply: field names joined by dots, or a JSON Pointer. The empty
/// path is the value itself. `links[rel=next]` selects the item of `links` whose `rel` is `next`.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Path {
    written: String,
    names: Vec<String>,
}

/// Where a record's key is: one path, or several paths if the key is made of several fields.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct KeyPaths(Vec<KeyField>);

#[derive(Debug)]
struct KeyField {
    path: Path,
    /// True if the path ends with `?` in the definition. A record may then lack this field, and
    /// that part of its key is left empty.
    is_optional: bool,
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let names = if written.starts_with('/') {
            let pointer = Pointer::parse(&written)
                .map_err(|_| "is not a JSON Pointer: `~` is written `~0`, and `/` is `~1`")?;
            pointer.tokens().map(|token| token.decoded().into()).collect()
        } else {
            written.split_terminator('.').flat_map(split_selector).map(String::from).collect()
        };
        Ok(Self { written, names })
    }
}

/// Splits `links[rel=next]` into `links` and `[rel=next]`.
fn split_selector(name: &str) -> Vec<&str> {
    match name.find('[').map(|at| name.split_at(at)) {
        Some((list, item)) if !list.is_empty() && Path::selector(item).is_some() => {
            vec![list, item]
        }
        _ => vec![name],
    }
}

impl Path {
    /// Parses a name such as `[rel=next]` into the field to test and the value that it must have.
    pub fn selector(name: &str) -> Option<(&str, &str)> {
        name.strip_prefix('[')?.strip_suffix(']')?.split_once('=')
    }

    pub fn dotted(names: &[String]) -> String {
        names.join(".").replace(".[", "[")
    }

    pub fn spell(names: &[String]) -> String {
        match names.iter().any(|name| name.contains('.')) {
            true => PointerBuf::from_tokens(names).to_string(),
            false => Self::dotted(names),
        }
    }

    pub fn is_suffix_of<'a>(&self, names: impl DoubleEndedIterator<Item = &'a String>) -> bool {
        self.names.iter().rev().eq(names.rev().take(self.names.len()))
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.written)
    }
}

impl TryFrom<toml::Value> for KeyPaths {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let (paths, has_several) = match value {
            toml::Value::Array(paths) if !paths.is_empty() => (paths.clone(), paths.len() > 1),
            one => (vec![one], false),
        };
        let field = |value: toml::Value| {
            let written = value.as_str().ok_or("must be a path, or a list of paths")?;
            let optional = written.strip_suffix('?').filter(|_| has_several);
            let path = Path::try_from(optional.unwrap_or(written).to_owned())?;
            Ok(KeyField { path, is_optional: optional.is_some() })
        };
        paths.into_iter().map(field).collect::<Result<_, _>>().map(Self)
    }
}

impl KeyPaths {
    pub fn fields(&self) -> usize {
        self.0.len()
    }

    /// Builds a record's key by joining its fields with `|`. A `|` inside a field is escaped, so
    /// that the fields `a|b`, `c` and the fields `a`, `b|c` give different keys.
    pub fn key(&self, field: impl Fn(&Path) -> Option<String>) -> Option<String> {
        if let [only] = &self.0[..] {
            return field(&only.path);
        }
        let fields = self.0.iter().map(|KeyField { path, is_optional }| {
            field(path).map(|text| escaped(&text)).or(is_optional.then(String::new))
        });
        let fields: Vec<_> = fields.collect::<Option<_>>()?;
        fields.iter().any(|it| !it.is_empty()).then(|| fields.join(&KEY_SEPARATOR.to_string()))
    }
}

fn escaped(field: &str) -> String {
    field.replace('%', "%25").replace(KEY_SEPARATOR, "%7C")
}

/// Builds the key under which a child record is stored: `parent|child`.
pub(crate) fn child_key(parent: &str, child: &str) -> String {
    format!("{}{KEY_SEPARATOR}{child}", escaped(parent))
}

pub(crate) fn parent_of(child_key: &str) -> String {
    key_field(child_key, 0)
}

/// Returns one field of a key that has several. For example, index 1 of `BUSAN|7` is `7`.
pub(super) fn key_field(key: &str, index: usize) -> String {
    let field = key.split(KEY_SEPARATOR).nth(index).unwrap_or_default();
    field.replace("%7C", "|").replace("%25", "%")
}

impl fmt::Display for KeyPaths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|it| it.path.to_string())).join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_dotted_or_a_pointer() {
        for (written, names) in [
            ("", &[][..]),
            ("paging.cursor", &["paging", "cursor"]),
            ("/@odata.nextLink", &["@odata.nextLink"]),
            ("/a~1b/c~0d/0", &["a/b", "c~d", "0"]),
        ] {
            assert_eq!(Path::try_from(written.to_owned()).unwrap().names(), names);
        }
        assert!(Path::try_from("/a~b".to_owned()).is_err());
    }

    #[test]
    fn the_fields_of_a_key_can_be_told_apart_again() {
        let paths = KeyPaths::try_from(toml::Value::from(vec!["0", "1"])).unwrap();
        for (fields, expected) in [
            (["BUSAN", "7"], "BUSAN|7"),
            (["a|b", "c"], "a%7Cb|c"),
            (["a", "b|c"], "a|b%7Cc"),
            (["%7C", "%"], "%257C|%25"),
        ] {
            let field = |path: &Path| Some(fields[path.written.parse::<usize>().ok()?].into());
            assert_eq!(paths.key(field).unwrap(), expected);
            assert_eq!([0, 1].map(|index| key_field(expected, index)), fields);
        }
    }
}
