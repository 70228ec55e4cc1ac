//! The four kinds of run: what each reads, writes and starts.

use chrono::{TimeDelta, Utc};

use super::port::*;

const KIND: &str = "status executionMode executor sourceStepExecutionId";
const COUNTS: &str = "keyCount storedCount failedCount failedRecordCount";

#[tokio::test]
async fn a_normal_run_collects_what_changed_and_moves_the_watermark_to_its_window_end() {
    let port = Port::new(250).await;
    port.ships.put(Ship::new("9074729", "LONG AGO", Utc::now() - TimeDelta::days(9)));

    let run = port.normal_run().await;
    assert_eq!(fields(&run, KIND), "COMPLETED NORMAL NORMAL null");
    assert_eq!(fields(&run, COUNTS), "250 250 0 0");
    let calls = port.ships.take_calls();
    assert_eq!((listings(&calls), calls.len()), (1, 4));
    assert_eq!(asked_keys(&calls), port.keys);
    assert_eq!(port.watermark().await, run["windowEnd"]);
    let record = port.get(&format!("jobs/{JOB}/records/{}", port.keys[6])).await;
    assert_eq!(record["payload"]["ShipName"], "새벽 TRADER 7");
    assert_eq!(port.db.count("batch_recollection_history").await, 0);
    assert_eq!(port.db.count("batch_pending_keys").await, 0);
    assert_eq!(port.drain().await, [""; 0], "nothing failed, so nothing is retried");

    let by_operator = port.start("", json!({})).await;
    let next = port.work().await;
    assert_eq!((&next["executionId"], fields(&next, KIND)), (&by_operator, fields(&run, KIND)));
    let time = |value: &Value| value.as_str().unwrap().parse::<chrono::DateTime<Utc>>().unwrap();
    assert_eq!(time(&run["windowEnd"]) - time(&next["windowStart"]), TimeDelta::minutes(60));
    assert_eq!(port.watermark().await, next["windowEnd"]);
}

#[tokio::test]
async fn an_auto_retry_takes_the_open_failures_and_starts_no_other() {
    let port = Port::new(5).await;
    port.omit(&[1, 2, 3]);
    let normal = port.normal_run().await;
    assert_eq!(fields(&normal, COUNTS), "5 2 3 3");
    assert_eq!(port.open().await, ["1:0", "2:0", "3:0"]);

    port.omit(&[3]);
    port.ships.take_calls();
    let [retry] = &port.drain().await[..] else { panic!("one auto retry, and no more") };
    assert_eq!(fields(retry, KIND), "COMPLETED RECOLLECT AUTO_RETRY 1");
    let calls = port.ships.take_calls();
    assert_eq!((listings(&calls), asked_keys(&calls)), (0, port.keys_at(&[1, 2, 3])));
    assert_eq!(port.open().await, ["3:1"]);
    assert_eq!(port.watermark().await, normal["windowEnd"]);
    let history = port.get("recollections/2").await;
    assert_eq!(
        fields(&history, "apiKey apiKeyName from to hasOverlap"),
        format!("{API_KEY} 선박 상세 정보 null null false")
    );
    let resolved = port.get("failed-records?status=RESOLVED").await;
    assert_eq!(column(&resolved, "resolvedBy"), ["run 2", "run 2"]);
}

#[tokio::test]
async fn three_normal_runs_use_up_the_retries_and_the_fourth_starts_none() {
    let port = Port::new(3).await;
    port.omit(&[0]);
    for count in 0..3 {
        port.normal_run().await;
        assert_eq!(port.open().await, [format!("0:{count}")], "a normal run keeps the count");
        assert_eq!(port.drain().await.len(), 1);
        assert_eq!(port.open().await, [format!("0:{}", count + 1)]);
    }
    port.normal_run().await;
    assert_eq!(port.drain().await, [""; 0]);
    assert_eq!(
        port.db.rows("SELECT retry_count, execution_id FROM batch_failed_record").await,
        ["3 7"]
    );

    port.omit(&[0, 1]);
    port.normal_run().await;
    assert_eq!(fields(&port.work().await, "executor keyCount"), "AUTO_RETRY 1");
    assert_eq!(port.open().await, ["0:3", "1:1"], "only the key under the limit was retried");
    assert_eq!(
        column(&port.get("failed-records?overLimit=true").await, "recordKey"),
        [&*port.keys[0]]
    );
    let job = &port.ship_source_in("jobs").await;
    assert_eq!(fields(job, "openFailedRecords overLimitFailedRecords unfinishedRuns"), "2 1 0");
}

#[tokio::test]
async fn an_auto_retry_takes_a_key_that_is_never_listed_again() {
    let port = Port::new(2).await;
    port.omit(&[0]);
    port.normal_run().await;
    port.drain().await;
    port.ships.put(Ship::new(&port.keys[0], "UNLISTED", Utc::now() - TimeDelta::days(9)));
    port.ships.recover();

    assert_eq!(port.normal_run().await["keyCount"], 1);
    assert_eq!(fields(&port.work().await, "executor storedCount"), "AUTO_RETRY 1");
    assert_eq!(port.open().await, [""; 0]);
}

#[tokio::test]
async fn only_a_manual_retry_opens_a_row_at_one_when_the_old_row_was_closed_meanwhile() {
    let port = Port::new(2).await;
    port.omit(&[0]);
    port.normal_run().await;
    port.start(RETRY, json!({ "allOpen": true })).await;
    port.post("failed-records/resolve", json!({ "ids": port.open_ids().await })).await.expect(200);
    assert_eq!(fields(&port.work().await, "executor keyCount"), "AUTO_RETRY 0");
    assert_eq!(port.open().await, [""; 0]);
    port.work().await;
    assert_eq!(port.open().await, ["0:1"]);
}

#[tokio::test]
async fn a_manual_retry_takes_a_steps_open_keys_whatever_their_count() {
    let port = Port::new(5).await;
    port.omit(&[0, 1, 2]);
    let normal = port.normal_run().await;
    port.omit(&[1, 2]);
    port.drain().await;
    port.db.execute("UPDATE batch_failed_record SET retry_count = 3 WHERE status = 'FAILED'").await;

    port.omit(&[2]);
    port.ships.take_calls();
    port.start(&format!("{RETRY}&sourceStepExecutionId=1"), json!({})).await;
    let [retry] = &port.drain().await[..] else { panic!("it starts no auto retry") };
    assert_eq!(fields(retry, KIND), "COMPLETED RECOLLECT MANUAL_RETRY 1");
    assert_eq!(
        fields(&port.get("recollections/3").await, "apiKey reason from to hasOverlap"),
        format!("{API_KEY} 실패 건 수동 재수집 (2건) null null false")
    );
    let calls = port.ships.take_calls();
    assert_eq!((listings(&calls), asked_keys(&calls)), (0, port.keys_at(&[1, 2])));
    assert_eq!(port.open().await, ["2:4"]);
    assert_eq!(port.watermark().await, normal["windowEnd"]);
}

#[tokio::test]
async fn a_manual_retry_of_chosen_keys_counts_a_new_failure_as_one() {
    let port = Port::new(5).await;
    port.omit(&[1]);
    let keys: Vec<_> = port.keys_at(&[0, 1, 1]);
    port.start(&format!("{RETRY}&reason=%ED%99%95%EC%9D%B8"), json!({ "recordKeys": keys })).await;
    let [retry] = &port.drain().await[..] else { panic!("it starts no auto retry") };
    assert_eq!(fields(retry, KIND), "COMPLETED RECOLLECT MANUAL_RETRY null");
    assert_eq!(fields(retry, "reason keyCount storedCount"), "확인 2 1");
    assert_eq!(port.open().await, ["1:1"]);
    assert_eq!(port.watermark().await, Value::Null);

    for (body, count) in
        [(json!({ "ids": port.open_ids().await }), 2), (json!({ "allOpen": true }), 3)]
    {
        port.start(RETRY, body).await;
        port.drain().await;
        assert_eq!(port.open().await, [format!("1:{count}")]);
    }
}

#[tokio::test]
async fn a_retry_with_no_keys_starts_nothing_and_says_so() {
    let port = Port::new(1).await;
    port.normal_run().await;
    for (query, body) in
        [("&sourceStepExecutionId=1", json!({})), ("", json!({ "recordKeys": [" "] }))]
    {
        let reply = port.execute(&format!("{RETRY}{query}"), body).await.expect(200);
        assert_eq!(fields(&reply, "outcome executionId"), "NOTHING_TO_RETRY null");
    }
    assert_eq!(port.db.count("batch_job_execution").await, 1);
}

#[tokio::test]
async fn a_range_run_lists_its_days_records_its_failures_and_leaves_the_watermark() {
    let port = Port::new(4).await;
    for (key, age) in port.keys.iter().zip([10, 11, 12, 40]) {
        port.ships.put(Ship::new(key, "OLD", Utc::now() - TimeDelta::days(age)));
    }
    let before = port.set_watermark(Utc::now() - TimeDelta::days(30)).await.expect(200);
    port.omit(&[1, 2]);
    port.start(RETRY, json!({ "recordKeys": [port.keys[2]] })).await;
    port.drain().await;

    port.put(&format!("collection-periods/{API_KEY}"), range(20, 5)).await.expect(200);
    let id = port.start(&format!("{RANGE}&apiKey={API_KEY}"), json!({})).await;
    port.put(&format!("collection-periods/{API_KEY}"), range(50, 30)).await.expect(200);
    let [run] = &port.drain().await[..] else { panic!("it starts no auto retry") };
    assert_eq!(fields(run, KIND), "COMPLETED RECOLLECT MANUAL null");
    assert_eq!(fields(run, COUNTS), "3 1 2 2");
    assert_eq!(listings(&port.ships.take_calls()), 3, "sixteen days are three slices");
    assert_eq!(port.open().await, ["1:0", "2:1"]);
    assert_eq!(port.watermark().await, before["lastSuccessDate"]);
    let history = port.get(&format!("recollections/{id}")).await;
    assert_eq!(fields(&history, "from to"), fields(&range(20, 5), "from to"));
    assert_eq!(port.ship_source_in("collection-periods").await["from"], range(50, 30)["from"]);
}

#[tokio::test]
async fn a_range_that_shares_a_day_with_an_earlier_one_is_marked_but_not_refused() {
    let port = Port::new(1).await;
    for (days, overlaps) in [(range(20, 10), false), (range(9, 5), false), (range(10, 9), true)] {
        assert_eq!(port.execute(RANGE, days).await.expect(202)["hasOverlap"], overlaps);
    }
    port.start(RETRY, json!({ "recordKeys": port.keys })).await;
    assert_eq!(column(&port.get("recollections").await, "hasOverlap"), [false, true, false, false]);
    let overlaps = json!({ "items": port.get("recollections/3").await["overlaps"] });
    assert_eq!(column(&overlaps, "executionId"), [2, 1]);
    assert_eq!(port.get("recollections/1").await["overlaps"], json!([]));
}

#[tokio::test]
async fn parameters_that_fit_no_kind_are_refused_with_the_cause() {
    let port = Port::new(1).await;
    let keys = json!({ "recordKeys": port.keys });
    let none = || json!({});
    for (query, body, cause) in [
        (
            "executionMode=RECOLLECT&executor=AUTO_RETRY&sourceStepExecutionId=1",
            none(),
            "AUTO_RETRY",
        ),
        ("executionMode=RECOLLECT", none(), "needs the executor"),
        ("executor=MANUAL", range(2, 1), "executionMode=RECOLLECT"),
        ("executionMode=SOMETIMES", none(), "executionMode"),
        ("executionmode=RECOLLECT", none(), "`executionmode` is unknown"),
        ("sourceStepExecutionId=1", none(), "MANUAL_RETRY only"),
        ("", keys.clone(), "MANUAL_RETRY only"),
        ("", range(2, 1), "MANUAL only"),
        ("apiKey=OTHER", none(), API_KEY),
        (&format!("reason={}", "x".repeat(501)), none(), "500 characters"),
        (RETRY, none(), "needs sourceStepExecutionId"),
        (RETRY, json!({ "ids": [1], "allOpen": true }), "only one"),
        (RETRY, json!({ "recordKeys": [null] }), "a string or a number"),
        (RANGE, keys, "MANUAL_RETRY only"),
        (RANGE, none(), "no collection period"),
        (RANGE, json!({ "from": days_ago(1) }), "both from and to"),
        (RANGE, range(1, 2), "is after"),
        (RANGE, range(1, -2), "in the future"),
        (RANGE, json!({ "from": "0226-01-01", "to": days_ago(1) }), "before 1970"),
        (RANGE, json!({ "from": "2026-02-30", "to": days_ago(1) }), "from"),
    ] {
        let detail = port.execute(query, body).await.problem(400, "malformed_request");
        assert!(detail.contains(cause), "{query}: {detail}");
    }
    let unknown_step = format!("{RETRY}&sourceStepExecutionId=9");
    port.execute(&unknown_step, none()).await.problem(404, "unknown_execution");
    assert!(
        port.post("jobs/Other/execute", none()).await.problem(404, "unknown_job").contains(JOB)
    );
    port.put("collection-periods/OTHER", range(2, 1)).await.problem(404, "unknown_api_key");
    port.put(&format!("collection-periods/{API_KEY}"), range(1, 2))
        .await
        .problem(400, "malformed_request");
    for payload in [json!({}), json!({ "jobName": "Other" })] {
        port.collector.invoke(&payload).await.unwrap_err();
    }
    assert_eq!(port.db.count("batch_job_execution").await, 0);
}

#[tokio::test]
async fn a_range_run_resolves_what_it_stores_and_a_failed_one_leaves_the_watermark() {
    let port = Port::new(2).await;
    port.omit(&[0]);
    let watermark = port.normal_run().await["windowEnd"].clone();
    port.drain().await;

    port.ships.set_faults(Faults { status: Some(503), ..Faults::default() });
    let id = port.start(RANGE, range(1, 0)).await;
    port.drain().await;
    assert_eq!(port.get(&format!("recollections/{id}")).await["status"], "FAILED");
    assert_eq!(port.open().await, ["0:1"]);
    assert_eq!(port.watermark().await, watermark);

    port.ships.recover();
    port.post(&format!("executions/{id}/resume"), json!({})).await.expect(202);
    port.drain().await;
    assert_eq!(column(&port.get("failed-records").await, "resolvedBy"), [format!("run {id}")]);
    assert_eq!(port.watermark().await, watermark);
}

#[tokio::test]
async fn an_outage_during_a_retry_raises_no_count() {
    let port = Port::new(3).await;
    port.omit(&[0]);
    port.normal_run().await;
    port.start(RETRY, json!({ "allOpen": true })).await;
    port.ships.set_faults(Faults { status: Some(503), ..Faults::default() });
    let runs = Vec::from_iter(port.drain().await.iter().map(|run| fields(run, "executor status")));
    assert_eq!(runs, ["AUTO_RETRY FAILED", "MANUAL_RETRY FAILED"]);
    assert_eq!(port.open().await, ["0:0"]);
}
