//! Reads and writes `charge_event`, the table of promotions.

use makegood_core::{
    Db, Result,
    db::{self, Conn, Tx, Write},
    page::{Page, Paging},
    time::DateTime,
};
use serde_json::Value;
use sqlx::types::Json;

use super::{
    cap::{Cap, CapUse, Use},
    eligibility::Buyer,
    terms::{Promotion, PromotionKind},
};
use crate::{Gateway, ProductId, errors, wallet::IdempotencyKey};

/// A promotion's current terms, with its cap and timestamps.
pub struct Stored {
    pub promotion: Promotion,
    pub cap: Option<Cap>,
    pub created_at: DateTime,
    /// When the row last changed. Payments after this time get the current terms.
    pub changed_at: DateTime,
}

/// Selects [`Stored`] promotions. The arguments are the index to use, the rest of the statement,
/// and its parameters.
///
/// Keep the `FORCE INDEX` on `cap`. Without it, MySQL uses a hash join while the caps table is
/// small, and then reads and sorts every promotion even to return only one.
macro_rules! select_promotions {
    ($index:tt, $rest:tt, $($argument:expr),+ $(,)?) => {
        sqlx::query!(
            "SELECT id, title, kind AS `kind: PromotionKind`, bonus_percent, bonus_cans, starts_at,
                    ends_at, per_member_limit, awaits_audience AS `awaits_audience: bool`, priority,
                    active AS `active: bool`, product_ids AS `product_ids: Json<Vec<ProductId>>`,
                    gateways AS `gateways: Json<Vec<Gateway>>`, min_cans, bonus_expires_in_days,
                    audience_id, total_limit, budget_cans, used_bonuses AS `used_bonuses?`,
                    used_cans AS `used_cans?`, is_announced AS `is_announced?: bool`, created_at, changed_at
             FROM charge_event AS promotion FORCE INDEX (" + $index + ")
             LEFT JOIN charge_event_cap AS cap FORCE INDEX (PRIMARY)
               ON cap.event_id = IF(is_capped, promotion.id, NULL) "
                + $rest,
            $($argument),+
        )
        .map(|row| {
            let cap = row.used_bonuses.zip(row.used_cans).map(|(bonuses, cans)| Cap {
                promotion_id: row.id,
                total_limit: row.total_limit,
                budget_cans: row.budget_cans,
                used: Use { bonuses, cans },
                is_announced: row.is_announced == Some(true),
            });
            let promotion = Promotion {
                id: row.id,
                title: row.title,
                kind: row.kind,
                bonus_percent: row.bonus_percent.normalize(),
                bonus_cans: row.bonus_cans,
                starts_at: row.starts_at,
                ends_at: row.ends_at,
                per_member_limit: row.per_member_limit,
                priority: row.priority,
                active: row.active,
                product_ids: row.product_ids.map(|ids| ids.0),
                gateways: row.gateways.map(|gateways| gateways.0),
                min_cans: row.min_cans,
                total_limit: row.total_limit,
                budget_cans: row.budget_cans,
                bonus_expires_in_days: row.bonus_expires_in_days,
                audience_id: row.audience_id,
                awaits_audience: row.awaits_audience,
            };
            Stored { promotion, cap, created_at: row.created_at, changed_at: row.changed_at }
        })
    };
}

pub async fn get(db: &Db, id: i64) -> Result<Promotion> {
    Ok(db.read(async |conn| find(conn, id).await).await?.promotion)
}

pub async fn get_with_cap(db: &Db, id: i64) -> Result<(Promotion, Option<CapUse>)> {
    Ok(with_cap(db.read(async |conn| find(conn, id).await).await?))
}

pub async fn list(db: &Db, paging: &Paging) -> Result<Page<Promotion>> {
    let Page { items, next_cursor } = list_with_caps(db, paging).await?;
    Ok(Page { items: items.into_iter().map(|(promotion, _)| promotion).collect(), next_cursor })
}

pub async fn list_with_caps(db: &Db, paging: &Paging) -> Result<Page<(Promotion, Option<CapUse>)>> {
    let (newest, rows) = (paging.before_id()?.saturating_sub(1), paging.rows()?);
    let stored = db.read(async |conn| select(conn, newest, rows).await).await?;
    Ok(paging.page(stored.into_iter().map(with_cap).collect(), |(promotion, _)| promotion.id))
}

fn with_cap(Stored { promotion, cap, .. }: Stored) -> (Promotion, Option<CapUse>) {
    (promotion, cap.map(CapUse::from))
}

/// Whether any promotion is switched on, has started, and has not ended.
pub async fn any_active(conn: &mut Conn) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM charge_event FORCE INDEX (by_end)
         WHERE active = TRUE AND starts_at <= NOW(6) AND (ends_at IS NULL OR ends_at > NOW(6))
         LIMIT 1"
    );
    Ok(query.fetch_optional(conn).await?.is_some())
}

pub async fn find(conn: &mut Conn, id: i64) -> Result<Stored> {
    let stored = select(conn, id, 1).await?.pop().filter(|stored| stored.promotion.id == id);
    stored.ok_or_else(|| errors::unknown_promotion(id))
}

/// Reads, in one statement, the active promotions that this buyer may qualify for. In two cases the
/// statement cannot decide, so the caller must check eligibility itself: the promotion was edited
/// after the payment, or it is a first-charge promotion and the member has other charges.
pub(super) async fn candidates(conn: &mut Conn, buyer: &Buyer<'_>) -> Result<Vec<Stored>> {
    // A cancelled bonus job still counts towards `per_member_limit`, because the job is reopened if
    // the refund that cancelled it is reversed.
    let query = select_promotions!(
        "by_matters_until",
        "WHERE active = TRUE AND (matters_until IS NULL OR matters_until > ?)
         AND ((created_at <= ? AND changed_at > ?) OR (
           starts_at <= ? AND (ends_at IS NULL OR ends_at > ?)
           AND (kind = 'PERIOD' OR NOT ? OR (? IS NOT NULL AND NOT EXISTS (
             SELECT 1 FROM charge FORCE INDEX (by_member)
             WHERE member_id = ? AND is_test = ? AND paid_at <= ? AND charge.id < ?)))
           AND (per_member_limit IS NULL OR per_member_limit > (
               SELECT COUNT(*) FROM charge_event_job AS job FORCE INDEX (by_event)
               WHERE member_id = ? AND job.event_id = promotion.id AND is_test = ?))
           AND (audience_id IS NULL OR (
             SELECT TRUE FROM charge_event_audience_member AS listed
             WHERE listed.audience_id = promotion.audience_id AND member_id = ?))))",
        buyer.paid_at,
        buyer.made_at,
        buyer.made_at,
        buyer.paid_at,
        buyer.paid_at,
        buyer.has_charged(),
        buyer.charge_id,
        buyer.member.id,
        buyer.is_test,
        buyer.paid_at,
        buyer.charge_id,
        buyer.member.id,
        buyer.is_test,
        buyer.member.id
    );
    Ok(query.fetch_all(conn).await?)
}

/// Returns the id of the promotion that was created with this idempotency key, and the request that
/// created it.
pub(super) async fn created_with_key(
    conn: &mut Conn,
    key: &IdempotencyKey,
) -> Result<Option<(i64, Value)>> {
    let query = sqlx::query!(
        "SELECT id, keyed_request AS `request!: Value` FROM charge_event WHERE idempotency_key = ?",
        key
    );
    Ok(query.fetch_optional(conn).await?.map(|row| (row.id, row.request)))
}

pub(super) async fn lock(tx: &mut Tx, id: i64) -> Result<Stored> {
    sqlx::query!("SELECT id FROM charge_event FORCE INDEX (PRIMARY) WHERE id = ? FOR UPDATE", id)
        .fetch_optional(tx.conn())
        .await?;
    find(tx, id).await
}

/// Inserts the promotion if its id is 0, and otherwise updates it. Returns its id.
pub(super) async fn save(tx: &mut Tx, promotion: &Promotion) -> Result<i64> {
    let query = sqlx::query!(
        "INSERT INTO charge_event
           (id, title, kind, bonus_percent, bonus_cans, starts_at, ends_at, per_member_limit, priority,
            active, product_ids, gateways, min_cans, bonus_expires_in_days, audience_id, is_capped,
            awaits_audience)
         VALUES (NULLIF(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) AS new
         ON DUPLICATE KEY UPDATE title = new.title, kind = new.kind,
           bonus_percent = new.bonus_percent, bonus_cans = new.bonus_cans, starts_at = new.starts_at,
           ends_at = new.ends_at, per_member_limit = new.per_member_limit, priority = new.priority,
           active = new.active, product_ids = new.product_ids, gateways = new.gateways,
           min_cans = new.min_cans, bonus_expires_in_days = new.bonus_expires_in_days,
           audience_id = new.audience_id, is_capped = new.is_capped,
           awaits_audience = new.awaits_audience",
        promotion.id,
        promotion.title,
        promotion.kind,
        promotion.bonus_percent,
        promotion.bonus_cans,
        promotion.starts_at,
        promotion.ends_at,
        promotion.per_member_limit,
        promotion.priority,
        promotion.active,
        promotion.product_ids.as_ref().map(Json),
        promotion.gateways.as_ref().map(Json),
        promotion.min_cans,
        promotion.bonus_expires_in_days,
        promotion.audience_id,
        promotion.is_capped(),
        promotion.awaits_audience
    );
    let done = query.write(tx).await?;
    Ok(if promotion.id == 0 { db::inserted_id(&done) } else { promotion.id })
}

/// Stores the idempotency key of the request that created the promotion, without touching
/// `changed_at`. Fails with a duplicate-key error if another promotion already has that key.
pub(super) async fn save_key(
    tx: &mut Tx,
    id: i64,
    key: &IdempotencyKey,
    request: &Value,
) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE charge_event SET idempotency_key = ?, keyed_request = ?, changed_at = changed_at
         WHERE id = ?",
        key,
        request,
        id
    );
    query.write(tx).await.map(drop)
}

async fn select(conn: &mut Conn, newest: i64, rows: u32) -> Result<Vec<Stored>> {
    let query =
        select_promotions!("PRIMARY", "WHERE id <= ? ORDER BY id DESC LIMIT ?", newest, rows);
    Ok(query.fetch_all(conn).await?)
}
