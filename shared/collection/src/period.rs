//! The dates of a run that collects past days again (a "range run"). The first and last day are
//! both included. They are in the configured time zone, and cannot be in the future.

use chrono::NaiveDate;
use chrono_tz::Tz;
use makegood_core::{
    Result,
    admin_action::Actor,
    db::{Conn, Tx, Write, now},
    operation::Operation,
    time::{DateTime, EARLIEST, Period},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Collection, source::Source};
use crate::errors;

#[derive(Clone, Copy, Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Days {
    pub from: NaiveDate,
    pub to: NaiveDate,
}

/// The days that a range run covers when its request names none.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CollectionPeriod {
    pub api_key: String,
    pub api_key_name: String,
    /// The first day. Null until an operator sets the period.
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    pub updated_by: Option<String>,
    pub updated_at: Option<DateTime>,
}

impl Days {
    /// Converts the days to a period of time that ends no later than now. Future days are refused.
    pub(super) async fn window(self, conn: &mut Conn, zone: Tz) -> Result<Period> {
        let period = Period::of_days(Some(self.from), Some(self.to), zone)?;
        let now = now(conn).await?;
        let today = now.with_timezone(&zone).date_naive();
        if self.to > today {
            return Err(errors::last_day_in_future(self.to, today, zone));
        }
        if self.from < EARLIEST.date_naive() {
            return Err(errors::first_day_too_early(self.from));
        }
        Ok(Period { end: period.end.min(now), ..period })
    }

    /// Returns the days `from` to `to`. If neither is given, returns the default days that an
    /// operator saved for the source (its "collection period").
    pub(super) async fn chosen(
        conn: &mut Conn,
        source: &Source,
        from: Option<NaiveDate>,
        to: Option<NaiveDate>,
    ) -> Result<Self> {
        let days = match (from, to) {
            (None, None) => select(conn, source).await.map(|period| period.from.zip(period.to))?,
            (Some(_), Some(_)) => from.zip(to),
            _ => return Err(errors::one_day_missing()),
        };
        days.map(|(from, to)| Self { from, to }).ok_or_else(|| {
            let api_key = &source.api_key;
            errors::no_period(api_key)
        })
    }
}

impl Collection {
    pub async fn periods(&self) -> Result<Vec<CollectionPeriod>> {
        let mut periods = Vec::new();
        for source in self.sources() {
            periods.push(self.db.read(async |conn| select(conn, &source).await).await?);
        }
        Ok(periods)
    }

    pub async fn set_period(
        &self,
        actor: &Actor,
        api_key: &str,
        days: Days,
    ) -> Result<CollectionPeriod> {
        let source = &*self.catalog.api_key(api_key)?;
        self.db.transaction(async |tx| save(tx, actor, source, days, self.zone).await).await
    }
}

async fn save(
    tx: &mut Tx,
    actor: &Actor,
    source: &Source,
    days: Days,
    zone: Tz,
) -> Result<CollectionPeriod> {
    days.window(tx, zone).await?;
    sqlx::query!(
        "REPLACE INTO batch_collection_period (api_key, range_from, range_to, updated_by)
         VALUES (?, ?, ?, ?)",
        source.api_key,
        days.from,
        days.to,
        actor.as_str()
    )
    .write(tx)
    .await?;
    actor.record(tx, Operation::SetPeriod, &source.api_key, None, json!(days)).await?;
    select(tx, source).await
}

async fn select(conn: &mut Conn, source: &Source) -> Result<CollectionPeriod> {
    let query = sqlx::query!(
        "SELECT range_from, range_to, updated_by, updated_at FROM batch_collection_period
         WHERE api_key = ?",
        source.api_key
    );
    let row = query.fetch_optional(conn).await?;
    let (from, to) = row.as_ref().map(|row| (row.range_from, row.range_to)).unzip();
    let (updated_by, updated_at) = row.map(|row| (row.updated_by, row.updated_at)).unzip();
    let (api_key, api_key_name) = (source.api_key.clone(), source.name.clone());
    Ok(CollectionPeriod { api_key, api_key_name, from, to, updated_by, updated_at })
}
