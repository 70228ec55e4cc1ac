//! Applies one migration so that an interruption at any point is safe.
//!
//! A migration is one SQL statement, and takes three steps: record it as begun, run it, and record
//! it as finished. A statement that changes data commits together with the third step, so it takes
//! effect only once. A statement that changes the schema commits by itself, so after an
//! interruption it may or may not have taken effect. The next upgrade runs it again, and treats an
//! error such as "column already exists" as success.

use std::time::Instant;

use sqlx::{Executor, migrate::Migration};

use super::{Conn, is_session_useless};
use crate::{Error, Result};

/// MySQL's error numbers for "already exists" and "does not exist", for a table, a column, an
/// index, a constraint or a trigger.
const ALREADY_APPLIED: [u16; 15] =
    [1050, 1051, 1146, 1054, 1060, 1061, 1068, 1091, 1176, 1826, 3821, 3822, 3940, 1359, 1360];
const QUERY_INTERRUPTED: u16 = 1317;

pub(super) async fn begin(conn: &mut Conn, migration: &Migration) -> Result<()> {
    let insert =
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                  VALUES (?, ?, FALSE, '', -1)";
    conn.execute(sqlx::query(insert).bind(migration.version).bind(&*migration.description)).await?;
    Ok(())
}

/// Runs the migration and records it as finished. `is_resumed` is true if an earlier run began it.
pub(super) async fn finish(conn: &mut Conn, migration: &Migration, is_resumed: bool) -> Result<()> {
    let started = Instant::now();
    conn.execute("BEGIN").await?;
    if let Err(error) = conn.execute(migration.sql.clone()).await.map_err(Error::from) {
        let refusal = error
            .mysql_number()
            .filter(|it| *it != QUERY_INTERRUPTED && !is_session_useless(&error));
        let Some(refusal) = refusal else { return Err(error) };
        if !(is_resumed && changes_schema(migration) && ALREADY_APPLIED.contains(&refusal)) {
            conn.execute("ROLLBACK").await?;
            // The migration failed on its first try, so delete the row that marks it as begun.
            // Otherwise the next upgrade would treat it as interrupted, and could read the same
            // error, such as "table exists", as proof that the migration had been applied.
            if !is_resumed {
                let forget = sqlx::query("DELETE FROM _sqlx_migrations WHERE version = ?");
                conn.execute(forget.bind(migration.version)).await?;
            }
            return Err(error);
        }
    }
    let update = "UPDATE _sqlx_migrations SET success = TRUE, checksum = ?, execution_time = ?
                  WHERE version = ?";
    let nanoseconds = i64::try_from(started.elapsed().as_nanos()).unwrap_or(i64::MAX);
    let update = sqlx::query(update).bind(&*migration.checksum).bind(nanoseconds);
    conn.execute(update.bind(migration.version)).await?;
    conn.execute("COMMIT").await?;
    Ok(())
}

fn changes_schema(migration: &Migration) -> bool {
    let lines = migration.sql.as_str().lines().filter(|line| !line.trim_start().starts_with("--"));
    let verb = lines.flat_map(str::split_whitespace).next().unwrap_or_default();
    ["CREATE", "ALTER", "DROP", "RENAME"].iter().any(|it| verb.eq_ignore_ascii_case(it))
}
