//! Month-end reports. A sale or refund counts on the day it is stored and is never rewritten, so a
//! finished day never changes. The `calendar` module therefore stores each finished day's sums, and
//! later reports read those instead of adding the day up again.

pub mod actions;
mod balance_lots;
pub mod balances;
mod bookings;
pub mod cans;
mod cans_day;
mod part;
pub mod payee_rows;
pub mod payees;
pub mod reconcile;
pub mod sales;
mod sold;
pub mod table;

use chrono::NaiveDate;
use chrono_tz::Tz;

pub use self::{
    bookings::BookingKind,
    part::{Format, Listing, MAX_ROWS, Part},
};
use makegood_core::{Db, Result, time::Deadline};

pub use crate::calendar::{Calendar, Days, Heading};
use crate::{bonus::figures, calendar, errors, promotion::results};

/// Once all of a day's reports are stored, an empty report is stored under this name to mark the
/// day as done. When you add a report to [`close_day`], change this name, so that the sweeper goes
/// through the old days again.
const CLOSED: &str = "closed";

/// Computes and stores the sums of finished days, oldest first, and returns the number of days.
/// This only makes reports faster: a report computes any day that is not stored yet.
pub async fn close_days(db: &Db, zone: Tz, deadline: Deadline) -> Result<usize> {
    let calendar = Calendar::read(db, zone, deadline).await?;
    let last = calendar.last_stored(CLOSED, calendar.today).await?;
    let mut closed = 0;
    for day in calendar.final_days(last.and_then(|day| day.succ_opt()).unwrap_or(calendar.first)) {
        match calendar.figures(CLOSED, day, Box::pin(close_day(&calendar, day))).await {
            Err(error) if error.code == errors::REPORT_NOT_READY => break,
            outcome => outcome?,
        }
        closed += 1;
    }
    Ok(closed)
}

async fn close_day(calendar: &Calendar, day: NaiveDate) -> Result<()> {
    cans::report(calendar, Days { from: day, to: day }).await?;
    sales::of_day(calendar, day).await?;
    payees::of_day(calendar, day).await?;
    figures::of_day(calendar, day).await?;
    results::of_day(calendar, day).await.map(drop)
}
