use makegood_core::{Db, doctor::Exam};
use makegood_runtime::{Exit, gateway, serve, start};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Exit {
    let settings = start().await?;
    let router = verify::router(&settings, Db::new(&settings)?)?;
    let examine = async |exam: &mut Exam| {
        exam.issuer("MEMBER").await;
        makegood_money::doctor::check_limits(exam).await;
    };
    serve(&settings, examine, async |event, _| gateway::answer(&router, event).await).await
}
