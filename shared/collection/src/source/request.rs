//! The template of a request to a source: a path, a query, and optionally a JSON body.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::template::{Template, Values};

#[derive(Clone, Copy)]
pub(crate) struct RequestTemplate<'a> {
    pub path: &'a Template,
    pub query: &'a BTreeMap<String, Template>,
    /// The JSON body. If there is one, the call is a POST.
    pub body: Option<&'a BodyTemplate>,
}

/// A JSON body in which every string is a template.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) enum BodyTemplate {
    Text(Template),
    List(Vec<Self>),
    Table(BTreeMap<String, Self>),
    Fixed(Value),
}

impl<'a> RequestTemplate<'a> {
    /// Every template in the request, each with the name of its field in the definition.
    pub fn templates(self) -> Vec<(String, &'a Template)> {
        let query = self.query.iter().map(|(name, template)| (format!("query.{name}"), template));
        let body = self.body.into_iter().flat_map(BodyTemplate::templates);
        let body = body.map(|template| ("body".into(), template));
        query.chain([("path".into(), self.path)]).chain(body).collect()
    }
}

impl TryFrom<Value> for BodyTemplate {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => text.try_into().map(Self::Text),
            Value::Array(items) => {
                items.into_iter().map(Self::try_from).collect::<Result<_, _>>().map(Self::List)
            }
            Value::Object(members) => {
                let members = members.into_iter().map(|(name, it)| Ok((name, it.try_into()?)));
                members.collect::<Result<_, _>>().map(Self::Table)
            }
            fixed => Ok(Self::Fixed(fixed)),
        }
    }
}

impl BodyTemplate {
    fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Text(template) => vec![template],
            Self::List(items) => items.iter().flat_map(Self::templates).collect(),
            Self::Table(members) => members.values().flat_map(Self::templates).collect(),
            Self::Fixed(_) => Vec::new(),
        }
    }

    /// Whether the path `names` leads to a JSON object, so that paging can set a field in it.
    pub fn has_table(&self, names: &[String]) -> bool {
        match (self, names) {
            (Self::Table(_), []) => true,
            (Self::Table(members), [name, rest @ ..]) => {
                members.get(name).is_some_and(|member| member.has_table(rest))
            }
            _ => false,
        }
    }

    pub fn render(&self, values: Values) -> Value {
        match self {
            Self::Text(template) => template.render_json(values),
            Self::List(items) => items.iter().map(|item| item.render(values)).collect(),
            Self::Table(members) => members
                .iter()
                .map(|(name, member)| (name.as_str(), member.render(values)))
                .collect(),
            Self::Fixed(value) => value.clone(),
        }
    }
}
