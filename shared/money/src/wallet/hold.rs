//! Holds: spends that are not final yet. A hold's row changes only under its member's lock.
//!
//! ```text
//! HELD ──► CAPTURED   captured before it expires, keeping some or all of the cans
//!   ├────► RELEASED   released or reversed before it expires
//!   └────► EXPIRED    reversed after it expires, usually by the member's next spend or the sweeper
//! ```

use makegood_core::{
    Db, Result,
    db::{Conn, Tx, Write},
    page::{Page, Paging},
    time::DateTime,
    words,
};

use super::{gift::PayeeId, ledger::Entry};
use crate::MemberId;

words! {
    pub enum HoldStatus {
        Held = "HELD",
        Captured = "CAPTURED",
        Released = "RELEASED",
        Expired = "EXPIRED",
    }
}

#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub spend_id: i64,
    pub status: HoldStatus,
    /// The cans that are held, or that were held when the hold ended.
    pub cans: i64,
    pub captured_cans: Option<i64>,
    pub until: DateTime,
}

/// A hold whose cans have been neither captured nor returned.
pub struct OpenHold {
    pub spend_id: i64,
    pub cans: i64,
    pub until: DateTime,
    pub reason: Option<String>,
    pub payee_id: Option<PayeeId>,
    pub created_at: DateTime,
}

impl Hold {
    pub async fn create(tx: &mut Tx, spend: &Entry, until: DateTime) -> Result<Self> {
        let (spend_id, cans) = (spend.id, -spend.cans);
        let query = sqlx::query!(
            "INSERT INTO spend_hold (entry_id, member_id, status, cans, hold_until)
             VALUES (?, ?, 'HELD', ?, ?)",
            spend_id,
            spend.member_id,
            cans,
            until
        );
        query.write(tx).await?;
        Ok(Self { spend_id, status: HoldStatus::Held, cans, captured_cans: None, until })
    }

    /// Loads a spend's hold, or returns `None` if the spend was not made as a hold.
    pub async fn find(conn: &mut Conn, spend_id: i64) -> Result<Option<Self>> {
        let query = sqlx::query_as!(
            Hold,
            "SELECT entry_id AS spend_id, status AS `status: _`, cans, captured_cans,
                    hold_until AS `until`
             FROM spend_hold WHERE entry_id = ?",
            spend_id
        );
        Ok(query.fetch_optional(conn).await?)
    }

    pub async fn save(&self, tx: &mut Tx) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE spend_hold SET status = ?, cans = ?, captured_cans = ? WHERE entry_id = ?",
            self.status,
            self.cans,
            self.captured_cans,
            self.spend_id
        );
        query.write(tx).await.map(drop)
    }

    /// Returns the status at `now`. A hold past `until` is expired even before the sweeper ends it.
    pub fn status_at(&self, now: DateTime) -> HoldStatus {
        match self.status {
            HoldStatus::Held if self.until <= now => HoldStatus::Expired,
            status => status,
        }
    }
}

/// A member's open holds, newest first.
pub async fn list(db: &Db, member_id: &MemberId, paging: &Paging) -> Result<Page<OpenHold>> {
    let (before, rows) = (paging.before_id()?, paging.rows()?);
    let holds = db.read(async |conn| open(conn, member_id, before, rows).await).await?;
    Ok(paging.page(holds, |hold| hold.spend_id))
}

pub(super) async fn open(
    conn: &mut Conn,
    member_id: &MemberId,
    before: i64,
    rows: u32,
) -> Result<Vec<OpenHold>> {
    let query = sqlx::query_as!(
        OpenHold,
        "SELECT spend.id AS spend_id, hold.cans, hold_until AS `until`, reason,
                payee_id AS `payee_id?: _`, spend.created_at
         FROM spend_hold AS hold FORCE INDEX (by_member)
         STRAIGHT_JOIN ledger_entry AS spend ON spend.id = hold.entry_id
         LEFT JOIN gift ON gift.entry_id = spend.id
         WHERE hold.member_id = ? AND status = 'HELD' AND hold.entry_id < ?
         ORDER BY hold.entry_id DESC LIMIT ?",
        member_id,
        before,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

/// Lists the holds that have expired but are still open, as `(expiry time, spend id)`. The list
/// starts after the given pair.
pub(super) async fn overdue(
    conn: &mut Conn,
    (time, spend_id): (DateTime, i64),
    rows: u32,
) -> Result<Vec<(DateTime, i64)>> {
    let query = sqlx::query!(
        "SELECT hold_until, entry_id FROM spend_hold FORCE INDEX (by_due)
         WHERE status = 'HELD' AND hold_until BETWEEN ? AND NOW(6) AND (hold_until, entry_id) > (?, ?)
         ORDER BY hold_until, entry_id LIMIT ?",
        time,
        time,
        spend_id,
        rows
    );
    Ok(query.map(|row| (row.hold_until, row.entry_id)).fetch_all(conn).await?)
}

/// Returns the spend ids of one member's holds that had expired by `now` but are still open.
pub(super) async fn overdue_of(
    conn: &mut Conn,
    member_id: &MemberId,
    now: DateTime,
    rows: u32,
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        "SELECT entry_id FROM spend_hold FORCE INDEX (by_member)
         WHERE member_id = ? AND status = 'HELD' AND hold_until <= ? ORDER BY entry_id LIMIT ?",
        member_id,
        now,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

/// Moves member `from`'s open holds to member `to`, when `from` is merged into `to`.
pub(super) async fn reassign(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE spend_hold SET member_id = ? WHERE member_id = ? AND status = 'HELD'",
        to,
        from
    );
    query.write(tx).await.map(drop)
}
