//! The tables, and the rights that the application's database user has on each.

use sqlx::{AssertSqlSafe, Executor};

use super::{
    Conn,
    upgrade::{self, Step},
};
use crate::Result;

/// Tables in which the application may insert rows, but not update or delete them.
const APPEND_ONLY: &[&str] = &[
    "admin_action",
    "charge_event_job_failure",
    "charge_event_version",
    "gift",
    "ledger_entry",
    "member_import",
    "partial_reversal",
    "payee_booking",
    "payment_refund",
    "product_version",
    "report_day",
    "store_amount",
    "wallet_lot_move",
];

/// Name prefixes of the tables in which the application may delete rows. None holds money records.
const PRUNABLE: [&str; 4] = ["batch_", "charge_event_audience_member", "outbound_event", "task"];

/// Applies every missing migration, and returns their versions. It does not disconnect the Lambda
/// functions first, so for a database that they are using, call [`upgrade::run`] instead.
pub async fn migrate(conn: &mut Conn) -> Result<Vec<i64>> {
    Ok(upgrade::migrate(conn, Step::Finish, None).await?.applied)
}

pub(crate) async fn tables(conn: &mut Conn) -> Result<Vec<String>> {
    let query = "SELECT CAST(table_name AS CHAR) FROM information_schema.tables
                 WHERE table_schema = DATABASE()";
    Ok(sqlx::query_scalar(query).fetch_all(conn).await?)
}

/// Creates or updates the application's database user. That user can run Makegood, but cannot
/// change the schema, or edit append-only tables such as the ledger.
pub async fn grant_application_user(conn: &mut Conn, name: &str, password: &str) -> Result<()> {
    let user = set_password(conn, name, password).await?;
    let grants = tables(conn).await?.into_iter().map(|table| {
        format!("GRANT {} ON `{}` TO {user};", rights_on(&table), table.replace('`', "``"))
    });
    conn.execute(sqlx::raw_sql(AssertSqlSafe(String::from_iter(grants)))).await?;
    Ok(())
}

/// Sets the user's password, creating the user if necessary. Returns the name, quoted for SQL.
pub(super) async fn set_password(conn: &mut Conn, name: &str, password: &str) -> Result<String> {
    // `CREATE USER` and `ALTER USER` take no `?` parameters, so ask the server to quote the values,
    // which are then safe to put in the statement's text.
    let (name, password): (String, String) = sqlx::query_as("SELECT QUOTE(?), QUOTE(?)")
        .bind(name)
        .bind(password)
        .fetch_one(&mut *conn)
        .await?;
    let script = format!(
        "CREATE USER IF NOT EXISTS {name} IDENTIFIED BY {password};
         ALTER USER {name} IDENTIFIED BY {password};"
    );
    conn.execute(sqlx::raw_sql(AssertSqlSafe(script))).await?;
    Ok(name)
}

pub(super) fn rights_on(table: &str) -> &'static str {
    if table == "_sqlx_migrations" {
        "SELECT"
    } else if APPEND_ONLY.contains(&table) {
        "SELECT, INSERT"
    } else if PRUNABLE.iter().any(|start| table.starts_with(start)) {
        "SELECT, INSERT, UPDATE, DELETE"
    } else {
        "SELECT, INSERT, UPDATE"
    }
}
