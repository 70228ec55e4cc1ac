//! Child lists, which are paged for each parent.

use std::time::Duration;

use makegood_collection::source::Source;

use super::scripted::*;

const CHILDREN: &str = "[children]\npath = 'items/{keys}'\nrecords = 'calls'\nkey = 'id'
                        count = 'total'\npaging.offset = { parameter = 'offset' }\n";
const COUNTS: &str = "status keyCount storedCount failedCount";

/// Lists `parents`. `children` gives all of a parent's children, or `None` for a page that fails.
fn serve(source: &Scripted, parents: &[usize], children: fn(&str, usize) -> Option<Vec<Value>>) {
    let parents = items(parents.to_vec());
    source.answer(move |asked| {
        let offset = asked.number("offset");
        match asked.key().map(|parent| children(parent, offset)) {
            None => Json(json!({ "items": parents })).into_response(),
            Some(None) => StatusCode::BAD_GATEWAY.into_response(),
            Some(Some(all)) => {
                Json(json!({ "calls": ten(&all, offset), "total": all.len() })).into_response()
            }
        }
    });
}

/// Each of `parents` is listed. One for which `status` is 200 has two children.
fn serve_statuses(source: &Scripted, parents: &[usize], status: fn(&str) -> u16) {
    let parents = items(parents.to_vec());
    source.answer(move |asked| match asked.key().map(status) {
        None => Json(json!({ "items": parents })).into_response(),
        Some(200) => {
            let calls = ten(&items(0..2), asked.number("offset"));
            Json(json!({ "calls": calls, "total": 2 })).into_response()
        }
        Some(status) => StatusCode::from_u16(status).unwrap().into_response(),
    });
}

#[tokio::test]
async fn a_parent_whose_list_fails_is_recorded_and_retried_by_itself() {
    let source = Scripted::new(&format!("{LIST}{CHILDREN}")).await;
    serve(&source, &[1, 2, 3], |parent, offset| match parent {
        "2" if offset > 0 => None,
        "3" => Some(Vec::new()),
        _ => Some(items(0..25)),
    });
    assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 26 25 1");
    assert_eq!(source.failures().await, ["2 0 HTTP_502"]);
    assert_eq!(source.stored_keys().await[..2], ["1|0", "1|1"]);
    assert_eq!(fields(&source.go_on().await, COUNTS), "COMPLETED 1 0 1");
    assert_eq!(source.failures().await, ["2 1 HTTP_502"]);

    serve(&source, &[], |_, _| Some(items(0..25)));
    source.take_calls();
    let retry = source.recollect(RETRY, json!({ "allOpen": true })).await;
    assert_eq!(fields(&retry, COUNTS), "COMPLETED 25 25 0");
    assert!(source.take_calls().iter().all(|asked| asked.key() == Some("2")));
    assert_eq!((source.stored().await, source.failures().await.len()), (50, 0));
}

#[tokio::test]
async fn child_lists_that_all_fail_are_an_outage_and_blame_no_parent() {
    let source = Scripted::new(&format!("{LIST}{CHILDREN}")).await;
    serve(&source, &[1, 2, 3], |_, _| Some(items(0..2)));
    source.run().await;
    serve(&source, &[4], |parent, _| (parent != "4").then(|| items(0..2)));
    assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 1 0 1", "a stored parent answers");
    source.post("failed-records/resolve", json!({ "jobName": "Job" })).await.expect(200);

    serve(&source, &[4, 5], |_, _| None);
    let run = source.run().await;
    assert_says(&run["errorMessage"], "outage");
    assert_eq!((run["status"].as_str(), source.failures().await.len()), (Some("FAILED"), 0));
}

#[tokio::test]
async fn a_bad_child_or_a_short_list_fails_its_parent_and_good_children_are_stored() {
    let source = Scripted::new(&format!("{LIST}{CHILDREN}")).await;
    source.answer(|asked| {
        let (calls, total) = match (asked.key(), asked.number("offset")) {
            (None, _) => return Json(json!({ "items": items(1..4) })),
            (Some("1"), 0) => {
                (json!([{ "id": 7 }, { "port": "BUSAN" }, { "id": "x".repeat(190) }]), 3)
            }
            (Some("2"), 0) => (json!([{ "id": 7 }]), 5),
            (Some("3"), 0) => (json!([{ "id": 7 }, { "id": 7 }]), 2),
            _ => (json!([]), 0),
        };
        Json(json!({ "calls": calls, "total": total }))
    });
    let run = source.run().await;
    assert_eq!(fields(&run, &format!("{COUNTS} replacedCount")), "COMPLETED 4 2 2 1");
    assert_eq!(source.stored_keys().await, ["1|7", "3|7"]);
    assert_eq!(source.failures().await, ["1 0 BAD_KEY", "2 0 BAD_REPLY"]);
    let why =
        source.db.rows("SELECT error_message FROM batch_failed_record ORDER BY record_key").await;
    assert!(why[0].starts_with("2 of its children failed") && why[0].contains("BUSAN"), "{why:?}");
    assert!(why[1].contains("counts 5 entries") && why[1].contains("[children.paging]"), "{why:?}");
}

#[tokio::test]
async fn a_quota_that_runs_out_inside_a_child_list_loses_and_blames_nothing() {
    let source = Scripted::new(&format!("calls.per_day = 8\n{LIST}{CHILDREN}")).await;
    serve(&source, &[1, 2, 3, 4], |_, _| Some(items(0..25)));
    let mut run = source.run().await;
    for _ in 0..6 {
        if run["status"] == "STARTED" {
            source.next_day().await;
            run = source.go_on().await;
        }
    }
    assert_eq!(fields(&run, COUNTS), "COMPLETED 100 100 0");
}

#[tokio::test]
async fn a_child_list_longer_than_a_days_quota_continues_from_its_last_page() {
    let source = Scripted::new(&format!("calls.per_day = 4\n{LIST}{CHILDREN}")).await;
    serve(&source, &[1], |_, _| Some(items(0..65)));
    let mut run = source.run().await;
    for _ in 0..3 {
        assert_eq!(run["status"], "STARTED");
        source.next_day().await;
        run = source.go_on().await;
    }
    assert_eq!(fields(&run, COUNTS), "COMPLETED 65 65 0");
    assert_eq!(source.take_calls().len(), 1 + 2 * 7, "each page is read once in each pass");

    serve(&source, &[2], |parent, _| (parent == "1").then(|| items(0..65)));
    source.define(&format!("{LIST}{CHILDREN}"));
    assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 1 0 1");
    let probes = source.take_calls().iter().filter(|asked| asked.key() == Some("1")).count();
    assert_eq!(probes, 1, "one page of a good parent rules out an outage");
}

#[tokio::test]
async fn child_lists_that_outlast_an_invocation_together_all_finish() {
    let source = Scripted::new(&format!("{LIST}{CHILDREN}")).await;
    let slow = std::fs::read_to_string(source.file()).unwrap().replace("= 10000", "= 4");
    std::fs::write(source.file(), slow).unwrap();
    serve(&source, &[1, 2, 3, 4], |_, _| Some(items(0..35)));
    let brief = source.function_within("collector", &[], Duration::from_secs(4));
    let mut run = brief.invoke(&json!({ "jobName": "Job" })).await.unwrap();
    assert_eq!(run["status"], "STARTED");
    let mut event = run_requested();
    event["detail"]["jobName"] = "Job".into();
    while run["status"] == "STARTED" {
        run = brief.invoke(&event).await.unwrap();
    }
    assert_eq!(fields(&run, COUNTS), "COMPLETED 140 140 0");
}

#[tokio::test]
async fn a_404_means_no_children_only_while_another_parent_has_some() {
    let empty = "replies.empty = [{ status = 404 }]";
    let source = Scripted::new(&format!("{empty}\n{LIST}{CHILDREN}")).await;
    serve_statuses(&source, &[1, 2, 3], |_| 404);
    assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 3 0 3");
    assert_eq!(source.failures().await[0], "1 0 LEFT_OUT");

    serve_statuses(&source, &[1, 2, 3], |parent| if parent == "3" { 200 } else { 404 });
    assert_eq!(fields(&source.go_on().await, COUNTS), "COMPLETED 2 2 0");
    assert_eq!(source.failures().await, [""; 0]);

    serve_statuses(&source, &[1, 2, 3], |_| 404);
    let run = source.run().await;
    assert_eq!(run["status"], "FAILED");
    assert_says(&run["errorMessage"], "outage");
}

#[tokio::test]
async fn a_parent_that_is_gone_takes_its_children_along_unless_all_seem_gone() {
    let gone = "replies.gone = [{ status = 404 }]";
    let source = Scripted::new(&format!("{gone}\n{LIST}{CHILDREN}")).await;
    serve_statuses(&source, &[1, 10, 2], |_| 200);
    source.run().await;
    serve_statuses(&source, &[1, 10, 2], |_| 404);
    assert_eq!(fields(&source.run().await, "status deletedCount"), "FAILED 0");

    serve_statuses(&source, &[1, 10, 2], |parent| if parent == "1" { 404 } else { 200 });
    let run = source.run().await;
    assert_eq!(fields(&run, &format!("{COUNTS} deletedCount")), "COMPLETED 6 4 0 2");
    let deleted = "SELECT record_key FROM collected_record WHERE deleted_at IS NOT NULL ORDER BY 1";
    assert_eq!(source.db.rows(deleted).await, ["1|0", "1|1"]);
}

#[tokio::test]
async fn one_forbidden_parent_or_key_fails_alone_but_all_of_them_fail_the_run() {
    let source = Scripted::new(&format!("calls.concurrency = 1\n{LIST}{CHILDREN}")).await;
    serve_statuses(&source, &[1, 2, 3], |_| 403);
    assert_says(&source.run().await["errorMessage"], "refused the credentials");
    serve_statuses(&source, &[1, 2, 3], |parent| if parent == "1" { 403 } else { 200 });
    assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 5 4 1");
    assert_eq!(source.failures().await, ["1 0 HTTP_403"]);
    serve_statuses(&source, &[2, 3], |_| 403);
    assert_says(&source.run().await["errorMessage"], "refused the credentials");
    assert_eq!(source.failures().await, ["1 0 HTTP_403"]);

    let source = Scripted::new(&format!("{LIST}{DETAIL}")).await;
    source.answer(|asked| match asked.key() {
        None => Json(json!({ "items": items(1..4) })).into_response(),
        Some("1") => StatusCode::FORBIDDEN.into_response(),
        Some(key) => Json(json!({ "id": key })).into_response(),
    });
    assert_eq!(fields(&source.run().await, COUNTS), "COMPLETED 3 2 1");
    assert_eq!(source.failures().await, ["1 0 HTTP_403"]);
}

#[tokio::test]
async fn source_check_reads_every_parents_children_with_all_pages() {
    let unpaged = "[children]\npath = 'items/{keys}'\nrecords = 'calls'\nkey = 'id'";
    let source = Scripted::new(&format!("{LIST}{unpaged}")).await;
    serve(&source, &[1, 2, 3], |parent, _| Some(items(0..parent.parse::<usize>().unwrap() * 10)));
    let warnings = source.check_warnings().await;
    assert_eq!(warnings.matches("count = \"total\"").count(), 1, "{warnings}");
    assert!(warnings.contains("`total` is 20, more than the first page holds"), "{warnings}");
}

#[tokio::test]
async fn source_check_shows_the_first_children() {
    let source = Scripted::new(&format!("{LIST}{CHILDREN}")).await;
    serve(&source, &[1, 2], |parent, _| Some(items(0..if parent == "1" { 0 } else { 12 })));
    let shown = source.command(&["source", "check", source.file().to_str().unwrap()]).await;
    assert!(shown.contains(r#"2|4  {"id":4}"#), "{shown}");
}

#[test]
fn what_cannot_work_with_children_or_a_snapshot_is_refused() {
    let head = "job_name = 'a'\napi_key = 'a'\nname = 'a'\nbase_url_setting = 'URL'\n";
    for (rest, mistake) in [
        (format!("{LIST}{CHILDREN}{DETAIL}"), "children: takes the place of [detail]"),
        (format!("{LIST}{}", CHILDREN.replace("{keys}", "all")), "children: needs {keys}"),
        (format!("{LIST}{CHILDREN}query.since = '{{from}}'"), "children.query.since: "),
        (format!("{LIST}{CHILDREN}query.offset = '0'"), "is set by [children.paging]"),
        (format!("{LIST}version = 'at'\n{CHILDREN}"), "list.version: needs detail.version"),
        (format!("snapshot = true\n{LIST}confirm = false"), "list.confirm: must be true"),
        (format!("snapshot = true\n{LIST}{CHILDREN}"), "snapshot: cannot be used with [children]"),
        (
            format!("snapshot = true\n{LIST}query.since = '{{from}}'"),
            "snapshot: needs a list of every",
        ),
    ] {
        let detail = Source::parse("a.toml", &format!("{head}{rest}")).unwrap_err().detail;
        assert!(detail.contains(mistake), "{detail}");
    }
}
