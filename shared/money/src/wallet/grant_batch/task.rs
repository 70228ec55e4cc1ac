//! The task that pays a batch or takes it back, with hundreds of members in each commit.
//!
//! Each transaction locks the batch, then its task, and then the members. It skips any member whom
//! another transaction has locked. Waiting for that lock would delay the top-ups of all the members
//! locked so far. Each skipped member then gets a transaction of their own.

use std::{collections::BTreeMap, time::Duration};

use chrono::TimeDelta;
use makegood_core::{
    Db, Error, Result,
    admin_action::Actor,
    db::{self, Tx},
    errors::claim_lost,
    queue::{self, NewTask, Outcome, Tally, Task, TaskKind, Worker},
    time::Deadline,
};
use serde_json::Value;

use super::row::{self, BatchStatus, GrantBatch, MemberStatus, Waiting};
use crate::{
    Account, MemberId, member,
    wallet::{
        grant,
        ledger::EntryKind,
        lot::{Lot, LotOrigin},
        writer::{Posting, Wallet},
    },
};

/// The `GRANT_BATCH` task. It cannot be given up: an operator stops a batch by taking it back.
pub const KIND: TaskKind = TaskKind {
    time_limit: Duration::from_secs(110),
    concurrency: 1,
    can_give_up: false,
    ..TaskKind::named("GRANT_BATCH")
};
/// How long a try keeps working. It is well inside `KIND.time_limit`.
const TIME_PER_TRY: Duration = Duration::from_secs(90);

/// How many members one commit pays. Their top-ups and spends wait for that commit.
const GRANTS_AT_ONCE: u32 = 500;
/// How many grants one commit takes back. This is lower than `GRANTS_AT_ONCE`, because each
/// reversal must read its member's lots.
const REVERSALS_AT_ONCE: u32 = 200;

/// What one commit did.
#[derive(Default)]
struct Step {
    changes: Vec<(MemberId, MemberStatus)>,
    /// The members who were skipped because their wallets could not be locked.
    skipped: Vec<MemberId>,
    is_last: bool,
}

pub(super) fn new(id: i64) -> NewTask {
    NewTask { kind: KIND.name, key: KIND.key(id), subject: id.to_string(), ..NewTask::default() }
}

/// Makes the batch's task due now, and ends any lease on it. The caller must hold the batch's lock.
pub(super) async fn reopen(tx: &mut Tx, id: i64) -> Result<()> {
    queue::add_or_reopen(tx, &new(id), false, |_| Value::Null).await
}

/// Works on the batches that requests have left unfinished.
pub async fn run_due(db: &Db, deadline: Deadline) -> Result<Tally> {
    let mut tallies = queue::run(db, &[worker(db, deadline)], deadline).await?;
    Ok(tallies.remove(KIND.name).unwrap_or_default())
}

/// Runs the batch's task in this request. It takes over any existing lease, so that a request that
/// was killed does not hold the batch up until its lease expires.
pub(super) async fn run_now(db: &Db, id: i64, deadline: Deadline) -> Result<()> {
    let claimed = db.transaction(async |tx| {
        if row::lock(tx, id).await?.status.waiting().is_none() {
            return Ok(None);
        }
        reopen(tx, id).await?;
        queue::claim_by_key(tx, &KIND.key(id)).await
    });
    if let Some(task) = claimed.await? {
        worker(db, deadline).try_now(db, task).await;
    }
    Ok(())
}

fn worker(db: &Db, deadline: Deadline) -> Worker<'_> {
    Worker::new(KIND, move |task| async move {
        let deadline = Deadline::after(deadline.remaining().min(TIME_PER_TRY));
        match run(db, &task, deadline).await {
            // Another request has claimed the task, and will record its outcome.
            Err(error) if error.code == claim_lost().code => Ok(Outcome::AlreadyFinished),
            outcome => outcome,
        }
    })
}

/// Pays or reverses the grants in order of member id. After the last id it starts again from the
/// first. That is because a merged member's row moves to the id that they were merged into, which
/// may sort earlier. If one wallet cannot be written, the other members are still handled, and the
/// error is returned at the end.
async fn run(db: &Db, task: &Task, deadline: Deadline) -> Result<Outcome> {
    let id: i64 = task.subject.parse().map_err(Error::internal)?;
    let Some(status) = super::get(db, id).await?.status.waiting() else {
        return Ok(Outcome::Done("finished".into()));
    };
    let rows = if status == MemberStatus::Pending { GRANTS_AT_ONCE } else { REVERSALS_AT_ONCE };
    let (mut after, mut failure) = (String::new(), None);
    while !deadline.has_passed() {
        let next = db.read(async |conn| row::members(conn, id, Some(status), &after, rows).await);
        let next = Vec::from_iter(next.await?.into_iter().map(|member| member.member_id));
        if next.is_empty()
            && let Some(error) = failure
        {
            return Err(error);
        }
        after = next.last().map(MemberId::to_string).unwrap_or_default();
        let ids = Vec::from_iter(&next);
        let alone = match db.transaction(async |tx| step(tx, task, id, &ids, false).await).await {
            Ok(done) if done.is_last => return Ok(Outcome::AlreadyFinished),
            Ok(done) => done.skipped,
            Err(error) if next.is_empty() => return Err(error),
            Err(error) => {
                let error = survive(db, error).await?;
                tracing::warn!(%error, "a commit failed, so each of its members is taken alone");
                next
            }
        };
        for member_id in &alone {
            if deadline.has_passed() {
                break;
            }
            match db.transaction(async |tx| step(tx, task, id, &[member_id], true).await).await {
                Ok(done) if done.is_last => return Ok(Outcome::AlreadyFinished),
                Ok(_) => {}
                Err(error) => {
                    let error = survive(db, error).await?;
                    tracing::error!(%member_id, %error, "a wallet could not be written");
                    failure = Some(error);
                }
            }
        }
    }
    failure.map_or(Ok(Outcome::ContinueAtAge(TimeDelta::zero())), Err)
}

/// Decides whether the batch can go on after `error`. Returns `Ok(error)` if it can, and `Err` if
/// the task's lease is lost or the database is down.
async fn survive(db: &Db, error: Error) -> Result<Error> {
    if error.code == claim_lost().code {
        return Err(error);
    }
    db.read(async |conn| db::now(conn).await).await.map(|_| error)
}

/// Pays or reverses the grants of `ids` in one transaction. It skips members whom another
/// transaction has locked. If `waits` is set and there is only one member, it waits for that lock
/// instead.
async fn step(tx: &mut Tx, task: &Task, id: i64, ids: &[&MemberId], waits: bool) -> Result<Step> {
    let mut batch = row::lock(tx, id).await?;
    task.save(tx).await?;
    let status = batch.status.waiting().ok_or_else(claim_lost)?;
    let locked = match ids {
        [only] if waits => Vec::from_iter(member::lock(tx, only).await?),
        _ => member::lock_free(tx, ids).await?,
    };
    // Read under the locks, so that a member who has just been closed or merged is seen as such.
    let waiting = row::waiting(tx, id, status, ids).await?;
    let locked = locked.into_iter().filter(|member| member.merged_into.is_none());
    let wallets = Wallet::of_all(tx, Vec::from_iter(locked)).await?;
    let mut wallets = BTreeMap::from_iter(wallets.into_iter().map(|it| (it.member.id.clone(), it)));
    let mut done = Step::default();
    for member in waiting {
        let current_id = member.merged_into.as_ref().unwrap_or(&member.member_id);
        let wallet = wallets.get_mut(current_id);
        match status {
            MemberStatus::Pending => done.pay(tx, &batch, member, wallet).await?,
            _ => done.take_back(tx, &batch, member, wallet).await?,
        }
    }
    Wallet::save_all(tx, Vec::from_iter(wallets.into_values())).await?;
    row::set_statuses(tx, &mut batch, status, &done.changes).await?;
    done.is_last = batch.left() == Some(0);
    if done.is_last {
        let is_paying = batch.status == BatchStatus::Paying;
        batch.status = if is_paying { BatchStatus::Paid } else { BatchStatus::Reversed };
        task.finish(tx).await?;
    }
    row::save(tx, &batch).await.map(|()| done)
}

impl Step {
    async fn pay(
        &mut self,
        tx: &mut Tx,
        batch: &GrantBatch,
        Waiting { member_id, is_known, is_closed, merged_into, .. }: Waiting,
        wallet: Option<&mut Wallet>,
    ) -> Result<()> {
        let status = match (merged_into, wallet) {
            _ if !is_known => MemberStatus::Unknown,
            (Some(successor), _) => {
                if row::pass_on(tx, batch.id, &member_id, &successor).await? {
                    return Ok(());
                }
                MemberStatus::Duplicate
            }
            _ if is_closed => MemberStatus::Closed,
            (None, None) => {
                self.skipped.push(member_id);
                return Ok(());
            }
            (None, Some(wallet)) => {
                let reference = row::reference_prefix(batch.id) + member_id.as_str();
                let posting = Posting::new(EntryKind::Grant, reference)
                    .by(&Actor::new(&batch.created_by), Some(&batch.reason));
                let lot = Lot::new(LotOrigin::Grant, Account::Bonus, batch.cans);
                wallet
                    .credit(tx, posting, vec![Lot { expires_at: batch.expires_at, ..lot }])
                    .await?;
                MemberStatus::Granted
            }
        };
        self.changes.push((member_id, status));
        Ok(())
    }

    /// Takes back one member's grant. If it was already taken back, it still counts as reversed.
    async fn take_back(
        &mut self,
        tx: &mut Tx,
        batch: &GrantBatch,
        Waiting { member_id, grant_id, .. }: Waiting,
        wallet: Option<&mut Wallet>,
    ) -> Result<()> {
        let Some(wallet) = wallet else {
            self.skipped.push(member_id);
            return Ok(());
        };
        let grant_id = grant_id.ok_or_else(|| Error::internal("a batch's grant has no entry"))?;
        let actor = Actor::new(batch.reversed_by.as_deref().unwrap_or_default());
        grant::take_back(tx, wallet, &actor, grant_id, batch.reversal_reason.as_deref()).await?;
        self.changes.push((member_id, MemberStatus::Reversed));
        Ok(())
    }
}
