//! Every action, done in Chromium and checked in the database. A browser is costly to start, so
//! each test is a whole sitting.

use super::{operator::Operator, *};

const RUN_1: &str = "/console/executions/1";

async fn latest_run(port: &Port, columns: &str) -> String {
    port.db
        .row(&format!("SELECT {columns} FROM batch_job_execution ORDER BY id DESC LIMIT 1"))
        .await
}

#[tokio::test]
async fn an_operator_deals_with_failed_records_in_korean() {
    let port = with_failures().await;
    let mut op =
        Operator::sign_in(&port, "ko-KR,en", "operator", "/console/executions?executor=NORMAL")
            .await;
    assert_eq!(op.texts(".badge.amber").await, ["미해결 4건"]);

    op.follow("=#1").await;
    assert_eq!(op.texts("#failures .badge.blue").await, ["대기"]);
    assert_eq!(op.texts("#failures .badge.amber").await, ["재시도 2/3", "재시도 1/3"]);
    assert_eq!(op.texts("#failures .badge.red").await, ["재시도 초과"]);
    op.click("#calls .copy").await;
    op.sees("복사됨").await;
    let url = "SELECT url FROM batch_api_call_log WHERE execution_id = 1 ORDER BY id DESC LIMIT 1";
    assert_eq!(op.browser.evaluate("navigator.clipboard.readText()").await, port.db.row(url).await);

    op.click("=일괄 RESOLVED").await;
    op.press("Enter").await;
    assert_eq!(op.texts("dialog").await, [""; 0], "Enter alone cancels");
    op.click(&tick(&port.keys[3])).await;
    op.act("재시도 초기화").await;
    op.sees("1건의 재시도 횟수를 초기화했습니다").await;
    assert_eq!(port.open().await, ["0:0", "1:1", "2:2", "3:0"]);
    assert_eq!(op.texts("#failures header button").await, ["일괄 RESOLVED", "실패 건 재수집"]);

    op.click(&tick(&port.keys[0])).await;
    op.click("=일괄 RESOLVED").await;
    op.fill("reason", MARKUP).await;
    op.confirm().await;
    op.sees(MARKUP).await;
    let closed =
        "SELECT record_key, resolved_by FROM batch_failed_record WHERE status = 'RESOLVED'";
    assert_eq!(port.db.row(closed).await, format!("{} sandbox-operator", port.keys[0]));

    port.omit(&[2, 3]);
    op.click(&tick(&port.keys[1])).await;
    op.act("실패 건 재수집").await;
    assert_eq!(op.address().await, "/console/recollections/3");
    op.sees("1건 중 0건 처리").await;
    port.drain().await;
    op.until("document.querySelector('#heading .badge').innerText == '완료'").await;
    assert_eq!(port.open().await, ["2:2", "3:0"]);

    op.open(RUN_1).await;
    op.act_on_all("실패 건 재수집").await;
    let run =
        latest_run(&port, "executor, source_step_execution_id, default_reason_keys, reason").await;
    assert_eq!(run, "MANUAL_RETRY 1 2 실패 건 수동 재수집 (2건)");
    port.drain().await;
    op.sees("재시도 초과").await;
    op.act_on_all("재시도 초기화").await;
    assert_eq!(port.open().await, ["2:0", "3:0"]);

    op.follow("=실패 레코드").await;
    op.click("=키 입력 재수집").await;
    let typed = format!("IMO {}\n9074720", port.keys[4]);
    op.fill("keys", &typed).await;
    op.click("dialog[open] [type=submit]").await;
    op.sees("`9074720` 검증 숫자가 맞지 않습니다").await;
    assert_eq!(op.browser.evaluate("document.querySelector('textarea').value").await, typed);
    op.fill("keys", &format!("IMO {}\n{}", port.keys[4], port.keys[5])).await;
    op.confirm().await;
    assert_eq!(latest_run(&port, "id, key_count").await, "5 2");

    op.follow("=실패 레코드").await;
    op.act_on_all("일괄 RESOLVED").await;
    op.sees("미해결 실패 레코드가 없습니다").await;
    assert_eq!(port.open().await, [""; 0]);

    op.follow("=English").await;
    assert_eq!(op.texts("h1").await, ["Failed records"]);
}

#[tokio::test]
async fn an_operator_starts_stops_and_resumes_runs() {
    let port = Port::new(5).await;
    let mut op = Operator::sign_in(&port, "en", "operator", "/console/recollections").await;
    let (from, to) = (days_ago(3).to_string(), days_ago(0).to_string());
    op.click("=Change").await;
    op.fill("from", &from).await;
    op.fill("to", &to).await;
    op.confirm().await;
    let period = port.db.row("SELECT range_from, range_to FROM batch_collection_period").await;
    assert_eq!(period, format!("{from} {to}"));

    op.follow("=New range run").await;
    op.follow("=Preview").await;
    assert_eq!(op.texts(".keys code").await, port.keys);
    assert_eq!(op.texts(".callout").await, [""; 0]);
    op.click("=Start the run").await;
    op.fill("reason", "Backfill, 100%").await;
    op.confirm().await;
    assert_eq!(
        latest_run(&port, "executor, status, reason").await,
        "MANUAL STARTING Backfill, 100%"
    );

    op.act("Stop").await;
    assert_eq!(latest_run(&port, "status").await, "STOPPED");
    op.act("Resume").await;
    port.drain().await;
    op.until("document.querySelector('#summary .card strong.green')?.innerText == '5'").await;
    assert_eq!(latest_run(&port, "status, stored_count").await, "COMPLETED 5");

    op.open(&format!("/console/recollections/new?from={to}&to={to}")).await;
    op.sees("Earlier range runs share days with this").await;
    op.act("Start the run").await;
    assert_eq!(op.texts("#heading .badge").await, ["Queued", "Overlaps"]);
    let overlaps =
        port.db.rows("SELECT has_overlap FROM batch_recollection_history ORDER BY id").await;
    assert_eq!(overlaps, ["0", "1"]);

    op.follow("=Recollections").await;
    op.fill("search", "100%").await;
    op.follow("=Search").await;
    assert_eq!(op.address().await, "/console/recollections?search=100%25");
    assert_eq!(op.texts("a.id").await, ["#1"]);
    let export = "fetch(document.querySelector('[href*=export]').href).then(it => it.text())";
    let csv = op.browser.evaluate(export).await;
    assert_eq!(csv.as_str().unwrap().lines().count(), 2);
    assert_says(&csv, "Backfill, 100%");

    op.follow("=Executions").await;
    op.act("Run now").await;
    assert_eq!(latest_run(&port, "executor, requested_by").await, "NORMAL sandbox-operator");

    op.follow("=Sign out").await;
    op.sees("You have signed out").await;
    op.follow("=Sign in").await;
    op.follow("#viewer").await;
    op.open("/console/executions/3").await;
    op.sees("Normal run #3").await;
    assert_eq!(op.texts("main button").await, [""; 0]);
}

#[tokio::test]
async fn an_operator_makes_members_whole_by_keyboard_and_on_a_phone() {
    let world = World::new().await;
    fail_bonuses(&world, &["a", "b", "c", "회원 & d"]).await;
    stray_payment(&world, "old-1").await;
    stray_payment(&world, "old-2").await;
    world.sweep("bonus").await;
    let mut op = Operator::sign_in(&world, "en", "operator", "/console").await;
    assert_eq!(op.texts(".needs strong").await, ["Failed bonus jobs", "Unapplied payments"]);
    op.follow(".needs a").await;
    op.sees("bonuses are refused").await;

    op.tab_to("td .button").await;
    op.press("Enter").await;
    op.sees("Retry job #4?").await;
    op.press("Escape").await;
    assert_eq!(op.texts("dialog").await, [""; 0]);
    op.press(" ").await;
    op.until("!!document.querySelector('dialog[open] [type=submit]:enabled')").await;
    op.tab_to("[type=submit]").await;
    op.press("Enter").await;
    op.sees("Job #4 is pending again").await;
    assert_eq!(world.jobs().await, ["FAILED 3", "FAILED 3", "FAILED 3", "PENDING 0"]);

    op.resize(360).await;
    op.click("=Give up").await;
    op.fill("reason", "Closed their account").await;
    op.confirm().await;
    op.fill("memberId", "a").await;
    op.follow("=Search").await;
    op.act("Retry all failed").await;
    assert_eq!(world.jobs().await, ["PENDING 0", "FAILED 3", "CANCELLED 3", "PENDING 0"]);
    op.act("Pay due jobs").await;
    op.sees("Paid 2, failed 0").await;
    assert_eq!(world.wallet("회원 & d").await, [100, 10, 0]);

    op.follow("=Unapplied payments").await;
    op.click("=Dismiss").await;
    op.fill("reason", "Refunded by hand").await;
    op.confirm().await;
    op.click("=Apply").await;
    op.fill("memberId", "회원 & d").await;
    op.fill("productId", PRODUCT).await;
    op.confirm().await;
    let closed = world.db.rows("SELECT status, closed_by FROM unapplied_payment ORDER BY id").await;
    assert_eq!(closed, ["APPLIED sandbox-operator", "DISMISSED sandbox-operator"]);

    op.follow("=Members").await;
    op.fill("q", "회원 & d").await;
    op.follow("=Search").await;
    assert_eq!(op.texts("#wallet .card strong").await, ["200", "20", "0"]);
    assert_eq!(op.texts("#ledger .badge").await, ["Bonus", "Top-up", "Bonus", "Top-up"]);
    op.assert_fits().await;
}
