//! Tries a definition on its source, for the mistakes that only a reply can show. Needs no database.

use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::{
    source::{Paging, Source},
    upstream::{ATTEMPTS, Halt, Listing, Position, Upstream},
};
use crate::{
    Error, Result, Settings,
    time::{Deadline, EARLIEST, Period},
};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The start of what a source's first normal run would collect.
#[derive(Debug)]
pub struct Sample {
    pub window: Period,
    /// The addresses called, without credentials.
    pub calls: Vec<String>,
    /// Or why a run would fail.
    pub found: Result<Found>,
}

#[derive(Debug, Default)]
pub struct Found {
    /// The keys on the first page that has any.
    pub listed: usize,
    /// Each key with its record, or with why it would fail.
    pub records: Vec<(String, Result<String, String>)>,
    /// Paths that found nothing. A run cannot tell these from an answer, so it would not complain.
    pub warnings: Vec<String>,
}

impl Source {
    /// Calls the source for up to `count` records.
    pub async fn sample(
        &self,
        settings: &Settings,
        days_back: Option<u16>,
        count: usize,
    ) -> Result<Sample> {
        let upstream = Upstream::new(self, settings, Deadline::after(TIME_LIMIT))?;
        let days = days_back.map_or(self.window.first_days_back, u32::from);
        let end = Utc::now();
        let window = Period { start: (end - TimeDelta::days(days.into())).max(EARLIEST), end };
        let found = find(&upstream, window, count).await.map_err(Error::from);
        let mut calls = Vec::from_iter(upstream.take_log().into_iter().map(|attempt| attempt.url));
        calls.dedup();
        Ok(Sample { window, calls, found })
    }
}

async fn find(upstream: &Upstream<'_>, mut rest: Period, count: usize) -> Result<Found, Halt> {
    while rest.start < rest.end {
        let mut listing = Listing::new(upstream, rest, Position::default());
        while !listing.is_done() {
            let page = listing.next_page().await?;
            if page.len() == 0 {
                continue;
            }
            let mut found = fetch(upstream, &page.distinct(), count).await?;
            if let Some(Paging::Cursor { next, .. } | Paging::NextUrl { next }) =
                &upstream.source.list.paging
                && listing.is_done()
            {
                let why = "if the source has more pages, a run would miss them";
                found.warnings.push(format!("the page has nothing at {next}; {why}"));
            }
            return Ok(found);
        }
        rest.start = listing.slice.end;
    }
    Ok(Found::default())
}

async fn fetch(upstream: &Upstream<'_>, keys: &[&str], count: usize) -> Result<Found, Halt> {
    let detail = &upstream.source.detail;
    let first = Vec::from_iter(keys.iter().take(count).map(|key| key.to_string()));
    let mut outcomes = Vec::new();
    for batch in first.chunks(detail.batch_size as usize) {
        let failed = |why| Halt::Fail(format!("the detail call failed: {why}"));
        outcomes.extend(upstream.details(batch, ATTEMPTS).await?.map_err(failed)?.outcomes);
    }
    let mut warnings = Vec::new();
    if let Some(path) = &detail.version
        && let Some(record) = outcomes.iter().flatten().find(|record| record.version.is_none())
    {
        let why = "an older record could replace a newer one";
        warnings.push(format!("the record of {:?} has nothing at {path}; {why}", record.key));
    }
    let records = outcomes.into_iter().map(|outcome| match outcome {
        Ok(record) => (record.key, Ok(record.payload)),
        Err(failure) => (failure.key, Err(failure.why)),
    });
    Ok(Found { listed: keys.len(), records: records.collect(), warnings })
}
