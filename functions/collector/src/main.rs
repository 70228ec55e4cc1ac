use std::sync::Arc;

use makegood_runtime::{Exit, serve, start};
use makegood_shared::{Db, collection::Collection, events::EventBridge};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let bus = Arc::new(EventBridge::new(&settings));
    let collection = Collection::new(&settings, Db::new(&settings)?, bus)?;
    serve(async |payload, deadline| collector::handle(&collection, &payload, deadline).await).await
}
