//! Sources that could make a run say `COMPLETED` with records lost or damaged.

use chrono::{TimeDelta, Utc};

use super::scripted::*;

const OFFSET: &str = "paging.offset = { parameter = 'offset' }\n";
const DATED: &str = "query = { from = '{from:%s}', to = '{to:%s}' }\n";
const COUNTS: &str = "status entryCount keyCount storedCount unchangedCount replacedCount";

/// Serves `rows` recent rows, but only the first `cap` of a listing. `count` writes the total.
fn serve_capped(source: &Scripted, rows: usize, cap: usize, count: fn(usize) -> Value) {
    let newest = Utc::now().timestamp() as usize - 60;
    source.answer(move |asked| {
        let window = asked.number("from")..=asked.number("to");
        let is_listed = |id: &usize| *window.end() == 0 || window.contains(&(newest - id * 5));
        let (ids, offset) = (Vec::from_iter((0..rows).filter(is_listed)), asked.number("offset"));
        if offset >= cap {
            return (StatusCode::BAD_REQUEST, "the result window is too large").into_response();
        }
        let page = items(ids.iter().copied().skip(offset).take(cap / 5));
        Json(json!({ "items": page, "total": count(ids.len()) })).into_response()
    });
}

async fn assert_fails(source: &Scripted, cause: &str) {
    let run = source.run().await;
    assert_says(&run["errorMessage"], cause);
    assert_eq!((run["status"].as_str(), source.has_watermark().await), (Some("FAILED"), false));
}

async fn keys_of(source: &Scripted, run: &Value, outcome: &str) -> Vec<Value> {
    let path = format!("executions/{}/keys?outcome={outcome}", run["executionId"]);
    column(&source.get(&path).await, "recordKey")
}

#[tokio::test]
async fn a_window_that_the_source_cuts_short_is_halved() {
    let source = Scripted::new(&format!("{LIST}{DATED}{OFFSET}count = 'total'")).await;
    serve_capped(&source, 12_000, 10_000, |total| total.min(10_000).into());
    assert_eq!(fields(&source.run().await, "status keyCount storedCount"), "COMPLETED 12000 12000");
    assert_eq!(source.stored().await, 12_000);

    source.db.execute("DELETE FROM batch_last_execution").await;
    serve_capped(&source, 130, 50, Value::from);
    let run = source.run().await;
    assert_eq!(fields(&run, "status keyCount"), "COMPLETED 130", "refused before the count");
}

#[tokio::test]
async fn a_halved_window_continues_in_the_next_invocation() {
    let list = format!("calls.per_day = 9\n{LIST}{DATED}{OFFSET}count = 'total'\ncap = 50");
    let source = Scripted::new(&list).await;
    serve_capped(&source, 70, 50, |total| total.min(50).into());
    let mut run = source.run().await;
    while run["status"] == "STARTED" {
        source.next_day().await;
        run = source.go_on().await;
    }
    assert_eq!(fields(&run, "status entryCount storedCount"), "COMPLETED 70 70");
}

#[tokio::test]
async fn a_capped_listing_that_cannot_be_halved_fails_the_run() {
    let source = Scripted::new(&format!("{LIST}{OFFSET}count = 'total'")).await;
    serve_capped(&source, 1200, 1000, |_| 1000.into());
    assert_fails(&source, "`list.cap`").await;

    let source = Scripted::new(&format!("{LIST}{OFFSET}count = 'total.value'")).await;
    serve_capped(&source, 70, 50, |_| json!({ "value": 50, "relation": "gte" }));
    assert_fails(&source, "lower bound").await;

    let source = Scripted::new(&format!("{LIST}{OFFSET}count = 'total'\ncap = 0")).await;
    serve_capped(&source, 1000, 1000, Value::from);
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 1000");
}

#[tokio::test]
async fn an_error_or_a_partial_result_beside_entries_fails_the_call() {
    let source = Scripted::new(LIST).await;
    for (mut reply, sign) in [
        (json!({ "errors": [{ "message": "resolver failed" }] }), "`errors`"),
        (json!({ "timed_out": true }), "`timed_out`"),
        (json!({ "_shards": { "total": 5, "failed": 1 } }), "`_shards.failed`"),
        (json!({ "responseHeader": { "partialResults": true } }), "partialResults`"),
        (json!({ "incomplete_results": true }), "`incomplete_results`"),
        (json!({ "exceededTransferLimit": true }), "`exceededTransferLimit`"),
        (json!({ "properties": { "exceededTransferLimit": true } }), "exceededTransferLimit`"),
    ] {
        reply["items"] = items(0..3).into();
        source.answer(move |_| Json(reply.clone()));
        assert_fails(&source, sign).await;
    }
    assert_eq!(source.stored().await, 0);
}

#[tokio::test]
async fn errors_beside_a_detail_calls_data_overwrite_nothing() {
    let detail = DETAIL.replace("records = ''", "records = 'data.ship'");
    let source = Scripted::new(&format!("{LIST}{detail}")).await;
    for broken in ["none", "1"] {
        source.answer(move |asked| {
            Json(match asked.key() {
                None => json!({ "items": items(0..3) }),
                Some(id) if id == broken => {
                    json!({ "data": { "ship": { "id": id, "name": null } }, "errors": ["no name"] })
                }
                Some(id) => json!({ "data": { "ship": { "id": id, "name": "A", "error": 1 } } }),
            })
        });
        source.run().await;
    }
    assert_eq!(source.get("jobs/Job/records/1").await["payload"]["name"], "A");
    assert_eq!(source.failures().await, ["1 0 PARTIAL_REPLY"]);
}

#[tokio::test]
async fn pages_that_count_from_zero_name_first() {
    for count in ["", "count = 'totalElements'"] {
        let source = Scripted::new(&format!("{LIST}paging.page.parameter = 'page'\n{count}")).await;
        for total in [7, 15, 25] {
            source.answer(move |asked| {
                let page = ten(&items(0..total), 10 * asked.number("page"));
                Json(json!({ "last": page.len() < 10, "items": page, "totalElements": total }))
            });
            assert_fails(&source, "`first").await;
        }
    }
}

#[tokio::test]
async fn a_link_in_a_list_of_links_is_followed_by_its_rel_or_fails_the_run() {
    let serve = |source: &Scripted, count: &'static str| {
        source.answer(move |asked| {
            let next = asked.number("offset") + 10;
            let rel = if next < 25 { "next" } else { "prev" };
            let links = json!([
                { "rel": "self", "href": "/items" },
                { "rel": rel, "href": format!("/items?offset={next}") },
            ]);
            Json(json!({ "items": ten(&items(0..25), next - 10), "links": links, count: 25 }))
        })
    };
    let source = Scripted::new(LIST).await;
    for count in ["numberMatched", "n"] {
        serve(&source, count);
        assert_fails(&source, "links[rel=next]").await;
    }
    let source =
        Scripted::new(&format!("{LIST}paging.next_url.next = 'links[rel=next].href'")).await;
    serve(&source, "numberMatched");
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 25");
}

#[tokio::test]
async fn every_entry_is_counted_and_its_key_can_be_listed() {
    let source = Scripted::new(&format!("{LIST}version = 'v'\n{OFFSET}")).await;
    let rows = Vec::from_iter((0..15).map(|n| json!({ "id": n % 5, "v": n })));
    source.answer(move |asked| Json(json!({ "items": ten(&rows, asked.number("offset")) })));
    let run = source.run().await;
    assert_eq!(fields(&run, COUNTS), "COMPLETED 15 5 5 0 10");
    assert_eq!(keys_of(&source, &run, "REPLACED").await.len(), 10);
    assert_eq!(keys_of(&source, &run, "STORED").await, ["0", "1", "2", "3", "4"]);
    assert_eq!(source.get("jobs/Job/records/4").await["payload"]["v"], 14);

    let run = source.run().await;
    assert_eq!(fields(&run, COUNTS), "COMPLETED 15 5 5 5 10");
    let (mut listed, mut cursor) = (Vec::new(), json!(""));
    while let Some(after) = cursor.as_str() {
        let page = source.get(&format!("executions/2/keys?limit=4&cursor={after}")).await;
        listed.extend(column(&page, "outcome"));
        cursor = page["nextCursor"].clone();
    }
    assert_eq!((listed.len(), listed.iter().filter(|it| *it == "UNCHANGED").count()), (15, 5));
}

#[tokio::test]
async fn a_version_that_would_block_every_correction_fails_its_key_until_forced() {
    let now = Utc::now();
    let in_nine_years = now + TimeDelta::days(9 * 365);
    for (rest, stuck, corrected) in [
        (DETAIL, json!(in_nine_years), json!(now)),
        (DETAIL, json!(57), json!(1)),
        ("", json!(in_nine_years), json!(now)),
        ("", json!(57), json!(1)),
    ] {
        let source = Scripted::new(&format!("{LIST}{rest}version = 'v'")).await;
        let stored = async || source.get("jobs/Job/records/1").await["payload"]["v"].clone();
        for version in [stuck.clone(), corrected.clone()] {
            let record = json!({ "id": 1, "v": version });
            source.answer(move |asked| {
                Json(asked.key().map_or(json!({ "items": [record] }), |_| record.clone()))
            });
            source.run().await;
        }
        source.go_on().await;
        assert_eq!(source.failures().await, ["1 1 BAD_VERSION"]);
        assert_eq!(stored().await, stuck);
        source.recollect(RETRY, json!({ "allOpen": true, "force": true })).await;
        assert_eq!((source.failures().await.len(), stored().await), (0, corrected));
    }
}

#[tokio::test]
async fn a_cursor_that_hides_an_offset_skips_no_row() {
    let source =
        Scripted::new(&format!("{LIST}paging.cursor = {{ parameter = 'c', next = 'c' }}")).await;
    let mut rows = items(0..30);
    source.answer(move |asked| {
        let start = asked.query.get("c").map_or(0, String::len);
        if start == 10 && rows[0]["id"] == 0 {
            rows.remove(0);
        }
        let cursor = (start + 10 < rows.len()).then(|| "x".repeat(start + 10));
        Json(json!({ "items": ten(&rows, start), "c": cursor }))
    });
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 30");
}

#[tokio::test]
async fn each_entry_without_a_key_fails_by_itself_with_an_excerpt() {
    for detail in ["", DETAIL] {
        let source = Scripted::new(&format!("{LIST}{detail}")).await;
        let mut rows = items([1]);
        rows.extend((0..8).map(|n| json!({ "name": format!("ship {}", n.min(6)) })));
        source.answer(move |_| Json(json!({ "items": rows, "id": 1 })));
        assert_eq!(fields(&source.run().await, "status storedCount failedCount"), "COMPLETED 1 8");
        let errors = column(&source.get("failed-records?cause=BAD_KEY").await, "errorMessage");
        assert!(errors.len() == 8 && json!(errors).to_string().contains("ship 5"), "{errors:?}");
    }
}

#[tokio::test]
async fn a_part_of_a_key_can_be_optional() {
    let source = Scripted::new(&LIST.replace("'id'", "['port', 'berth?']")).await;
    source.answer(|_| Json(json!({ "items": [{ "port": "A", "berth": 7 }, { "port": "A" }] })));
    source.run().await;
    assert_eq!(source.stored_keys().await, ["A|", "A|7"]);
}

#[tokio::test]
async fn an_xml_element_that_is_named_as_a_list_stays_one() {
    let list = LIST.replace("records = 'items'", "records = 'r.ship'");
    let replies = "replies = { format = 'xml', lists = ['owners.name'] }";
    let source = Scripted::new(&format!("{replies}\n{list}")).await;
    source
        .answer(|_| "<r><ship><id>1</id><name>S</name><owners><name>A</name></owners></ship></r>");
    source.run().await;
    let expected = json!({ "id": "1", "name": "S", "owners": { "name": ["A"] } });
    assert_eq!(source.get("jobs/Job/records/1").await["payload"], expected);
}
