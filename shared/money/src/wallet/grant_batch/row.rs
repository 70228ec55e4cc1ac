//! The SQL for grant batches. A member's `grant_batch_member` row changes only while the batch is
//! locked, and in the same transaction as the batch's counts.

use makegood_core::{
    Result,
    admin_action::Actor,
    db::{self, Conn, Tx, Write},
    time::DateTime,
    words,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::Terms;
use crate::{MemberId, errors, wallet::IdempotencyKey};

const ROWS_AT_ONCE: usize = 10_000;

words! {
    pub enum BatchStatus as GrantBatchStatus {
        Paying = "PAYING",
        Paid = "PAID",
        Reversing = "REVERSING",
        Reversed = "REVERSED",
    }
}

words! {
    pub enum MemberStatus as GrantBatchMemberStatus {
        Pending = "PENDING",
        Granted = "GRANTED",
        Unknown = "UNKNOWN",
        Closed = "CLOSED",
        /// Skipped, because this member was merged into another member who is also in the batch.
        Duplicate = "DUPLICATE",
        /// The batch was taken back before this member was paid.
        Cancelled = "CANCELLED",
        Reversed = "REVERSED",
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GrantBatch {
    pub id: i64,
    pub status: BatchStatus,
    /// The cans that each member gets.
    pub cans: i64,
    pub reason: String,
    pub expires_at: Option<DateTime>,
    #[serde(flatten)]
    #[schema(inline)]
    pub counts: Counts,
    pub created_by: String,
    pub created_at: DateTime,
    pub reversed_by: Option<String>,
    pub reversal_reason: Option<String>,
}

// This is stored as JSON.
/// How many members the batch has, in total and with each status.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub members: i64,
    pub pending: i64,
    pub granted: i64,
    pub unknown: i64,
    pub closed: i64,
    pub duplicate: i64,
    pub cancelled: i64,
    pub reversed: i64,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = GrantBatchMember)]
pub struct BatchMember {
    pub member_id: MemberId,
    pub status: MemberStatus,
}

/// A member whose grant is still to be paid or taken back.
pub(super) struct Waiting {
    pub member_id: MemberId,
    pub is_known: bool,
    pub is_closed: bool,
    pub merged_into: Option<MemberId>,
    /// The grant's ledger entry, once it is paid.
    pub grant_id: Option<i64>,
}

impl GrantBatch {
    /// How many grants are still to be paid or taken back. `None` if the batch is finished.
    pub fn left(&self) -> Option<i64> {
        self.status.waiting().map(|status| self.counts.of(status))
    }
}

impl BatchStatus {
    /// The status of the members that are still to be worked on. `None` if the batch is finished.
    pub(super) fn waiting(self) -> Option<MemberStatus> {
        match self {
            Self::Paying => Some(MemberStatus::Pending),
            Self::Reversing => Some(MemberStatus::Granted),
            Self::Paid | Self::Reversed => None,
        }
    }
}

impl Counts {
    pub fn of(mut self, status: MemberStatus) -> i64 {
        *self.count(status)
    }

    fn count(&mut self, status: MemberStatus) -> &mut i64 {
        match status {
            MemberStatus::Pending => &mut self.pending,
            MemberStatus::Granted => &mut self.granted,
            MemberStatus::Unknown => &mut self.unknown,
            MemberStatus::Closed => &mut self.closed,
            MemberStatus::Duplicate => &mut self.duplicate,
            MemberStatus::Cancelled => &mut self.cancelled,
            MemberStatus::Reversed => &mut self.reversed,
        }
    }
}

/// Whether the ledger entry is a batch's grant.
pub(super) async fn has_granted(conn: &mut Conn, entry_id: i64) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM ledger_entry WHERE id = ? AND kind = 'GRANT' AND reference LIKE ?",
        entry_id,
        "batch %\t%"
    );
    Ok(query.fetch_optional(conn).await?.is_some())
}

pub(super) async fn is_key_used(conn: &mut Conn, key: &IdempotencyKey) -> Result<bool> {
    let query = sqlx::query_scalar!("SELECT id FROM grant_batch WHERE idempotency_key = ?", key);
    Ok(query.fetch_optional(conn).await?.is_some())
}

/// Returns the prefix of the ledger `reference` for a batch's grants. The member's id follows it.
/// Other grants use their idempotency key as the reference, and a key cannot contain a tab, so the
/// tab here prevents a clash.
pub(super) fn reference_prefix(id: i64) -> String {
    format!("batch {id}\t")
}

/// Inserts a batch and returns its id, or `None` if another batch has the idempotency key.
pub(super) async fn insert(
    tx: &mut Tx,
    actor: &Actor,
    key: &IdempotencyKey,
    terms: &Terms,
    digest: &str,
    members: usize,
) -> Result<Option<i64>> {
    let counts = Counts { members: members as i64, pending: members as i64, ..Counts::default() };
    let query = sqlx::query!(
        "INSERT INTO grant_batch
           (idempotency_key, members_digest, cans, reason, expires_at, status, counts, created_by)
         VALUES (?, ?, ?, ?, ?, 'PAYING', ?, ?)",
        key,
        digest,
        terms.cans,
        terms.reason,
        terms.expires_at,
        Json(counts),
        actor.as_str()
    );
    match query.write(tx).await {
        Err(error) if error.is_duplicate_key() => Ok(None),
        done => Ok(Some(db::inserted_id(&done?))),
    }
}

pub(super) async fn insert_members(tx: &mut Tx, id: i64, members: &[MemberId]) -> Result<()> {
    for ids in members.chunks(ROWS_AT_ONCE) {
        let query = sqlx::query!(
            "INSERT INTO grant_batch_member (batch_id, member_id, status)
             SELECT ?, listed, 'PENDING' FROM JSON_TABLE(?, '$[*]' COLUMNS (
               listed VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS sent",
            id,
            json!(ids).to_string()
        );
        query.write(tx).await?;
    }
    Ok(())
}

/// Returns the id of the batch with this idempotency key, and the hash of its member list.
pub(super) async fn with_key(conn: &mut Conn, key: &IdempotencyKey) -> Result<(i64, String)> {
    let query =
        sqlx::query!("SELECT id, members_digest FROM grant_batch WHERE idempotency_key = ?", key);
    Ok(query.map(|row| (row.id, row.members_digest)).fetch_one(conn).await?)
}

pub(super) async fn lock(tx: &mut Tx, id: i64) -> Result<GrantBatch> {
    let query = sqlx::query_scalar!("SELECT id FROM grant_batch WHERE id = ? FOR UPDATE", id);
    query.fetch_optional(tx.conn()).await?;
    find(tx, id).await
}

pub(super) async fn find(conn: &mut Conn, id: i64) -> Result<GrantBatch> {
    let found = select(conn, id.saturating_add(1), 1).await?.pop();
    found.filter(|batch| batch.id == id).ok_or_else(|| errors::unknown_grant_batch(id))
}

pub(super) async fn select(conn: &mut Conn, before: i64, rows: u32) -> Result<Vec<GrantBatch>> {
    let query = sqlx::query!(
        "SELECT id, status AS `status: BatchStatus`, cans, reason, expires_at,
                counts AS `counts: Json<Counts>`, created_by, created_at, reversed_by, reversal_reason
         FROM grant_batch WHERE id < ? ORDER BY id DESC LIMIT ?",
        before,
        rows
    );
    let batches = query.map(|row| GrantBatch {
        id: row.id,
        status: row.status,
        cans: row.cans,
        reason: row.reason,
        expires_at: row.expires_at,
        counts: row.counts.0,
        created_by: row.created_by,
        created_at: row.created_at,
        reversed_by: row.reversed_by,
        reversal_reason: row.reversal_reason,
    });
    Ok(batches.fetch_all(conn).await?)
}

pub(super) async fn save(tx: &mut Tx, batch: &GrantBatch) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE grant_batch SET status = ?, counts = ?, reversed_by = ?, reversal_reason = ?
         WHERE id = ?",
        batch.status,
        Json(batch.counts),
        batch.reversed_by,
        batch.reversal_reason,
        batch.id
    );
    query.write(tx).await.map(drop)
}

pub(super) async fn members(
    conn: &mut Conn,
    id: i64,
    status: Option<MemberStatus>,
    after: &str,
    rows: u32,
) -> Result<Vec<BatchMember>> {
    let query = sqlx::query_as!(
        BatchMember,
        "SELECT member_id AS `member_id: _`, status AS `status: _` FROM grant_batch_member
         WHERE batch_id = ? AND (? IS NULL OR status = ?) AND member_id > ?
         ORDER BY member_id LIMIT ?",
        id,
        status,
        status,
        after,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

/// Loads the members among `ids` whose row in the batch still has this status.
pub(super) async fn waiting(
    conn: &mut Conn,
    id: i64,
    status: MemberStatus,
    ids: &[&MemberId],
) -> Result<Vec<Waiting>> {
    let query = sqlx::query_as!(
        Waiting,
        "SELECT listed.member_id AS `member_id!: _`, member.id IS NOT NULL AS `is_known!: bool`,
                closed_at IS NOT NULL AS `is_closed!: bool`, merged_into AS `merged_into?: _`,
                entry.id AS `grant_id?`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           asked VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS chosen
         STRAIGHT_JOIN grant_batch_member AS listed FORCE INDEX (PRIMARY)
           ON batch_id = ? AND listed.member_id = asked
         LEFT JOIN member FORCE INDEX (PRIMARY) ON member.id = asked
         LEFT JOIN ledger_entry AS entry FORCE INDEX (once)
           ON status = 'GRANTED' AND kind = 'GRANT' AND reference = CONCAT(?, asked)
         WHERE status = ?",
        json!(ids).to_string(),
        id,
        reference_prefix(id),
        status
    );
    Ok(query.fetch_all(conn).await?)
}

/// Gives each member in `changes` their new status, and updates the counts in `batch`. All of them
/// must currently have the status `from`. The caller must save `batch`.
pub(super) async fn set_statuses(
    tx: &mut Tx,
    batch: &mut GrantBatch,
    from: MemberStatus,
    changes: &[(MemberId, MemberStatus)],
) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (
           changed VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$[0]',
           new_status VARCHAR(16) PATH '$[1]')) AS new
         STRAIGHT_JOIN grant_batch_member FORCE INDEX (PRIMARY)
           ON batch_id = ? AND member_id = changed
         SET status = new_status",
        json!(changes).to_string(),
        batch.id
    );
    query.write(tx).await?;
    for (_, status) in changes {
        *batch.counts.count(from) -= 1;
        *batch.counts.count(*status) += 1;
    }
    Ok(())
}

/// Cancels the unpaid grants, and updates the counts in `batch`. The caller must save `batch`.
pub(super) async fn cancel_pending(tx: &mut Tx, batch: &mut GrantBatch) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE grant_batch_member SET status = 'CANCELLED' WHERE batch_id = ? AND status = 'PENDING'",
        batch.id
    );
    batch.counts.cancelled += std::mem::take(&mut batch.counts.pending);
    query.write(tx).await.map(drop)
}

/// Moves the batch row of member `from` to member `to`, after `from` was merged into `to`. Returns
/// false if `to` already has a row in the batch.
pub(super) async fn pass_on(tx: &mut Tx, id: i64, from: &MemberId, to: &MemberId) -> Result<bool> {
    let query = sqlx::query!(
        "UPDATE grant_batch_member SET member_id = ? WHERE batch_id = ? AND member_id = ?",
        to,
        id,
        from
    );
    match query.write(tx).await {
        Err(error) if error.is_duplicate_key() => Ok(false),
        done => done.map(|_| true),
    }
}
