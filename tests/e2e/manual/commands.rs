//! Runs a page's `sh` blocks in one shell, against `makegood dev`.
//!
//! A `text` block lists lines that the `sh` block before it must print, in that order. Spacing does
//! not count, and a final `…` stands for the rest of the line.

use std::{env, os::unix::fs::symlink, process::Stdio};

use makegood_host::built_binary;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::*;

const MANUAL_URL: &str = "http://127.0.0.1:8080";
const END_OF_BLOCK: &str = "--- end of block ---";

/// What `make run` does once it has built the command, but on a free port.
const MAKE: &str = "make() { exec target/debug/makegood dev --port 0; }";

/// Pages whose commands other tests run: `app::server`, `month_end::command` and
/// `promotions::recipes`.
const RUN_ELSEWHERE: [&str; 4] =
    ["docs/app-server.md", "docs/month-end.md", "docs/promotions.md", "docs/refunds.md"];

const NEED_AWS: [&str; 3] = ["docs/cli.md", "docs/deploying.md", "docs/runbook.md"];

/// Pages whose commands build, test or measure the project itself.
const FOR_CONTRIBUTORS: [&str; 4] =
    ["docs/benchmarks.md", "docs/capacity.md", "docs/chaos.md", "docs/development.md"];

macro_rules! pages {
    ($($test:ident: $page:literal,)+) => {
        const RUN_HERE: &[&str] = &[$($page),+];

        $(
            #[tokio::test]
            async fn $test() {
                run_page($page).await;
            }
        )+
    };
}

pages! {
    the_readme: "README.md",
    the_payments_tutorial: "docs/tutorial-payments.md",
    the_collection_tutorial: "docs/tutorial-collection.md",
    building_the_app: "docs/app.md",
    any_other_gateway: "docs/any-gateway.md",
    spending_and_granting: "docs/wallet.md",
    the_sandbox: "docs/sandbox.md",
    moving_from_another_system: "docs/importing.md",
    grant_batches: "docs/grant-batches.md",
    running_collection: "docs/collection.md",
}

#[test]
fn every_page_with_commands_is_run_or_exempt() {
    let known = [RUN_HERE, &RUN_ELSEWHERE, &NEED_AWS, &FOR_CONTRIBUTORS].concat();
    for (path, page) in files(&["README.md", "docs/*.md"]) {
        let has_commands = blocks(&page).iter().any(|(language, _)| *language == "sh");
        assert!(!has_commands || known.contains(&&*path), "no test runs the commands in {path}");
    }
}

struct Step {
    commands: String,
    promised: String,
}

fn steps(path: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for (language, text) in blocks(&read(path)) {
        match language {
            "sh" => steps.push(Step { commands: text.into(), promised: String::new() }),
            "text" => steps.last_mut().expect("output follows its commands").promised += text,
            _ => {}
        }
    }
    assert!(!steps.is_empty(), "{path} has no commands");
    steps
}

async fn run_page(path: &str) {
    let mut steps = steps(path);
    // A guide starts where the tutorial's reader is after `make run` and the shell's set-up.
    if !steps[0].commands.contains("make run") {
        steps.splice(..0, self::steps("docs/tutorial-payments.md").into_iter().take(2));
    }
    let checkout = Checkout::new().await;
    let (_dev, url) = checkout.start(&steps.remove(0).commands).await;

    let script = steps.iter().map(|step| format!("{}echo; echo '{END_OF_BLOCK}'\n", step.commands));
    let script = String::from_iter(script).replace(MANUAL_URL, &url);
    let output = checkout.shell(&script).output().await.unwrap();

    let [printed, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{path}:\n{printed}{errors}");
    for (step, printed) in steps.iter().zip(printed.split(END_OF_BLOCK)) {
        let mut lines = printed.lines();
        for promised in step.promised.lines() {
            let is_printed = lines.any(|line| is_same_line(promised, line));
            assert!(is_printed, "{path}:\n{}did not print `{promised}`:\n{printed}", step.commands);
        }
    }
}

fn is_same_line(promised: &str, printed: &str) -> bool {
    let words = |line| Vec::from_iter(str::split_whitespace(line));
    match promised.strip_suffix('…') {
        Some(start) => words(printed).starts_with(&words(start)),
        None => words(printed) == words(promised),
    }
}

/// A temporary folder that looks like a built checkout, with a database for `makegood dev`.
struct Checkout {
    folder: TempDir,
    db: Database,
}

impl Checkout {
    async fn new() -> Self {
        let (folder, command) = (tempfile::tempdir().unwrap(), built_binary("makegood").unwrap());
        fs::create_dir(folder.path().join("target")).unwrap();
        symlink(command.parent().unwrap(), folder.path().join("target/debug")).unwrap();
        symlink(project("infra"), folder.path().join("infra")).unwrap();
        Self { folder, db: Database::empty().await }
    }

    /// A shell that stops at the first command that fails.
    fn shell(&self, script: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["-O", "inherit_errexit", "-eo", "pipefail", "-c", script]);
        bash.current_dir(&self.folder).env_clear().env("PATH", env::var("PATH").unwrap());
        bash.kill_on_drop(true);
        bash
    }

    /// Runs commands that end in `make run`, and returns the server and its address.
    async fn start(&self, commands: &str) -> (Child, String) {
        let mut shell = self.shell(&format!("{MAKE}\n{commands}"));
        shell.env("DATABASE_URL", self.db.root_url()).stdout(Stdio::piped());
        let mut dev = shell.spawn().unwrap();
        let mut printed = BufReader::new(dev.stdout.as_mut().unwrap()).lines();
        let mut url = None;
        while url.is_none() {
            let line = printed.next_line().await.unwrap().expect("`make run` stopped");
            url = line.strip_prefix("API=").map(String::from);
        }
        (dev, url.unwrap())
    }
}
