//! History, its filters and statistics, and the exports.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::port::*;

/// Runs 1 to 5: normal, auto retry, a completed range, a failed range that overlaps, a waiting retry.
async fn with_history() -> Port {
    let port = Port::new(3).await;
    port.omit(&[0]);
    port.normal_run().await;
    port.start(&format!("{RANGE}&reason=Backfill+100%25"), range(9, 5)).await;
    port.drain().await;
    port.start(&format!("{RANGE}&reason=%3DSAARGAS%3D+%EC%9E%AC%ED%99%95%EC%9D%B8"), range(5, 4))
        .await;
    port.ships.set_faults(Faults { status: Some(500), ..Faults::default() });
    port.drain().await;
    port.start(RETRY, json!({ "allOpen": true })).await;
    port
}

#[tokio::test]
async fn runs_are_filtered_searched_paged_and_counted() {
    let port = with_history().await;
    for (query, ids) in [
        ("executions", &[5, 4, 3, 2, 1][..]),
        ("executions?executionMode=NORMAL", &[1]),
        ("executions?hasOpenFailures=true&status=COMPLETED", &[2, 1]),
        ("executions?sourceStepExecutionId=1", &[2]),
        ("executions?limit=2&cursor=4", &[3, 2]),
        ("recollections", &[5, 4, 3, 2]),
        ("recollections?executor=MANUAL&hasOverlap=false", &[3]),
        ("recollections?search=backFILL", &[3]),
        ("recollections?search=%25", &[3]),
        ("recollections?search=%EC%88%98%EB%8F%99", &[5]),
        (&format!("recollections?from={}&apiKey={API_KEY}", days_ago(1)), &[5, 4, 3, 2]),
        (&format!("recollections?to={}", days_ago(2)), &[]),
    ] {
        assert_eq!(column(&port.get(query).await, "executionId"), ids, "{query}");
    }
    let stats = json!({ "total": 4, "completed": 2, "failed": 1, "running": 1, "overlapping": 1 });
    assert_eq!(port.get("recollections/stats").await, stats);
    for list in ["executions", "recollections", "recollections/export", "failed-records"] {
        let request = Request::get(&format!("/api/batch/{list}?jobName=Other"));
        port.operator(request).await.problem(404, "unknown_job");
    }
    for path in ["executions/9", "executions/9/calls", "recollections/1"] {
        port.operator(Request::get(&format!("/api/batch/{path}")))
            .await
            .problem(404, "unknown_execution");
    }
}

#[tokio::test]
async fn an_export_opens_in_excel_and_is_whole_or_refused() {
    let port = with_history().await;
    let export = async |path| {
        let request =
            Request::get(&format!("/api/batch/{path}")).bearer(&port.sandbox.issuer.viewer());
        let mut reply = port.admin.invoke(&request.event()).await.unwrap();
        // As API Gateway does.
        if reply["isBase64Encoded"] == true {
            let bytes = STANDARD.decode(reply["body"].as_str().unwrap()).unwrap();
            reply["body"] = String::from_utf8(bytes).unwrap().into();
        }
        Reply::from(reply)
    };
    let history = export("recollections/export?status=FAILED").await;
    assert_eq!(history.headers["content-type"], "text/csv; charset=utf-8");
    assert!(history.text.starts_with("\u{feff}id,jobName,"));
    let rows =
        Vec::from_iter(csv::Reader::from_reader(history.text.as_bytes()).into_records().flatten());
    assert_eq!((rows.len(), &rows[0][3], &rows[0][9]), (1, "선박 상세 정보", "'=SAARGAS= 재확인"));

    let add = |message: &str| {
        format!(
            "SET cte_max_recursion_depth = 5000;
             INSERT INTO batch_failed_record (job_name, record_key, execution_id, error_message)
             WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4500)
             SELECT '{JOB}', UUID(), 1, {message} FROM n"
        )
    };
    port.db.execute(&add("'NA'")).await;
    assert_eq!(export("failed-records/export").await.text.lines().count(), 1 + 4501);
    port.db.execute(&add("REPEAT('x', 1000)")).await;
    assert!(export("failed-records/export").await.problem(413, "too_large").contains("4 MB"));
}
