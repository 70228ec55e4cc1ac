//! The cans report: how many cans members held at the start and end of a period, and what changed.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use makegood_core::{Error, Result};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    calendar::{Calendar, Days, Heading},
    cans_day::{self, BONUS, DEBT, Figure, Figures, PAID, TEST, UNADOPTED, UNVALUED, VALUED},
};
use crate::{Currency, Price};

const REPORT: &str = "cans";

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CansReport {
    #[serde(flatten)]
    pub heading: Heading,
    pub paid: CansStatement,
    pub bonus: CansStatement,
    pub debt: CansStatement,
    pub paid_parts: PaidParts,
    /// What the paid cans that were bought with real money are worth, in each currency.
    pub value: Vec<ValueStatement>,
}

/// A count of cans over the period. `opening` plus the `movements` equals `closing`.
#[derive(Debug, Serialize, ToSchema)]
pub struct CansStatement {
    pub opening: i64,
    /// The change from each kind of ledger entry. One extra kind, `ADOPTION`, counts cans that were
    /// given a lot later, because the release that credited them kept no lots. Kinds that changed
    /// nothing are left out.
    pub movements: BTreeMap<String, i64>,
    pub closing: i64,
}

/// The paid cans, split by where they came from. For `opening`, `closing` and each movement, the
/// four parts add up to the figure in `paid`.
#[derive(Debug, Serialize, ToSchema)]
pub struct PaidParts {
    /// Cans with a known value: bought with real money, or imported with a value.
    pub valued: CansStatement,
    /// Cans with no known value: adjustments, untraceable cans, and imports without a value.
    pub unvalued: CansStatement,
    /// Cans from test payments.
    pub test: CansStatement,
    /// Cans that have no lot yet, because the release that credited them kept no lots.
    pub unadopted: CansStatement,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ValueStatement {
    pub currency: Currency,
    pub opening: Decimal,
    /// The change in value from each kind of movement. `CHARGE` and `CORRECTION` add up to the
    /// money that members paid. `DEBT_PAYMENT` is the value of new cans that went straight to
    /// paying off a debt. `CORRECTION` replaces a list price with the store's real amount, and
    /// `USED_CORRECTION` cancels the part of that change that is for cans already used.
    #[schema(value_type = BTreeMap<String, String>)]
    pub movements: BTreeMap<String, Decimal>,
    pub closing: Decimal,
}

pub async fn report(calendar: &Calendar, days: Days) -> Result<CansReport> {
    let heading = calendar.heading(days)?;
    // A day's opening is the previous day's closing, so start from the last day that is stored.
    let stored = calendar.last_stored(REPORT, days.from.min(calendar.today)).await?;
    let (mut before, mut total) = (Figures::default(), Figures::default());
    for day in stored.unwrap_or(calendar.first).iter_days() {
        if day > days.to.min(calendar.today) {
            break;
        }
        before = calendar.figures(REPORT, day, add_up(calendar, day, &before)).await?;
        if day < days.from {
            total = before.carried();
            continue;
        }
        if day == days.from {
            let opened = |figure: &Figure| Figure { opening: figure.opening, ..Figure::default() };
            total = Figures(before.0.iter().map(|(name, it)| (name.clone(), opened(it))).collect());
        }
        total.add_movements(&before);
    }
    let mut take = |name| CansStatement::of(&total.0.remove(name).unwrap_or_default());
    let (paid, bonus, debt) = (take(PAID)?, take(BONUS)?, take(DEBT)?);
    let paid_parts = PaidParts {
        valued: take(VALUED)?,
        unvalued: take(UNVALUED)?,
        test: take(TEST)?,
        unadopted: take(UNADOPTED)?,
    };
    let value = total.0.iter().map(ValueStatement::of).collect::<Result<_>>()?;
    Ok(CansReport { heading, paid, bonus, debt, paid_parts, value })
}

async fn add_up(calendar: &Calendar, day: NaiveDate, before: &Figures) -> Result<Figures> {
    let period = calendar.period_of(day)?;
    let moved = calendar.db.snapshot(async |conn| cans_day::movements(conn, period).await).await?;
    let mut figures = before.carried();
    figures.add_movements(&moved);
    Ok(figures)
}

fn moved(figure: &Figure) -> impl Iterator<Item = (String, Decimal)> {
    figure.movements.clone().into_iter().filter(|(_, change)| !change.is_zero())
}

impl CansStatement {
    fn of(figure: &Figure) -> Result<Self> {
        let whole = |cans: Decimal| cans.to_i64().ok_or_else(|| Error::internal("too many cans"));
        let movements = moved(figure).map(|(kind, cans)| Ok((kind, whole(cans)?)));
        Ok(Self {
            opening: whole(figure.opening)?,
            movements: movements.collect::<Result<_>>()?,
            closing: whole(figure.closing())?,
        })
    }
}

impl ValueStatement {
    fn of((currency, figure): (&String, &Figure)) -> Result<Self> {
        let currency: Currency = currency.parse().map_err(Error::internal)?;
        let money = |amount| Price::new(amount, currency.clone()).amount;
        Ok(Self {
            opening: money(figure.opening),
            movements: moved(figure).map(|(kind, amount)| (kind, money(amount))).collect(),
            closing: money(figure.closing()),
            currency,
        })
    }
}
