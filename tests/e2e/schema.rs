//! The schema's conventions, the `migrate` function, and the application user's rights.

use sqlx::{Connection, Executor, MySqlConnection, migrate::Migrator};

use crate::support::*;

#[tokio::test]
async fn every_table_keeps_the_conventions() {
    let db = Database::migrated().await;
    let ours = "table_schema = DATABASE() AND table_name <> '_sqlx_migrations'";
    let columns = async |wrong: &str| {
        let select = "SELECT table_name, column_name FROM information_schema.columns";
        db.rows(&format!("{select} WHERE {ours} AND ({wrong})")).await
    };
    assert!(!columns("TRUE").await.is_empty());
    for (rule, wrong) in [
        ("every column has a comment", "column_comment = ''"),
        ("times are TIMESTAMP(6)", "data_type LIKE '%time%' AND column_type <> 'timestamp(6)'"),
        ("times are TIMESTAMP(6)", r"column_name LIKE '%\_at' AND data_type <> 'timestamp'"),
        (
            "booleans are TINYINT(1)",
            "data_type IN ('tinyint', 'bit') AND column_type <> 'tinyint(1)'",
        ),
        ("nothing is a float", "data_type IN ('float', 'double')"),
        ("text compares bytewise", "collation_name <> 'utf8mb4_0900_bin'"),
    ] {
        assert_eq!(columns(wrong).await, [""; 0], "{rule}");
    }
    let wrong = "table_collation <> 'utf8mb4_0900_bin' OR engine <> 'InnoDB' OR table_comment = ''";
    let tables =
        format!("SELECT table_name FROM information_schema.tables WHERE {ours} AND ({wrong})");
    assert_eq!(db.rows(&tables).await, [""; 0]);
}

#[tokio::test]
async fn migrate_applies_each_version_once() {
    let world = World::on(Database::empty().await, &[]).await;
    let migrate = world.function("migrate", &[("DATABASE_URL", &world.db.root_url())]);
    let files = std::fs::read_dir(project("migrations")).unwrap().count();

    let first = migrate.invoke(&json!({})).await.unwrap();
    assert_eq!(first["applied"].as_array().unwrap().len(), files);
    assert_eq!(migrate.invoke(&json!({})).await.unwrap()["applied"], json!([]));
}

/// MySQL sees no deadlock that runs through both a row's lock and a table's.
#[tokio::test]
async fn a_migration_outlasts_two_transactions_that_it_has_deadlocked() {
    let world = World::on(Database::new().await, &[]).await;
    let migrate = world.function("migrate", &[("DATABASE_URL", &world.db.root_url())]);
    let session = async |statements: &'static str| {
        let mut conn = MySqlConnection::connect(&world.db.root_url()).await.unwrap();
        conn.execute(statements).await.unwrap();
        conn
    };
    session(
        "ALTER TABLE charge DROP KEY by_paid_at; DELETE FROM _sqlx_migrations WHERE version = 147",
    )
    .await;
    let mut has_row = session("BEGIN; SELECT * FROM sweeper_state FOR UPDATE").await;
    let mut has_table =
        session("SET innodb_lock_wait_timeout = 5; BEGIN; SELECT * FROM charge").await;

    let deadlock = async {
        let waiting = "SELECT id FROM information_schema.processlist
                       WHERE db = DATABASE() AND state = 'Waiting for table metadata lock'";
        let is_waiting = async || world.db.rows(waiting).await.pop();
        makegood_host::wait_for("the migration to wait", is_waiting).await.unwrap();
        let give_way = async {
            let wanted = has_table.execute("SELECT * FROM sweeper_state FOR UPDATE").await;
            has_table.close().await.unwrap();
            wanted
        };
        let queue = async { has_row.execute("SELECT * FROM charge; COMMIT").await.unwrap() };
        tokio::join!(give_way, queue).0
    };
    let (migrated, wanted) = tokio::join!(async { migrate.invoke(&json!({})).await }, deadlock);

    assert_eq!(migrated.unwrap()["applied"], json!([147]));
    assert!(wanted.unwrap_err().to_string().contains("Lock wait timeout"));
}

#[tokio::test]
async fn the_application_cannot_change_the_schema_or_rewrite_history() {
    let db = Database::migrated().await;
    let mut conn = MySqlConnection::connect(&db.url(db.port())).await.unwrap();
    for statement in [
        "CREATE TABLE other (id INT)",
        "ALTER TABLE member ADD other INT",
        "TRUNCATE ledger_entry",
        "UPDATE ledger_entry SET cans = 0",
        "DELETE FROM ledger_entry",
        "UPDATE admin_action SET actor = ''",
        "DELETE FROM charge",
        "DELETE FROM payment",
        "DELETE FROM charge_event_job",
    ] {
        let refusal = conn.execute(statement).await.unwrap_err().to_string();
        assert!(refusal.contains("command denied"), "{statement}: {refusal}");
    }
}

/// A migration that the server refuses is tried again, which is safe only for a single statement.
#[tokio::test]
async fn every_migration_is_one_statement() {
    let db = Database::empty().await;
    let mut conn = MySqlConnection::connect(&db.root_url()).await.unwrap();
    for migration in Migrator::new(project("migrations")).await.unwrap().iter() {
        // Unlike a script, a prepared statement cannot hold a second one.
        let prepared = sqlx::query(migration.sql.clone()).execute(&mut conn).await;
        prepared.unwrap_or_else(|why| panic!("{}: {why}", migration.version));
    }
}
