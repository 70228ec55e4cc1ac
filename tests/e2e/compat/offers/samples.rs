//! A release's sample events and source definitions, given to the checkout's functions.

use std::fs;

use axum::{Router, routing::put};
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};

use crate::{
    compat::{
        files_in, history, read,
        release::{Build, Release},
        site::Site,
    },
    support::*,
};

#[tokio::test]
#[ignore = "needs the release's source; `make compat` runs it"]
async fn a_release_s_sample_events_are_accepted() {
    for release in Release::all() {
        let site = Site::deployed(&Build::Checkout).await;
        history::wallet::stock(&site).await;
        let issuer = &site.sandbox.issuer;
        let files = files_in(release.source("events"));
        assert!(!files.is_empty());
        for file in files {
            let sample = read(&file).replace("MEMBER_TOKEN", &issuer.member("member-1"));
            let sample: Value =
                sample.replace("OPERATOR_TOKEN", &issuer.operator()).parse().unwrap();
            let function = match file.parent().unwrap().file_name().unwrap().to_str().unwrap() {
                "migrate" => site.migrator().await,
                name => site.function(name, &[]),
            };
            if sample.get("ResponseURL").is_some() {
                assert_eq!(answer_to_cloudformation(&function, sample).await["Status"], "SUCCESS");
                continue;
            }
            let reply = function.invoke(&sample).await;
            let reply = reply.unwrap_or_else(|why| panic!("{file:?}: {why:?}"));
            let status = reply["statusCode"].as_u64().or(reply["status"].as_u64());
            assert!(status.is_none_or(|status| status < 300), "{file:?}: {reply}");
        }
    }
}

async fn answer_to_cloudformation(migrate: &Function, mut request: Value) -> Value {
    let (sender, mut answers) = mpsc::unbounded_channel();
    let receive = put(async move |body: String| sender.send(body).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    request["ResponseURL"] = json!(format!("http://{}/", listener.local_addr().unwrap()));
    let mut server = JoinSet::new();
    server.spawn(axum::serve(listener, Router::new().route("/", receive)).into_future());
    migrate.invoke(&request).await.unwrap();
    answers.try_recv().unwrap().parse().unwrap()
}

#[tokio::test]
#[ignore = "needs the release's source; `make compat` runs it"]
async fn a_release_s_source_definitions_still_load_and_collect() {
    for release in Release::all() {
        let site = Site::deployed(&Build::Checkout).await;
        let examples = release.source("infra/sources/examples");
        let admin = site.function("admin", &[("SOURCES_DIR", examples.to_str().unwrap())]);
        let broken =
            Request::get("/api/batch/broken-sources").bearer(&site.sandbox.issuer.operator());
        assert_eq!(send(&admin, broken).await.expect(200)["items"], json!([]));

        // The other examples are for servers that this test does not start.
        let files = [release.source("infra/sources/ships.toml"), examples.join("registry.toml")];
        for (index, file) in files.iter().enumerate() {
            // Under other names, since the checkout has some of these built in.
            let (job, folder) = (format!("Released{index}"), tempfile::tempdir().unwrap());
            let renamed = |line: &str| match line.split_once(" = ") {
                Some((name @ ("job_name" | "api_key"), _)) => format!("{name} = '{job}'\n"),
                _ => format!("{line}\n"),
            };
            let definition = String::from_iter(read(file).lines().map(renamed));
            fs::write(folder.path().join("source.toml"), definition).unwrap();
            let sources = [("SOURCES_DIR", folder.path().to_str().unwrap())];

            let run = site.function("collector", &sources).invoke(&json!({ "jobName": job })).await;

            assert_eq!(run.unwrap()["status"], "COMPLETED", "{file:?}");
            let stored = site.db.count(&format!("collected_record WHERE job_name = '{job}'")).await;
            assert_eq!(stored, 4, "{file:?} stores the ships that have just changed");
        }
    }
}
