//! Every alarm and graph watches a metric that the functions really write.

use std::collections::{BTreeSet, HashMap};

use makegood_sandbox::payments::Fault;

use super::{
    stack::{Stack, function},
    template::{Template, items, text},
};
use crate::support::*;

/// The metrics that AWS itself publishes, as [`series`] names them.
const FROM_AWS: &[&str] = &[
    "AWS/ApiGateway 4xx ApiId AdminApi",
    "AWS/ApiGateway 4xx ApiId MemberApi",
    "AWS/ApiGateway 5xx ApiId AdminApi",
    "AWS/ApiGateway 5xx ApiId MemberApi",
    "AWS/ApiGateway Count ApiId AdminApi",
    "AWS/ApiGateway Count ApiId MemberApi",
    "AWS/ApiGateway Latency ApiId AdminApi",
    "AWS/ApiGateway Latency ApiId MemberApi",
    "AWS/Lambda Invocations FunctionName Collector",
    "AWS/RDS CPUCreditBalance DBInstanceIdentifier 127",
    "AWS/RDS CPUUtilization DBInstanceIdentifier 127",
    "AWS/RDS DiskQueueDepth DBInstanceIdentifier 127",
    "AWS/RDS FreeStorageSpace DBInstanceIdentifier 127",
    "AWS/SQS ApproximateNumberOfMessagesVisible QueueName DeadLetters.QueueName",
    // By the filter on the access log.
    "Makegood/shop ThrottledRequests",
];

/// A namespace, a metric, and each dimension's name and value.
fn series<'a>(parts: impl IntoIterator<Item = &'a Value>) -> String {
    Vec::from_iter(parts.into_iter().map(text)).join(" ")
}

fn watched(alarm: &Value) -> String {
    let dimensions = items(&alarm["Dimensions"]).flat_map(|it| [&it["Name"], &it["Value"]]);
    series([&alarm["Namespace"], &alarm["MetricName"]].into_iter().chain(dimensions))
}

/// The latest value of each series, read from the logs as CloudWatch would.
fn written(stack: &Stack) -> HashMap<String, f64> {
    let lines = [&stack.verify, &stack.worker, &stack.sweeper].into_iter().flat_map(Function::log);
    let mut values = HashMap::new();
    for line in lines.map(|line| line.parse::<Value>().unwrap()) {
        for set in items(&line["_aws"]["CloudWatchMetrics"]) {
            let age =
                chrono::Utc::now().timestamp_millis() - line["_aws"]["Timestamp"].as_i64().unwrap();
            assert!((0..3_600_000).contains(&age));
            for (metric, names) in items(&set["Metrics"])
                .flat_map(|metric| items(&set["Dimensions"]).map(move |names| (metric, names)))
            {
                let dimensions = items(names).flat_map(|name| [name, &line[text(name)]]);
                let name =
                    series([&set["Namespace"], &metric["Name"]].into_iter().chain(dimensions));
                values.insert(name, line[text(&metric["Name"])].as_f64().unwrap());
            }
        }
    }
    values
}

/// Measures everything, and returns the alarms on too much of something that would go off.
async fn ringing(stack: &Stack) -> Vec<String> {
    let heartbeats =
        || stack.sweeper.log().iter().filter(|line| line.contains("Heartbeat")).count();
    let before = heartbeats();
    for task in ["bonus", "audit", "metrics"] {
        stack.sweep(task).await;
    }
    wait_for("the metrics", async || (heartbeats() > before).then_some(())).await.unwrap();
    let (values, monitoring) = (written(stack), stack.template.nested("Monitoring"));
    let alarms = monitoring.all("AWS::CloudWatch::Alarm").into_iter().filter(|(_, alarm)| {
        let threshold: f64 = text(&alarm["Threshold"]).parse().unwrap();
        alarm["ComparisonOperator"] == "GreaterThanThreshold"
            && values.get(&watched(alarm)).is_some_and(|value| *value > threshold)
    });
    let mut names = Vec::from_iter(alarms.map(|(id, _)| id.to_owned()));
    names.sort();
    names
}

#[tokio::test]
async fn alarms_are_quiet_in_health_and_ring_on_their_faults() {
    let stack = Stack::new().await;
    stack.top_up("a01").await;
    stack.work().await;
    stack.sweep("providers").await;
    let collect = json!({ "jobName": "ShipDetailUpdateJob" });
    stack.collector.invoke(&collect).await.unwrap();
    assert_eq!(ringing(&stack).await, [""; 0]);

    stack.break_payouts().await;
    stack.top_up("b2").await;
    for _ in 0..3 {
        stack.make_jobs_due().await;
        stack.work().await;
    }
    let unreachable = stack.pay("c3").await;
    stack.sandbox.payments.bootpay.faults.set(Some(Fault::Down));
    let charge_id = stack.db.row("SELECT id FROM charge WHERE member_id = 'a01'").await;
    let refund = json!({ "amount": "100", "reason": "withdrawal" });
    let refund = Request::post(&format!("/admin/charges/{charge_id}/refunds"), refund);
    stack.operator(refund.header("Idempotency-Key", "key")).await.expect(200);
    stack.verify(&unreachable).await.problem(503, "provider_unavailable");
    stack.sandbox.payments.bootpay.faults.set(None);
    stack
        .sandbox
        .payments
        .bootpay
        .change(&unreachable.receipt_id, |it| it.order_id = "unknown".into());
    stack.webhook(&unreachable).await.expect(200);
    stack
        .sandbox
        .ships
        .set_faults(makegood_sandbox::ships::Faults { status: Some(401), ..Default::default() });
    assert_eq!(stack.collector.invoke(&collect).await.unwrap()["status"], "FAILED");
    let damage = "UPDATE charge_event_job SET created_at = NOW(6) - INTERVAL 3 HOUR;
        UPDATE batch_last_execution SET last_success_date = NOW(6) - INTERVAL 7 HOUR;
        UPDATE charge_event_job SET status = 'FAILED' WHERE status = 'DONE';
        UPDATE refund_request SET created_at = NOW(6) - INTERVAL 2 HOUR;
        UPDATE outbound_event SET created_at = NOW(6) - INTERVAL 1 DAY;
        UPDATE wallet_lot SET expires_at = NOW(6) - INTERVAL 1 DAY WHERE account = 'BONUS';
        INSERT INTO batch_failed_record (job_name, record_key, execution_id, error_message, cause, retry_count)
        VALUES ('ShipDetailUpdateJob', '1', 1, 'left out', 'LEFT_OUT', 3);
        INSERT INTO task (task_key, kind, subject, status, due_at, created_at)
        VALUES ('export', 'RECORD_EXPORT', '', 'OPEN', NOW(6), NOW(6) - INTERVAL 2 HOUR);
        INSERT INTO task (task_key, kind, subject, status, due_at, created_at)
        VALUES ('old', 'CONSUME', 'token', 'OPEN', NOW(6) - INTERVAL 2 HOUR, NOW(6) - INTERVAL 25 HOUR)";
    stack.db.execute(damage).await;
    stack.leaves_books_unbalanced("the alarms need faults to ring on");
    assert_eq!(
        ringing(&stack).await.join(" "),
        "AuditViolation DuplicatePayout FailedJob FailedRun LateBonus LateEvent LateExpiry \
         LateExport LateRefund LateTask OverRetryLimit ProviderErrors StaleWatermark UnappliedPayment UnconsumedPurchase"
    );

    let monitoring = stack.template.nested("Monitoring");
    let dashboard: Value =
        text(&monitoring.properties("Dashboard")["DashboardBody"]).parse().unwrap();
    let graphs = items(&dashboard["widgets"]).flat_map(|it| items(&it["properties"]["metrics"]));
    let alarms = monitoring.all("AWS::CloudWatch::Alarm").into_iter();
    let alarms = alarms.filter(|(id, _)| *id != "ThrottledFunction").map(|(_, it)| watched(it));
    let values = written(&stack);
    for name in alarms.chain(graphs.map(|graph| series(items(graph)))) {
        assert!(values.contains_key(&name) || FROM_AWS.contains(&&*name), "nothing writes {name}");
    }
}

#[tokio::test]
async fn a_task_that_has_not_caught_up_for_hours_rings_until_it_does() {
    let stack = Stack::new().await;
    stack.sweep("reports").await;
    stack.db.execute("UPDATE sweeper_state SET updated_at = NOW(6) - INTERVAL 7 HOUR").await;
    assert_eq!(ringing(&stack).await, ["LateSweep"]);
    stack.sweep("reports").await;
    assert_eq!(ringing(&stack).await, [""; 0]);
}

#[tokio::test]
async fn a_store_whose_records_cannot_be_read_rings_whatever_the_cause() {
    let stack = Stack::new().await;
    let unread = async |settings: &[(&str, &str)]| {
        let sweeper =
            function(&stack.template, "Sweeper", &[&[("DATABASE_CA_FILE", "")], settings].concat());
        sweeper.invoke(&json!({ "task": "providers" })).await.unwrap();
        let line = async || sweeper.log().into_iter().find(|line| line.contains("UnreadStores"));
        wait_for("the metric", line).await.unwrap().parse::<Value>().unwrap()["UnreadStores"].take()
    };
    let apple = &stack.sandbox.payments.apple;
    apple.set_unreleased(true);
    assert_eq!(unread(&[]).await, 0);
    apple.set_unreleased(false);
    assert_eq!(unread(&[]).await, 0);

    assert_eq!(unread(&[("GOOGLE_SERVICE_ACCOUNT", "{}")]).await, 1);
    assert_eq!(unread(&[("GOOGLE_PACKAGE_NAME", "com.example.other")]).await, 1);
    assert!(unread(&[("APPLE_KEY_ID", "revoked")]).await.as_u64() > Some(0));
    // Production has answered before, so its 401 no longer means an app that is not yet released.
    apple.set_unreleased(true);
    assert_eq!(unread(&[]).await, 1);
}

#[test]
fn the_throttle_alarm_covers_every_function_that_serves() {
    let template = Template::application();
    let monitoring = template.nested("Monitoring");
    let summed = items(&monitoring.properties("ThrottledFunction")["Metrics"]).skip(1);
    let summed = BTreeSet::from_iter(summed.map(|it| watched(&it["MetricStat"]["Metric"])));
    let serving = template.functions().into_iter().filter(|(id, _)| *id != "Migrate");
    let names = serving
        .map(|(_, it)| format!("AWS/Lambda Throttles FunctionName {}", text(&it["FunctionName"])));
    assert_eq!(summed, BTreeSet::from_iter(names));
}

#[test]
fn every_alarm_notifies_is_on_the_dashboard_and_has_its_runbook_entry() {
    let monitoring = Template::application().nested("Monitoring");
    let runbook = std::fs::read_to_string(project("docs/runbook.md")).unwrap();
    let dashboard = text(&monitoring.properties("Dashboard")["DashboardBody"]);
    for (id, alarm) in monitoring.all("AWS::CloudWatch::Alarm") {
        assert_eq!(alarm["AlarmActions"], json!(["Topic"]), "{id}");
        assert!(dashboard.contains(&format!("\"{id}.Arn\"")), "{id}");
        let link = format!("docs/runbook.md#{}", id.to_lowercase());
        assert!(text(&alarm["AlarmDescription"]).ends_with(&link), "{id}");
        assert!(runbook.contains(&format!("\n### {id}\n")), "{id}");
    }
}
