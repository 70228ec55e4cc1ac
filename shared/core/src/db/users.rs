//! Grants rights to this release's database user, and locks out earlier releases.
//!
//! A function checks the schema each time it connects, so closing its connections is enough to stop
//! it. Two old releases, commits 607d541 and d9b5737, have no such check, so their database account
//! is locked instead. That account is the `username` in the secret at
//! `APPLICATION_USER_SECRET_ARN`. Later releases sign in under the name in `APPLICATION_USER`.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use sqlx::{AssertSqlSafe, Connection, Executor};
use uuid::Uuid;

use super::{Conn, Login, schema};
use crate::{Error, Kind, Result, Settings, aws};

pub const SECRET: &str = "APPLICATION_USER_SECRET_ARN";
const NAME: &str = "APPLICATION_USER";
const UNKNOWN_THREAD: u16 = 1094;

pub(super) struct Users {
    login: Login,
    name: String,
    password: SecretString,
    retired_name: Option<String>,
}

/// Takes the settings of the `migrate` function, and returns a copy whose database credentials are
/// those of the application's user. `None` if no such user is configured.
pub fn application_settings(settings: &Settings) -> Option<Settings> {
    let name = settings.optional(NAME).unwrap_or_default();
    Some(settings.with([("DATABASE_URL", settings.optional(SECRET)?), ("DATABASE_USER", name)]))
}

impl Users {
    pub async fn from_settings(settings: &Settings) -> Result<Option<Self>> {
        let Some(arn) = settings.optional(SECRET) else { return Ok(None) };
        let secret = aws::database_user(SECRET, arn).await?;
        let name = settings.optional(NAME).unwrap_or(&secret.name).to_owned();
        Ok(Some(Self {
            login: Login::from_settings(settings)?,
            retired_name: Some(secret.name).filter(|it| *it != name),
            name,
            password: secret.password,
        }))
    }

    /// Gives the functions' user its password and rights, and proves that it can sign in.
    pub async fn grant_and_sign_in(&self, conn: &mut Conn) -> Result<()> {
        let password = self.password.expose_secret();
        schema::grant_application_user(conn, &self.name, password).await?;
        let own = self.login.connect_as(&self.name, password).await.map_err(|why| {
            let detail = format!("the functions' database user {} cannot sign in", self.name);
            Error::untranslated((Kind::Unavailable, "migration_failed"), detail).caused_by(why)
        })?;
        Ok(own.close().await?)
    }

    /// Locks the database account of the old releases that do not check the schema, and ends its
    /// connections. Does nothing if this release signs in under the same name.
    pub async fn lock_retired(&self, conn: &mut Conn) -> Result<()> {
        let Some(name) = &self.retired_name else { return Ok(()) };
        let user = self.revoke_and_disconnect(conn, name, &Uuid::new_v4().to_string()).await?;
        // Lock the account too. If an old release's `migrate` ran again, it would restore this
        // user's password and rights, but it would not unlock the account.
        execute(conn, format!("ALTER USER {user} ACCOUNT LOCK")).await
    }

    /// Revokes the functions' rights and ends their connections, so that none can write during a
    /// cutover (a migration that breaks the old release). Revoking also clears the rights on any
    /// table that the cutover drops. MySQL would otherwise keep them after the table is gone.
    pub async fn shut_out(&self, conn: &mut Conn) -> Result<()> {
        self.lock_retired(conn).await?;
        let password = self.password.expose_secret();
        let user = self.revoke_and_disconnect(conn, &self.name, password).await?;
        // Let the functions still read the list of migrations, so that their 503 can say that the
        // schema is the reason.
        execute(conn, format!("GRANT SELECT ON _sqlx_migrations TO {user}")).await
    }

    /// Revokes a user's rights, and ends its connections. Returns the user's name, quoted for SQL.
    async fn revoke_and_disconnect(
        &self,
        conn: &mut Conn,
        name: &str,
        password: &str,
    ) -> Result<String> {
        let user = schema::set_password(conn, name, password).await?;
        let revoke = format!(
            "REVOKE ALL PRIVILEGES, GRANT OPTION FROM {user}; ALTER USER {user} ACCOUNT UNLOCK"
        );
        execute(conn, revoke).await?;
        // On RDS, the master user may not be allowed to kill another user's connections. Any user
        // can kill its own, so sign in as that user.
        let mut own = self.login.connect_as(name, password).await?;
        let open = other_connections(&mut own).await?;
        for id in &open {
            match execute(&mut own, format!("KILL {id}")).await {
                Err(error) if error.mysql_number() != Some(UNKNOWN_THREAD) => return Err(error),
                _ => {}
            }
        }
        // Wait until the killed connections are gone, and so have committed or rolled back.
        while other_connections(&mut own).await?.iter().any(|id| open.contains(id)) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        own.close().await?;
        Ok(user)
    }
}

async fn other_connections(conn: &mut Conn) -> Result<Vec<u64>> {
    let query = "SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID()";
    Ok(sqlx::query_scalar(query).fetch_all(conn).await?)
}

async fn execute(conn: &mut Conn, script: String) -> Result<()> {
    conn.execute(sqlx::raw_sql(AssertSqlSafe(script))).await.map(drop).map_err(Error::from)
}
