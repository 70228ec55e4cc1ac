//! Previews which keys a run over past dates would collect. It stores nothing.

use std::time::Duration;

use chrono::NaiveDate;
use makegood_core::{
    Error, Result,
    db::Conn,
    time::{Deadline, Period},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Collection,
    history::{self, Overlap},
    keys::Keys,
    period::Days,
    source::Source,
    upstream::{Halt, Lister, Upstream},
};

/// How long a preview may list keys. It is under API Gateway's 30 seconds.
const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_KEYS: usize = 1_000_000;
const KEYS_SHOWN: usize = 100;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PreviewQuery {
    /// The first day. Omit both `from` and `to` to use the dates that an operator saved for this
    /// source (its collection period).
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub from: NaiveDate,
    pub to: NaiveDate,
    pub key_count: usize,
    /// The first 100 keys.
    pub record_keys: Vec<String>,
    /// Why the preview could not list every key. If this is set, `keyCount` may be too low.
    pub incomplete: Option<String>,
    pub has_overlap: bool,
    pub overlaps: Vec<Overlap>,
    pub note: &'static str,
}

impl Collection {
    /// Lists the keys that a run over the query's days would collect, and the earlier runs that
    /// covered any of those days. The earlier runs are returned even if the call to the source
    /// fails.
    pub async fn preview(&self, job: &str, query: &PreviewQuery) -> Result<Preview> {
        let source = &*self.catalog.job(job)?;
        let (days, window, overlaps) =
            self.db.read(async |conn| self.plan(conn, source, query).await).await?;
        let (mut keys, deadline) = (Keys::default(), Deadline::after(TIME_LIMIT));
        let listed = async {
            let upstream = Upstream::new(source, &self.source_settings().await?, deadline)?;
            list(&upstream, window, &mut keys).await
        };
        let incomplete = match listed.await {
            Ok(true) => None,
            Ok(false) => Some(format!("a preview stops at {MAX_KEYS} keys")),
            Err(halt) => Some(Error::from(halt).detail),
        };
        let keys = keys.distinct();
        Ok(Preview {
            from: days.from,
            to: days.to,
            key_count: keys.len(),
            record_keys: keys.take(KEYS_SHOWN).map(String::from).collect(),
            incomplete,
            has_overlap: !overlaps.is_empty(),
            overlaps,
            note: "The source returns today's record of each key, not the record as it was then.",
        })
    }

    async fn plan(
        &self,
        conn: &mut Conn,
        source: &Source,
        query: &PreviewQuery,
    ) -> Result<(Days, Period, Vec<Overlap>)> {
        let days = Days::chosen(conn, source, query.from, query.to).await?;
        let window = days.window(conn, self.zone).await?;
        Ok((days, window, history::overlaps(conn, &source.api_key, days, i64::MAX).await?))
    }
}

/// Asks the source which keys changed in the period `rest`, and adds them to `keys`. Returns false
/// if it stopped early at `MAX_KEYS`.
async fn list(upstream: &Upstream<'_>, mut rest: Period, keys: &mut Keys) -> Result<bool, Halt> {
    while rest.start < rest.end {
        let mut lister = Lister::new(upstream, rest);
        while !lister.is_done() {
            if keys.len() >= MAX_KEYS {
                return Ok(false);
            }
            keys.append(lister.next_page().await?.into_keys());
        }
        rest.start = lister.slice.end;
    }
    Ok(true)
}
