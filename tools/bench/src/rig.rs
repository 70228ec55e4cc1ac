//! What every measure shares: one durable MySQL, the sandbox, and the function binaries.

use std::{cell::Cell, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use makegood_host::{
    Durability, Function, MySql, built_binary,
    gateway::{Reply, Request},
    proxy::Proxy,
};
use makegood_sandbox::Sandbox;
use serde_json::Value;
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::{database::Database, tls};

/// The longest time limit that Lambda allows.
pub const TIME_LIMIT: Duration = Duration::from_secs(900);

/// The buffer pool holds the largest database, so that no figure depends on reads from disk.
const MYSQL_OPTIONS: [&str; 2] = ["--innodb-buffer-pool-size=3G", "--innodb-redo-log-capacity=1G"];

pub struct Rig {
    pub sandbox: Sandbox,
    /// The file with the authority that signed MySQL's certificate.
    pub authority: PathBuf,
    pub mysql: MySql,
    shrink: u32,
    databases: Cell<u32>,
    _sandbox_server: JoinSet<()>,
    _folder: TempDir,
}

impl Rig {
    pub async fn start(shrink: u32) -> Result<Self> {
        // Keep the data beside the binaries. The temporary folder may be in memory, where a commit
        // would cost nothing.
        let binary = std::env::current_exe()?;
        let folder = tempfile::tempdir_in(binary.parent().context("a binary is in a folder")?)?;
        let tls::Certificates { authority, mysqld_options } = tls::issue(folder.path())?;
        let options = [MYSQL_OPTIONS, mysqld_options.each_ref().map(String::as_str)].concat();
        let mysql = MySql::start(folder.path(), Durability::Full, &options).await?;
        let (sandbox, server) = Sandbox::start().await?;
        Ok(Self {
            sandbox,
            authority,
            mysql,
            shrink,
            databases: Cell::new(0),
            _sandbox_server: server,
            _folder: folder,
        })
    }

    /// Waits for MySQL to die, so that its folder can be removed.
    pub async fn stop(mut self) -> Result<()> {
        self.mysql.crash().await
    }

    pub async fn describe(&self) -> Result<String> {
        let settings =
            "SELECT CONCAT('MySQL ', @@version, ', log_bin=', @@log_bin, ', sync_binlog=',
            @@sync_binlog, ', innodb_flush_log_at_trx_commit=', @@innodb_flush_log_at_trx_commit)";
        let mysql = self.empty_database().await?.value(settings).await?.unwrap_or_default();
        let processors = std::fs::read_to_string("/proc/cpuinfo")?;
        let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
        let cores = std::thread::available_parallelism()?;
        Ok(format!("{cores} cores of {}; {mysql}", model.unwrap_or(std::env::consts::ARCH)))
    }

    /// Divides a size by `--shrink`.
    pub fn sized(&self, full: usize) -> usize {
        full.div_ceil(self.shrink as usize)
    }

    pub async fn empty_database(&self) -> Result<Database> {
        self.databases.update(|count| count + 1);
        Database::empty(&self.mysql, format!("bench{}", self.databases.get())).await
    }

    /// Creates a migrated database, with `cans_100` on sale and a promotion that adds 10%.
    pub async fn database(&self) -> Result<Database> {
        let database = self.empty_database().await?;
        database.migrate().await?;
        database.execute(include_str!("seed/shop.sql")).await?;
        Ok(database)
    }

    pub fn function(&self, name: &str, database: &Database) -> Result<Function> {
        self.function_with(name, database, Vec::new())
    }

    pub fn function_with(
        &self,
        name: &str,
        database: &Database,
        more: Vec<(String, String)>,
    ) -> Result<Function> {
        let settings = [self.settings(database.url()), more].concat();
        Ok(Function::new(built_binary(name)?, settings, TIME_LIMIT))
    }

    /// Counts the SQL statements of one request to a warm function. `request` is called with 0 for
    /// the request that warms the function up, and with 1 for the one that is counted.
    pub async fn statements(
        &self,
        name: &str,
        database: &Database,
        request: impl AsyncFn(&Function, usize) -> Result<Request>,
    ) -> Result<f64> {
        let proxy = Proxy::start(self.mysql.port()).await?;
        let url = vec![("DATABASE_URL".into(), database.url_through(proxy.port()))];
        let function = self.function_with(name, database, url)?;
        send(&function, &request(&function, 0).await?).await?;
        let counted = request(&function, 1).await?;
        proxy.take_statements();
        send(&function, &counted).await?;
        let count = proxy.take_statements().len();
        ensure!(count > 0, "the proxy saw no statement");
        Ok(count as f64)
    }

    pub fn settings(&self, database_url: String) -> Vec<(String, String)> {
        let mut settings = self.sandbox.settings();
        settings.push(("DATABASE_URL".into(), database_url));
        // A measure starts all of a round's charges before it verifies any.
        settings.push(("MAX_UNPAID_CHARGES_PER_DAY".into(), "1000000".into()));
        // The sandbox refuses calls meant for AWS. A measure that makes any uses `aws::StandIn`.
        settings.push(("AWS_ENDPOINT_URL".into(), self.sandbox.origin.clone()));
        settings
    }
}

pub async fn invoke(function: &Function, payload: &Value) -> Result<Value> {
    function.invoke(payload).await.map_err(|why| {
        let log = function.log();
        anyhow!("an invocation failed: {why:?}\n{}", log[log.len().saturating_sub(5)..].join("\n"))
    })
}

/// Anything but a success is an error.
pub async fn send(function: &Function, request: &Request) -> Result<Reply> {
    let event = request.event();
    let reply = Reply::from(invoke(function, &event).await?);
    let (path, status) = (&event["rawPath"], reply.status);
    ensure!(matches!(status, 200 | 201), "{path} answered {status}: {:.300}", reply.text);
    Ok(reply)
}

pub fn peak_memory_mb(function: &Function) -> Result<f64> {
    Ok(function.peak_memory_kb().context("/proc shows no peak memory")? as f64 / 1024.0)
}
