//! Turns a payment's history into "bookings": the dated sales, refunds and corrections that the
//! sales report lists. New information adds a booking on the day it arrives, and never changes the
//! bookings of an earlier day.

use chrono_tz::Tz;
use makegood_core::{time::DateTime, words};
use makegood_providers::payment::{Refund, Share};
use rust_decimal::{Decimal, RoundingStrategy};

use super::calendar::day_of;
use crate::Price;

words! {
    pub enum BookingKind {
        Sale = "SALE",
        Refund = "REFUND",
        RefundReversal = "REFUND_REVERSAL",
        /// Booked when a store reports what was really paid for a sale that was booked at list
        /// price. One correction subtracts the list price, and another adds the real amount.
        Correction = "CORRECTION",
    }
}

/// The stored amounts and refunds of one credited payment.
#[derive(Clone, Debug)]
pub struct PaymentHistory {
    pub completed_at: DateTime,
    pub price: Price,
    pub is_list_price: bool,
    /// The payment's refund notices (each record of how much of it is refunded), in the order in
    /// which they arrived.
    pub notices: Vec<Notice>,
    /// When the store reported the amount that was really paid, and that amount.
    pub real: Option<(DateTime, Price)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Notice {
    pub at: DateTime,
    pub refund: Refund,
    pub is_correction: bool,
    pub has_iso_places: bool,
}

/// The refunded share of a payment, and how to round its amount. If `has_iso_places` is true, the
/// amount is rounded to the currency's ISO decimal places. It is false for older refunds.
#[derive(Clone, Copy)]
struct Refunded {
    share: Share,
    has_iso_places: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Booking {
    pub at: DateTime,
    pub kind: BookingKind,
    /// The amount, which is negative for a refund.
    pub price: Price,
    pub is_list_price: bool,
}

impl PaymentHistory {
    /// Replaces the list price with the store's real amount, as if it had always been known.
    pub fn use_real_amount(&mut self) {
        if let Some((_, price)) = self.real.take() {
            (self.price, self.is_list_price) = (price, false);
        }
    }

    pub fn bookings(&self, zone: Tz) -> Vec<Booking> {
        let mut now = Self {
            notices: Vec::new(),
            price: self.price.clone(),
            real: self.real.clone(),
            ..*self
        };
        // If the real amount arrived on the day of the sale, book it directly, with no correction.
        if now
            .real
            .as_ref()
            .is_some_and(|(at, _)| day_of(*at, zone) <= day_of(self.completed_at, zone))
        {
            now.use_real_amount();
        }
        let mut bookings =
            vec![now.booking(self.completed_at, BookingKind::Sale, now.price.amount)];
        let mut before = Refunded { share: Share::NONE, has_iso_places: true };
        for (at, after) in self.shares() {
            if after.share == before.share {
                continue;
            }
            now.correct(Some(at), before, &mut bookings);
            let change = now.refunded(before) - now.refunded(after);
            let kind = if after.share > before.share {
                BookingKind::Refund
            } else {
                BookingKind::RefundReversal
            };
            bookings.extend((!change.is_zero()).then(|| now.booking(at, kind, change)));
            before = after;
        }
        now.correct(None, before, &mut bookings);
        bookings
    }

    /// Returns the time of each refund notice, and the payment's total refunded share after it. A
    /// notice that arrived before the payment was credited gets the time of the credit.
    fn shares(&self) -> Vec<(DateTime, Refunded)> {
        let (mut standing, mut at) = (Vec::new(), self.completed_at);
        let after = |notice: &Notice| {
            if notice.is_correction {
                standing = Vec::from_iter(notice.refund.signed_at.map(Refund::reversal));
            }
            standing.push(notice.refund);
            at = at.max(notice.at);
            (
                at,
                Refunded {
                    share: Share::standing(&standing),
                    has_iso_places: notice.has_iso_places,
                },
            )
        };
        self.notices.iter().map(after).collect()
    }

    /// Replaces the list price with the store's real amount, unless that amount arrived after the
    /// time `by`. It books two corrections: one subtracts the list price, and one adds the real
    /// amount. Both leave out the share that was refunded `so_far`.
    fn correct(&mut self, by: Option<DateTime>, so_far: Refunded, bookings: &mut Vec<Booking>) {
        let Some((at, _)) = self.real else { return };
        if by.is_some_and(|by| by < at) {
            return;
        }
        let out =
            self.booking(at, BookingKind::Correction, self.refunded(so_far) - self.price.amount);
        self.use_real_amount();
        let real =
            self.booking(at, BookingKind::Correction, self.price.amount - self.refunded(so_far));
        bookings.extend([out, real].into_iter().filter(|it| !it.price.amount.is_zero()));
    }

    /// The total amount refunded at this share. Rounding the total, and not each refund, makes a
    /// payment's refunds add up to exactly what was paid.
    fn refunded(&self, Refunded { share, has_iso_places }: Refunded) -> Decimal {
        let paid = self.price.amount;
        let exact = share
            .of_amount(paid)
            .unwrap_or_else(|| paid * share.of_amount(1.into()).unwrap_or_default());
        let places = match self.price.currency.as_str() {
            _ if has_iso_places => paid.scale(),
            // Older refunds have already appeared in reports with the rounding below. They keep
            // that rounding, because the figures of a finished day must never change.
            "KRW" | "JPY" | "VND" => paid.normalize().scale(),
            _ => paid.normalize().scale().max(2),
        };
        exact.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero)
    }

    fn booking(&self, at: DateTime, kind: BookingKind, amount: Decimal) -> Booking {
        let price = Price::new(amount, self.price.currency.clone());
        Booking { at, kind, price, is_list_price: self.is_list_price }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_in_a_payment_s_money_is_booked_on_the_day_it_was_written() {
        let day = |day: i64| DateTime::from_timestamp_secs(day * 86_400).unwrap();
        let price =
            |amount: &str, unit: &str| Price::new(amount.parse().unwrap(), unit.parse().unwrap());
        let thirds = |at, part, signed: Option<i64>, is_correction| {
            let refund = Refund { share: Share::new(part, 3).unwrap(), signed_at: signed.map(day) };
            Notice { at: day(at), refund, is_correction, has_iso_places: true }
        };
        let refund = |at, part| thirds(at, part, None, false);
        for (notices, real_on, booked) in [
            (vec![refund(1, 1)], None, "2 SALE 10000 KRW, 2 REFUND -3333 KRW"),
            (
                vec![refund(3, 2), refund(4, 1), refund(5, 3)],
                None,
                "2 SALE 10000 KRW, 3 REFUND -6667 KRW, 5 REFUND -3333 KRW",
            ),
            (
                vec![thirds(3, 3, Some(3), false), thirds(4, 0, Some(4), false)],
                None,
                "2 SALE 10000 KRW, 3 REFUND -10000 KRW, 4 REFUND_REVERSAL 10000 KRW",
            ),
            (
                vec![refund(3, 2), thirds(4, 1, Some(4), true)],
                None,
                "2 SALE 10000 KRW, 3 REFUND -6667 KRW, 4 REFUND_REVERSAL 3334 KRW",
            ),
            (vec![refund(3, 3)], Some(2), "2 SALE 8.99 USD, 3 REFUND -8.99 USD"),
            (
                vec![refund(3, 1), refund(5, 3)],
                Some(4),
                "2 SALE 10000 KRW, 3 REFUND -3333 KRW, 4 CORRECTION -6667 KRW, \
                 4 CORRECTION 5.99 USD, 5 REFUND -5.99 USD",
            ),
        ] {
            let history = PaymentHistory {
                completed_at: day(2),
                price: price("10000", "KRW"),
                is_list_price: true,
                notices,
                real: real_on.map(|at| (day(at), price("8.99", "USD"))),
            };
            let shown =
                |it: &Booking| format!("{} {} {}", it.at.timestamp() / 86_400, it.kind, it.price);
            let bookings = history.bookings(Tz::UTC);
            assert_eq!(Vec::from_iter(bookings.iter().map(shown)).join(", "), booked);
            assert!(
                bookings.iter().all(|it| it.is_list_price == (it.price.currency.as_str() == "KRW"))
            );
        }
    }
}
