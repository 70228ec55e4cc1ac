//! Upgrades the database in two steps, between which the functions are replaced.
//!
//! The first step applies the migrations before the next cutover. They only add, so the old functions
//! keep serving, and can be put back. The second shuts the old functions out and applies the rest.

use serde::{Deserialize, Serialize};
use sqlx::{Executor, migrate::Migrate};

use super::{
    Conn, Login,
    history::{History, is_cutover},
    migration, schema,
    users::Users,
};
use crate::{Error, Result, Settings};

/// While a migration waits for a table, every statement on that table waits behind it. One of those
/// may hold a row that the table's holder needs, and MySQL does not see that deadlock. So the lock
/// wait outlasts a transaction's time limit, and the holder is the one to give way.
///
/// `wait_timeout` frees the locks of a run whose connection was lost without the server noticing.
/// Under READ COMMITTED, a backfill does not lock the rows that it only reads.
const SESSION: &str = "SET SESSION lock_wait_timeout = 10, wait_timeout = 60, \
    transaction_isolation = 'READ-COMMITTED'";
const USUAL_SESSION: &str = "SET SESSION wait_timeout = DEFAULT, transaction_isolation = DEFAULT";

/// Exists until a database's first migration has finished. No function can be serving from such a
/// database, so there is no reason to stop at a cutover, even after an interruption.
const FIRST_RUN: &str = "_first_migration";

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Stops before the next cutover.
    Prepare,
    /// Applies everything.
    #[default]
    Finish,
}

/// Migrations, by version.
#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub applied: Vec<i64>,
    /// Left for [`Step::Finish`].
    pub pending: Vec<i64>,
}

/// Migrates the database at `DATABASE_URL`, and brings the application's user up to date if the
/// settings name one. It is safe to interrupt, and to run again.
pub async fn run(settings: &Settings, step: Step) -> Result<Outcome> {
    let login = Login::from_settings(settings)?.kept_alive();
    let mut conn = login.connect().await?;
    let users = Users::from_settings(settings).await?;
    let outcome = migrate(&mut conn, step, users.as_ref()).await?;
    if let Some(users) = users {
        users.admit(&mut conn).await?;
    }
    Ok(outcome)
}

pub(super) async fn migrate(conn: &mut Conn, step: Step, users: Option<&Users>) -> Result<Outcome> {
    conn.execute(SESSION).await?;
    // The server holds an interrupted run's lock until its last statement ends, so this waits for it.
    conn.lock().await.map_err(|why| failed("the migrations cannot be locked").caused_by(why))?;
    let outcome = migrate_alone(conn, step, users).await;
    let unlocked = conn.unlock().await;
    let outcome = outcome?;
    unlocked.map_err(|why| failed("the migrations cannot be unlocked").caused_by(why))?;
    conn.execute(USUAL_SESSION).await?;
    Ok(outcome)
}

async fn migrate_alone(conn: &mut Conn, step: Step, users: Option<&Users>) -> Result<Outcome> {
    let history = History::read(conn).await?;
    if history.is_newer() {
        return Err(failed(
            "a newer release has upgraded the database; to go back, restore a snapshot",
        ));
    }
    if let Some(version) = history.edited() {
        return Err(failed(format!("migration {version} was edited after it was applied")));
    }
    if history.is_empty() && step == Step::Prepare {
        conn.execute("CREATE TABLE IF NOT EXISTS _first_migration (id INT PRIMARY KEY)").await?;
    }
    let is_first_run = schema::tables(conn).await?.iter().any(|table| table == FIRST_RUN);
    let created = conn.ensure_migrations_table("_sqlx_migrations").await;
    created.map_err(|why| failed("the list of migrations cannot be created").caused_by(why))?;

    let mut now = history.pending();
    let stops = step == Step::Prepare && !is_first_run;
    let later =
        now.split_off(now.iter().position(|it| stops && is_cutover(it)).unwrap_or(now.len()));
    for &next in &now {
        let applied = async {
            let is_resumed = history.has_begun(next);
            if !is_resumed {
                migration::begin(conn, next).await?;
            }
            // After the record, which an old function sees when it connects again.
            if let Some(users) = users.filter(|_| is_cutover(next)) {
                users.shut_out(conn).await?;
            }
            migration::finish(conn, next, is_resumed).await
        };
        let named = |why| failed(format!("migration {} failed", next.version)).caused_by(why);
        applied.await.map_err(named)?;
    }
    if is_first_run {
        conn.execute("DROP TABLE _first_migration").await?;
    }
    let [applied, pending] = [now, later].map(|list| list.iter().map(|it| it.version).collect());
    Ok(Outcome { applied, pending })
}

fn failed(detail: impl Into<String>) -> Error {
    Error::unavailable("migration_failed", detail)
}
