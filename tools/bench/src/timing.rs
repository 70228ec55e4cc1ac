//! Times calls: one at a time, several at once, and in turns with a reference.

use std::time::Instant;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::rig::Rig;

/// How many callers every measure of throughput has.
pub const AT_ONCE: usize = 8;
/// Enough calls for every process to have its connection, its keys and its prepared statements.
pub const WARM_UPS: usize = 5 * AT_ONCE;

const ROUNDS: usize = 5;

/// How fast one round of calls went.
pub struct Pace {
    pub per_second: f64,
    pub p99_ms: f64,
}

impl Pace {
    /// Makes the calls [`AT_ONCE`] at a time. Each call returns its own milliseconds.
    pub async fn of(
        calls: impl Iterator<Item = impl Future<Output = Result<f64>>>,
    ) -> Result<Self> {
        let (times, ms) = timed(at_once(calls)).await?;
        Ok(Self { per_second: per_second(times.len(), ms), p99_ms: percentile(times, 99) })
    }

    pub fn median(rounds: Vec<Self>) -> Self {
        Self {
            per_second: median(rounds.iter().map(|round| round.per_second)),
            p99_ms: median(rounds.iter().map(|round| round.p99_ms)),
        }
    }
}

/// Runs five rounds, or two in a shrunken run, and returns each side's results. Every side takes
/// one turn in each round, so that a slow minute on the machine affects them all alike.
pub async fn in_turns<Side: Copy, T, const N: usize>(
    rig: &Rig,
    sides: [Side; N],
    mut turn: impl AsyncFnMut(Side) -> Result<T>,
) -> Result<[Vec<T>; N]> {
    let mut results = sides.map(|_| Vec::new());
    for _ in 0..rig.sized(ROUNDS).max(2) {
        for (side, results) in sides.into_iter().zip(&mut results) {
            results.push(turn(side).await?);
        }
    }
    Ok(results)
}

pub fn per_second(count: usize, ms: f64) -> f64 {
    count as f64 * 1000.0 / ms
}

/// The work's result, and how many milliseconds it took.
pub async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<(T, f64)> {
    let started = Instant::now();
    Ok((work.await?, started.elapsed().as_secs_f64() * 1000.0))
}

/// Keeps [`AT_ONCE`] pieces of work under way, and stops at the first error.
pub async fn at_once<T>(
    work: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    stream::iter(work).buffer_unordered(AT_ONCE).try_collect().await
}

/// Uses the nearest-rank method.
pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 50)
}
