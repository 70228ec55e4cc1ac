//! A member's top-ups for support staff, including payments that have not completed a charge.

use makegood_core::{Db, Result, db::Conn, time::DateTime};

use super::lookup;
use crate::{
    ChargeId, Gateway, MemberId,
    charge::Charge,
    unapplied::{
        Cause, UnappliedStatus,
        list::{self as unapplied, Unapplied},
    },
};

/// The most payments of each kind that are shown as waiting.
const MAX_WAITING: u32 = 20;

#[derive(Debug)]
pub struct TopUp {
    pub charge: Charge,
    /// The provider's id of the payment that completed the charge, or else of one that is waiting.
    pub provider_id: Option<String>,
    /// The number on Google's receipt email.
    pub store_order_id: Option<String>,
    /// What refunds withheld or took back of its bonus.
    pub refunded_bonus_cans: i64,
    pub state: PaymentState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PaymentState {
    Credited,
    /// A genuine payment, which is on the operators' list or was dismissed from it.
    Unapplied(Cause, UnappliedStatus),
    /// Its provider has not given a final answer.
    Rechecked,
    /// No payment has been heard of.
    Unpaid,
}

/// A payment that its provider will be asked about again.
#[derive(Debug)]
pub struct Recheck {
    pub gateway: Gateway,
    pub provider_id: String,
    pub charge_id: Option<ChargeId>,
    pub last_result: Option<String>,
    pub due_at: Option<DateTime>,
    pub created_at: DateTime,
}

#[derive(Debug, Default)]
pub struct Waiting {
    pub unapplied: Vec<Unapplied>,
    pub rechecks: Vec<Recheck>,
}

pub async fn top_ups(db: &Db, charges: &[Charge]) -> Result<Vec<TopUp>> {
    db.read(async |conn| {
        let mut top_ups = Vec::new();
        for charge in charges {
            top_ups.push(describe(conn, charge).await?);
        }
        Ok(top_ups)
    })
    .await
}

/// The member's payments that are neither credited nor closed, newest first.
pub async fn of_member(db: &Db, member_id: &MemberId) -> Result<Waiting> {
    db.snapshot(async |conn| {
        let ids = sqlx::query_scalar!(
            "SELECT id FROM unapplied_payment FORCE INDEX (by_member)
             WHERE member_id = ? AND status = 'OPEN' ORDER BY id DESC LIMIT ?",
            member_id,
            MAX_WAITING
        );
        let ids = ids.fetch_all(&mut *conn).await?;
        gather(conn, &ids, Some(member_id), None).await
    })
    .await
}

/// The unapplied payments that a search found, open or closed, and the rechecks of its text.
pub async fn of_search(db: &Db, text: &str, found: &lookup::Matches) -> Result<Waiting> {
    let waiting =
        db.snapshot(async |conn| gather(conn, &found.unapplied_ids, None, Some(text)).await);
    let mut waiting = waiting.await?;
    if found.charges.iter().any(|record| record.payment_key.is_some()) {
        waiting.rechecks.clear();
    }
    Ok(waiting)
}

async fn gather(
    conn: &mut Conn,
    unapplied_ids: &[i64],
    member_id: Option<&MemberId>,
    provider_id: Option<&str>,
) -> Result<Waiting> {
    let mut waiting = Waiting::default();
    for id in unapplied_ids.iter().take(MAX_WAITING as usize) {
        waiting.unapplied.push(unapplied::find(conn, *id).await?);
    }
    // Rechecks of credited payments only look for refunds, so they are left out.
    let query = sqlx::query_as!(
        Recheck,
        "SELECT payload ->> '$.gateway' AS `gateway!: _`, subject AS provider_id,
                charge_id AS `charge_id: _`, last_result, due_at, t.created_at
         FROM task AS t FORCE INDEX (by_member, by_subject)
         LEFT JOIN charge ON charge.id = t.charge_id
         WHERE (? IS NULL OR t.member_id = ?) AND (? IS NULL OR subject = ?)
           AND t.status = 'OPEN' AND kind = 'RECHECK' AND NOT charge.status <=> 'COMPLETE'
         ORDER BY t.id DESC LIMIT ?",
        member_id,
        member_id,
        provider_id,
        provider_id,
        MAX_WAITING
    );
    Ok(Waiting { rechecks: query.fetch_all(conn).await?, ..waiting })
}

async fn describe(conn: &mut Conn, charge: &Charge) -> Result<TopUp> {
    let (provider_id, store_order_id, refunded_bonus_cans, state) = match &charge.payment_key {
        Some(key) => {
            let query = sqlx::query!(
                "SELECT provider_id,
                        (SELECT MAX(id) FROM store_order WHERE payment_key = ?) AS `order_id: String`,
                        (SELECT refunded_cans FROM charge_event_job WHERE charge_id = ?) AS refunded
                 FROM payment WHERE payment_key = ?",
                key,
                charge.charge_id,
                key
            );
            let row = query.fetch_one(conn).await?;
            (Some(row.provider_id), row.order_id, row.refunded.unwrap_or(0), PaymentState::Credited)
        }
        None => {
            let (provider_id, state) = waiting_for(conn, charge).await?.unzip();
            (provider_id, None, 0, state.unwrap_or(PaymentState::Unpaid))
        }
    };
    Ok(TopUp { charge: charge.clone(), provider_id, store_order_id, refunded_bonus_cans, state })
}

async fn waiting_for(conn: &mut Conn, charge: &Charge) -> Result<Option<(String, PaymentState)>> {
    let listed = sqlx::query!(
        "SELECT evidence->>'$.reference.providerId' AS `provider_id!: String`,
                cause AS `cause: Cause`, status AS `status: UnappliedStatus`
         FROM unapplied_payment FORCE INDEX (by_charge)
         WHERE charge_id = ? AND (status = 'OPEN' OR notice = '')
         ORDER BY status = 'OPEN' DESC, notice, id DESC LIMIT 1",
        charge.charge_id
    );
    let listed =
        listed.map(|row| (row.provider_id, PaymentState::Unapplied(row.cause, row.status)));
    let listed = listed.fetch_optional(&mut *conn).await?;
    if matches!(listed, Some((_, PaymentState::Unapplied(_, UnappliedStatus::Open)))) {
        return Ok(listed);
    }
    let asked = sqlx::query_scalar!(
        "SELECT subject FROM task FORCE INDEX (by_member)
         WHERE member_id = ? AND charge_id = ? AND status = 'OPEN' AND kind = 'RECHECK'
         ORDER BY JSON_CONTAINS_PATH(payload, 'one', '$.hearsay.isAuthentic', '$.hearsay.wasKnown') DESC,
           id DESC LIMIT 1",
        charge.member_id,
        charge.charge_id
    );
    Ok(asked.fetch_optional(conn).await?.map(|id| (id, PaymentState::Rechecked)).or(listed))
}
