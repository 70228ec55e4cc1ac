//! The dashboard, and the other pages that refresh themselves.

use super::{operator::Operator, *};

/// Opens the page with its timer in the test's hands, and a short wait for a refresh's answer.
async fn watching(world: &World, role: &str, page: &str) -> Operator {
    let mut op = Operator::sign_in(world, "en", role, page).await;
    let source = "setTimeout = (resume) => { window.refresh = resume; };
        AbortSignal.timeout = () => (window.patience = new AbortController()).signal;";
    op.browser.call("Page.enable", json!({})).await;
    op.browser.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": source })).await;
    op.open(page).await;
    op
}

async fn refresh(op: &mut Operator) {
    op.until("(go => (window.refresh = null, go(), true))(window.refresh)").await;
}

#[tokio::test]
async fn the_dashboard_gives_one_count_of_failed_jobs_and_says_what_was_never_measured() {
    let world = World::new().await;
    let mut op = watching(&world, "viewer", "/console").await;
    assert_eq!(op.texts(".needs strong").await, ["Bonuses have never been measured"]);
    world.sweep("bonus").await;
    refresh(&mut op).await;
    op.sees("Nothing needs a person").await;

    fail_bonuses(&world, &["a", "b"]).await;
    refresh(&mut op).await;
    op.sees("Failed bonus jobs").await;
    assert_eq!(op.texts(".needs .badge, #bonuses strong.red").await, ["2", "2"]);
}

#[tokio::test]
async fn a_refresh_that_hangs_is_announced_on_the_screen_until_one_gets_through() {
    let port = with_failures().await;
    let mut op = watching(&port, "viewer", "/console").await;
    op.resize(390).await;
    let line = op.stall().await;
    refresh(&mut op).await;
    op.until("scrollTo(0, document.body.scrollHeight), patience.abort(), true").await;
    op.sees("This page has stopped updating").await;
    let in_view = "(box => scrollY > 100 && box.top >= 0 && box.bottom < innerHeight)(stale.getBoundingClientRect())";
    assert_eq!(op.browser.evaluate(in_view).await, true);

    drop(line);
    refresh(&mut op).await;
    op.until("stale.hidden").await;
}

#[tokio::test]
async fn a_run_that_failed_every_key_needs_a_person_and_its_source_says_why() {
    let port = Port::new(3).await;
    let mut op = Operator::sign_in(&port, "en", "viewer", "/console/sources").await;
    op.sees("Never").await;
    port.normal_run().await;
    port.omit(&[0]);
    port.normal_run().await;
    let only_that_key = "UPDATE batch_job_execution SET key_count = 1, stored_count = 0, ignored_count = 0 WHERE id = 2";
    port.db.execute(only_that_key).await;

    op.open("/console").await;
    op.sees("A run failed every key").await;
    op.follow(".needs a[href$='/2']").await;
    assert_eq!(op.texts("#heading .badge").await, ["Every key failed", "1 still failing"]);

    let succeeded = chrono::Utc::now() - chrono::TimeDelta::days(2);
    port.set_watermark(succeeded).await.expect(200);
    let shown =
        succeeded.with_timezone(&chrono_tz::Asia::Seoul).format("%Y-%m-%d %H:%M").to_string();
    for page in ["/console", "/console/sources"] {
        op.open(page).await;
        op.sees(&shown).await;
    }
    op.follow("=LEFT_OUT").await;
    op.sees(&port.keys[0]).await;
}

#[tokio::test]
async fn a_source_shows_its_schedule_and_what_is_used_of_its_quota() {
    let (port, _folder) = with_second_source().await;
    port.collect(json!({ "jobName": "Own" })).await;

    let mut op = Operator::sign_in(&port, "en", "viewer", "/console/sources").await;
    let facts = op.texts("#Own dd").await;
    assert!(facts[0].starts_with("30 3 * * *\nnext at "), "{facts:?}");
    let calls = port.db.count("batch_api_call_log").await;
    assert!(calls > 0 && facts[2].starts_with(&format!("{calls} / 5,000")), "{facts:?}");
}

#[tokio::test]
async fn a_runs_page_leads_to_its_auto_retry_and_is_live_until_that_ends() {
    let port = Port::new(3).await;
    port.omit(&[0]);
    port.normal_run().await;
    let mut op = watching(&port, "viewer", "/console/executions/1").await;
    assert_eq!(op.texts("#retries li").await, ["#2 Auto retry Queued"]);

    port.omit(&[]);
    port.drain().await;
    refresh(&mut op).await;
    op.sees("#2 Auto retry Completed").await;
    assert_eq!(op.texts("#failures .badge").await, ["Resolved"]);
    op.follow("#retries a").await;
    assert_eq!(op.texts("h1").await, ["Auto retry #2"]);
}

#[tokio::test]
async fn a_refresh_leaves_the_focus_on_the_same_control_or_on_none() {
    let port = Port::new(2).await;
    port.start(RANGE, range(1, 0)).await;
    let mut op = watching(&port, "operator", "/console/executions").await;
    op.tab_to("a.id").await;
    port.start(RANGE, range(3, 2)).await;
    refresh(&mut op).await;
    op.sees("#2").await;
    assert_eq!(op.browser.evaluate("document.activeElement.innerText").await, "#1");

    op.open("/console/executions/1").await;
    op.tab_to("#heading button").await;
    port.post("executions/1/stop", json!({})).await.expect(200);
    refresh(&mut op).await;
    op.sees("Resume").await;
    assert_eq!(op.browser.evaluate("document.activeElement.id").await, "heading");
}
