//! What a reply says of errors and further pages where the definition does not look.

use super::scripted::*;

const PAGE: &str = "paging.page = { parameter = 'page', first = 0 }\n";

/// Each page is its entries' ids and its other members. The last one answers for all later ones.
fn serve(source: &Scripted, pages: Vec<(std::ops::Range<usize>, Value)>) {
    source.answer(move |asked| {
        let (ids, mut reply) = pages[asked.number("page").min(pages.len() - 1)].clone();
        reply["items"] = items(ids).into();
        Json(reply)
    });
}

async fn assert_fails(source: &Scripted, causes: &[&str]) {
    let run = source.run().await;
    causes.iter().for_each(|cause| assert_says(&run["errorMessage"], cause));
    assert_eq!((run["status"].as_str(), source.has_watermark().await), (Some("FAILED"), false));
}

#[tokio::test]
async fn an_empty_or_repeated_page_is_no_end_beside_an_error_or_a_flag() {
    let source = Scripted::new(&format!("{LIST}{PAGE}count = 'count'")).await;
    let first = || (0..10, json!({}));
    serve(&source, vec![first(), (0..0, json!({ "errors": ["busy"] }))]);
    assert_fails(&source, &["in page 2 of the slice from 20", "error in `errors`", "busy"]).await;
    serve(&source, vec![(0..0, json!({ "ok": false, "count": 0 }))]);
    assert_fails(&source, &["error in `ok`", "`replies.empty`"]).await;
    serve(&source, vec![first(), (0..0, json!({ "has_more": true }))]);
    assert_fails(&source, &["page 2 announces another in `has_more`", "`list.more`"]).await;
    serve(&source, vec![(0..10, json!({ "has_more": true, "count": 10 }))]);
    assert_fails(&source, &["page 2 repeats an earlier page"]).await;

    let three = || json!({ "errors": [], "meta": { "total_pages": 3, "total": 99 } });
    serve(&source, vec![(0..10, three()), (0..0, three()), (10..15, three()), (0..0, three())]);
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 15");

    let (more, last) = (json!({ "has_more": true, "count": 20 }), json!({ "count": 20 }));
    serve(&source, vec![(0..10, more.clone()), (10..20, last), (0..10, more)]);
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 20", "starts over");
}

#[tokio::test]
async fn a_sign_that_nobody_follows_fails_the_run_unless_the_definition_ignores_it() {
    let source = Scripted::new(&format!("{LIST}ignore = ['totalCount']")).await;
    serve(&source, vec![(0..10, json!({ "totalElements": 25 }))]);
    assert_fails(&source, &["another in `totalElements`", "`list.ignore`"]).await;
    source.answer(|_| ([("x-next-page", "2")], Json(json!({ "items": items(0..10) }))));
    assert_fails(&source, &["another in `x-next-page`"]).await;

    serve(&source, vec![(0..10, json!({ "totalElements": 10, "totalCount": 25 }))]);
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 10");
}

#[tokio::test]
async fn a_cursor_that_no_paging_follows_fails_the_run_and_source_check_names_any_other() {
    let source = Scripted::new(LIST).await;
    for (beside, path) in [
        (json!({ "next": "eyJpZCI6MTB9" }), "`next`"),
        (json!({ "next": 2 }), "`next`"),
        (json!({ "cursor": "abc" }), "`cursor`"),
        (json!({ "paging": { "after": "abc" } }), "`paging.after`"),
    ] {
        serve(&source, vec![(0..10, beside)]);
        assert_fails(&source, &["announces another", path]).await;
    }
    serve(&source, vec![(0..10, json!({ "resume_token": "abc" }))]);
    let warnings = source.check_warnings().await;
    assert!(warnings.contains("`resume_token` may be a cursor"), "{warnings}");

    source.define(&format!("{LIST}{PAGE}"));
    serve(&source, vec![(0..10, json!({ "cursor": "a" })), (0..0, json!({ "cursor": "b" }))]);
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 10");
}
