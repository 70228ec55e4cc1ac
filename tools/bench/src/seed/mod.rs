//! Large databases, written by SQL in the shape that the functions would have left them.

use std::ops::Range;

use anyhow::Result;

use crate::{database::Database, rig::Rig};

const BUYERS: &str = include_str!("buyers.sql");

/// How many rows `counter` has.
const COUNTER_ROWS: usize = 100_000;

/// The state in which [`History::add_buyers`] leaves its top-ups' bonuses.
#[derive(Clone, Copy)]
pub enum Bonuses {
    Paid,
    /// Their first try failed, and their retry is due.
    Owed,
    /// The top-ups got no bonus job, as if the promotion had been switched off.
    Missed,
}

/// The id of a member from [`History::add_buyers`]. The ids are as long as UUIDs, and in no order.
pub fn buyer_id(number: usize) -> String {
    format!("{:08}-0000-4000-8000-{number:012}", number * 7919 % 1_000_003)
}

/// A database to seed. Its scripts can number their rows with the temporary table `counter`.
pub struct History {
    pub database: Database,
}

impl History {
    pub async fn new(rig: &Rig) -> Result<Self> {
        Self::on(rig.database().await?).await
    }

    /// Fills a database that has release d9b5737's schema.
    pub async fn released(database: Database, members: usize, failures: usize) -> Result<Database> {
        let history = Self::on(database).await?;
        let steps = (0..members).step_by(COUNTER_ROWS).map(|first| {
            let script = include_str!("released.sql");
            format!("SET @first = {first}, @members = {}; {script}", members - first)
        });
        let extras = include_str!("released_extras.sql");
        let extras = format!("SET @members = {members}, @failures = {failures}; {extras}");
        history.load(&String::from_iter(steps.chain([extras]))).await?;
        Ok(history.database)
    }

    async fn on(database: Database) -> Result<Self> {
        let counter = format!(
            "SET @start = NOW() - INTERVAL 348 DAY, cte_max_recursion_depth = {COUNTER_ROWS};
             CREATE TEMPORARY TABLE counter (PRIMARY KEY (i))
             WITH RECURSIVE up (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM up LIMIT {COUNTER_ROWS})
             SELECT i FROM up"
        );
        database.execute(&counter).await?;
        Ok(Self { database })
    }

    /// Adds members, named `old-N`, whose one top-up was credited before lots existed.
    pub async fn add_unadopted(&self, members: usize) -> Result<()> {
        let steps = (0..members).step_by(COUNTER_ROWS).map(|first| {
            let script = include_str!("unadopted.sql");
            format!("SET @first = {first}, @members = {}; {script}", members - first)
        });
        self.load(&String::from_iter(steps)).await
    }

    /// Adds up to 100,000 members who each made one top-up. Buyer N made it N seconds after
    /// `@start`, which is 348 days ago.
    pub async fn add_buyers(&self, numbers: Range<usize>, bonuses: Bonuses) -> Result<()> {
        let (has_bonus, owed_every) = match bonuses {
            Bonuses::Paid => (true, "NULL"),
            Bonuses::Owed => (true, "1"),
            Bonuses::Missed => (false, "NULL"),
        };
        self.load(&format!(
            "SET @first = {}, @count = {}, @step = 1000000, @has_bonus = {has_bonus},
                 @owed_every = {owed_every}; {BUYERS} DROP TEMPORARY TABLE top_up",
            numbers.start,
            numbers.len()
        ))
        .await
    }

    /// Fills yesterday (UTC) with up to 100,000 top-ups, ten spends for each, and their events and
    /// tasks. One bonus in a hundred is still owed.
    pub async fn add_day(&self, top_ups: usize) -> Result<()> {
        self.load(&format!(
            "SET @start = DATE(NOW() - INTERVAL 10 MINUTE) - INTERVAL 1 DAY, @first = 0,
                 @count = {top_ups}, @step = 86399000000 DIV {top_ups}, @has_bonus = TRUE,
                 @owed_every = 100; {BUYERS} {}",
            include_str!("day.sql")
        ))
        .await
    }

    /// Adds a member who has `lots` used lots, and as many open ones.
    pub async fn add_hoarder(&self, id: &str, lots: usize) -> Result<()> {
        self.load(&format!("SET @id = '{id}', @lots = {lots}; {}", include_str!("hoarder.sql")))
            .await
    }

    /// Adds top-ups that are spent on payees, `step` microseconds apart, going back from `@end`.
    pub async fn add_gifts(
        &self,
        numbers: Range<usize>,
        members: usize,
        step: usize,
    ) -> Result<()> {
        let scripts = numbers.clone().step_by(COUNTER_ROWS).rev().map(|first| {
            let (count, script) = (COUNTER_ROWS.min(numbers.end - first), include_str!("gifts.sql"));
            format!("SET @first = {first}, @count = {count}, @members = {members}, @step = {step}; {script}")
        });
        self.load(&String::from_iter(scripts)).await
    }

    /// Runs a script with the redo and binary logs off. Turning the redo log back on writes out every
    /// changed page, so that the load does not slow a later measurement.
    pub async fn load(&self, script: &str) -> Result<()> {
        let db = &self.database;
        db.execute("ALTER INSTANCE DISABLE INNODB REDO_LOG").await?;
        let loaded =
            db.execute(&format!("SET sql_log_bin = 0, foreign_key_checks = 0; {script}")).await;
        db.execute("ALTER INSTANCE ENABLE INNODB REDO_LOG").await?;
        loaded?;
        let analyze = "SELECT CONCAT('ANALYZE TABLE ', GROUP_CONCAT(table_name))
                       FROM information_schema.tables WHERE table_schema = DATABASE()";
        db.execute(&db.value(analyze).await?.unwrap_or_default()).await
    }
}
