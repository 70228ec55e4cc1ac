//! `history = true` and `snapshot = true`, and what an operator sees of a record.

use super::scripted::*;

const COUNTS: &str = "status keyCount storedCount deletedCount";

fn serve(source: &Scripted, rows: Vec<Value>) {
    source.answer(move |asked| match asked.key() {
        Some(key) => {
            Json(rows.iter().find(|row| row["id"] == key.parse::<u64>().unwrap()).cloned())
        }
        None => Json(Some(json!({ "items": rows }))),
    });
}

fn ship(name: &str) -> Vec<Value> {
    vec![json!({ "id": 1, "name": name }), json!({ "id": 2 })]
}

/// Each version's name, with a star if it is marked as deleted.
fn names(page: &Value) -> Vec<String> {
    let star = |it: &Value| if it["deletedAt"].is_null() { "" } else { "*" };
    let versions = page["items"].as_array().unwrap().iter();
    versions.map(|it| fields(&it["payload"], "name") + star(it)).collect()
}

async fn deleted(source: &Scripted) -> Vec<String> {
    let sql = "SELECT record_key FROM collected_record WHERE deleted_at IS NOT NULL ORDER BY 1";
    source.db.rows(sql).await
}

#[tokio::test]
async fn history_keeps_every_version_including_the_one_from_before_it_was_switched_on() {
    let source = Scripted::new(LIST).await;
    for name in ["LOST", "STAR"] {
        serve(&source, ship(name));
        source.run().await;
    }
    assert_eq!(names(&source.get("jobs/Job/record/history?key=1").await), ["STAR"]);

    source.define(&format!("history = true\nsnapshot = true\n{LIST}"));
    for rows in [ship("STAR"), ship("<b>MOON"), items([2]), items([2]), ship("<b>MOON")] {
        serve(&source, rows);
        assert_eq!(source.run().await["status"], "COMPLETED");
    }
    let all = ["<b>MOON", "<b>MOON*", "<b>MOON", "STAR"];
    assert_eq!(names(&source.get("jobs/Job/record/history?key=1").await), all);
    assert_eq!(source.db.count("collected_record_history").await, 3, "key 2 never changed");

    let (mut paged, mut query) = (Vec::new(), Some(String::new()));
    while let Some(cursor) = query {
        let page = source.get(&format!("jobs/Job/record/history?key=1&limit=1{cursor}")).await;
        paged.extend(names(&page));
        query = page["nextCursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
    }
    assert_eq!(paged, all);
    let unknown = source.operator(Request::get("/api/batch/jobs/Job/record/history?key=3")).await;
    unknown.problem(404, "unknown_record");

    let page = async |key: &str| {
        let address = format!("/console/sources/record?jobName=Job&recordKey={key}");
        source.operator(Request::get(&address)).await
    };
    let shown = page("1").await.text;
    assert!(shown.find("&lt;b&gt;MOON").unwrap() < shown.find("STAR").unwrap(), "{shown}");
    assert!(shown.contains(">Gone<") && !shown.contains("<b>"), "{shown}");
    assert_eq!(page("3").await.status, 404);
}

#[tokio::test]
async fn the_manuals_query_tells_what_a_ship_was_called_at_a_past_time() {
    let source = Scripted::new(&format!("history = true\nsnapshot = true\n{LIST}")).await;
    let (names, mut moments) = ([Some("STAR"), Some("MOON"), None, Some("SUN")], Vec::new());
    for name in names {
        let ship = name.map(|name| json!({ "id": 9_074_729, "ShipName": name }));
        serve(&source, items([1]).into_iter().chain(ship).collect());
        source.run().await;
        moments.push(source.db.row("SELECT MAX(changed_at) FROM collected_record").await);
    }
    for (moment, name) in moments.iter().zip(names) {
        let query = manuals_sql("collected_record_history").replace("2026-03-01", moment);
        assert_eq!(source.db.rows(&query.replace(JOB, "Job")).await, name.as_slice());
    }
}

#[tokio::test]
async fn a_snapshot_marks_what_it_no_longer_lists_and_a_record_can_come_back() {
    for detail in ["", DETAIL] {
        let source =
            Scripted::new(&format!("snapshot = true\nwindow.first_days_back = 30\n{LIST}{detail}"))
                .await;
        serve(&source, items(0..20));
        assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 20 20 0", "one slice");
        serve(&source, items(2..20));
        assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 20 18 2");
        assert_eq!(deleted(&source).await, ["0", "1"]);
        assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 18 18 0");

        let retry = source.recollect(RETRY, json!({ "recordKeys": ["5"] })).await;
        assert_eq!(fields(&retry, COUNTS), "COMPLETED 1 1 0");
        serve(&source, items(1..20));
        source.run().await;
        assert_eq!(deleted(&source).await, ["0"]);
    }
}

#[tokio::test]
async fn a_snapshot_that_loses_too_many_fails_until_an_operator_forces_it() {
    let source = Scripted::new(&format!("snapshot = true\n{LIST}")).await;
    serve(&source, items(0..60));
    source.run().await;
    for (left, missing) in [(0, 60), (53, 7)] {
        serve(&source, items(0..left));
        let run = source.run().await;
        assert_eq!(fields(&run, "status deletedCount"), "FAILED 0");
        assert_says(&run["errorMessage"], &format!("lacks {missing} of the 60 stored records"));
        let calls = source.get(&format!("executions/{}/calls", run["executionId"])).await;
        assert_eq!(column(&calls, "httpStatus"), [200]);
    }
    assert_eq!(deleted(&source).await, [""; 0]);

    let forced = json!({ "from": days_ago(0), "to": days_ago(0), "force": true });
    assert_eq!(fields(&source.recollect(RANGE, forced).await, COUNTS), "COMPLETED 60 53 7");
    assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 53 53 0");
}

#[tokio::test]
async fn a_snapshot_deletes_only_after_its_last_page_even_across_invocations() {
    let paging = "paging.offset = { parameter = 'offset' }";
    let source = Scripted::new(&format!("snapshot = true\n{LIST}{paging}")).await;
    let serve = |rows: Vec<Value>, broken_from: usize| {
        source.answer(move |asked| match asked.number("offset") {
            offset if offset >= broken_from => StatusCode::BAD_GATEWAY.into_response(),
            offset => Json(json!({ "items": ten(&rows, offset) })).into_response(),
        })
    };
    serve(items(0..32), usize::MAX);
    source.run().await;
    serve(items(0..32), 30);
    assert_eq!(fields(&source.run().await, "status deletedCount"), "FAILED 0");

    source.db.execute("DELETE FROM batch_api_call_log").await;
    source.define(&format!("snapshot = true\ncalls.per_day = 3\n{LIST}{paging}"));
    serve(items(1..32), usize::MAX);
    let mut run = source.run().await;
    assert_eq!(run["status"], "STARTED");
    while run["status"] == "STARTED" {
        assert_eq!(deleted(&source).await, [""; 0]);
        source.next_day().await;
        run = source.go_on().await;
    }
    assert_eq!(fields(&run, COUNTS), "COMPLETED 32 31 1");
    assert_eq!(deleted(&source).await, ["0"]);
}

#[tokio::test]
async fn a_snapshot_deletes_nothing_while_the_reply_hints_at_more() {
    let paging = "paging.offset = { parameter = 'offset' }";
    let source = Scripted::new(&format!("snapshot = true\n{LIST}{paging}")).await;
    let serve = |rows: Vec<Value>, beside: Value| {
        source.answer(move |asked| {
            let mut reply = beside.clone();
            reply["items"] = rows.iter().skip(asked.number("offset")).cloned().collect();
            Json(reply)
        })
    };
    serve(items(0..100), json!({ "total": 100 }));
    source.run().await;
    for (end, beside, doubt) in [
        (108, json!({ "total": 108 }), "the source counts 108"),
        (108, json!({ "totalCount": 108 }), "the source counts 108"),
        (108, json!({ "total_pages": 9 }), "9 pages"),
        (1008, json!({}), "1000 entries look like a cap"),
    ] {
        serve(items(8..end), beside);
        let run = source.run().await;
        assert_eq!(fields(&run, "status deletedCount"), "FAILED 0");
        assert_says(&run["errorMessage"], doubt);
        assert_says(&run["errorMessage"], "`makegood recollect Job --from 20");
    }
    serve(items(8..108), json!({ "total": 100 }));
    assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 108 100 8");
}

#[tokio::test]
async fn a_snapshot_deletes_nothing_while_an_entry_has_no_key() {
    let source = Scripted::new(&format!("snapshot = true\n{LIST}")).await;
    let with_keyless = |ids| [items(ids), vec![json!({ "id": null })]].concat();
    serve(&source, with_keyless(0..20));
    assert_eq!(fields(&source.run().await, "status failedCount"), "COMPLETED 1");
    serve(&source, with_keyless(1..20));
    let run = source.run().await;
    assert_eq!(fields(&run, "status deletedCount"), "FAILED 0");
    assert_says(&run["errorMessage"], "(no key)");

    serve(&source, items(0..20));
    assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 20 20 0");
    assert_eq!(source.failures().await, [""; 0]);
}

#[tokio::test]
async fn a_record_that_a_snapshot_deleted_comes_back_even_with_an_older_version() {
    let version = "version = 'v'\n";
    for rest in [version.to_owned(), format!("{DETAIL}{version}")] {
        let source = Scripted::new(&format!("snapshot = true\n{LIST}{rest}")).await;
        for day in [Some("2020-05-01"), None, Some("2020-04-01")] {
            let record = day.map(|day| json!({ "id": 0, "v": format!("{day}T00:00:00Z") }));
            serve(&source, items([1]).into_iter().chain(record).collect());
            assert_eq!(fields(&source.run().await, "status ignoredCount"), "COMPLETED 0");
            assert_eq!(deleted(&source).await.is_empty(), day.is_some());
        }
    }
}
