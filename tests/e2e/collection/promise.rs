//! `COMPLETED` means that every record of the window is stored or recorded as failed.

use super::scripted::*;

const OFFSET: &str = "paging.offset = { parameter = 'offset' }\n";
const PAGE: &str = "paging.page = { parameter = 'page', first = 0 }\n";
const CURSOR: &str = "paging.cursor = { parameter = 'cursor', next = 'next' }\n";
const COUNT: &str = "count = 'total'\n";
const OUTCOME: &str = "status keyCount storedCount failedCount";

#[tokio::test]
async fn a_row_that_leaves_an_earlier_page_hides_no_other() {
    for (list, arrives) in [
        (format!("{OFFSET}{DETAIL}"), false),
        (format!("{OFFSET}{COUNT}confirm = false\n"), false),
        (format!("{PAGE}{COUNT}"), true),
        (CURSOR.into(), false),
    ] {
        let source = Scripted::new(&format!("{LIST}{list}")).await;
        let mut rows = items(0..60);
        source.answer(move |asked| {
            if let Some(key) = asked.key() {
                return Json(json!({ "id": key }));
            }
            let start = asked.number("offset") + asked.number("cursor") + 10 * asked.number("page");
            if start == 10 && rows[0]["id"] == 0 {
                rows.remove(0);
                rows.extend(items(arrives.then_some(60)));
            }
            let next = Some(start + 10).filter(|next| *next < rows.len());
            Json(json!({ "items": ten(&rows, start), "total": rows.len(), "next": next }))
        });
        let all = 60 + u64::from(arrives);
        assert_eq!(
            fields(&source.run().await, OUTCOME),
            format!("COMPLETED {all} {all} 0"),
            "{list}"
        );
        assert_eq!(source.stored().await, all);
        assert_eq!(source.db.count("batch_bookmark").await, 0);
    }
}

#[tokio::test]
async fn a_source_that_changes_at_every_call_still_finishes() {
    let source = Scripted::new(&format!("{LIST}{OFFSET}{COUNT}")).await;
    let (mut rows, mut next) = (items(0..80), 80);
    source.answer(move |asked| {
        let page = json!({ "items": ten(&rows, asked.number("offset")), "total": rows.len() });
        rows.remove(0);
        rows.extend(items([next]));
        next += 1;
        Json(page)
    });
    assert_eq!(source.run().await["status"], "COMPLETED");
    let (left, stored) = (source.take_calls().len(), source.stored_keys().await);
    assert!(left < 60, "{left}");
    assert!((left..80).all(|id| stored.contains(&id.to_string())), "{stored:?}");
}

#[tokio::test]
async fn rows_that_come_and_go_anywhere_at_every_call_hide_none_that_stay() {
    let source = Scripted::new(&format!("{LIST}{OFFSET}{COUNT}")).await;
    let (mut rows, mut call) = (items(0..80), 0);
    rows.iter_mut().step_by(4).for_each(|row| row["leaves"] = true.into());
    source.answer(move |asked| {
        let page = json!({ "items": ten(&rows, asked.number("offset")), "total": rows.len() });
        call += 1;
        let leaving = (0..80).filter(|place| rows[*place]["leaves"] == true).nth(call * 7 % 20);
        rows.remove(leaving.unwrap());
        rows.insert(call * 37 % 80, json!({ "id": 100 + call, "leaves": true }));
        Json(page)
    });
    assert_eq!(fields(&source.run().await, "status errorMessage"), "COMPLETED null");
    let stored = source.stored_keys().await;
    assert!((0..80).all(|id| id % 4 == 0 || stored.contains(&id.to_string())), "{stored:?}");
}

#[tokio::test]
async fn a_listing_that_cannot_be_whole_fails_the_run_and_names_the_cause() {
    let link = [("link", "<items?cursor=10>; rel=\"next\"")];
    let first = json!({ "items": items(0..10) });
    let beside = |name: &str, value: Value| Json(json!({ "items": items(0..10), name: value }));
    let cases: [(String, Script, _); 10] = [
        (
            format!("{OFFSET}{COUNT}{DETAIL}"),
            Box::new(|asked| {
                let tied = items((0..10).chain([9]).chain(11..20));
                Json(json!({ "items": ten(&tied, asked.number("offset")), "total": 20 }))
                    .into_response()
            }),
            "found 19; some are on two pages",
        ),
        (
            COUNT.into(),
            Box::new(|_| {
                Json(json!({ "items": items(0..10), "total": 10, "next": "?page=2" }))
                    .into_response()
            }),
            "another in `next`",
        ),
        (
            String::new(),
            Box::new(|_| Json(json!({ "items": [], "nextPageToken": "abc" })).into_response()),
            "another in `nextPageToken`",
        ),
        (
            OFFSET.into(),
            Box::new(|asked| match asked.number("offset") {
                0 => Json(json!({ "items": items(0..10) })).into_response(),
                _ => Json(json!({ "items": null, "error": { "code": 5 } })).into_response(),
            }),
            "seems to report an error in `error`",
        ),
        (
            format!("{OFFSET}{COUNT}"),
            Box::new(|asked| {
                Json(json!({ "items": ten(&items(0..20), asked.number("offset")), "total": 25 }))
                    .into_response()
            }),
            "counts 25 entries, but 2 passes over its pages found 20",
        ),
        (
            CURSOR.into(),
            Box::new(move |_| (link, Json(first.clone())).into_response()),
            "another in its Link header",
        ),
        (
            String::new(),
            Box::new(move |_| beside("links", json!({ "next": "/items?page=2" })).into_response()),
            "another in `links.next`",
        ),
        (
            format!("{CURSOR}more = 'rest'"),
            Box::new(move |_| beside("rest", json!(true)).into_response()),
            "another in `list.more`",
        ),
        (
            CURSOR.into(),
            Box::new(move |asked| match asked.number("cursor") {
                0 => beside("next", json!(10)).into_response(),
                _ => {
                    Json(json!({ "items": null, "next": null, "error": "expired" })).into_response()
                }
            }),
            "seems to report an error in `error`",
        ),
        (
            format!("{CURSOR}{COUNT}"),
            Box::new(|asked| match asked.number("cursor") {
                0 => {
                    Json(json!({ "items": items(0..10), "total": 10, "next": 10 })).into_response()
                }
                _ => StatusCode::NOT_FOUND.into_response(),
            }),
            "HTTP 404",
        ),
    ];
    for (list, script, cause) in cases {
        let source = Scripted::new(&format!("{LIST}{list}")).await;
        source.answer(script);
        let run = source.run().await;
        assert_says(&run["errorMessage"], cause);
        assert_eq!((run["status"].as_str(), source.has_watermark().await), (Some("FAILED"), false));
    }
}

#[tokio::test]
async fn a_link_header_is_followed_though_no_paging_is_named_but_never_to_another_origin() {
    let source = Scripted::new(&format!("{LIST}{DETAIL}")).await;
    source.answer(|asked| {
        let start = asked.number("from");
        let next = format!("<items?ids=1,2&from={}>; title=\"a, b\"; rel=\"next\"", start + 10);
        let link = (start < 20).then(|| [("link", format!("</items>; rel=first, {next}"))]);
        match asked.key() {
            Some(key) => Json(json!({ "id": key })).into_response(),
            None => (link, Json(json!({ "items": ten(&items(0..25), start) }))).into_response(),
        }
    });
    assert_eq!(fields(&source.run().await, OUTCOME), "COMPLETED 25 25 0");

    let elsewhere = format!("{}/registry/changes", source.sandbox.origin);
    for (status, header) in
        [(200, ("link", format!("<{elsewhere}>; rel=next"))), (302, ("location", elsewhere))]
    {
        let status = StatusCode::from_u16(status).unwrap();
        source.answer(move |_| (status, [header.clone()], Json(json!({ "items": [] }))));
        let cause = if status.is_success() { "another origin" } else { "HTTP 302" };
        assert_says(&source.run().await["errorMessage"], cause);
    }
}

#[tokio::test]
async fn a_listing_stops_at_its_count_whatever_lies_past_it() {
    let source = Scripted::new(&format!("{LIST}{PAGE}{COUNT}")).await;
    for (total, status, past) in [
        (25, 500, ""),
        (20, 200, r#"{"items":"","total":20}"#),
        (20, 404, "{}"),
        (20, 500, ""),
        (7, 404, "{}"),
        (7, 400, "no such page"),
        (7, 200, r#"{"items":[],"error":"no such page"}"#),
        (20, 200, r#"{"items":[],"error":"no such page"}"#),
        (1, 200, r#"{"items":[{"id":0}],"total":1}"#),
        (7, 200, r#"{"items":"","total":7}"#),
    ] {
        source.answer(move |asked| match ten(&items(0..total), 10 * asked.number("page")) {
            page if page.is_empty() => {
                (StatusCode::from_u16(status).unwrap(), past).into_response()
            }
            page => Json(json!({ "items": page, "total": total })).into_response(),
        });
        assert_eq!(
            fields(&source.run().await, OUTCOME),
            format!("COMPLETED {total} {total} 0"),
            "{past}"
        );
    }
    for count in [|page: usize| page, |_| 20] {
        source.answer(move |asked| {
            let page = ten(&items(0..35), 10 * asked.number("page"));
            Json(json!({ "total": count(page.len()), "items": page }))
        });
        assert_eq!(source.run().await["storedCount"], 35, "a count of the page, or a capped one");
    }
    let mut calls = 0;
    source.answer(move |asked| {
        calls += usize::from(asked.number("page") == 2);
        let status = StatusCode::from_u16(if calls % 2 == 1 { 503 } else { 200 }).unwrap();
        (
            status,
            Json(json!({ "total": 20, "items": ten(&items(0..35), 10 * asked.number("page")) })),
        )
    });
    assert_eq!(source.run().await["storedCount"], 35, "a passing fault is not the end");
}

#[tokio::test]
async fn an_empty_page_is_believed_where_the_reply_says_that_all_is_well() {
    let success = "replies.format = 'xml'\nsuccess = { path = 'r.code', equals = '00' }\n";
    let list = LIST.replace("records = 'items'", "records = 'r.items.item'");
    let source = Scripted::new(&format!("{success}{list}{PAGE}")).await;
    source.answer(|asked| {
        let item = if asked.number("page") == 0 { "<item><id>1</id></item>" } else { "" };
        format!("<r><code>00</code><items>\n{item}</items></r>")
    });
    assert_eq!(fields(&source.run().await, OUTCOME), "COMPLETED 1 1 0");
}

#[tokio::test]
async fn an_empty_page_is_not_the_last_where_the_flag_says_so() {
    let source = Scripted::new(&format!("{LIST}{PAGE}more = 'rest'")).await;
    source.answer(|asked| {
        let page = asked.number("page");
        Json(json!({ "items": items((page != 1).then_some(page)), "rest": page < 2 }))
    });
    assert_eq!(fields(&source.run().await, OUTCOME), "COMPLETED 2 2 0");
}

#[tokio::test]
async fn a_feed_ends_where_it_points_back_to_an_empty_page() {
    let source = Scripted::new(&format!("{LIST}{CURSOR}")).await;
    source.answer(|asked| {
        let (page, sync) = (ten(&items(0..10), asked.number("cursor")), "/changes");
        Json(json!({ "items": page, "next": 10, "nextSyncLink": sync }))
    });
    assert_eq!(fields(&source.run().await, OUTCOME), "COMPLETED 10 10 0");
}

#[tokio::test]
async fn two_different_records_under_one_key_fail_it_and_a_long_number_keeps_its_digits() {
    const LONG: &str = "123456789012345678901234";
    let reply = format!(
        r#"{{"items":[{{"id":1,"n":1}},{{"id":1,"n":2}},{{"id":2}},{{"id":2}},{{"id":{LONG}}}]}}"#
    );
    let by_batch = "[detail]\npath = 'all/{keys}'\nbatch_size = 9\nrecords = 'items'\nkey = 'id'";
    for detail in ["", by_batch] {
        let source = Scripted::new(&format!("{LIST}{detail}")).await;
        let reply = reply.clone();
        source.answer(move |_| reply.clone());
        assert_eq!(fields(&source.run().await, OUTCOME), "COMPLETED 3 2 1");
        assert_eq!(source.stored_keys().await, [LONG, "2"]);
        assert_eq!(fields(&source.go_on().await, OUTCOME), "COMPLETED 1 0 1");
        assert_eq!(source.failures().await, ["1 1 TWO_RECORDS"]);
    }
}

#[tokio::test]
async fn a_listing_that_spans_invocations_is_judged_as_one() {
    let source = Scripted::new(&format!("calls.per_day = 2\n{LIST}{OFFSET}")).await;
    let mut rows = items(0..25);
    rows[24] = json!({ "id": 5, "other": true });
    source.answer(move |asked| {
        if asked.number("offset") == 20 && rows[0]["id"] == 0 {
            rows.remove(0);
        }
        Json(json!({ "items": ten(&rows, asked.number("offset")) }))
    });
    let mut run = source.run().await;
    while run["status"] == "STARTED" {
        assert_eq!((source.take_calls().len(), source.has_watermark().await), (2, false));
        source.next_day().await;
        run = source.go_on().await;
    }
    assert_eq!((run["status"].as_str(), source.stored().await), (Some("COMPLETED"), 24));
    assert_eq!(source.failures().await, ["5 0 TWO_RECORDS"]);
}

#[tokio::test]
async fn an_older_version_is_counted_as_ignored_until_an_operator_forces_it() {
    let source = Scripted::new(&format!("{LIST}{DETAIL}version = 'at'")).await;
    let serve = |at: &'static str| {
        source.answer(move |_| Json(json!({ "items": items([1]), "id": 1, "at": at })))
    };
    let stored = async || source.get("jobs/Job/records/1").await["payload"]["at"].clone();
    serve("2020-12-26");
    source.run().await;
    serve("2020-12-24");
    assert_eq!(fields(&source.run().await, "status storedCount ignoredCount"), "COMPLETED 0 1");
    assert_eq!(stored().await, "2020-12-26");

    source
        .post("jobs/Job/execute", json!({ "force": true }))
        .await
        .problem(400, "malformed_request");
    let forced = source.recollect(RETRY, json!({ "recordKeys": ["1"], "force": true })).await;
    assert_eq!(fields(&forced, "storedCount ignoredCount forced"), "1 0 true");
    serve("2020-12-25");
    source.run().await;
    assert_eq!(stored().await, "2020-12-25");
}

#[tokio::test]
async fn a_listing_too_large_for_memory_is_read_from_a_file() {
    let source = Scripted::new(&format!("{LIST}{COUNT}{DETAIL}")).await;
    let rows = Vec::from_iter((0..3).map(|id| json!({ "id": id, "note": "x".repeat(1 << 20) })));
    source.answer(move |asked| {
        Json(
            asked
                .key()
                .map_or_else(|| json!({ "items": rows, "total": 3 }), |id| json!({ "id": id })),
        )
    });
    assert_eq!(fields(&source.run().await, OUTCOME), "COMPLETED 3 3 0");
}

#[tokio::test]
async fn a_reply_past_a_limit_is_refused() {
    let laughs = "<!DOCTYPE a [<!ENTITY b 'ha'><!ENTITY c '&b;&b;&b;'>]><items>&c;</items>";
    let source = Scripted::new(&format!("replies.format = 'xml'\n{LIST}")).await;
    let outside = format!("<!DOCTYPE a SYSTEM '{}/outside'><items/>", source.origin);
    for (body, cause) in [
        (laughs.into(), "document type"),
        (outside.into_bytes(), "document type"),
        ("<a>".repeat(100_000).into(), "nests over 100"),
        (vec![b' '; (64 << 20) + 1], "over the limit of 67108864 bytes"),
        (b"<items>\xb0\xa1</items>".into(), "is not UTF-8"),
    ] {
        let body = axum::body::Bytes::from(body);
        source.answer(move |_| body.clone());
        assert_says(&source.run().await["errorMessage"], cause);
    }
    assert!(source.take_calls().iter().all(|asked| asked.path == "/items"));
}
