//! Charges. Cans and price are frozen at creation, and `REQUEST` becomes `COMPLETE` once.

use makegood_core::{
    Db, Error, Result,
    db::{Conn, Tx, Write},
    page::{Page, Paging},
    time::{DateTime, EARLIEST, Period},
    words,
};
use makegood_providers::{Order, payment::PaymentKey};
use rust_decimal::Decimal;
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{
    Amounts, BonusJobStatus, Channel, ChargeId, Currency, Gateway, MemberId, Price, ProductId,
};
use crate::{errors, member};

words! {
    pub enum ChargeStatus {
        Request = "REQUEST",
        Complete = "COMPLETE",
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    pub charge_id: ChargeId,
    pub member_id: MemberId,
    pub product_id: ProductId,
    pub gateway: Gateway,
    /// Where an `EXTERNAL` payment was made. Null for the other gateways.
    pub channel: Option<Channel>,
    pub status: ChargeStatus,
    pub cans: i64,
    #[serde(flatten)]
    pub price: Price,
    pub bonus: Option<ChargeBonus>,
    /// The cans that refunds took back, not counting the bonus.
    pub refunded_cans: i64,
    /// Whether a test payment completed it.
    pub test: bool,
    pub created_at: DateTime,
    pub paid_at: Option<DateTime>,
    #[serde(skip)]
    pub(super) payment_key: Option<PaymentKey>,
    /// True if Makegood created this charge itself, for a payment that came without one.
    #[serde(skip)]
    pub(super) implicit: bool,
    /// True if a store purchase named no charge, and Makegood matched it to this one.
    #[serde(skip)]
    pub(super) inferred: bool,
    #[serde(skip)]
    pub(super) completed_at: Option<DateTime>,
    /// The id of the checkout session that the provider opened for this charge, if any.
    #[serde(skip)]
    pub(super) session_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ChargeBonus {
    pub cans: i64,
    pub status: BonusJobStatus,
}

/// A member's paid or unpaid charges for one product in one currency.
pub(super) struct ChargeGroup {
    pub is_paid: bool,
    pub currency: Currency,
    pub amount: Decimal,
    /// How many units of the product these charges add up to.
    pub units: Decimal,
    /// The product's prices now.
    pub prices: Json<Amounts>,
    pub last_started_at: DateTime,
}

/// What is known about the buyer of an Apple or Google purchase, for matching it to a charge.
#[derive(Default)]
pub(super) struct StoreBuyer {
    /// The buyer's newest unpaid charge for the product at that store.
    pub started: Option<Charge>,
    /// When the buyer started their newest charge for the product, paid or not. `None` unless that
    /// charge is newer than the one in `started`, or `started` is `None`.
    pub newer_started_at: Option<DateTime>,
    /// When the buyer's balance was exported from the earlier system, if it was imported.
    pub imported_as_of: Option<DateTime>,
}

/// Returns the member's own charge. Another member's charge is reported as unknown.
pub async fn get_own(db: &Db, member_id: &MemberId, id: &ChargeId) -> Result<Charge> {
    let charge = get(db, id).await?;
    if is_own(db, member_id, &charge).await? { Ok(charge) } else { Err(unknown(id)) }
}

/// True if the charge belongs to this member, counting merged ids as the same member.
pub(super) async fn is_own(db: &Db, member_id: &MemberId, charge: &Charge) -> Result<bool> {
    let buyer = &charge.member_id;
    Ok(buyer == member_id
        || db.read(async |conn| member::is_same(conn, member_id, buyer).await).await?)
}

pub async fn get(db: &Db, id: &ChargeId) -> Result<Charge> {
    db.read(async |conn| find(conn, id).await).await?.ok_or_else(|| unknown(id))
}

pub async fn list(db: &Db, member_id: &MemberId, paging: &Paging) -> Result<Page<Charge>> {
    let (before, rows) = (paging.position()?, paging.rows()?);
    let filter =
        Filter { member_id: Some(member_id), before: before.as_ref(), ..Filter::default() };
    let charges = db.read(async |conn| select(conn, filter, rows).await).await?;
    Ok(paging.page(charges, |charge| charge.charge_id.clone()))
}

pub(super) async fn find(conn: &mut Conn, id: &ChargeId) -> Result<Option<Charge>> {
    Ok(select(conn, Filter { id: Some(id), ..Filter::default() }, 1).await?.pop())
}

/// Finds the charge whose id a provider returned as its order id. Other text gives `None`.
pub(super) async fn for_order(conn: &mut Conn, order_id: &str) -> Result<Option<Charge>> {
    match order_id.parse() {
        Ok(id) => find(conn, &id).await,
        Err(_) => Ok(None),
    }
}

pub(super) async fn paid_by(conn: &mut Conn, key: &PaymentKey) -> Result<Option<Charge>> {
    Ok(select(conn, Filter { payment_key: Some(key), ..Filter::default() }, 1).await?.pop())
}

/// Reads the buyer's charges for this product that were started in `period`. The same statement
/// reads the time of their imported balance, to save a round trip.
pub(super) async fn store_buyer(
    conn: &mut Conn,
    member_id: &MemberId,
    gateway: Gateway,
    product_id: &str,
    period: Period,
) -> Result<StoreBuyer> {
    let query = sqlx::query!(
        "SELECT c.id AS `id?: ChargeId`, c.product_id AS `product_id?: ProductId`, c.cans AS `cans?`,
                c.amount AS `amount?`, c.currency AS `currency?: Currency`,
                c.created_at AS `created_at?`,
                (SELECT MAX(created_at) FROM charge FORCE INDEX (by_member)
                 WHERE member_id = ? AND gateway = ? AND product_id = ? AND NOT implicit
                   AND created_at >= ? AND created_at < ?) AS `newest_at?: DateTime`,
                (SELECT MAX(as_of) FROM member AS own FORCE INDEX (PRIMARY, by_merged_into)
                 STRAIGHT_JOIN member_import ON member_id = own.id
                 WHERE own.id = ? OR own.merged_into = ?)
                  AS `imported_as_of?: DateTime`
         FROM member LEFT JOIN charge AS c FORCE INDEX (by_member)
           ON c.member_id = member.id AND c.gateway = ? AND c.product_id = ? AND c.status = 'REQUEST'
           AND c.created_at >= ? AND c.created_at < ?
         WHERE member.id = ? ORDER BY c.created_at DESC LIMIT 1",
        member_id,
        gateway,
        product_id,
        period.start,
        period.end,
        member_id,
        member_id,
        gateway,
        product_id,
        period.start,
        period.end,
        member_id
    );
    let Some(row) = query.fetch_optional(conn).await? else { return Ok(StoreBuyer::default()) };
    let started = || {
        let (buyer, price) = (member_id.clone(), Price::new(row.amount?, row.currency?));
        let new = Charge::new(buyer, row.product_id?, gateway, row.cans?, price, row.created_at?);
        Some(Charge { charge_id: row.id?, ..new })
    };
    let newer_started_at = row.newest_at.filter(|time| Some(*time) > row.created_at);
    Ok(StoreBuyer { started: started(), newer_started_at, imported_as_of: row.imported_as_of })
}

/// Moves `from`'s charges to `to` in a merge. The caller holds both members' locks. A completed
/// charge keeps its original buyer in `bought_by`, so that past sales reports do not change.
pub(super) async fn reassign(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE charge SET bought_by = IF(status = 'COMPLETE', IFNULL(bought_by, ?), NULL), member_id = ?
         WHERE member_id = ?",
        from,
        to,
        from
    );
    query.write(tx).await.map(drop)
}

/// How many charges the member has started in the last 24 hours, and not paid.
pub(super) async fn unpaid_today(conn: &mut Conn, member_id: &MemberId) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "SELECT COUNT(*) FROM charge FORCE INDEX (by_member)
         WHERE member_id = ? AND status = 'REQUEST' AND created_at > NOW(6) - INTERVAL 1 DAY",
        member_id
    );
    Ok(query.fetch_one(conn).await?)
}

/// Stores the bonuses that a backfill gives to charges. The caller has locked their members.
pub(super) async fn save_late_bonuses(tx: &mut Tx, bonuses: &[(&ChargeId, i64)]) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (
           chosen CHAR(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$[0]',
           bonus BIGINT PATH '$[1]')) AS new
         STRAIGHT_JOIN charge FORCE INDEX (PRIMARY) ON id = chosen
         SET bonus_cans = bonus WHERE bonus_cans = 0",
        serde_json::json!(bonuses).to_string()
    );
    match query.write(tx).await?.rows_affected() == bonuses.len() as u64 {
        true => Ok(()),
        false => Err(Error::internal("a locked member's charge got a bonus meanwhile")),
    }
}

/// Totals the buyer's charges, other than `charge`, that count against their top-up limit. These
/// are the charges completed since `since`, and the unpaid charges started since `unpaid_since`
/// whose payment has not failed. Test payments are left out.
pub(super) async fn counted_beside(
    conn: &mut Conn,
    charge: &Charge,
    since: DateTime,
    unpaid_since: DateTime,
) -> Result<Vec<ChargeGroup>> {
    let query = sqlx::query_as!(
        ChargeGroup,
        "SELECT c.status = 'COMPLETE' AS `is_paid!: bool`, c.currency AS `currency!: Currency`,
                SUM(c.amount) AS `amount!`, SUM(GREATEST(1, ROUND(c.cans / product.cans))) AS `units!`,
                product.prices AS `prices!: Json<Amounts>`,
                MAX(c.created_at) AS `last_started_at!: DateTime`
         FROM charge AS c FORCE INDEX (by_member) STRAIGHT_JOIN product ON product.id = c.product_id
         WHERE c.member_id = ? AND c.id <> ? AND NOT c.is_test
           AND IF(c.status = 'COMPLETE', c.completed_at >= ?, c.created_at > ? AND c.failed_at IS NULL)
         GROUP BY product.id, c.currency, c.status",
        charge.member_id,
        charge.charge_id,
        since,
        unpaid_since
    );
    Ok(query.fetch_all(conn).await?)
}

/// Notes that a payment for an unpaid charge has failed. The charge can still be paid.
pub(super) async fn save_failed(tx: &mut Tx, id: &ChargeId, gateway: Gateway) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE charge SET failed_at = NOW(6)
         WHERE id = ? AND gateway = ? AND status = 'REQUEST' AND failed_at IS NULL",
        id,
        gateway
    );
    query.write(tx).await.map(drop)
}

pub(super) async fn save_session(tx: &mut Tx, id: &ChargeId, session_id: &str) -> Result<()> {
    let query = sqlx::query!("UPDATE charge SET session_id = ? WHERE id = ?", session_id, id);
    query.write(tx).await.map(drop)
}

impl Charge {
    /// A charge that is not stored yet.
    pub(super) fn new(
        member_id: MemberId,
        product_id: ProductId,
        gateway: Gateway,
        cans: i64,
        price: Price,
        now: DateTime,
    ) -> Self {
        Self {
            charge_id: ChargeId::generate(),
            member_id,
            product_id,
            gateway,
            channel: None,
            status: ChargeStatus::Request,
            cans,
            price,
            bonus: None,
            refunded_cans: 0,
            test: false,
            created_at: now,
            paid_at: None,
            payment_key: None,
            implicit: false,
            inferred: false,
            completed_at: None,
            session_id: None,
        }
    }

    /// A charge for a payment that came without one. The caller sets `created_at` before storing it.
    pub(super) fn implicit(
        member_id: MemberId,
        product_id: ProductId,
        gateway: Gateway,
        cans: i64,
        price: Price,
    ) -> Self {
        Self { implicit: true, ..Self::new(member_id, product_id, gateway, cans, price, EARLIEST) }
    }

    /// Returns a new charge with the same member, product, cans and price. It is for a second
    /// payment that names this charge, since a charge can have only one payment.
    pub(super) fn implicit_like(&self) -> Self {
        let Self { member_id, product_id, gateway, cans, price, .. } = self.clone();
        Self::implicit(member_id, product_id, gateway, cans, price)
    }

    /// Gives this charge a new id and marks it as created by Makegood, so that it can be stored as
    /// a separate charge. This is needed when another payment has completed the original.
    pub(super) fn make_implicit(&mut self) {
        (self.charge_id, self.implicit, self.inferred) = (ChargeId::generate(), true, false);
    }

    pub(super) fn order(&self) -> Order {
        let Self { charge_id, product_id, gateway, price, created_at, session_id, .. } =
            self.clone();
        Order { charge_id, product_id, gateway, price, created_at, session_id }
    }

    pub(super) async fn insert(&self, tx: &mut Tx) -> Result<()> {
        sqlx::query!(
            "INSERT INTO charge
               (id, member_id, product_id, gateway, channel, status, cans, amount, currency, implicit,
                created_at)
             VALUES (?, ?, ?, ?, ?, 'REQUEST', ?, ?, ?, ?, ?)",
            self.charge_id,
            self.member_id,
            self.product_id,
            self.gateway,
            self.channel,
            self.cans,
            self.price.amount,
            self.price.currency,
            self.implicit,
            self.created_at
        )
        .write(tx)
        .await?;
        Ok(())
    }

    /// Marks the charge `COMPLETE`. Returns false if another payment has already completed it, or
    /// if an earlier payment for it failed and `allows_failed` is false.
    pub(super) async fn save_completed(
        &self,
        tx: &mut Tx,
        bonus_cans: i64,
        allows_failed: bool,
    ) -> Result<bool> {
        let query = sqlx::query!(
            "UPDATE charge SET status = 'COMPLETE', payment_key = ?, cans = ?, amount = ?,
               currency = ?, is_test = ?, bonus_cans = ?, paid_at = ?, is_inferred = ?,
               completed_at = NOW(6)
             WHERE id = ? AND status = 'REQUEST' AND (failed_at IS NULL OR ?)",
            self.payment_key,
            self.cans,
            self.price.amount,
            self.price.currency,
            self.test,
            bonus_cans,
            self.paid_at,
            self.inferred,
            self.charge_id,
            allows_failed
        );
        Ok(query.write(tx).await?.rows_affected() == 1)
    }

    /// The caller must hold the payment's lock, which protects `refunded_cans`.
    pub(super) async fn save_refunded(&self, tx: &mut Tx) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE charge SET refunded_cans = ? WHERE id = ?",
            self.refunded_cans,
            self.charge_id
        );
        query.write(tx).await.map(drop)
    }
}

#[derive(Clone, Copy, Default)]
struct Filter<'a> {
    id: Option<&'a ChargeId>,
    payment_key: Option<&'a PaymentKey>,
    member_id: Option<&'a MemberId>,
    before: Option<&'a ChargeId>,
}

/// Selects the charges that match `filter`, newest first. A filter that is `None` does not slow the
/// query, because MySQL plans each execution with its parameters' values and drops that condition.
async fn select(conn: &mut Conn, filter: Filter<'_>, rows: u32) -> Result<Vec<Charge>> {
    let Filter { id, payment_key, member_id, before } = filter;
    let query = sqlx::query!(
        "SELECT c.id AS `id: ChargeId`, c.member_id AS `member_id: MemberId`,
                c.product_id AS `product_id: ProductId`, c.gateway AS `gateway: Gateway`,
                c.channel AS `channel: Channel`, c.status AS `status: ChargeStatus`, c.cans, c.amount,
                c.currency AS `currency: Currency`, c.refunded_cans, c.is_test AS `test: bool`,
                c.implicit AS `implicit: bool`, c.payment_key AS `payment_key: PaymentKey`,
                c.is_inferred AS `inferred: bool`, c.completed_at,
                c.session_id AS `session_id: String`,
                c.created_at, c.paid_at, c.bonus_cans, job.status AS `job_status?: BonusJobStatus`
         FROM charge AS c LEFT JOIN charge_event_job AS job ON job.charge_id = c.id
         WHERE (? IS NULL OR c.id = ?) AND (? IS NULL OR c.payment_key = ?)
           AND (? IS NULL OR c.member_id = ?) AND (? IS NULL OR c.id < ?)
         ORDER BY c.id DESC LIMIT ?",
        id,
        id,
        payment_key,
        payment_key,
        member_id,
        member_id,
        before,
        before,
        rows
    );
    let charges = query.map(|row| Charge {
        charge_id: row.id,
        member_id: row.member_id,
        product_id: row.product_id,
        gateway: row.gateway,
        channel: row.channel,
        status: row.status,
        cans: row.cans,
        price: Price::new(row.amount, row.currency),
        bonus: row.job_status.map(|status| ChargeBonus { cans: row.bonus_cans, status }),
        refunded_cans: row.refunded_cans,
        test: row.test,
        created_at: row.created_at,
        paid_at: row.paid_at,
        payment_key: row.payment_key,
        implicit: row.implicit,
        inferred: row.inferred,
        completed_at: row.completed_at,
        session_id: row.session_id,
    });
    Ok(charges.fetch_all(conn).await?)
}

pub(super) fn unknown(id: &ChargeId) -> Error {
    errors::unknown_charge(id)
}
