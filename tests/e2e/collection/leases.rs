//! Runs that outlive an invocation: kills, deadlines, races, stopping and resuming.

use std::time::Duration;

use futures_util::future::join_all;

use super::port::*;

const PROGRESS: &str = "status keyCount storedCount failedCount";

#[tokio::test]
async fn a_killed_run_resumes_from_its_checkpoint_once_its_lease_expires() {
    let port = Port::new(1000).await;
    port.ships.set_faults(stall(Operation::Detail, 3));
    let payload = json!({ "jobName": JOB });
    let (killed, ()) = tokio::join!(port.collector.invoke(&payload), async {
        port.until_stored(300).await;
        port.collector.kill();
    });
    killed.unwrap_err();
    port.ships.recover();
    assert_eq!(port.work().await["worked"], false, "the lease still holds");
    assert_eq!(port.sweep("wake").await["runsRequested"], 0);
    assert_eq!(port.watermark().await, Value::Null);

    port.expire_lease().await;
    assert_eq!(port.sweep("wake").await["runsRequested"], 1);
    port.ships.take_calls();
    assert_eq!(fields(&port.work().await, PROGRESS), "COMPLETED 1000 1000 0");
    let calls = port.ships.take_calls();
    assert_eq!((listings(&calls), asked_keys(&calls).len()), (0, 700));
}

#[tokio::test]
async fn a_collector_whose_run_was_taken_over_writes_nothing_and_no_count_rises_twice() {
    let port = Port::new(2).await;
    port.start(RETRY, json!({ "recordKeys": port.keys })).await;
    port.ships.set_faults(Faults {
        omitted: port.keys_at(&[0]),
        times: Some(1),
        ..stall(Operation::Detail, 0)
    });
    tokio::join!(port.work(), async {
        port.until_called(Operation::Detail).await;
        port.expire_lease().await;
        assert_eq!(port.work().await["status"], "COMPLETED");
        port.omit(&[0, 1]);
    });
    assert_eq!(port.open().await, ["0:1"]);
    assert_eq!(fields(&port.get("executions/1").await, PROGRESS), "COMPLETED 2 1 1");
}

#[tokio::test]
async fn a_job_launched_from_several_places_at_once_runs_once() {
    let port = Port::new(3).await;
    let replies = join_all((0..4).map(|_| port.execute("", json!({})))).await;
    let mut outcomes = Vec::from_iter(
        replies.into_iter().map(|it| fields(&it.expect(202), "outcome executionId")),
    );
    outcomes.sort();
    assert_eq!(outcomes, ["ALREADY_QUEUED 1", "ALREADY_QUEUED 1", "ALREADY_QUEUED 1", "QUEUED 1"]);

    port.ships.set_faults(stall(Operation::List, 0));
    tokio::join!(port.normal_run(), async {
        port.until_called(Operation::List).await;
        let others = join_all((0..3).map(|_| port.normal_run())).await;
        assert!(others.iter().all(|summary| summary["worked"] == false));
        port.ships.recover();
    });
    assert_eq!(port.db.rows("SELECT status FROM batch_job_execution").await, ["COMPLETED"]);
}

#[tokio::test]
async fn near_its_deadline_the_collector_releases_the_run_with_its_progress() {
    let port = Port::new(100).await;
    // The stall comes after the first half of the batch has been split off and fetched.
    port.ships.set_faults(Faults { poison: port.keys_at(&[99]), ..stall(Operation::Detail, 4) });
    let brief = port.function_within("collector", &[], Duration::from_secs(6));
    let released = brief.invoke(&json!({ "jobName": JOB })).await.unwrap();
    assert_eq!(fields(&released, PROGRESS), "STARTED 100 50 0");
    assert_eq!(port.db.row("SELECT lease_expires_at FROM batch_job_execution").await, "NULL");
    port.ships.recover();
    port.ships.take_calls();
    assert_eq!(fields(&port.work().await, PROGRESS), "COMPLETED 100 100 0");
    assert_eq!(asked_keys(&port.ships.take_calls()), port.keys[50..]);
}

#[tokio::test]
async fn a_failed_write_holds_the_watermark_and_a_run_without_progress_ends_failed() {
    let port = Port::new(3).await;
    port.omit(&[1]);
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON batch_failed_record FOR EACH ROW
                  SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'the disk is full'";
    port.db.execute(refuse).await;
    port.start("", json!({})).await;
    for _ in 0..6 {
        port.collector.invoke(&run_requested()).await.unwrap_err();
    }
    let run = port.work().await;
    assert_eq!(fields(&run, PROGRESS), "FAILED 3 0 0");
    assert_says(&run["errorMessage"], "no progress in 5 invocations");
    assert_says(&run["errorMessage"], "the disk is full");
    assert_eq!((port.stored().await, port.watermark().await), (0, Value::Null));

    port.db.execute("DROP TRIGGER refuse").await;
    port.post("executions/1/resume", json!({})).await.expect(202);
    assert_eq!(fields(&port.work().await, PROGRESS), "COMPLETED 3 2 1");
    assert_eq!(port.watermark().await, run["windowEnd"]);
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_is_safe_at_every_step() {
    // Queueing, claiming, fixing the window, freezing, a batch, and completing.
    for commit in 1..=6 {
        let port = Port::new(3).await;
        port.omit(&[1]);
        port.proxy.lose_reply("COMMIT", commit);
        port.collector.invoke(&json!({ "jobName": JOB })).await.unwrap_err();
        port.db.execute("UPDATE batch_job_execution SET lease_expires_at = NULL").await;
        port.drain().await;
        let runs = port.db.rows("SELECT executor, status, key_count, stored_count, failed_count FROM batch_job_execution ORDER BY id");
        assert_eq!(
            runs.await,
            ["NORMAL COMPLETED 3 2 1", "AUTO_RETRY COMPLETED 1 0 1"],
            "{commit}"
        );
        assert_eq!(port.open().await, ["1:1"]);
    }
}

#[tokio::test]
async fn a_stopped_run_writes_no_more_and_runs_on_when_resumed() {
    let port = Port::new(500).await;
    port.ships.set_faults(stall(Operation::Detail, 2));
    let (stopped, ()) = tokio::join!(port.normal_run(), async {
        port.until_stored(200).await;
        port.post("executions/1/resume", json!({})).await.problem(409, "not_resumable");
        port.post("executions/1/stop", json!({})).await.expect(200);
        port.ships.recover();
    });
    assert_eq!(fields(&stopped, PROGRESS), "STOPPED 500 200 0");
    assert_eq!((port.stored().await, port.watermark().await), (200, Value::Null));
    port.post("executions/1/stop", json!({})).await.problem(409, "run_ended");

    port.start("", json!({})).await;
    assert!(
        port.post("executions/1/resume", json!({}))
            .await
            .problem(409, "not_resumable")
            .contains("run 2")
    );
    let later = port.work().await;
    port.post("executions/1/resume", json!({})).await.expect(202);
    assert_eq!(fields(&port.work().await, PROGRESS), "COMPLETED 500 500 0");
    assert_eq!(port.watermark().await, later["windowEnd"], "it moves only forward");
    let actions = port.db.rows("SELECT action FROM admin_action ORDER BY id").await;
    assert_eq!(actions, ["run.stop", "run.start", "run.resume"]);
}

#[tokio::test]
async fn runs_wait_in_order_and_a_range_run_gives_way_to_a_normal_one() {
    let port = Port::new(2).await;
    port.start(RANGE, range(20, 1)).await;
    port.start(RETRY, json!({ "recordKeys": port.keys })).await;
    port.start("", json!({})).await;
    let turns =
        Vec::from_iter(port.drain().await.iter().map(|run| fields(run, "executionId status")));
    assert_eq!(turns, ["1 STARTING", "2 COMPLETED", "3 COMPLETED", "1 COMPLETED"]);
}

#[tokio::test]
async fn pruning_removes_old_calls_and_the_keys_of_runs_too_old_to_resume() {
    let port = Port::new(2).await;
    port.normal_run().await;
    for id in [2, 3] {
        port.start(RETRY, json!({ "recordKeys": port.keys })).await;
        port.post(&format!("executions/{id}/stop"), json!({})).await.expect(200);
    }
    let old = "NOW(6) - INTERVAL 32 DAY";
    port.db.execute(&format!("UPDATE batch_api_call_log SET called_at = {old} LIMIT 1")).await;
    port.db.execute(&format!("UPDATE batch_job_execution SET ended_at = {old} WHERE id = 2")).await;
    assert_eq!(port.sweep("prune").await["callLogs"], 1);
    assert_eq!(port.db.rows("SELECT execution_id FROM batch_pending_keys").await, ["3"]);
    assert!(
        port.post("executions/2/resume", json!({}))
            .await
            .problem(409, "not_resumable")
            .contains("30 days")
    );
}
