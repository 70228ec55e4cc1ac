//! Outgoing events. Each is stored by the transaction that causes it, and published afterwards.
//!
//! An event may be delivered more than once. Its `eventId` stays the same, so that a receiver can
//! drop the repeats.

use futures_util::future::{BoxFuture, join_all};
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{BATCH, Bus, Event};
use crate::{
    Db, Result,
    db::{Conn, Gathered, Tx, Write},
    time::{DateTime, Deadline},
};

pub(super) const KEEP_PUBLISHED_DAYS: u32 = 30;

/// How long `publish` reserves the events that it is sending, so that no concurrent `publish` sends
/// them too. This is far longer than a call to the bus may take.
const LEASE_SECONDS: u32 = 60;

/// The most concurrent calls to the bus. `publish` starts with one call and doubles the number
/// after each round, so a bus that is down gets only one call.
const MAX_CALLS: usize = 8;

#[derive(Debug, Default, Serialize)]
pub struct Published {
    pub published: u64,
    /// How many events the bus refused. The sweeper's `wake` schedule sends them again a minute
    /// later.
    pub refused: u64,
}

struct Row {
    id: i64,
    event_id: String,
    detail_type: String,
    detail: Value,
    created_at: DateTime,
}

/// A transaction's events, written with one statement just before its commit.
#[derive(Default)]
struct Added(Vec<(&'static str, Value)>);

/// Adds an event, which is stored if the transaction commits. `detail` must be a JSON object.
pub fn add(tx: &mut Tx, detail_type: &'static str, detail: Value) {
    tx.gathered::<Added>().0.push((detail_type, detail));
}

impl Gathered for Added {
    fn write(self: Box<Self>, tx: &mut Tx) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let head = "INSERT INTO outbound_event (event_id, detail_type, detail)";
            let insert = tx.insert(head, &self.0, "", |row, (detail_type, detail)| {
                row.push_bind(Uuid::now_v7().to_string()).push_bind(detail_type).push_bind(detail);
            });
            insert.await.map(drop)
        })
    }
}

/// Sends the unpublished events to the bus, oldest first. An event that the bus refuses does not
/// delay the others. Each event is claimed before it is sent, so that concurrent calls send
/// different events.
pub async fn publish(db: &Db, bus: &dyn Bus, deadline: Deadline) -> Result<Published> {
    let mut summary = Published::default();
    if oldest_unpublished_seconds(db).await?.is_none() {
        return Ok(summary);
    }
    bus.check_exists().await?;
    let (mut after, mut calls, token) = (0, 1, &Uuid::new_v4().to_string());
    while !deadline.has_passed() {
        let rows = db.transaction(async |tx| claim(tx, after, calls * BATCH, token).await).await?;
        let Some(last) = rows.last() else { break };
        (after, calls) = (last.id, MAX_CALLS.min(calls * 2));
        let replies =
            join_all(Vec::from_iter(rows.chunks(BATCH).map(|rows| send(bus, rows)))).await;
        let taken = Vec::from_iter(replies.iter().flatten().flatten().copied());
        db.transaction(async |tx| release(tx, &rows, &taken, token).await).await?;
        replies.into_iter().try_for_each(|reply| reply.map(drop))?;
        summary.published += taken.len() as u64;
        summary.refused += (rows.len() - taken.len()) as u64;
    }
    Ok(summary)
}

/// Makes one call to the bus, and returns the ids of the events that it took.
async fn send(bus: &dyn Bus, rows: &[Row]) -> Result<Vec<i64>> {
    let events = Vec::from_iter(rows.iter().map(Row::event));
    let (outcomes, mut taken) = (bus.send(&events).await?, Vec::new());
    for (row, outcome) in rows.iter().zip(outcomes) {
        match outcome {
            Ok(()) => taken.push(row.id),
            Err(error) => tracing::error!(event_id = row.event_id, %error, "not published"),
        }
    }
    Ok(taken)
}

/// The age in seconds of the oldest unpublished event. `None` if every event is published.
pub async fn oldest_unpublished_seconds(db: &Db) -> Result<Option<i64>> {
    db.read(async |conn| {
        let query = sqlx::query_scalar!(
            "SELECT TIMESTAMPDIFF(SECOND, created_at, NOW(6)) FROM outbound_event
             FORCE INDEX (by_published_at) WHERE published_at IS NULL ORDER BY id LIMIT 1"
        );
        Ok(query.fetch_optional(conn).await?.flatten())
    })
    .await
}

/// Gives feed positions, starting at `last + 1`, to at most `count` committed events that have
/// none. Returns how many it gave. The caller must have locked the `event_feed` row.
pub(super) async fn add_to_feed(tx: &mut Tx, last: i64, count: i64) -> Result<i64> {
    // This read takes no lock, so that it does not wait for an event that is not committed yet.
    let query = sqlx::query_scalar!(
        "SELECT id FROM outbound_event FORCE INDEX (by_feed_position)
         WHERE feed_position IS NULL ORDER BY id LIMIT ?",
        count
    );
    let ids = query.fetch_all(tx.conn()).await?;
    if !ids.is_empty() {
        let query = sqlx::query!(
            "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (place FOR ORDINALITY, chosen BIGINT PATH '$')) AS ids
             STRAIGHT_JOIN outbound_event FORCE INDEX (PRIMARY) ON id = chosen
             SET feed_position = place + ?",
            json!(ids).to_string(),
            last
        );
        query.write(tx).await?;
    }
    Ok(ids.len() as i64)
}

/// Returns up to `rows` events that come after `position` in the feed, each with its position.
pub(super) async fn in_feed_after(
    conn: &mut Conn,
    position: i64,
    rows: u32,
) -> Result<Vec<(i64, Event)>> {
    let query = sqlx::query_as!(
        Row,
        "SELECT feed_position AS `id!`, event_id, detail_type, detail, created_at
         FROM outbound_event FORCE INDEX (by_feed_position)
         WHERE feed_position > ? ORDER BY feed_position LIMIT ?",
        position,
        rows
    );
    Ok(query.fetch_all(conn).await?.iter().map(|row| (row.id, row.event())).collect())
}

impl Row {
    fn event(&self) -> Event {
        let mut detail = self.detail.clone();
        detail["eventId"] = json!(self.event_id);
        detail["occurredAt"] = json!(self.created_at);
        Event { detail_type: self.detail_type.clone(), detail }
    }
}

async fn claim(tx: &mut Tx, after: i64, count: usize, token: &str) -> Result<Vec<Row>> {
    let query = sqlx::query_as!(
        Row,
        "SELECT id, event_id, detail_type, detail, created_at
         FROM outbound_event FORCE INDEX (by_published_at)
         WHERE published_at IS NULL AND id > ?
           AND (claim_expires_at IS NULL OR claim_expires_at <= NOW(6))
         ORDER BY id LIMIT ? FOR UPDATE SKIP LOCKED",
        after,
        count as u64
    );
    let rows = query.fetch_all(tx.conn()).await?;
    let query = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS ids
         STRAIGHT_JOIN outbound_event FORCE INDEX (PRIMARY) ON id = chosen
         SET claim_token = ?, claim_expires_at = NOW(6) + INTERVAL ? SECOND",
        ids(&rows),
        token,
        LEASE_SECONDS
    );
    query.write(tx).await.map(|_| rows)
}

/// Marks the events whose ids are in `taken` as published, and releases `token`'s claim on all of
/// `rows`.
async fn release(tx: &mut Tx, rows: &[Row], taken: &[i64], token: &str) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS ids
         STRAIGHT_JOIN outbound_event FORCE INDEX (PRIMARY) ON id = chosen
         SET published_at = IF(id MEMBER OF (?), NOW(6), published_at), claim_token = NULL,
             claim_expires_at = NULL
         WHERE claim_token = ?",
        ids(rows),
        json!(taken).to_string(),
        token
    );
    query.write(tx).await.map(drop)
}

fn ids(rows: &[Row]) -> String {
    json!(Vec::from_iter(rows.iter().map(|row| row.id))).to_string()
}

/// Deletes events that were published long ago, and returns their positions in the feed.
pub(super) async fn delete_old(tx: &mut Tx, rows: u64) -> Result<Vec<Option<i64>>> {
    let query = sqlx::query!(
        "SELECT id, feed_position FROM outbound_event FORCE INDEX (by_published_at)
         WHERE published_at < NOW(6) - INTERVAL ? DAY LIMIT ? FOR UPDATE",
        KEEP_PUBLISHED_DAYS,
        rows
    );
    let old = query.fetch_all(tx.conn()).await?;
    let query = sqlx::query!(
        "DELETE outbound_event FROM JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS ids
         STRAIGHT_JOIN outbound_event FORCE INDEX (PRIMARY) ON id = chosen",
        json!(Vec::from_iter(old.iter().map(|row| row.id))).to_string()
    );
    query.write(tx).await?;
    Ok(old.into_iter().map(|row| row.feed_position).collect())
}
