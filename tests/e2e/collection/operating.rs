//! Many sources side by side: schedules, broken definitions, and the manual's view.

use super::{paging::example, scripted::*};

#[tokio::test]
async fn the_sweeper_starts_a_source_on_its_own_schedule_once_a_turn() {
    let source = Scripted::new(&format!("schedule = '0 3 1 1 *'\n{LIST}")).await;
    source.answer(|_| Json(json!({ "items": items(0..2) })));
    let runs = async || {
        source.db.rows("SELECT job_name, status FROM batch_job_execution ORDER BY id").await
    };
    tokio::join!(source.sweep("wake"), source.sweep("wake"));
    assert_eq!(runs().await, ["Job STARTING"], "the ship source has no schedule");
    source.go_on().await;
    assert_eq!(source.sweep("wake").await["runsRequested"], 0);

    source.db.execute("UPDATE batch_last_execution SET last_success_date = last_success_date - INTERVAL 1 SECOND").await;
    let job = source.get("jobs").await["items"].as_array().unwrap().last().unwrap().clone();
    assert_says(&job["nextRunAt"], "-12-31T18:00:00Z");
    assert!(job["overdueSeconds"] == 0 && job["lagSeconds"].as_i64() > Some(0), "{job}");

    source.db.execute("UPDATE batch_job SET scheduled_at = scheduled_at - INTERVAL 3 YEAR").await;
    source.sweep("wake").await;
    source.go_on().await;
    source.sweep("wake").await;
    assert_eq!(runs().await, ["Job COMPLETED", "Job COMPLETED"], "missed turns count as one");
}

#[tokio::test]
async fn a_broken_definition_stops_its_own_source_alone_and_is_shown() {
    let folder = tempfile::tempdir().unwrap();
    let ships = std::fs::read(project("infra/sources/ships.toml")).unwrap();
    let mistaken = example(&[("batch_size = 25", "batch_size 25")]).into_bytes();
    for (name, text) in [("a.toml", mistaken), ("b.toml", ships), ("c.toml", vec![0xff])] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let port = Port::with(2, &[("SOURCES_DIR", folder.path().to_str().unwrap())]).await;
    assert_eq!(fields(&port.normal_run().await, "status storedCount"), "COMPLETED 2");
    port.sweep("bonus").await;

    let broken = port.get("broken-sources").await;
    assert_eq!(column(&broken, "jobName"), [json!("VesselRegistryJob"), json!(JOB), Value::Null]);
    for (detail, cause) in
        column(&broken, "detail").iter().zip(["a.toml:", "another definition", "UTF-8"])
    {
        assert_says(detail, cause);
    }
    let refusal = port.post("jobs/VesselRegistryJob/execute", json!({})).await;
    assert!(refusal.problem(409, "bad_source").contains("a.toml:"));

    let sweeper = port.function("sweeper", &[("METRICS_NAMESPACE", "Test")]);
    sweeper.invoke(&json!({ "task": "metrics" })).await.unwrap();
    let is_published =
        async || sweeper.log().concat().contains("\"BrokenSources\":3").then_some(());
    wait_for("the metric", is_published).await.unwrap();
}

#[tokio::test]
async fn the_manuals_view_gives_typed_columns_and_child_rows() {
    let port = Port::new(0).await;
    let changed_at = chrono::Utc::now() - chrono::TimeDelta::minutes(1);
    let companies = json!([{ "ShortCompanyName": "새벽 해운" }, { "ShortCompanyName": "B" }]);
    for (key, tons, companies) in [("1", json!("25000"), companies), ("2", json!(null), json!([]))]
    {
        let record = json!({ "IHSLRorIMOShipNo": key, "ShipName": "STAR", "GrossTonnage": tons, "Draught": "12.10", "Company": companies });
        port.ships.put(Ship { key: key.into(), changed_at, record: record.to_string() });
    }
    port.normal_run().await;

    port.db.execute(&manuals_sql("CREATE VIEW")).await;
    let select = "SELECT imo, name, gross_tonnage + 1, draught, company_number, company FROM ship_company ORDER BY 1, 5";
    assert_eq!(
        port.db.rows(select).await,
        ["1 STAR 25001 12.10 1 새벽 해운", "1 STAR 25001 12.10 2 B", "2 STAR NULL 12.10 NULL NULL"]
    );
}
