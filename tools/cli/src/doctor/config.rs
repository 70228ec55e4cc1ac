//! The parts of `deploy.toml` that the checks need. `make deploy` checks the rest.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer, de::Error};

#[derive(Deserialize)]
pub struct Config {
    pub name: String,
    pub region: String,
    /// The only account that may be deployed to.
    #[serde(default, deserialize_with = "text")]
    pub account: String,
    pub foundation: Option<Foundation>,
    #[serde(default)]
    application: Ceilings,
}

/// The defaults are the template's.
#[derive(Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Foundation {
    pub database_class: String,
    #[serde(deserialize_with = "number")]
    pub backup_days: i64,
    #[serde(deserialize_with = "text")]
    pub multi_az: String,
}

/// The reserved concurrency of each API function. 0 means no limit.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Ceilings {
    #[serde(rename = "VerifyConcurrency", deserialize_with = "number")]
    pub verify: i64,
    #[serde(rename = "AdminConcurrency", deserialize_with = "number")]
    pub admin: i64,
}

impl Default for Foundation {
    fn default() -> Self {
        Self { database_class: "db.t4g.small".into(), backup_days: 14, multi_az: "false".into() }
    }
}

impl Config {
    pub fn read(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file).with_context(|| {
            format!("cannot read {}; start from infra/deploy.example.toml", file.display())
        })?;
        let config: Self = toml::from_str(&text).with_context(|| file.display().to_string())?;
        // Both values are used in URLs.
        for (what, word) in [("name", &config.name), ("region", &config.region)] {
            let fits = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
            ensure!(
                !word.is_empty() && word.chars().all(fits),
                "{}: {what} must be small letters, digits and hyphens",
                file.display()
            );
        }
        Ok(config)
    }

    pub fn ceilings(&self) -> Ceilings {
        self.application
    }
}

/// CloudFormation takes every parameter as text, so the file may quote any.
fn text<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(match toml::Value::deserialize(from)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    })
}

fn number<'de, D: Deserializer<'de>>(from: D) -> Result<i64, D::Error> {
    let number = text(from)?.parse::<u32>();
    number.map(i64::from).map_err(|_| D::Error::custom("expected a whole number"))
}
