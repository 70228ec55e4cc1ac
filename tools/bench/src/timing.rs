//! Timing calls, one at a time or several at once.

use std::time::Instant;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

/// How many callers every measure of throughput has.
pub const AT_ONCE: usize = 8;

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

/// By nearest rank.
pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 50)
}
