//! Converts XML to JSON. Every value stays text, so `007` keeps its zeros. An attribute becomes the
//! field `@name`, and an element that repeats becomes a list. If an element has attributes or child
//! elements as well as text, the text goes in the field `#text`.
//!
//! XML with a `<!DOCTYPE>` is refused, so no custom entity is ever expanded or fetched.

use std::{
    collections::{BTreeMap, BTreeSet},
    error::Error,
};

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_predefined_entity,
    events::{BytesStart, Event},
};
use serde_json::Value;

use super::MAX_DEPTH;
use crate::source::Path;

/// The largest XML reply. Converting it takes several times this much memory.
const MAX_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default)]
struct Element {
    name: String,
    /// This element's attributes and child elements as JSON, grouped by name.
    members: BTreeMap<String, Vec<String>>,
    text: String,
    /// The names of the child elements that become a list even if they occur only once.
    lists: BTreeSet<String>,
}

pub(super) fn declared_charset(start: &[u8]) -> Option<String> {
    match Reader::from_reader(start).read_event().ok()? {
        Event::Decl(declaration) => Some(declaration.encoding()?.ok()?.into()),
        _ => None,
    }
}

/// Converts XML to JSON. An element whose path ends with one of `lists` always becomes a list.
pub(super) fn to_json(xml: &str, lists: &[Path]) -> Result<String, Box<dyn Error>> {
    if xml.len() > MAX_BYTES {
        return Err("it is over the limit of 16 MB".into());
    }
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut current, mut around) = (Element::default(), Vec::<Element>::new());
    loop {
        match reader.read_event()? {
            Event::Start(_) if around.len() == MAX_DEPTH => {
                return Err(format!("it nests over {MAX_DEPTH} deep").into());
            }
            Event::Start(tag) => around.push(std::mem::replace(&mut current, Element::new(&tag)?)),
            Event::End(_) => {
                let parent = around.pop().ok_or("an element ends that never began")?;
                let ended = std::mem::replace(&mut current, parent);
                let names = || around.iter().chain([&current, &ended]).map(|it| &it.name);
                if lists.iter().any(|list| list.is_suffix_of(names())) {
                    current.lists.insert(ended.name.clone());
                }
                current.members.entry(ended.name.clone()).or_default().push(ended.into_json());
            }
            Event::Text(text) => current.text += &text.xml10_content(),
            Event::CData(text) => current.text += &text.xml10_content(),
            Event::GeneralRef(entity) => match entity.resolve_char_ref()? {
                Some(character) => current.text.push(character),
                None => {
                    let known = resolve_predefined_entity(&entity.xml10_content());
                    current.text += known.ok_or("it uses an entity that XML does not define")?;
                }
            },
            Event::DocType(_) => return Err("it has a document type, which is not read".into()),
            Event::Eof if !around.is_empty() => return Err("it is cut off".into()),
            Event::Eof if current.members.is_empty() => return Err("it has no element".into()),
            Event::Eof => return Ok(current.into_json()),
            Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
        }
    }
}

impl Element {
    fn new(tag: &BytesStart) -> quick_xml::Result<Self> {
        let mut element = Self { name: tag.name().0.into(), ..Self::default() };
        // Skip the reader's check for repeated attributes, which takes quadratic time.
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            if attribute.key.as_namespace_binding().is_none() {
                let value = quoted(attribute.normalized_value(XmlVersion::Implicit1_0)?.into());
                element.members.entry(format!("@{}", attribute.key.0)).or_default().push(value);
            }
        }
        Ok(element)
    }

    fn into_json(mut self) -> String {
        if self.members.is_empty() {
            return quoted(self.text);
        }
        if !self.text.trim().is_empty() {
            self.members.insert("#text".into(), vec![quoted(self.text)]);
        }
        let members = self.members.into_iter().map(|(name, values)| match &values[..] {
            [only] if !self.lists.contains(&name) => format!("{}:{only}", quoted(name)),
            _ => format!("{}:[{}]", quoted(name), values.join(",")),
        });
        format!("{{{}}}", Vec::from_iter(members).join(","))
    }
}

fn quoted(text: String) -> String {
    Value::String(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_stays_text() {
        for (xml, json) in [
            ("<a>007</a>", r#"{"a":"007"}"#),
            ("<?xml version='1.0'?>\n<a>\n <b>1</b>\n <b/>\n</a>\n", r#"{"a":{"b":["1",""]}}"#),
            ("<a id='1 &amp; 2' xmlns='urn:x'>x</a>", r##"{"a":{"#text":"x","@id":"1 & 2"}}"##),
            ("<a>&lt;&#xAC00; <![CDATA[\"&\"]]><!-- no --></a>", r#"{"a":"<가 \"&\""}"#),
        ] {
            assert_eq!(to_json(xml, &[]).unwrap(), json);
        }
    }

    #[test]
    fn what_could_expand_or_is_not_whole_is_refused() {
        for (xml, why) in [
            ("<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>", "document type"),
            ("<a>&b;</a>", "entity"),
            (&"<a>".repeat(101), "nests over 100"),
            (&"x".repeat(MAX_BYTES + 1), "over the limit"),
            ("<a><b>1</b>", "cut off"),
            ("<a></b>", "ill-formed"),
            ("{}", "no element"),
        ] {
            let refusal = to_json(xml, &[]).unwrap_err().to_string();
            assert!(refusal.contains(why), "{refusal}");
        }
    }

    #[test]
    fn the_declared_charset_is_read_before_the_text_is() {
        let xml = b"<?xml version=\"1.0\" encoding=\"EUC-KR\"?><a>\xb0\xa1</a>";
        assert_eq!(declared_charset(xml).as_deref(), Some("EUC-KR"));
    }
}
