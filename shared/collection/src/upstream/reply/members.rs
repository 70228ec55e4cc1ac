//! Serde visitors that find a JSON object's fields and measure a value's nesting depth. They run on
//! every record, so they avoid copying its text.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

/// The members (fields) of a JSON object: each name, with its value as unparsed JSON text.
#[derive(Default)]
pub(super) struct Members<'a>(Vec<(Name<'a>, &'a RawValue)>);

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// A value's nesting depth. Measuring it also validates every string and number.
pub(in crate::upstream) struct Depth(pub usize);

impl<'a> Members<'a> {
    /// Finds a member by name. If the name occurs twice the later one wins, as it does in MySQL.
    pub fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0.iter().rev().find(|(found, _)| found.0 == name).map(|(_, value)| *value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.0.iter().map(|(name, value)| (&*name.0, *value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Depth {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self(1))
    }
}

macro_rules! scalars {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Depth {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Self(_), Self(inner))) = map.next_entry()? {
            self.0 = self.0.max(1 + inner);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(Self(inner)) = list.next_element()? {
            self.0 = self.0.max(1 + inner);
        }
        Ok(self)
    }

    scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_is_found_however_its_name_is_escaped() {
        let members: Members = serde_json::from_str(r#"{"a":1,"\u0061":[2],"b":3}"#).unwrap();
        let found = ["a", "b", "c"].map(|name| members.get(name).map(RawValue::get));
        assert_eq!(found, [Some("[2]"), Some("3"), None]);
    }

    #[test]
    fn depth_is_counted_and_what_mysql_cannot_query_is_refused() {
        for (json, depth) in [
            ("7", Some(1)),
            ("{}", Some(1)),
            (r#"{"a":[null,{"b":1.5}],"c":true}"#, Some(4)),
            (r#"["\ud800"]"#, None),
            (r#"{"\ud800":1}"#, None),
            ("[1e999]", None),
        ] {
            assert_eq!(serde_json::from_str(json).ok().map(|Depth(it)| it), depth, "{json}");
        }
    }
}
