//! What the campaign runs against: a durable MySQL, the sandbox, a bus and the function binaries.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use makegood_host::{Durability, Function, MySql, built_binary, proxy::Proxy};
use makegood_sandbox::{
    Sandbox,
    payments::{Provider, Sale},
};
use serde_json::{Value, json};
use sqlx::{Executor, MySqlPool, mysql::MySqlPoolOptions};
use tempfile::TempDir;
use tokio::{
    sync::{Mutex, mpsc},
    task::JoinSet,
};

use crate::{
    bus::Bus,
    fleet::Fleet,
    own_gateway::{self, OwnGateway},
    rollout::{Plan, Version},
};

/// The database, the bus, the release's database user, and both users' password.
pub const NAME: &str = "chaos";
const CHECKOUT_USER: &str = "chaos_fn";
const USER_SECRET: &str = "arn:aws:secretsmanager:us-east-1:123456789012:secret:chaos";
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub const QUOTA_SPENT: u16 = 402;
/// The most entries that the vessels' source lists, once the checkout serves.
pub const LIST_CAP: usize = 20;

/// A switch that makes the database refuse every bonus.
const REFUSAL: &str = "CREATE TABLE refusal (is_on BOOL NOT NULL);
    INSERT INTO refusal VALUES (FALSE);
    CREATE TRIGGER refuse_bonus BEFORE INSERT ON ledger_entry FOR EACH ROW
      IF NEW.kind = 'BONUS' AND (SELECT is_on FROM refusal) THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'bonuses are refused';
      END IF";

/// Notes which ledger entries the release's database user wrote.
const RELEASE_ENTRIES: &str = "CREATE TABLE release_entry (entry_id BIGINT PRIMARY KEY);
    CREATE TRIGGER note_release_entry AFTER INSERT ON ledger_entry FOR EACH ROW
      IF USER() LIKE 'chaos@%' THEN INSERT INTO release_entry VALUES (NEW.id); END IF";

pub struct Deployment {
    pub verify: Node,
    pub admin: Node,
    /// A second admin function, which only makes grant batches.
    pub granting: Node,
    pub scheduled: Scheduled,
    /// Second copies, which take over from a frozen one.
    pub standby: Scheduled,
    migrate: Node,
    pub sandbox: Sandbox,
    own_gateway: Arc<OwnGateway>,
    pub ships: Fleet,
    pub vessels: Fleet,
    pub bus: Bus,
    pub mysql: Mutex<MySql>,
    /// As root, past the proxies.
    pub db: MySqlPool,
    _servers: [JoinSet<()>; 3],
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
    /// By [`Version`].
    pub functions: [Function; 2],
    pub proxy: Proxy,
}

impl Deployment {
    /// `release` holds the release's binaries. Also returns the `RunRequested` events that the bus
    /// lets through.
    pub async fn start(
        plan: Plan,
        release: &Path,
    ) -> Result<(Self, mpsc::UnboundedReceiver<Value>)> {
        ensure!(
            plan == Plan::Checkout || release.join("verify/bootstrap").is_file(),
            "no release is built in {}; tools/build_release.sh builds one",
            release.display()
        );
        let binary = std::env::current_exe()?;
        let folder = tempfile::tempdir_in(binary.parent().context("a binary is in a folder")?)?;
        let options = ["--innodb-buffer-pool-size=512M"];
        let mysql = MySql::start(folder.path(), Durability::Full, &options).await?;
        let db = MySqlPoolOptions::new().connect(&mysql.database(NAME).await?).await?;

        let (sandbox, sandbox_server) = Sandbox::start().await?;
        let (registry, registry_server) = Sandbox::start().await?;
        let (bus, requested_runs, bus_server) = Bus::start().await?;
        // The release cannot read a definition that has a cap.
        let old_sources = define_vessels(folder.path().join("old-sources"), "")?;
        let sources = define_vessels(folder.path().join("sources"), &format!("cap = {LIST_CAP}"))?;
        let node = async |name| {
            let proxy = Proxy::start(mysql.port()).await?;
            let function = |binary, user, sources: &Path| {
                let login =
                    if name == "migrate" { "root".into() } else { format!("{user}:{NAME}") };
                let url =
                    format!("mysql://{login}@127.0.0.1:{}/{NAME}?ssl-mode=disabled", proxy.port());
                let own = [
                    ("DATABASE_URL", url),
                    ("APPLICATION_USER", CHECKOUT_USER.into()),
                    ("APPLICATION_USER_SECRET_ARN", USER_SECRET.into()),
                    ("AWS_ENDPOINT_URL", bus.origin.clone()),
                    ("EVENT_BUS_NAME", NAME.into()),
                    ("COLLECTION_RETRY_PAUSE_MS", "0".into()),
                    ("SOURCES_DIR", sources.display().to_string()),
                    ("VESSEL_API_BASE_URL", format!("{}/registry", registry.origin)),
                ];
                let mut settings = sandbox.settings();
                settings.extend(own.map(|(name, value)| (name.into(), value)));
                Function::new(binary, settings, TIME_LIMIT)
            };
            let functions = [
                function(release.join(name).join("bootstrap"), NAME, &old_sources),
                function(built_binary(name)?, CHECKOUT_USER, &sources),
            ];
            anyhow::Ok(Node { name, functions, proxy })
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
            granting: node("admin").await?,
            scheduled: scheduled().await?,
            standby: scheduled().await?,
            migrate: node("migrate").await?,
            ships: Fleet::of_ships(sandbox.ships.clone()),
            vessels: Fleet::of_vessels(registry.ships),
            sandbox,
            own_gateway: Arc::default(),
            bus,
            mysql: Mutex::new(mysql),
            db,
            _servers: [sandbox_server, registry_server, bus_server],
            _folder: folder,
        };
        let first = if plan == Plan::Checkout { Version::Checkout } else { Version::Release };
        deployment.migrate(first, json!({})).await?;
        deployment.db.execute(REFUSAL).await?;
        deployment.db.execute(RELEASE_ENTRIES).await?;
        Ok((deployment, requested_runs))
    }

    /// Runs that version's own `migrate`, which also looks after the functions' database user.
    pub async fn migrate(&self, version: Version, payload: Value) -> Result<()> {
        let migrated = self.migrate.functions[version as usize].invoke(&payload).await;
        self.migrate.proxy.take_statements();
        migrated.map(drop).map_err(|failure| anyhow!("the migrations failed: {failure:?}"))
    }

    /// By a charge's `gateway`.
    pub fn provider(&self, gateway: &str) -> Arc<dyn Provider> {
        match gateway {
            own_gateway::GATEWAY => self.own_gateway.clone(),
            _ => self.sandbox.payments.provider(gateway),
        }
    }

    /// Every provider's sales, by their ids.
    pub fn sales(&self) -> HashMap<String, Sale> {
        let sales = self.sandbox.payments.all().into_iter().flat_map(|provider| provider.sales());
        sales.chain(self.own_gateway.sales()).map(|sale| (sale.id.clone(), sale)).collect()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        let scheduled = [&self.scheduled, &self.standby].into_iter();
        let scheduled = scheduled.flat_map(|it| [&it.worker, &it.sweeper, &it.collector]);
        [&self.verify, &self.admin, &self.granting].into_iter().chain(scheduled)
    }

    pub fn fleets(&self) -> [&Fleet; 2] {
        [&self.ships, &self.vessels]
    }

    pub async fn refuse_bonuses(&self, refuse: bool) -> Result<()> {
        sqlx::query("UPDATE refusal SET is_on = ?").bind(refuse).execute(&self.db).await?;
        Ok(())
    }
}

/// Writes the vessels' definition into a new folder, with one more line in its `[list]`.
fn define_vessels(folder: PathBuf, list_line: &str) -> Result<PathBuf> {
    let definition =
        include_str!("vessels.toml").replace("[list]", &format!("[list]\n{list_line}"));
    let replies = format!(
        "[replies]\ngone = [{{ status = 404 }}]\nquota_spent = [{{ status = {QUOTA_SPENT} }}]"
    );
    fs::create_dir(&folder)?;
    fs::write(folder.join("vessels.toml"), definition + &replies)?;
    Ok(folder)
}
