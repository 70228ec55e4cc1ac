//! The payees report: what each payee is owed for the cans that members spent on them in a period.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use makegood_core::{Result, db::Conn, time::Period};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    calendar::{Calendar, Days},
    part::{Listing, Part},
};
use crate::{Account, Amounts, Channel, Currency, Gateway, Price};

pub(super) const REPORT: &str = "payee_bookings";

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct PayeeFilter {
    pub payee_id: Option<String>,
    /// Counts only the spends of this category.
    pub category: Option<String>,
    /// Counts only the cans that came from this gateway's top-ups.
    #[param(inline)]
    pub gateway: Option<Gateway>,
    /// Counts only the cans that came from this channel's reported payments.
    #[param(value_type = Option<String>)]
    pub channel: Option<Channel>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Payee {
    pub payee_id: String,
    /// The paid cans given, before refunds.
    pub paid_cans: i64,
    pub bonus_cans: i64,
    /// Those of the paid cans that have no known value.
    pub unvalued_cans: i64,
    /// Those of the paid cans that came from test payments.
    pub test_cans: i64,
    /// The paid cans after refunds, without those of test payments.
    pub net_paid_cans: i64,
    /// The money kept for the paid cans, after refunds. Every payee has each currency of the report.
    #[schema(value_type = BTreeMap<String, String>)]
    pub value: Amounts,
    /// The money paid for the paid cans, before refunds.
    #[schema(value_type = BTreeMap<String, String>)]
    pub gross_value: Amounts,
    /// The part of `value` that is a list price, because the store has not given the real amount.
    #[schema(value_type = BTreeMap<String, String>)]
    pub list_price_value: Amounts,
}

/// The total of a day's bookings that share a payee, category, gateway and so on. It is stored as
/// JSON, with short field names because a day can have many thousands.
#[derive(Serialize, Deserialize)]
pub(super) struct Sum {
    #[serde(rename = "p")]
    payee_id: String,
    #[serde(rename = "k")]
    category: Option<String>,
    #[serde(rename = "g")]
    gateway: Option<Gateway>,
    #[serde(rename = "h", default, skip_serializing_if = "Option::is_none")]
    channel: Option<Channel>,
    #[serde(rename = "a")]
    account: Account,
    #[serde(rename = "t")]
    is_test: bool,
    #[serde(rename = "r")]
    is_repriced: bool,
    #[serde(rename = "gc")]
    gross_cans: i64,
    #[serde(rename = "c")]
    cans: i64,
    #[serde(rename = "u")]
    currency: Option<Currency>,
    #[serde(rename = "gv")]
    gross_amount: Decimal,
    #[serde(rename = "v")]
    amount: Decimal,
}

pub async fn report(
    calendar: &Calendar,
    days: Days,
    filter: &PayeeFilter,
    part: &Part,
) -> Result<Listing<Payee>> {
    let (heading, most) = (calendar.heading(days)?, part.limit()? as usize);
    let (mut payees, mut currencies) = (BTreeMap::<String, Payee>::new(), BTreeSet::new());
    for day in calendar.each(days)? {
        for sum in of_day(calendar, day).await?.into_iter().filter(|sum| filter.admits(sum)) {
            currencies.extend(sum.currency.clone());
            if *sum.payee_id > *part.after() {
                payees.entry(sum.payee_id.clone()).or_default().add(sum);
            }
            if payees.len() > most + 1 {
                payees.pop_last();
            }
        }
    }
    let in_each_currency = |amounts: Amounts| {
        let amount = |currency: &Currency| {
            let amount = amounts.get(currency).copied().unwrap_or_default();
            (currency.clone(), Price::new(amount, currency.clone()).amount)
        };
        currencies.iter().map(amount).collect()
    };
    let items = Vec::from_iter(payees.into_iter().map(|(payee_id, payee)| Payee {
        payee_id,
        value: in_each_currency(payee.value),
        gross_value: in_each_currency(payee.gross_value),
        list_price_value: in_each_currency(payee.list_price_value),
        ..payee
    }));
    part.listing(heading, items, |payee| payee.payee_id.to_string())
}

pub(super) async fn of_day(calendar: &Calendar, day: NaiveDate) -> Result<Vec<Sum>> {
    let period = calendar.period(Days { from: day, to: day })?;
    calendar.figures(REPORT, day, calendar.db.read(async |conn| add_up(conn, period).await)).await
}

/// True if the cans are valued at the product's list price, because the gateway's purchases carry
/// no amount and the cans have not been repriced since.
pub(super) fn is_list_price(gateway: Option<Gateway>, is_repriced: bool) -> bool {
    gateway.is_some_and(|it| it.capabilities().omits_amounts) && !is_repriced
}

async fn add_up(conn: &mut Conn, Period { start, end }: Period) -> Result<Vec<Sum>> {
    let query = sqlx::query_as!(
        Sum,
        "SELECT payee_id, category, gateway AS `gateway?: _`, channel AS `channel?: _`,
                account AS `account: _`,
                booking.is_test AS `is_test: _`, is_repriced AS `is_repriced: _`,
                booking.currency AS `currency: _`, CAST(SUM(gross_cans) AS SIGNED) AS `gross_cans!`,
                CAST(SUM(booking.cans) AS SIGNED) AS `cans!`,
                IFNULL(SUM(gross_amount), 0) AS `gross_amount!`,
                IFNULL(SUM(booking.amount), 0) AS `amount!`
         FROM payee_booking AS booking FORCE INDEX (by_created_at)
         LEFT JOIN charge ON charge.id = charge_id
         WHERE booking.created_at >= ? AND booking.created_at < ?
         GROUP BY payee_id, category, gateway, channel, account, booking.is_test, is_repriced,
                  booking.currency",
        start,
        end
    );
    Ok(query.fetch_all(conn).await?)
}

impl PayeeFilter {
    fn admits(&self, sum: &Sum) -> bool {
        self.payee_id.as_ref().is_none_or(|id| *id == sum.payee_id)
            && (self.category.is_none() || self.category == sum.category)
            && (self.gateway.is_none() || self.gateway == sum.gateway)
            && (self.channel.is_none() || self.channel == sum.channel)
    }
}

impl Payee {
    fn add(&mut self, sum: Sum) {
        if sum.account == Account::Bonus {
            self.bonus_cans += sum.gross_cans;
            return;
        }
        self.paid_cans += sum.gross_cans;
        if sum.is_test {
            self.test_cans += sum.gross_cans;
            return;
        }
        self.net_paid_cans += sum.cans;
        let Some(currency) = sum.currency else {
            self.unvalued_cans += sum.gross_cans;
            return;
        };
        if is_list_price(sum.gateway, sum.is_repriced) {
            *self.list_price_value.entry(currency.clone()).or_default() += sum.amount;
        }
        *self.gross_value.entry(currency.clone()).or_default() += sum.gross_amount;
        *self.value.entry(currency).or_default() += sum.amount;
    }
}
