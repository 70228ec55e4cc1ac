//! Reading the ledger.

use makegood_core::{
    Db, Error, Result,
    db::Conn,
    page::{Page, Paging},
    time::DateTime,
    words,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Balance, ChargeId, MemberId};

words! {
    pub enum EntryKind {
        Charge = "CHARGE",
        Bonus = "BONUS",
        Refund = "REFUND",
        RefundReversal = "REFUND_REVERSAL",
        Spend = "SPEND",
        SpendReversal = "SPEND_REVERSAL",
        Grant = "GRANT",
        GrantReversal = "GRANT_REVERSAL",
        Adjustment = "ADJUSTMENT",
        Import = "IMPORT",
        Expiry = "EXPIRY",
        Forfeit = "FORFEIT",
        Merge = "MERGE",
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: i64,
    pub member_id: MemberId,
    pub kind: EntryKind,
    /// The net effect: `paidChange + bonusChange - debtChange`.
    pub cans: i64,
    pub paid_change: i64,
    pub bonus_change: i64,
    pub debt_change: i64,
    pub paid_after: i64,
    pub bonus_after: i64,
    pub debt_after: i64,
    pub charge_id: Option<ChargeId>,
    pub reason: Option<String>,
    pub created_at: DateTime,
    #[serde(skip)]
    pub(super) terms: Option<String>,
}

/// What is read when a wallet is locked: chiefly the id of the member's newest ledger entry, and
/// the balance after that entry. Both are zero if the member has no entries.
pub(super) struct Head {
    pub now: DateTime,
    pub entry_id: i64,
    pub after: Balance,
    /// The earliest expiry among the lots that have cans.
    pub next_expiry: Option<DateTime>,
    /// True if the member has a hold that has expired but is still open. [`heads`] always leaves
    /// this false, because only spending and closing a wallet need it, and they use [`head`].
    pub has_overdue_hold: bool,
}

impl Entry {
    pub(super) fn balance_after(&self) -> Balance {
        Balance { paid: self.paid_after, bonus: self.bonus_after, debt: self.debt_after }
    }
}

pub async fn list(db: &Db, member_id: &MemberId, paging: &Paging) -> Result<Page<Entry>> {
    let entries = db.read(async |conn| select(conn, member_id, paging).await).await?;
    Ok(paging.page(entries, |entry| entry.id))
}

async fn select(conn: &mut Conn, member_id: &MemberId, paging: &Paging) -> Result<Vec<Entry>> {
    let query = sqlx::query_as!(
        Entry,
        "SELECT id, member_id AS `member_id: _`, kind AS `kind: _`, cans, paid_change, bonus_change,
                debt_change, paid_after, bonus_after, debt_after, charge_id AS `charge_id: _`,
                reason, created_at, terms
         FROM ledger_entry FORCE INDEX (by_member)
         WHERE member_id = ? AND id < ? ORDER BY id DESC LIMIT ?",
        member_id,
        paging.before_id()?,
        paging.rows()?
    );
    Ok(query.fetch_all(conn).await?)
}

pub(super) async fn find(conn: &mut Conn, id: i64) -> Result<Option<Entry>> {
    let query = sqlx::query_as!(
        Entry,
        "SELECT id, member_id AS `member_id: _`, kind AS `kind: _`, cans, paid_change, bonus_change,
                debt_change, paid_after, bonus_after, debt_after, charge_id AS `charge_id: _`,
                reason, created_at, terms
         FROM ledger_entry WHERE id = ?",
        id
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Finds the entry with this kind and reference. A unique key allows at most one.
pub(super) async fn posted(
    conn: &mut Conn,
    kind: EntryKind,
    reference: &str,
) -> Result<Option<Entry>> {
    let query = sqlx::query_as!(
        Entry,
        "SELECT id, member_id AS `member_id: _`, kind AS `kind: _`, cans, paid_change, bonus_change,
                debt_change, paid_after, bonus_after, debt_after, charge_id AS `charge_id: _`,
                reason, created_at, terms
         FROM ledger_entry WHERE kind = ? AND reference = ?",
        kind,
        reference
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Like [`posted`], for an entry that is known to exist. Fails if it is missing.
pub(super) async fn saved(conn: &mut Conn, kind: EntryKind, reference: &str) -> Result<Entry> {
    posted(conn, kind, reference).await?.ok_or_else(|| Error::internal("a ledger entry is gone"))
}

pub(super) async fn head(conn: &mut Conn, member_id: &MemberId) -> Result<Head> {
    let query = sqlx::query!(
        "SELECT NOW(6) AS now, entry.id AS `id?`, paid_after AS `paid?`, bonus_after AS `bonus?`,
                debt_after AS `debt?`,
                (SELECT MIN(expires_at) FROM wallet_lot
                 WHERE member_id = ? AND standing = 'BONUS' AND lasts = 0) AS `next_expiry?: DateTime`,
                EXISTS (SELECT 1 FROM spend_hold FORCE INDEX (by_member)
                        WHERE member_id = ? AND status = 'HELD' AND hold_until <= NOW(6))
                  AS `has_overdue_hold!: bool`
         FROM member LEFT JOIN ledger_entry AS entry
           ON entry.id = (SELECT MAX(id) FROM ledger_entry WHERE member_id = ?)
         WHERE member.id = ?",
        member_id,
        member_id,
        member_id,
        member_id
    );
    let row = query.fetch_one(conn).await?;
    let [entry_id, paid, bonus, debt] =
        [row.id, row.paid, row.bonus, row.debt].map(|it| it.unwrap_or(0));
    let after = Balance { paid, bonus, debt };
    Ok(Head {
        now: row.now.and_utc(),
        entry_id,
        after,
        next_expiry: row.next_expiry,
        has_overdue_hold: row.has_overdue_hold,
    })
}

/// Reads each member's newest ledger entry, as [`head`] does, in the order of `ids`.
pub(super) async fn heads(conn: &mut Conn, ids: &[&MemberId]) -> Result<Vec<Head>> {
    let query = sqlx::query!(
        "SELECT NOW(6) AS now, IFNULL(entry.id, 0) AS `entry_id!`, IFNULL(paid_after, 0) AS `paid!`,
                IFNULL(bonus_after, 0) AS `bonus!`, IFNULL(debt_after, 0) AS `debt!`,
                (SELECT expires_at FROM wallet_lot FORCE INDEX (by_use)
                 WHERE member_id = asked AND standing = 'BONUS' AND lasts = 0
                 ORDER BY expires_at LIMIT 1) AS `next_expiry?: DateTime`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           place FOR ORDINALITY,
           asked VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS chosen
         LEFT JOIN ledger_entry AS entry FORCE INDEX (PRIMARY) ON entry.id = (
           SELECT id FROM ledger_entry FORCE INDEX (by_member)
           WHERE member_id = asked ORDER BY member_id DESC, id DESC LIMIT 1)
         ORDER BY place",
        serde_json::json!(ids).to_string()
    );
    let heads = query.map(|row| Head {
        now: row.now.and_utc(),
        entry_id: row.entry_id,
        after: Balance { paid: row.paid, bonus: row.bonus, debt: row.debt },
        next_expiry: row.next_expiry,
        has_overdue_hold: false,
    });
    Ok(heads.fetch_all(conn).await?)
}
