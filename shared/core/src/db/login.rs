//! The database's address and credentials. Unless the host is loopback, its TLS certificate and
//! name are verified.
//!
//! A password from Secrets Manager is cached. If MySQL refuses it, the secret is read again.

use std::time::Duration;

use secrecy::ExposeSecret;
use sqlx::{
    ConnectOptions, Executor,
    mysql::{MySqlConnectOptions, MySqlSslMode},
};
use tokio::{sync::Mutex, time::timeout};

use super::{Conn, keepalive};
use crate::{Result, Settings, aws, errors, http, settings::bad_setting};

const URL: &str = "DATABASE_URL";
const CONNECT_LIMIT: Duration = Duration::from_secs(3);
const ACCESS_DENIED: u16 = 1045;

/// Turns on strict mode. Without it, RDS would silently truncate a value that is too long.
const SQL_MODE: &str = "SET SESSION sql_mode = 'TRADITIONAL,ONLY_FULL_GROUP_BY'";

pub struct Login {
    options: MySqlConnectOptions,
    secret: Option<Secret>,
    keeps_alive: bool,
}

struct Secret {
    arn: String,
    /// Overrides the secret's `username`.
    user: Option<String>,
    /// The connection options, cached with the credentials that were last read from the secret.
    known: Mutex<Option<MySqlConnectOptions>>,
}

impl Login {
    /// Reads the settings but not the secret, so a function starts while Secrets Manager is down.
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        let url = settings.required(URL)?;
        let (options, secret) = match url.starts_with("arn:") {
            true => {
                let user = settings.optional("DATABASE_USER").map(String::from);
                (
                    address(settings)?,
                    Some(Secret { arn: url.into(), user, known: Mutex::default() }),
                )
            }
            false => (parse(url)?, None),
        };
        let options = options.disable_statement_logging().statement_cache_capacity(256);
        Ok(Self { options: secure(options, settings)?, secret, keeps_alive: false })
    }

    /// Turns on TCP keepalive, for statements that take minutes, such as migrations.
    pub fn kept_alive(self) -> Self {
        Self { keeps_alive: self.options.get_socket().is_none(), ..self }
    }

    pub async fn connect(&self) -> Result<Conn> {
        let Some(secret) = &self.secret else {
            return connect(&self.options, self.keeps_alive).await;
        };
        let known = secret.known.lock().await.clone();
        if let Some(options) = known {
            match connect(&options, self.keeps_alive).await {
                Err(error) if error.mysql_number() == Some(ACCESS_DENIED) => {
                    tracing::warn!(
                        "the database refused the password, so its secret is read again"
                    );
                }
                outcome => return outcome,
            }
        }
        let user = aws::database_user(URL, &secret.arn).await?;
        let name = secret.user.as_ref().unwrap_or(&user.name);
        let options = self.options.clone().username(name).password(user.password.expose_secret());
        *secret.known.lock().await = Some(options.clone());
        connect(&options, self.keeps_alive).await
    }

    /// Connects to the same server as another user, who does not need any right on the database.
    pub(super) async fn connect_as(&self, name: &str, password: &str) -> Result<Conn> {
        let options = self.options.clone().username(name).password(password);
        connect(&options.database("information_schema"), self.keeps_alive).await
    }
}

fn parse(url: &str) -> Result<MySqlConnectOptions> {
    let options = url.parse::<MySqlConnectOptions>().ok();
    let shape = "is neither like mysql://user:password@host/database nor a secret's ARN";
    options
        .filter(|options| url.starts_with("mysql://") && options.get_database().is_some())
        .ok_or_else(|| bad_setting(URL, shape))
}

/// Reads the address from settings, because a secret that RDS manages holds only a user and a
/// password.
fn address(settings: &Settings) -> Result<MySqlConnectOptions> {
    Ok(MySqlConnectOptions::new()
        .host(settings.required("DATABASE_HOST")?)
        .port(settings.parsed("DATABASE_PORT")?.unwrap_or(3306))
        .database(settings.required("DATABASE_NAME")?))
}

/// Turns on TLS verification, unless the server is local and `DATABASE_CA_FILE` is unset. The
/// public certificate authorities are trusted, and so are those in that file.
fn secure(options: MySqlConnectOptions, settings: &Settings) -> Result<MySqlConnectOptions> {
    let name = "DATABASE_CA_FILE";
    let is_local = options.get_socket().is_some() || http::is_loopback(options.get_host());
    let options = match settings.optional(name) {
        None if is_local => return Ok(options),
        None => options,
        Some(file) => options.ssl_ca_from_pem(
            std::fs::read(file)
                .map_err(|why| bad_setting(name, "cannot be read").caused_by(why))?,
        ),
    };
    Ok(options.ssl_mode(MySqlSslMode::VerifyIdentity))
}

async fn connect(options: &MySqlConnectOptions, keeps_alive: bool) -> Result<Conn> {
    // Box this future. Otherwise the types of the callers' futures nest past the compiler's depth
    // limit.
    let session = Box::pin(async {
        let mut conn = match keeps_alive {
            true => keepalive::connect(options).await?,
            false => options.connect().await?,
        };
        conn.execute(SQL_MODE).await.map(|_| conn)
    });
    timeout(CONNECT_LIMIT, session)
        .await
        .map_err(|why| errors::database_unreachable().caused_by(why))?
        .map_err(|why| errors::database_unreachable().caused_by(why))
}
