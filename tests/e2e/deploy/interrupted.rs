//! A migration that is interrupted goes on by itself at the next run.

use makegood_host::built_binary;
use sqlx::migrate::Migrator;
use tokio::process::Command;

use crate::support::*;

fn root_url_through_proxy(world: &World) -> String {
    world.db.root_url().replace(&world.db.port().to_string(), &world.proxy.port().to_string())
}

/// Each table's definition, and how many rows it has.
async fn describe(db: &Database) -> Vec<String> {
    let mut tables = Vec::new();
    for table in db.rows("SHOW TABLES").await {
        let definition = db.row(&format!("SHOW CREATE TABLE {table}")).await;
        let words = definition.split(' ').filter(|word| !word.starts_with("AUTO_INCREMENT="));
        tables.push(format!("{} {}", Vec::from_iter(words).join(" "), db.count(&table).await));
    }
    tables
}

#[tokio::test]
async fn every_migration_survives_a_connection_lost_before_it_after_it_and_at_its_commit() {
    let world = World::on(Database::empty().await, &[]).await;
    let migrate = world.function("migrate", &[("DATABASE_URL", &root_url_through_proxy(&world))]);
    let payload = json!({});

    for migration in Migrator::new(project("migrations")).await.unwrap().iter() {
        for point in ["before", "after", "commit"] {
            // The proxy drops this word from a statement before it compares.
            let mut hold = world.proxy.hold(&migration.sql.as_str().replace("COMMITTED", ""), 1);
            let mut run = Box::pin(migrate.invoke(&payload));
            tokio::select! {
                ended = &mut run => panic!("{point} {}: {ended:?}", migration.version),
                () = hold.reached() => {}
            }
            match point {
                "before" => drop(hold),
                "after" => hold.release_and_lose_reply(),
                _ => {
                    world.proxy.lose_reply("COMMIT", 1);
                    hold.release();
                }
            }
            run.await.unwrap_err();
        }
    }

    assert_eq!(migrate.invoke(&payload).await.unwrap()["applied"], json!([]));
    assert_eq!(describe(&world.db).await, describe(&Database::migrated().await).await);
}

#[tokio::test]
async fn a_killed_makegood_migrate_finishes_when_it_is_run_again() {
    let world = World::on(Database::empty().await, &[]).await;
    let command = || {
        let mut command = Command::new(built_binary("makegood").unwrap());
        command.arg("migrate").env_clear().env("DATABASE_URL", root_url_through_proxy(&world));
        command
    };
    let statements = ["CREATE TABLE product", "ADD KEY by_paid_at", "ADD COLUMN sort_order"];
    for statement in statements {
        let mut hold = world.proxy.hold(statement, 1);
        let mut run = command().kill_on_drop(true).spawn().unwrap();
        tokio::select! {
            ended = run.wait() => panic!("before {statement}: {ended:?}"),
            () = hold.reached() => hold.release_and_lose_reply(),
        }
        run.kill().await.unwrap();
    }

    let output = command().output().await.unwrap();

    assert!(output.status.success(), "{output:?}");
    assert_eq!(describe(&world.db).await, describe(&Database::migrated().await).await);
}

#[tokio::test]
async fn a_resumed_migration_that_times_out_on_a_lock_is_still_resumed() {
    let world = World::new().await;
    let migrate = world.function("migrate", &[("DATABASE_URL", &root_url_through_proxy(&world))]);
    let interrupted = "UPDATE _sqlx_migrations SET success = FALSE WHERE version = 147";
    world.db.execute(&format!("{interrupted}; LOCK TABLES charge WRITE")).await;
    let refusal = migrate.invoke(&json!({})).await.unwrap_err();
    world.db.execute("UNLOCK TABLES").await;

    assert!(format!("{refusal:?}").contains("Lock wait timeout"), "{refusal:?}");
    assert_eq!(migrate.invoke(&json!({})).await.unwrap()["applied"], json!([147]));
}
