//! The AWS SDK's configuration, loaded on first use so that most cold starts never pay for it.

mod transport;

use std::time::Duration;

use aws_config::{
    BehaviorVersion, ConfigLoader, SdkConfig, retry::RetryConfig, timeout::TimeoutConfig,
};
use aws_sdk_secretsmanager::{Client, config::retry::ReconnectMode};
use futures_util::future::BoxFuture;
use secrecy::SecretString;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

pub use self::transport::http_client;
use crate::{Result, Settings, settings::bad_setting};

/// The time limit for one AWS call. The SDK has none by default.
const OPERATION_LIMIT: Duration = Duration::from_secs(5);

pub async fn config() -> &'static SdkConfig {
    static CONFIG: OnceCell<SdkConfig> = OnceCell::const_new();
    CONFIG.get_or_init(|| loader().load()).await
}

pub fn loader() -> ConfigLoader {
    let timeouts = TimeoutConfig::builder().operation_timeout(OPERATION_LIMIT).build();
    // Our HTTP client manages its own connections. By default, the SDK would try to close the
    // connection after a 5xx reply, fail to, and log an error.
    let retries = RetryConfig::standard().with_reconnect_mode(ReconnectMode::ReuseAllConnections);
    aws_config::defaults(BehaviorVersion::latest())
        .retry_config(retries)
        .http_client(http_client())
        .timeout_config(timeouts)
}

/// Reads the JSON secret at `arn` as settings. Nested JSON is kept as text. `name` is the setting
/// that holds the ARN, for error messages.
pub fn secret<'a>(name: &'a str, arn: &'a str) -> BoxFuture<'a, Result<Settings>> {
    Box::pin(async move {
        // Share one client, so that reading a second secret reuses the first one's connection.
        static CLIENT: OnceCell<Client> = OnceCell::const_new();
        let client = CLIENT.get_or_init(async || Client::new(config().await)).await;
        let reply = client.get_secret_value().secret_id(arn).send().await;
        let reply = reply.map_err(|why| {
            bad_setting(name, "names a secret that cannot be read").caused_by(why)
        })?;
        keys_of_secret(reply.secret_string().unwrap_or_default())
            .ok_or_else(|| bad_setting(name, "names a secret that is not a JSON object"))
    })
}

/// Parses a secret's JSON object into settings. Returns `None` if it is not an object.
pub fn keys_of_secret(text: &str) -> Option<Settings> {
    let keys: Map<String, Value> = serde_json::from_str(text).ok()?;
    let texts = keys.into_iter().filter_map(|(key, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((key, text)),
        other => Some((key, other.to_string())),
    });
    Some(texts.collect())
}

pub struct DatabaseUser {
    pub name: String,
    pub password: SecretString,
}

/// Reads a database user from a JSON secret with `username` and `password`, as RDS writes them.
/// `name` is the setting that holds the ARN, for error messages.
pub async fn database_user(name: &str, arn: &str) -> Result<DatabaseUser> {
    let keys = secret(name, arn).await?;
    let user = keys.optional("username").zip(keys.optional("password"));
    let (user, password) =
        user.ok_or_else(|| bad_setting(name, "names a secret without `username` and `password`"))?;
    Ok(DatabaseUser { name: user.into(), password: password.into() })
}
