//! Stores audiences, the lists of members who may earn a promotion's bonus.
//!
//! A payment is checked against the list that applied when it was made, so a committed list is
//! never edited. A list that was replaced long ago is pruned: only the members who had a charge
//! while it applied are kept. A backfill, which pays missed bonuses for past charges, needs only
//! those members. So pruning does not change who gets paid, unless members have since been merged.

use makegood_core::{
    Result,
    db::{self, Conn, Tx, Write},
    time::DateTime,
};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{MemberId, errors};

/// An upload expires if it is not committed within this many hours of being opened.
const OPEN_HOURS: u32 = 24;
/// How long a replaced list of members is kept whole before it is pruned. It is still needed
/// because an app store can report a purchase late. Pruning also assumes that an unpaid charge
/// could be paid up to this long after it started.
const KEEP_REPLACED_DAYS: u32 = 90;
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

/// A replaced list that is being pruned.
struct Replaced {
    id: i64,
    created_at: DateTime,
    replaced_at: DateTime,
    pruned_through: String,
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

/// Finds a committed list, and takes a shared lock on it so that it cannot be pruned before the
/// caller's transaction ends.
pub async fn committed(conn: &mut Conn, id: i64) -> Result<Option<Audience>> {
    let query = sqlx::query_as!(
        Audience,
        "SELECT id AS audience_id, members FROM charge_event_audience
         WHERE id = ? AND status = 'COMMITTED' FOR SHARE",
        id
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Records that a promotion has stopped using the list. Other promotions may still use it.
pub async fn note_replaced(tx: &mut Tx, id: i64) -> Result<()> {
    let query =
        sqlx::query!("UPDATE charge_event_audience SET replaced_at = NOW(6) WHERE id = ?", id);
    query.write(tx).await.map(drop)
}

impl Audience {
    /// Deletes one batch of members from an expired upload, or from an audience that was replaced
    /// long ago. Returns how many members it deleted, or `None` if no list is left to prune.
    pub async fn prune(tx: &mut Tx, rows: u64) -> Result<Option<u64>> {
        if let Some(deleted) = prune_upload(tx, rows).await? {
            return Ok(Some(deleted));
        }
        match lock_replaced(tx).await? {
            Some(list) => prune_replaced(tx, &list, rows).await.map(Some),
            None => Ok(start_pruning(tx).await?.then_some(0)),
        }
    }
}

async fn prune_upload(tx: &mut Tx, rows: u64) -> Result<Option<u64>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM charge_event_audience
         WHERE status = 'OPEN' AND created_at <= NOW(6) - INTERVAL ? HOUR
         LIMIT 1 FOR UPDATE SKIP LOCKED",
        OPEN_HOURS
    );
    let Some(id) = query.fetch_optional(tx.conn()).await? else { return Ok(None) };
    let query = sqlx::query!(
        "DELETE FROM charge_event_audience_member WHERE audience_id = ? LIMIT ?",
        id,
        rows
    );
    let deleted = query.write(tx).await?.rows_affected();
    if deleted < rows {
        let query = sqlx::query!(
            "UPDATE charge_event_audience SET status = 'ABANDONED', members = 0 WHERE id = ?",
            id
        );
        query.write(tx).await?;
    }
    Ok(Some(deleted))
}

/// Marks a list that was replaced long ago as `PRUNING`. Returns false if there is none.
async fn start_pruning(tx: &mut Tx) -> Result<bool> {
    let Some(id) = long_replaced(tx).await? else { return Ok(false) };
    let query = sqlx::query!("SELECT id FROM charge_event_audience WHERE id = ? FOR UPDATE", id);
    query.fetch_one(tx.conn()).await?;
    // Check again under the lock, because a promotion may just have started to use the list.
    if long_replaced(tx).await? == Some(id) {
        let query =
            sqlx::query!("UPDATE charge_event_audience SET status = 'PRUNING' WHERE id = ?", id);
        query.write(tx).await?;
    }
    Ok(true)
}

/// Finds a list that no promotion has used for long enough to prune.
async fn long_replaced(conn: &mut Conn) -> Result<Option<i64>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM charge_event_audience AS list FORCE INDEX (by_status)
         WHERE status = 'COMMITTED' AND replaced_at < NOW(6) - INTERVAL ? DAY
           AND (SELECT COUNT(*) FROM charge_event WHERE audience_id = list.id) = 0
         ORDER BY replaced_at LIMIT 1",
        KEEP_REPLACED_DAYS
    );
    Ok(query.fetch_optional(conn).await?)
}

async fn lock_replaced(tx: &mut Tx) -> Result<Option<Replaced>> {
    let query = sqlx::query_as!(
        Replaced,
        "SELECT id, created_at, replaced_at AS `replaced_at!`, pruned_through AS `pruned_through: _`
         FROM charge_event_audience WHERE status = 'PRUNING' LIMIT 1 FOR UPDATE SKIP LOCKED"
    );
    Ok(query.fetch_optional(tx.conn()).await?)
}

/// Checks the list's next `rows` members, and deletes those who had no charge while the list was in
/// use. Returns how many it deleted.
async fn prune_replaced(tx: &mut Tx, list: &Replaced, rows: u64) -> Result<u64> {
    let query = sqlx::query!(
        "SELECT member_id AS `id: String`, (
                  SELECT TRUE FROM charge FORCE INDEX (by_member)
                  WHERE charge.member_id = listed.member_id
                    AND LEAST(created_at, IFNULL(paid_at, created_at)) <= ?
                    AND IFNULL(completed_at, created_at + INTERVAL ? DAY) >= ? LIMIT 1
                ) IS TRUE AS `is_needed!: bool`
         FROM charge_event_audience_member AS listed
         WHERE audience_id = ? AND member_id > ? ORDER BY member_id LIMIT ?",
        list.replaced_at,
        KEEP_REPLACED_DAYS,
        list.created_at,
        list.id,
        list.pruned_through,
        rows
    );
    let members = query.fetch_all(tx.conn()).await?;
    let unneeded = Vec::from_iter(members.iter().filter(|it| !it.is_needed).map(|it| &it.id));
    let query = sqlx::query!(
        "DELETE charge_event_audience_member FROM JSON_TABLE(?, '$[*]' COLUMNS (
           id VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS unneeded
         STRAIGHT_JOIN charge_event_audience_member ON audience_id = ? AND member_id = id",
        json!(unneeded).to_string(),
        list.id
    );
    let deleted = query.write(tx).await?.rows_affected();
    let query = sqlx::query!(
        "UPDATE charge_event_audience SET status = ?, pruned_through = ?, members = members - ?
         WHERE id = ?",
        if members.is_empty() { "PRUNED" } else { "PRUNING" },
        members.last().map_or("", |member| member.id.as_str()),
        deleted,
        list.id
    );
    query.write(tx).await.map(|_| deleted)
}
