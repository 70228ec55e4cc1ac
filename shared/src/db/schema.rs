//! The embedded migrations, and the rights of the application's database user.

use sqlx::{AssertSqlSafe, Executor, migrate::Migrator};

use super::Conn;
use crate::{Error, Result};

/// Rows that nobody may change or remove.
const APPEND_ONLY: [&str; 4] =
    ["admin_action", "charge_event_job_failure", "ledger_entry", "payment_refund"];

/// Tables whose rows may be removed, by the start of their name. No money record is among them.
const PRUNABLE: [&str; 2] = ["batch_", "outbound_event"];

/// Applies the migrations that are missing, and returns their versions.
pub async fn migrate(conn: &mut Conn) -> Result<Vec<i64>> {
    let mut migrator: Migrator = sqlx::migrate!("../migrations");
    // Rolling a deployment back runs older code against a newer schema, which must work.
    migrator.set_ignore_missing(true);
    let before = applied(conn).await?;
    migrator.run_direct(None, &mut *conn, false).await.map_err(|why| {
        Error::unavailable("migration_failed", "a migration failed").caused_by(why)
    })?;
    let mut versions = applied(conn).await?;
    versions.retain(|version| !before.contains(version));
    Ok(versions)
}

async fn applied(conn: &mut Conn) -> Result<Vec<i64>> {
    if !tables(conn).await?.iter().any(|table| table == "_sqlx_migrations") {
        return Ok(Vec::new());
    }
    let query = "SELECT version FROM _sqlx_migrations WHERE success ORDER BY version";
    Ok(sqlx::query_scalar(query).fetch_all(conn).await?)
}

async fn tables(conn: &mut Conn) -> Result<Vec<String>> {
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
    for table in tables(conn).await?.iter().filter(|table| *table != "_sqlx_migrations") {
        let rights = if APPEND_ONLY.contains(&table.as_str()) {
            "SELECT, INSERT"
        } else if PRUNABLE.iter().any(|start| table.starts_with(start)) {
            "SELECT, INSERT, UPDATE, DELETE"
        } else {
            "SELECT, INSERT, UPDATE"
        };
        script += &format!("GRANT {rights} ON `{}` TO {name};", table.replace('`', "``"));
    }
    conn.execute(sqlx::raw_sql(AssertSqlSafe(script))).await?;
    Ok(())
}
