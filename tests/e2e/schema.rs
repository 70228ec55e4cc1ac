//! The schema's conventions, the `migrate` function, and the application user's rights.

use sqlx::{Connection, Executor, MySqlConnection, migrate::Migrator};

use crate::support::*;

#[tokio::test]
async fn every_table_keeps_the_conventions() {
    let db = Database::new().await;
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

#[tokio::test]
async fn the_application_cannot_change_the_schema_or_rewrite_history() {
    let db = Database::new().await;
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
