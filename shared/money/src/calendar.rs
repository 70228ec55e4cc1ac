//! Decides which days are final, and stores their report figures in `report_day`. A day is final
//! once it has been over for five minutes.
//!
//! A final day is added up once, and its rows never change. Each report stores one row for the
//! whole day. A report may also store a row for each "item", such as a payee or a promotion, so
//! that one item's figures can be read without the rest.

use std::{collections::BTreeMap, time::Duration};

use chrono::{NaiveDate, TimeDelta};
use chrono_tz::Tz;
use makegood_core::{
    Db, Error, Result,
    db::{Conn, Tx},
    time::{DateTime, Deadline, LATEST, Period, start_of_day},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};

use crate::errors;

/// How long after midnight the previous day becomes final. No transaction runs this long, so by
/// then nothing more can be written with that day's date.
const SETTLING: TimeDelta = TimeDelta::minutes(5);
/// How long after the deadline a query may keep running, to finish the day that it is adding up.
const GRACE: Duration = Duration::from_secs(10);
/// How long a request may spend adding up days that are not stored yet. This plus [`GRACE`] is less
/// than API Gateway's 30 seconds.
pub const REQUEST_TIME: Duration = Duration::from_secs(15);
const MAX_DAYS: usize = 366;
/// The value of the `report_day.item` column in the row that holds a whole day's figures. Other
/// rows hold the id of one item, such as a payee.
const WHOLE_DAY: &str = "";
/// The most items that [`Calendar::items`] returns.
pub const ITEMS_AT_ONCE: usize = 1000;

/// A day's figures for each item, such as a payee or a promotion, keyed by the item's id.
pub type Items<T> = BTreeMap<String, T>;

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
    pub(crate) db: Db,
    pub(crate) zone: Tz,
    pub(crate) deadline: Deadline,
    /// The day of the first sale or ledger entry.
    pub(crate) first: NaiveDate,
    pub(crate) today: NaiveDate,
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

    pub(crate) fn is_final(&self, day: NaiveDate) -> bool {
        day < self.first_open
    }

    pub(crate) fn period(&self, Days { from, to }: Days) -> Result<Period> {
        Period::of_days(Some(from), Some(to), self.zone)
    }

    pub(crate) fn period_of(&self, day: NaiveDate) -> Result<Period> {
        self.period(Days { from: day, to: day })
    }

    /// Lists the final days (those whose figures can no longer change) from `from` on.
    /// [`Self::open_period`] covers the time after them.
    pub(crate) fn final_days(&self, from: NaiveDate) -> impl Iterator<Item = NaiveDate> + use<> {
        let first_open = self.first_open;
        from.iter_days().take_while(move |day| *day < first_open)
    }

    /// The period whose figures can still change: all the time after the last final day.
    pub(crate) fn open_period(&self) -> Period {
        Period { start: start_of_day(self.first_open, self.zone), end: LATEST }
    }

    pub(crate) fn heading(&self, days: Days) -> Result<Heading> {
        self.period(days)?;
        let (Days { from, to }, time_zone) = (days, self.zone.to_string());
        Ok(Heading { from, to, time_zone, is_final: self.is_final(to) })
    }

    /// Lists the dates in `days`. It skips future dates, and those before the first sale or ledger
    /// entry.
    pub(crate) fn each(&self, days: Days) -> Result<Vec<NaiveDate>> {
        let all = days.from.max(self.first).iter_days();
        let all = Vec::from_iter(all.take_while(|day| *day <= days.to.min(self.today)));
        if all.len() > MAX_DAYS {
            return Err(errors::too_many_days(MAX_DAYS));
        }
        Ok(all)
    }

    /// Returns the day's stored figures. If there are none, it computes them with `add_up`, and
    /// stores them if the day is final.
    pub(crate) async fn figures<T: Serialize + DeserializeOwned>(
        &self,
        report: &str,
        day: NaiveDate,
        add_up: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let add_up = async { Ok((add_up.await?, Items::<()>::new())) };
        self.figures_with_items(report, day, add_up).await
    }

    /// Like [`Self::figures`], but `add_up` also returns figures for each item, such as each payee.
    /// They are stored with the day's figures. Call this for a final day before reading its items.
    pub(crate) async fn figures_with_items<T: Serialize + DeserializeOwned, I: Serialize>(
        &self,
        report: &str,
        day: NaiveDate,
        add_up: impl Future<Output = Result<(T, Items<I>)>>,
    ) -> Result<T> {
        if let Some(stored) = self.item(report, day, WHOLE_DAY).await? {
            return Ok(stored);
        }
        if self.deadline.has_passed() {
            return Err(errors::report_not_ready(day));
        }
        let (figures, items) = add_up.await?;
        if self.is_final(day) {
            let mut rows = vec![(WHOLE_DAY.to_owned(), to_json(&figures)?)];
            for (item, figures) in items {
                rows.push((item, to_json(&figures)?));
            }
            let (zone, rows) = (self.zone.name(), &rows);
            match self.db.transaction(async |tx| insert(tx, report, zone, day, rows).await).await {
                // Another caller has just stored this day, with the same figures.
                Err(error) if error.is_duplicate_key() => {}
                stored => stored?,
            }
        }
        Ok(figures)
    }

    /// Returns the day's stored figures for one item, such as a payee or a promotion.
    pub(crate) async fn item<I: DeserializeOwned>(
        &self,
        report: &str,
        day: NaiveDate,
        item: &str,
    ) -> Result<Option<I>> {
        let zone = self.zone.name();
        let json = self.db.read(async |conn| select(conn, report, zone, day, item).await).await?;
        json.as_deref().map(from_json).transpose()
    }

    /// Like [`Self::item`], but reads many days in one query. A day that is not stored yet is left
    /// out. A stored day with no row for this item maps to `None`.
    pub(crate) async fn item_by_day<I: DeserializeOwned>(
        &self,
        report: &str,
        days: &[NaiveDate],
        item: &str,
    ) -> Result<BTreeMap<NaiveDate, Option<I>>> {
        let days = &to_json(&days)?;
        let rows = self.db.read(async |conn| {
            let query = sqlx::query!(
                "SELECT whole.day AS `day!`, CAST(own.figures AS CHAR) AS `figures?`
                 FROM JSON_TABLE(?, '$[*]' COLUMNS (day DATE PATH '$')) AS listed
                 STRAIGHT_JOIN report_day AS whole FORCE INDEX (PRIMARY) ON whole.report = ?
                   AND whole.time_zone = ? AND whole.day = listed.day AND whole.item = ?
                 LEFT JOIN report_day AS own FORCE INDEX (PRIMARY) ON own.report = whole.report
                   AND own.time_zone = whole.time_zone AND own.day = whole.day AND own.item = ?",
                days,
                report,
                self.zone.name(),
                WHOLE_DAY,
                item
            );
            Ok(query.fetch_all(conn).await?)
        });
        let rows = rows.await?.into_iter();
        rows.map(|row| Ok((row.day, row.figures.as_deref().map(from_json).transpose()?))).collect()
    }

    /// Returns the day's stored figures for up to [`ITEMS_AT_ONCE`] items, such as payees, in id
    /// order. Their ids are above `after`, and no higher than `through`.
    pub(crate) async fn items<I: DeserializeOwned>(
        &self,
        report: &str,
        day: NaiveDate,
        after: &str,
        through: Option<&str>,
    ) -> Result<Vec<(String, I)>> {
        let rows = self.db.read(async |conn| {
            let query = sqlx::query!(
                "SELECT item AS `item: String`, CAST(figures AS CHAR) AS `figures!`
                 FROM report_day FORCE INDEX (PRIMARY)
                 WHERE report = ? AND time_zone = ? AND day = ?
                   AND item > ? AND (? IS NULL OR item <= ?)
                 ORDER BY item LIMIT ?",
                report,
                self.zone.name(),
                day,
                after,
                through,
                through,
                ITEMS_AT_ONCE as u64
            );
            Ok(query.fetch_all(conn).await?)
        });
        rows.await?.into_iter().map(|row| Ok((row.item, from_json(&row.figures)?))).collect()
    }

    /// The latest day up to `day` whose figures are stored.
    pub(crate) async fn last_stored(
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

fn to_json(figures: &impl Serialize) -> Result<String> {
    serde_json::to_string(figures).map_err(Error::internal)
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(Error::internal)
}

async fn select(
    conn: &mut Conn,
    report: &str,
    zone: &str,
    day: NaiveDate,
    item: &str,
) -> Result<Option<String>> {
    let query = sqlx::query_scalar!(
        "SELECT CAST(figures AS CHAR) AS `figures!` FROM report_day
         WHERE report = ? AND time_zone = ? AND day = ? AND item = ?",
        report,
        zone,
        day,
        item
    );
    Ok(query.fetch_optional(conn).await?)
}

async fn insert(
    tx: &mut Tx,
    report: &str,
    zone: &str,
    day: NaiveDate,
    rows: &[(String, String)],
) -> Result<()> {
    let head = "INSERT INTO report_day (report, time_zone, day, item, figures)";
    let insert = tx.insert(head, rows, "", |row, (item, json)| {
        row.push_bind(report).push_bind(zone).push_bind(day).push_bind(item).push_bind(json);
    });
    insert.await.map(drop)
}
