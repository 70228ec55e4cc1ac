//! A database of a test's own.

use makegood_core::db::schema;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, Row};
use tokio::sync::{Mutex, OnceCell};
use url::Url;
use uuid::Uuid;

const PASSWORD: &str = "test-password";

pub struct Database {
    pub name: String,
    server: Url,
    root: Mutex<MySqlConnection>,
}

impl Database {
    /// On the server that `make test` started, migrated, with the application's user.
    pub async fn new() -> Self {
        static MIGRATED: OnceCell<String> = OnceCell::const_new();
        let script = MIGRATED.get_or_init(Self::script_of_migrated).await;
        let database = Self::empty().await;
        database.execute(script).await;
        database.grant().await;
        database
    }

    /// Made by the migrations themselves, for tests of the schema.
    pub async fn migrated() -> Self {
        let database = Self::empty().await;
        schema::migrate(&mut *database.root.lock().await).await.unwrap();
        database.grant().await;
        database
    }

    /// Statements that copy a migrated database, which is much quicker than migrating each one.
    async fn script_of_migrated() -> String {
        let model = Self::migrated().await;
        let mut script = String::from("SET foreign_key_checks = 0;");
        for table in model.rows("SHOW TABLES").await {
            script += &model.row(&format!("SHOW CREATE TABLE {table}")).await[table.len()..];
            script += ";";
            if model.count(&table).await > 0 {
                script += &format!("INSERT INTO {table} SELECT * FROM {}.{table};", model.name);
            }
        }
        script + "SET foreign_key_checks = 1"
    }

    pub async fn empty() -> Self {
        let server = std::env::var("TEST_MYSQL_URL").expect("run the tests with `make test`");
        Self::empty_on(&server).await
    }

    pub async fn empty_on(server: &str) -> Self {
        let name = format!("t{}", &Uuid::new_v4().simple().to_string()[..16]);
        let mut root = MySqlConnection::connect(server).await.unwrap();
        root.execute(AssertSqlSafe(format!("CREATE DATABASE {name}; USE {name}"))).await.unwrap();
        Self { name, server: server.parse().unwrap(), root: Mutex::new(root) }
    }

    async fn grant(&self) {
        let mut root = self.root.lock().await;
        schema::grant_application_user(&mut root, &self.name, PASSWORD).await.unwrap();
    }

    pub fn port(&self) -> u16 {
        self.server.port().unwrap()
    }

    /// For the application's user, at `port`: the server's or a proxy's.
    pub fn url(&self, port: u16) -> String {
        let name = &self.name;
        format!("mysql://{name}:{PASSWORD}@127.0.0.1:{port}/{name}?ssl-mode=disabled")
    }

    pub fn root_url(&self) -> String {
        self.server.join(&format!("/{}?ssl-mode=disabled", self.name)).unwrap().into()
    }

    /// Runs statements as root, and returns how many rows they matched.
    pub async fn execute(&self, sql: &str) -> u64 {
        let done = self.root.lock().await.execute(AssertSqlSafe(sql)).await;
        done.unwrap_or_else(|error| panic!("{sql}: {error}")).rows_affected()
    }

    /// Each row as its values with a space between, and `NULL` for a null.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        let rows = self.root.lock().await.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql))).await;
        let text = |row: sqlx::mysql::MySqlRow| {
            let cell = |index| row.get_unchecked::<Option<&str>, _>(index).unwrap_or("NULL");
            Vec::from_iter((0..row.len()).map(cell)).join(" ")
        };
        rows.unwrap_or_else(|error| panic!("{sql}: {error}")).into_iter().map(text).collect()
    }

    pub async fn row(&self, sql: &str) -> String {
        let mut rows = self.rows(sql).await;
        assert_eq!(rows.len(), 1, "{sql}: {rows:?}");
        rows.remove(0)
    }

    /// How many rows have been read so far from the tables whose names match the pattern.
    pub async fn rows_read(&self, tables: &str) -> u64 {
        let sum = format!(
            "SELECT SUM(count_fetch) FROM performance_schema.table_io_waits_summary_by_table
             WHERE object_type = 'TABLE' AND object_schema = DATABASE()
               AND object_name RLIKE '{tables}'"
        );
        self.row(&sum).await.parse().unwrap()
    }

    /// `from` is a table, with a `WHERE` clause if need be.
    pub async fn count(&self, from: &str) -> u64 {
        self.row(&format!("SELECT COUNT(*) FROM {from}")).await.parse().unwrap()
    }
}
