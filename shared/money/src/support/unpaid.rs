//! Lists the unpaid charges of all members.

use chrono::{NaiveDate, TimeDelta};
use chrono_tz::Tz;
use makegood_core::{
    Db, Result,
    page::{Page, Paging},
    time::{DateTime, Period},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    ChargeId, Currency, Gateway, MemberId, Price, ProductId, charge::Charge, unapplied::Cause,
};

/// A charge's id contains a timestamp, which differs from `created_at` by at most this much. One
/// request sets both, so the margin only has to cover that request's duration and the difference
/// between the function's clock and MySQL's.
const ID_TIME_MARGIN: TimeDelta = TimeDelta::hours(1);

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UnpaidFilter {
    #[param(inline)]
    pub gateway: Option<Gateway>,
    /// Lists only the charges that were started on or after this day.
    pub from: Option<NaiveDate>,
    /// Lists only the charges that were started on or before this day.
    pub to: Option<NaiveDate>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnpaidCharge {
    #[serde(flatten)]
    pub charge: Charge,
    /// When the provider first reported a failed payment for this charge.
    pub failed_at: Option<DateTime>,
    /// If a payment for this charge is among the unapplied payments, the reason why it was not
    /// credited.
    pub unapplied_cause: Option<Cause>,
}

/// Lists unpaid charges, newest first.
pub async fn list(
    db: &Db,
    zone: Tz,
    filter: &UnpaidFilter,
    paging: &Paging,
) -> Result<Page<UnpaidCharge>> {
    let Period { start, end } = Period::of_days(filter.from, filter.to, zone)?;
    let (before, rows) = (paging.position::<ChargeId>()?, paging.rows()?);
    // No index orders unpaid charges by `created_at`. A charge's id starts with its creation time,
    // so turn the days into a range of ids, which an index can search.
    let first_id = filter.from.map(|_| id_prefix(start - ID_TIME_MARGIN));
    let last_id = filter.to.map(|_| id_prefix(end + ID_TIME_MARGIN));
    let found = db.read(async |conn| {
        let query = sqlx::query!(
            "SELECT id AS `id: ChargeId`, member_id AS `member_id: MemberId`,
                    product_id AS `product_id: ProductId`, gateway AS `gateway: Gateway`, cans, amount,
                    currency AS `currency: Currency`, created_at, failed_at,
                    (SELECT cause FROM unapplied_payment AS item FORCE INDEX (by_charge)
                     WHERE charge_id = charge.id ORDER BY item.id DESC LIMIT 1) AS `cause?: Cause`
             FROM charge FORCE INDEX (by_completed_at, by_gateway)
             WHERE completed_at IS NULL AND (? IS NULL OR id < ?) AND (? IS NULL OR gateway = ?)
               AND (? IS NULL OR id > ?) AND (? IS NULL OR id < ?)
               AND created_at >= ? AND created_at < ?
             ORDER BY id DESC LIMIT ?",
            before,
            before,
            filter.gateway,
            filter.gateway,
            first_id,
            first_id,
            last_id,
            last_id,
            start,
            end,
            rows
        );
        let charges = query.map(|row| {
            let price = Price::new(row.amount, row.currency);
            let new = Charge::new(row.member_id, row.product_id, row.gateway, row.cans, price, row.created_at);
            UnpaidCharge { charge: Charge { charge_id: row.id, ..new }, failed_at: row.failed_at, unapplied_cause: row.cause }
        });
        Ok(charges.fetch_all(conn).await?)
    });
    Ok(paging.page(found.await?, |unpaid| unpaid.charge.charge_id.clone()))
}

/// Returns the prefix of the charge ids that are generated at `time`. They are version 7 UUIDs,
/// which start with their time in milliseconds.
fn id_prefix(time: DateTime) -> String {
    let millis = time.timestamp_millis().max(0);
    format!("{:08x}-{:04x}", millis >> 16, millis & 0xffff)
}
