//! Brings the schema and the application's database user up to date, and reports the outcome to
//! CloudFormation. Work that can fail is done inside the invocation, because an error at start-up
//! could not be reported to CloudFormation.

mod custom_resource;

use std::time::Duration;

use makegood_core::{
    Error, Kind, Result, Settings,
    db::upgrade::{self, Outcome, Step},
    doctor::Exam,
    time::Deadline,
};
use makegood_runtime::{Exit, bad_payload, serve, start};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use self::custom_resource::Request;

/// Time reserved before the deadline, for sending the reply to CloudFormation.
const RESERVE: Duration = Duration::from_secs(15);

/// The payload of a direct invocation.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Direct {
    #[serde(default)]
    step: Step,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let examine = async |exam: &mut Exam| exam.schema_and_grants().await;
    serve(&settings, examine, async |payload, deadline| handle(&settings, payload, deadline).await)
        .await
}

async fn handle(settings: &Settings, payload: Value, deadline: Deadline) -> Result<Value> {
    if payload.get("RequestType").is_none() {
        let Direct { step } = serde_json::from_value(payload).map_err(bad_payload)?;
        return Ok(json!(apply(settings, step, deadline).await?));
    }
    let request: Request = serde_json::from_value(payload).map_err(bad_payload)?;
    let release = settings.optional("RELEASE").unwrap_or_default();
    let outcome = match request.step(release) {
        Some(step) => apply(settings, step, deadline).await,
        None => Ok(Outcome::default()),
    };
    request.reply(release, outcome.as_ref().err()).await?;
    // Return `Ok` even if the migration failed, as CloudFormation has already been told. After an
    // `Err`, Lambda would run the migration again while CloudFormation was rolling the stack back.
    Ok(outcome.map(|outcome| json!(outcome)).unwrap_or_else(|error| {
        tracing::error!(code = error.code, %error, "the deployment fails");
        json!({ "failed": error.to_string() })
    }))
}

async fn apply(settings: &Settings, step: Step, deadline: Deadline) -> Result<Outcome> {
    let late = "the migrations did not finish in time; run them again, and they go on";
    let finished = timeout(deadline.leaving(RESERVE).remaining(), upgrade::run(settings, step));
    let outcome = finished
        .await
        .map_err(|_| Error::untranslated((Kind::Unavailable, "migration_failed"), late))??;
    tracing::info!(applied = ?outcome.applied, pending = ?outcome.pending, "the migrations ran");
    Ok(outcome)
}
