//! What the sweeper stores between invocations, such as cursors and its latest results.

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
