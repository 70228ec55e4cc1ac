//! The sweeper's `wallets` schedule. It ends expired holds, expires cans, announces coming
//! expiries, and creates lots for cans that were credited before Makegood had lots ("adoption").
//!
//! Opening a wallet expires its cans and creates its missing lots. So to do those two jobs, the
//! sweep just opens each wallet and saves it.

use std::collections::BTreeSet;

use makegood_core::{
    Db, Result, Settings,
    db::{Conn, Tx},
    events::outbox,
    settings::bad_setting,
    sweeper_state,
    time::{DateTime, Deadline, EARLIEST},
};
use serde::Serialize;
use serde_json::json;

use super::{
    capture, hold,
    writer::{self, LOTS_PER_COMMIT, Wallet},
};
use crate::{MemberId, member};

/// How many members one transaction handles. Their top-ups and spends wait until it commits.
const BATCH: usize = 100;
const ENTRIES_AT_ONCE: u32 = 2000;

/// The `sweeper_state` key under which [`adopt`] stores the last ledger entry id that it checked.
const CURSOR: &str = "adoption";

const NOTICE: &str = "EXPIRY_NOTICE_DAYS";

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WalletTally {
    /// Holds that had run out, and whose cans were returned.
    pub expired_holds: usize,
    /// How many members had cans expire.
    pub expired: usize,
    /// How many `CansExpiring` events were published.
    pub announced: usize,
    pub adopted: usize,
    /// Members whose wallet could not be written. The log says why, and the next sweep tries again.
    pub failed: usize,
    /// Whether time ran out with work possibly left.
    pub more: bool,
}

struct Ending {
    member_id: MemberId,
    entry_id: i64,
    expires_at: DateTime,
}

pub fn notice_days(settings: &Settings) -> Result<u16> {
    match settings.parsed(NOTICE)?.unwrap_or(7) {
        days @ ..=365 => Ok(days),
        _ => Err(bad_setting(NOTICE, "must be between 0 and 365")),
    }
}

pub async fn run(db: &Db, notice_days: u16, deadline: Deadline) -> Result<WalletTally> {
    let mut tally = WalletTally::default();
    expire_holds(db, deadline, &mut tally).await?;
    for is_announced in [true, false] {
        let mut after = None;
        while !deadline.has_passed() {
            let lots =
                db.read(async |conn| ending(conn, is_announced, 0, after.as_ref()).await).await?;
            let ids = BTreeSet::from_iter(lots.iter().map(|lot| &lot.member_id));
            let failed = refresh(db, &Vec::from_iter(ids.iter().copied()), deadline).await?;
            (tally.expired, tally.failed) =
                (tally.expired + ids.len() - failed, tally.failed + failed);
            let Some(last) = lots.into_iter().nth(BATCH - 1) else { break };
            after = Some(last);
        }
    }
    let mut after = None;
    while notice_days > 0 && !deadline.has_passed() {
        let lots =
            db.read(async |conn| ending(conn, false, notice_days, after.as_ref()).await).await?;
        tally.announced += db.transaction(async |tx| announce(tx, &lots).await).await?;
        let Some(last) = lots.into_iter().nth(BATCH - 1) else { break };
        after = Some(last);
    }
    adopt(db, deadline, &mut tally).await?;
    Ok(WalletTally { more: deadline.has_passed(), ..tally })
}

/// Returns how many seconds the most overdue lot or hold is past its expiry time, or `None` if
/// nothing is overdue. A lot or hold is overdue until its expiry is written to the ledger.
pub async fn oldest_unposted_expiry_seconds(db: &Db) -> Result<Option<i64>> {
    db.read(async |conn| {
        let query = sqlx::query_scalar!(
            "SELECT TIMESTAMPDIFF(SECOND, MIN(due_at), NOW(6)) FROM (
               SELECT MIN(expires_at) AS due_at FROM wallet_lot FORCE INDEX (by_expiry)
               WHERE standing = 'BONUS' AND is_announced IN (0, 1) AND expires_at <= NOW(6)
               UNION ALL
               SELECT MIN(hold_until) FROM spend_hold WHERE status = 'HELD' AND hold_until <= NOW(6)
             ) AS oldest"
        );
        Ok(query.fetch_one(conn).await?)
    })
    .await
}

/// Releases the holds that have expired. Each hold gets its own transaction, so that an error in
/// one wallet does not block the others.
async fn expire_holds(db: &Db, deadline: Deadline, tally: &mut WalletTally) -> Result<()> {
    let mut after = (EARLIEST, 0);
    loop {
        let holds = db.read(async |conn| hold::overdue(conn, after, BATCH as u32).await).await?;
        for &(_, spend_id) in &holds {
            if deadline.has_passed() {
                return Ok(());
            }
            match db.transaction(async |tx| capture::expire(tx, spend_id).await).await {
                Ok(was_open) => tally.expired_holds += usize::from(was_open),
                Err(error) => {
                    tracing::error!(spend_id, %error, "a hold could not be ended");
                    check_database(db).await?;
                    tally.failed += 1;
                }
            }
        }
        let Some(last) = holds.get(BATCH - 1) else { return Ok(()) };
        after = *last;
    }
}

/// Checks that the database still answers, after a write to one wallet has failed. If it is down,
/// this error ends the sweep, instead of every remaining wallet failing in turn.
async fn check_database(db: &Db) -> Result<()> {
    db.read(async |conn| makegood_core::db::now(conn).await).await.map(drop)
}

/// Scans the ledger for members whose cans were credited before Makegood kept lots, and creates the
/// missing lots. New entries are always written with their lots, so once a scan finishes without a
/// failure, it never runs again.
async fn adopt(db: &Db, deadline: Deadline, tally: &mut WalletTally) -> Result<()> {
    let mut after: i64 = sweeper_state::get(db, CURSOR).await?.unwrap_or_default();
    let failed_before = tally.failed;
    while after < i64::MAX && !deadline.has_passed() {
        let entries = db.read(async |conn| {
            let query = sqlx::query!(
                "SELECT entry.id, member_id AS `member_id: MemberId`,
                        entry.id > lots_entry_id AS `lacks_lots!: bool`
                 FROM ledger_entry AS entry FORCE INDEX (PRIMARY)
                 STRAIGHT_JOIN member ON member.id = member_id
                 WHERE entry.id > ? ORDER BY entry.id LIMIT ?",
                after,
                ENTRIES_AT_ONCE
            );
            Ok(query.fetch_all(conn).await?)
        });
        let entries = entries.await?;
        let members = entries.iter().filter(|entry| entry.lacks_lots).map(|entry| &entry.member_id);
        for ids in Vec::from_iter(BTreeSet::from_iter(members)).chunks(BATCH) {
            let failed = refresh(db, ids, deadline).await?;
            tally.adopted += ids.len() - failed;
            tally.failed += failed;
        }
        after = entries.last().map_or(i64::MAX, |entry| entry.id);
        if tally.failed == failed_before {
            sweeper_state::put(db, CURSOR, &after).await?;
        }
    }
    Ok(())
}

/// Expires one member's cans and creates their missing lots, by opening and saving the wallet. If
/// many lots have expired, this takes several transactions. The first transaction always runs, even
/// after the deadline. Returns false if time ran out with expired lots left.
pub(super) async fn catch_up(db: &Db, id: &MemberId, deadline: Deadline) -> Result<bool> {
    loop {
        let finished = db.transaction(async |tx| {
            let member = member::lock(tx, id).await?.ok_or_else(|| member::unknown(id))?;
            Wallet::refresh(tx, vec![member], LOTS_PER_COMMIT).await
        });
        let is_finished = !finished.await?.is_empty();
        if is_finished || deadline.has_passed() {
            return Ok(is_finished);
        }
    }
}

/// Expires these members' cans and creates their missing lots. Returns how many wallets failed.
///
/// It first tries all the wallets in one transaction. A wallet that another transaction had locked,
/// or that has many expired lots, is then handled separately. If the shared transaction fails,
/// every wallet is retried separately, so that one bad wallet does not block the others.
async fn refresh(db: &Db, ids: &[&MemberId], deadline: Deadline) -> Result<usize> {
    let together = db.transaction(async |tx| {
        let members = member::lock_free(tx, ids).await?;
        Wallet::refresh(tx, members, 0).await
    });
    let done = together.await.unwrap_or_else(|error| {
        tracing::warn!(%error, "a batch of wallets failed, so each is taken alone");
        Vec::new()
    });
    let mut failed = 0;
    for id in Vec::from_iter(ids.iter().filter(|id| !done.contains(id))) {
        if let Err(error) = catch_up(db, id, deadline).await {
            tracing::error!(member_id = %id, %error, "a wallet could not be written");
            check_database(db).await?;
            failed += 1;
        }
    }
    Ok(failed)
}

/// Reads the next batch of lots whose cans have expired or will within `days` days, earliest first.
/// `is_announced` selects the lots for which `CansExpiring` was, or was not, published.
async fn ending(
    conn: &mut Conn,
    is_announced: bool,
    days: u16,
    after: Option<&Ending>,
) -> Result<Vec<Ending>> {
    let (time, member_id, entry_id) = after
        .map_or((EARLIEST, "", 0), |lot| (lot.expires_at, lot.member_id.as_str(), lot.entry_id));
    let query = sqlx::query_as!(
        Ending,
        "SELECT member_id AS `member_id: _`, entry_id, expires_at AS `expires_at!`
         FROM wallet_lot FORCE INDEX (by_expiry)
         WHERE standing = 'BONUS' AND is_announced = ? AND expires_at >= ?
           AND expires_at <= NOW(6) + INTERVAL ? DAY AND (expires_at, member_id, entry_id) > (?, ?, ?)
         ORDER BY expires_at, member_id, entry_id LIMIT ?",
        is_announced,
        time,
        days,
        time,
        member_id,
        entry_id,
        BATCH as u64
    );
    Ok(query.fetch_all(conn).await?)
}

/// Publishes `CansExpiring` once for each lot. If another transaction has locked a member, their
/// lots are left for the next sweep.
async fn announce(tx: &mut Tx, lots: &[Ending]) -> Result<usize> {
    let ids = Vec::from_iter(lots.iter().map(|lot| &lot.member_id));
    let free = Vec::from_iter(member::lock_free(tx, &ids).await?.into_iter().map(|it| it.id));
    let lots = lots.iter().filter(|lot| free.contains(&lot.member_id));
    let lots = Vec::from_iter(lots.map(|lot| (&lot.member_id, lot.entry_id)));
    // Read the lots again under the locks, because their cans may have been spent meanwhile.
    let query = sqlx::query!(
        "SELECT member_id AS `member_id: MemberId`, entry_id, remaining, expires_at AS `expires_at!`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           owner VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$[0]',
           credit BIGINT PATH '$[1]')) AS chosen
         STRAIGHT_JOIN wallet_lot FORCE INDEX (PRIMARY)
           ON member_id = owner AND entry_id = credit AND account = 'BONUS'
         WHERE remaining > 0 AND expires_at > NOW(6) AND NOT is_announced",
        json!(lots).to_string()
    );
    let due = query.fetch_all(tx.conn()).await?;
    for lot in &due {
        let detail = json!({ "memberId": lot.member_id, "cans": lot.remaining, "expiresAt": lot.expires_at });
        outbox::add(tx, "CansExpiring", detail);
    }
    let due = Vec::from_iter(due.iter().map(|lot| (&lot.member_id, lot.entry_id)));
    writer::mark_announced(tx, &due).await.map(|()| due.len())
}
