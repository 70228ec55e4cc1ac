//! The embedded migrations, and the rights of the application's database user.

use sqlx::{
    AssertSqlSafe, Executor,
    migrate::{MigrateError, Migrator},
};

use super::Conn;
use crate::{Error, Result};

/// Rows that nobody may change or remove.
const APPEND_ONLY: [&str; 9] = [
    "admin_action",
    "charge_event_job_failure",
    "gift",
    "ledger_entry",
    "member_import",
    "payment_refund",
    "report_day",
    "store_amount",
    "wallet_lot_move",
];

/// Tables whose rows may be removed, by the start of their name. No money record is among them.
const PRUNABLE: [&str; 3] = ["batch_", "charge_event_audience_member", "outbound_event"];

/// While a migration waits for a table, every statement on that table waits behind it. One of those
/// may hold a row that the table's holder needs, and MySQL does not see that deadlock. So this
/// outlasts a transaction's time limit, and the holder is the one to give way.
const SESSION: &str = "SET SESSION lock_wait_timeout = 10";

fn migrator() -> Migrator {
    sqlx::migrate!("../migrations")
}

/// The versions that this release has, and that the database has not finished.
pub async fn missing(conn: &mut Conn) -> Result<Vec<i64>> {
    let applied = applied(conn).await?;
    Ok(migrator().iter().map(|it| it.version).filter(|it| !applied.contains(it)).collect())
}

/// Applies the migrations that are missing, and returns their versions.
pub async fn migrate(conn: &mut Conn) -> Result<Vec<i64>> {
    let mut migrator = migrator();
    // Rolling a deployment back runs older code against a newer schema, which must work.
    migrator.set_ignore_missing(true);
    let before = applied(conn).await?;
    conn.execute(SESSION).await?;
    match migrator.run_direct(None, &mut *conn, false).await {
        Ok(()) => {}
        // A newer release was cut off mid-migration. Rolling back to this one needs nothing.
        Err(MigrateError::Dirty(_)) if migrator.iter().all(|it| before.contains(&it.version)) => {}
        Err(why) => {
            if let MigrateError::ExecuteMigration(sqlx::Error::Database(_), version) = why
                && let Err(error) = forget(conn, version).await
            {
                tracing::warn!(version, %error, "the migration stays marked as begun");
            }
            return Err(Error::unavailable("migration_failed", "a migration failed").caused_by(why));
        }
    }
    let mut versions = applied(conn).await?;
    versions.retain(|version| !before.contains(version));
    Ok(versions)
}

/// Lets the next run try again. A migration is one statement, and MySQL's DDL is atomic, so one
/// that the server refused has changed nothing.
async fn forget(conn: &mut Conn, version: i64) -> Result<()> {
    let query = sqlx::query("DELETE FROM _sqlx_migrations WHERE version = ? AND NOT success");
    conn.execute(query.bind(version)).await?;
    Ok(())
}

async fn applied(conn: &mut Conn) -> Result<Vec<i64>> {
    if !tables(conn).await?.iter().any(|table| table == "_sqlx_migrations") {
        return Ok(Vec::new());
    }
    let query = "SELECT version FROM _sqlx_migrations WHERE success ORDER BY version";
    Ok(sqlx::query_scalar(query).fetch_all(conn).await?)
}

pub(crate) async fn tables(conn: &mut Conn) -> Result<Vec<String>> {
    let query = "SELECT CAST(table_name AS CHAR) FROM information_schema.tables
                 WHERE table_schema = DATABASE()";
    Ok(sqlx::query_scalar(query).fetch_all(conn).await?)
}

/// Creates or updates a user who can run Makegood, but cannot change the schema or rewrite history.
pub async fn grant_application_user(conn: &mut Conn, name: &str, password: &str) -> Result<()> {
    // Account statements take no parameters, so the server quotes the values.
    let (name, password): (String, String) = sqlx::query_as("SELECT QUOTE(?), QUOTE(?)")
        .bind(name)
        .bind(password)
        .fetch_one(&mut *conn)
        .await?;
    let mut script = format!(
        "CREATE USER IF NOT EXISTS {name} IDENTIFIED BY {password};
         ALTER USER {name} IDENTIFIED BY {password};"
    );
    for table in tables(conn).await? {
        let Some(rights) = rights_on(&table) else { continue };
        script += &format!("GRANT {rights} ON `{}` TO {name};", table.replace('`', "``"));
        // Going back to a release that does not know the table grants more.
        if APPEND_ONLY.contains(&table.as_str()) {
            script += &format!("REVOKE IF EXISTS UPDATE, DELETE ON `{table}` FROM {name};");
        }
    }
    conn.execute(sqlx::raw_sql(AssertSqlSafe(script))).await?;
    Ok(())
}

/// The list of migrations can only be read.
pub(super) fn rights_on(table: &str) -> Option<&'static str> {
    let rights = if APPEND_ONLY.contains(&table) {
        "SELECT, INSERT"
    } else if PRUNABLE.iter().any(|start| table.starts_with(start)) {
        "SELECT, INSERT, UPDATE, DELETE"
    } else {
        "SELECT, INSERT, UPDATE"
    };
    Some(if table == "_sqlx_migrations" { "SELECT" } else { rights })
}
