//! How long requests get a 503 while the previous release's database is upgraded.

use std::{
    cell::Cell,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use makegood_host::{
    Function, built_binary,
    gateway::{Reply, Request},
};
use serde_json::json;
use sqlx::{Connection, Executor, MySqlConnection, migrate::Migrator};

use super::top_ups::{complete, pay};
use crate::{
    aws::StandIn,
    database::{Database, PASSWORD},
    report::{Line, Target},
    rig::{Rig, TIME_LIMIT, invoke},
    seed::History,
    timing::timed,
};

const MEMBERS: usize = 500_000;
const FAILED_RECORDS: usize = 50_000;
/// The old functions' connections, each with an open transaction, that the cutover has to end.
const OLD_CONNECTIONS: usize = 50;
/// The last migration of release d9b5737.
const RELEASED: i64 = 241;
const BETWEEN_REQUESTS: Duration = Duration::from_millis(20);

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let (database, members) = (rig.empty_database().await?, rig.sized(MEMBERS));
    let mut root = MySqlConnection::connect(&database.root_url).await?;
    Migrator::new(Path::new("migrations")).await?.run_to(RELEASED, &mut root).await?;
    let database = History::released(database, members, rig.sized(FAILED_RECORDS)).await?;
    let old_user = format!("{}_old", database.name);
    let _old_connections = connect_old_functions(&database, &old_user).await?;

    let aws = StandIn::start(&old_user).await?;
    let settings = vec![
        ("DATABASE_URL".into(), database.root_url.clone()),
        ("APPLICATION_USER_SECRET_ARN".into(), "arn:user".into()),
        ("APPLICATION_USER".into(), database.name.clone()),
        aws.setting(),
    ];
    let migrate = Function::new(built_binary("migrate")?, settings, TIME_LIMIT);
    let (prepared, prepare_ms) = timed(invoke(&migrate, &json!({ "step": "prepare" }))).await?;
    ensure!(prepared["pending"] != json!([]), "no cutover is left: {prepared}");

    // The new functions are in place, and the stack's update is over.
    let verify = rig.function("verify", &database)?;
    let wallet = Request::get("/wallet").bearer(&rig.sandbox.issuer.member("member-0")).event();
    let status = async || anyhow::Ok(Reply::from(invoke(&verify, &wallet).await?).status);
    ensure!(status().await? == 503, "a new function served before the cutover");
    let (started, is_cut_over) = (Instant::now(), Cell::new(false));
    let cutover = async {
        invoke(&migrate, &json!({ "step": "finish" })).await?;
        is_cut_over.set(true);
        anyhow::Ok(())
    };
    let requests = async {
        while !is_cut_over.get() {
            status().await?;
            tokio::time::sleep(BETWEEN_REQUESTS).await;
        }
        ensure!(status().await? == 200, "a request failed after the cutover");
        Ok(started.elapsed())
    };
    let ((), refused) = tokio::try_join!(cutover, requests)?;
    complete(&verify, &pay(rig, &verify, 0).await?).await?;
    database.expect_count("member", members).await?;
    let still_open = format!("information_schema.processlist WHERE user = '{old_user}'");
    database.expect_count(&still_open, 0).await?;
    let name = format!("`upgrade`: how long requests get a 503, with {members} members");
    Ok(vec![
        Line::new(name, refused.as_secs_f64(), "s").target(Target::Under(15.0)),
        Line::new(
            "The migrations before that, while requests are served",
            prepare_ms / 1000.0,
            "s",
        ),
    ])
}

async fn connect_old_functions(database: &Database, user: &str) -> Result<Vec<MySqlConnection>> {
    let name = &database.name;
    let create = format!("CREATE USER {user} IDENTIFIED BY '{PASSWORD}'");
    database.execute(&format!("{create}; GRANT SELECT ON {name}.* TO {user}")).await?;
    let url = database.url().replacen(name.as_str(), user, 1);
    let mut connections = Vec::new();
    for _ in 0..OLD_CONNECTIONS {
        let mut connection = MySqlConnection::connect(&url).await?;
        connection.execute("BEGIN").await?;
        connections.push(connection);
    }
    Ok(connections)
}
