//! The example app server, used as its guide shows.

use std::{os::unix::fs::symlink, path::Path, process::Stdio};

use makegood_host::gateway;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    task::JoinSet,
};

use crate::wallet::till::*;

const GUIDE_URL: &str = "http://127.0.0.1:8000";

/// The guide's blocks of one language.
fn blocks(language: &str) -> Vec<String> {
    let guide = std::fs::read_to_string(project("docs/app-server.md")).unwrap();
    let fence = format!("```{language}\n");
    guide.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
}

fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var("PATH").unwrap()).kill_on_drop(true);
    command
}

struct Server {
    url: String,
    _process: Child,
}

impl Server {
    /// Runs shell lines that end by starting the server, in a folder that has `examples/`.
    async fn start(folder: &Path, lines: &str) -> Self {
        let mut shell = command("bash");
        // With `exec`, killing the child process kills the server itself.
        shell.args(["-ec", &lines.replace("python3", "exec python3")]);
        shell.current_dir(folder).env("PORT", "0").stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = shell.spawn().unwrap();
        let mut printed = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { url: printed.next_line().await.unwrap().unwrap(), _process: process }
    }

    /// Runs shell lines that may call the guide's `app`, and returns what they printed.
    async fn run(&self, lines: &str) -> String {
        let app = blocks("sh")[1].lines().next().unwrap().to_owned();
        let script = format!("{app}\n{lines}").replace(GUIDE_URL, &self.url);
        let output = command("sh").args(["-ec", &script]).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    async fn notices(&self, count: usize) -> String {
        let arrived = async || {
            let notices = self.run("app GET notices").await;
            (notices.matches("have arrived").count() >= count).then_some(notices)
        };
        wait_for("the feed", arrived).await.unwrap()
    }
}

#[tokio::test]
async fn the_example_server_unlocks_once_charges_for_a_call_and_follows_the_feed() {
    let (world, folder, mut servers) =
        (World::shop().await, tempfile::tempdir().unwrap(), JoinSet::new());
    let url = serve(&mut servers, gateway::router(world.function("admin", &[]))).await;
    let token = async |scope: &str| {
        let address = format!("{}/sandbox/tokens/server/{scope}", world.sandbox.origin);
        let output = command("curl").args(["-sSf", &address]).output().await.unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let [spend, read, members] =
        [token("spend").await, token("read").await, token("members").await];
    send(&world.admin, Request::get("/events").bearer(&spend)).await.problem(403, "forbidden");
    std::fs::create_dir(folder.path().join(".dev")).unwrap();
    symlink(project("examples"), folder.path().join("examples")).unwrap();
    // Here the admin API and the sandbox have different addresses.
    let as_in_the_guide = blocks("sh")[0]
        .replace("http://127.0.0.1:8080", &url)
        .replace("$MAKEGOOD_URL/sandbox", &format!("{}/sandbox", world.sandbox.origin));
    let with_narrow_scopes = as_in_the_guide.replace(
        "SPEND_TOKEN=$TOKEN READ_TOKEN=$TOKEN MEMBERS_TOKEN=$TOKEN",
        &format!("SPEND_TOKEN={spend} READ_TOKEN={read} MEMBERS_TOKEN={members}"),
    );
    assert_ne!(with_narrow_scopes, as_in_the_guide);
    world.top_up("shopper").await;
    let server = Server::start(folder.path(), &as_in_the_guide).await;
    server.notices(1).await;

    assert_eq!(server.run(&blocks("sh")[1..].concat()).await, blocks("json").concat());

    assert_eq!(world.wallet("shopper").await, [40, 0, 0]);
    let earned = "SELECT payee_id, SUM(cans), SUM(amount) FROM payee_booking GROUP BY 1";
    assert_eq!(world.db.row(earned).await, "creator-1 30 3000.000");
    assert_eq!(server.run("app POST calls/42/start/a").await, "{\"error\": \"too_few_cans\"}\n");

    // A restart repeats no notice, and misses none that came meanwhile.
    drop(server);
    world.top_up("shopper").await;
    let server = Server::start(folder.path(), &with_narrow_scopes).await;
    assert_eq!(server.notices(2).await.matches("have arrived").count(), 2);

    server.run("app POST calls/43/start/a; app POST calls/43/start/a").await;
    assert_eq!(world.wallet("shopper").await, [90, 0, 0]);
    server.run("app POST calls/43/end/0; app POST calls/41/end/6; app POST calls/41/end/0").await;
    assert_eq!(world.wallet("shopper").await, [140, 0, 0]);

    let again = server.run("app POST calls/41/start/creator-1").await;
    assert_eq!(again, "{\"error\": \"call_ended\"}\n");

    // After signing up, the member owns the guest's episode, and can end the guest's call.
    server.run("app POST calls/44/start/a").await;
    let signed_up = blocks("sh")[1].lines().next().unwrap().replace("shopper", "account");
    let steps = "app POST guests/shopper; app POST episodes/7; app POST calls/44/end/2";
    let printed = server.run(&format!("{signed_up}\n{steps}")).await;
    assert!(!printed.contains("error"), "{printed}");
    assert_eq!(world.wallet("account").await, [130, 0, 0]);
}
