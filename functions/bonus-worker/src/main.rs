use std::time::Duration;

use makegood_core::{
    Db,
    doctor::{Exam, schedules},
    metrics,
};
use makegood_money::bonus::worker;
use makegood_runtime::{Exit, serve, start};
use serde::de::IgnoredAny;

/// Time reserved before Lambda's deadline, to finish paying the current bonus job and to release
/// any other jobs that the worker has claimed.
const RESERVE: Duration = Duration::from_secs(20);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let db = Db::new(&settings)?;
    serve(
        &settings,
        async |_: &mut Exam| {},
        async |_: IgnoredAny, deadline| {
            let tally = worker::run(&db, deadline.leaving(RESERVE)).await?;
            metrics::heartbeat("worker");
            schedules::note_run(&db, schedules::WORKER).await;
            Ok(tally)
        },
    )
    .await
}
