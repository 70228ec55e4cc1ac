//! Demo data for a new database.

use anyhow::Result;

use crate::local::Local;

pub async fn add(local: &Local) -> Result<()> {
    local.top_up("member-2", "cans_550").await.map(drop)
}
