//! Settings, read from the environment and from secrets. An error about a setting must never
//! include a secret.

use std::{collections::HashMap, fmt::Display, str::FromStr, sync::Arc};

use chrono_tz::Tz;
use secrecy::SecretString;
use url::Url;

pub use crate::errors::bad_setting;
use crate::{Error, Result, aws, error::Case, errors, http};

#[derive(Clone, Default, PartialEq)]
pub struct Settings(Arc<HashMap<String, String>>);

/// A part of Makegood that a deployment can leave out: collection or money.
#[derive(Clone, Copy, PartialEq)]
pub enum Area {
    Collection,
    Money,
}

impl FromStr for Area {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word.to_ascii_lowercase().as_str() {
            "collection" => Ok(Self::Collection),
            "money" => Ok(Self::Money),
            _ => Err("expected collection or money"),
        }
    }
}

impl Settings {
    /// Loads the JSON secrets that `SECRETS_ARN` lists, and then the environment, which overrides
    /// them.
    pub async fn load() -> Result<Self> {
        let environment = Self::from_iter(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }));
        let mut settings = Self::default();
        for arn in environment.list("SECRETS_ARN") {
            settings = settings.with(aws::secret("SECRETS_ARN", &arn).await?.0.iter());
        }
        Ok(settings.with(environment.0.iter()))
    }

    /// Returns a copy in which `more` overrides the existing values.
    pub fn with<N, V>(&self, more: impl IntoIterator<Item = (N, V)>) -> Self
    where
        N: Into<String>,
        V: Into<String>,
    {
        let mut values = HashMap::clone(&self.0);
        let more = more.into_iter().map(|(name, value)| (name.into(), value.into()));
        // Blank means unset, because CloudFormation passes an unused parameter as "".
        values.extend(more.filter(|(_, value): &(String, String)| !value.trim().is_empty()));
        Self(Arc::new(values))
    }

    pub fn optional(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    pub fn has_any(&self, prefix: &str) -> bool {
        self.0.keys().any(|name| name.starts_with(prefix))
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.optional(name).ok_or_else(|| errors::unset_setting(name).in_case(Case::UnsetSetting))
    }

    pub fn secret(&self, name: &str) -> Result<SecretString> {
        self.required(name).map(SecretString::from)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.optional(name).map(str::parse).transpose();
        parsed.map_err(|error| bad_setting(name, format!("is not valid: {error}")))
    }

    /// A comma-separated list; empty when unset.
    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.optional(name).unwrap_or_default().split(',').map(str::trim);
        items.filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// Reads a URL that is safe to send credentials to: `https`, or plain `http` on loopback.
    pub fn url(&self, name: &str, default: Option<&str>) -> Result<Url> {
        let text = self.required(name).or_else(|unset| default.ok_or(unset))?;
        http::secure_url(text).map_err(|why| bad_setting(name, why))
    }

    /// Returns the area that the `LEAVE_OUT` setting turns off, if any.
    pub fn left_out(&self) -> Result<Option<Area>> {
        self.parsed("LEAVE_OUT")
    }

    /// The time zone for dates that people enter or see, such as a report's first and last day.
    pub fn zone(&self) -> Result<Tz> {
        Ok(self.parsed("TIME_ZONE")?.unwrap_or(chrono_tz::Asia::Seoul))
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(values: I) -> Self {
        Self::default().with(values)
    }
}

impl Error {
    /// True if this error says that a setting is missing, rather than that its value is wrong.
    pub fn is_unset_setting(&self) -> bool {
        self.case == Some(Case::UnsetSetting)
    }
}
