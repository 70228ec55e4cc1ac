//! The event feed, which lets the app's server poll for outgoing events with a cursor, instead of
//! receiving them from EventBridge.
//!
//! An event's id cannot be the cursor. Event 7 can commit after event 8, and a reader who had
//! already passed 8 would never see 7. So the cursor is a separate number, the event's "position".
//! An event gets its position after it has committed, when it is first read. Readers lock the
//! single `event_feed` row to assign positions. Adding an event never takes that lock.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Event, outbox};
use crate::{
    Db, Result,
    db::{Tx, Write},
    errors,
    page::Paging,
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FeedPage {
    /// The events, oldest first.
    pub items: Vec<Event>,
    /// Send this as `cursor` to get the events that follow this page. It is never null.
    pub next_cursor: String,
    /// False if there are no more events for now. Wait before you ask again.
    pub has_more: bool,
}

/// The locked `event_feed` row.
struct Positions {
    last: i64,
    pruned: i64,
}

/// Returns the events after the cursor. Without a cursor, it starts at the oldest stored event.
pub async fn read(db: &Db, paging: &Paging) -> Result<FeedPage> {
    let (cursor, rows) = (paging.position::<i64>()?, paging.rows()?);
    db.transaction(async |tx| {
        let mut positions = Positions::lock(tx).await?;
        let after = cursor.unwrap_or(positions.pruned);
        if !(0..=positions.last).contains(&after) {
            return Err(errors::bad_cursor());
        }
        if after < positions.pruned {
            return Err(errors::cursor_expired(outbox::KEEP_PUBLISHED_DAYS));
        }
        let lacking = after + i64::from(rows) - positions.last;
        if lacking > 0 {
            let added = outbox::add_to_feed(tx, positions.last, lacking).await?;
            if added > 0 {
                positions.last += added;
                positions.save(tx).await?;
            }
        }
        let mut events = outbox::in_feed_after(tx, after, rows).await?;
        let has_more = events.len() == rows as usize;
        events.truncate(rows as usize - 1);
        let next_cursor = events.last().map_or(after, |(position, _)| *position).to_string();
        let items = events.into_iter().map(|(_, event)| event).collect();
        Ok(FeedPage { items, next_cursor, has_more })
    })
    .await
}

/// Deletes a batch of events that were published long ago, and returns how many. A reader who had
/// not yet read them gets an error that its cursor has expired.
pub async fn delete_old(tx: &mut Tx, rows: u64) -> Result<u64> {
    let mut positions = Positions::lock(tx).await?;
    let deleted = outbox::delete_old(tx, rows).await?;
    // A deleted event with no position was never read by anybody. Give it the position `last + 1`,
    // which is past every reader's cursor. Every reader then gets the expired-cursor error, and so
    // learns that it has missed an event.
    let Some(highest) = deleted.iter().map(|it| it.unwrap_or(positions.last + 1)).max() else {
        return Ok(0);
    };
    positions.pruned = positions.pruned.max(highest);
    positions.last = positions.last.max(highest);
    positions.save(tx).await.map(|()| deleted.len() as u64)
}

impl Positions {
    async fn lock(tx: &mut Tx) -> Result<Self> {
        let query = sqlx::query_as!(
            Positions,
            "SELECT last_position AS last, pruned_position AS pruned FROM event_feed
             WHERE id = 1 FOR UPDATE"
        );
        Ok(query.fetch_one(tx.conn()).await?)
    }

    async fn save(&self, tx: &mut Tx) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE event_feed SET last_position = ?, pruned_position = ? WHERE id = 1",
            self.last,
            self.pruned
        );
        query.write(tx).await.map(drop)
    }
}
