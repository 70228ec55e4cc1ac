//! Definitions in S3, and changes to them that running functions pick up.

use super::scripted::*;

async fn bucket() -> String {
    let bucket = uuid::Uuid::new_v4().to_string();
    moto::s3("PUT", &bucket, "").await;
    bucket
}

#[tokio::test]
async fn a_definition_in_s3_is_added_changed_broken_and_removed_without_a_restart() {
    let bucket = bucket().await;
    let (place, secret) = (format!("s3://{bucket}/sources/"), moto::create_secret(json!({})).await);
    let source =
        Scripted::with(LIST, &[("SOURCES_DIR", &place), ("SOURCE_SECRET_ARN", &secret)]).await;
    source.answer(|asked| Json(json!({ "items": [{ "id": asked.path }] })));
    let (object, text) =
        (format!("{bucket}/sources/job.toml"), std::fs::read_to_string(source.file()).unwrap());
    let jobs = async || column(&source.get("jobs").await, "jobName");
    assert!(!jobs().await.contains(&json!("Job")));
    source.sweep("wake").await;
    source.go_on().await;

    moto::s3("PUT", &object, &format!("schedule = '0 3 1 1 *'\n{text}")).await;
    moto::s3("PUT", &format!("{bucket}/sources/old/job.toml"), &text).await;
    assert!(source.operator(Request::get("/console/sources")).await.text.contains("0 3 1 1 *"));
    assert!(jobs().await.contains(&json!("Job")));
    assert_eq!(source.sweep("wake").await["runsRequested"], 1);
    assert_eq!(source.go_on().await["status"], "COMPLETED");

    moto::s3("PUT", &object, &text.replace("path = 'items'", "path = 'other'")).await;
    source.run().await;
    assert_eq!(source.stored_keys().await, ["/items", "/other"]);

    moto::s3("PUT", &object, &format!("{text}\nkye = 1")).await;
    let broken = source.get("broken-sources").await;
    assert_says(&broken["items"][0]["detail"], &format!("s3://{bucket}/sources/job.toml:"));
    moto::s3("DELETE", &object, "").await;
    source.post("jobs/Job/execute", json!({})).await.problem(404, "unknown_job");
}

#[tokio::test]
async fn while_the_definitions_cannot_be_read_the_last_ones_serve_and_no_run_fails() {
    let source = Scripted::new(LIST).await;
    source.answer(|_| Json(json!({ "items": items([1]) })));
    source.run().await;
    source.post("jobs/Job/execute", json!({})).await.expect(202);
    let folder = source.file().parent().unwrap().to_owned();
    std::fs::remove_dir_all(&folder).unwrap();

    let mut event = run_requested();
    event["detail"]["jobName"] = "Job".into();
    let cold = source.function("collector", &[]);
    assert!(format!("{:?}", cold.invoke(&event).await.unwrap_err()).contains("sources_unreadable"));
    assert_eq!(source.get("executions/2").await["status"], "STARTING");
    assert_says(
        &source.get("broken-sources").await["items"][0]["detail"],
        "SOURCES_DIR cannot be read",
    );
    assert_eq!(source.go_on().await["status"], "COMPLETED", "a warm collector still has it");

    std::fs::create_dir(folder).unwrap();
    source.define(LIST);
    assert_eq!(source.get("broken-sources").await["items"], json!([]));
    assert_eq!(cold.invoke(&json!({ "jobName": "Job" })).await.unwrap()["status"], "COMPLETED");
}

#[tokio::test]
async fn a_slice_starts_again_if_its_definition_changes_while_it_is_being_listed() {
    let paged = |kind: &str| {
        format!(
            "calls.per_day = 2\n{LIST}confirm = false\npaging.{kind} = {{ parameter = '{kind}' }}"
        )
    };
    let source = Scripted::new(&paged("offset")).await;
    source.answer(|asked| {
        let start = asked.number("offset") + asked.number("page").saturating_sub(1) * 10;
        Json(json!({ "items": ten(&items(0..25), start) }))
    });
    let mut run = source.run().await;
    source.define(&paged("page"));
    while run["status"] == "STARTED" {
        source.next_day().await;
        run = source.go_on().await;
    }
    assert_eq!((run["status"].as_str(), source.stored().await), (Some("COMPLETED"), 25));
}

#[tokio::test]
async fn with_a_source_secret_a_definition_gets_its_latest_keys_and_no_other_setting() {
    let secret = moto::create_secret(json!({})).await;
    let auth = |setting: &str| format!("auth.bearer.token_setting = '{setting}'\n{LIST}");
    let source =
        Scripted::with(&auth("BOOTPAY_SECRET_KEY"), &[("SOURCE_SECRET_ARN", &secret)]).await;
    source.answer(|_| Json(json!({ "items": [] })));
    assert_says(&source.run().await["errorMessage"], "BOOTPAY_SECRET_KEY");
    let preview = source.get(&format!("jobs/Job/preview?from={0}&to={0}", days_ago(1))).await;
    assert_says(&preview["incomplete"], "BOOTPAY_SECRET_KEY");
    assert_eq!(source.take_calls().len(), 0);

    moto::put_secret(&secret, json!({ "NEW_TOKEN": "just-added" })).await;
    source.define(&auth("NEW_TOKEN"));
    assert_eq!(source.run().await["status"], "COMPLETED");
    assert_eq!(source.take_calls()[0].headers["authorization"], "Bearer just-added");
}

#[tokio::test]
async fn a_definition_in_s3_reads_no_setting_if_there_is_no_source_secret() {
    let bucket = bucket().await;
    let definition = format!("auth.bearer.token_setting = 'SECRET'\n{LIST}");
    let source = Scripted::with(&definition, &[("SOURCES_DIR", &format!("s3://{bucket}"))]).await;
    let text = std::fs::read_to_string(source.file()).unwrap();
    moto::s3("PUT", &format!("{bucket}/job.toml"), &text).await;
    assert_says(&source.run().await["errorMessage"], "SOURCE_SECRET_ARN is not set");
    let preview = source.get(&format!("jobs/Job/preview?from={0}&to={0}", days_ago(1))).await;
    assert_says(&preview["incomplete"], "SOURCE_SECRET_ARN is not set");
    assert_eq!(source.take_calls().len(), 0);
}

#[tokio::test]
async fn a_file_with_a_built_in_sources_names_replaces_it() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::with(2, &[("SOURCES_DIR", folder.path().to_str().unwrap())]).await;
    let ships = std::fs::read_to_string(project("infra/sources/ships.toml")).unwrap();
    let file = folder.path().join("ships.toml");
    port.normal_run().await;

    std::fs::write(&file, format!("history = true\n{ships}")).unwrap();
    port.db.execute("UPDATE collected_record SET payload = '{}'").await;
    assert_eq!(fields(&port.normal_run().await, "status storedCount"), "COMPLETED 2");
    assert_eq!(port.db.count("collected_record_history").await, 2);
    assert_eq!(port.get("broken-sources").await["items"], json!([]));

    let execute = format!("jobs/{JOB}/execute");
    std::fs::write(&file, format!("histroy = true\n{ships}")).unwrap();
    port.post(&execute, json!({})).await.problem(409, "bad_source");
    std::fs::remove_file(file).unwrap();
    port.post(&execute, json!({})).await.expect(202);

    let unreadable = format!("s3://{}", uuid::Uuid::new_v4());
    let cold = port.function("collector", &[("SOURCES_DIR", &unreadable)]);
    let refusal = format!("{:?}", cold.invoke(&run_requested()).await.unwrap_err());
    assert!(refusal.contains("sources_unreadable"), "S3 may hold a replacement: {refusal}");
}
