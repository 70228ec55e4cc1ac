//! One database on the benchmark's MySQL.

use anyhow::{Context, Result, ensure};
use makegood_core::db::schema;
use makegood_host::MySql;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, Row};
use tokio::sync::Mutex;

pub const PASSWORD: &str = "bench-password";

pub struct Database {
    pub name: String,
    pub root_url: String,
    port: u16,
    root: Mutex<MySqlConnection>,
}

impl Database {
    pub async fn empty(mysql: &MySql, name: String) -> Result<Self> {
        let root_url = mysql.database(&name).await?;
        let root = Mutex::new(MySqlConnection::connect(&root_url).await?);
        Ok(Self { name, root_url, port: mysql.port(), root })
    }

    /// Adds Makegood's tables, and the application's user, who is named like the database.
    pub async fn migrate(&self) -> Result<()> {
        let mut root = self.root.lock().await;
        schema::migrate(&mut root).await?;
        Ok(schema::grant_application_user(&mut root, &self.name, PASSWORD).await?)
    }

    /// Adds the application's user to a database that another release's migrations created.
    pub async fn admit_application(&self) -> Result<()> {
        let name = &self.name;
        let user = format!("CREATE USER {name} IDENTIFIED BY '{PASSWORD}'");
        self.execute(&format!("{user}; GRANT ALL ON {name}.* TO {name}")).await
    }

    /// The application user's URL.
    pub fn url(&self) -> String {
        self.url_through(self.port)
    }

    /// The application user's URL, through a proxy at this port.
    pub fn url_through(&self, port: u16) -> String {
        let name = &self.name;
        format!("mysql://{name}:{PASSWORD}@127.0.0.1:{port}/{name}?ssl-mode=disabled")
    }

    pub async fn execute(&self, sql: &str) -> Result<()> {
        self.root.lock().await.execute(AssertSqlSafe(sql)).await?;
        Ok(())
    }

    /// The first column of the first row, if there is a row.
    pub async fn value(&self, sql: &str) -> Result<Option<String>> {
        let row = self.root.lock().await.fetch_optional(sqlx::raw_sql(AssertSqlSafe(sql))).await?;
        Ok(row.map(|row| row.try_get_unchecked(0)).transpose()?)
    }

    /// Counts rows. `from` is a table, with an optional `WHERE` clause.
    pub async fn count(&self, from: &str) -> Result<usize> {
        let count = self.value(&format!("SELECT COUNT(*) FROM {from}")).await?;
        Ok(count.context("a count has a row")?.parse()?)
    }

    pub async fn expect_count(&self, from: &str, expected: usize) -> Result<()> {
        let found = self.count(from).await?;
        ensure!(found == expected, "expected {expected} rows of {from}, and found {found}");
        Ok(())
    }

    /// Requires this many bonuses in the ledger, and balances that agree with it.
    pub async fn expect_bonuses(&self, expected: usize) -> Result<()> {
        self.expect_count("ledger_entry WHERE kind = 'BONUS'", expected).await?;
        let wrong = "member WHERE (paid_cans, bonus_cans) <> (
            SELECT IFNULL(SUM(paid_change), 0), IFNULL(SUM(bonus_change), 0)
            FROM ledger_entry WHERE member_id = member.id)";
        self.expect_count(wrong, 0).await
    }
}
