//! Decides which days are over, and stores their figures.

use std::{collections::BTreeSet, time::Duration};

use chrono::{NaiveDate, TimeDelta};
use chrono_tz::Tz;
use makegood_core::{
    Db, Error, Result,
    db::{Conn, Tx, Write},
    time::{DateTime, Deadline, Period},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};

use crate::errors;

/// How long after midnight a day becomes final. No transaction runs this long, so none can still
/// add to that day.
const SETTLING: TimeDelta = TimeDelta::minutes(5);
/// Extra time to finish the day that is being added up at the deadline.
const GRACE: Duration = Duration::from_secs(10);
const MAX_DAYS: usize = 366;

#[derive(Clone, Copy, Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Days {
    /// The first day.
    pub from: NaiveDate,
    /// The last day.
    pub to: NaiveDate,
}

/// The days and time zone that a report covers.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ReportHeading)]
pub struct Heading {
    pub from: NaiveDate,
    pub to: NaiveDate,
    pub time_zone: String,
    /// Whether the last day has been over for five minutes, so that no figure can change.
    pub is_final: bool,
}

/// What a report needs to know about days: the time zone, today's date and which days are final.
pub struct Calendar {
    pub(super) db: Db,
    pub(super) zone: Tz,
    pub(super) deadline: Deadline,
    /// The day of the first sale or ledger entry.
    pub(super) first: NaiveDate,
    pub(super) today: NaiveDate,
    first_open: NaiveDate,
}

impl Calendar {
    pub async fn read(db: &Db, zone: Tz, deadline: Deadline) -> Result<Self> {
        let times = db.read(async |conn| {
            let query = sqlx::query!(
                "SELECT NOW(6) AS now,
                        (SELECT MIN(created_at) FROM ledger_entry) AS `first_entry?: DateTime`,
                        (SELECT MIN(completed_at) FROM charge) AS `first_sale?: DateTime`"
            );
            Ok(query.fetch_one(conn).await?)
        });
        let times = times.await?;
        let (now, day) = (times.now.and_utc(), |time: DateTime| day_of(time, zone));
        let first = times.first_entry.into_iter().chain(times.first_sale).fold(now, DateTime::min);
        Ok(Self {
            db: db.within(deadline.remaining() + GRACE),
            zone,
            deadline,
            first: day(first),
            today: day(now),
            first_open: day(now - SETTLING),
        })
    }

    pub(super) fn is_final(&self, day: NaiveDate) -> bool {
        day < self.first_open
    }

    pub(super) fn period(&self, Days { from, to }: Days) -> Result<Period> {
        Period::of_days(Some(from), Some(to), self.zone)
    }

    pub(super) fn heading(&self, days: Days) -> Result<Heading> {
        self.period(days)?;
        let (Days { from, to }, time_zone) = (days, self.zone.to_string());
        Ok(Heading { from, to, time_zone, is_final: self.is_final(to) })
    }

    /// Lists the dates in `days`, skipping those before the first sale or entry and after today.
    pub(super) fn each(&self, days: Days) -> Result<Vec<NaiveDate>> {
        let all = days.from.max(self.first).iter_days();
        let all = Vec::from_iter(all.take_while(|day| *day <= days.to.min(self.today)));
        if all.len() > MAX_DAYS {
            return Err(errors::too_many_days(MAX_DAYS));
        }
        Ok(all)
    }

    /// Returns the day's stored figures, or computes them with `add_up` and stores them if final.
    pub(super) async fn figures<T: Serialize + DeserializeOwned>(
        &self,
        report: &str,
        day: NaiveDate,
        add_up: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let zone = self.zone.name();
        if let Some(kept) = self.db.read(async |conn| kept(conn, report, zone, day).await).await? {
            return serde_json::from_str(&kept).map_err(Error::internal);
        }
        if self.deadline.has_passed() {
            return Err(errors::report_not_ready(day));
        }
        let figures = add_up.await?;
        if self.is_final(day) {
            let json = &serde_json::to_string(&figures).map_err(Error::internal)?;
            self.db.transaction(async |tx| keep(tx, report, zone, day, json).await).await?;
        }
        Ok(figures)
    }

    /// The days that are over and lack the figures of any of `reports`.
    pub(super) async fn unkept(&self, reports: [&str; 3]) -> Result<Vec<NaiveDate>> {
        let kept = self.db.read(async |conn| {
            let query = sqlx::query_scalar!(
                "SELECT day FROM report_day WHERE time_zone = ? AND report IN (?, ?, ?)
                 GROUP BY day HAVING COUNT(*) = 3",
                self.zone.name(),
                reports[0],
                reports[1],
                reports[2]
            );
            Ok(query.fetch_all(conn).await?)
        });
        let kept = BTreeSet::from_iter(kept.await?);
        let over = self.first.iter_days().take_while(|day| self.is_final(*day));
        Ok(over.filter(|day| !kept.contains(day)).collect())
    }

    /// The latest day up to `day` whose figures are stored.
    pub(super) async fn last_kept(
        &self,
        report: &str,
        day: NaiveDate,
    ) -> Result<Option<NaiveDate>> {
        let last = self.db.read(async |conn| {
            let query = sqlx::query_scalar!(
                "SELECT MAX(day) FROM report_day WHERE report = ? AND time_zone = ? AND day <= ?",
                report,
                self.zone.name(),
                day
            );
            Ok(query.fetch_one(conn).await?)
        });
        last.await
    }
}

pub fn day_of(time: DateTime, zone: Tz) -> NaiveDate {
    time.with_timezone(&zone).date_naive()
}

async fn kept(conn: &mut Conn, report: &str, zone: &str, day: NaiveDate) -> Result<Option<String>> {
    let query = sqlx::query_scalar!(
        "SELECT CAST(figures AS CHAR) AS `figures!` FROM report_day
         WHERE report = ? AND time_zone = ? AND day = ?",
        report,
        zone,
        day
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Stores a day's figures. A duplicate is ignored, as concurrent callers compute the same figures.
async fn keep(tx: &mut Tx, report: &str, zone: &str, day: NaiveDate, json: &str) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO report_day (report, time_zone, day, figures) VALUES (?, ?, ?, ?)",
        report,
        zone,
        day,
        json
    );
    match query.write(tx).await {
        Err(error) if error.is_duplicate_key() => Ok(()),
        written => written.map(drop),
    }
}
