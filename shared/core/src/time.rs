//! Converts calendar days to UTC periods, checks that MySQL can store a time, and tracks deadlines.

use std::time::{Duration, Instant};

use chrono::{NaiveDate, NaiveTime, TimeDelta, Timelike, Utc};
use chrono_tz::Tz;

use crate::{Field, Result, errors};

/// A time in UTC. The alias must be called `DateTime`, because utoipa, which generates the OpenAPI
/// schema, recognizes a time by the name of its type.
pub type DateTime = chrono::DateTime<Utc>;

/// The range of a `TIMESTAMP` column.
pub const EARLIEST: DateTime = DateTime::from_timestamp_secs(1).expect("in range");
pub const LATEST: DateTime = DateTime::from_timestamp_secs(i32::MAX as i64).expect("in range");

pub fn is_storable(time: DateTime) -> bool {
    (EARLIEST..=LATEST).contains(&time) && !is_leap_second(time)
}

/// Whether the time is like `23:59:60`, which RFC 3339 and chrono accept but MySQL does not.
fn is_leap_second(time: DateTime) -> bool {
    time.nanosecond() >= 1_000_000_000
}

pub fn check_storable(field: &str, time: DateTime) -> Result<DateTime> {
    if is_storable(time) {
        return Ok(time);
    }
    if is_leap_second(time) {
        return Err(errors::leap_second(Field(field)));
    }
    Err(errors::time_out_of_range(Field(field)))
}

/// From `start`, included, to `end`, excluded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub start: DateTime,
    pub end: DateTime,
}

impl Period {
    /// The days `from` to `to` in `zone`, both included. `None` means no limit on that side.
    pub fn of_days(from: Option<NaiveDate>, to: Option<NaiveDate>, zone: Tz) -> Result<Self> {
        if let Some((from, to)) = from.zip(to).filter(|(from, to)| from > to) {
            return Err(errors::days_reversed(from, to));
        }
        let day_after = to.and_then(|day| day.succ_opt());
        Ok(Self {
            start: from.map_or(EARLIEST, |day| start_of_day(day, zone)),
            end: day_after.map_or(LATEST, |day| start_of_day(day, zone)),
        })
    }
}

/// The first instant of `day` in `zone`, clamped to the range of a `TIMESTAMP` column.
pub fn start_of_day(day: NaiveDate, zone: Tz) -> DateTime {
    let midnight = day.clamp(EARLIEST.date_naive(), LATEST.date_naive()).and_time(NaiveTime::MIN);
    // Some zones skip midnight when daylight saving begins.
    let first = (0..=24)
        .find_map(|hours| (midnight + TimeDelta::hours(hours)).and_local_timezone(zone).earliest());
    first.map_or(midnight.and_utc(), |time| time.to_utc()).clamp(EARLIEST, LATEST)
}

/// The time by which work must finish. Long work checks it between steps.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Instant);

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self(Instant::now() + time)
    }

    pub fn remaining(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }

    pub fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }

    /// Returns an earlier deadline, which leaves `reserve` for the work that comes afterwards. At
    /// most half of the remaining time is reserved.
    pub fn leaving(self, reserve: Duration) -> Self {
        let remaining = self.remaining();
        Self::after(remaining - reserve.min(remaining / 2))
    }
}
