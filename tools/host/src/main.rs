//! `with-services COMMAND…` runs a command beside a throwaway MySQL and moto, both on loopback.
//!
//! The command gets `TEST_MYSQL_URL` (root, no database), `SCHEMA_DATABASE_URL` (a database with
//! `migrations/` applied, for checking queries) and `AWS_ENDPOINT_URL`.

use std::{
    path::Path,
    process::{ExitCode, Stdio},
};

use anyhow::{Context, Result};
use makegood_host::{Durability, LOCAL_AWS, MySql, free_port, wait_for};
use sqlx::{Connection, MySqlConnection, migrate::Migrator};
use tokio::{net::TcpStream, process::Command};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    tokio::select! {
        exit = run() => exit,
        // Dropping `run` kills what it started and removes the data.
        _ = tokio::signal::ctrl_c() => Ok(ExitCode::FAILURE),
    }
}

async fn run() -> Result<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let program = arguments.next().context("usage: with-services COMMAND [ARGUMENT…]")?;

    let moto_port = free_port()?;
    let _moto = Command::new("moto_server")
        .args(["--host", "127.0.0.1", "--port", &moto_port.to_string()])
        .envs(LOCAL_AWS)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .context("cannot run moto_server; `make tools` installs it")?;

    let folder = tempfile::tempdir()?;
    let options = ["--innodb-buffer-pool-size=1G"];
    let mut mysql = MySql::start(folder.path(), Durability::None, &options).await?;
    let schema_url = mysql.database("schema").await?;
    let migrator = Migrator::new(Path::new("migrations")).await?;
    migrator.run(&mut MySqlConnection::connect(&schema_url).await?).await?;
    wait_for("moto to start", async || TcpStream::connect(("127.0.0.1", moto_port)).await.ok())
        .await?;

    let status = Command::new(program)
        .args(arguments)
        .envs(LOCAL_AWS)
        .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{moto_port}"))
        .env("TEST_MYSQL_URL", mysql.url())
        .env("SCHEMA_DATABASE_URL", schema_url)
        .kill_on_drop(true)
        .status()
        .await?;
    mysql.crash().await?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
