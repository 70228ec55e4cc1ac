//! Large databases, written by SQL in the shape that the functions would have left them.

use std::ops::Range;

use anyhow::Result;

use crate::{database::Database, rig::Rig};

pub const TOP_UPS_A_MEMBER: usize = 10;

/// The rows of `counter`, and so the most that one statement adds.
const COUNTER_ROWS: usize = 100_000;

/// A database of past top-ups.
pub struct History {
    pub database: Database,
    pub members: usize,
    with_failed: bool,
}

impl History {
    /// With `with_failed`, half of the bonuses owed are `FAILED` instead of `PENDING`.
    pub async fn new(rig: &Rig, members: usize, with_failed: bool) -> Result<Self> {
        Self::on(rig.database().await?, members, with_failed).await
    }

    /// Fills a database that has release d9b5737's schema.
    pub async fn released(database: Database, members: usize, failures: usize) -> Result<Database> {
        let history = Self::on(database, 0, false).await?;
        let steps = (0..members).step_by(COUNTER_ROWS).map(|first| {
            let script = include_str!("released.sql");
            format!("SET @first = {first}, @members = {}; {script}", members - first)
        });
        let extras = include_str!("released_extras.sql");
        let extras = format!("SET @members = {members}, @failures = {failures}; {extras}");
        history.load(&String::from_iter(steps.chain([extras]))).await?;
        Ok(history.database)
    }

    async fn on(database: Database, members: usize, with_failed: bool) -> Result<Self> {
        let counter = format!(
            "SET @start = NOW() - INTERVAL 348 DAY, cte_max_recursion_depth = {COUNTER_ROWS};
             CREATE TEMPORARY TABLE counter (PRIMARY KEY (i))
             WITH RECURSIVE up (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM up LIMIT {COUNTER_ROWS})
             SELECT i FROM up"
        );
        database.execute(&counter).await?;
        let mut history = Self { database, members: 0, with_failed };
        history.grow(members).await?;
        Ok(history)
    }

    /// Past top-ups, none of which got a bonus.
    pub async fn without_bonuses(rig: &Rig, members: usize) -> Result<Database> {
        let history = Self::new(rig, members, false).await?;
        history.load(include_str!("no_bonuses.sql")).await?;
        Ok(history.database)
    }

    /// Takes the rig's large history, grown to this many members. The caller hands it back.
    pub async fn large(rig: &mut Rig, members: usize) -> Result<Self> {
        let members = rig.sized(members);
        match rig.history.take() {
            Some(mut history) => history.grow(members).await.map(|()| history),
            None => Self::new(rig, members, true).await,
        }
    }

    /// Adds runs, their failures, and the other rows that operators list.
    pub async fn add_operations(&self, failures: usize) -> Result<()> {
        let script = include_str!("operations.sql");
        self.load(&format!("SET @failures = {failures}; {script}")).await
    }

    /// Adds members, named `old-N`, whose one top-up was written by a release that knows no lots.
    pub async fn add_unadopted(&self, members: usize) -> Result<()> {
        let steps = (0..members).step_by(COUNTER_ROWS).map(|first| {
            let script = include_str!("unadopted.sql");
            format!("SET @first = {first}, @members = {}; {script}", members - first)
        });
        self.load(&String::from_iter(steps)).await
    }

    /// Adds a member with so many used lots, and as many open ones.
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

    async fn grow(&mut self, members: usize) -> Result<()> {
        let step = COUNTER_ROWS / TOP_UPS_A_MEMBER;
        let steps = (self.members..members).step_by(step).map(|first| {
            format!(
                "SET @first_member = {first}, @members = {}, @with_failed = {}; {}",
                step.min(members - first),
                self.with_failed,
                include_str!("top_ups.sql")
            )
        });
        let script = String::from_iter(steps);
        if !script.is_empty() {
            self.load(&script).await?;
            self.members = members;
        }
        Ok(())
    }

    /// Loads without logs. Turning the redo log back on writes out every changed page, so no
    /// measure pays for the load.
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
