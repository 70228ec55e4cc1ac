//! Writes the settings that let a function in another process connect to `makegood dev`.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use makegood_host::LOCAL_AWS;
use makegood_sandbox::Sandbox;

/// `own_database` is the private MySQL's URL. Any other server's URL may contain a password, so it
/// is not written.
pub fn write_settings(folder: &Path, sandbox: &Sandbox, own_database: Option<&str>) -> Result<()> {
    let bus = [("AWS_ENDPOINT_URL", sandbox.origin.as_str()), ("EVENT_BUS_NAME", "local")];
    let sandbox = sandbox.settings();
    let settings = (sandbox.iter().map(|(name, value)| (name.as_str(), value.as_str())))
        .chain(LOCAL_AWS)
        .chain(bus)
        .chain(own_database.map(|url| ("DATABASE_URL", url)));
    let lines = settings.map(|(name, value)| format!("export {name}='{}'\n", quoted(value)));
    let file = folder.join("settings.sh");
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&file, String::from_iter(lines)))
        .with_context(|| format!("cannot write {}", file.display()))
}

fn quoted(value: &str) -> String {
    value.replace('\'', r"'\''")
}
