//! Keeping, claiming and ending provider tasks.

use chrono::TimeDelta;
use makegood_core::{
    Result,
    db::{self, Conn, Tx, Write},
    time::DateTime,
    words,
};
use makegood_providers::payment::{Hearsay, LookUp, Reference, sha256_hex};
use sqlx::types::Json;
use uuid::Uuid;

use crate::{ChargeId, Gateway, MemberId, ProductId, charge::Charge};

/// Invented ids cost a member nothing to submit, so only so many are kept.
const MAX_UNPROVEN_PER_MEMBER: usize = 50;
const LEASE_SECONDS: i32 = 120;

words! {
    pub enum TaskKind {
        Recheck = "RECHECK",
        Consume = "CONSUME",
    }
}

words! {
    pub enum TaskStatus {
        Open = "OPEN",
        Done = "DONE",
        /// A recheck that was still pending or unanswered after 30 days.
        Expired = "EXPIRED",
    }
}

/// An id to ask about. A member's submission is kept with its member and charge, so that asking
/// again applies the same checks as the first time.
#[derive(Clone, Debug)]
pub struct Lead {
    pub reference: Reference,
    pub member_id: Option<MemberId>,
    pub charge_id: Option<ChargeId>,
    pub hearsay: Hearsay,
}

pub struct ClaimedTask {
    pub id: i64,
    pub kind: TaskKind,
    pub lead: Lead,
    /// How long it has been asked about.
    pub age: TimeDelta,
    token: String,
}

/// How a try ended: the task's new status, and what was found.
pub struct Progress {
    pub status: TaskStatus,
    pub result: String,
}

struct Unproven {
    id: i64,
    task_key: String,
    charge_id: Option<String>,
}

impl From<LookUp> for Lead {
    fn from(LookUp { reference, hearsay }: LookUp) -> Self {
        Self::new(reference, hearsay)
    }
}

impl Lead {
    /// An id that no member submitted.
    pub fn new(reference: Reference, hearsay: Hearsay) -> Self {
        Self { reference, member_id: None, charge_id: None, hearsay }
    }

    /// Stored, so its form must not change.
    fn key(&self, kind: TaskKind) -> String {
        let Self { reference, member_id, charge_id, .. } = self;
        let identity = (kind, reference.key(), &reference.product_id, member_id, charge_id);
        sha256_hex(&serde_json::json!(identity).to_string())
    }
}

/// Keeps an id to ask about again. It always does: past the limit, an unproven id takes the place of
/// another.
pub async fn keep(tx: &mut Tx, lead: &Lead) -> Result<()> {
    if !lead.hearsay.is_proven() {
        make_room(tx, lead).await?;
    }
    insert(tx, TaskKind::Recheck, lead, None).await?;
    // That locked the row, which has its old hearsay if it was open already.
    let key = lead.key(TaskKind::Recheck);
    let query = sqlx::query_scalar!("SELECT hearsay FROM provider_task WHERE task_key = ?", key);
    let hearsay = stored_hearsay(query.fetch_one(tx.conn()).await?).and(lead.hearsay.clone());
    let query =
        sqlx::query!("UPDATE provider_task SET hearsay = ? WHERE task_key = ?", Json(hearsay), key);
    query.write(tx).await.map(drop)
}

/// The charge for which a member last submitted this id, if the id was kept.
pub async fn kept_for(
    conn: &mut Conn,
    member_id: &MemberId,
    reference: &Reference,
) -> Result<Option<ChargeId>> {
    let query = sqlx::query_scalar!(
        "SELECT charge_id AS `charge_id!: ChargeId` FROM provider_task FORCE INDEX (by_provider_id)
         WHERE member_id = ? AND gateway = ? AND provider_id = ? AND charge_id IS NOT NULL
         ORDER BY id DESC LIMIT 1",
        member_id,
        reference.gateway,
        reference.provider_id
    );
    Ok(query.fetch_optional(conn).await?)
}

/// The id to ask about for a charge that no payment has completed: the last that was submitted for
/// it, unless an earlier one is more than the member's word.
pub async fn last_submitted_for(conn: &mut Conn, charge: &Charge) -> Result<Option<Reference>> {
    let query = sqlx::query_as!(
        Reference,
        "SELECT gateway AS `gateway: _`, provider_id, product_id AS `product_id: _`
         FROM provider_task WHERE member_id = ? AND charge_id = ?
         ORDER BY is_unproven, id DESC LIMIT 1",
        charge.member_id,
        charge.charge_id
    );
    Ok(query.fetch_optional(conn).await?)
}

pub async fn first_kept_at(conn: &mut Conn, reference: &Reference) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!(
        "SELECT MIN(created_at) AS `first: DateTime` FROM provider_task FORCE INDEX (by_provider_id)
         WHERE gateway = ? AND provider_id = ?",
        reference.gateway,
        reference.provider_id
    );
    Ok(query.fetch_one(conn).await?)
}

/// Writes the duty to consume, already claimed for the try that follows the commit.
pub async fn owe_consume(
    tx: &mut Tx,
    reference: &Reference,
    charge: &Charge,
) -> Result<ClaimedTask> {
    let lead = Lead {
        reference: Reference { product_id: Some(charge.product_id.clone()), ..reference.clone() },
        member_id: Some(charge.member_id.clone()),
        charge_id: Some(charge.charge_id.clone()),
        hearsay: Hearsay::authentic(),
    };
    let (kind, token) = (TaskKind::Consume, Uuid::new_v4().to_string());
    let id = insert(tx, kind, &lead, Some(&token)).await?;
    Ok(ClaimedTask { id, kind, lead, age: TimeDelta::zero(), token })
}

/// Claims tasks that were due at `by`. A claim that expires simply makes its task due again.
pub async fn claim_due(tx: &mut Tx, by: DateTime, most: u32) -> Result<Vec<ClaimedTask>> {
    let token = Uuid::new_v4().to_string();
    let query = sqlx::query!(
        "SELECT id, kind AS `kind: TaskKind`, gateway AS `gateway: Gateway`, provider_id,
                product_id AS `product_id: ProductId`, member_id AS `member_id: MemberId`,
                charge_id AS `charge_id: ChargeId`, hearsay, created_at
         FROM provider_task FORCE INDEX (by_due) WHERE status = 'OPEN' AND due_at <= ?
         ORDER BY due_at, id LIMIT ? FOR UPDATE SKIP LOCKED",
        by,
        most
    );
    let mut tasks = Vec::new();
    for row in query.fetch_all(tx.conn()).await? {
        sqlx::query!(
            "UPDATE provider_task SET claim_token = ?, due_at = NOW(6) + INTERVAL ? SECOND WHERE id = ?",
            token,
            LEASE_SECONDS,
            row.id
        )
        .write(tx)
        .await?;
        let (gateway, provider_id, product_id) = (row.gateway, row.provider_id, row.product_id);
        let lead = Lead {
            reference: Reference { gateway, provider_id, product_id },
            member_id: row.member_id,
            charge_id: row.charge_id,
            hearsay: stored_hearsay(row.hearsay),
        };
        let (id, kind, age) = (row.id, row.kind, by - row.created_at);
        tasks.push(ClaimedTask { id, kind, lead, age, token: token.clone() });
    }
    Ok(tasks)
}

impl ClaimedTask {
    /// One that stays open is due after a quarter of its age, so tries grow rarer. False when the
    /// claim is no longer this owner's.
    pub async fn record(&self, tx: &mut Tx, progress: &Progress) -> Result<bool> {
        let longest_pause_seconds = match self.kind {
            TaskKind::Recheck => 6 * 60 * 60,
            // Google refunds after three days, so this one stays frequent and never expires.
            TaskKind::Consume => 30 * 60,
        };
        let query = sqlx::query!(
            "UPDATE provider_task
             SET status = ?, due_at = IF(status = 'OPEN', NOW(6) + INTERVAL
                   LEAST(TIMESTAMPDIFF(MINUTE, created_at, NOW(6)) * 15, ?) SECOND, NULL),
                 tries = tries + (status <> 'DONE'), claim_token = NULL, last_result = ?,
                 hearsay = ?, is_unproven = is_unproven AND NOT ?
             WHERE id = ? AND claim_token = ?",
            progress.status,
            longest_pause_seconds,
            progress.result,
            Json(&self.lead.hearsay),
            self.lead.hearsay.is_proven(),
            self.id,
            self.token
        );
        Ok(query.write(tx).await?.rows_affected() == 1)
    }
}

/// The first release stored none, and asked for 30 days. So does a row that cannot be read, which
/// must not fail the claim of every other.
fn stored_hearsay(stored: Option<serde_json::Value>) -> Hearsay {
    let hearsay = stored.and_then(|stored| serde_json::from_value(stored).ok());
    hearsay.unwrap_or(Hearsay { was_pending: true, ..Hearsay::default() })
}

/// A task that is open already loses any claim, since its owner would judge by the old hearsay.
/// News of a refund gets a day of its own.
async fn insert(tx: &mut Tx, kind: TaskKind, lead: &Lead, token: Option<&str>) -> Result<i64> {
    let Lead { reference, member_id, charge_id, hearsay } = lead;
    let query = sqlx::query!(
        "INSERT INTO provider_task (task_key, kind, gateway, provider_id, product_id, member_id,
           charge_id, status, claim_token, due_at, hearsay, is_unproven)
         VALUES (?, ?, ?, ?, ?, ?, ?, 'OPEN', ?, NOW(6) + INTERVAL ? SECOND, ?, ?)
           AS new (k, kd, g, p, pr, m, c, s, token, due, said, unproven)
         ON DUPLICATE KEY UPDATE
           created_at = IF(status = 'OPEN' AND said -> '$.refund' IS NULL, created_at, NOW(6)),
           due_at = IF(status = 'OPEN', LEAST(due_at, due), due), claim_token = token,
           hearsay = IF(status = 'OPEN', hearsay, said),
           is_unproven = unproven AND (is_unproven OR status <> 'OPEN'), status = 'OPEN'",
        lead.key(kind),
        kind,
        reference.gateway,
        reference.provider_id,
        reference.product_id,
        member_id,
        charge_id,
        token,
        token.map_or(0, |_| LEASE_SECONDS),
        Json(hearsay),
        !hearsay.is_proven()
    );
    Ok(db::inserted_id(&query.write(tx).await?))
}

/// Hands the lead another unproven id's row, so that junk adds no rows however much of it comes.
async fn make_room(tx: &mut Tx, lead: &Lead) -> Result<()> {
    let query = sqlx::query_as!(
        Unproven,
        "SELECT id, task_key AS `task_key: _`, charge_id AS `charge_id: _`
         FROM provider_task FORCE INDEX (by_member)
         WHERE member_id = ? AND status = 'OPEN' AND is_unproven ORDER BY created_at, id",
        lead.member_id
    );
    let key = lead.key(TaskKind::Recheck);
    let Some(id) = to_replace(&query.fetch_all(tx.conn()).await?, &key) else { return Ok(()) };
    let Lead { reference, charge_id, .. } = lead;
    let close = sqlx::query!(
        "UPDATE provider_task SET status = 'DONE', due_at = NULL, claim_token = NULL,
           last_result = 'too many unproven ids were submitted after it'
         WHERE id = ? AND is_unproven",
        id
    );
    close.write(tx).await?;
    // Ignored where the lead has an old row of its own, which is then opened again.
    let reuse = sqlx::query!(
        "UPDATE IGNORE provider_task SET task_key = ?, gateway = ?, provider_id = ?, product_id = ?,
           charge_id = ?, tries = 0, last_result = NULL
         WHERE id = ? AND status = 'DONE'",
        key,
        reference.gateway,
        reference.provider_id,
        reference.product_id,
        charge_id,
        id
    );
    reuse.write(tx).await.map(drop)
}

/// The newest id of the charge that has most, so that junk pushes out neither an id that came
/// before it nor another charge's. Where no charge has two, the oldest. `open` is oldest first.
fn to_replace(open: &[Unproven], key: &str) -> Option<i64> {
    if open.len() < MAX_UNPROVEN_PER_MEMBER || open.iter().any(|task| task.task_key == key) {
        return None;
    }
    let crowd = |task: &&Unproven| {
        open.iter().filter(|it| it.charge_id.is_some() && it.charge_id == task.charge_id).count()
    };
    let crowded = open.iter().max_by_key(crowd).filter(|task| crowd(task) > 1);
    crowded.or(open.first()).map(|task| task.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_the_newest_id_of_the_fullest_charge_gives_way() {
        let task = |id: i64| Unproven {
            id,
            task_key: id.to_string(),
            charge_id: Some(if id == 50 { "real" } else { "junk" }.into()),
        };
        for (kept, key, replaced) in [(49, "new", None), (50, "7", None), (50, "new", Some(49))] {
            assert_eq!(to_replace(&Vec::from_iter((1..=kept).map(task)), key), replaced);
        }
    }

    #[test]
    fn where_no_charge_has_two_the_oldest_gives_way() {
        for has_charge in [true, false] {
            let task = |id: i64| Unproven {
                id,
                task_key: id.to_string(),
                charge_id: has_charge.then(|| id.to_string()),
            };
            assert_eq!(to_replace(&Vec::from_iter((1..=50).map(task)), "new"), Some(1));
        }
    }
}
