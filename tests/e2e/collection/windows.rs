//! Windows, their edges, and the watermark.

use chrono::{DateTime, TimeDelta, Utc};

use super::{paging::Registry, port::*};

fn at(time: &str) -> DateTime<Utc> {
    time.parse().unwrap()
}

#[tokio::test]
async fn a_date_only_filter_in_another_zone_covers_both_edges_of_a_daylight_saving_day() {
    let port = Port::new(0).await;
    // Seoul's days around London's two changes of clock.
    for (day, first, last, asked) in [
        ("2025-03-31", "2025-03-30T15:00:00Z", "2025-03-31T14:59:59.999Z", "30 31"),
        ("2025-10-26", "2025-10-25T15:00:00Z", "2025-10-26T14:59:59.999Z", "25 26"),
    ] {
        port.ships.replace([Ship::new("1", "FIRST", at(first)), Ship::new("2", "LAST", at(last))]);
        port.start(RANGE, json!({ "from": day, "to": day })).await;
        assert_eq!(port.work().await["storedCount"], 2);
        assert_eq!(fields(&json!(port.ships.take_calls()[0].query), "fromDay toDay"), asked);
    }
}

#[tokio::test]
async fn a_change_exactly_at_an_edge_is_collected_even_by_a_filter_that_excludes_both_ends() {
    let registry =
        Registry::new(0, &[("first_days_back = 7", "slice_days = 1\noverlap_minutes = 0")]).await;
    let port = &registry.port;
    let midnight =
        Utc::now().date_naive().and_time(chrono::NaiveTime::MIN).and_utc() - TimeDelta::days(1);
    let watermark = midnight - TimeDelta::hours(5);
    port.ships.replace([
        Ship::new("1", "AT THE WATERMARK", watermark),
        Ship::new("2", "BETWEEN TWO SLICES", midnight),
        Ship::new("3", "BEFORE", watermark - TimeDelta::seconds(1)),
    ]);
    let set = json!({ "lastSuccessDate": watermark, "reason": "test" });
    port.put("jobs/VesselRegistryJob/watermark", set).await.expect(200);
    let end = registry.run().await["windowEnd"].as_str().map(at).unwrap();
    assert_eq!(
        port.db.rows("SELECT record_key FROM collected_record ORDER BY 1").await,
        ["1", "2"]
    );
    port.ships.put(Ship::new("4", "AT THE END", end));
    wait_for("the next second", async || (Utc::now() > end + TimeDelta::seconds(1)).then_some(()))
        .await
        .unwrap();
    registry.run().await;
    assert_eq!(port.stored().await, 3);
}

#[tokio::test]
async fn a_start_in_a_repeated_hour_is_asked_for_from_before_that_hour() {
    let edits = [("first_days_back = 7", "time_zone = 'Europe/London'\nslice_days = 9000")];
    let registry = Registry::new(0, &edits).await;
    let set = json!({ "lastSuccessDate": "2025-10-26T01:35:01Z", "reason": "test" });
    registry.port.put("jobs/VesselRegistryJob/watermark", set).await.expect(200);
    registry.run().await;
    assert_eq!(registry.port.ships.take_calls()[0].query["since"], "2025-10-26T00:30:00+01:00");
}

#[tokio::test]
async fn a_run_leaves_the_watermark_that_an_operator_set_meanwhile() {
    let port = Port::new(2).await;
    port.ships.set_faults(stall(Operation::Detail, 0));
    let (run, set) = tokio::join!(port.normal_run(), async {
        port.until_called(Operation::Detail).await;
        let set = port.set_watermark(Utc::now() - TimeDelta::hours(3)).await.expect(200);
        port.ships.recover();
        set
    });
    assert_eq!(run["status"], "COMPLETED");
    assert_eq!(port.watermark().await, set["lastSuccessDate"]);
    assert!(set["lagSeconds"].as_i64() >= Some(3 * 3600));
    assert_eq!(
        port.db.row("SELECT action, detail->>'$.reason' FROM admin_action").await,
        "watermark.set test"
    );
    assert_eq!(port.normal_run().await["windowEnd"], port.watermark().await);
    let future = port.set_watermark(Utc::now() + TimeDelta::hours(1)).await;
    assert!(future.problem(400, "malformed_request").contains("future"));
}

#[tokio::test]
async fn a_preview_shows_keys_and_overlaps_and_stores_nothing() {
    let port = Port::new(150).await;
    port.start(RANGE, range(3, 2)).await;
    let path = format!("jobs/{JOB}/preview?from={}&to={}", days_ago(2), days_ago(0));
    let preview = port.get(&path).await;
    assert_eq!(fields(&preview, "keyCount incomplete hasOverlap"), "150 null true");
    assert_eq!(preview["recordKeys"], json!(port.keys[..100]));
    assert_says(&preview["note"], "today's record");
    assert_eq!(asked_keys(&port.ships.take_calls()), [""; 0]);
    assert_eq!(
        (port.db.count("batch_job_execution").await, port.db.count("batch_api_call_log").await),
        (1, 0)
    );

    port.ships.set_faults(Faults { status: Some(503), ..Faults::default() });
    let preview = port.get(&path).await;
    assert_says(&preview["incomplete"], "HTTP 503");
    assert_eq!(preview["overlaps"][0]["executionId"], 1);
}
