//! Upgrades the database in two steps. The new release's Lambda functions are deployed between
//! them.
//!
//! A "cutover" is a migration after which the old release's functions no longer work. The first
//! step applies the migrations before the cutover. They only add to the schema, so the old
//! functions keep working, and the deployment can still be rolled back. The second step disconnects
//! the old functions, and applies the cutover and the migrations after it.

use serde::{Deserialize, Serialize};
use sqlx::{
    Executor,
    migrate::{Migrate, Migration},
};

use super::{
    Conn, Login,
    applied::{AppliedMigrations, is_cutover},
    migration, schema,
    users::Users,
};
use crate::{Error, Kind, Result, Settings};

/// The session settings for an upgrade. While a migration waits for a table lock, later statements
/// on that table queue behind it, which can cause a deadlock that MySQL does not detect.
/// `lock_wait_timeout` is longer than the time limit of a function's transaction, so in such a
/// deadlock the transaction times out first and the migration continues.
///
/// `wait_timeout` frees the locks of an upgrade whose connection was lost without the server
/// noticing. READ COMMITTED keeps a backfill migration from locking rows that it only reads.
const SESSION: &str = "SET SESSION lock_wait_timeout = 10, wait_timeout = 60, \
    transaction_isolation = 'READ-COMMITTED'";
const USUAL_SESSION: &str = "SET SESSION wait_timeout = DEFAULT, transaction_isolation = DEFAULT";

/// A marker table that exists until a new database is fully migrated. While it exists, no function
/// can be using the database. So the upgrade applies cutovers without stopping, even if it is
/// resuming after an interruption.
const FIRST_RUN: &str = "_first_migration";

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Stops before the next cutover (a migration that breaks the old release).
    Prepare,
    /// Like `Prepare`, but also finishes a cutover that has already begun.
    #[default]
    Resume,
    /// Applies everything. It cannot be undone, so it is never the default.
    Finish,
}

/// The versions of the migrations that were applied, and of those still pending.
#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub applied: Vec<i64>,
    /// The migrations that are left for [`Step::Finish`].
    pub pending: Vec<i64>,
}

/// Migrates the database at `DATABASE_URL`. If the settings name a database user for the
/// application, also updates that user's password and rights. Safe to interrupt and run again.
pub async fn run(settings: &Settings, step: Step) -> Result<Outcome> {
    let login = Login::from_settings(settings)?.kept_alive();
    let mut conn = login.connect().await?;
    let users = Users::from_settings(settings).await?;
    migrate(&mut conn, step, users.as_ref()).await
}

pub(super) async fn migrate(conn: &mut Conn, step: Step, users: Option<&Users>) -> Result<Outcome> {
    conn.execute(SESSION).await?;
    // This lock lets only one upgrade run at a time. An interrupted upgrade holds the lock until
    // its last statement ends in MySQL, so this call also waits for that statement.
    conn.lock().await.map_err(|why| failed("the migrations cannot be locked").caused_by(why))?;
    let outcome = migrate_under_lock(conn, step, users).await;
    let unlocked = conn.unlock().await;
    let outcome = outcome?;
    unlocked.map_err(|why| failed("the migrations cannot be unlocked").caused_by(why))?;
    conn.execute(USUAL_SESSION).await?;
    Ok(outcome)
}

async fn migrate_under_lock(conn: &mut Conn, step: Step, users: Option<&Users>) -> Result<Outcome> {
    let recorded = AppliedMigrations::read(conn).await?;
    if recorded.is_newer() {
        return Err(failed(
            "a newer release has upgraded the database; to go back, restore a snapshot",
        ));
    }
    if let Some(version) = recorded.edited() {
        return Err(failed(format!("migration {version} was edited after it was applied")));
    }
    if recorded.is_empty() {
        conn.execute("CREATE TABLE IF NOT EXISTS _first_migration (id INT PRIMARY KEY)").await?;
    }
    let is_first_run = schema::tables(conn).await?.iter().any(|table| table == FIRST_RUN);
    let created = conn.ensure_migrations_table("_sqlx_migrations").await;
    created.map_err(|why| failed("the list of migrations cannot be created").caused_by(why))?;

    let mut now = recorded.pending();
    let must_wait = |migration: &&Migration| match step {
        _ if is_first_run || !is_cutover(migration) => false,
        Step::Prepare => true,
        Step::Resume => !recorded.has_begun(migration),
        Step::Finish => false,
    };
    let later = now.split_off(now.iter().position(must_wait).unwrap_or(now.len()));
    for &next in &now {
        let result = apply(conn, next, recorded.has_begun(next), users).await;
        result.map_err(|why| migration_failed(next, why))?;
    }
    if is_first_run {
        conn.execute("DROP TABLE _first_migration").await?;
    }
    // Run the backfills (migrations that fill in data for existing rows) again, because the old
    // release may have written more rows since they first ran. The cutover then has fewer rows to
    // convert, which shortens the time during which requests get a 503.
    for backfill in later.first().map(|it| recorded.backfills_before(it)).unwrap_or_default() {
        let result = conn.execute(backfill.sql.clone()).await;
        result.map_err(|why| migration_failed(backfill, why.into()))?;
    }
    if let Some(users) = users {
        users.grant_and_sign_in(conn).await?;
        // Lock the database account that old releases signed in with. Applying a cutover normally
        // locks it. But that is skipped if the settings name no application user, as can happen
        // with `makegood migrate`.
        if later.is_empty() {
            users.lock_retired(conn).await?;
        }
    }
    let [applied, pending] = [now, later].map(|list| list.iter().map(|it| it.version).collect());
    Ok(Outcome { applied, pending })
}

async fn apply(
    conn: &mut Conn,
    next: &Migration,
    is_resumed: bool,
    users: Option<&Users>,
) -> Result<()> {
    let users = users.filter(|_| is_cutover(next));
    if !is_resumed {
        // Before a cutover, test that this release's database user can sign in. A failure at this
        // point still leaves the old functions working.
        if let Some(users) = users {
            users.grant_and_sign_in(conn).await?;
        }
        migration::begin(conn, next).await?;
    }
    // The cutover has been recorded as begun before the functions are disconnected. An old function
    // that reconnects therefore sees the cutover, and answers 503.
    if let Some(users) = users {
        users.shut_out(conn).await?;
    }
    migration::finish(conn, next, is_resumed).await
}

fn migration_failed(migration: &Migration, why: Error) -> Error {
    failed(format!("migration {} failed", migration.version)).caused_by(why)
}

fn failed(detail: impl Into<String>) -> Error {
    Error::untranslated((Kind::Unavailable, "migration_failed"), detail)
}
