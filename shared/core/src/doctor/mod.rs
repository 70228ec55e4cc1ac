//! The checks that `makegood doctor` runs inside each function, with that function's role, network
//! and settings.
//!
//! The checks are safe in production. They move no money, and their only write to the database
//! records that a test event has arrived.

mod bus;
mod database;
mod outside;
pub mod schedules;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::bus::{PROBE, receive_probe};
use crate::{Db, Settings, check::Check};

/// The payload that tells any function to run its checks.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub doctor: Terms,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// How long to wait for the test event to arrive.
    pub wait_seconds: Option<u8>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub checks: Vec<Check>,
    pub max_connections: Option<i64>,
    /// The seconds since each piece of scheduled work last finished.
    pub last_runs: Option<BTreeMap<String, i64>>,
    /// True if an upgrade stopped partway, so that the earlier release no longer works on this
    /// database. `make deploy` then puts "during" instead of "before" in the name of the snapshot
    /// that it takes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cutover_unfinished: bool,
}

/// Runs checks and collects their results. Each function calls only the checks that it needs, so
/// that the others are not linked into it.
pub struct Exam {
    pub settings: Settings,
    terms: Terms,
    /// A new connection pool, opened to test that connecting works. `None` if connecting failed.
    pub db: Option<Db>,
    pub report: Report,
}

impl Exam {
    /// Starts with the checks that every function needs: its secrets, and the database connection.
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
