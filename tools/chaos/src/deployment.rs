//! What the campaign runs against: a durable MySQL, the sandbox, a bus and the function binaries.

use std::time::Duration;

use anyhow::{Context, Result};
use makegood_host::{Durability, Function, MySql, built_binary, proxy::Proxy};
use makegood_sandbox::Sandbox;
use makegood_shared::db::schema;
use serde_json::Value;
use sqlx::{Executor, MySqlPool, mysql::MySqlPoolOptions};
use tempfile::TempDir;
use tokio::{
    sync::{Mutex, mpsc},
    task::JoinSet,
};

use crate::bus::Bus;

const NAME: &str = "chaos";
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A switch that makes the database refuse every bonus.
const REFUSAL: &str = "CREATE TABLE refusal (is_on BOOL NOT NULL);
    INSERT INTO refusal VALUES (FALSE);
    CREATE TRIGGER refuse_bonus BEFORE INSERT ON ledger_entry FOR EACH ROW
      IF NEW.kind = 'BONUS' AND (SELECT is_on FROM refusal) THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'bonuses are refused';
      END IF";

pub struct Deployment {
    pub verify: Node,
    pub admin: Node,
    pub scheduled: Scheduled,
    /// Second copies, which take over from a frozen one.
    pub standby: Scheduled,
    pub sandbox: Sandbox,
    pub bus: Bus,
    pub mysql: Mutex<MySql>,
    /// As root, past the proxies.
    pub db: MySqlPool,
    _servers: [JoinSet<()>; 2],
    _folder: TempDir,
}

pub struct Scheduled {
    pub worker: Node,
    pub sweeper: Node,
    pub collector: Node,
}

/// A function with a proxy of its own, so that a fault can wait for one of its statements.
pub struct Node {
    pub name: &'static str,
    pub function: Function,
    pub proxy: Proxy,
}

impl Deployment {
    /// Also returns the `RunRequested` events that the bus lets through.
    pub async fn start() -> Result<(Self, mpsc::UnboundedReceiver<Value>)> {
        let binary = std::env::current_exe()?;
        let folder = tempfile::tempdir_in(binary.parent().context("a binary is in a folder")?)?;
        let options = ["--innodb-buffer-pool-size=512M"];
        let mysql = MySql::start(folder.path(), Durability::Full, &options).await?;
        let db = MySqlPoolOptions::new().connect(&mysql.database(NAME).await?).await?;
        let mut conn = db.acquire().await?;
        schema::migrate(&mut conn).await?;
        schema::grant_application_user(&mut conn, NAME, NAME).await?;
        conn.execute(REFUSAL).await?;

        let (sandbox, sandbox_server) = Sandbox::start().await?;
        let (bus, requested_runs, bus_server) = Bus::start().await?;
        let node = async |name| {
            let proxy = Proxy::start(mysql.port()).await?;
            let port = proxy.port();
            let own = [
                (
                    "DATABASE_URL",
                    format!("mysql://{NAME}:{NAME}@127.0.0.1:{port}/{NAME}?ssl-mode=disabled"),
                ),
                ("AWS_ENDPOINT_URL", bus.origin.clone()),
                ("EVENT_BUS_NAME", NAME.into()),
                ("COLLECTION_RETRY_PAUSE_MS", "0".into()),
            ];
            let mut settings = sandbox.settings();
            settings.extend(own.map(|(name, value)| (name.into(), value)));
            let function = Function::new(built_binary(name)?, settings, TIME_LIMIT);
            anyhow::Ok(Node { name, function, proxy })
        };
        let scheduled = async || {
            anyhow::Ok(Scheduled {
                worker: node("bonus-worker").await?,
                sweeper: node("sweeper").await?,
                collector: node("collector").await?,
            })
        };
        let deployment = Self {
            verify: node("verify").await?,
            admin: node("admin").await?,
            scheduled: scheduled().await?,
            standby: scheduled().await?,
            sandbox,
            bus,
            mysql: Mutex::new(mysql),
            db,
            _servers: [sandbox_server, bus_server],
            _folder: folder,
        };
        Ok((deployment, requested_runs))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        let scheduled = [&self.scheduled, &self.standby].into_iter();
        let scheduled = scheduled.flat_map(|it| [&it.worker, &it.sweeper, &it.collector]);
        [&self.verify, &self.admin].into_iter().chain(scheduled)
    }

    pub async fn refuse_bonuses(&self, refuse: bool) -> Result<()> {
        sqlx::query("UPDATE refusal SET is_on = ?").bind(refuse).execute(&self.db).await?;
        Ok(())
    }
}
