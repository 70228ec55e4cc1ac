//! Outbound events, through moto's EventBridge and a rule, and pruning.

use std::{sync::Mutex, time::Duration};

use futures_util::future::BoxFuture;
use makegood_core::{
    Db, Error, Kind, Result, Settings,
    events::{Bus, Event, outbox},
    time::Deadline,
};

use super::till::*;

const JOB: &str = "ShipDetailUpdateJob";

/// A queue that gets every outbound event on the deployment's bus.
async fn subscribe(world: &World) -> Value {
    let name = &world.db.name;
    let types = json!([{ "anything-but": "RunRequested" }]);
    let pattern = json!({ "source": ["makegood"], "detail-type": types }).to_string();
    let arn = format!("arn:aws:sqs:ap-northeast-2:123456789012:{name}");
    let queue = moto::call("sqs", "AmazonSQS.CreateQueue", json!({ "QueueName": name })).await;
    for (action, request) in [
        ("CreateEventBus", json!({ "Name": name })),
        ("PutRule", json!({ "Name": name, "EventBusName": name, "EventPattern": pattern })),
        (
            "PutTargets",
            json!({ "Rule": name, "EventBusName": name, "Targets": [{ "Id": "q", "Arn": arn }] }),
        ),
    ] {
        moto::call("events", &format!("AWSEvents.{action}"), request).await;
    }
    json!({ "QueueUrl": queue["QueueUrl"], "VisibilityTimeout": 3600 })
}

/// The type and detail of each event that has arrived since the last call.
async fn received(queue: &Value) -> Vec<(String, Value)> {
    let mut events = Vec::new();
    loop {
        let reply = moto::call("sqs", "AmazonSQS.ReceiveMessage", queue.clone()).await;
        let Some(body) = reply["Messages"][0]["Body"].as_str() else { return events };
        let event: Value = serde_json::from_str(body).unwrap();
        events.push((shown(&event, "detail-type"), event["detail"].clone()));
    }
}

#[tokio::test]
async fn each_type_arrives_in_the_shape_that_the_manual_shows() {
    let world = World::promotion().await;
    let queue = subscribe(&world).await;
    let paid = world.top_up("member-1").await;
    world.verify(&paid).await.expect(200);
    let refund = json!({ "amount": "5000", "reason": "withdrawal" });
    let refund = Request::post(&format!("/admin/charges/{}/refunds", paid.charge_id), refund);
    world.operator(refund.header("Idempotency-Key", "key")).await.expect(200);
    world.break_payouts().await;
    world.top_up("member-1").await;
    for _ in 0..3 {
        world.make_jobs_due().await;
        world.work().await;
    }
    world.function("collector", &[]).invoke(&json!({ "jobName": JOB })).await.unwrap();
    world.app_server(grant_request("gift", "member-1", 50)).await.expect(200);
    for end in ["NOW(6) + INTERVAL 1 DAY", "NOW(6)"] {
        let set = format!("UPDATE wallet_lot SET expires_at = {end} WHERE origin = 'GRANT'");
        world.db.execute(&set).await;
        world.sweep("wallets").await;
    }
    let charge = world.start_charge("member-1", "BOOTPAY").await;
    let [first, second] = [(); 2].map(|()| Paid {
        member: "member-1".into(),
        charge_id: shown(&charge, "chargeId"),
        receipt_id: world.sandbox.payments.bootpay.pay(&charge["checkout"]),
    });
    world.verify(&first).await.expect(200);
    // The repeats find the payment listed, and add no event.
    for _ in 0..2 {
        world.verify(&second).await.problem(409, "second_payment");
        world.webhook(&second).await.expect(200);
    }
    assert_eq!(received(&queue).await, []);

    assert_eq!(shown(&world.sweep("wake").await, "published refused"), "11 0");
    assert_eq!(world.sweep("wake").await["published"], 0);
    let events = received(&queue).await;
    let types = Vec::from_iter(events.iter().map(|(name, _)| name.as_str()));
    assert_eq!(
        types.join(" "),
        "ChargeCompleted BonusPaid RefundApplied RefundFinished ChargeCompleted BonusJobFailed \
         RunFinished CansExpiring CansExpired ChargeCompleted PaymentNeedsReview"
    );
    assert_eq!(events[2].1["chargeId"], paid.charge_id);
    let in_feed = events.iter().map(|(name, detail)| json!({ "type": name, "detail": detail }));
    assert_eq!(world.view("/events").await["items"], Value::from_iter(in_feed));

    let manual = std::fs::read_to_string(project("docs/events.md")).unwrap();
    for (name, mut detail) in events {
        let section = manual.split_once(&format!("### {name}")).unwrap().1;
        let example = section.split("```").nth(1).unwrap().trim_start_matches("json");
        let example: Value = serde_json::from_str(example).unwrap();
        for varying in ["eventId", "occurredAt", "expiresAt", "chargeId", "keyCount", "storedCount"]
        {
            if let Some(value) = detail.get_mut(varying) {
                *value = example[varying].clone();
            }
        }
        assert_eq!(detail, example, "{name}");
    }
}

#[tokio::test]
async fn an_event_sent_again_keeps_its_id() {
    let world = World::shop().await;
    let queue = subscribe(&world).await;
    world.top_up("a01").await;
    let cut_off = world.function("sweeper", &[("EVENT_BUS_NAME", "")]);
    cut_off.invoke(&json!({ "task": "wake" })).await.unwrap_err();
    assert_eq!(world.sweep("wake").await["published"], 1);
    world.db.execute("UPDATE outbound_event SET published_at = NULL").await;
    world.sweep("wake").await;
    let events = received(&queue).await;
    assert_eq!((events.len(), &events[0]), (2, &events[1]));
    assert_eq!(events[0].1["eventId"], world.db.row("SELECT event_id FROM outbound_event").await);
}

#[tokio::test]
async fn a_change_whose_event_cannot_be_written_does_not_happen() {
    let world = World::shop().await;
    let paid = world.pay("a01").await;
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON outbound_event FOR EACH ROW SIGNAL SQLSTATE '45000'";
    world.db.execute(refuse).await;
    world.verify(&paid).await.problem(503, "database_unavailable");
    assert_eq!(world.wallet("a01").await, [0, 0, 0]);
}

/// Refuses the first event of all, as EventBridge can within a call that succeeds.
#[derive(Default)]
struct Choosy(Mutex<Vec<usize>>);

impl Bus for Choosy {
    fn send<'a>(&'a self, events: &'a [Event]) -> BoxFuture<'a, Result<Vec<Result<()>>>> {
        self.0.lock().unwrap().push(events.len());
        let outcome = |event: &Event| match event.detail["n"] == 1 {
            true => Err(Error::untranslated((Kind::Unavailable, "bus_unavailable"), "throttled")),
            false => Ok(()),
        };
        Box::pin(async move { Ok(events.iter().map(outcome).collect()) })
    }
}

async fn add_events(world: &World, count: u32, published_at: &str) {
    let insert = format!(
        "SET cte_max_recursion_depth = 10000;
         INSERT INTO outbound_event (event_id, detail_type, detail, created_at, published_at)
         WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count})
         SELECT UUID(), 'BonusPaid', JSON_OBJECT('n', n), '2020-01-01', {published_at} FROM s"
    );
    world.db.execute(&insert).await;
}

#[tokio::test]
async fn a_refused_event_waits_and_holds_up_no_other() {
    let world = World::new().await;
    add_events(&world, 23, "NULL").await;
    let (db, bus) =
        (Db::new(&Settings::from_iter(world.settings.clone())).unwrap(), Choosy::default());
    let summary =
        outbox::publish(&db, &bus, Deadline::after(Duration::from_secs(600))).await.unwrap();
    assert_eq!((summary.published, summary.refused), (22, 1));
    assert_eq!(*bus.0.lock().unwrap(), [10, 10, 3]);
    assert_eq!(
        world.db.rows("SELECT id FROM outbound_event WHERE published_at IS NULL").await,
        ["1"]
    );
}

#[tokio::test]
async fn prune_removes_old_published_events_and_call_logs_and_no_money_record() {
    let world = World::promotion().await;
    subscribe(&world).await;
    world.refund(&world.top_up("a01").await, 5000).await;
    world.function("collector", &[]).invoke(&json!({ "jobName": JOB })).await.unwrap();
    world.db.execute("DELETE FROM outbound_event").await;
    add_events(&world, 1100, "NOW(6) - INTERVAL 31 DAY").await;
    add_events(&world, 2, "NOW(6) - INTERVAL 29 DAY").await;
    add_events(&world, 3, "NULL").await;
    let money = "member, payment, payment_refund, charge, charge_event_job, ledger_entry";
    for table in money.split(", ") {
        world.db.execute(&format!("UPDATE {table} SET created_at = '2020-01-01'")).await;
    }
    let calls = world.db.execute("UPDATE batch_api_call_log SET called_at = '2020-01-01'").await;
    assert!(calls > 0);
    let before = world.db.rows(&format!("CHECKSUM TABLE {money}")).await;

    assert_eq!(world.sweep("prune").await, json!({ "events": 1100, "callLogs": calls }));
    assert_eq!(world.db.count("outbound_event").await, 5);
    assert_eq!(world.db.rows(&format!("CHECKSUM TABLE {money}")).await, before);
}
