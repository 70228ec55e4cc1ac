use makegood_runtime::{Exit, gateway, serve, start};
use makegood_shared::Db;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let router = verify::router(&settings, Db::new(&settings)?)?;
    serve(async |event, _| gateway::answer(&router, event).await).await
}
