//! What each way of running the migrations does to a database of the last release.

use makegood_host::built_binary;
use sqlx::{Connection, MySqlConnection, migrate::Migrator};
use tokio::process::Command;

use super::{migration::fails, stack::Stack};
use crate::support::*;

/// The last migration of release d9b5737.
const RELEASED: i64 = 241;
const CUTOVER: &str = "_sqlx_migrations WHERE description LIKE 'cutover%'";

/// A stack whose database has that release's schema and user.
pub async fn released_stack() -> Stack {
    let stack = Stack::empty(Database::empty().await, "127.0.0.1", "").await;
    let mut root = MySqlConnection::connect(&stack.db.root_url()).await.unwrap();
    let migrator = Migrator::new(project("migrations")).await.unwrap();
    migrator.run_to(RELEASED, &mut root).await.unwrap();
    stack.db.execute(&format!("CREATE USER IF NOT EXISTS {}", stack.db.name)).await;
    stack.leaves_books_unbalanced("the upgrade may be left unfinished");
    stack
}

/// Leaves what an interruption just after the start of the cutover would.
pub async fn begin_cutover(stack: &Stack) {
    let pending = run(stack, "prepare").await["pending"].clone();
    let begin = format!(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         VALUES ({}, 'cutover', FALSE, '', -1)",
        pending[0]
    );
    stack.db.execute(&begin).await;
}

async fn run(stack: &Stack, step: &str) -> Value {
    stack.migrate.invoke(&json!({ "step": step })).await.unwrap()
}

async fn is_old_user_locked(stack: &Stack) -> bool {
    let locked = format!("mysql.user WHERE user = '{}' AND account_locked = 'Y'", stack.db.name);
    stack.db.count(&locked).await == 1
}

fn makegood(stack: &Stack, arguments: &[&str]) -> Command {
    let mut command = Command::new(built_binary("makegood").unwrap());
    command.args(arguments).env_clear().env("DATABASE_URL", stack.db.root_url()).kill_on_drop(true);
    command
}

#[tokio::test]
async fn a_new_user_who_cannot_sign_in_stops_the_upgrade_before_the_cutover() {
    let stack = released_stack().await;
    stack.db.execute(&format!("CREATE USER {}_fn REQUIRE X509", stack.db.name)).await;

    fails(&stack.migrate, "cannot sign in").await;
    stack.migrate.invoke(&json!({ "step": "finish" })).await.unwrap_err();

    assert_eq!(stack.db.count(CUTOVER).await, 0);
    assert!(!is_old_user_locked(&stack).await);
}

#[tokio::test]
async fn an_empty_payload_finishes_a_cutover_but_never_starts_one() {
    let stack = released_stack().await;
    let reply = stack.migrate.invoke(&json!({})).await.unwrap();
    assert_ne!(reply["pending"], json!([]));
    assert_eq!(stack.db.count(CUTOVER).await, 0);
    assert!(!is_old_user_locked(&stack).await);

    begin_cutover(&stack).await;

    assert_eq!(stack.migrate.invoke(&json!({})).await.unwrap()["pending"], json!([]));
    assert!(is_old_user_locked(&stack).await);
}

#[tokio::test]
async fn after_a_cutover_by_hand_migrate_locks_the_old_user_and_admits_the_new_one() {
    let stack = released_stack().await;
    let output = makegood(&stack, &["migrate", "--cutover"]).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(!is_old_user_locked(&stack).await);

    let stack = stack.open().await;

    assert!(is_old_user_locked(&stack).await);
    stack.top_up("a01").await;
}

#[tokio::test]
async fn step_one_runs_the_backfills_again_and_the_cutover_copies_the_rest() {
    let stack = released_stack().await;
    let fail = async |key: &str, message: &str| {
        let insert = format!(
            "INSERT INTO batch_failed_record (job_name, record_key, execution_id, error_message)
             VALUES ('Job', '{key}', 1, '{message}')"
        );
        stack.db.execute(&insert).await;
    };
    run(&stack, "prepare").await;
    fail("after the rollback", "no reply in time").await;

    run(&stack, "prepare").await;
    assert_eq!(stack.db.rows("SELECT stored_cause FROM batch_failed_record").await, ["NO_REPLY"]);
    fail("during the update", "HTTP 404: gone").await;
    run(&stack, "finish").await;

    let causes = stack.db.rows("SELECT cause FROM batch_failed_record ORDER BY id").await;
    assert_eq!(causes, ["NO_REPLY", "HTTP_404"]);
}

#[tokio::test]
async fn dev_does_not_cut_over_a_database_that_is_not_its_own() {
    let (stack, data) = (released_stack().await, tempfile::tempdir().unwrap());
    let mut dev = makegood(&stack, &["dev", "--port", "0", "--data"]);

    let output = dev.arg(data.path()).output().await.unwrap();

    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && errors.contains("migrate --cutover"), "{output:?}");
    assert_eq!(stack.db.count(CUTOVER).await, 0);
}
