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
//! | What is asked for | `work`, `launch`, `job`, `schedule`, `preview`, `sample`, `export`, `prune` |
//! | The order of runs, and typed keys | `queue`, `typed_keys` |
//! | A table each, and its only writer | `history`, `period`, `watermark`, `failed`, `record`, `call_log`, `run_keys`, `pending`, `bookmark`, `run`, `job_lock` |
//! | Calls, with no database | `upstream` |
//! | Definitions | `source`, `keys`, `cause` |

mod bookmark;
pub mod call_log;
mod cause;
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
pub mod typed_keys;
mod upstream;
mod watermark;
pub mod work;

use std::{sync::Arc, time::Duration};

use chrono_tz::Tz;
use serde::Serialize;

pub use self::queue::RUN_REQUESTED;
use makegood_core::{Db, Error, Result, Settings, events::Bus};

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
    /// Reads the definitions. A source's own settings are read only when it is called.
    pub fn new(settings: &Settings, db: Db, bus: Arc<dyn Bus>) -> Result<Self> {
        let catalog = Arc::new(Catalog::load(settings));
        Ok(Self { db, bus, settings: settings.clone(), zone: settings.zone()?, catalog })
    }

    pub fn sources(&self) -> &[Source] {
        &self.catalog.sources
    }

    /// The definitions that were set aside, each with its mistake.
    pub fn broken_sources(&self) -> &[BrokenSource] {
        &self.catalog.broken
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
