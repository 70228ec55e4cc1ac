//! How long requests get a 503 while the last release's database is upgraded.

use std::{
    cell::Cell,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use makegood_core::db::schema;
use makegood_host::{
    Function, built_binary,
    gateway::{Reply, Request},
};
use serde_json::json;
use sqlx::{Connection, MySqlConnection, migrate::Migrator};

use super::top_ups::{complete, pay};
use crate::{
    database::PASSWORD,
    report::{Line, Target},
    rig::{Rig, TIME_LIMIT, invoke},
    seed::History,
    timing::timed,
};

const MEMBERS: usize = 1_000_000;
/// The last migration of release d9b5737.
const RELEASED: i64 = 241;
const BETWEEN_REQUESTS: Duration = Duration::from_millis(20);

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let (database, members) = (rig.empty_database().await?, rig.sized(MEMBERS));
    let mut root = MySqlConnection::connect(&database.root_url).await?;
    Migrator::new(Path::new("migrations")).await?.run_to(RELEASED, &mut root).await?;
    let database = History::released(database, members).await?;

    let settings = rig.settings(database.root_url.clone());
    let migrate = Function::new(built_binary("migrate")?, settings, TIME_LIMIT);
    let (prepared, prepare_ms) = timed(invoke(&migrate, &json!({ "step": "prepare" }))).await?;
    ensure!(prepared["pending"] != json!([]), "no cutover is left: {prepared}");
    schema::grant_application_user(&mut root, &database.name, PASSWORD).await?;

    // The new functions are in place, and the stack's update is over.
    let verify = rig.function("verify", &database)?;
    let wallet = Request::get("/wallet").bearer(&rig.sandbox.issuer.member("member-0")).event();
    let status = async || anyhow::Ok(Reply::from(invoke(&verify, &wallet).await?).status);
    ensure!(status().await? == 503, "a new function served before the cutover");
    let (started, is_cut_over) = (Instant::now(), Cell::new(false));
    let cutover = async {
        invoke(&migrate, &json!({})).await?;
        schema::grant_application_user(&mut root, &database.name, PASSWORD).await?;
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
    Ok(vec![
        Line::new(
            format!("step 1 with {members} members, who are served"),
            prepare_ms / 1000.0,
            "s",
        ),
        Line::new("step 3, while requests get a 503", refused.as_secs_f64(), "s")
            .target(Target::Under(30.0)),
    ])
}
