//! Copies records from sources into MySQL. Every key that a source lists is either stored or
//! recorded as failed. A run moves through these states:
//!
//! ```text
//!             claim                 every key done
//! STARTING ──────────► STARTED ────────────────────► COMPLETED
//!  ▲ │  ▲                │ │ │  outage, no progress
//!  │ │  └── yields ──────┘ │ └─────────────────────► FAILED ──┐
//!  │ └──────── stop ───────┴───────────────────────► STOPPED ─┤
//!  └───────────────────────── resume ─────────────────────────┘
//! ```
//!
//! A transaction that changes a job's runs, failures or watermark locks its `batch_job` row first.
//!
//! A module imports only the modules that come after it in this list:
//!
//! - Entry points: `doctor`, `work`, `launch`, `job`, `schedule`, `preview`, `sample`, `export`,
//!   `change_files`, `prune`.
//! - The queue of runs, and keys that operators type: `queue`, `typed_keys`.
//! - Owners of database tables: `history`, `period`, `watermark`, `failed`, `record`, `changes`,
//!   `call_log`, `run_keys`, `pending`, `bookmark`, `run`, `job_lock`.
//! - Calls to sources, without the database: `upstream`.
//! - Source definitions and basic types: `source`, `storage`, `keys`, `cause`, `errors`.

mod bookmark;
pub mod call_log;
mod cause;
mod change_files;
mod changes;
pub mod doctor;
pub mod errors;
mod export;
pub mod failed;
pub mod history;
pub mod job;
mod job_lock;
mod keys;
pub mod launch;
mod pending;
pub mod period;
pub mod preview;
pub mod prune;
mod queue;
pub mod record;
pub mod run;
pub mod run_keys;
pub mod sample;
mod schedule;
pub mod source;
mod storage;
pub mod typed_keys;
mod upstream;
mod watermark;
pub mod work;

use std::{sync::Arc, time::Duration};

use chrono_tz::Tz;
use serde::Serialize;

pub use self::{changes::EXPORT_TASK, queue::RUN_REQUESTED};
use makegood_core::{Db, Error, Result, Settings, aws, events::Bus};

use self::source::{BrokenSource, Catalog, Source};

/// The time limit for a transaction over many keys. It is under API Gateway's 30 seconds.
const BULK_LIMIT: Duration = Duration::from_secs(25);

#[derive(Clone)]
pub struct Collection {
    db: Db,
    bus: Arc<dyn Bus>,
    settings: Settings,
    zone: Tz,
    catalog: Arc<Catalog>,
}

impl Collection {
    /// Starts with only the built-in sources. Call [`Self::refresh_sources`] to load the others.
    pub fn new(settings: &Settings, db: Db, bus: Arc<dyn Bus>) -> Result<Self> {
        let catalog = Arc::new(Catalog::new(settings)?);
        Ok(Self { db, bus, settings: settings.clone(), zone: settings.zone()?, catalog })
    }

    /// Picks up any changes in `SOURCES_DIR`. Each invocation that uses a source calls this first.
    pub async fn refresh_sources(&self) {
        self.catalog.refresh(&self.settings).await;
    }

    pub fn sources(&self) -> Vec<Arc<Source>> {
        self.catalog.current().sources.clone()
    }

    pub fn source(&self, job: &str) -> Option<Arc<Source>> {
        self.catalog.job(job).ok()
    }

    /// The source definitions that could not be loaded, each with its error.
    pub fn broken_sources(&self) -> Vec<BrokenSource> {
        self.catalog.current().broken.clone()
    }

    /// Returns the settings that source definition files may read. If `SOURCE_SECRET_ARN` is set,
    /// these are only the values in that secret. This stops a definition file from sending our
    /// other secrets, such as a payment provider's key, to an outside server.
    async fn source_settings(&self) -> Result<Settings> {
        match self.settings.required("SOURCE_SECRET_ARN") {
            Ok(arn) => aws::secret("SOURCE_SECRET_ARN", arn).await,
            Err(mut unset) if source::is_in_s3(&self.settings) => {
                unset.detail += "; definitions in S3 may read only that secret";
                Err(unset)
            }
            Err(_) => Ok(self.settings.clone()),
        }
    }

    fn bulk(&self) -> Db {
        self.db.within(BULK_LIMIT)
    }
}

/// Encodes a list as one JSON parameter for `JSON_TABLE`. The SQL is then the same for any length
/// of list, so sqlx can check it at compile time.
///
/// Use `FORCE INDEX` on any table that is joined to the list. MySQL assumes that the list has two
/// rows, so with stale statistics it may scan the whole table once for each item.
fn json_list(items: impl Serialize) -> Result<String> {
    serde_json::to_string(&items).map_err(Error::internal)
}

fn cut(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).collect()
}
