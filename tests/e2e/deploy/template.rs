//! The templates in `infra/`, with CloudFormation's functions worked out.

use std::{collections::HashMap, path::Path, process::Command, sync::LazyLock};

use crate::support::*;

pub const STACK: &str = "shop";

/// cfn-lint's reader, which knows CloudFormation's YAML tags.
const TO_JSON: &str = "import json, pathlib, sys; from cfnlint.decode import cfn_yaml
json.dump({file.stem: cfn_yaml.load(file) for file in pathlib.Path().glob('*.yaml')}, sys.stdout)";

const NO_VALUE: &str = "AWS::NoValue";

static TEMPLATES: LazyLock<Value> = LazyLock::new(|| read_all(&project("infra")));

fn read_all(folder: &Path) -> Value {
    let python = Command::new("python").args(["-c", TO_JSON]).current_dir(folder).output();
    let output = python.expect("run the tests with `make test`");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub struct Template(pub Value);

impl Template {
    /// `known` has values for parameters, resources and attributes. Any other name stands for
    /// itself, unless it is a parameter with a default. What a condition rules out is left out.
    pub fn new(name: &str, known: &[(&str, &str)]) -> Self {
        Self::resolved(&TEMPLATES[name], known)
    }

    /// One of another folder than `infra/`.
    pub fn within(folder: &Path, name: &str, known: &[(&str, &str)]) -> Self {
        Self::resolved(&read_all(folder)[name], known)
    }

    fn resolved(source: &Value, known: &[(&str, &str)]) -> Self {
        let mut values = HashMap::from([("AWS::StackName".into(), STACK.into())]);
        for (name, parameter) in entries(&source["Parameters"]) {
            values.extend(parameter.get("Default").map(|value| (name.clone(), text(value))));
        }
        values.extend(known.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        Self(Scope { values, conditions: &source["Conditions"] }.resolve(source))
    }

    pub fn application() -> Self {
        Self::new("application", &[])
    }

    /// A nested stack, with the parameters that this one gives it.
    pub fn nested(&self, id: &str) -> Self {
        let stack = self.properties(id);
        let given = Vec::from_iter(entries(&stack["Parameters"]).map(|(k, v)| (k, text(v))));
        let given = Vec::from_iter(given.iter().map(|(k, v)| (k.as_str(), v.as_str())));
        Self::new(text(&stack["Location"]).trim_end_matches(".yaml"), &given)
    }

    pub fn properties(&self, id: &str) -> &Value {
        self.0["Resources"][id].get("Properties").unwrap_or_else(|| panic!("there is no {id}"))
    }

    /// The ids and properties of the resources of a type. There is at least one.
    pub fn all(&self, kind: &str) -> Vec<(&str, &Value)> {
        let found = entries(&self.0["Resources"]).filter(|(_, resource)| resource["Type"] == kind);
        let found = Vec::from_iter(found.map(|(id, it)| (id.as_str(), &it["Properties"])));
        assert!(!found.is_empty(), "there is no {kind}");
        found
    }

    pub fn functions(&self) -> Vec<(&str, &Value)> {
        self.all("AWS::Serverless::Function")
    }

    pub fn environment(&self, id: &str) -> HashMap<String, String> {
        let layers = [&self.0["Globals"]["Function"], self.properties(id)];
        let variables = layers.into_iter().flat_map(|it| entries(&it["Environment"]["Variables"]));
        variables.map(|(name, value)| (name.clone(), text(value))).collect()
    }
}

struct Scope<'a> {
    values: HashMap<String, String>,
    conditions: &'a Value,
}

impl Scope<'_> {
    fn resolve(&self, value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.resolve(item)).collect(),
            Value::Object(_) => {
                let is_wanted =
                    |it: &Value| it["Condition"].as_str().is_none_or(|name| self.holds(name));
                let inner = entries(value).filter(|(_, inner)| is_wanted(inner));
                let inner = inner.map(|(key, inner)| (key.clone(), self.resolve(inner)));
                let inner = Value::from_iter(
                    inner.filter(|(key, inner)| key == "Ref" || inner != NO_VALUE),
                );
                let called = entries(&inner).find_map(|(name, given)| self.call(name, given));
                called.unwrap_or(inner)
            }
            plain => plain.clone(),
        }
    }

    fn call(&self, function: &str, given: &Value) -> Option<Value> {
        let joined = |list: &Value, with: &str| {
            let parts = list.as_array()?.iter().filter(|part| *part != NO_VALUE);
            Some(Vec::from_iter(parts.map(text)).join(with))
        };
        Some(match function {
            "Ref" => json!(self.value(given.as_str()?)),
            "Fn::GetAtt" => json!(self.value(&joined(given, ".")?)),
            "Fn::Join" => json!(joined(&given[1], given[0].as_str()?)?),
            "Fn::Equals" => json!(given[0] == given[1]),
            "Fn::Not" => json!(!self.is_true(&given[0])),
            "Fn::And" => json!(items(given).all(|it| self.is_true(it))),
            "Fn::Or" => json!(items(given).any(|it| self.is_true(it))),
            "Fn::If" => given[if self.holds(given[0].as_str()?) { 1 } else { 2 }].clone(),
            "Fn::Split" => given[1].as_str()?.split(given[0].as_str()?).collect(),
            "Fn::Select" => given[1].get(given[0].as_u64()? as usize)?.clone(),
            "Fn::Sub" => {
                let mut parts = given.as_str()?.split("${");
                let mut filled = parts.next()?.to_owned();
                for (name, rest) in parts.filter_map(|part| part.split_once('}')) {
                    filled.extend([self.value(name), rest]);
                }
                json!(filled)
            }
            _ => return None,
        })
    }

    fn holds(&self, condition: &str) -> bool {
        self.resolve(&self.conditions[condition]) == true
    }

    fn is_true(&self, operand: &Value) -> bool {
        operand["Condition"].as_str().map_or(operand == true, |name| self.holds(name))
    }

    fn value<'a>(&'a self, name: &'a str) -> &'a str {
        self.values.get(name).map_or(name, String::as_str)
    }
}

/// Nothing, unless `object` is one.
pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten().filter(|item| *item != NO_VALUE)
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
