//! Each run's changes as JSON Lines, in a folder or in S3, and `makegood records export`.

use std::{fs, path::Path};

use tempfile::TempDir;
use tokio::process::Command;

use super::scripted::*;

const DUCKDB: &str = "import duckdb, sys
off = {'autoinstall_known_extensions': 'false', 'autoload_known_extensions': 'false'}
for row in duckdb.connect(config=off).execute(sys.argv[1]).fetchall(): print(*row)";

async fn exporting(definition: &str) -> (Scripted, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let settings = [("EXPORT_DIR", folder.path().to_str().unwrap())];
    (Scripted::with(definition, &settings).await, folder)
}

/// The text of each finished file, in the order of their names.
fn files(folder: &Path) -> Vec<String> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    let read = |path: &Path| match path.extension() {
        None => files(path),
        Some(extension) if extension == "jsonl" => vec![fs::read_to_string(path).unwrap()],
        Some(_) => Vec::new(),
    };
    paths.iter().flat_map(|path| read(path)).collect()
}

/// Cut out of each line, because parsing large records is slow in a debug build.
fn keys_in(text: &str) -> Vec<&str> {
    text.lines().map(|line| line.split('"').nth(7).unwrap()).collect()
}

async fn duckdb(query: &str) -> Vec<String> {
    let output = Command::new("python").args(["-c", DUCKDB, query]).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

#[tokio::test]
async fn duckdb_reads_every_change_of_every_run_and_the_command_writes_the_same_lines() {
    let (source, folder) = exporting(&format!("snapshot = true\n{LIST}")).await;
    let exact =
        "{\r\n  \"id\": 3,\n  \"ShipName\": \"새벽\\n\",\n  \"tons\": 12345678901234567890.10\n}";
    for first in
        [r#"{"id":1,"ShipName":"STAR"},{"id":2,"ShipName":"SUN"}"#, r#"{"id":1,"ShipName":"MOON"}"#]
    {
        source.answer(move |_| format!(r#"{{"items":[{first},{exact}]}}"#));
        source.run().await;
    }
    source.run().await;
    let tasks = source.operator(Request::get("/admin/tasks?kind=RECORD_EXPORT")).await.expect(200);
    assert_eq!(column(&tasks, "status"), ["OPEN", "OPEN"], "the third run changed nothing");

    assert_eq!(source.sweep("exports").await["finished"], 2);
    assert_eq!(source.sweep("exports").await["finished"], 0);
    assert_eq!(source.db.count("batch_record_change").await, 0);

    let all = format!("{}/Job/*/*.jsonl", folder.path().display());
    let changes = format!(
        "SELECT recordKey, trim(payload.ShipName, chr(10)), deletedAt IS NOT NULL
         FROM read_json('{all}') ORDER BY recordKey, changedAt"
    );
    assert_eq!(
        duckdb(&changes).await,
        ["1 STAR False", "1 MOON False", "2 SUN False", "2 SUN True", "3 새벽 False"]
    );
    let latest =
        manuals_sql("read_json").replace("s3://lake/makegood/ShipDetailUpdateJob/*/*.jsonl", &all);
    assert_eq!(duckdb(&latest).await, ["1 MOON", "3 새벽", ""]);

    let file = folder.path().join("now.txt");
    let output = ["--output", file.to_str().unwrap()];
    source.command(&[&["records", "export", "Job"], &output[..]].concat()).await;
    let (exported, logged) = (fs::read_to_string(&file).unwrap(), files(folder.path()).concat());
    assert_eq!(keys_in(&exported), ["3", "2", "1"]);
    assert!(exported.lines().all(|line| logged.lines().any(|it| it == line)), "{exported}");
    assert!(exported.contains("12345678901234567890.10") && !exported.contains('\r'));

    let last: Value = exported.lines().last().unwrap().parse().unwrap();
    let since = ["records", "export", "Job", "--since", last["changedAt"].as_str().unwrap()];
    source.command(&[&since[..], &output[..]].concat()).await;
    assert_eq!(keys_in(&fs::read_to_string(&file).unwrap()), ["1"]);
}

#[tokio::test]
async fn the_command_exports_every_page_and_nothing_is_queued_without_a_place() {
    let (source, folder) = (Scripted::new(LIST).await, tempfile::tempdir().unwrap());
    source.answer(|_| Json(json!({ "items": items(1000..1450) })));
    source.run().await;
    assert_eq!(source.db.count("batch_record_change").await, 0);
    assert_eq!(source.db.count("task WHERE kind = 'RECORD_EXPORT'").await, 0);

    let file = folder.path().join("all.jsonl");
    source.command(&["records", "export", "Job", "--output", file.to_str().unwrap()]).await;
    let expected = Vec::from_iter((1000..1450).map(|id| id.to_string()));
    assert_eq!(keys_in(&fs::read_to_string(file).unwrap()), expected);
}

/// A file is written between two statements, so this kills the sweeper before and after each file too.
#[tokio::test]
async fn a_kill_at_any_step_of_an_export_loses_no_change_and_repeats_none() {
    let (source, folder) = exporting(LIST).await;
    source.answer(|_| Json(json!({ "items": items(0..10) })));
    source.run().await;
    // Large enough for two files.
    let enlarge =
        "UPDATE batch_record_change SET payload = JSON_OBJECT('text', REPEAT('x', 850000));
                   CREATE TABLE unexported AS SELECT * FROM batch_record_change";
    source.db.execute(enlarge).await;
    let (task, mut files_at_kill) = (json!({ "task": "exports" }), Vec::new());
    for step in 1.. {
        let sweeper = source.function("sweeper", &[]);
        let mut hold = source.proxy.hold("", step);
        let mut invocation = std::pin::pin!(sweeper.invoke(&task));
        tokio::select! {
            finished = &mut invocation => {
                assert_eq!(finished.unwrap()["finished"], 1);
                break;
            }
            () = hold.reached() => sweeper.kill(),
        }
        invocation.await.unwrap_err();
        drop(hold);
        files_at_kill.push(files(folder.path()).len());

        source.db.execute("UPDATE task SET due_at = NOW(6) WHERE status = 'OPEN'").await;
        source.sweep("exports").await;
        let written = files(folder.path());
        assert_eq!(written.len(), 2, "step {step}");
        assert_eq!(keys_in(&written.concat()).concat(), "0123456789", "step {step}");
        assert_eq!(
            source.db.row("SELECT status FROM task WHERE kind = 'RECORD_EXPORT'").await,
            "DONE"
        );

        fs::remove_dir_all(folder.path().join("Job")).unwrap();
        let again = "INSERT INTO batch_record_change SELECT * FROM unexported;
                     UPDATE task SET status = 'OPEN', due_at = NOW(6) WHERE kind = 'RECORD_EXPORT'";
        source.db.execute(again).await;
    }
    files_at_kill.dedup();
    assert_eq!(files_at_kill, [0, 1, 2]);
}

#[tokio::test]
async fn a_run_that_is_stopped_and_resumed_exports_each_change_once() {
    let paging = "paging.after = { parameter = 'offset' }";
    let (source, folder) = exporting(&format!("calls.per_day = 2\n{LIST}{paging}")).await;
    source.answer(|asked| {
        let start = asked.query.get("offset").map_or(0, |_| asked.number("offset") - 9);
        Json(json!({ "items": ten(&items(10..35), start) }))
    });
    assert_eq!(fields(&source.run().await, "status storedCount"), "STARTED 20");
    source.post("executions/1/stop", json!({})).await.expect(200);
    source.define(&format!("{LIST}{paging}"));
    source.post("executions/1/resume", json!({})).await.expect(202);
    assert_eq!(source.go_on().await["status"], "COMPLETED");

    assert_eq!(source.sweep("exports").await["finished"], 2);
    let written = files(folder.path());
    assert_eq!(Vec::from_iter(written.iter().map(|file| file.lines().count())), [20, 5]);
    assert_eq!(keys_in(&written.concat()), Vec::from_iter((10..35).map(|id| id.to_string())));
}

#[tokio::test]
async fn changes_wait_for_a_bucket_that_refuses_them_and_then_reach_s3() {
    let bucket = uuid::Uuid::new_v4().to_string();
    let source = Scripted::with(LIST, &[("EXPORT_DIR", &format!("s3://{bucket}/lake"))]).await;
    source.answer(|_| Json(json!({ "items": items(0..3) })));
    source.run().await;
    assert_eq!(source.sweep("exports").await["errors"], json!({ "export_failed": 1 }));
    let failure = source.db.row("SELECT last_result FROM task WHERE kind = 'RECORD_EXPORT'").await;
    assert!(failure.contains("NoSuchBucket"), "{failure}");
    let task = source.db.row("SELECT id FROM task WHERE kind = 'RECORD_EXPORT'").await;
    let give_up =
        Request::post(&format!("/admin/tasks/{task}/give-up"), json!({ "reason": "late" }));
    source.operator(give_up).await.problem(409, "task_required");

    moto::s3("PUT", &bucket, "").await;
    assert_eq!(source.sweep("exports").await["finished"], 1);
    let listing = moto::s3("GET", &bucket, "").await;
    let names =
        Vec::from_iter(listing.split("<Key>").skip(1).map(|it| it.split('<').next().unwrap()));
    let [name] = names[..] else { panic!("{listing}") };
    assert!(name.starts_with("lake/Job/20") && name.ends_with("-run-1-1.jsonl"), "{name}");
    assert_eq!(keys_in(&moto::s3("GET", &format!("{bucket}/{name}"), "").await), ["0", "1", "2"]);
}
