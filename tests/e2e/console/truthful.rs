//! What the console says of runs, of the log and of an unknown outcome, and what it keeps on the screen.

use chrono::{TimeDelta, Utc};

use super::{operator::Operator, *};

#[tokio::test]
async fn a_retry_whose_record_is_older_says_that_it_was_ignored() {
    let port = Port::new(0).await;
    let serve = |day: &str| {
        let record = format!(r#"{{"IHSLRorIMOShipNo":"9074729","LastUpdateDate":"{day}"}}"#);
        port.ships.put(Ship {
            key: "9074729".into(),
            changed_at: Utc::now() - TimeDelta::minutes(1),
            record,
        });
    };
    serve("2022-03-02");
    port.normal_run().await;
    port.ships.set_faults(Faults { omitted: ["9074729".into()].into(), ..Faults::default() });
    port.normal_run().await;
    port.ships.recover();
    serve("2022-03-01");
    port.drain().await;

    assert_has(
        &read(&port, "en", "failed-records?show=all").await,
        &["run 3 · the record was ignored"],
    );
    assert_has(&read(&port, "ko", "failed-records?show=all").await, &["실행 #3 · 더 최신 버전이"]);
}

#[tokio::test]
async fn lists_and_the_dashboard_say_what_each_run_waits_for_and_until_when() {
    let port = Port::new(1).await;
    port.ships.set_faults(Faults {
        status: Some(429),
        retry_after: Some("7200".into()),
        ..Faults::default()
    });
    port.normal_run().await;
    port.start(RANGE, range(1, 0)).await;
    let until: chrono::DateTime<Utc> =
        serde_json::from_value(port.get("executions/1").await["waitingUntil"].take()).unwrap();
    let until = until.with_timezone(&chrono_tz::Asia::Seoul).format("%Y-%m-%d %H:%M");

    let behind = &format!("Queued After run #1 Call limit until {until}");
    let waiting = &format!("Waiting for the source Call limit until {until}");
    assert_has(&read(&port, "en", "executions").await, &[behind, waiting]);
    assert_has(&read(&port, "en", "recollections").await, &[behind]);
    assert_has(&read(&port, "en", "").await, &[behind, &format!("go on by themselves at {until}")]);
}

#[tokio::test]
async fn took_leaves_out_the_time_stopped_and_a_search_finds_the_english_reason() {
    let port = with_failures().await;
    let stopped = "UPDATE batch_job_execution SET status = 'STOPPED',
                   started_at = NOW(6) - INTERVAL 5 HOUR, ended_at = NOW(6) - INTERVAL 290 MINUTE WHERE id = 2";
    port.db.execute(stopped).await;
    port.post("executions/2/resume", json!({})).await.expect(202);
    port.drain().await;

    assert_has(&read(&port, "en", "executions/2").await, &["Took 10 min"]);
    let found = read(&port, "en", "recollections?search=Auto+retry+of+failed+records+(4)").await;
    assert_has(&found, &["#2", "Auto retry of failed records (4)"]);
}

#[tokio::test]
async fn the_log_says_what_changed_in_the_readers_language() {
    let world = World::shop().await;
    let paid = world.top_up("a").await;
    world.event(json!({})).await;
    for name in [json!("백 캔"), Value::Null] {
        let terms = json!({ "cans": 100, "prices": { "KRW": "10000" }, "name": name });
        world
            .operator(Request::new("PUT", "/admin/products/cans_100").json(terms))
            .await
            .expect(200);
    }
    let audience = Request::new("PUT", "/admin/charge/events/1/audience")
        .body("text/csv", "memberId\na\nb\nc\n");
    world.operator(audience).await.expect(200);
    post(&world, "promotions/1/backfill/pay", &[("charges", "1"), ("cans", "10")])
        .await
        .expect(200);
    post(&world, &format!("charges/{}/check", paid.charge_id), &[]).await.expect(200);

    let english = [
        "Name in the shop: 백 캔 → –",
        "Members: 3",
        "Bonuses: 1",
        "Cans: 10",
        "Outcome: Already credited",
    ];
    assert_has(&read(&world, "en", "actions").await, &english);
    let korean = [
        "백 캔 → –",
        "회원 수: 3",
        "지급 건수: 1",
        "결과: 이미 충전됨",
        "적용 대상: 모든 충전",
        "켜짐: 예",
    ];
    assert_has(&read(&world, "ko", "actions").await, &korean);
}

#[tokio::test]
async fn a_record_is_a_table_of_its_fields_with_its_json_folded() {
    let port = with_failures().await;
    let page = format!("/console/sources/record?recordKey={}", port.keys[5]);
    let mut op = Operator::sign_in(&port, "ko", "viewer", &page).await;

    let cells = op.texts(".version td").await;
    assert!(cells.chunks(2).any(|row| row == ["IHSLRorIMOShipNo", &port.keys[5]]), "{cells:?}");
    assert_eq!(op.texts(".version details:not([open]) > summary").await, ["JSON"]);
    op.assert_fits().await;
}

#[tokio::test]
async fn a_change_that_the_database_does_not_confirm_has_an_unknown_outcome() {
    let port = with_failures().await;
    port.proxy.lose_reply("COMMIT", 1);

    let reply = post(&port, "failed-records/resolve", &[("rows", "1")]).await;

    assert_has(&reply.problem(503, "database_unavailable"), &["may or may not have happened"]);
    assert_eq!(port.open().await.len(), 3);
}

#[tokio::test]
async fn reports_total_each_currency_download_the_typed_days_and_keep_a_reconciliation() {
    let world = World::shop().await;
    let paid = world.top_up("a").await;
    let (hecto, charge) = (&world.sandbox.payments.hecto, world.start_charge("b", "HECTO").await);
    let receipt = hecto.sell(&charge["checkout"], &Terms::default()).unwrap();
    post(&world, "members/complete", &[("gateway", "HECTO"), ("providerId", &receipt)])
        .await
        .expect(200);
    let mut op = Operator::sign_in(&world, "en", "operator", "/console/reports").await;
    assert_eq!(op.texts("#totals dd").await, ["20,000\u{a0}KRW"]);

    assert!(op.download("=Download every sale").await.contains(&paid.receipt_id));
    op.fill("from", "2026-01-01").await;
    op.fill("to", "2026-01-02").await;
    assert_eq!(op.download("=Download every sale").await.lines().count(), 1);

    // Five digits in the year, typed as a person does.
    op.browser.evaluate("document.querySelector('[name=to]').focus()").await;
    for digit in "010220266".chars().map(String::from) {
        let event = json!({ "type": "keyDown", "key": digit, "text": digit });
        op.browser.call("Input.dispatchKeyEvent", event).await;
    }
    let typed = op.browser.evaluate("document.querySelector('[name=to]').value").await;
    assert!(typed != "2026-01-02" && typed.as_str().unwrap().len() == 10, "{typed}");

    let missed = [world.pay("c").await.receipt_id, world.pay("d").await.receipt_id];
    op.open("/console/reports/reconciliation").await;
    op.choose_file(&format!(
        "id,won\n{},10000\n{},10000\n{},10000\n",
        paid.receipt_id, missed[0], missed[1]
    ))
    .await;
    op.sees("The file's first rows").await;
    op.fill("idColumn", "id").await;
    op.fill("amountColumn", "won").await;
    op.click("=Compare").await;
    op.click("=Complete").await;
    op.click("dialog[open] [type=submit]").await;
    op.sees("This payment stands credited").await;
    assert_eq!(op.texts("#differences td .badge").await, ["Only theirs"]);
}
