//! Saves how far a run has paged through the source's list, so that another invocation of the
//! collector can continue from there. This position is called a bookmark. A run's window is listed
//! in shorter periods, called slices, and a bookmark belongs to one slice.

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
    time::DateTime,
};
use sqlx::types::Json;

use super::upstream::{Bookmark, SeenKeys};

/// How many rows to read at once. It is small because each row's `seen_keys` is about 100 KB.
const ROWS_PER_READ: u32 = 8;

pub(super) async fn add(
    tx: &mut Tx,
    run: i64,
    slice_start: DateTime,
    bookmark: &Bookmark,
    seen: &[u8],
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO batch_bookmark (execution_id, slice_start, bookmark, seen_keys) VALUES (?, ?, ?, ?)",
        run, slice_start, Json(bookmark), seen
    )
    .write(tx)
    .await?;
    Ok(())
}

pub(super) async fn load(
    conn: &mut Conn,
    run: i64,
    slice_start: DateTime,
) -> Result<Option<(Bookmark, SeenKeys)>> {
    let (mut last, mut seen, mut after) = (None, SeenKeys::default(), 0);
    loop {
        let query = sqlx::query!(
            "SELECT id, bookmark AS `bookmark: Json<Bookmark>`, seen_keys AS `seen: Vec<u8>`
             FROM batch_bookmark FORCE INDEX (by_execution)
             WHERE execution_id = ? AND id > ? AND slice_start = ? ORDER BY id LIMIT ?",
            run,
            after,
            slice_start,
            ROWS_PER_READ
        );
        let rows = query.fetch_all(&mut *conn).await?;
        if rows.is_empty() {
            return Ok(last.map(|bookmark| (bookmark, seen)));
        }
        for row in rows {
            seen.restore(&row.seen);
            (last, after) = (Some(row.bookmark.0), row.id);
        }
    }
}

pub(super) async fn clear(tx: &mut Tx, run: i64) -> Result<()> {
    sqlx::query!("DELETE FROM batch_bookmark WHERE execution_id = ?", run).write(tx).await?;
    Ok(())
}
