//! What only an operator may do about a refund, and what Check says when the provider disagrees.

use makegood_sandbox::payments::Lag;

use super::{operator::Operator, *};

const MEMBER: &str = "/console/members?q=m";

#[tokio::test]
async fn support_can_neither_see_nor_post_the_option_to_refund_spent_cans() {
    let world = World::shop().await;
    let paid = world.top_up("m").await;
    spend(&world, "m", 100).await;
    let fields = [("key", "a"), ("reason", "Asked"), ("amount", "10000"), ("allowDebt", "true")];
    let post = form(&format!("/console/charges/{}/refund", paid.charge_id), &fields);
    send(&world.admin, post.bearer(&world.sandbox.issuer.staff("support"))).await.expect(403);

    let mut op = Operator::sign_in(&world, "en", "support", MEMBER).await;
    op.click("=Refund").await;
    op.click("=Another amount, or a bank account").await;
    op.sees("Bank code").await;

    assert_eq!(op.texts("dialog[open] [name=allowDebt]").await, [""; 0]);
    assert_eq!(world.db.count("refund_request").await, 0);
}

#[tokio::test]
async fn an_operator_ends_a_pending_refund_from_the_list_of_unconfirmed_ones() {
    let world = World::shop().await;
    for (member, paid, cans, shown) in
        [("m", "false", 100, "Its cans are back"), ("n", "true", 0, "is marked as paid")]
    {
        let faults = &world.sandbox.payments.bootpay.faults;
        faults.lag(None);
        let path = format!("/admin/charges/{}/refunds", world.top_up(member).await.charge_id);
        faults.lag(Some(Lag::NotFound));
        let refund = Request::post(&path, json!({ "reason": "Unused" }));
        world.operator(refund.header("Idempotency-Key", member)).await.expect(200);
        let mut op = Operator::sign_in(&world, "en", "operator", "/console/payments").await;
        assert_eq!(op.texts("#refunds td > button").await, ["Resolve"]);

        op.click("=Resolve").await;
        op.fill("paid", paid).await;
        op.fill("reason", "Asked Bootpay").await;
        op.confirm().await;

        op.sees(shown).await;
        assert_eq!(world.wallet(member).await, [cans, 0, 0]);
    }
}

#[tokio::test]
async fn check_says_so_when_the_provider_shows_less_refunded() {
    let world = World::shop().await;
    let (bootpay, paid) = (&world.sandbox.payments.bootpay, world.top_up("m").await);
    bootpay.cancel(&paid.receipt_id, None);
    world.webhook(&paid).await.expect(200);
    bootpay.faults.lag(Some(Lag::Stale));
    let mut op = Operator::sign_in(&world, "en", "support", MEMBER).await;

    op.act("Check").await;

    assert_eq!(world.wallet("m").await, [0, 0, 0]);
    op.sees("The provider disagrees").await;
    assert_eq!(
        op.texts("#charges tr:first-child td > button").await,
        ["Dismiss"],
        "only an operator applies it"
    );
}

#[tokio::test]
async fn an_operator_records_a_refund_that_was_made_elsewhere() {
    let world = World::shop().await;
    world.top_up("m").await;
    let mut op = Operator::sign_in(&world, "en", "operator", MEMBER).await;

    op.click("=Record an outside refund").await;
    op.fill("total", "10,000").await;
    op.fill("reason", "Refunded by bank transfer").await;
    op.confirm().await;

    op.sees("Cans refunded from this top-up so far: 100").await;
    assert_eq!(world.wallet("m").await, [0, 0, 0]);
    let logged = "admin_action WHERE action = 'charge.refunded' AND member_id = 'm'";
    assert_eq!(world.db.count(logged).await, 1);
}
