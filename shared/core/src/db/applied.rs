//! The migrations that this release embeds, compared with those that the database has recorded.
//!
//! A "cutover" is a migration after which earlier releases no longer work. Its name starts with
//! `cutover`. A Lambda function uses the database only if all of its release's migrations are
//! finished, and no cutover from a later release has begun.

use sqlx::{
    AssertSqlSafe, Executor, FromRow,
    migrate::{Migration, Migrator},
};

use super::Conn;
use crate::{Error, Result, errors};

static EMBEDDED: Migrator = sqlx::migrate!("../../migrations");

const CUTOVER: &str = "cutover";
/// The end of the description of a `*_backfill.sql` migration. sqlx makes the description from the
/// file's name, and turns underscores into spaces.
const BACKFILL: &str = " backfill";
/// MySQL's error numbers for a table that does not exist, or that this user may not read.
const NO_TABLE: [u16; 2] = [1146, 1142];

pub struct AppliedMigrations(Vec<Record>);

struct Record {
    version: i64,
    is_cutover: bool,
    is_finished: bool,
    checksum: Vec<u8>,
}

pub fn is_cutover(migration: &Migration) -> bool {
    migration.description.starts_with(CUTOVER)
}

impl AppliedMigrations {
    pub async fn read(conn: &mut Conn) -> Result<Self> {
        Self::read_after(conn, "").await
    }

    /// Like `read`, but runs `statements` first, in the same round trip. They must end in a
    /// semicolon and return no rows.
    pub(super) async fn read_after(conn: &mut Conn, statements: &str) -> Result<Self> {
        let script = format!(
            "{statements} SELECT version, description LIKE '{CUTOVER}%', success, checksum \
             FROM _sqlx_migrations"
        );
        let rows = conn.fetch_all(sqlx::raw_sql(AssertSqlSafe(script))).await;
        let rows = match rows.map_err(Error::from) {
            Err(error) if error.mysql_number().is_some_and(|it| NO_TABLE.contains(&it)) => vec![],
            rows => rows?,
        };
        let records = rows.iter().map(|row| {
            let (version, is_cutover, is_finished, checksum) = FromRow::from_row(row)?;
            Ok(Record { version, is_cutover, is_finished, checksum })
        });
        records.collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// This release's migrations that are not finished, in order.
    pub fn pending(&self) -> Vec<&'static Migration> {
        EMBEDDED.iter().filter(|it| !self.is_finished(it)).collect()
    }

    pub fn has_begun(&self, migration: &Migration) -> bool {
        self.record(migration.version).is_some()
    }

    /// True if a cutover (a migration that breaks earlier releases) has begun, but this release's
    /// migrations are not all finished. The schema then suits neither the old release nor this one.
    pub fn is_cutover_unfinished(&self) -> bool {
        let next = self.pending().first().copied();
        let has_started = |next: &Migration| {
            EMBEDDED
                .iter()
                .any(|it| is_cutover(it) && it.version <= next.version && self.has_begun(it))
        };
        next.is_some_and(|next| has_started(next) && (!is_cutover(next) || self.has_begun(next)))
    }

    /// Returns the finished backfills (migrations that fill in data for existing rows) between the
    /// previous cutover and `cutover`, so that they can be run again. Returns none once `cutover`
    /// has begun, because it may drop the columns or tables that they read.
    pub fn backfills_before(&self, cutover: &Migration) -> Vec<&'static Migration> {
        let (earlier, later): (Vec<_>, Vec<_>) =
            EMBEDDED.iter().partition(|it| it.version < cutover.version);
        if later.iter().any(|it| self.has_begun(it)) {
            return Vec::new();
        }
        let since_previous = earlier.rsplit(|it| is_cutover(it)).next().unwrap_or_default();
        let backfills = since_previous.iter().filter(|it| it.description.ends_with(BACKFILL));
        backfills.filter(|it| self.is_finished(it)).copied().collect()
    }

    /// The version of a finished migration whose file has changed since it was applied.
    pub fn edited(&self) -> Option<i64> {
        let differs = |migration: &&Migration| {
            let record = self.record(migration.version);
            record.is_some_and(|it| it.is_finished && it.checksum != *migration.checksum)
        };
        EMBEDDED.iter().find(differs).map(|it| it.version)
    }

    /// True if a later release has begun a cutover (a migration that breaks earlier releases), so
    /// that this release no longer works. A later release's other migrations are harmless, because
    /// they only add to the schema.
    pub fn is_newer(&self) -> bool {
        self.0.iter().any(|it| it.is_cutover && !EMBEDDED.version_exists(it.version))
    }

    /// Fails unless this release's functions work on the schema.
    pub(super) fn require_supported(&self) -> Result<()> {
        if self.is_newer() {
            return Err(errors::schema_newer());
        }
        if self.pending().is_empty() { Ok(()) } else { Err(errors::schema_older()) }
    }

    fn is_finished(&self, migration: &Migration) -> bool {
        self.record(migration.version).is_some_and(|it| it.is_finished)
    }

    fn record(&self, version: i64) -> Option<&Record> {
        self.0.iter().find(|it| it.version == version)
    }
}
