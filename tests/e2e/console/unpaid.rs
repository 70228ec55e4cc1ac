//! The page of every member's unpaid charges.

use makegood_sandbox::payments::{Provider, Terms};

use super::{operator::Operator, *};

#[tokio::test]
async fn support_finds_an_unpaid_charge_and_completes_it_with_its_provider() {
    let world = World::shop().await;
    let charge = world.start_charge("quiet-buyer", "STRIPE").await;
    world.sandbox.payments.stripe.sell(&charge["checkout"], &Terms::default()).unwrap();
    let mut op = Operator::sign_in(&world, "en", "support", "/console/payments").await;

    op.follow("=Unpaid charges").await;
    op.sees("quiet-buyer").await;
    op.assert_fits().await;
    op.act("Check").await;

    op.sees("Every charge has been paid.").await;
    assert_eq!(world.wallet("quiet-buyer").await, [100, 0, 0]);
}
