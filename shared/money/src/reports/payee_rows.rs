//! The detail rows of the payees report. Each row is one change in what a spend is worth to its
//! payee, and names the charge that paid for the cans.

use chrono::NaiveDate;
use chrono_tz::Tz;
use makegood_core::{
    Db, Result,
    db::Conn,
    page::{self, Page, Paging},
    time::{DateTime, Period},
};
use rust_decimal::Decimal;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    calendar::{Calendar, Days, day_of},
    part::{Listing, Part},
    payees::{PayeeFilter, is_list_price},
};
use crate::{
    Account, Channel, ChargeId, Currency, Gateway, MemberId, Price, wallet::payee::PayeeBookingKind,
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PayeeRow {
    /// The row's id. Sorting by it gives the order in which the rows were booked.
    pub id: String,
    pub day: NaiveDate,
    pub booked_at: DateTime,
    pub kind: PayeeBookingKind,
    pub payee_id: String,
    pub category: Option<String>,
    pub member_id: MemberId,
    pub spend_id: i64,
    /// The charge that the cans came from. Null for other cans, such as a grant's.
    pub charge_id: Option<ChargeId>,
    pub gateway: Option<Gateway>,
    /// Where an `EXTERNAL` payment (one that your server reported) was made.
    pub channel: Option<Channel>,
    pub account: Account,
    /// The change in the payee's cans. It is negative when cans are taken back, as by a refund.
    pub cans: i64,
    /// The change in the money that those cans are worth. Null if they have no known value.
    pub value: Option<Decimal>,
    /// Like `value`, but ignoring refunds.
    pub gross_value: Option<Decimal>,
    pub currency: Option<Currency>,
    pub test: bool,
    /// Whether the value is a list price, because the store has not given the real amount.
    pub list_price: bool,
}

struct Stored {
    id: i64,
    created_at: DateTime,
    kind: PayeeBookingKind,
    payee_id: String,
    category: Option<String>,
    member_id: MemberId,
    spend_id: i64,
    charge_id: Option<ChargeId>,
    gateway: Option<Gateway>,
    channel: Option<Channel>,
    account: Account,
    cans: i64,
    amount: Option<Decimal>,
    gross_amount: Option<Decimal>,
    currency: Option<Currency>,
    is_test: bool,
    is_repriced: bool,
}

/// Selects [`Stored`] rows. The arguments are the statement from `FROM` on, and its parameters.
macro_rules! select_bookings {
    ($rest:tt, $($argument:expr),+) => {
        sqlx::query_as!(
            Stored,
            "SELECT b.id, b.created_at, kind AS `kind: _`, payee_id, category,
                    b.member_id AS `member_id: _`, spend_id, charge_id AS `charge_id: _`,
                    gateway AS `gateway?: _`, channel AS `channel?: _`,
                    account AS `account: _`, b.cans, b.amount, gross_amount,
                    b.currency AS `currency: _`, b.is_test AS `is_test: _`,
                    is_repriced AS `is_repriced: _` " + $rest,
            $($argument),+
        )
    };
}

pub async fn report(
    calendar: &Calendar,
    days: Days,
    filter: &PayeeFilter,
    part: &Part,
) -> Result<Listing<PayeeRow>> {
    let (heading, mut period) = (calendar.heading(days)?, calendar.period(days)?);
    let (rows, after) = (u64::from(part.limit()?) + 1, part.resume(&mut period)?.unwrap_or(0));
    let stored = calendar.db.read(async |conn| select(conn, filter, period, after, rows).await);
    let items = Vec::from_iter(stored.await?.into_iter().map(|it| it.shown(calendar.zone)));
    part.listing(heading, items, |row| row.id.to_string())
}

/// Lists the rows for one member's spends, newest spend first.
pub async fn of_member(
    db: &Db,
    zone: Tz,
    member_id: &MemberId,
    paging: &Paging,
) -> Result<Page<PayeeRow>> {
    let before = paging.cursor.as_deref().map(page::parse_pair).transpose()?;
    let (spend_id, id) = before.unwrap_or((i64::MAX, i64::MAX));
    let stored = db.read(async |conn| {
        let query = select_bookings!(
            "FROM payee_booking AS b FORCE INDEX (by_member) LEFT JOIN charge ON charge.id = charge_id
             WHERE b.member_id = ? AND spend_id <= ? AND (spend_id, b.id) < (?, ?)
             ORDER BY spend_id DESC, b.id DESC LIMIT ?",
            member_id,
            spend_id,
            spend_id,
            id,
            paging.rows()?
        );
        Ok(query.fetch_all(conn).await?)
    });
    let Page { items, next_cursor } =
        paging.page(stored.await?, |row| format!("{}_{}", row.spend_id, row.id));
    Ok(Page { items: items.into_iter().map(|it| it.shown(zone)).collect(), next_cursor })
}

/// Reads the next rows. When resuming, `start` and `after` are the last row's time and id.
async fn select(
    conn: &mut Conn,
    PayeeFilter { payee_id, category, gateway, channel }: &PayeeFilter,
    Period { start, end }: Period,
    after: i64,
    rows: u64,
) -> Result<Vec<Stored>> {
    let query = select_bookings!(
        "FROM payee_booking AS b FORCE INDEX (by_created_at, by_payee)
         LEFT JOIN charge ON charge.id = charge_id
         WHERE b.created_at >= ? AND b.created_at < ? AND (b.created_at > ? OR b.id > ?)
           AND (? IS NULL OR payee_id = ?) AND (? IS NULL OR category = ?)
           AND (? IS NULL OR IFNULL(gateway, '') = ?) AND (? IS NULL OR IFNULL(channel, '') = ?)
         ORDER BY b.created_at, b.id LIMIT ?",
        start,
        end,
        start,
        after,
        payee_id,
        payee_id,
        category,
        category,
        gateway,
        gateway,
        channel,
        channel,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

impl Stored {
    fn shown(self, zone: Tz) -> PayeeRow {
        let money =
            |amount: Option<Decimal>| Some(Price::new(amount?, self.currency.clone()?).amount);
        PayeeRow {
            id: format!("{:016}_{:019}", self.created_at.timestamp_micros(), self.id),
            day: day_of(self.created_at, zone),
            booked_at: self.created_at,
            value: money(self.amount),
            gross_value: money(self.gross_amount),
            list_price: self.amount.is_some() && is_list_price(self.gateway, self.is_repriced),
            kind: self.kind,
            payee_id: self.payee_id,
            category: self.category,
            member_id: self.member_id,
            spend_id: self.spend_id,
            charge_id: self.charge_id,
            gateway: self.gateway,
            channel: self.channel,
            account: self.account,
            cans: self.cans,
            currency: self.currency,
            test: self.is_test,
        }
    }
}
