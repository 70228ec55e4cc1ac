//! Operators' refunds, at every provider that takes cancels. Money never goes back twice.

use futures_util::future::join_all;
use makegood_sandbox::payments::CancelFault;

use super::*;

fn cancelling() -> Vec<&'static str> {
    gateways_where(|it| it.capabilities().refund_place.is_none())
}

/// Hecto's processor refunds only whole payments, so this is the largest part that all can refund.
fn part(gateway: &str) -> (&'static str, [i64; 3]) {
    if gateway == "HECTO" { ("10000", NOTHING) } else { ("3000", [70, 7, 0]) }
}

#[tokio::test]
async fn a_refund_goes_back_once_and_its_webhook_takes_nothing_more() {
    let world = World::promotion().await;
    for gateway in cancelling() {
        let (bought, (won, left)) =
            (buy(&world, gateway, gateway).await.credited().await, part(gateway));

        assert_eq!(bought.order_refund(json!({ "amount": won })).await["status"], "DONE");

        bought.announce().await.expect(200);
        assert_eq!(
            (bought.wallet().await, bought.paid_out()),
            (left, vec![won.into()]),
            "{gateway}"
        );
    }
    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn a_cancel_that_is_lost_or_turned_away_is_made_exactly_once() {
    let world = World::promotion().await;
    for gateway in cancelling() {
        for fault in [CancelFault::LoseReply, CancelFault::LoseRequest, CancelFault::RateLimit] {
            let (member, (won, left)) = (&format!("{gateway}-{fault:?}"), part(gateway));
            let bought = buy(&world, member, gateway).await.credited().await;
            bought.provider.fail_cancels(Some(fault));
            let refund = bought.order_refund(json!({ "amount": won })).await;
            assert_eq!(refund["status"], "PENDING", "{member}");
            bought.provider.fail_cancels(None);

            assert_eq!(retry_refund(&world, &refund).await, "DONE", "{member}");

            assert_eq!(
                (bought.wallet().await, bought.paid_out()),
                (left, vec![won.into()]),
                "{member}"
            );
        }
    }
}

#[tokio::test]
async fn a_lost_reply_is_not_paid_again_while_the_look_up_hides_the_cancel() {
    let world = World::promotion().await;
    for gateway in cancelling() {
        let (bought, (won, left)) =
            (buy(&world, gateway, gateway).await.credited().await, part(gateway));
        bought.provider.fail_cancels(Some(CancelFault::LoseReply));
        let refund = bought.order_refund(json!({ "amount": won })).await;
        bought.provider.fail_cancels(None);

        bought.lag(Some(Lag::Stale));
        for _ in 0..2 {
            assert_ne!(retry_refund(&world, &refund).await, "REFUSED", "{gateway}");
        }
        bought.lag(None);

        assert_eq!(retry_refund(&world, &refund).await, "DONE", "{gateway}");
        assert_eq!(
            (bought.wallet().await, bought.paid_out()),
            (left, vec![won.into()]),
            "{gateway}"
        );
    }
}

#[tokio::test]
async fn a_refused_cancel_returns_the_cans_and_a_later_refund_works() {
    let world = World::promotion().await;
    for gateway in cancelling() {
        let bought = buy(&world, gateway, gateway).await.credited().await;
        bought.provider.fail_cancels(Some(CancelFault::Refuse));

        assert_eq!(bought.order_refund(json!({})).await["status"], "REFUSED", "{gateway}");

        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
        bought.provider.fail_cancels(None);
        assert_eq!(bought.order_refund(json!({})).await["status"], "DONE", "{gateway}");
        assert_eq!((bought.wallet().await, bought.paid_out()), (NOTHING, vec!["10000".into()]));
    }
}

#[tokio::test]
async fn one_refund_that_is_ordered_three_times_at_once_goes_back_once() {
    let world = World::promotion().await;
    let copies = [(); 3].map(|()| world.function("admin", &[]));
    for gateway in cancelling() {
        let (bought, (won, left)) =
            (buy(&world, gateway, gateway).await.credited().await, part(gateway));
        let order = bought.refund_request(json!({ "amount": won }));
        let order = order.bearer(&world.sandbox.issuer.operator());

        let replies = join_all(copies.iter().map(|copy| send(copy, order.clone()))).await;

        replies.into_iter().for_each(|reply| drop(reply.expect(200)));
        assert_eq!(
            (bought.wallet().await, bought.paid_out()),
            (left, vec![won.into()]),
            "{gateway}"
        );
    }
}
