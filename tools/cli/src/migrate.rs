//! `makegood migrate`.

use anyhow::Result;
use makegood_shared::{
    Settings,
    db::{Login, schema},
};

pub async fn run(settings: &Settings) -> Result<()> {
    match apply(settings).await?.as_slice() {
        [] => println!("The schema is up to date."),
        versions => println!("Applied {versions:?}."),
    }
    Ok(())
}

pub async fn apply(settings: &Settings) -> Result<Vec<i64>> {
    Ok(schema::migrate(&mut Login::from_settings(settings)?.connect().await?).await?)
}
