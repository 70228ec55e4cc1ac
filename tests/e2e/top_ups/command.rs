//! `makegood demo`, `dev` and `migrate`.

use std::{process::Stdio, time::Duration};

use makegood_host::built_binary;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::*;

fn makegood(arguments: &[&str]) -> Command {
    let mut command = Command::new(built_binary("makegood").unwrap());
    command.args(arguments).env_remove("DATABASE_URL").kill_on_drop(true);
    command
}

async fn output(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Starts `dev`, and pastes the lines that it prints into a shell.
async fn start_and_paste(data: &str) -> (Child, String) {
    let mut dev =
        makegood(&["dev", "--port", "0", "--data", data]).stdout(Stdio::piped()).spawn().unwrap();
    let (mut lines, mut script) =
        (BufReader::new(dev.stdout.as_mut().unwrap()).lines(), String::new());
    loop {
        match lines.next_line().await.unwrap().expect("dev stopped") {
            line if line.starts_with("Makegood is running") => break,
            line if !line.ends_with(':') => script += &(line + "\n"),
            _ => {}
        }
    }
    let pasted =
        output(Command::new("sh").args(["-ec", &script]).env("no_proxy", "127.0.0.1")).await;
    (dev, pasted)
}

async fn interrupt(dev: &mut Child) {
    output(Command::new("sh").args(["-c", &format!("kill -INT {}", dev.id().unwrap())])).await;
    assert!(dev.wait().await.unwrap().success());
}

#[tokio::test]
async fn the_demo_tells_its_story_and_leaves_the_given_database_alone() {
    let db = Database::empty().await;

    let story = output(makegood(&["demo"]).env("DATABASE_URL", db.root_url())).await;

    for line in ["retry 3 fails: FAILED", "holds 550 + 55 cans", "Failures still open: 0"] {
        assert!(story.contains(line), "{story}");
    }
    assert_eq!(db.rows("SHOW TABLES").await, [""; 0]);
}

#[tokio::test]
async fn dev_credits_the_pasted_lines_keeps_its_data_and_stops_everything() {
    let folder = tempfile::tempdir().unwrap();
    for wallet in [r#""paidCans":100,"bonusCans":10,"#, r#""paidCans":200,"bonusCans":20,"#] {
        let (mut dev, pasted) = start_and_paste(folder.path().to_str().unwrap()).await;
        interrupt(&mut dev).await;

        assert!(pasted.contains(wallet), "{pasted}");
        assert!(!folder.path().join("data/mysql.sock").exists(), "MySQL has shut down");
    }
}

#[tokio::test]
async fn the_settings_that_dev_writes_let_a_function_run_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let (mut dev, _) = start_and_paste(folder.path().to_str().unwrap()).await;
    let mut shell = Command::new("sh");
    shell.args(["-c", ". ./settings.sh; env -0"]).current_dir(folder.path());
    let exported = output(&mut shell).await;
    let settings = exported.split('\0').filter_map(|line| line.split_once('='));
    let settings = settings.map(|(name, value)| (name.into(), value.into())).collect();
    let sweeper =
        Function::new(built_binary("sweeper").unwrap(), settings, Duration::from_secs(60));

    let published = sweeper.invoke(&json!({ "task": "wake" })).await;
    let read = sweeper.invoke(&json!({ "task": "providers" })).await;

    interrupt(&mut dev).await;
    assert_eq!(published.unwrap()["refused"], 0);
    assert_eq!(read.unwrap()["missed"]["failed"], json!([]));
}

#[tokio::test]
async fn migrate_brings_a_database_up_to_date() {
    let db = Database::empty().await;
    let migrate = async || output(makegood(&["migrate"]).env("DATABASE_URL", db.root_url())).await;

    assert!(migrate().await.starts_with("Applied"));
    assert_eq!(migrate().await, "The schema is up to date.\n");

    let unset = makegood(&["migrate"]).output().await.unwrap();
    assert!(
        !unset.status.success() && String::from_utf8_lossy(&unset.stderr).contains("DATABASE_URL")
    );
}
