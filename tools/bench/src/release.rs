//! The previous release's `verify`, as a reference. `run.sh` builds it from git.

use std::path::Path;

use anyhow::Result;
use makegood_host::Function;
use sqlx::{Connection, MySqlConnection, migrate::Migrator};

use crate::{
    database::Database,
    rig::{Rig, TIME_LIMIT},
};

const HOME: &str = ".tools/releases/d9b5737.release";

/// Creates a database with the release's own schema, so that later indexes do not slow it down.
pub async fn database(rig: &Rig) -> Result<Database> {
    let database = rig.empty_database().await?;
    let migrator = Migrator::new(Path::new(HOME).join("source/migrations")).await?;
    migrator.run(&mut MySqlConnection::connect(&database.root_url).await?).await?;
    database.admit_application().await?;
    database.execute(include_str!("seed/shop.sql")).await?;
    Ok(database)
}

pub fn verify(rig: &Rig, database: &Database) -> Function {
    let binary = Path::new(HOME).join("verify/bootstrap");
    Function::new(binary, rig.settings(database.url()), TIME_LIMIT)
}
