//! The operating commands, against the real `admin` function behind a local address.

use std::fs;

use axum::{Router, http::StatusCode};
use makegood_host::{built_binary, gateway};
use makegood_sandbox::ships::{Faults, generate};
use tokio::{process::Command, task::JoinSet};

use crate::support::*;

struct Terminal {
    url: String,
    token: String,
    servers: JoinSet<std::io::Result<()>>,
}

impl Terminal {
    async fn new(world: &World) -> Self {
        let mut servers = JoinSet::new();
        let url = serve(&mut servers, gateway::router(world.function("admin", &[]))).await;
        Self { url, token: world.sandbox.issuer.operator(), servers }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(built_binary("makegood").unwrap());
        command.args(line.split(' ')).env_clear().kill_on_drop(true);
        command.env("MAKEGOOD_URL", &self.url).env("MAKEGOOD_TOKEN", &self.token);
        command
    }

    /// Asserts the exit code, and returns standard output and standard error.
    async fn run(&self, line: &str, code: i32) -> (String, String) {
        let output = self.command(line).output().await.unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(code), "{line}\n{out}{errors}");
        (out, errors)
    }

    async fn json(&self, line: &str, code: i32) -> Value {
        self.run(&format!("{line} --json"), code).await.0.parse().unwrap()
    }

    async fn fails(&self, line: &str, code: i32, why: &str) {
        let (out, errors) = self.run(line, code).await;
        assert!(out.is_empty() && errors.contains(why), "{line}\n{out}{errors}");
    }
}

#[tokio::test]
async fn failed_jobs_are_listed_retried_and_paid() {
    let world = World::promotion().await;
    let terminal = Terminal::new(&world).await;
    world.break_payouts().await;
    for member in ["a01", "b2", "c3"] {
        world.top_up(member).await;
    }
    let fail =
        "UPDATE charge_event_job SET status = 'FAILED', retry_count = 3, next_retry_at = NULL,
        last_error = CONCAT('red', CHAR(27), '[31m\\n잔액')";
    world.db.execute(fail).await;

    let (table, more) = terminal.run("jobs list --status failed --limit 2", 0).await;
    assert_eq!(
        table,
        "id  status  memberId  bonusCans  retryCount  nextRetryAt  lastError\n\
         3   FAILED  c3        10         3           -            red [31m 잔액\n\
         2   FAILED  b2        10         3           -            red [31m 잔액\n"
    );
    assert!(more.contains("--limit"));
    assert_eq!(terminal.json("jobs list --member a01 --error 잔액", 0).await[0]["id"], 1);
    assert!(terminal.run("jobs show 1", 0).await.0.contains("bonuses are refused"));

    assert_eq!(terminal.json("jobs retry 1", 0).await["status"], "PENDING");
    assert_eq!(terminal.json("jobs drain", 3).await, json!({ "paid": 0, "failed": 1 }));
    world.mend_payouts().await;
    assert_eq!(terminal.json("jobs retry-all --preview", 0).await["matched"], 2);
    assert_eq!(
        terminal.run("jobs retry-all --member b2", 0).await.0,
        "matched    1\nbonusCans  10\nretried    1\nmore       false\n"
    );
    assert_eq!(terminal.json("jobs drain", 0).await["paid"], 1);
    assert_eq!(world.jobs().await, ["PENDING 1", "DONE 0", "FAILED 3"]);
    terminal.fails("jobs retry 2", 1, "DONE").await;
}

#[tokio::test]
async fn a_recollection_is_followed_to_its_end() {
    let world = World::new().await;
    let (terminal, collector) = (Terminal::new(&world).await, world.function("collector", &[]));
    let requested = fs::read_to_string(project("events/collector/run-requested.json")).unwrap();
    let work = async || {
        let is_queued =
            async || world.db.count("batch_job_execution WHERE ended_at IS NULL").await > 0;
        wait_for("the run", async || is_queued().await.then_some(())).await.unwrap();
        collector.invoke(&requested.parse().unwrap()).await.unwrap();
    };
    let ships = &world.sandbox.ships;
    ships.replace(generate(3, 0));
    ships.set_faults(Faults {
        omitted: ships.keys().into_iter().take(1).collect(),
        ..Faults::default()
    });

    let today = chrono::Utc::now().with_timezone(&chrono_tz::Asia::Seoul).date_naive();
    let recollect = "recollect ShipDetailUpdateJob";
    let days =
        format!("{recollect} --from {} --to {today} --reason 재수집", today.pred_opt().unwrap());
    let (run, ()) = tokio::join!(terminal.json(&days, 3), work());
    assert_eq!(
        json!([run["storedCount"], run["failedCount"], run["reason"]]),
        json!([2, 1, "재수집"])
    );

    ships.recover();
    assert_eq!(terminal.json(&format!("{recollect} --run 1 --no-wait"), 0).await["executionId"], 2);
    let (run, ()) = tokio::join!(terminal.json("runs follow 2", 0), work());
    assert_eq!(run["storedCount"], 1);
    assert_eq!(
        terminal.json(&format!("{recollect} --all-open"), 0).await["outcome"],
        "NOTHING_TO_RETRY"
    );
    let runs = terminal.run("runs list", 0).await.0;
    assert!(runs.matches("COMPLETED").count() == 2 && runs.contains("waitingUntil"), "{runs}");
    terminal.fails(&format!("{recollect} --keys 9074729 9074720"), 1, "9074720").await;
    terminal.fails(recollect, 2, "--all-open").await;
}

#[tokio::test]
async fn runs_are_started_stopped_and_resumed_and_failures_are_handled_by_cause() {
    let world = World::new().await;
    let (terminal, collector) = (Terminal::new(&world).await, world.function("collector", &[]));
    let (ships, job) = (&world.sandbox.ships, "ShipDetailUpdateJob");
    ships.replace(generate(4, 0));
    let [omitted, poison] = [0..2, 2..3].map(|at| ships.keys()[at].iter().cloned().collect());
    ships.set_faults(Faults { omitted, poison, ..Faults::default() });

    assert_eq!(terminal.json(&format!("runs start {job} --no-wait"), 0).await["executionId"], 1);
    assert_eq!(terminal.json("runs stop 1", 0).await["status"], "STOPPED");
    assert_eq!(terminal.json("runs resume 1 --no-wait", 0).await["status"], "STARTING");
    collector.invoke(&json!({ "jobName": job })).await.unwrap();

    let causes = terminal.run("failures causes --failed-from 2020-01-01", 0).await.0;
    assert!(causes.contains("LEFT_OUT  2") && causes.contains("HTTP_500  1"), "{causes}");
    let listed = terminal.json(&format!("failures list --job {job} --cause HTTP_500"), 0).await;
    assert_eq!(listed.as_array().unwrap().len(), 1);
    terminal
        .run(&format!("recollect {job} --all-open --cause LEFT_OUT --force --no-wait"), 0)
        .await;
    assert_eq!(
        world.db.row("SELECT key_count, is_forced FROM batch_job_execution WHERE id = 3").await,
        "2 1"
    );
    for (line, changed) in [
        ("reset --run 1 --cause LEFT_OUT", 2),
        (&format!("resolve --job {job} --failed-to 2020-01-01"), 0),
        (&format!("resolve --job {job} --cause HTTP_500 --reason 폐선"), 1),
    ] {
        assert_eq!(
            terminal.json(&format!("failures {line}"), 0).await["changed"],
            changed,
            "{line}"
        );
    }
    terminal.fails("failures resolve", 2, "--job").await;
}

#[tokio::test]
async fn a_grant_batch_is_previewed_paid_once_and_taken_back() {
    let world = World::new().await;
    let (terminal, folder) = (Terminal::new(&world).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("members.csv");
    fs::write(&file, "name;user\r\nKim;a,1\r\nLee;b\r\nPark;nobody\r\n").unwrap();
    for member in ["a,1", "b"] {
        world.wallet(member).await;
    }
    let create =
        format!("grants create {} --id-column user --cans 5 --reason 점검", file.display());

    let preview = terminal.json(&format!("{create} --key a --preview"), 0).await;
    assert_eq!([&preview["payable"], &preview["unknown"]], [2, 1]);
    terminal.fails(&create, 2, "--key").await;
    assert_eq!(world.db.count("grant_batch").await, 0);

    // The commit that pays the members is the third.
    world.proxy.lose_reply("COMMIT", 3);
    for _ in 0..2 {
        assert_eq!(terminal.json(&format!("{create} --key a"), 0).await["granted"], 2);
    }
    assert_eq!(world.wallet("a,1").await, [0, 5, 0]);
    assert!(terminal.run("grants members 1 --status unknown", 0).await.0.contains("nobody"));
    assert!(terminal.run("grants list", 0).await.0.contains("점검"));

    assert_eq!(terminal.json("grants reverse 1 --reason 오류", 0).await["reversed"], 2);
    assert_eq!(terminal.json("grants show 1", 0).await["status"], "REVERSED");
    assert_eq!(world.wallet("a,1").await, [0, 0, 0]);
}

#[tokio::test]
async fn a_file_is_imported_in_pieces_once_and_a_fault_has_the_files_line() {
    let world = World::new().await;
    let (terminal, folder) = (Terminal::new(&world).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("balances.csv");
    let import = format!("import {}", file.display());
    // Long ids make two pieces of few rows.
    let rows = String::from_iter((0..2500).map(|id| format!("{id:0120};2;1;no\r\n")));
    let header = "Balances\r\n\r\nMember ID;Paid cans;Bonus cans;Has charged\r\n";
    let write = |rows: &str| fs::write(&file, format!("{header}{rows}")).unwrap();

    write("a01;5;0;yes\r\nc3;1;0;yes\r\n");
    terminal.run(&format!("{import} --as-of 2026-03-01T09:00:00+09:00"), 0).await;
    assert_eq!(world.db.count("member_import WHERE UNIX_TIMESTAMP(as_of) = 1772323200").await, 2);
    for (last, why) in [("b2;many;0;no", "line 2504"), ("a01;6;0;yes", "\na01       2504")] {
        write(&format!("{rows}{last}"));
        terminal.fails(&import, 1, why).await;
    }
    write(&format!("a01;6;0;yes\r\n{rows}c3;2;0;yes"));
    for conflict in ["\na01 ", "\nc3 "] {
        terminal.fails(&import, 1, conflict).await;
    }
    write(&format!("{rows}a01;5;0;yes"));
    let preview = terminal.json(&format!("{import} --preview"), 0).await;
    assert_eq!(world.db.count("member").await, 2);

    let totals = terminal.json(&import, 0).await;
    assert_eq!(totals, preview);
    assert_eq!(
        json!([totals["newMembers"], totals["alreadyImported"], totals["paidCans"]]),
        json!([2500, 1, 5000])
    );
    assert_eq!(terminal.json(&import, 0).await["alreadyImported"], 2501);
    assert_eq!(
        world.db.row("SELECT SUM(paid_cans), SUM(bonus_cans) FROM member").await,
        "5006 2500"
    );
}

#[tokio::test]
async fn the_exit_code_tells_a_violation_from_a_refusal_and_an_outage() {
    let world = World::promotion().await;
    world.leaves_books_unbalanced("a balance is changed by hand");
    let mut terminal = Terminal::new(&world).await;
    world.top_up("a01").await;
    assert_eq!(terminal.json("audit", 0).await["violations"], 0);
    world.db.execute("UPDATE member SET paid_cans = 1").await;
    assert!(terminal.run("audit", 3).await.0.contains("\nBALANCE  a01"));

    terminal.token = world.sandbox.issuer.viewer();
    assert_eq!(terminal.json("audit --latest", 3).await["violations"], 1);
    terminal.fails("audit", 5, "the group `operator`").await;
    terminal.fails("audit --url ftp://127.0.0.1", 2, "must use https").await;
    terminal.fails(&format!("audit --url {}", world.sandbox.origin), 1, "check --url").await;
    world.proxy.set_reachable(false);
    terminal.token = world.sandbox.issuer.operator();
    terminal.fails("audit", 4, "the database").await;
    let crashed = async || (StatusCode::INTERNAL_SERVER_ERROR, r#"{"message": "It crashed"}"#);
    let url = serve(&mut terminal.servers, Router::new().fallback(crashed)).await;
    terminal.fails(&format!("audit --url {url}"), 4, "It crashed (HTTP 500)").await;
    terminal.token = String::new();
    terminal.fails("audit", 5, "makegood login").await;
}
