//! What a function can try only from where it runs: with its own role, network and settings.
//!
//! It is safe on production. It moves no money and stores no record; its one write is the arrival
//! of its own event.

mod bus;
mod database;
mod outside;
pub mod schedules;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::bus::{PROBE, receive_probe};
use crate::{Db, Settings, check::Check};

/// The payload that asks any function to examine itself.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub doctor: Terms,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// For the event to arrive.
    pub wait_seconds: Option<u8>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub checks: Vec<Check>,
    pub max_connections: Option<i64>,
    /// The seconds since each piece of scheduled work last finished.
    pub last_runs: Option<BTreeMap<String, i64>>,
    /// Set by `migrate`. `make deploy` reads it to name its snapshot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cutover_unfinished: bool,
}

/// Each function calls the parts that concern it, so that it links no others.
pub struct Exam {
    pub settings: Settings,
    terms: Terms,
    /// A new connection, which proves more than a warm one. `None` where that has failed.
    pub db: Option<Db>,
    pub report: Report,
}

impl Exam {
    /// Tries what every function needs: its secrets and the database.
    pub async fn begin(settings: &Settings, terms: Terms) -> Self {
        let mut exam =
            Self { settings: settings.clone(), terms, db: None, report: Report::default() };
        exam.secrets().await;
        exam.database().await;
        exam
    }

    pub fn note(&mut self, check: Check) {
        self.report.checks.push(check);
    }
}
