//! Checks the event bus by sending a test event and waiting for the collector to receive it.
//! EventBridge accepts events even for a bus that does not exist, so only delivery proves that the
//! function's role, the bus and the rule all work.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::Exam;
use crate::{
    Db, Result,
    check::Check,
    events::{Bus, Event, EventBridge},
    settings::Area,
    sweeper_state,
};

/// The test event's type. The EventBridge rule that sends `RunRequested` events to the collector
/// also matches this type.
pub const PROBE: &str = "DoctorProbe";

const STATE: &str = "probe";
const DEFAULT_WAIT_SECONDS: u8 = 15;
/// The longest wait for the test event. It lets the `admin` function answer within its 29-second
/// time limit.
const LONGEST_WAIT_SECONDS: u8 = 20;
const PAUSE: Duration = Duration::from_millis(200);

/// Called by the collector to record that a test event has arrived.
pub async fn receive_probe(db: &Db, detail: &Value) -> Result<()> {
    sweeper_state::put(db, STATE, &detail["token"].as_str().unwrap_or_default()).await
}

impl Exam {
    pub async fn bus(&mut self) {
        let bus = EventBridge::new(&self.settings);
        if let Err(error) = bus.check_exists().await {
            let advice = "Events are being lost. If the bus was deleted, create it and its rule \
                again by the same names; otherwise check the function's role and the NAT gateway.";
            return self.note(Check::failed("bus", error, advice));
        }
        self.note(Check::ok("bus", "it exists"));
        // Skip the delivery test if there is no collector, the only function that
        // receives the event.
        let has_collector = !matches!(self.settings.left_out(), Ok(Some(Area::Collection)));
        let Some(db) = self.db.as_ref().filter(|_| has_collector) else { return };
        let seconds =
            self.terms.wait_seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(LONGEST_WAIT_SECONDS);
        let check = match arrives(db, &bus, Duration::from_secs(seconds.into())).await {
            Ok(true) => Check::ok("event", "a test event reached the collector"),
            Ok(false) => Check::failed(
                "event",
                format!("a test event did not reach the collector in {seconds} s"),
                "A new rule takes a minute to work, so try again. Then see that the rule \
                 RunRequested is enabled, that the collector starts, and the dead-letter queue.",
            ),
            Err(error) => {
                Check::failed("event", error, "Allow events:PutEvents in the function's role.")
            }
        };
        self.note(check);
    }
}

async fn arrives(db: &Db, bus: &EventBridge, wait: Duration) -> Result<bool> {
    let token = Uuid::new_v4().to_string();
    let event = Event { detail_type: PROBE.into(), detail: json!({ "token": token }) };
    bus.send(&[event]).await?.into_iter().collect::<Result<()>>()?;
    let give_up = Instant::now() + wait;
    while Instant::now() < give_up {
        sleep(PAUSE).await;
        if sweeper_state::get::<String>(db, STATE).await?.as_ref() == Some(&token) {
            return Ok(true);
        }
    }
    Ok(false)
}
