//! The invocation loop, with JSON logs that carry the request id.

use std::time::{Duration, SystemTime};

use lambda_runtime::{Context, Diagnostic, LambdaEvent, service_fn};
use makegood_core::{
    Result, Settings,
    doctor::{self, Exam, Report},
    metrics,
    time::Deadline,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tracing::{Instrument, Level};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::bad_payload;

pub type Exit = Result<(), lambda_runtime::Error>;

/// Under `cargo lambda watch`, an invocation's deadline has already passed when it starts. Such an
/// invocation gets this time limit instead.
const LOCAL_TIME_LIMIT: Duration = Duration::from_secs(60);

/// Loads the settings and starts logs and metrics.
pub async fn start() -> Result<Settings> {
    let settings = Settings::load().await?;
    let level = settings.parsed("LOG_LEVEL")?.unwrap_or(Level::INFO);
    // Libraries log only warnings and errors, because their more verbose levels include payloads
    // and credentials.
    let ours = ["makegood", "admin", "bonus_worker", "collector", "migrate", "sweeper", "verify"];
    let targets = Targets::new().with_default(Level::WARN).with_targets(ours.map(|to| (to, level)));
    // Each log line lists all of its enclosing spans. The request id is on the outermost span, so
    // logging only the current span would lose the id inside a nested span, such as a job's.
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_current_span(false);
    metrics::start(&settings);
    tracing_subscriber::registry().with(json).with(targets).init();
    Ok(settings)
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<O> {
    Handled(O),
    Examined(Report),
}

/// Passes each invocation to `handle`, until Lambda ends the process. An invocation from `makegood
/// doctor` runs health checks instead, and `examine` adds the checks that are specific to this
/// Lambda function.
pub async fn serve<I, O>(
    settings: &Settings,
    examine: impl AsyncFn(&mut Exam),
    handle: impl AsyncFn(I, Deadline) -> Result<O>,
) -> Exit
where
    I: DeserializeOwned,
    O: Serialize,
{
    let (examine, handle) = (&examine, &handle);
    lambda_runtime::run(service_fn(|event: LambdaEvent<Box<RawValue>>| {
        let span = tracing::error_span!("invocation", request_id = event.context.request_id);
        let invocation = async move {
            // Only a direct invocation can ask for the `doctor` checks. API Gateway builds its own
            // payload, so an HTTP caller cannot add a top-level `doctor` field.
            if let Ok(doctor::Request { doctor: terms }) = serde_json::from_str(event.payload.get())
            {
                let mut exam = Box::pin(Exam::begin(settings, terms)).await;
                Box::pin(examine(&mut exam)).await;
                return Ok(Output::Examined(exam.report));
            }
            let input = serde_json::from_str(event.payload.get()).map_err(bad_payload);
            let output = async { handle(input?, deadline(&event.context)).await };
            output.await.map(Output::Handled).map_err(|error| {
                tracing::error!(code = error.code, %error, "the invocation failed");
                Diagnostic { error_type: error.code.into(), error_message: error.to_string() }
            })
        };
        invocation.instrument(span)
    }))
    .await
}

fn deadline(context: &Context) -> Deadline {
    let remaining = context.deadline().duration_since(SystemTime::now());
    Deadline::after(remaining.unwrap_or(LOCAL_TIME_LIMIT))
}
