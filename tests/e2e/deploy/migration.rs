//! The custom resource: CloudFormation always gets its reply, and a failure says why.

use axum::{Router, http::HeaderMap, routing::put};
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};

use super::{
    stack::{Stack, function},
    template::text,
};
use crate::support::*;

async fn empty_stack() -> Stack {
    Stack::empty(Database::empty().await, "127.0.0.1", "").await
}

/// The resource's id in a stack of release d9b5737 or earlier, and in one of the test's release.
const OLD_ID: &str = "makegood-schema";
const OWN_ID: &str = "makegood-schema-Release";

/// Sends the sample request, and returns what arrives at its `ResponseURL`.
pub async fn send_request(migrate: &Function, kind: &str, id: &str) -> Value {
    let (sender, mut replies) = mpsc::unbounded_channel();
    let receive =
        async move |headers: HeaderMap, body: String| sender.send((headers, body)).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let sample = std::fs::read_to_string(project("events/migrate/custom-resource.json")).unwrap();
    let mut request: Value = sample.parse().unwrap();
    request["RequestType"] = json!(kind);
    if kind != "Create" {
        request["PhysicalResourceId"] = json!(id);
    }
    request["ResponseURL"] = json!(format!("http://{}/reply", listener.local_addr().unwrap()));
    let mut server = JoinSet::new();
    server.spawn(axum::serve(listener, Router::new().route("/reply", put(receive))).into_future());

    migrate.invoke(&request).await.unwrap();
    let (headers, body) = replies.try_recv().unwrap();
    assert!(body.len() <= 4096 && !headers.contains_key("content-type"));
    let reply: Value = body.parse().unwrap();
    for field in ["StackId", "RequestId", "LogicalResourceId"] {
        assert_eq!(reply[field], request[field]);
    }
    reply
}

/// An update of an older stack, or the creation or removal of this one. Returns the resource's id.
pub async fn succeeds(migrate: &Function, kind: &str) -> String {
    let reply = send_request(migrate, kind, if kind == "Update" { OLD_ID } else { OWN_ID }).await;
    assert_eq!(reply["Status"], "SUCCESS", "{reply}");
    text(&reply["PhysicalResourceId"])
}

pub async fn fails(migrate: &Function, why: &str) {
    let reply = send_request(migrate, "Update", OLD_ID).await;
    assert_eq!(
        (&reply["Status"], &reply["PhysicalResourceId"]),
        (&json!("FAILED"), &json!(OLD_ID))
    );
    assert!(text(&reply["Reason"]).contains(why), "{reply}");
}

#[tokio::test]
async fn a_deployment_makes_the_schema_and_its_user_and_removing_it_keeps_the_data() {
    let stack = empty_stack().await;
    assert_eq!(succeeds(&stack.migrate, "Create").await, OWN_ID);
    stack.stock().await;
    assert_eq!(succeeds(&stack.migrate, "Update").await, OWN_ID);
    succeeds(&stack.migrate, "Delete").await;
    assert_eq!(stack.db.count("product").await, 1);
}

#[tokio::test]
async fn a_refused_migration_fails_the_deployment_with_its_reason_and_can_be_tried_again() {
    let stack = empty_stack().await;
    stack.db.execute("CREATE TABLE product (other INT)").await;
    fails(&stack.migrate, "Table 'product' already exists").await;
    stack.db.execute("DROP TABLE product").await;
    succeeds(&stack.migrate, "Update").await;
    stack.stock().await;
}

#[tokio::test]
async fn a_wrong_setting_fails_the_deployment_and_never_its_removal() {
    let stack = empty_stack().await;
    stack.leaves_books_unbalanced("nothing is migrated");
    for (setting, value, why) in [
        ("DATABASE_NAME", "missing", "missing"),
        ("DATABASE_HOST", "", "DATABASE_HOST is not set"),
        ("DATABASE_CA_FILE", "missing.pem", "DATABASE_CA_FILE cannot be read"),
    ] {
        let settings = [("DATABASE_CA_FILE", ""), (setting, value)];
        let migrate = function(&stack.template, "Migrate", &settings);
        fails(&migrate, why).await;
        succeeds(&migrate, "Delete").await;
    }
}

#[tokio::test]
async fn a_migration_that_hangs_is_reported_before_the_deadline() {
    let world = World::on(Database::empty().await, &[]).await;
    world.leaves_books_unbalanced("nothing is migrated");
    let url =
        world.db.root_url().replace(&world.db.port().to_string(), &world.proxy.port().to_string());
    let limit = std::time::Duration::from_secs(8);
    let _held = world.proxy.hold("CREATE TABLE", 1);
    fails(&world.function_within("migrate", &[("DATABASE_URL", &url)], limit), "in time").await;
}

#[tokio::test]
async fn a_silent_migrations_connection_is_kept_alive() {
    let world = World::on(Database::empty().await, &[]).await;
    world.leaves_books_unbalanced("nothing is migrated");
    let port = world.proxy.port();
    let url = world.db.root_url().replace(&world.db.port().to_string(), &port.to_string());
    let (migrate, payload) = (world.function("migrate", &[("DATABASE_URL", &url)]), json!({}));
    let _held = world.proxy.hold("CREATE TABLE", 1);

    // Linux lists each socket's peer and timer. Timer 2 is the keepalive, due in so many hundredths.
    let timer = async || {
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let mut rows = sockets.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        let row = rows
            .find(|row| row[2].ends_with(&format!(":{port:04X}")) && row[5].starts_with("02:"))?;
        u64::from_str_radix(&row[5][3..], 16).ok()
    };
    tokio::select! {
        ended = migrate.invoke(&payload) => panic!("{ended:?}"),
        due = wait_for("a keepalive", timer) => assert!(due.unwrap() <= 60 * 100),
    }
}
