//! Servers that others wrote, as `tools/servers/serve.py` runs them.

use std::{path::Path, process::Stdio};

use anyhow::{Context, Result};
use serde::Deserialize;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

/// They end when this is dropped, as that closes their input.
pub struct RealServers {
    pub(super) origins: Origins,
    _process: Child,
}

#[derive(Deserialize)]
pub(super) struct Origins {
    pub datasette: String,
    pub django: String,
    pub ariadne: String,
    pub kinto: String,
    pub pygeoapi: String,
}

impl RealServers {
    /// `project` is the checkout's root.
    pub async fn start(project: &Path) -> Result<Self> {
        let mut process = Command::new(project.join(".tools/servers/bin/python"))
            .arg(project.join("tools/servers/serve.py"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("the real servers are not installed; `make test` installs them")?;
        let printed = process.stdout.take().context("its output is piped")?;
        let line = BufReader::new(printed).lines().next_line().await?;
        let origins = serde_json::from_str(&line.context("the real servers did not start")?)?;
        Ok(Self { origins, _process: process })
    }
}
