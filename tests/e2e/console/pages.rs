//! What pages say, in each state.

use super::*;

const LISTS: [&str; 15] = [
    "",
    "sources",
    "executions",
    "recollections",
    "failed-records",
    "bonus-jobs",
    "payments",
    "tasks",
    "members",
    "promotions",
    "products",
    "reports",
    "reports/payees",
    "reports/payees/rows",
    "actions",
];

/// In place of the last row that a dialog counted.
const LATE: (&str, &str) = ("lastId", "1000");

async fn page(world: &World, target: &str, status: u16) -> String {
    let reply = world.operator(Request::get(&format!("/console/{target}"))).await;
    assert_eq!(reply.status, status, "{target}: {}", reply.text);
    assert_eq!(reply.headers["content-type"], "text/html; charset=utf-8", "{target}");
    reply.text
}

#[tokio::test]
async fn every_page_has_an_empty_state_in_the_browsers_language() {
    let world = World::new().await;
    for list in LISTS {
        for (accepted, code) in
            [("ja, ko-KR;q=0.9, en;q=0.8", "ko"), ("en-GB,ko", "en"), ("fr", "en")]
        {
            let get = Request::get(&format!("/console/{list}")).header("accept-language", accepted);
            let text = world.operator(get).await.text;
            assert!(text.contains(&format!(r#"<html lang="{code}">"#)), "{list} for {accepted}");
            assert!(text.contains(r#"class="empty""#), "{list}");
        }
    }
}

#[tokio::test]
async fn peoples_and_sources_text_stays_text_and_viewers_see_no_buttons() {
    let port = with_failures().await;
    let source_error = Faults { status: Some(500), body: Some(MARKUP.into()), ..Faults::default() };
    port.ships.set_faults(source_error);
    let quoted = String::from_iter(url::form_urlencoded::byte_serialize(MARKUP.as_bytes()));
    port.start(&format!("{RANGE}&reason={quoted}"), range(1, 0)).await;
    port.drain().await;
    port.db.execute(&format!("UPDATE batch_failed_record SET error_message = '{MARKUP}'")).await;
    fail_bonuses(&port, &[MARKUP]).await;
    stray_payment(&port, MARKUP).await;
    port.event(json!({ "title": MARKUP })).await;

    let (member, search) =
        (format!("members?q={quoted}"), format!("recollections?search={quoted}"));
    let pages = ["", "executions/1", "recollections/3", "failed-records", "bonus-jobs", "payments"];
    let shop = ["promotions", "promotions/2", "promotions/2/results", "actions"];
    for target in pages.into_iter().chain(shop).chain([&*member, &*search]) {
        let text = page(&port, target, 200).await;
        assert!(text.contains("&lt;img src=x"), "{target} should show it");
        assert!(!text.contains("<img src=x") && !text.contains("<script>"), "{target}");

        let get = Request::get(&format!("/console/{target}")).bearer(&port.sandbox.issuer.viewer());
        let seen = send(&port.admin, get).await;
        assert_eq!(seen.status, 200);
        assert!(!seen.text.contains("<dialog") && !seen.text.contains("data-pick"), "{target}");
    }
}

#[tokio::test]
async fn a_five_digit_year_keeps_the_page_and_names_its_field() {
    let world = World::new().await;
    let pages = "actions bonus-jobs executions recollections recollections/new payments/unpaid
                 reports reports/cans reports/payees reports/reconciliation";
    let mut cases = Vec::from_iter(pages.split_whitespace().map(|path| (path, "to", "Last day")));
    cases.push(("failed-records", "failedTo", "Last failed to"));
    for (path, field, label) in cases {
        let html = page(&world, &format!("{path}?{field}=20266-01-02"), 400).await;
        assert_has(&html, &[&format!("{label}: choose a date"), &format!(r#"name="{field}""#)]);
    }
}

#[tokio::test]
async fn a_bad_address_or_a_lost_database_is_a_page_that_names_the_cause() {
    let world = World::new().await;
    for (target, status, cause) in [
        ("nowhere", 404, "no such page"),
        ("executions/7", 404, "no execution 7"),
        ("executions/seven", 400, "This address is not right"),
        ("executions?status=DONE", 400, "Status: that is not one of the choices"),
        ("executions?cursor=x", 400, "Start from the first"),
        ("failed-records?jobName=Other", 404, "no job `Other`"),
        ("recollections/new?from=2999-01-01&to=2999-01-02", 400, "in the future"),
    ] {
        assert!(page(&world, target, status).await.contains(cause), "{target}");
    }
    let reversed = page(&world, "bonus-jobs?from=2026-02-02&to=2026-02-01", 400).await;
    assert!(reversed.contains("is after the last") && reversed.contains(r#"value="2026-02-02""#));

    world.db.execute("RENAME TABLE sweeper_state TO lost").await;
    assert!(page(&world, "", 503).await.contains("Try again"));
}

#[tokio::test]
async fn all_means_the_rows_in_view_and_no_choice_means_none() {
    let port = with_failures().await;
    let resolve = async |query: &str, rows| {
        port.operator(form(
            &format!("/console/failed-records/resolve?{query}"),
            &[("rows", rows), LATE],
        ))
        .await
    };
    resolve("", "").await.problem(400, "malformed_request");
    resolve("show=over-limit", "all").await.expect(200);
    assert_eq!(port.open().await, ["0:0", "1:1", "2:2"]);
    resolve(&format!("recordKey=IMO+{}", port.keys[1]), "all").await.expect(200);
    assert_eq!(port.open().await, ["0:0", "2:2"]);
}

#[tokio::test]
async fn failures_are_shown_by_cause_and_all_keeps_to_the_cause_and_days_in_view() {
    let port = with_failures().await;
    let gone = "UPDATE batch_failed_record SET cause = 'HTTP_404' WHERE retry_count < 2";
    port.db.execute(gone).await;
    let shown = page(&port, "failed-records?cause=HTTP_404", 200).await;
    assert!(shown.contains("By cause") && shown.contains("cause=LEFT_OUT"), "{shown}");
    assert!(shown.contains(&port.keys[1]) && !shown.contains(&port.keys[2]), "{shown}");

    for action in [
        format!("resolve?cause=LEFT_OUT&failedTo={}", days_ago(2)),
        "recollect?cause=LEFT_OUT&show=over-limit".into(),
        "resolve?cause=HTTP_404".into(),
    ] {
        let all = form(&format!("/console/failed-records/{action}"), &[("rows", "all"), LATE]);
        port.operator(all).await.expect(200);
    }
    assert_eq!(port.open().await, ["2:2", "3:3"]);
    assert_eq!(port.get("executions/3").await["keyCount"], 1);
}

#[tokio::test]
async fn a_waiting_run_says_until_when_and_the_dashboard_names_a_broken_source() {
    let port = Port::with(1, &[("SOURCES_DIR", "/no/such/folder")]).await;
    let retry_after = Some("7200".into());
    port.ships.set_faults(Faults { status: Some(429), retry_after, ..Faults::default() });
    port.normal_run().await;
    assert!(page(&port, "executions/1", 200).await.contains("It resumes automatically at"));
    assert!(page(&port, "", 200).await.contains("SOURCES_DIR cannot be read"));
}

#[tokio::test]
async fn paging_keeps_the_filter_and_times_are_in_the_configured_zone() {
    let world = World::with(&[("TIME_ZONE", "America/New_York")]).await;
    let runs = "INSERT INTO batch_job_execution (job_name, api_key, executor, status, created_at)
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 51)
        SELECT 'Retired', 'RETIRED', 'NORMAL', 'FAILED', FROM_UNIXTIME(1767268800) FROM n";
    world.db.execute(runs).await;

    let first = page(&world, "executions?status=FAILED", 200).await;
    let last = page(&world, "executions?status=FAILED&cursor=2", 200).await;

    assert!(first.contains(r#"rel="next" href="/console/executions?status=FAILED&amp;cursor=2#"#));
    assert_eq!((last.matches("<time").count(), last.contains(r#"rel="next""#)), (1, false));
    assert!(last.contains(">2026-01-01 07:00<"), "{last}");
}

#[tokio::test]
async fn the_dashboard_lists_what_needs_a_person_and_nothing_else() {
    let port = with_failures().await;
    port.leaves_books_unbalanced("the dashboard needs faults to show");
    let needs = async || {
        let text = page(&port, "", 200).await;
        let list = text.split(r#"class="needs""#).nth(1).unwrap().split("</ul>").next().unwrap();
        let names = list.split("<strong>").skip(1);
        Vec::from_iter(names.map(|rest| rest.split('<').next().unwrap().to_owned()))
    };
    port.sweep("bonus").await;
    assert_eq!(needs().await, ["Records over the retry limit"]);
    port.post("failed-records/reset-retry", json!({ "jobName": JOB })).await.expect(200);
    assert_eq!(needs().await, ["Nothing needs a person"]);

    fail_bonuses(&port, &["a", "b"]).await;
    port.sweep("bonus").await;
    let neglect = "
        UPDATE charge_event_job SET status = 'PENDING', next_retry_at = NOW() - INTERVAL 1 HOUR WHERE id = 1;
        UPDATE member SET paid_cans = paid_cans + 1 WHERE id = 'b';
        UPDATE batch_last_execution SET last_success_date = NOW() - INTERVAL 7 HOUR;
        UPDATE sweeper_state SET value = JSON_SET(value, '$.measuredAt', '2020-01-01T00:00:00Z')";
    port.db.execute(neglect).await;
    port.sweep("audit").await;
    let wanted = [
        "The books do not balance",
        "The sweeper has gone quiet",
        "Failed bonus jobs",
        "Overdue bonus jobs",
        "Collection is behind",
    ];
    assert_eq!(needs().await, wanted);

    let stall = "UPDATE task SET due_at = NOW() - INTERVAL 2 HOUR WHERE status = 'OPEN';
        UPDATE sweeper_state SET updated_at = NOW() - INTERVAL 2 DAY";
    port.db.execute(stall).await;
    let new = Vec::from_iter(needs().await.into_iter().filter(|it| !wanted.contains(&&**it)));
    assert_eq!(new, ["The task queue is behind", "No audit has finished recently"]);
}
