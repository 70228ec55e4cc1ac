//! A deployment with a collector, a small fleet, and the steps that these tests share.

use std::ops::Deref;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
pub use makegood_sandbox::ships::{Call, Faults, Operation, Ship, Ships, generate};

pub use crate::support::*;

pub const JOB: &str = "ShipDetailUpdateJob";
pub const API_KEY: &str = "SHIP_DETAIL_UPDATE_API";
pub const RETRY: &str = "executionMode=RECOLLECT&executor=MANUAL_RETRY";
pub const RANGE: &str = "executionMode=RECOLLECT&executor=MANUAL";

pub struct Port {
    world: World,
    pub collector: Function,
    pub ships: Ships,
    /// The fleet's keys, in order.
    pub keys: Vec<String>,
}

impl Deref for Port {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Port {
    /// With `ships` ships, all of which have just changed.
    pub async fn new(ships: u32) -> Self {
        Self::with(ships, &[]).await
    }

    pub async fn with(count: u32, more: &[(&str, &str)]) -> Self {
        let world = World::with(&[&[("COLLECTION_RETRY_PAUSE_MS", "0")], more].concat()).await;
        moto::create_bus(&world.db.name).await;
        let ships = world.sandbox.ships.clone();
        ships.replace(generate(count, 0));
        Self { collector: world.function("collector", &[]), keys: ships.keys(), ships, world }
    }

    pub async fn collect(&self, payload: Value) -> Value {
        let summary = self.collector.invoke(&payload).await;
        summary.unwrap_or_else(|why| panic!("{why:?}\n{}", self.collector.log().join("\n")))
    }

    /// The schedule's invocation.
    pub async fn normal_run(&self) -> Value {
        self.collect(json!({ "jobName": JOB })).await
    }

    /// One `RunRequested` invocation.
    pub async fn work(&self) -> Value {
        self.collect(run_requested()).await
    }

    /// Works until no run is waiting, and returns each invocation's summary.
    pub async fn drain(&self) -> Vec<Value> {
        let mut summaries = Vec::new();
        loop {
            match self.work().await {
                summary if summary["worked"] == true => summaries.push(summary),
                _ => return summaries,
            }
        }
    }

    pub async fn get(&self, path: &str) -> Value {
        self.operator(Request::get(&format!("/api/batch/{path}"))).await.expect(200)
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.operator(Request::post(&format!("/api/batch/{path}"), body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        self.operator(Request::new("PUT", &format!("/api/batch/{path}")).json(body)).await
    }

    pub async fn execute(&self, query: &str, body: Value) -> Reply {
        self.post(&format!("jobs/{JOB}/execute?{query}"), body).await
    }

    /// Queues a run, and returns its id.
    pub async fn start(&self, query: &str, body: Value) -> Value {
        self.execute(query, body).await.expect(202)["executionId"].clone()
    }

    pub async fn set_watermark(&self, time: DateTime<Utc>) -> Reply {
        self.put(
            &format!("jobs/{JOB}/watermark"),
            json!({ "lastSuccessDate": time, "reason": "test" }),
        )
        .await
    }

    pub async fn watermark(&self) -> Value {
        self.ship_source_in("jobs").await["lastSuccessDate"].clone()
    }

    /// Found by name, so that adding a definition to `infra/sources/` breaks no test.
    pub async fn ship_source_in(&self, list: &str) -> Value {
        let page = self.get(list).await;
        let mut items = page["items"].as_array().unwrap().iter();
        items.find(|item| item["apiKey"] == API_KEY).unwrap().clone()
    }

    /// Makes the source leave out the ships at these places in the fleet.
    pub fn omit(&self, places: &[usize]) {
        self.ships.set_faults(Faults { omitted: self.keys_at(places), ..Faults::default() });
    }

    pub fn keys_at<T: FromIterator<String>>(&self, places: &[usize]) -> T {
        places.iter().map(|place| self.keys[*place].clone()).collect()
    }

    /// Each open failure as `place:count`, in the fleet's order.
    pub async fn open(&self) -> Vec<String> {
        let sql = "SELECT record_key, retry_count FROM batch_failed_record WHERE status = 'FAILED' ORDER BY 1";
        let rows = self.db.rows(sql).await;
        let place = |row: &String| {
            let (key, count) = row.rsplit_once(' ').unwrap();
            format!("{}:{count}", self.keys.iter().position(|known| known == key).unwrap())
        };
        rows.iter().map(place).collect()
    }

    pub async fn open_ids(&self) -> Vec<Value> {
        column(&self.get("failed-records?status=FAILED").await, "id")
    }

    pub async fn stored(&self) -> u64 {
        self.db.count("collected_record").await
    }

    pub async fn until_stored(&self, count: u64) {
        wait_for("records", async || (self.stored().await >= count).then_some(())).await.unwrap();
    }

    /// Waits until the source has been sent a call of this kind.
    pub async fn until_called(&self, operation: Operation) {
        let called =
            async || self.ships.take_calls().into_iter().find(|call| call.operation == operation);
        wait_for("a call", called).await.unwrap();
    }

    pub async fn expire_lease(&self) {
        let sql = "UPDATE batch_job_execution SET lease_expires_at = NOW(6) - INTERVAL 1 SECOND
                   WHERE lease_token IS NOT NULL";
        assert_eq!(self.db.execute(sql).await, 1);
    }
}

/// Stalls every call of one kind after the first few.
pub fn stall(only: Operation, after_calls: u32) -> Faults {
    Faults { only: Some(only), after_calls, stall: true, ..Faults::default() }
}

pub fn run_requested() -> Value {
    serde_json::from_slice(&std::fs::read(project("events/collector/run-requested.json")).unwrap())
        .unwrap()
}

/// In Seoul, where operators' days are read.
pub fn days_ago(days: i64) -> NaiveDate {
    (Utc::now() - TimeDelta::days(days)).with_timezone(&chrono_tz::Asia::Seoul).date_naive()
}

pub fn range(from_days_ago: i64, to_days_ago: i64) -> Value {
    json!({ "from": days_ago(from_days_ago), "to": days_ago(to_days_ago) })
}

/// The named fields of `value`, with a space between.
pub fn fields(value: &Value, names: &str) -> String {
    let text = |name| value[name].as_str().map_or_else(|| value[name].to_string(), String::from);
    Vec::from_iter(names.split(' ').map(text)).join(" ")
}

pub fn asked_keys(calls: &[Call]) -> Vec<String> {
    let mut keys = Vec::from_iter(calls.iter().flat_map(|call| call.keys.clone()));
    keys.sort();
    keys
}

pub fn listings(calls: &[Call]) -> usize {
    calls.iter().filter(|call| call.operation == Operation::List).count()
}

#[track_caller]
pub fn assert_says(message: &Value, text: &str) {
    assert!(
        message.as_str().is_some_and(|message| message.contains(text)),
        "{message} lacks {text:?}"
    );
}
