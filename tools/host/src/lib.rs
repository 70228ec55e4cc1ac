//! Runs MySQL and the function binaries on loopback, for tests, benchmarks and `makegood dev`.

mod function;
pub mod gateway;
mod mysql;
pub mod proxy;

use std::{
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};

pub use self::{
    function::{Failure, Function},
    mysql::{Durability, MySql},
};

/// Keeps the AWS SDK from looking for real credentials. Add `AWS_ENDPOINT_URL`.
pub const LOCAL_AWS: [(&str, &str); 4] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_ACCESS_KEY_ID", "local"),
    ("AWS_SECRET_ACCESS_KEY", "local"),
    ("AWS_REGION", "ap-northeast-2"),
];

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// A binary that Cargo built along with the running program or test. With `UNPACKED_ZIPS`, a
/// function comes from its release zip, unpacked in that folder under the function's name.
pub fn built_binary(name: &str) -> Result<PathBuf> {
    if let Some(folder) = std::env::var_os("UNPACKED_ZIPS") {
        return Ok(PathBuf::from(folder).join(name).join("bootstrap"));
    }
    let own = std::env::current_exe()?;
    match own.ancestors().skip(1).take(2).map(|dir| dir.join(name)).find(|path| path.is_file()) {
        Some(path) => Ok(path),
        None => bail!("`{name}` is not built; `make test` builds it"),
    }
}

/// Asks `ready` until it has a value, for at most a minute.
pub async fn wait_for<T>(what: &str, mut ready: impl AsyncFnMut() -> Option<T>) -> Result<T> {
    let give_up = Instant::now() + Duration::from_secs(60);
    while Instant::now() < give_up {
        if let Some(value) = ready().await {
            return Ok(value);
        }
        sleep(Duration::from_millis(20)).await;
    }
    bail!("waited a minute for {what}")
}
