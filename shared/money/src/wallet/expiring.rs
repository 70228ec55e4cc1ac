//! Works out how many of a member's cans will expire at each upcoming time, for display.
//!
//! Thousands of lots can expire at the same time, for example if every reward lasts until the end
//! of the year. The first read that finds many such lots caches their total in the member's row.
//! Each write to the wallet then updates the cached total or drops it. Balances never use the
//! cache.

use makegood_core::{
    Db, Result,
    db::{Conn, Tx},
    time::{DateTime, EARLIEST},
};

use super::view::Expiring;
use crate::{MemberId, member};

const TIMES_SHOWN: usize = 10;
/// How many lots one query reads. If more lots than this expire together, their total is cached.
const LOTS_AT_ONCE: usize = 20;

/// Returns the next times at which the member's cans expire, soonest first.
pub async fn next(db: &Db, id: &MemberId) -> Result<Vec<Expiring>> {
    let mut times = Vec::<Expiring>::new();
    while times.len() < TIMES_SHOWN {
        let after = times.last().map_or(EARLIEST, |time| time.expires_at);
        let lots = db.read(async |conn| lots_after(conn, id, after).await).await?;
        for same_time in lots.chunk_by(|one, next| one.expires_at == next.expires_at) {
            let cans = same_time.iter().map(|lot| lot.cans).sum();
            times.push(Expiring { cans, expires_at: same_time[0].expires_at });
        }
        if lots.len() < LOTS_AT_ONCE {
            break;
        }
        // The query hit its row limit, so more lots may expire at the same time as the last one
        // that it returned. Get the full total for that time.
        if times.len() <= TIMES_SHOWN
            && let Some(last) = times.last_mut()
        {
            last.cans = total(db, id, last.expires_at).await?;
        }
    }
    times.truncate(TIMES_SHOWN);
    // A total can be zero if a spend took those cans between two of the queries.
    times.retain(|time| time.cans > 0);
    Ok(times)
}

async fn total(db: &Db, id: &MemberId, time: DateTime) -> Result<i64> {
    let member = db.read(async |conn| member::peek(conn, &[id]).await).await?.pop();
    let totals = member.and_then(|member| member.expiry_totals).unwrap_or_default();
    if let Some(cans) = totals.get(&time.timestamp_micros()) {
        return Ok(*cans);
    }
    let (lots, cans) = db.read(async |conn| add_up(conn, id, time).await).await?;
    if lots > LOTS_AT_ONCE as i64
        && let Err(error) = db.transaction(async |tx| cache(tx, id, time).await).await
    {
        tracing::warn!(%error, "the total of an expiry time was not cached");
    }
    Ok(cans)
}

/// Caches how many of the member's cans expire at `time`. It does nothing if another transaction
/// has locked the member, so that a read never waits.
async fn cache(tx: &mut Tx, id: &MemberId, time: DateTime) -> Result<()> {
    let Some(mut member) = member::lock_free(tx, &[id]).await?.pop() else { return Ok(()) };
    // Add the lots up again, because they may have changed before the lock was taken.
    let (_, cans) = add_up(tx, id, time).await?;
    member.expiry_totals.get_or_insert_default().insert(time.timestamp_micros(), cans);
    member::save_all(tx, &[&member]).await
}

async fn lots_after(conn: &mut Conn, id: &MemberId, after: DateTime) -> Result<Vec<Expiring>> {
    let query = sqlx::query_as!(
        Expiring,
        "SELECT remaining AS cans, expires_at AS `expires_at!` FROM wallet_lot FORCE INDEX (by_use)
         WHERE member_id = ? AND standing = 'BONUS' AND lasts = 0
           AND expires_at > NOW(6) AND expires_at > ?
         ORDER BY expires_at LIMIT ?",
        id,
        after,
        LOTS_AT_ONCE as u64
    );
    Ok(query.fetch_all(conn).await?)
}

/// Returns how many lots with cans expire at `time`, and how many cans they have.
async fn add_up(conn: &mut Conn, id: &MemberId, time: DateTime) -> Result<(i64, i64)> {
    let query = sqlx::query!(
        "SELECT COUNT(*) AS lots, CAST(IFNULL(SUM(remaining), 0) AS SIGNED) AS `cans!`
         FROM wallet_lot FORCE INDEX (by_use)
         WHERE member_id = ? AND standing = 'BONUS' AND lasts = 0 AND expires_at = ?",
        id,
        time
    );
    Ok(query.map(|row| (row.lots, row.cans)).fetch_one(conn).await?)
}
