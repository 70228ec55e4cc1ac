//! The sales report: sales and refunds, each dated by when Makegood recorded it. The report comes
//! in two forms, as daily totals and as individual rows.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use chrono_tz::Tz;
use makegood_core::{
    Result,
    db::Conn,
    time::{DateTime, Period},
};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    bookings::{Booking, BookingKind},
    calendar::{Calendar, Days, day_of},
    part::{Listing, Part},
    sold::{self, Sold},
};
use crate::{Channel, ChargeId, Currency, Gateway, MemberId, Price, ProductId, errors};

const REPORT: &str = "sales";
const MAX_LINES: usize = 20_000;

// This is stored as JSON, so fields can be added but never renamed.
/// One day's sales for a gateway and a currency.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SalesLine {
    pub day: NaiveDate,
    pub gateway: Gateway,
    /// Where an `EXTERNAL` payment (one that your server reported) was made. Null for the other
    /// gateways.
    pub channel: Option<Channel>,
    pub currency: Currency,
    pub test: bool,
    /// True if the amounts are list prices, because the store has not given the real amounts.
    pub list_price: bool,
    pub charges: i64,
    pub sales: Decimal,
    /// The amount refunded, less any refunds that were reversed.
    pub refunds: Decimal,
    pub corrections: Decimal,
    /// `sales - refunds + corrections`
    pub net: Decimal,
    #[serde(flatten)]
    pub basis: AmountBasis,
}

/// Whether the provider's amounts can be used for accounting. This depends only on the provider.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AmountBasis {
    /// Whether the store gives these amounts only as an indication, and not for accounting.
    pub indicative: bool,
    /// If `indicative` is true, where to find the amounts to use for accounting.
    pub source_of_record: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SalesRow {
    /// The row's id. Sorting by it gives the order in which the rows were booked.
    pub id: String,
    pub day: NaiveDate,
    pub booked_at: DateTime,
    pub kind: BookingKind,
    pub gateway: Gateway,
    /// Where an `EXTERNAL` payment (one that your server reported) was made. Null for the other
    /// gateways.
    pub channel: Option<Channel>,
    /// The amount, which is negative for a refund.
    pub amount: Decimal,
    pub currency: Currency,
    pub test: bool,
    pub list_price: bool,
    /// When the provider says that the payment was made.
    pub paid_at: Option<DateTime>,
    /// The receipt id, transaction id, purchase token, or the `externalId` that your server
    /// reported.
    pub provider_id: String,
    /// Google Play's order id. For a gateway such as Stripe, the id of the charge in Makegood.
    pub order_id: Option<String>,
    pub charge_id: ChargeId,
    pub member_id: MemberId,
    pub product_id: ProductId,
    #[serde(flatten)]
    pub basis: AmountBasis,
}

/// The sales report, summed by day. It is not paginated.
pub async fn by_day(calendar: &Calendar, days: Days) -> Result<Listing<SalesLine>> {
    let (heading, mut items) = (calendar.heading(days)?, Vec::new());
    for day in calendar.each(days)? {
        items.extend(of_day(calendar, day).await?);
        if items.len() > MAX_LINES {
            return Err(errors::too_many_lines(MAX_LINES));
        }
    }
    Ok(Listing { heading, items, next_cursor: None })
}

pub async fn rows(calendar: &Calendar, days: Days, part: &Part) -> Result<Listing<SalesRow>> {
    let (heading, mut period) = (calendar.heading(days)?, calendar.period(days)?);
    let (after, most, zone) = (part.after(), part.limit()? as usize, calendar.zone);
    part.resume::<String>(&mut period)?;
    let read = calendar.db.snapshot(async |conn| read_rows(conn, period, zone, after, most).await);
    part.listing(heading, read.await?, |row| row.id.to_string())
}

pub(super) async fn of_day(calendar: &Calendar, day: NaiveDate) -> Result<Vec<SalesLine>> {
    let (period, zone) = (calendar.period_of(day)?, calendar.zone);
    let add_up = calendar.db.snapshot(async |conn| add_up(conn, period, zone).await);
    let mut lines: Vec<SalesLine> = calendar.figures(REPORT, day, add_up).await?;
    // Fill in `basis` on every read, because older stored days lack it.
    for line in &mut lines {
        line.basis = AmountBasis::of(line.gateway);
    }
    Ok(lines)
}

async fn add_up(conn: &mut Conn, mut left: Period, zone: Tz) -> Result<Vec<SalesLine>> {
    let mut lines = BTreeMap::new();
    while let Some((stretch, all)) = sold::next(conn, &mut left, None).await? {
        for row in all.iter().flat_map(|sold| SalesRow::of(sold, stretch, zone)) {
            let source = (row.gateway.as_str(), row.channel.clone());
            let key = (row.test, source, row.currency.clone(), row.list_price);
            lines.entry(key).or_insert_with(|| SalesLine::empty(&row)).add(&row);
        }
    }
    Ok(lines.into_values().collect())
}

/// Reads the rows after the cursor `after`. If more than `most` exist, it returns more than `most`,
/// so that the caller can tell that another page follows.
async fn read_rows(
    conn: &mut Conn,
    mut left: Period,
    zone: Tz,
    after: &str,
    most: usize,
) -> Result<Vec<SalesRow>> {
    let mut rows = Vec::new();
    while rows.len() <= most
        && let Some((stretch, all)) = sold::next(conn, &mut left, None).await?
    {
        let booked = all.iter().flat_map(|sold| SalesRow::of(sold, stretch, zone));
        rows.extend(booked.filter(|row| *row.id > *after));
    }
    rows.sort_unstable_by(|one, other| one.id.cmp(&other.id));
    Ok(rows)
}

impl AmountBasis {
    fn of(gateway: Gateway) -> Self {
        let source_of_record = gateway.capabilities().source_of_record.map(String::from);
        Self { indicative: source_of_record.is_some(), source_of_record }
    }
}

impl SalesRow {
    fn of(sold: &Sold, within: Period, zone: Tz) -> impl Iterator<Item = Self> {
        let bookings = sold.history.bookings(zone).into_iter().enumerate();
        let row = move |(place, Booking { at, kind, price, is_list_price })| Self {
            id: format!("{:016}_{}_{place:04}", at.timestamp_micros(), sold.charge_id),
            day: day_of(at, zone),
            booked_at: at,
            kind,
            gateway: sold.gateway,
            channel: sold.channel.clone(),
            amount: price.amount,
            currency: price.currency,
            test: sold.is_test,
            list_price: is_list_price,
            paid_at: sold.paid_at,
            provider_id: sold.provider_id.clone(),
            order_id: sold.order_id.clone(),
            charge_id: sold.charge_id.clone(),
            member_id: sold.member_id.clone(),
            product_id: sold.product_id.clone(),
            basis: AmountBasis::of(sold.gateway),
        };
        bookings.filter(move |(_, it)| (within.start..within.end).contains(&it.at)).map(row)
    }
}

impl SalesLine {
    fn empty(row: &SalesRow) -> Self {
        let SalesRow { day, gateway, test, list_price, .. } = *row;
        let [sales, refunds, corrections, net] =
            [Price::new(0.into(), row.currency.clone()).amount; 4];
        let currency = row.currency.clone();
        Self {
            day,
            gateway,
            channel: row.channel.clone(),
            currency,
            test,
            list_price,
            charges: 0,
            sales,
            refunds,
            corrections,
            net,
            basis: AmountBasis::of(gateway),
        }
    }

    fn add(&mut self, row: &SalesRow) {
        let (figure, change) = match row.kind {
            BookingKind::Sale => (&mut self.sales, row.amount),
            BookingKind::Refund | BookingKind::RefundReversal => (&mut self.refunds, -row.amount),
            BookingKind::Correction => (&mut self.corrections, row.amount),
        };
        let money = |amount| Price::new(amount, row.currency.clone()).amount;
        (*figure, self.net) = (money(*figure + change), money(self.net + row.amount));
        self.charges += i64::from(row.kind == BookingKind::Sale);
    }
}
