//! A member's daily and monthly top-up limits.
//!
//! The limits are checked when a charge starts, and the unpaid charge counts against them for an
//! hour. If a gateway's payment arrives after the charge has stopped counting, the limits are
//! checked again.

use std::num::NonZeroU32;

use chrono::{Datelike, Days, Months, NaiveDate};
use chrono_tz::Tz;
use makegood_core::{
    Db, Error, Result, Settings,
    db::{Conn, Tx},
    page::{MAX_LIMIT, Paging},
    settings::bad_setting,
    time::{self, DateTime, Period},
};
use makegood_providers::price;
use rust_decimal::Decimal;
use serde_json::json;

use super::facts::CHECKOUT;
use crate::{
    Amounts, Currency, Price,
    charge::{self, Charge, ChargeGroup},
    errors,
    member::{self, Restrictions},
    product::{self, Product},
};

const DEFAULT_MAX_UNPAID: u32 = 100;

/// The default top-up limits, which apply to a member who has no limits of their own.
pub struct Allowance {
    pub daily: Amounts,
    pub monthly: Amounts,
    max_unpaid: u32,
    zone: Tz,
}

impl Allowance {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        let max_unpaid = settings.parsed("MAX_UNPAID_CHARGES_PER_DAY")?;
        Ok(Self {
            daily: amounts(settings, "TOP_UP_DAILY_LIMIT")?,
            monthly: amounts(settings, "TOP_UP_MONTHLY_LIMIT")?,
            max_unpaid: max_unpaid.map_or(DEFAULT_MAX_UNPAID, NonZeroU32::get),
            zone: settings.zone()?,
        })
    }

    /// Checks a new charge against the member's limits. It locks the member, so that concurrent
    /// requests cannot exceed the limits together. If the member was merged into another, the
    /// charge moves to that other member.
    pub(super) async fn check(&self, tx: &mut Tx, new: &mut Charge) -> Result<()> {
        if let Some(buyer) = member::lock(tx, &new.member_id).await? {
            new.member_id = buyer.id;
        }
        let restrictions = member::restrictions(tx, &new.member_id).await?;
        member::refuse_blocked(restrictions.blocked)?;
        let most = self.max_unpaid;
        if charge::unpaid_today(tx, &new.member_id).await? >= most.into() {
            return Err(errors::too_many_charges(most));
        }
        self.refusal(tx, &restrictions, new, new.created_at).await?.map_or(Ok(()), Err)
    }

    /// Whether a charge that was started earlier fits the limits now. The caller holds the member's lock.
    pub(super) async fn fits(&self, tx: &mut Tx, charge: &Charge, now: DateTime) -> Result<bool> {
        let restrictions = member::restrictions(tx, &charge.member_id).await?;
        Ok(self.refusal(tx, &restrictions, charge, now).await?.is_none())
    }

    /// Lists the products on sale that nobody with the default limits could ever buy, as text like
    /// `cans_100 in USD`.
    pub async fn unsellable(&self, db: &Db) -> Result<Vec<String>> {
        let (mut found, mut paging) = (Vec::new(), Paging::first(MAX_LIMIT));
        loop {
            let page = product::list(db, &paging).await?;
            for product in page.items.iter().filter(|product| product.active) {
                let refused = product.prices.keys().filter(|it| !self.can_sell(product, it));
                found.extend(refused.map(|it| format!("{} in {it}", product.product_id)));
            }
            match page.next_cursor {
                Some(cursor) => paging.cursor = Some(cursor),
                None => return Ok(found),
            }
        }
    }

    fn can_sell(&self, product: &Product, currency: &Currency) -> bool {
        let mut limits =
            [&self.daily, &self.monthly].into_iter().filter_map(|it| limit_for(it, currency));
        limits.all(|(unit, limit)| product.prices.get(unit).is_some_and(|price| price <= limit))
    }

    /// Returns the error to refuse the charge with, if it would exceed the daily or monthly limit.
    async fn refusal(
        &self,
        conn: &mut Conn,
        restrictions: &Restrictions,
        charge: &Charge,
        now: DateTime,
    ) -> Result<Option<Error>> {
        let [day, month] = day_and_month(now, self.zone);
        let mut reached = Vec::new();
        for (name, period, own, default) in [
            ("daily", day, &restrictions.daily_limit, &self.daily),
            ("monthly", month, &restrictions.monthly_limit, &self.monthly),
        ] {
            let limits = own.as_deref().unwrap_or(default);
            let Some((unit, &limit)) = limit_for(limits, &charge.price.currency) else { continue };
            let Some(price) = price_in(conn, charge, unit).await? else {
                let id = &charge.product_id;
                return Ok(Some(errors::no_price_for_limit(name, unit, id)));
            };
            let others = charge::counted_beside(conn, charge, period.start, now - CHECKOUT).await?;
            let used = Used::of(&others, limits, unit);
            reached.extend(
                Reached::by(price.amount, name, limit, &used, period).map(|it| (it, price)),
            );
        }
        // If both the daily and the monthly limit are exceeded, report the one with less room left.
        // They may be in different currencies, so the room is compared as a fraction of the price.
        let tightest = reached.into_iter().min_by_key(|(it, price)| {
            (it.left.checked_div(price.amount), std::cmp::Reverse(it.until))
        });
        Ok(tightest.map(|(reached, price)| reached.refusal(&price, self.zone)))
    }
}

/// Picks the limit that a payment in `currency` counts against: the limit in that currency, or else
/// the limit in Korean won, or else the first limit. Returns `None` only if there are no limits.
fn limit_for<'a>(limits: &'a Amounts, currency: &Currency) -> Option<(&'a Currency, &'a Decimal)> {
    let in_won = || limits.get_key_value(&Currency::default());
    limits.get_key_value(currency).or_else(in_won).or_else(|| limits.first_key_value())
}

/// The charge's own price if it is in `unit`, or else its product's price in `unit`.
async fn price_in(conn: &mut Conn, charge: &Charge, unit: &Currency) -> Result<Option<Price>> {
    if charge.price.currency == *unit {
        return Ok(Some(charge.price.clone()));
    }
    Ok(product::find(conn, charge.product_id.as_str()).await?.and_then(|it| it.price(unit)))
}

/// How much of one limit the member's other charges have used.
#[derive(Default)]
struct Used {
    paid: Decimal,
    unpaid: Decimal,
    last_unpaid_at: Option<DateTime>,
}

impl Used {
    fn of(groups: &[ChargeGroup], limits: &Amounts, unit: &Currency) -> Self {
        let counts = |group: &&ChargeGroup| {
            limit_for(limits, &group.currency).is_some_and(|(counted_in, _)| counted_in == unit)
        };
        let mut used = Self::default();
        for group in groups.iter().filter(counts) {
            let amount = match group.currency == *unit {
                true => group.amount,
                false => group.prices.get(unit).map_or(Decimal::ZERO, |price| price * group.units),
            };
            if group.is_paid {
                used.paid += amount;
            } else {
                used.unpaid += amount;
                used.last_unpaid_at = used.last_unpaid_at.max(Some(group.last_started_at));
            }
        }
        used
    }
}

#[derive(Debug, PartialEq)]
struct Reached {
    name: &'static str,
    limit: Decimal,
    left: Decimal,
    /// When the member can buy more. This is the end of the day or month, or the time when their
    /// unpaid charges stop counting against the limit, if that leaves enough room.
    until: DateTime,
}

impl Reached {
    fn by(
        amount: Decimal,
        name: &'static str,
        limit: Decimal,
        used: &Used,
        period: Period,
    ) -> Option<Self> {
        let left = (limit - used.paid - used.unpaid).max(Decimal::ZERO);
        let lapse = used.last_unpaid_at.filter(|_| used.paid + amount <= limit);
        let until = lapse.map_or(period.end, |started| started + CHECKOUT);
        (amount > left).then_some(Self { name, limit, left, until })
    }

    fn refusal(self, price: &Price, zone: Tz) -> Error {
        let [limit, left] =
            [self.limit, self.left].map(|it| Price::new(it, price.currency.clone()));
        let until =
            self.until.with_timezone(&zone).to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        let name = self.name;
        let mut error = errors::limit_reached(&left, name, &limit, until, price);
        error.faults.push(json!({
            "period": name,
            "limit": limit.amount,
            "left": left.amount,
            "currency": price.currency,
            "until": self.until,
        }));
        error
    }
}

fn day_and_month(now: DateTime, zone: Tz) -> [Period; 2] {
    let today = now.with_timezone(&zone).date_naive();
    let first = today - Days::new(today.day0().into());
    let period = |from: NaiveDate, next: NaiveDate| Period {
        start: time::start_of_day(from, zone),
        end: time::start_of_day(next, zone),
    };
    [period(today, today + Days::new(1)), period(first, first + Months::new(1))]
}

/// Parses a setting that is written like `KRW=100000,USD=80`.
fn amounts(settings: &Settings, name: &str) -> Result<Amounts> {
    let pair = |item: String| {
        let (currency, amount) = item.split_once('=')?;
        Some((currency.trim().parse().ok()?, amount.trim().parse().ok()?))
    };
    let amounts: Option<Amounts> = settings.list(name).into_iter().map(pair).collect();
    let has_each_once = |amounts: &Amounts| amounts.len() == settings.list(name).len();
    let amounts =
        amounts.filter(|it| has_each_once(it) && price::check_amounts(name, it, 0).is_ok());
    amounts
        .ok_or_else(|| bad_setting(name, "must be like KRW=100000,USD=80, with each currency once"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> DateTime {
        text.parse().unwrap()
    }

    #[test]
    fn a_day_and_a_month_are_the_zone_s() {
        let [day, month] = day_and_month(at("2026-02-28T15:30:00Z"), chrono_tz::Asia::Seoul);
        assert_eq!((day.start, day.end), (at("2026-02-28T15:00:00Z"), at("2026-03-01T15:00:00Z")));
        assert_eq!((month.start, month.end), (day.start, at("2026-03-31T15:00:00Z")));
    }

    #[test]
    fn a_refusal_says_what_is_left_and_until_when() {
        let period = Period { start: at("2026-03-01T00:00:00Z"), end: at("2026-03-02T00:00:00Z") };
        let (started, lapse) = (at("2026-03-01T09:00:00Z"), at("2026-03-01T10:00:00Z"));
        for (paid, unpaid, amount, refused) in [
            (60, 0, 40, None),
            (60, 0, 41, Some((40, period.end))),
            (60, 30, 40, Some((10, lapse))),
            (60, 30, 41, Some((10, period.end))),
            (150, 0, 1, Some((0, period.end))),
        ] {
            let last_unpaid_at = (unpaid > 0).then_some(started);
            let used = Used { paid: paid.into(), unpaid: unpaid.into(), last_unpaid_at };
            let reached = Reached::by(amount.into(), "daily", 100.into(), &used, period);
            let refused = refused.map(|(left, until)| (Decimal::from(left), until));
            assert_eq!(reached.map(|it| (it.left, it.until)), refused, "{paid} {unpaid} {amount}");
        }
    }
}
