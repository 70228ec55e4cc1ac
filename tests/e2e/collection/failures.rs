//! Failed records, and what operators do to them.

use super::port::*;

#[tokio::test]
async fn an_old_run_still_shows_its_failures_and_counts_those_open() {
    let port = Port::new(3).await;
    port.omit(&[0, 1]);
    port.normal_run().await;
    port.omit(&[1]);
    port.drain().await;

    let of_first = port.get("failed-records?stepExecutionId=1").await;
    assert_eq!(column(&of_first, "status"), ["FAILED", "RESOLVED"]);
    assert_eq!(column(&of_first, "stepExecutionId"), [2, 1]);
    for (filter, ids) in
        [("status=FAILED", &[2][..]), ("status=RESOLVED", &[1]), ("overLimit=true", &[])]
    {
        let page =
            port.get(&format!("failed-records?stepExecutionId=1&jobName={JOB}&{filter}")).await;
        assert_eq!(column(&page, "id"), ids, "{filter}");
    }
    assert_eq!(column(&port.get("executions").await, "failedRecordCount"), [1, 1]);
    port.ships.recover();
    port.normal_run().await;
    assert_eq!(port.open().await, [""; 0], "any run that stores a key resolves it");
    assert_eq!(column(&port.get("executions").await, "failedRecordCount"), [0, 0, 0]);
}

#[tokio::test]
async fn a_new_failure_updates_the_open_row() {
    let port = Port::new(2).await;
    port.omit(&[0]);
    port.normal_run().await;
    port.ships.set_faults(Faults { poison: port.keys_at(&[0]), ..Faults::default() });
    port.drain().await;
    let rows =
        port.db.rows("SELECT id, execution_id, error_message FROM batch_failed_record").await;
    assert_eq!(rows, ["1 2 HTTP 500: Request Error"]);

    let step = port.normal_run().await["stepExecutionId"].clone();
    let open = port.get("failed-records?status=FAILED").await;
    assert_eq!(column(&open, "stepExecutionId"), [step], "one row, now of the later run");
    assert_eq!(fields(&port.work().await, "sourceStepExecutionId keyCount"), "3 1");
}

#[tokio::test]
async fn a_key_that_was_given_up_on_stays_out_of_auto_retry_until_it_is_reset() {
    let port = Port::new(2).await;
    port.omit(&[0]);
    port.normal_run().await;
    port.drain().await;
    let resolve = json!({ "ids": [1, 1, 99], "reason": "폐선" });
    assert_eq!(
        port.post("failed-records/resolve", resolve.clone()).await.expect(200)["changed"],
        1
    );
    assert_eq!(port.post("failed-records/resolve", resolve).await.expect(200)["changed"], 0);
    assert_eq!(column(&port.get("executions").await, "failedRecordCount"), [0, 0]);
    let actor =
        port.db.row("SELECT actor FROM admin_action WHERE action = 'failed_record.resolve'").await;
    let closed = port.get("failed-records").await["items"][0].clone();
    assert_eq!(
        fields(&closed, "status resolvedBy resolvedReason"),
        format!("RESOLVED {actor} 폐선")
    );

    port.normal_run().await;
    assert_eq!(port.open().await, ["0:0"], "a later failure opens a new row");
    assert_eq!(port.drain().await, [""; 0]);

    port.post("failed-records/reset-retry", json!({ "ids": port.open_ids().await }))
        .await
        .expect(200);
    port.normal_run().await;
    assert_eq!(port.drain().await.len(), 1);
    let rows =
        port.db.rows("SELECT status, retry_count FROM batch_failed_record ORDER BY id").await;
    assert_eq!(rows, ["RESOLVED 1", "FAILED 1"]);
}

#[tokio::test]
async fn storing_a_key_forgets_that_it_was_given_up_on() {
    let port = Port::new(2).await;
    port.omit(&[0]);
    port.normal_run().await;
    port.drain().await;
    port.post("failed-records/resolve", json!({ "stepExecutionId": 1 })).await.expect(200);
    port.ships.recover();
    port.normal_run().await;
    port.omit(&[0]);
    port.normal_run().await;
    assert_eq!(port.work().await["executor"], "AUTO_RETRY");
}

#[tokio::test]
async fn a_reset_returns_a_key_over_the_limit_to_auto_retry() {
    let port = Port::new(3).await;
    port.omit(&[0, 1]);
    port.normal_run().await;
    port.drain().await;
    port.db.execute("UPDATE batch_failed_record SET retry_count = 3").await;
    let reset = port.post("failed-records/reset-retry", json!({ "ids": [1] })).await;
    assert_eq!(reset.expect(200)["changed"], 1);
    port.normal_run().await;
    port.drain().await;
    assert_eq!(port.open().await, ["0:1", "1:3"]);
    assert_eq!(port.db.count("admin_action WHERE action = 'failed_record.reset_retry'").await, 1);
}

#[tokio::test]
async fn a_whole_job_is_resolved_in_pieces() {
    let port = Port::new(2100).await;
    for table in ["batch_failed_record", "batch_execution_failure"] {
        port.db.execute(&format!("ALTER TABLE {table} STATS_AUTO_RECALC = 0")).await;
    }
    port.omit(&Vec::from_iter(0..2100));
    port.normal_run().await;
    assert_eq!(port.get("executions/2").await["keyCount"], 2100);
    let resolved = port.post("failed-records/resolve", json!({ "jobName": JOB })).await;
    assert_eq!(resolved.expect(200)["changed"], 2100);
    assert_eq!(port.get("executions/1").await["failedRecordCount"], 0);
    let rows_read =
        "SELECT MAX(count_fetch) FROM performance_schema.table_io_waits_summary_by_table
                     WHERE object_type = 'TABLE' AND object_schema = DATABASE()";
    let rows_read: u64 = port.db.row(rows_read).await.parse().unwrap();
    assert!((2100..50 * 2100).contains(&rows_read), "{rows_read} rows, with stale statistics");

    for body in [json!({}), json!({ "ids": [1], "jobName": JOB })] {
        port.post("failed-records/resolve", body).await.problem(400, "malformed_request");
    }
    let too_many = json!({ "ids": vec![1; 10_001] });
    port.post("failed-records/reset-retry", too_many).await.problem(413, "too_large");
}

#[tokio::test]
async fn a_viewer_reads_but_changes_nothing() {
    let port = Port::new(1).await;
    let status = async |method, path: &str, token: &str| {
        send(&port.admin, Request::new(method, &format!("/api/batch/{path}")).bearer(token))
            .await
            .status
    };
    let viewer = port.sandbox.issuer.viewer();
    for (method, path) in [
        ("POST", format!("jobs/{JOB}/execute")),
        ("GET", format!("jobs/{JOB}/preview")),
        ("PUT", format!("jobs/{JOB}/watermark")),
        ("PUT", format!("collection-periods/{API_KEY}")),
        ("POST", "executions/1/stop".into()),
        ("POST", "executions/1/resume".into()),
        ("POST", "failed-records/resolve".into()),
        ("POST", "failed-records/reset-retry".into()),
    ] {
        assert_eq!(status(method, &path, &viewer).await, 403, "{path}");
    }
    for path in ["jobs", "executions", "failed-records/export", "recollections/stats"] {
        assert_eq!(
            (status("GET", path, &viewer).await, status("GET", path, "none").await),
            (200, 401)
        );
    }
}
