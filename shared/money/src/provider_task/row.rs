//! Queues `RECHECK` and `CONSUME` tasks, and finds them by payment or by member.

use std::str::FromStr;

use makegood_core::{
    Error, Result,
    db::{Conn, Tx},
    queue::{self, NewTask, Task, TaskKind},
    time::DateTime,
};
use makegood_providers::payment::{AnnouncedRefund, Hints, LookUp, Reference, Share, sha256_hex};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CONSUME, RECHECK};
use crate::{ChargeId, Gateway, MemberId, ProductId, charge::Charge};

/// How many rechecks a member may have for payment ids that the provider has not confirmed to
/// exist. Without a limit, a member could fill the queue with invented ids.
const MAX_UNPROVEN_PER_MEMBER: usize = 50;

/// A payment id to look up at its provider. If a member submitted it, `member_id` and `charge_id`
/// record their request, so that a recheck makes the same ownership checks as the first try.
#[derive(Clone, Debug)]
pub struct UnverifiedPayment {
    pub reference: Reference,
    pub member_id: Option<MemberId>,
    pub charge_id: Option<ChargeId>,
    pub hints: Hints,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Payload {
    pub gateway: Gateway,
    product_id: Option<ProductId>,
    #[serde(default)]
    hints: Value,
}

/// An open recheck of a payment id that may be invented: no look-up has found it, and no signed
/// message from the provider has named it.
struct Unproven {
    id: i64,
    task_key: String,
    charge_id: Option<String>,
    payload: Value,
}

impl From<LookUp> for UnverifiedPayment {
    fn from(LookUp { reference, hints }: LookUp) -> Self {
        Self::new(reference, hints)
    }
}

impl UnverifiedPayment {
    /// A payment id that came from somewhere other than a member, such as a webhook.
    pub fn new(reference: Reference, hints: Hints) -> Self {
        Self { reference, member_id: None, charge_id: None, hints }
    }

    /// A payment id that the provider has recognized. Its recheck does not count towards
    /// [`MAX_UNPROVEN_PER_MEMBER`], the limit on ids that may be invented.
    pub fn known(reference: Reference) -> Self {
        Self::new(reference, Hints { was_known: true, ..Hints::default() })
    }

    /// A recognized payment id, to recheck until the provider shows at least `share` as refunded.
    pub fn expecting_refund(reference: Reference, share: Share) -> Self {
        let mut known = Self::known(reference);
        known.hints.refund = Some(AnnouncedRefund::AtLeast(share));
        known
    }

    pub fn of_task(task: &Task) -> Result<Self> {
        let Payload { gateway, product_id, hints } = Payload::read(task.payload.clone())?;
        Ok(Self {
            reference: Reference { gateway, provider_id: task.subject.clone(), product_id },
            member_id: parse(&task.member_id)?,
            charge_id: parse(&task.charge_id)?,
            hints: read_hints(hints),
        })
    }

    pub fn payload(&self) -> Value {
        let Reference { gateway, product_id, .. } = &self.reference;
        json!({ "gateway": gateway, "productId": product_id, "hints": self.hints })
    }

    pub fn to_task(&self, kind: &TaskKind) -> NewTask {
        let Self { reference, member_id, charge_id, .. } = self;
        // The task's key is a hash of this tuple. Do not change the tuple, or tasks that are
        // already queued would no longer be found.
        let identity = (kind.name, reference.key(), &reference.product_id, member_id, charge_id);
        NewTask {
            kind: kind.name,
            key: sha256_hex(&json!(identity).to_string()),
            subject: reference.provider_id.clone(),
            member_id: member_id.as_ref().map(MemberId::to_string),
            charge_id: charge_id.as_ref().map(ChargeId::to_string),
            payload: Some(self.payload()),
            ..NewTask::default()
        }
    }
}

impl Payload {
    pub fn read(stored: Option<Value>) -> Result<Self> {
        serde_json::from_value(stored.unwrap_or_default()).map_err(Error::internal)
    }
}

pub(super) fn parse<T: FromStr<Err: ToString>>(stored: &Option<String>) -> Result<Option<T>> {
    let parsed = stored.as_deref().map(T::from_str).transpose();
    parsed.map_err(|error| Error::internal(error.to_string()))
}

/// Parses a task's stored hints (what we know about the payment so far). If parsing fails, the
/// payment is treated as pending, because pending payments are retried for longest.
fn read_hints(stored: Value) -> Hints {
    serde_json::from_value(stored).unwrap_or(Hints { was_pending: true, ..Hints::default() })
}

/// Queues a recheck of the payment. If one is already open, the new hints (what we know about the
/// payment so far) are merged into it. A member may have only [`MAX_UNPROVEN_PER_MEMBER`] rechecks
/// of ids that the provider has not confirmed to exist. If this recheck would exceed that limit,
/// another is removed to make room.
pub async fn add_recheck(tx: &mut Tx, unverified: &UnverifiedPayment) -> Result<()> {
    let new = unverified.to_task(&RECHECK);
    if !unverified.hints.is_proven() {
        make_room(tx, &new).await?;
    }
    let merge = |stored: Option<Value>| {
        let stored = read_hints(stored.unwrap_or_default()["hints"].clone());
        UnverifiedPayment { hints: stored.and(unverified.hints.clone()), ..unverified.clone() }
            .payload()
    };
    // If we expect the provider to show a refund, reset the task's age. Rechecks for a refund stop
    // when the task is a day old, and this refund needs its own full day.
    queue::add_or_reopen(tx, &new, unverified.hints.refund.is_some(), merge).await
}

/// Queues the task that tells Google that a purchase was delivered. The task is returned already
/// claimed, so that the caller can run it right after the commit.
pub async fn add_consume(tx: &mut Tx, reference: &Reference, charge: &Charge) -> Result<Task> {
    let unverified = UnverifiedPayment {
        reference: Reference { product_id: Some(charge.product_id.clone()), ..reference.clone() },
        member_id: Some(charge.member_id.clone()),
        charge_id: Some(charge.charge_id.clone()),
        hints: Hints::authentic(),
    };
    queue::add_claimed(tx, unverified.to_task(&CONSUME)).await
}

/// Returns the charge that the member named when they last submitted this payment id. It is read
/// from the recheck and consume tasks, so a submission that queued neither is not found.
/// Submissions by members who were merged into this member count too.
pub async fn last_charge_for(
    conn: &mut Conn,
    member_id: &MemberId,
    reference: &Reference,
) -> Result<Option<ChargeId>> {
    let query = sqlx::query_scalar!(
        "SELECT charge_id AS `charge_id!: ChargeId` FROM task FORCE INDEX (by_subject)
         WHERE subject = ? AND kind IN ('RECHECK', 'CONSUME')
           AND (SELECT IFNULL(merged_into, member.id) FROM member WHERE member.id = member_id) = ?
           AND payload ->> '$.gateway' = ? AND charge_id IS NOT NULL
         ORDER BY id DESC LIMIT 1",
        reference.provider_id,
        member_id,
        reference.gateway
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Returns the newest payment id that was submitted for this unpaid charge and has a recheck task.
/// An id that the provider has confirmed is preferred to a newer, unconfirmed id.
pub async fn last_submitted_for(conn: &mut Conn, charge: &Charge) -> Result<Option<Reference>> {
    let query = sqlx::query!(
        "SELECT subject AS `subject: String`, payload
         FROM member FORCE INDEX (PRIMARY, by_merged_into)
         STRAIGHT_JOIN task FORCE INDEX (by_member) ON member_id = member.id
         WHERE (member.id = ? OR merged_into = ?) AND charge_id = ? AND kind = 'RECHECK'
         ORDER BY JSON_CONTAINS_PATH(payload, 'one', '$.hints.isAuthentic', '$.hints.wasKnown') DESC,
           task.id DESC LIMIT 1",
        charge.member_id,
        charge.member_id,
        charge.charge_id
    );
    let Some(row) = query.fetch_optional(conn).await? else { return Ok(None) };
    let Payload { gateway, product_id, .. } = Payload::read(row.payload)?;
    Ok(Some(Reference { gateway, provider_id: row.subject, product_id }))
}

pub async fn first_queued_at(conn: &mut Conn, reference: &Reference) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!(
        "SELECT MIN(created_at) AS `first: DateTime` FROM task FORCE INDEX (by_subject)
         WHERE subject = ? AND payload ->> '$.gateway' = ?",
        reference.provider_id,
        reference.gateway
    );
    Ok(query.fetch_one(conn).await?)
}

async fn make_room(tx: &mut Tx, new: &NewTask) -> Result<()> {
    let query = sqlx::query_as!(
        Unproven,
        "SELECT id, task_key AS `task_key: _`, charge_id AS `charge_id: _`, payload AS `payload!`
         FROM task FORCE INDEX (by_member)
         WHERE member_id = ? AND kind = 'RECHECK' AND status = 'OPEN'
           AND NOT JSON_CONTAINS_PATH(payload, 'one', '$.hints.isAuthentic', '$.hints.wasKnown')
         ORDER BY created_at, id",
        new.member_id
    );
    let open = query.fetch_all(tx.conn()).await?;
    let Some(task) = to_evict(&open, &new.key) else { return Ok(()) };
    queue::remove_if_unchanged(tx, task.id, &task.payload).await
}

/// Picks the recheck to remove when a member has reached [`MAX_UNPROVEN_PER_MEMBER`]. If one charge
/// has many payment ids, most are probably invented. So this finds the charge with the most
/// rechecks, and picks that charge's newest recheck. If no charge has more than one, it picks the
/// member's oldest recheck.
fn to_evict<'a>(open: &'a [Unproven], key: &str) -> Option<&'a Unproven> {
    if open.len() < MAX_UNPROVEN_PER_MEMBER || open.iter().any(|task| task.task_key == key) {
        return None;
    }
    let ids_of_its_charge = |task: &&Unproven| {
        open.iter().filter(|it| it.charge_id.is_some() && it.charge_id == task.charge_id).count()
    };
    let fullest = open.iter().max_by_key(ids_of_its_charge);
    fullest.filter(|task| ids_of_its_charge(task) > 1).or(open.first())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evicted_id(open: &[Unproven], key: &str) -> Option<i64> {
        to_evict(open, key).map(|task| task.id)
    }

    #[test]
    fn past_the_limit_the_newest_id_of_the_fullest_charge_gives_way() {
        let task = |id: i64| Unproven {
            id,
            task_key: id.to_string(),
            payload: Value::Null,
            charge_id: Some(if id == 50 { "real" } else { "junk" }.into()),
        };
        for (kept, key, replaced) in [(49, "new", None), (50, "7", None), (50, "new", Some(49))] {
            assert_eq!(evicted_id(&Vec::from_iter((1..=kept).map(task)), key), replaced);
        }
    }

    #[test]
    fn where_no_charge_has_two_the_oldest_gives_way() {
        for has_charge in [true, false] {
            let task = |id: i64| Unproven {
                id,
                task_key: id.to_string(),
                payload: Value::Null,
                charge_id: has_charge.then(|| id.to_string()),
            };
            assert_eq!(evicted_id(&Vec::from_iter((1..=50).map(task)), "new"), Some(1));
        }
    }
}
