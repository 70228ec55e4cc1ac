use makegood_runtime::{Exit, serve, start};
use makegood_shared::db::{Login, schema};
use serde::de::IgnoredAny;
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let login = Login::from_settings(&start().await?)?;
    serve(async |_: IgnoredAny, _| {
        Ok(json!({ "applied": schema::migrate(&mut login.connect().await?).await? }))
    })
    .await
}
