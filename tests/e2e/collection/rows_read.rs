//! Filters and background work read the rows that they need, however long the history is.

use chrono::{TimeDelta, Utc};

use super::port::*;

/// Far fewer than the 3,000 rows that each table has.
const FEW_ROWS: u64 = 400;

/// 3,000 hourly runs, each with one failure that has used up its retries. Half of the failures are
/// open. Every other run failed, and the rest are recollections of their own day.
async fn with_history() -> Port {
    let port = Port::new(1).await;
    let history = format!(
        "SET cte_max_recursion_depth = 3000;
         INSERT IGNORE INTO batch_job (job_name) VALUES ('{JOB}');
         INSERT INTO batch_job_execution (id, job_name, api_key, executor, status, created_at, ended_at)
         WITH RECURSIVE up (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM up WHERE i < 3000)
         SELECT i, '{JOB}', '{API_KEY}', IF(i % 2, 'NORMAL', 'MANUAL'), IF(i % 2, 'FAILED', 'COMPLETED'),
                NOW() - INTERVAL 3001 - i HOUR, NOW() - INTERVAL 3001 - i HOUR FROM up;
         INSERT INTO batch_recollection_history (id, api_key, api_key_name, executor, range_from, range_to)
         SELECT id, api_key, 'Ships', executor, DATE(created_at), DATE(created_at)
         FROM batch_job_execution WHERE executor = 'MANUAL';
         INSERT INTO batch_failed_record
             (id, job_name, record_key, status, retry_count, execution_id, cause, error_message, failed_at)
         SELECT id, job_name, id, IF(id % 2, 'FAILED', 'RESOLVED'), 3, id,
                IF(id <= 2, 'HTTP_404', 'LEFT_OUT'), '', created_at FROM batch_job_execution;
         INSERT INTO batch_execution_failure SELECT id, id, status = 'FAILED' FROM batch_failed_record;
         ANALYZE TABLE batch_job_execution, batch_recollection_history, batch_failed_record"
    );
    port.db.execute(&history).await;
    port
}

/// The work's result, once it is known to have read few rows.
async fn reading_few<T>(port: &Port, what: &str, work: impl Future<Output = T>) -> T {
    let so_far = async || port.db.rows_read(".").await;
    let before = so_far().await;
    let result = work.await;
    let rows = so_far().await - before;
    assert!((1..FEW_ROWS).contains(&rows), "{what} read {rows} rows");
    result
}

#[tokio::test]
async fn a_filtered_page_reads_few_rows() {
    let port = with_history().await;
    for (path, found) in [
        ("failed-records?cause=NO_REPLY".to_owned(), 0),
        ("failed-records?cause=NO_REPLY&status=FAILED".into(), 0),
        (format!("failed-records?cause=HTTP_404&jobName={JOB}"), 2),
        ("failed-records?cause=LEFT_OUT&limit=5".into(), 5),
        ("failed-records?cause=LEFT_OUT&stepExecutionId=7".into(), 1),
        ("failed-records?status=FAILED&limit=5".into(), 5),
        (format!("failed-records?overLimit=true&jobName={JOB}&limit=5"), 5),
        ("failed-records?failedTo=2020-01-01".into(), 0),
        ("failed-records?recordKey=7".into(), 1),
        ("executions?to=2020-01-01".into(), 0),
        ("executions?hasOpenFailures=true".into(), 0),
    ] {
        let page = reading_few(&port, &path, port.get(&path)).await;
        assert_eq!(column(&page, "id").len(), found, "{path}");
    }

    let resolve =
        port.post("failed-records/resolve", json!({ "jobName": JOB, "cause": "HTTP_404" }));
    assert_eq!(reading_few(&port, "resolving", resolve).await.expect(200)["changed"], 1);
}

#[tokio::test]
async fn open_and_resolved_failures_share_their_pages_in_order() {
    let port = with_history().await;

    let first = port.get("failed-records?limit=3").await;
    let cursor = first["nextCursor"].as_str().unwrap();
    let second = port.get(&format!("failed-records?limit=3&cursor={cursor}")).await;

    assert_eq!(column(&first, "id"), [3000, 2999, 2998]);
    assert_eq!(column(&second, "id"), [2997, 2996, 2995]);
}

#[tokio::test]
async fn a_run_and_its_pruning_do_not_read_the_old_runs() {
    let port = with_history().await;
    port.db.execute("UPDATE batch_failed_record SET status = 'RESOLVED'").await;
    port.set_watermark(Utc::now() - TimeDelta::days(1)).await.expect(200);

    let run = reading_few(&port, "a normal run", port.normal_run()).await;
    assert_eq!(run["status"], "COMPLETED");
    reading_few(&port, "starting a recollection", port.start(RANGE, range(1, 1))).await;

    let keys =
        "INSERT INTO batch_pending_keys (execution_id, record_keys) VALUES (1, '[]'), (2999, '[]')";
    port.db.execute(keys).await;
    reading_few(&port, "pruning", port.sweep("prune")).await;
    assert_eq!(port.db.rows("SELECT execution_id FROM batch_pending_keys").await, ["2999"]);
}
