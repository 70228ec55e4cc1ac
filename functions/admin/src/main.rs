use std::sync::Arc;

use makegood_core::{Db, Error, doctor::Exam, events::EventBridge};
use makegood_runtime::{Exit, bad_payload, gateway, serve, start};
use serde_json::Value;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let bus = Arc::new(EventBridge::new(&settings));
    let router = admin::router(&settings, Db::new(&settings)?, bus)?;
    let examine = async |exam: &mut Exam| {
        exam.issuer("ADMIN").await;
        exam.bus().await;
    };
    serve(&settings, examine, async |payload: Value, _| {
        // API Gateway always adds `requestContext`, so a payload without it is a direct invocation.
        if payload.get("requestContext").is_none() {
            let reply = admin::direct::answer(&router, payload).await?;
            return serde_json::to_value(reply).map_err(Error::internal);
        }
        gateway::answer(&router, serde_json::from_value(payload).map_err(bad_payload)?).await
    })
    .await
}
