//! A confirmation carries what it showed. The server does exactly that, or asks again.

use super::{operator::Operator, *};

pub(super) const CHANGED: &str =
    "This changed while the dialog was open, so nothing was done. Read it again.";

/// Confirms a dialog whose drawn part is `drawn`.
fn confirming(drawn: &str, target: &str, fields: &[(&str, &str)]) -> Request {
    form(&format!("/console/{target}"), fields)
        .header("makegood-shown", attribute(drawn, "data-shown"))
}

/// Confirms an action on all of the failed records that `counted` shows.
async fn on_all(port: &Port, counted: &str, action: &str) -> Reply {
    let fields =
        [("key", "a"), ("rows", "all"), ("lastId", attribute(counted, r#""lastId" value"#))];
    port.operator(confirming(counted, &format!("failed-records/{action}"), &fields)).await
}

async fn count(port: &Port, query: &str) -> String {
    post(port, &format!("failed-records/count?{query}"), &[]).await.text
}

async fn three_failures() -> Port {
    let port = Port::new(5).await;
    port.omit(&[0, 1, 2]);
    port.normal_run().await;
    port
}

#[tokio::test]
async fn all_takes_the_counted_rows_though_a_retry_has_failed_them_again() {
    let port = three_failures().await;
    let counted = count(&port, "").await;
    assert_has(&counted, &["All still failing in this list (3)"]);
    port.drain().await;
    assert_eq!(port.open().await, ["0:1", "1:1", "2:1"]);

    on_all(&port, &counted, "recollect").await.expect(200);
    assert_eq!(port.get("executions/3").await["keyCount"], 3);
    port.drain().await;
    assert_says(&on_all(&port, &counted, "resolve").await.expect(200)["notice"], "resolved: 3");
}

#[tokio::test]
async fn all_asks_again_when_a_counted_row_has_gone_and_a_repeat_starts_no_second_run() {
    let port = three_failures().await;
    let counted = count(&port, "").await;
    port.omit(&[0, 1]);
    port.drain().await;
    on_all(&port, &counted, "resolve").await.problem(409, "changed");
    assert_eq!(port.open().await, ["0:1", "1:1"]);

    let counted = count(&port, "").await;
    let first = on_all(&port, &counted, "recollect").await.expect(200);
    port.omit(&[]);
    port.drain().await;
    assert_eq!(on_all(&port, &counted, "recollect").await.expect(200)["next"], first["next"]);
    assert_eq!(port.db.count("batch_job_execution").await, 3);
}

#[tokio::test]
async fn all_takes_more_rows_than_can_be_chosen_by_id() {
    let port = Port::new(1).await;
    port.normal_run().await;
    let many = format!(
        "INSERT INTO batch_failed_record (job_name, record_key, execution_id, error_message, cause)
         WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
         SELECT '{JOB}', a.i * 1000 + b.i, 1, '', 'LEFT_OUT' FROM n AS a, n AS b"
    );
    port.db.execute(&many).await;
    let counted = count(&port, "").await;

    on_all(&port, &counted, "recollect").await.expect(200);
    assert_eq!(port.get("executions/2").await["keyCount"], 10_201);
    assert_says(&on_all(&port, &counted, "resolve").await.expect(200)["notice"], "resolved: 10201");
}

#[tokio::test]
async fn a_reset_of_all_takes_given_up_keys_and_a_resolve_can_be_undone() {
    let port = three_failures().await;
    port.drain().await;
    let give_up =
        async || port.post("failed-records/resolve", json!({ "jobName": JOB })).await.expect(200);
    give_up().await;
    port.start(RETRY, json!({ "recordKeys": port.keys[..3] })).await;
    port.drain().await;

    let reset = on_all(&port, &count(&port, "").await, "reset").await.expect(200);
    assert_says(&reset["notice"], "Counts reset: 3");
    assert_eq!(port.db.count("batch_failed_record WHERE status = 'FAILED' AND given_up").await, 0);

    give_up().await;
    assert_has(&read(&port, "en", "failed-records?show=resolved").await, &["Undo Resolve"]);
    let counted = count(&port, "undo=true").await;
    assert_has(&counted, &["All given up in this list (3)"]);
    port.omit(&[0]);
    on_all(&port, &counted, "recollect?undo=true").await.expect(200);
    port.drain().await;
    assert_eq!(port.open().await, ["0:1"]);
    assert_eq!(port.db.count("batch_failed_record WHERE status = 'FAILED' AND given_up").await, 0);
    assert!(!read(&port, "en", "failed-records?show=resolved").await.contains("Undo Resolve"));
}

/// Lists a second payment of one of `m`'s orders, as item 1.
async fn paid_twice() -> World {
    let world = World::shop().await;
    let order = checkout(&world).await;
    announced(&world, &order, Terms::default()).await;
    announced(&world, &order, Terms::default()).await;
    world
}

#[tokio::test]
async fn a_payment_that_a_colleague_dismissed_is_a_new_question_and_only_for_an_operator() {
    let world = paid_twice().await;
    let as_support = |request: Request| {
        send(&world.admin, request.bearer(&world.sandbox.issuer.staff("support")))
    };
    let drawn = post(&world, "payments/1/preview", &[]).await.text;
    post(&world, "payments/1/dismiss", &[("reason", "Gave cans by hand")]).await.expect(200);

    world.operator(confirming(&drawn, "payments/1/apply", &[])).await.problem(409, "changed");
    as_support(confirming(&drawn, "payments/1/apply", &[])).await.problem(409, "changed");
    let drawn = as_support(form("/console/payments/1/preview", &[])).await.text;
    assert_has(&drawn, &["sandbox-operator dismissed it", "data-blocked"]);
    as_support(confirming(&drawn, "payments/1/apply", &[])).await.problem(403, "forbidden");
    as_support(Request::post("/admin/unapplied-payments/1/apply", json!({})))
        .await
        .problem(403, "forbidden");
    assert_eq!(world.wallet("m").await, [100, 0, 0]);

    world.operator(confirming(&drawn, "payments/1/apply", &[])).await.expect(200);
    assert_eq!(world.wallet("m").await, [200, 0, 0]);
}

#[tokio::test]
async fn a_dismissal_that_overtakes_an_apply_stops_it() {
    let world = paid_twice().await;
    let apply = post(&world, "payments/1/apply", &[]);
    let dismiss = post(&world, "payments/1/dismiss", &[("reason", "Gave cans by hand")]);

    let (applied, dismissed) = overtake(&world, ("INSERT INTO payment ", 1), apply, dismiss).await;

    dismissed.expect(200);
    applied.problem(409, "changed");
    assert_eq!(world.wallet("m").await, [100, 0, 0]);
}

#[tokio::test]
async fn an_applied_payment_accepts_only_the_same_person_s_same_confirmation() {
    let world = World::shop().await;
    for member in ["a", "b"] {
        world.wallet(member).await;
    }
    stray_payment(&world, "old-1").await;
    let fields = |member| [("memberId", member), ("productId", "cans_100")];
    let drawn = post(&world, "payments/1/preview", &fields("a")).await.text;
    let apply = |member| confirming(&drawn, "payments/1/apply", &fields(member));
    let support = world.sandbox.issuer.staff("support");

    let late = send(&world.admin, apply("b").bearer(&support));
    let first = world.operator(apply("a"));
    let (late, first) = overtake(&world, ("INSERT INTO payment ", 1), late, first).await;
    first.expect(200);
    late.problem(409, "changed");

    world.operator(apply("a")).await.expect(200);
    world.operator(apply("b")).await.problem(409, "changed");
    send(&world.admin, apply("a").bearer(&support)).await.problem(409, "changed");
    let again = post(&world, "payments/1/preview", &fields("b")).await.text;
    assert_has(&again, &["data-blocked", "sandbox-operator"]);
    assert_eq!([world.wallet("a").await, world.wallet("b").await], [[100, 0, 0], [0, 0, 0]]);
}

#[tokio::test]
async fn an_outside_refund_shows_its_cans_and_debt_and_takes_no_others() {
    let world = World::shop().await;
    let path = format!("charges/{}/refunded", world.top_up("m").await.charge_id);
    spend(&world, "m", 30).await;
    let fields = [("total", "10,000"), ("reason", "By transfer")];
    let preview = format!("{path}/preview");

    assert_has(&post(&world, &preview, &[]).await.text, &["data-blocked"]);
    let drawn = post(&world, &preview, &fields).await.text;
    assert_has(&readable(&drawn), &["Cans taken 100 New debt 30"]);
    assert_eq!(world.db.count("payment_refund").await, 0);

    spend(&world, "m", 10).await;
    world.operator(confirming(&drawn, &path, &fields)).await.problem(409, "changed");
    assert_eq!(world.wallet("m").await, [60, 0, 0]);
    let drawn = post(&world, &preview, &fields).await.text;
    for _ in 0..2 {
        world.operator(confirming(&drawn, &path, &fields)).await.expect(200);
    }
    assert_eq!(world.wallet("m").await, [0, 0, 40]);
}

#[tokio::test]
async fn an_unconfirmed_refund_shows_its_cans_and_debt_and_keeps_a_total_that_came_first() {
    let world = World::shop().await;
    crate::providers::unconfirmed_refund(&world, "m", 40).await;
    spend(&world, "m", 70).await;
    let (preview, apply) = ("payments/1/preview", "payments/1/apply");
    let total = [("refundedTotal", "9,000")];

    let drawn = post(&world, preview, &[]).await.text;
    assert_has(&readable(&drawn), &["Cans taken 40 New debt 10"]);
    let typed = post(&world, preview, &total).await.text;
    assert_has(&readable(&typed), &["Cans taken 90 New debt 60"]);
    assert_eq!(world.db.count("payment_refund").await, 0);

    spend(&world, "m", 5).await;
    world.operator(confirming(&drawn, apply, &[])).await.problem(409, "changed");
    assert_eq!(world.wallet("m").await, [25, 0, 0]);
    let drawn = post(&world, preview, &[]).await.text;
    for _ in 0..2 {
        world.operator(confirming(&drawn, apply, &[])).await.expect(200);
    }
    world.operator(confirming(&typed, apply, &total)).await.problem(409, "changed");
    assert_eq!(world.wallet("m").await, [0, 0, 15]);
}

#[tokio::test]
async fn a_reported_payment_shows_its_cans_less_the_refund_that_is_typed() {
    let world = World::shop().await;
    let payment = json!({
        "memberId": "m", "productId": PRODUCT, "channel": "toss", "externalId": "order-1",
        "amount": "8000", "currency": "KRW", "paidAt": chrono::Utc::now(),
    });
    let token = world.sandbox.issuer.server("makegood/payments");
    send(&world.admin, Request::post("/payments", payment).bearer(&token)).await.expect(422);
    let total = [("refundedTotal", "4,000")];

    let drawn = post(&world, "payments/1/preview", &total).await.text;
    world.operator(confirming(&drawn, "payments/1/apply", &total)).await.expect(200);

    assert_has(&readable(&drawn), &["before any bonus 50"]);
    assert_eq!(world.wallet("m").await, [50, 0, 0]);
}

#[tokio::test]
async fn a_refund_shows_the_cans_and_the_debt_of_its_own_amount_and_takes_no_others() {
    let world = World::shop().await;
    let path = format!("charges/{}/refund", world.top_up("m").await.charge_id);
    spend(&world, "m", 30).await;
    let fields =
        |amount| [("key", "a"), ("reason", "Asked"), ("amount", amount), ("allowDebt", "true")];
    let quote = async |amount| post(&world, &format!("{path}/quote"), &fields(amount)).await.text;

    assert_has(&readable(&quote("2,000").await), &["Cans taken 20 ", "New debt 0"]);
    let drawn = quote("9,000").await;
    assert_has(&readable(&drawn), &["Cans taken 90 ", "New debt 20"]);
    assert_eq!(world.db.count("payment_refund").await, 0);

    spend(&world, "m", 10).await;
    world.operator(confirming(&drawn, &path, &fields("9,000"))).await.problem(409, "changed");
    assert_eq!(world.wallet("m").await, [60, 0, 0]);
    world.operator(confirming(&quote("9,000").await, &path, &fields("9,000"))).await.expect(200);
    assert_eq!(world.wallet("m").await, [0, 0, 30]);
}

#[tokio::test]
async fn a_dialog_forgets_what_was_abandoned_reads_a_file_again_and_asks_again() {
    let world = World::shop().await;
    world.event(json!({ "active": false })).await;
    let mut op = Operator::sign_in(&world, "en", "operator", "/console/products").await;
    let price = "document.querySelector('dialog[open] [name=\"prices.KRW\"]').value";
    op.click("=Change").await;
    op.fill("prices.KRW", "1").await;
    op.press("Escape").await;
    op.click("=Change").await;
    assert_eq!(op.browser.evaluate(price).await, "10000");
    op.fill("prices.KRW", "10.000").await;
    op.click("dialog[open] [type=submit]").await;
    op.sees("Price (KRW): that could be thousands or a fraction").await;
    // A price that really has three decimals can be typed, and survives the next edit.
    for (name, value) in [("prices.KRW", "10,000"), ("currency", "KWD"), ("price", "1.2550")] {
        op.fill(name, value).await;
    }
    op.confirm().await;
    op.click("=Change").await;
    op.fill("name", "A hundred").await;
    op.confirm().await;
    op.sees("1.255").await;

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("audience.csv");
    op.open("/console/promotions/1").await;
    op.click("=Upload a list").await;
    for (rows, count) in [("a\n", 1), ("a\nb\nc\n", 3)] {
        std::fs::write(&file, format!("memberId\n{rows}")).unwrap();
        op.pick_file(&file).await;
        op.sees(&format!("Members in this file: {count}")).await;
    }
    op.click("dialog[open] [name=allowUnknown]").await;
    op.confirm().await;

    op.click("=Switch on").await;
    assert_eq!(op.texts("dialog[open] dd").await, ["Members on its list: 3", "+10%"]);
    post(&world, "promotions/1/audience/remove", &[]).await.expect(200);
    op.is_refused(CHANGED).await;
    assert_eq!(op.texts("dialog[open] dd").await, ["Every member", "+10%"]);
    assert_eq!(world.db.row("SELECT active FROM charge_event").await, "0");
    op.confirm().await;
    op.sees("It is switched on").await;
}

#[tokio::test]
async fn a_dialog_names_its_source_and_confirming_after_a_lost_reply_starts_one_run() {
    let (port, _folder) = with_second_source().await;
    port.put(&format!("collection-periods/{API_KEY}"), range(9, 8)).await.expect(200);
    port.put("collection-periods/OWN", range(2, 1)).await.expect(200);
    let runs = async || {
        port.db.rows("SELECT job_name, executor FROM batch_job_execution ORDER BY id").await
    };
    let mut op = Operator::sign_in(
        &port,
        "en",
        "operator",
        &format!("/console/recollections/new?jobName={JOB}"),
    )
    .await;

    op.switch_to("jobName", "Own").await;
    op.follow("=Preview").await;
    op.click("=Start the run").await;
    op.sees(&format!("Recollect {} to {}?", days_ago(2), days_ago(1))).await;
    assert_eq!(op.texts("dialog[open] dd").await, ["Our own"]);
    let lose_reply = "const real = fetch;
        window.fetch = async (...request) => { window.fetch = real; await real(...request); throw 'lost'; }";
    op.browser.evaluate(lose_reply).await;
    op.click("dialog[open] [type=submit]").await;
    op.sees("may or may not have happened").await;
    op.confirm().await;
    assert_eq!(runs().await, ["Own MANUAL"]);

    op.open(&format!("/console/failed-records?jobName={JOB}")).await;
    op.switch_to("jobName", "Own").await;
    op.click("=Recollect keys").await;
    assert_eq!(op.texts("dialog[open] dd").await, ["Our own"]);
    op.fill("keys", &port.keys[0]).await;
    op.confirm().await;
    assert_eq!(runs().await, ["Own MANUAL", "Own MANUAL_RETRY"]);
}
