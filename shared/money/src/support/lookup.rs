//! Finds a member or a charge from any id that a member might give to support staff. Every match is
//! exact, except that a store's order number is matched in any letter case, because people type it
//! from a receipt.

use makegood_core::{Db, Result, db::Conn, text};
use makegood_providers::payment::{PaymentKey, Reference};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    ChargeId, Gateway, MemberId,
    charge::{self, Charge},
    member::{self, Member},
    payment as row,
};

const MAX_QUERY_CHARS: usize = 4096;

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Matches {
    /// The members whose id or account token (the id that the app attaches to store purchases)
    /// matches.
    pub members: Vec<Member>,
    /// The charges that match by their own id, the provider's payment id, Google's order id or
    /// `paymentKey`.
    pub charges: Vec<ChargeRecord>,
    /// The ids of the unapplied payments and refunds that match by the provider's payment id.
    pub unapplied_ids: Vec<i64>,
}

/// A charge, with extra fields that are shown only to staff.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChargeRecord {
    #[serde(flatten)]
    pub charge: Charge,
    /// Identifies the payment by its provider and the provider's payment id. An id that is a long
    /// token is replaced by its hash.
    #[schema(value_type = Option<String>)]
    pub payment_key: Option<PaymentKey>,
    pub job_id: Option<i64>,
}

pub async fn search(db: &Db, query: &str) -> Result<Matches> {
    text::check("q", query, MAX_QUERY_CHARS)?;
    db.snapshot(async |conn| find_all(conn, query.trim()).await).await
}

pub async fn charge_record(db: &Db, id: &ChargeId) -> Result<ChargeRecord> {
    db.snapshot(async |conn| {
        let charge = charge::find(conn, id).await?.ok_or_else(|| charge::unknown(id))?;
        record(conn, charge).await
    })
    .await
}

async fn find_all(conn: &mut Conn, text: &str) -> Result<Matches> {
    let mut matches = Matches::default();
    let mut member_ids = Vec::from_iter(text.parse().ok());
    member_ids.extend(member::with_account_token(conn, text).await?);
    let mut charges = Vec::from_iter(charge::for_order(conn, text).await?);
    for (member_id, charge_id) in waiting(conn, text).await? {
        match charge_id {
            Some(id) => charges.extend(charge::find(conn, &id).await?),
            None => member_ids.extend(member_id),
        }
    }
    member_ids.sort();
    member_ids.dedup();
    for id in &member_ids {
        matches.members.extend(member::find(conn, id).await?);
    }

    let references =
        Gateway::ALL.iter().filter_map(|&gateway| Reference::new(gateway, "q", text).ok());
    let mut keys = Vec::from_iter(references.map(|it| it.key()).chain(text.parse::<PaymentKey>()));
    keys.extend(row::of_store_order(conn, &text.to_uppercase()).await?);
    keys.extend(row::with_external_id(conn, text).await?);
    keys.sort();
    keys.dedup();
    for key in &keys {
        if let Some(charge) = charge::paid_by(conn, key).await? {
            charges.push(charge);
        } else if let Some(id) = row::refunded_charge(conn, key).await? {
            charges.extend(charge::find(conn, &id).await?);
        }
        let unapplied = sqlx::query_scalar!(
            "SELECT id FROM unapplied_payment WHERE payment_key = ? LIMIT 200",
            key
        );
        matches.unapplied_ids.extend(unapplied.fetch_all(&mut *conn).await?);
    }
    charges.sort_by(|one, other| one.charge_id.cmp(&other.charge_id));
    charges.dedup_by(|one, other| one.charge_id == other.charge_id);
    for charge in charges {
        matches.charges.push(record(conn, charge).await?);
    }
    Ok(matches)
}

/// Returns the member and charge of each open `RECHECK` task for this payment id. This finds a
/// payment that was submitted but that its provider has not confirmed yet.
async fn waiting(
    conn: &mut Conn,
    provider_id: &str,
) -> Result<Vec<(Option<MemberId>, Option<ChargeId>)>> {
    let query = sqlx::query!(
        "SELECT member_id AS `member_id: MemberId`, charge_id AS `charge_id: ChargeId`
         FROM task FORCE INDEX (by_subject)
         WHERE status = 'OPEN' AND kind = 'RECHECK' AND subject = ? LIMIT 200",
        provider_id
    );
    Ok(query.map(|row| (row.member_id, row.charge_id)).fetch_all(conn).await?)
}

async fn record(conn: &mut Conn, charge: Charge) -> Result<ChargeRecord> {
    let job = sqlx::query_scalar!(
        "SELECT id FROM charge_event_job WHERE charge_id = ?",
        charge.charge_id
    );
    let job_id = job.fetch_optional(conn).await?;
    Ok(ChargeRecord { payment_key: charge.payment_key.clone(), job_id, charge })
}
