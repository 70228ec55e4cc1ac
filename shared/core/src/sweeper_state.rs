//! Named JSON values, called states, that the sweeper keeps between invocations, such as its
//! cursors and its latest results.

use std::collections::BTreeMap;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Db, Error, Result,
    db::{Conn, Tx, Write},
};

pub async fn get<T: DeserializeOwned>(db: &Db, name: &str) -> Result<Option<T>> {
    let stored = db.read(async |conn| select(conn, name).await).await?;
    stored.map(serde_json::from_value).transpose().map_err(Error::internal)
}

pub async fn put(db: &Db, name: &str, value: &impl Serialize) -> Result<()> {
    let value = serde_json::to_value(value).map_err(Error::internal)?;
    db.transaction(async |tx| upsert(tx, name, &value).await).await
}

/// Stores `value` only if the state still equals `read`, the value that the caller read earlier
/// (`None` if there was none). Returns true if it stored `value`.
pub async fn replace(
    db: &Db,
    name: &str,
    read: Option<serde_json::Value>,
    value: &impl Serialize,
) -> Result<bool> {
    let value = serde_json::to_value(value).map_err(Error::internal)?;
    db.transaction(async |tx| {
        let query =
            sqlx::query_scalar!("SELECT value FROM sweeper_state WHERE name = ? FOR UPDATE", name);
        if query.fetch_optional(tx.conn()).await? != read {
            return Ok(false);
        }
        upsert(tx, name, &value).await.map(|()| true)
    })
    .await
}

/// The seconds since the state was last stored or, if it never was, since the last migration.
pub async fn age_seconds(db: &Db, name: &str) -> Result<i64> {
    // This query cannot use the `query!` macros, which check it against the migrations' schema:
    // sqlx itself creates `_sqlx_migrations`, so no migration defines that table.
    let age =
        "SELECT TIMESTAMPDIFF(SECOND, IFNULL((SELECT updated_at FROM sweeper_state WHERE name = ?),
                 (SELECT MAX(installed_on) FROM _sqlx_migrations)), NOW(6))";
    db.read(async |conn| Ok(sqlx::query_scalar(age).bind(name).fetch_one(conn).await?)).await
}

/// Returns the age in seconds of each state whose name starts with `prefix`. The keys leave the
/// prefix out.
pub async fn ages(db: &Db, prefix: &str) -> Result<BTreeMap<String, i64>> {
    let mut ages = BTreeMap::new();
    for (name, seconds) in db.read(async |conn| select_ages(conn).await).await? {
        ages.extend(name.strip_prefix(prefix).map(|rest| (rest.to_owned(), seconds)));
    }
    Ok(ages)
}

async fn select_ages(conn: &mut Conn) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query!(
        "SELECT name AS `name: String`, TIMESTAMPDIFF(SECOND, updated_at, NOW(6)) AS `seconds!`
         FROM sweeper_state"
    );
    Ok(query.map(|row| (row.name, row.seconds)).fetch_all(conn).await?)
}

async fn select(conn: &mut Conn, name: &str) -> Result<Option<serde_json::Value>> {
    let query = sqlx::query_scalar!("SELECT value FROM sweeper_state WHERE name = ?", name);
    Ok(query.fetch_optional(conn).await?)
}

async fn upsert(tx: &mut Tx, name: &str, value: &serde_json::Value) -> Result<()> {
    sqlx::query!(
        "INSERT INTO sweeper_state (name, value) VALUES (?, ?) AS new
         ON DUPLICATE KEY UPDATE value = new.value, updated_at = NOW(6)",
        name,
        value
    )
    .write(tx)
    .await?;
    Ok(())
}
