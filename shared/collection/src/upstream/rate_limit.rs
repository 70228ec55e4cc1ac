//! Decides when the next call may start, from the rate, the daily quota and any `Retry-After`.

use std::{
    num::NonZeroU32,
    sync::Mutex,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use makegood_core::{Result, Settings};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use tokio::time::sleep;

use super::{Halt, lock};
use crate::source::Calls;

/// The longest that the collector sleeps before a call. If it must wait longer, it releases the
/// run, and a later invocation resumes it.
const MAX_PAUSE: Duration = Duration::from_secs(300);
/// The longest wait for a `Retry-After`. If the source asks for more, we call it again after this
/// long anyway.
const MAX_WAIT: Duration = Duration::from_secs(25 * 3600);

/// Why the source cannot be called for a long while.
#[derive(Clone, Debug)]
pub(crate) struct Wait {
    /// How long to wait. `None` means until midnight in the source's time zone.
    pub time: Option<Duration>,
    pub why: String,
}

pub(crate) struct RateLimit {
    limiter: DefaultDirectRateLimiter,
    paused_until: Mutex<Instant>,
    calls_left: Mutex<Option<u32>>,
    wait: Mutex<Option<Wait>>,
}

impl RateLimit {
    pub(super) fn new(calls: &Calls, settings: &Settings) -> Result<Self> {
        let setting = settings.parsed(calls.per_second_setting.as_deref().unwrap_or_default())?;
        let rate = setting.or(NonZeroU32::new(calls.per_second)).unwrap_or(NonZeroU32::MIN);
        // Calls are spread evenly over each second, but 1% of a second's calls may start at once.
        // Without that burst, a high rate could not be reached, because a timer cannot sleep for
        // less than a millisecond.
        let burst = NonZeroU32::new(rate.get() / 100).unwrap_or(NonZeroU32::MIN);
        let limiter = RateLimiter::direct(Quota::per_second(rate).allow_burst(burst));
        Ok(Self {
            limiter,
            paused_until: Mutex::new(Instant::now()),
            calls_left: Mutex::new(calls.per_day),
            wait: Mutex::default(),
        })
    }

    /// Subtracts `calls` from what is left of today's quota.
    pub fn count_calls(&self, calls: u32) {
        let mut left = lock(&self.calls_left);
        *left = left.map(|left| left.saturating_sub(calls));
    }

    pub(super) async fn acquire(&self) -> Result<(), Halt> {
        loop {
            self.check_wait()?;
            let mut wait = self.pause_left();
            if wait.is_zero() {
                let Err(early) = self.limiter.check() else { break };
                wait = early.wait_time_from(self.limiter.clock().now());
            }
            sleep(wait).await;
        }
        if *lock(&self.calls_left) == Some(0) {
            let why = "the day's quota of calls is used up".into();
            return Err(self.begin(Wait { time: None, why }));
        }
        self.count_calls(1);
        Ok(())
    }

    /// Records that the run must wait, and returns the `Halt` that says so. Calls in flight may
    /// finish, but no new call starts.
    pub(super) fn begin(&self, wait: Wait) -> Halt {
        Halt::Wait(lock(&self.wait).get_or_insert(wait).clone())
    }

    pub(super) fn check_wait(&self) -> Result<(), Halt> {
        lock(&self.wait).clone().map_or(Ok(()), |wait| Err(Halt::Wait(wait)))
    }

    pub fn pause(&self, time: Duration) {
        let mut until = lock(&self.paused_until);
        *until = (*until).max(Instant::now() + time.min(MAX_PAUSE));
    }

    pub fn pause_left(&self) -> Duration {
        lock(&self.paused_until).saturating_duration_since(Instant::now())
    }

    pub(super) fn honor_retry_after(&self, retry_after: Duration, why: &str) -> Result<(), Halt> {
        if retry_after > MAX_PAUSE {
            let why = format!("the source asks for a wait: {why}");
            return Err(self.begin(Wait { time: Some(retry_after.min(MAX_WAIT)), why }));
        }
        self.pause(retry_after);
        Ok(())
    }
}

pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until_date = || {
        let left = DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now();
        Some(left.to_std().unwrap_or_default())
    };
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}
