//! The payees report: what each payee is owed for the cans that members spent on them in a period.
//!
//! A finished day's sums are stored separately for each payee, so one page (a [`Part`]) of the
//! report reads only the payees on that page.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chrono::NaiveDate;
use makegood_core::{Result, db::Conn, time::Period};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    calendar::{Calendar, Days, ITEMS_AT_ONCE, Items},
    part::{Listing, Part},
};
use crate::{Account, Amounts, Channel, Currency, Gateway, Price};

/// The name under which this report's days are stored. It is not `payees`, because a database may
/// hold an older release's figures, in another format, under that name.
const REPORT: &str = "payee_sums";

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
    /// Counts only the cans bought with `EXTERNAL` payments (those that your server reported) from
    /// this sales channel.
    #[param(value_type = Option<String>)]
    pub channel: Option<Channel>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Payee {
    pub payee_id: String,
    /// The paid cans that members spent on this payee, before refunds.
    pub paid_cans: i64,
    pub bonus_cans: i64,
    /// How many of `paidCans` have no known value.
    pub unvalued_cans: i64,
    /// How many of `paidCans` came from test payments.
    pub test_cans: i64,
    /// `paidCans`, less refunded cans and cans from test payments.
    pub net_paid_cans: i64,
    /// What members paid for the paid cans, less refunds, by currency. Every currency in the report
    /// is listed, with zero if this payee has nothing in it.
    #[schema(value_type = BTreeMap<String, String>)]
    pub value: Amounts,
    /// The money paid for the paid cans, before refunds.
    #[schema(value_type = BTreeMap<String, String>)]
    pub gross_value: Amounts,
    /// The part of `value` that is a list price, because the store has not given the real amount.
    #[schema(value_type = BTreeMap<String, String>)]
    pub list_price_value: Amounts,
}

/// The total of a day's `payee_booking` rows that share a payee, category, gateway and so on. It is
/// stored as JSON, with short field names because a day can have many thousands of sums.
#[derive(Serialize, Deserialize)]
struct Sum {
    /// Left out of the JSON, because the sums are stored under the payee's id.
    #[serde(skip)]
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

/// A combination of category, gateway, channel and currency that occurs in a day's `payee_booking`
/// rows. These are stored with each day, so that one page can list the report's currencies without
/// reading every payee.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Source {
    category: Option<String>,
    gateway: Option<Gateway>,
    channel: Option<Channel>,
    currency: Option<Currency>,
}

/// The running totals for one page of the report, to which each day is added in turn.
struct Totals<'a> {
    filter: &'a PayeeFilter,
    /// The page's cursor: only payees with a greater id are kept.
    after: &'a str,
    /// How many payees to keep: one more than the limit, to tell whether another page follows.
    most: usize,
    /// The first `most` payees after the cursor, among those seen so far.
    payees: BTreeMap<String, Payee>,
    currencies: BTreeSet<Currency>,
}

pub async fn report(
    calendar: &Calendar,
    days: Days,
    filter: &PayeeFilter,
    part: &Part,
) -> Result<Listing<Payee>> {
    let (heading, most) = (calendar.heading(days)?, part.limit()? as usize + 1);
    let (payees, currencies) = Default::default();
    let mut totals = Totals { filter, after: part.after(), most, payees, currencies };
    for day in calendar.each(days)? {
        if calendar.is_final(day) {
            totals.add_stored(calendar, day).await?;
        } else {
            for (payee_id, sums) in add_up(calendar, day).await? {
                totals.add(&payee_id, sums);
            }
        }
    }
    part.listing(heading, totals.finish(), |payee| payee.payee_id.to_string())
}

/// Returns a finished day's [`Source`]s. If the day is not stored yet, it is added up and stored.
pub(super) async fn of_day(calendar: &Calendar, day: NaiveDate) -> Result<HashSet<Source>> {
    let add_up = async {
        let payees = add_up(calendar, day).await?;
        Ok((payees.values().flatten().map(Sum::source).collect(), payees))
    };
    calendar.figures_with_items(REPORT, day, add_up).await
}

/// True if the cans are valued at the product's list price, because the provider's purchases carry
/// no amount and the real amount has not arrived yet.
pub(super) fn is_list_price(gateway: Option<Gateway>, is_repriced: bool) -> bool {
    gateway.is_some_and(|it| it.capabilities().omits_amounts) && !is_repriced
}

async fn add_up(calendar: &Calendar, day: NaiveDate) -> Result<Items<Vec<Sum>>> {
    let (period, mut payees) = (calendar.period_of(day)?, Items::<Vec<Sum>>::new());
    for sum in calendar.db.read(async |conn| select(conn, period).await).await? {
        payees.entry(sum.payee_id.clone()).or_default().push(sum);
    }
    Ok(payees)
}

async fn select(conn: &mut Conn, Period { start, end }: Period) -> Result<Vec<Sum>> {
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

impl Totals<'_> {
    async fn add_stored(&mut self, calendar: &Calendar, day: NaiveDate) -> Result<()> {
        let mut sources = of_day(calendar, day).await?;
        sources.retain(|source| self.filter.admits(source));
        if sources.is_empty() {
            return Ok(());
        }
        match self.filter.payee_id.as_deref() {
            // An empty id matches no payee. Do not look it up, because the day's list of `Source`s
            // is stored under that key.
            Some("") => {}
            Some(id) => self.add(id, calendar.item(REPORT, day, id).await?.unwrap_or_default()),
            None => {
                self.currencies.extend(sources.into_iter().filter_map(|source| source.currency));
                self.add_stored_payees(calendar, day).await?;
            }
        }
        Ok(())
    }

    /// Reads the day's payees from the cursor on, and stops at the last payee that fits on the
    /// page.
    async fn add_stored_payees(&mut self, calendar: &Calendar, day: NaiveDate) -> Result<()> {
        let mut after = self.after.to_owned();
        loop {
            let last = self.payees.keys().next_back().filter(|_| self.payees.len() == self.most);
            let payees = calendar.items(REPORT, day, &after, last.map(String::as_str)).await?;
            let is_done = payees.len() < ITEMS_AT_ONCE;
            for (payee_id, sums) in payees {
                self.add(&payee_id, sums);
                after = payee_id;
            }
            if is_done {
                return Ok(());
            }
        }
    }

    fn add(&mut self, payee_id: &str, sums: Vec<Sum>) {
        if self.filter.payee_id.as_ref().is_some_and(|id| id != payee_id) {
            return;
        }
        for sum in sums.into_iter().filter(|sum| self.filter.admits(&sum.source())) {
            self.currencies.extend(sum.currency.clone());
            if payee_id > self.after {
                self.payees.entry(payee_id.into()).or_default().add(sum);
            }
        }
        if self.payees.len() > self.most {
            self.payees.pop_last();
        }
    }

    fn finish(self) -> Vec<Payee> {
        let in_each_currency = |amounts: Amounts| {
            let amount = |currency: &Currency| {
                let amount = amounts.get(currency).copied().unwrap_or_default();
                (currency.clone(), Price::new(amount, currency.clone()).amount)
            };
            self.currencies.iter().map(amount).collect()
        };
        let payees = self.payees.into_iter().map(|(payee_id, payee)| Payee {
            payee_id,
            value: in_each_currency(payee.value),
            gross_value: in_each_currency(payee.gross_value),
            list_price_value: in_each_currency(payee.list_price_value),
            ..payee
        });
        payees.collect()
    }
}

impl Sum {
    fn source(&self) -> Source {
        Source {
            category: self.category.clone(),
            gateway: self.gateway,
            channel: self.channel.clone(),
            currency: self.currency.clone(),
        }
    }
}

impl PayeeFilter {
    fn admits(&self, source: &Source) -> bool {
        (self.category.is_none() || self.category == source.category)
            && (self.gateway.is_none() || self.gateway == source.gateway)
            && (self.channel.is_none() || self.channel == source.channel)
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
