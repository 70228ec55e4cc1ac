//! Collection and recollection: every key that a source lists ends stored or recorded as failed.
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
//! Imports point one way, down this table:
//!
//! | Layer | Modules |
//! |---|---|
//! | What is asked for | `work`, `launch`, `job`, `schedule`, `preview`, `sample`, `export`, `change_files`, `prune` |
//! | The order of runs, and typed keys | `queue`, `typed_keys` |
//! | A table each, and its only writer | `history`, `period`, `watermark`, `failed`, `record`, `changes`, `call_log`, `run_keys`, `pending`, `bookmark`, `run`, `job_lock` |
//! | Calls, with no database | `upstream` |
//! | Definitions | `source`, `storage`, `keys`, `cause` |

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
mod prune;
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

/// For a transaction over many keys; under API Gateway's 30 seconds.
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
    /// It knows only the built-in sources until [`Self::refresh_sources`] is called.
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

    /// The definitions that were set aside, each with its mistake.
    pub fn broken_sources(&self) -> Vec<BrokenSource> {
        self.catalog.current().broken.clone()
    }

    /// The settings that a definition may name. With `SOURCE_SECRET_ARN` they are only that
    /// secret's, so that somebody who can write a definition cannot send payment keys elsewhere.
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

/// A list as one parameter, for `JSON_TABLE`, so that a statement over many rows is still checked.
///
/// A join from it must force its index. MySQL takes such a list to have two rows, and while a
/// table's statistics lag behind a burst of inserts, it scans that table once for every item.
fn json_list(items: impl Serialize) -> Result<String> {
    serde_json::to_string(&items).map_err(Error::internal)
}

fn cut(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).collect()
}
