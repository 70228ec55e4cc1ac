//! Stores audiences, the lists of members who may earn a promotion. A list never changes once it is
//! committed, so a payment can be checked against the list that applied when it was made.

use makegood_core::{
    Result,
    db::{self, Conn, Tx, Write},
};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{MemberId, errors};

/// How long an upload can be added to and committed.
const OPEN_HOURS: u32 = 24;
const ROWS_AT_ONCE: usize = 20_000;

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Audience {
    pub audience_id: i64,
    /// The number of distinct members in the audience.
    pub members: i64,
}

pub enum Upload {
    Open(Audience),
    Committed(Audience),
}

pub async fn open(tx: &mut Tx, promotion_id: i64) -> Result<Audience> {
    let query = sqlx::query!(
        "INSERT INTO charge_event_audience (event_id, status) VALUES (?, 'OPEN')",
        promotion_id
    );
    Ok(Audience { audience_id: db::inserted_id(&query.write(tx).await?), members: 0 })
}

pub async fn lock(tx: &mut Tx, promotion_id: i64, audience_id: i64) -> Result<Upload> {
    let query = sqlx::query!(
        "SELECT members, status = 'COMMITTED' AS `is_committed!: bool` FROM charge_event_audience
         WHERE id = ? AND event_id = ? AND (status = 'COMMITTED'
           OR (status = 'OPEN' AND created_at > NOW(6) - INTERVAL ? HOUR)) FOR UPDATE",
        audience_id,
        promotion_id,
        OPEN_HOURS
    );
    let row = query
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(|| errors::unknown_upload(promotion_id, audience_id, OPEN_HOURS))?;
    let audience = Audience { audience_id, members: row.members };
    Ok(if row.is_committed { Upload::Committed(audience) } else { Upload::Open(audience) })
}

pub async fn add(tx: &mut Tx, mut audience: Audience, ids: &[MemberId]) -> Result<Audience> {
    for ids in ids.chunks(ROWS_AT_ONCE) {
        let query = sqlx::query!(
            "INSERT IGNORE INTO charge_event_audience_member (audience_id, member_id)
             SELECT ?, id FROM JSON_TABLE(?, '$[*]' COLUMNS (
               id VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS sent",
            audience.audience_id,
            json!(ids).to_string()
        );
        audience.members += query.write(tx).await?.rows_affected().cast_signed();
    }
    let query = sqlx::query!(
        "UPDATE charge_event_audience SET members = ? WHERE id = ?",
        audience.members,
        audience.audience_id
    );
    query.write(tx).await.map(|_| audience)
}

pub async fn commit(tx: &mut Tx, id: i64) -> Result<()> {
    let query =
        sqlx::query!("UPDATE charge_event_audience SET status = 'COMMITTED' WHERE id = ?", id);
    query.write(tx).await.map(drop)
}

pub async fn committed(conn: &mut Conn, id: i64) -> Result<Option<Audience>> {
    let query = sqlx::query_as!(
        Audience,
        "SELECT id AS audience_id, members FROM charge_event_audience
         WHERE id = ? AND status = 'COMMITTED'",
        id
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Deletes one batch of members from an expired upload. Returns false if no such upload is left.
pub async fn prune(tx: &mut Tx) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM charge_event_audience
         WHERE status = 'OPEN' AND created_at <= NOW(6) - INTERVAL ? HOUR
         LIMIT 1 FOR UPDATE SKIP LOCKED",
        OPEN_HOURS
    );
    let Some(id) = query.fetch_optional(tx.conn()).await? else { return Ok(false) };
    let most = ROWS_AT_ONCE as u64;
    let query = sqlx::query!(
        "DELETE FROM charge_event_audience_member WHERE audience_id = ? LIMIT ?",
        id,
        most
    );
    if query.write(tx).await?.rows_affected() < most {
        let query = sqlx::query!(
            "UPDATE charge_event_audience SET status = 'ABANDONED', members = 0 WHERE id = ?",
            id
        );
        query.write(tx).await?;
    }
    Ok(true)
}
