//! Streams a list reply's entries one at a time, so that they need not all be in memory.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, de::Read, value::RawValue};

/// What a reply holds where its entries should be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::upstream) enum ListShape {
    /// A list, or one object, which counts as a list of one.
    Entries,
    /// `null`, `""` or `{}` at the path or at one of its parents. It may mean no data, or an error.
    Blank,
    Nothing,
}

/// Calls `visit` on each entry at `path`. Returns the shape of the value at `path`, and the reply's
/// JSON with `null` in place of its entries.
pub(super) fn entries<'de>(
    json: impl Read<'de>,
    path: &[String],
    mut visit: impl FnMut(&str),
) -> serde_json::Result<(ListShape, String)> {
    let mut json = serde_json::Deserializer::new(json);
    let (held, rest) =
        PathVisitor { path, is_root: true, visit: &mut visit }.deserialize(&mut json)?;
    json.end()?;
    Ok((if rest == "null" && held == ListShape::Blank { ListShape::Nothing } else { held }, rest))
}

struct PathVisitor<'a> {
    path: &'a [String],
    is_root: bool,
    visit: &'a mut dyn FnMut(&str),
}

/// The shape of what was found at the end of the path, and the visited JSON with `null` in place of
/// its entries. For the path `d`, `{"d":[1],"n":1}` gives `Entries` and `{"d":null,"n":1}`.
type Found = (ListShape, String);

impl<'de> DeserializeSeed<'de> for PathVisitor<'_> {
    type Value = Found;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Found, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for PathVisitor<'_> {
    type Value = Found;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Found, A::Error> {
        let (mut held, mut members) = (ListShape::Nothing, Vec::new());
        while let Some(name) = map.next_key::<String>()? {
            let text;
            match self.path {
                [next, path @ ..] if *next == name => {
                    (held, text) = map.next_value_seed(PathVisitor {
                        path,
                        is_root: false,
                        visit: self.visit,
                    })?;
                }
                _ => text = map.next_value::<Box<RawValue>>()?.to_string(),
            }
            members.push(format!("{}:{text}", Value::String(name)));
        }
        let object = format!("{{{}}}", members.join(","));
        if members.is_empty() {
            held = ListShape::Blank;
        } else if self.path.is_empty() {
            (self.visit)(&object);
            // If the whole reply is this one object, it may be an error message instead of a
            // record. So it is also returned, for the caller to check.
            return Ok((ListShape::Entries, if self.is_root { object } else { "null".into() }));
        }
        Ok((held, object))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Found, A::Error> {
        let [next, path @ ..] = self.path else {
            while let Some(entry) = list.next_element::<Box<RawValue>>()? {
                (self.visit)(entry.get());
            }
            return Ok((ListShape::Entries, "null".into()));
        };
        let (mut held, mut items) = (ListShape::Nothing, Vec::new());
        loop {
            let item = if next.parse() == Ok(items.len()) {
                let found = list.next_element_seed(PathVisitor {
                    path,
                    is_root: false,
                    visit: self.visit,
                })?;
                found.inspect(|found| held = found.0).map(|found| found.1)
            } else {
                list.next_element::<Box<RawValue>>()?.map(|item| item.to_string())
            };
            let Some(item) = item else { return Ok((held, format!("[{}]", items.join(",")))) };
            items.push(item);
        }
    }

    fn visit_unit<E>(self) -> Result<Found, E> {
        Ok((ListShape::Blank, "null".into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Found, E> {
        let held = if text.trim().is_empty() { ListShape::Blank } else { ListShape::Nothing };
        Ok((held, Value::from(text).to_string()))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Found, E> {
        Ok((ListShape::Nothing, value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Found, E> {
        Ok((ListShape::Nothing, value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Found, E> {
        Ok((ListShape::Nothing, value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Found, E> {
        Ok((ListShape::Nothing, value.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::{ListShape::*, *};

    #[test]
    fn entries_are_visited_and_the_rest_is_kept() {
        for (json, path, visited, held, rest) in [
            (r#"[{"a": 1}, 2]"#, "", r#"{"a": 1};2;"#, Entries, "null"),
            (r#"{"d":[1],"n":1.10}"#, "d", "1;", Entries, r#"{"d":null,"n":1.10}"#),
            (r#"{"d":{"a":1}}"#, "d", r#"{"a":1};"#, Entries, r#"{"d":null}"#),
            (r#"[{"n":1},[7]]"#, "1", "7;", Entries, r#"[{"n":1},null]"#),
            (r#"{"d":""}"#, "d.item", "", Blank, r#"{"d":""}"#),
            (r#"{"d":" "}"#, "d.item", "", Blank, r#"{"d":" "}"#),
            (r#"{"d":null}"#, "d", "", Blank, r#"{"d":null}"#),
            (r#"{"d":"none"}"#, "d", "", Nothing, r#"{"d":"none"}"#),
            (r#"{"e":[1]}"#, "d", "", Nothing, r#"{"e":[1]}"#),
            ("null", "d", "", Nothing, "null"),
        ] {
            let path = Vec::from_iter(path.split_terminator('.').map(String::from));
            let mut seen = String::new();
            let found =
                entries(serde_json::de::StrRead::new(json), &path, |it| seen += &format!("{it};"))
                    .unwrap();
            assert_eq!((&*seen, found.0, &*found.1), (visited, held, rest), "{json}");
        }
    }
}
