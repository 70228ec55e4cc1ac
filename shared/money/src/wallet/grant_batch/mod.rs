//! Grant batches: the same grant for each member in a file.
//!
//! One transaction stores the batch, a row for each member, and the task that pays them. The task
//! commits each grant together with the update to that member's row, so even if it is interrupted,
//! everybody is paid exactly once. The request that creates a batch runs the task until its
//! deadline, and the sweeper does the rest.
//!
//! ```text
//! PAYING ──► PAID
//!    └────────┴───► REVERSING ──► REVERSED
//! ```

mod members;
mod row;
mod task;

use std::time::Duration;

use chrono::Utc;
use makegood_core::{
    Db, Result,
    admin_action::Actor,
    db,
    operation::Operation,
    page::{Page, Paging},
    queue, text,
    time::{DateTime, Deadline},
};
use makegood_providers::payment::sha256_hex;
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

pub use self::{
    members::{MAX_BYTES, Preview, preview, read, to_csv},
    row::{BatchMember, BatchStatus, Counts, GrantBatch, MemberStatus},
    task::{KIND, run_due},
};
use super::{
    idempotency::{IdempotencyKey, Idempotent, Until, check_same},
    lot::check_cans,
};
use crate::{MemberId, errors};

/// The time limit for writing all of a batch's rows. It fits in API Gateway's 30 seconds.
const WRITE_LIMIT: Duration = Duration::from_secs(20);

/// What each member gets.
#[derive(Debug, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Terms {
    /// Bonus cans for each member.
    #[param(minimum = 1, maximum = 1_000_000_000)]
    pub cans: i64,
    /// Why the cans are granted, in up to 500 characters. Members see it in their ledgers.
    pub reason: String,
    /// When any unspent cans expire. By default they never do.
    pub expires_at: Option<DateTime>,
}

impl Terms {
    /// Validates the terms in the same way as [`create`] does for a new batch.
    pub fn check_new(&self) -> Result<()> {
        self.check()?.refuse_past(Utc::now())
    }

    fn check(&self) -> Result<Until> {
        check_cans("cans", self.cans)?;
        text::check("reason", &self.reason, text::REASON_CHARS)?;
        Until::new("expiresAt", self.expires_at)
    }
}

/// Refuses a new batch if its preview has changed since the operator confirmed it. A repeated
/// request for a batch that is already stored is not checked.
pub async fn check_shown(
    db: &Db,
    actor: &Actor,
    key: &IdempotencyKey,
    cans: i64,
    members: &[MemberId],
) -> Result<()> {
    if db.read(async |conn| row::is_key_used(conn, key).await).await? {
        return Ok(());
    }
    actor.check_shown(&preview(db, cans, members).await?)
}

/// Fails if the ledger entry is a grant that a batch paid. This stops the app's server from taking
/// back such a grant, because batches belong to the operators who create them.
pub async fn refuse_its_grant(db: &Db, entry_id: i64) -> Result<()> {
    if db.read(async |conn| row::has_granted(conn, entry_id).await).await? {
        return Err(errors::grant_of_batch(entry_id));
    }
    Ok(())
}

/// Stores the batch, and pays members until the deadline. A repeated request continues the same
/// batch. `members` comes from [`read`].
pub async fn create(
    db: &Db,
    actor: &Actor,
    key: &IdempotencyKey,
    terms: &Terms,
    members: &[MemberId],
    deadline: Deadline,
) -> Result<Idempotent<GrantBatch>> {
    let until = terms.check()?;
    let terms = &Terms { expires_at: until.time, reason: terms.reason.clone(), ..*terms };
    let digest = &sha256_hex(&Vec::from_iter(members.iter().map(MemberId::as_str)).join("\n"));
    let slow = db.within(WRITE_LIMIT);
    let stored = slow.transaction(async |tx| {
        let Some(id) = row::insert(tx, actor, key, terms, digest, members.len()).await? else {
            let (id, first_digest) = row::with_key(tx, key).await?;
            let first = row::find(tx, id).await?;
            check_same(
                (first.cans, first.expires_at),
                (terms.cans, until.time),
                "amount or expiry",
            )?;
            check_same(&first.reason, &terms.reason, "reason")?;
            check_same(&first_digest, digest, "list of members")?;
            // Refuse to repeat a batch that was taken back. A success would tell the caller that
            // the members have the cans.
            if first.reversed_by.is_some() {
                return Err(errors::grant_reversed());
            }
            return Ok(Idempotent::replay(id));
        };
        until.refuse_past(db::now(tx).await?)?;
        row::insert_members(tx, id, members).await?;
        queue::add(tx, &[task::new(id)]).await?;
        let detail = json!({
            "members": members.len(),
            "cans": terms.cans,
            "reason": terms.reason,
            "expiresAt": terms.expires_at,
        });
        actor.record(tx, Operation::CreateGrantBatch, &id.to_string(), None, detail).await?;
        Ok(Idempotent::first(id))
    });
    let Idempotent { value: id, is_replay } = stored.await?;
    Ok(Idempotent { value: resume(db, id, deadline).await?, is_replay })
}

/// Cancels the batch's unpaid grants, and takes back the paid ones until `deadline`. The sweeper
/// takes back the rest.
pub async fn reverse(
    db: &Db,
    actor: &Actor,
    id: i64,
    reason: &str,
    deadline: Deadline,
) -> Result<GrantBatch> {
    text::check("reason", reason, text::REASON_CHARS)?;
    let slow = db.within(WRITE_LIMIT);
    slow.transaction(async |tx| {
        let mut batch = row::lock(tx, id).await?;
        if batch.reversed_by.is_some() {
            return Ok(());
        }
        row::cancel_pending(tx, &mut batch).await?;
        batch.status = BatchStatus::Reversing;
        batch.reversed_by = Some(actor.as_str().into());
        batch.reversal_reason = Some(reason.into());
        row::save(tx, &batch).await?;
        task::reopen(tx, id).await?;
        let detail = json!({ "members": batch.counts.granted, "reason": reason });
        actor.record(tx, Operation::ReverseGrantBatch, &id.to_string(), None, detail).await
    })
    .await?;
    resume(db, id, deadline).await
}

/// Goes on paying the batch, or taking it back, until it is finished or the deadline has passed.
pub async fn resume(db: &Db, id: i64, deadline: Deadline) -> Result<GrantBatch> {
    if !deadline.has_passed() {
        task::run_now(db, id, deadline).await?;
    }
    get(db, id).await
}

pub async fn get(db: &Db, id: i64) -> Result<GrantBatch> {
    db.read(async |conn| row::find(conn, id).await).await
}

/// Lists the batches, newest first.
pub async fn list(db: &Db, paging: &Paging) -> Result<Page<GrantBatch>> {
    let (before, rows) = (paging.before_id()?, paging.rows()?);
    let batches = db.read(async |conn| row::select(conn, before, rows).await).await?;
    Ok(paging.page(batches, |batch| batch.id))
}

/// The batch's members, or those with one status, in the order of their ids.
pub async fn list_members(
    db: &Db,
    id: i64,
    status: Option<MemberStatus>,
    paging: &Paging,
) -> Result<Page<BatchMember>> {
    get(db, id).await?;
    let (after, rows) = (paging.cursor.as_deref().unwrap_or_default(), paging.rows()?);
    let members = db.read(async |conn| row::members(conn, id, status, after, rows).await).await?;
    Ok(paging.page(members, |member| member.member_id.clone()))
}
