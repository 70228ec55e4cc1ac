//! The sweeper, which does scheduled background work and finishes what other functions left undone.
//! A [`Task`] here is one of the sweeper's schedules, not a row in the task queue.

mod levels;
mod prune;

use std::{sync::Arc, time::Duration};

use chrono_tz::Tz;
use makegood_collection::Collection;
use makegood_core::{
    Db, Result, Settings,
    events::{Bus, outbox},
    settings::Area,
    sweeper_state,
    time::Deadline,
};
use makegood_money::{
    audit,
    bonus::{figures, worker},
    reports,
    top_up::TopUps,
    wallet,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Time reserved before the deadline to finish the current piece of work.
const RESERVE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "lowercase")]
pub enum Task {
    Wake,
    Bonus,
    Providers,
    Wallets,
    Reports,
    Exports,
    Audit,
    Prune,
    Metrics,
}

/// The schedules that the `LateSweep` alarm watches. The alarm fires if one of them has not caught
/// up for six hours. A schedule has caught up when it finishes its work before its deadline. These
/// four need the alarm because no other metric covers all of their work.
const WATCHED: [Task; 4] = [Task::Prune, Task::Wallets, Task::Bonus, Task::Reports];

impl Task {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The key in the `sweeper_state` table that is written each time this schedule finishes before
    /// its deadline.
    fn caught_up_key(self) -> String {
        format!("caught_up.{}", self.name())
    }
}

pub struct Sweeper {
    db: Db,
    bus: Arc<dyn Bus>,
    top_ups: TopUps,
    collection: Collection,
    notice_days: u16,
    zone: Tz,
    has_money: bool,
}

impl Sweeper {
    pub fn new(settings: &Settings, db: Db, bus: Arc<dyn Bus>) -> Result<Self> {
        Ok(Self {
            top_ups: TopUps::new(settings, db.clone())?,
            collection: Collection::new(settings, db.clone(), bus.clone())?,
            notice_days: wallet::sweep::notice_days(settings)?,
            zone: settings.zone()?,
            has_money: settings.left_out()? != Some(Area::Money),
            db,
            bus,
        })
    }

    pub async fn run(&self, task: Task, deadline: Deadline) -> Result<Value> {
        let deadline = deadline.leaving(RESERVE);
        let summary = self.work(task, deadline).await?;
        if WATCHED.contains(&task) && !deadline.has_passed() {
            sweeper_state::put(&self.db, &task.caught_up_key(), &true).await?;
        }
        Ok(summary)
    }

    async fn work(&self, task: Task, deadline: Deadline) -> Result<Value> {
        Ok(match task {
            Task::Wake => {
                // Request collection runs first, because publishing a backlog of events may take
                // all of the remaining time.
                self.collection.refresh_sources().await;
                let requested = self.collection.wake().await;
                let events = outbox::publish(&self.db, &*self.bus, deadline).await?;
                json!({
                    "runsRequested": requested?,
                    "published": events.published,
                    "refused": events.refused,
                })
            }
            Task::Bonus => {
                let swept = worker::sweep(&self.db, deadline).await?;
                figures::refresh(&self.db, self.zone).await?;
                json!(swept)
            }
            Task::Providers => json!(self.top_ups.run_provider_tasks(deadline).await?),
            Task::Wallets => {
                // Run both at once, so that a large grant batch does not delay the expiry of holds
                // and cans.
                let (swept, batches) = tokio::join!(
                    wallet::sweep::run(&self.db, self.notice_days, deadline),
                    wallet::grant_batch::run_due(&self.db, deadline)
                );
                let mut summary = json!(swept?);
                summary["grantBatches"] = json!(batches?);
                summary
            }
            Task::Reports => {
                // Run both at once, so that an outage at a store does not delay the daily totals.
                let (amounts, days) = tokio::join!(
                    self.top_ups.read_store_amounts(deadline),
                    reports::close_days(&self.db, self.zone, deadline)
                );
                json!({ "daysClosed": days?, "storeAmounts": amounts? })
            }
            Task::Exports => json!(self.collection.export_changes(deadline).await?),
            Task::Audit => json!(audit::sweep(&self.db, deadline).await?),
            Task::Metrics => levels::publish(&self.db, &self.collection, self.has_money).await?,
            Task::Prune => json!(prune::run(&self.db, deadline).await?),
        })
    }
}
