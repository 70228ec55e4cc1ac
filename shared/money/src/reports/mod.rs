//! Month-end reports. A sale or refund counts on the day it is stored and is never rewritten, so a
//! finished day never changes. `calendar` adds each day up once, so older data does not slow a
//! report.

pub mod actions;
mod balance_lots;
pub mod balances;
mod bookings;
mod calendar;
pub mod cans;
mod cans_day;
mod part;
pub mod payee_rows;
pub mod payees;
pub mod reconcile;
pub mod sales;
mod sold;
pub mod table;

use chrono_tz::Tz;

pub use self::{
    bookings::BookingKind,
    calendar::{Calendar, Days, Heading},
    part::{Format, Listing, MAX_ROWS, Part},
};
use makegood_core::{Db, Result, time::Deadline};

use crate::errors;

const KEPT_REPORTS: [&str; 3] = [cans::REPORT, sales::REPORT, payees::REPORT];

/// Adds up finished days in advance, and returns how many. This only saves time, because a report
/// adds up any day that is missing.
pub async fn close_days(db: &Db, zone: Tz, deadline: Deadline) -> Result<usize> {
    let calendar = Calendar::read(db, zone, deadline).await?;
    let mut closed = 0;
    for day in calendar.unkept(KEPT_REPORTS).await? {
        let close = async {
            cans::report(&calendar, Days { from: day, to: day }).await?;
            sales::of_day(&calendar, day).await?;
            payees::of_day(&calendar, day).await
        };
        match close.await {
            Err(error) if error.code == errors::REPORT_NOT_READY => break,
            outcome => outcome?,
        };
        closed += 1;
    }
    Ok(closed)
}
