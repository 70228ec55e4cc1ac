use std::sync::Arc;

use collector::Summary;
use makegood_collection::Collection;
use makegood_core::{
    Db,
    doctor::{self, Exam, schedules},
    events::EventBridge,
};
use makegood_runtime::{Exit, serve, start};
use serde_json::Value;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let (db, bus) = (Db::new(&settings)?, Arc::new(EventBridge::new(&settings)));
    let collection = Collection::new(&settings, db.clone(), bus)?;
    let examine = async |exam: &mut Exam| {
        exam.bus().await;
        makegood_collection::doctor::check_sources(exam).await;
    };
    serve(&settings, examine, async |payload: Value, deadline| {
        if payload["detail-type"] == doctor::PROBE {
            doctor::receive_probe(&db, &payload["detail"]).await?;
            return Ok(Summary { worked: false, run: None });
        }
        let summary = collector::handle(&collection, &payload, deadline).await?;
        if let Some(scheduled_job) = payload["jobName"].as_str() {
            schedules::note_run(&db, scheduled_job).await;
        }
        Ok(summary)
    })
    .await
}
