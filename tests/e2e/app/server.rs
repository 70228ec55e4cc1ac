//! The example app server, used as its guide shows.

use std::process::Stdio;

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
    async fn start(settings: &[(&str, &str)]) -> Self {
        let mut python = command("python");
        python.arg(project("examples/app_server.py")).env("PORT", "0").envs(settings.to_vec());
        let mut process = python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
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
    let database = folder.path().join("app.sqlite").display().to_string();
    let settings = [
        ("MAKEGOOD_URL", &*url),
        ("SPEND_TOKEN", &spend),
        ("READ_TOKEN", &read),
        ("MEMBERS_TOKEN", &members),
        ("APP_DATABASE", &database),
    ];
    world.top_up("shopper").await;
    let server = Server::start(&settings).await;
    server.notices(1).await;

    assert_eq!(server.run(&blocks("sh")[1..].concat()).await, blocks("json").concat());

    assert_eq!(world.wallet("shopper").await, [40, 0, 0]);
    let earned = "SELECT payee_id, SUM(cans), SUM(amount) FROM payee_booking GROUP BY 1";
    assert_eq!(world.db.row(earned).await, "creator-1 30 3000.000");
    assert_eq!(server.run("app POST calls/42/start/a").await, "{\"error\": \"too_few_cans\"}\n");

    // A restart repeats no notice, and misses none that came meanwhile.
    drop(server);
    world.top_up("shopper").await;
    let server = Server::start(&settings).await;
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
