//! A function works only on its own schema, and a cutover ends its connections.

use makegood_host::built_binary;
use tokio::process::Command;

use super::{
    migration::{fails, succeeds},
    stack::Stack,
};
use crate::support::*;

async fn add_newer_migration(db: &Database, version: i64, name: &str, is_finished: bool) {
    let columns = "version, description, success, checksum, execution_time";
    let values = format!("{version}, '{name}', {is_finished}, '', 0");
    db.execute(&format!("INSERT INTO _sqlx_migrations ({columns}) VALUES ({values})")).await;
}

/// Leaves the last cutover to be applied again.
async fn forget_cutover(db: &Database) {
    let forget = "DELETE FROM _sqlx_migrations WHERE description LIKE 'cutover%'
                  ORDER BY version DESC LIMIT 1";
    assert_eq!(db.execute(forget).await, 1);
}

#[tokio::test]
async fn a_function_refuses_a_schema_that_lacks_a_migration_or_has_a_newer_cutover() {
    let world = World::shop().await;
    let wallet = Request::get("/wallet").bearer(&world.sandbox.issuer.member("a01"));
    let cold = async || send(&world.function("verify", &[]), wallet.clone()).await;

    world.db.execute("UPDATE _sqlx_migrations SET success = FALSE WHERE version = 241").await;
    assert!(cold().await.problem(503, "database_unavailable").contains("upgrade"));
    world.function("bonus-worker", &[]).invoke(&json!({})).await.unwrap_err();
    world.db.execute("UPDATE _sqlx_migrations SET success = TRUE").await;

    add_newer_migration(&world.db, 9001, "an index", true).await;
    add_newer_migration(&world.db, 9002, "a table", false).await;
    cold().await.expect(200);

    add_newer_migration(&world.db, 9003, "cutover", false).await;
    assert!(cold().await.problem(503, "database_unavailable").contains("newer"));
}

#[tokio::test]
async fn a_warm_function_loses_its_connection_at_a_cutover() {
    let stack = Stack::new().await;
    stack.top_up("a01").await;
    let sessions = format!("information_schema.processlist WHERE user = '{}_fn'", stack.db.name);
    assert!(stack.db.count(&sessions).await > 0);
    forget_cutover(&stack.db).await;

    let prepared = stack.migrate.invoke(&json!({ "step": "prepare" })).await.unwrap();
    assert_eq!(prepared["applied"], json!([]));
    assert!(stack.db.count(&sessions).await > 0);
    stack.migrate.invoke(&json!({ "step": "finish" })).await.unwrap();

    assert_eq!(stack.db.count(&sessions).await, 0);
    stack.top_up("a01").await;
}

#[tokio::test]
async fn a_rollback_succeeds_until_the_newer_release_has_begun_its_cutover() {
    let stack = Stack::new().await;
    for (version, is_finished) in [(9001, true), (9002, false)] {
        add_newer_migration(&stack.db, version, "an index", is_finished).await;
        succeeds(&stack.migrate, "Update").await;
    }
    stack.top_up("a01").await;

    add_newer_migration(&stack.db, 9003, "cutover", true).await;
    fails(&stack.migrate, "newer release").await;
}

#[tokio::test]
async fn makegood_migrate_stops_before_a_cutover_unless_it_is_told_to_go_on() {
    let db = Database::new().await;
    forget_cutover(&db).await;
    let migrate = async |options: &[&str]| {
        let mut command = Command::new(built_binary("makegood").unwrap());
        command.arg("migrate").args(options).env_clear().env("DATABASE_URL", db.root_url());
        let output = command.output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };

    assert!(migrate(&[]).await.contains("--cutover"));
    assert!(migrate(&["--cutover"]).await.starts_with("Applied"));
    assert_eq!(migrate(&[]).await, "The schema is up to date.\n");
}
