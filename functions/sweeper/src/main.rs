use std::sync::Arc;

use makegood_core::{
    Db,
    doctor::{Exam, schedules},
    events::EventBridge,
};
use makegood_runtime::{Exit, serve, start};
use sweeper::{Sweeper, Task};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let (db, bus) = (Db::new(&settings)?, Arc::new(EventBridge::new(&settings)));
    let sweeper = Sweeper::new(&settings, db.clone(), bus)?;
    let examine = async |exam: &mut Exam| {
        exam.bus().await;
        exam.report.checks.extend(makegood_providers::try_keys(&exam.settings).await);
        exam.last_runs().await;
    };
    serve(&settings, examine, async |task: Task, deadline| {
        let summary = sweeper.run(task, deadline).await?;
        schedules::note_run(&db, &task.name()).await;
        Ok(summary)
    })
    .await
}
