//! When the next call may go: within the rate, and after any `Retry-After` that one call was given.

use std::{
    num::NonZeroU32,
    sync::Mutex,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use tokio::time::sleep;

use super::{Halt, lock};
use crate::{Result, Settings, collection::source::Calls};

/// Waiting longer would only spend Lambda time: the run fails, and the next one covers its window.
const MAX_PAUSE: Duration = Duration::from_secs(300);

pub(in crate::collection) struct Pace {
    limiter: DefaultDirectRateLimiter,
    paused_until: Mutex<Instant>,
}

impl Pace {
    pub(super) fn new(calls: &Calls, settings: &Settings) -> Result<Self> {
        let setting = settings.parsed(calls.per_second_setting.as_deref().unwrap_or_default())?;
        let rate = setting.or(NonZeroU32::new(calls.per_second)).unwrap_or(NonZeroU32::MIN);
        // Calls are spread evenly. The small burst makes up for timers that tick in milliseconds.
        let burst = NonZeroU32::new(rate.get() / 100).unwrap_or(NonZeroU32::MIN);
        let limiter = RateLimiter::direct(Quota::per_second(rate).allow_burst(burst));
        Ok(Self { limiter, paused_until: Mutex::new(Instant::now()) })
    }

    pub(super) async fn turn(&self) {
        loop {
            let mut wait = self.pause_left();
            if wait.is_zero() {
                let Err(early) = self.limiter.check() else { return };
                wait = early.wait_time_from(self.limiter.clock().now());
            }
            sleep(wait).await;
        }
    }

    pub fn pause(&self, time: Duration) {
        let mut until = lock(&self.paused_until);
        *until = (*until).max(Instant::now() + time.min(2 * MAX_PAUSE));
    }

    pub fn pause_left(&self) -> Duration {
        lock(&self.paused_until).saturating_duration_since(Instant::now())
    }

    /// `Retry-After` is a number of seconds or a date.
    pub(super) fn obey(&self, headers: &HeaderMap) {
        let Some(text) = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()) else {
            return;
        };
        let until_date =
            || (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok();
        self.pause(
            text.parse().ok().map(Duration::from_secs).or_else(until_date).unwrap_or_default(),
        );
    }

    pub(super) fn check_pause(&self, why: &str) -> Result<(), Halt> {
        if self.pause_left() <= MAX_PAUSE {
            return Ok(());
        }
        Err(Halt::Fail(format!("the source asks for a wait of over 5 minutes: {why}")))
    }
}
