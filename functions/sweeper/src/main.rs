use std::sync::Arc;

use makegood_runtime::{Exit, serve, start};
use makegood_shared::{Db, events::EventBridge};
use sweeper::Sweeper;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let bus = Arc::new(EventBridge::new(&settings));
    let sweeper = Sweeper::new(&settings, Db::new(&settings)?, bus)?;
    serve(async |task, deadline| sweeper.run(task, deadline).await).await
}
