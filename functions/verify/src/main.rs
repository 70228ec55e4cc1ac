use makegood_runtime::{Exit, gateway, serve, start};
use makegood_shared::{Db, doctor::Exam};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let router = verify::router(&settings, Db::new(&settings)?)?;
    let examine = async |exam: &mut Exam| {
        exam.issuer("MEMBER").await;
        exam.limits().await;
    };
    serve(&settings, examine, async |event, _| gateway::answer(&router, event).await).await
}
