//! `RunRequested` and `RunFinished`, through moto's EventBridge and a rule.

use axum::{Json, Router, routing::post};
use tokio::{net::TcpListener, task::JoinSet};

use super::port::*;

/// A rule on the deployment's bus. moto cannot invoke a function, so its target is a queue.
struct Rule {
    queue: Value,
}

impl Rule {
    async fn new(port: &Port, detail_type: &str) -> Self {
        let name = &port.db.name;
        let queue = moto::call("sqs", "AmazonSQS.CreateQueue", json!({ "QueueName": name })).await;
        let pattern = json!({ "source": ["makegood"], "detail-type": [detail_type] }).to_string();
        moto::call(
            "events",
            "AWSEvents.PutRule",
            json!({ "Name": name, "EventBusName": name, "EventPattern": pattern }),
        )
        .await;
        let targets = json!([{ "Id": "queue", "Arn": format!("arn:aws:sqs:ap-northeast-2:123456789012:{name}") }]);
        moto::call(
            "events",
            "AWSEvents.PutTargets",
            json!({ "Rule": name, "EventBusName": name, "Targets": targets }),
        )
        .await;
        Self { queue: queue["QueueUrl"].clone() }
    }

    async fn next(&self) -> Option<Value> {
        let request = json!({ "QueueUrl": self.queue, "VisibilityTimeout": 3600 });
        let reply = moto::call("sqs", "AmazonSQS.ReceiveMessage", request).await;
        Some(serde_json::from_str(reply["Messages"][0]["Body"].as_str()?).unwrap())
    }

    /// Delivers every event twice, until none is left, and returns the runs that were worked on.
    async fn deliver(&self, port: &Port) -> Vec<String> {
        let mut runs = Vec::new();
        while let Some(event) = self.next().await {
            let summaries = [port.collect(event.clone()).await, port.collect(event).await];
            let worked = summaries.iter().filter(|summary| summary["worked"] == true);
            runs.extend(worked.map(|run| fields(run, "executor status")));
        }
        runs
    }
}

#[tokio::test]
async fn a_run_and_its_auto_retry_are_driven_by_events_alone() {
    let port = Port::new(3).await;
    let rule = Rule::new(&port, "RunRequested").await;
    port.omit(&[0]);
    port.start("", json!({})).await;
    let event = rule.next().await.unwrap();
    assert_eq!(event["detail"], run_requested()["detail"]);
    assert_eq!(port.collect(event).await["status"], "COMPLETED");
    assert_eq!(rule.deliver(&port).await, ["AUTO_RETRY COMPLETED"]);
    assert_eq!(port.open().await, ["0:1"]);
}

#[tokio::test]
async fn a_request_that_cannot_be_sent_is_made_up_for_by_wake() {
    let port = Port::new(3).await;
    let rule = Rule::new(&port, "RunRequested").await;
    let cut_off = port.function("admin", &[("EVENT_BUS_NAME", "")]);
    let execute = Request::post(&format!("/api/batch/jobs/{JOB}/execute"), json!({}));
    send(&cut_off, execute.bearer(&port.sandbox.issuer.operator())).await.expect(202);
    assert_eq!(rule.next().await, None);
    assert_eq!(port.sweep("wake").await["runsRequested"], 1);
    assert_eq!(rule.deliver(&port).await, ["NORMAL COMPLETED"]);
    assert_eq!(port.sweep("wake").await["runsRequested"], 0);
}

/// moto takes every entry, so a stub gives EventBridge's answer for one that it refuses.
#[tokio::test]
async fn an_entry_that_is_refused_inside_a_200_does_not_count_as_sent() {
    let port = Port::new(1).await;
    port.start("", json!({})).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let refuse = async || {
        Json(json!({ "FailedEntryCount": 1, "Entries": [{ "ErrorCode": "InternalFailure" }] }))
    };
    let mut server = JoinSet::new();
    server.spawn(axum::serve(listener, Router::new().route("/", post(refuse))).into_future());

    let sweeper = port.function("sweeper", &[("AWS_ENDPOINT_URL", &origin)]);
    let failure = sweeper.invoke(&json!({ "task": "wake" })).await.unwrap_err();
    assert!(format!("{failure:?}").contains("InternalFailure"), "{failure:?}");
    assert_eq!(port.sweep("wake").await["runsRequested"], 1);
}

#[tokio::test]
async fn the_end_of_a_run_is_announced() {
    let port = Port::new(3).await;
    let rule = Rule::new(&port, "RunFinished").await;
    port.omit(&[0]);
    let schedule = std::fs::read(project("events/collector/schedule.json")).unwrap();
    port.collect(serde_json::from_slice(&schedule).unwrap()).await;
    port.post("executions/2/stop", json!({})).await.expect(200);
    port.sweep("wake").await;
    let shown = "executionId jobName executor status keyCount storedCount failedCount errorMessage";
    let mut events =
        [rule.next().await, rule.next().await].map(|it| fields(&it.unwrap()["detail"], shown));
    events.sort();
    assert_eq!(
        events,
        [
            format!("1 {JOB} NORMAL COMPLETED 3 2 1 null"),
            format!("2 {JOB} AUTO_RETRY STOPPED 1 0 0 null")
        ]
    );
}

#[tokio::test]
async fn a_released_run_is_requested_again_and_still_waits_out_its_retry_after() {
    let port = Port::new(3).await;
    let rule = Rule::new(&port, "RunRequested").await;
    let retry_after = Some("200".into());
    port.ships.set_faults(Faults {
        status: Some(429),
        retry_after,
        times: Some(1),
        ..Faults::default()
    });
    let brief = port.function_within("collector", &[], std::time::Duration::from_secs(6));
    assert_eq!(brief.invoke(&json!({ "jobName": JOB })).await.unwrap()["status"], "STARTED");
    assert_eq!(brief.invoke(&rule.next().await.unwrap()).await.unwrap()["status"], "STARTED");
    assert_eq!(port.ships.take_calls().len(), 1);
    port.db.execute("UPDATE batch_job_execution SET paused_until = NOW(6)").await;
    assert_eq!(rule.deliver(&port).await, ["NORMAL COMPLETED"]);
}

#[tokio::test]
async fn the_schedule_reaches_its_own_run_when_the_events_of_those_ahead_were_lost() {
    let port = Port::new(3).await;
    port.omit(&[0]);
    port.normal_run().await;
    port.start(RANGE, range(20, 1)).await;
    let run = port.normal_run().await;
    assert_eq!(fields(&run, "executionId executor status"), "4 NORMAL COMPLETED");
    assert_eq!(
        port.db
            .rows("SELECT executor, status FROM batch_job_execution WHERE id > 1 ORDER BY id")
            .await,
        ["AUTO_RETRY COMPLETED", "MANUAL STARTING", "NORMAL COMPLETED", "AUTO_RETRY STARTING"]
    );
}
