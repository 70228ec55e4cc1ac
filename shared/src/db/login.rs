//! Where the database is and how to sign in. Off loopback, its certificate and name are verified.

use std::time::Duration;

use sqlx::{
    ConnectOptions,
    mysql::{MySqlConnectOptions, MySqlSslMode},
};
use tokio::time::timeout;

use super::Conn;
use crate::{Error, Result, Settings, http, settings::bad_setting};

const CONNECT_LIMIT: Duration = Duration::from_secs(3);

pub struct Login {
    options: MySqlConnectOptions,
}

impl Login {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        let name = "DATABASE_URL";
        let url = settings.required(name)?;
        let options = url
            .parse::<MySqlConnectOptions>()
            .ok()
            .filter(|options| url.starts_with("mysql://") && options.get_database().is_some());
        let mut options = options
            .ok_or_else(|| bad_setting(name, "is not like mysql://user:password@host/database"))?
            .disable_statement_logging()
            .statement_cache_capacity(256);
        if options.get_socket().is_none() && !http::is_loopback(options.get_host()) {
            options = options.ssl_mode(MySqlSslMode::VerifyIdentity);
        }
        Ok(Self { options })
    }

    pub async fn connect(&self) -> Result<Conn> {
        let unreachable =
            || Error::unavailable("database_unavailable", "the database cannot be reached");
        let connected = timeout(CONNECT_LIMIT, self.options.connect()).await;
        connected
            .map_err(|why| unreachable().caused_by(why))?
            .map_err(|why| unreachable().caused_by(why))
    }
}
