//! The paged example, and every other kind of paging and authentication, from a file alone.

use std::time::Duration;

use makegood_sandbox::ships::REGISTRY_TOKEN;
use tempfile::TempDir;

use super::port::*;

const CURSOR: &str = "[list.paging.cursor]\nparameter = \"cursor\"\nnext = \"paging.cursor\"";
const NEXT_URL: (&str, &str) = (CURSOR, "[list.paging.next_url]\nnext = 'paging.next'");
const PAGE: (&str, &str) = (CURSOR, "[list.paging.page]\nparameter = 'page'");
const BEARER: &str = "[auth.bearer]\ntoken_setting";
const KEY_IN_QUERY: (&str, &str) = (BEARER, "[auth.query]\nname = 'api_key'\nkey_setting");
/// One slice, so that every page belongs to one listing.
const ONE_SLICE: (&str, &str) = ("first_days_back = 7", "first_days_back = 1");

pub struct Registry {
    pub port: Port,
    _folder: TempDir,
}

/// The example's text, with each first text replaced by the second.
pub fn example(edits: &[(&str, &str)]) -> String {
    let text = std::fs::read_to_string(project("infra/sources/examples/registry.toml")).unwrap();
    edits.iter().fold(text, |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replacen(old, new, 1)
    })
}

impl Registry {
    pub async fn new(ships: u32, edits: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let fast = [&[("per_second = 50", "per_second = 5000")], edits].concat();
        std::fs::write(folder.path().join("registry.toml"), example(&fast)).unwrap();
        let port = Port::with(ships, &[("SOURCES_DIR", folder.path().to_str().unwrap())]).await;
        Self { port, _folder: folder }
    }

    pub async fn run(&self) -> Value {
        self.port.collect(json!({ "jobName": "VesselRegistryJob" })).await
    }
}

#[tokio::test]
async fn the_example_is_not_live_until_it_is_added() {
    let mut jobs = column(&Port::new(0).await.get("jobs").await, "jobName");
    let registry = Registry::new(0, &[]).await;
    jobs.push("VesselRegistryJob".into());
    assert_eq!(column(&registry.port.get("jobs").await, "jobName"), jobs);
}

#[tokio::test]
async fn every_kind_of_paging_and_authentication_collects_the_whole_list() {
    let one_by_one = [
        ("path = \"vessels\"\nquery = { ids = \"{keys}\" }", "path = '/vessels/{keys}'"),
        ("batch_size = 25\nrecords = \"data\"", "records = ''"),
    ];
    for edits in [
        &[][..],
        &[NEXT_URL, KEY_IN_QUERY],
        &[PAGE, (BEARER, "[auth.header]\nname = 'X-Api-Key'\nkey_setting")],
        &[
            (CURSOR, "[list.paging.offset]\nparameter = 'offset'"),
            ("limit = \"50\"", "limit = '500'"),
        ],
        &one_by_one,
    ] {
        let registry = Registry::new(120, edits).await;
        let run = registry.run().await;
        assert_eq!(
            fields(&run, "status keyCount storedCount errorMessage"),
            "COMPLETED 120 120 null",
            "{edits:?}"
        );
        let leaks = format!("batch_api_call_log WHERE url LIKE '%{REGISTRY_TOKEN}%'");
        assert_eq!(registry.port.db.count(&leaks).await, 0);
    }
}

#[tokio::test]
async fn paging_that_never_ends_fails_the_run_and_names_the_loop() {
    let ignored_number = (CURSOR, "[list.paging.page]\nparameter = 'unknown'");
    let few_pages = ("records = \"data\"", "records = 'data'\nmax_pages = 2");
    for (edit, cause) in [
        (NEXT_URL, "in a loop: page 4 leads back"),
        (ignored_number, "in a loop: page 2 repeats"),
        (few_pages, "not ended after 2 pages"),
    ] {
        let registry = Registry::new(120, &[edit, ONE_SLICE]).await;
        registry.port.ships.set_faults(Faults { endless_paging: true, ..Faults::default() });
        let run = registry.run().await;
        assert_eq!(run["status"], "FAILED");
        assert_says(&run["errorMessage"], cause);
    }
}

#[tokio::test]
async fn a_link_to_another_origin_is_not_followed() {
    let registry = Registry::new(0, &[NEXT_URL]).await;
    let (other, _server) = makegood_sandbox::Sandbox::start().await.unwrap();
    let page =
        json!({ "data": [], "paging": { "next": format!("{}/registry/changes", other.origin) } });
    registry.port.ships.set_faults(Faults { body: Some(page.to_string()), ..Faults::default() });
    assert_says(&registry.run().await["errorMessage"], "another origin");
    assert_eq!(other.ships.take_calls().len(), 0);
}

#[tokio::test]
async fn a_listing_longer_than_an_invocation_continues_from_its_last_page() {
    let registry = Registry::new(200, &[ONE_SLICE]).await;
    let port = &registry.port;
    port.ships.set_faults(stall(Operation::List, 2));
    let brief = port.function_within("collector", &[], Duration::from_secs(6));
    let released = brief.invoke(&json!({ "jobName": "VesselRegistryJob" })).await.unwrap();
    assert_eq!(fields(&released, "status keyCount"), "STARTED 100");
    port.ships.recover();
    port.ships.take_calls();
    assert_eq!(fields(&registry.run().await, "status keyCount storedCount"), "COMPLETED 200 200");
    assert_eq!(listings(&port.ships.take_calls()), 2 + 4, "the rest, and the second pass");
}
