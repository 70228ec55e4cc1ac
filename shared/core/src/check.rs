//! The result of one check by `makegood doctor`.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    /// The feature is not configured or has not run yet, or the check was inconclusive.
    Warning,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub outcome: Outcome,
    /// What the check found. It never contains a secret.
    pub detail: String,
    /// How to fix the problem. `None` if the check passed.
    pub advice: Option<String>,
}

impl Check {
    pub fn ok(name: &str, detail: impl Display) -> Self {
        Self { name: name.into(), outcome: Outcome::Ok, detail: detail.to_string(), advice: None }
    }

    pub fn warning(name: &str, detail: impl Display, advice: &str) -> Self {
        Self { outcome: Outcome::Warning, advice: Some(advice.into()), ..Self::ok(name, detail) }
    }

    pub fn failed(name: &str, detail: impl Display, advice: &str) -> Self {
        Self { outcome: Outcome::Failed, ..Self::warning(name, detail, advice) }
    }
}
