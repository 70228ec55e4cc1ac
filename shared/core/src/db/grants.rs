//! Compares the rights that the application's database user has with those that it should have.

use std::collections::BTreeSet;

use super::{Conn, schema};
use crate::Result;

/// The rights that the user lacks, and those that it should not have, each like `SELECT ON member`.
pub struct Difference {
    pub lacking: Vec<String>,
    pub extra: Vec<String>,
}

/// Compares the user's rights with those that it should have on `tables`. `conn` must be signed in
/// as the application's user, so that `information_schema` lists only that user's rights.
pub async fn compare(conn: &mut Conn, tables: &[String]) -> Result<Difference> {
    let query = "SELECT CAST(CONCAT(privilege_type, ' ON ', table_name) AS CHAR)
          FROM information_schema.table_privileges WHERE table_schema = DATABASE()
        UNION SELECT CAST(CONCAT(privilege_type, ' ON ', table_schema, '.*') AS CHAR)
          FROM information_schema.schema_privileges
        UNION SELECT CAST(CONCAT(privilege_type, ' ON *.*') AS CHAR)
          FROM information_schema.user_privileges WHERE privilege_type <> 'USAGE'";
    let held = BTreeSet::<String>::from_iter(sqlx::query_scalar(query).fetch_all(conn).await?);
    let due = BTreeSet::from_iter(tables.iter().flat_map(|table| {
        schema::rights_on(table).split(", ").map(move |right| format!("{right} ON {table}"))
    }));
    Ok(Difference { lacking: Vec::from_iter(&due - &held), extra: Vec::from_iter(&held - &due) })
}
