//! `makegood demo`. It prints what the real handlers answer, and fails if an answer is wrong.

mod collection;
mod top_up;

use std::net::Ipv4Addr;

use anyhow::{Context, Result, anyhow};
use makegood_core::Settings;
use makegood_host::{Durability, MySql};
use serde_json::Value;
use tokio::net::TcpListener;
use url::Url;
use uuid::Uuid;

use crate::local::{self, Local};

/// The demo breaks things, so it works in a database that it creates and removes.
pub async fn run(settings: &Settings) -> Result<()> {
    let stop = local::stop_signal()?;
    let (folder, mut mysql) = (tempfile::tempdir()?, None);
    let server = match settings.optional("DATABASE_URL") {
        Some(url) => url.to_owned(),
        None => mysql.insert(MySql::start(folder.path(), Durability::None, &[]).await?).url(),
    };
    let server = Url::parse(&server).context("DATABASE_URL is not a URL")?;
    let at = |database: &str| {
        let mut url = server.clone();
        url.set_path(database);
        Settings::from_iter([("DATABASE_URL", url)])
    };
    let (name, anywhere) =
        (format!("makegood_demo_{}", Uuid::new_v4().simple()), at("information_schema"));
    let created = local::execute(&anywhere, &format!("CREATE DATABASE {name}")).await;
    created.context("the demo cannot create a database of its own")?;

    let outcome = tokio::select! {
        outcome = tell(at(&name)) => outcome,
        () = stop => Err(anyhow!("interrupted")),
    };
    match &mut mysql {
        Some(mysql) => mysql.crash().await?,
        None => local::execute(&anywhere, &format!("DROP DATABASE {name}")).await?,
    }
    outcome
}

async fn tell(settings: Settings) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let local = Local::start(&settings, listener, Default::default()).await?;
    top_up::tell(&local).await?;
    println!();
    collection::tell(&local).await
}

/// A value without JSON's quotes.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
