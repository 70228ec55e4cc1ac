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
    application: Application,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Application {
    #[serde(deserialize_with = "number")]
    verify_concurrency: i64,
    #[serde(deserialize_with = "number")]
    admin_concurrency: i64,
    leave_out: String,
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
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Ceilings {
    pub verify: i64,
    pub admin: i64,
    lacks_verify: bool,
}

impl Ceilings {
    pub fn new(verify: i64, admin: i64, leave_out: &str) -> Self {
        let lacks_verify = leave_out == "money";
        Self { verify: if lacks_verify { 0 } else { verify }, admin, lacks_verify }
    }

    /// True if a function that the deployment has can run any number of copies.
    pub fn is_unbounded(self) -> bool {
        self.admin == 0 || self.verify == 0 && !self.lacks_verify
    }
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
        let Application { verify_concurrency, admin_concurrency, leave_out } = &self.application;
        Ceilings::new(*verify_concurrency, *admin_concurrency, leave_out)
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
