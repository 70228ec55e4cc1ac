//! The MySQL server's version and settings. Reading them needs no special rights.

use super::{Conn, Db};
use crate::Result;

pub struct Server {
    pub version: String,
    pub is_read_only: bool,
    pub requires_tls: bool,
    /// This connection's TLS cipher. Empty without TLS.
    pub cipher: String,
    pub connections: i64,
    pub max_connections: i64,
}

pub async fn describe(db: &Db) -> Result<Server> {
    db.read(async |conn| select(conn).await).await
}

async fn select(conn: &mut Conn) -> Result<Server> {
    let query = "SELECT VERSION(), CAST(@@read_only AS SIGNED),
        CAST(@@require_secure_transport AS SIGNED), CAST(@@max_connections AS SIGNED)";
    let (version, is_read_only, requires_tls, max_connections) =
        sqlx::query_as(query).fetch_one(&mut *conn).await?;
    let query = "SHOW SESSION STATUS LIKE 'Ssl_cipher'";
    let (_, cipher): (String, String) = sqlx::query_as(query).fetch_one(&mut *conn).await?;
    let query = "SHOW GLOBAL STATUS LIKE 'Threads_connected'";
    let (_, connections): (String, String) = sqlx::query_as(query).fetch_one(conn).await?;
    let connections = connections.parse().map_err(crate::Error::internal)?;
    Ok(Server { version, is_read_only, requires_tls, cipher, connections, max_connections })
}
