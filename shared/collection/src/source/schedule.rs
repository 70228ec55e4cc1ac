//! When a source's normal runs are due.

use chrono::Timelike;
use chrono_tz::Tz;
use croner::Cron;
use makegood_core::time::DateTime;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Schedule(Box<Cron>);

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.split_whitespace().count() != 5 {
            return Err("needs the five fields of cron, such as `0 * * * *`".into());
        }
        let schedule = Self(Box::new(text.parse::<Cron>().map_err(|why| why.to_string())?));
        schedule.next(DateTime::UNIX_EPOCH, Tz::UTC).ok_or("names a day that never comes")?;
        Ok(schedule)
    }
}

impl Schedule {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(crate) fn next(&self, time: DateTime, zone: Tz) -> Option<DateTime> {
        let time = time.with_nanosecond(0)?.with_timezone(&zone);
        Some(self.0.find_next_occurrence(&time, false).ok()?.to_utc())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_time_is_found_in_the_operators_zone() {
        for (cron, after, next) in [
            ("0 * * * *", "2026-03-01T10:00:00.5Z", "2026-03-01T11:00:00Z"),
            ("*/15 * * * *", "2026-03-01T10:14:59.9Z", "2026-03-01T10:15:00Z"),
            ("30 3 * * *", "2026-03-01T10:00:00Z", "2026-03-01T18:30:00Z"),
        ] {
            let schedule = Schedule::try_from(cron.to_owned()).unwrap();
            assert_eq!(schedule.next(after.parse().unwrap(), Tz::Asia__Seoul), next.parse().ok());
        }
    }
}
