//! A payment from before go-live, or a store purchase from before its member's import, may have been
//! credited by the earlier system. It and its refunds wait for an operator.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};

use super::*;
use crate::wallet::till::merge_request;

const IMPORTED: [i64; 3] = [100, 0, 0];
const HOUR: TimeDelta = TimeDelta::hours(1);

async fn import(world: &World, member: &str, query: &str) -> Reply {
    let csv = format!("memberId,paidCans,bonusCans,hasCharged\n{member},100,0,true\n");
    let request = Request::new("POST", &format!("/admin/wallet/import{query}"));
    world.operator(request.body("text/csv", csv)).await
}

fn as_of(time: DateTime<Utc>) -> String {
    format!("?asOf={}", time.to_rfc3339_opts(SecondsFormat::Secs, true))
}

/// A store purchase with no charge and no account token.
fn bought_ago<'a>(world: &'a World, member: &str, store: &str, ago: TimeDelta) -> Bought<'a> {
    let charge =
        json!({ "gateway": store, "memberId": member, "checkout": { "productId": PRODUCT } });
    pay_for(world, charge, paid_ago(ago)).without_charge()
}

#[tokio::test]
async fn a_store_purchase_from_before_the_import_is_listed_and_so_is_its_refund() {
    let world = World::shop().await;
    for store in STORES {
        import(&world, store, "").await.expect(200);
        let bare = bought_ago(&world, store, store, HOUR);
        let with_charge = buy_on(&world, store, store, paid_ago(HOUR)).await;

        for bought in [bare, with_charge] {
            bought.verify().await.problem(422, "before_go_live");
            Bought { member: "other".into(), ..bought.clone() }
                .without_charge()
                .verify()
                .await
                .expect(422);
            bought.announce().await.expect(200);
            assert_eq!(bought.causes().await, ["BEFORE_GO_LIVE"], "{store}");
            deliver(&world, &bought.refund(100)).await.expect(200);

            assert_eq!(bought.causes().await, ["BEFORE_GO_LIVE", "REFUND_BEFORE_GO_LIVE"]);
            assert_eq!(bought.items().await[1]["memberId"], store);
            assert_eq!(bought.wallet().await, IMPORTED, "{store}");
        }
        assert_eq!(buy(&world, store, store).await.credited().await.wallet().await, [200, 0, 0]);
    }
}

#[tokio::test]
async fn the_refund_of_an_earlier_purchase_is_listed_even_if_the_app_never_sent_it() {
    let world = World::shop().await;
    import(&world, "member-1", "").await.expect(200);
    for store in STORES {
        let [earlier, later] =
            [HOUR, TimeDelta::zero()].map(|ago| bought_ago(&world, "member-1", store, ago));
        for bought in [&earlier, &later] {
            deliver(&world, &bought.refund(100)).await.expect(200);
        }

        sweep(&world).await;

        assert!(earlier.causes().await.contains(&json!("REFUND_BEFORE_GO_LIVE")), "{store}");
        assert_eq!(later.causes().await, NONE, "{store}");
    }
}

#[tokio::test]
async fn as_of_says_when_the_balances_were_exported() {
    let world = World::shop().await;
    let exported = Utc::now() - HOUR * 2;
    for bad in ["?asOf=yesterday".into(), as_of(exported + HOUR * 3), "?asof=1".into()] {
        import(&world, "member-1", &bad).await.problem(400, "malformed_request");
    }
    import(&world, "member-1", &as_of(exported)).await.expect(200);
    assert_eq!(import(&world, "member-1", "").await.expect(200)["alreadyImported"], 1);

    let earlier = bought_ago(&world, "member-1", "APPLE", HOUR * 3);
    earlier.verify().await.problem(422, "before_go_live");
    bought_ago(&world, "member-1", "APPLE", HOUR).verify().await.expect(200);

    assert_eq!(earlier.wallet().await, [200, 0, 0]);
    earlier.apply(json!({})).await.expect(200);
    assert_eq!(earlier.wallet().await, [300, 0, 0]);
}

#[tokio::test]
async fn each_wave_of_members_has_its_own_as_of() {
    let world = World::shop().await;
    import(&world, "first", &as_of(Utc::now() - HOUR * 4)).await.expect(200);
    import(&world, "second", &as_of(Utc::now() - HOUR * 2)).await.expect(200);

    // Three hours ago, the second wave was still buying from the earlier system.
    bought_ago(&world, "first", "APPLE", HOUR * 3).verify().await.expect(200);
    bought_ago(&world, "second", "APPLE", HOUR * 3).verify().await.problem(422, "before_go_live");

    assert_eq!(
        [world.wallet("first").await, world.wallet("second").await],
        [[200, 0, 0], IMPORTED]
    );
}

#[tokio::test]
async fn an_import_affects_no_credited_purchase_no_gateway_payment_and_no_other_member() {
    let world = World::shop().await;
    let credited = buy(&world, "member-1", "APPLE").await.credited().await;
    let at_gateway = buy_on(&world, "member-1", "BOOTPAY", paid_ago(HOUR)).await;
    import(&world, "member-1", "").await.expect(200);

    credited.verify().await.expect(200);
    at_gateway.verify().await.expect(200);
    bought_ago(&world, "other", "APPLE", HOUR).verify().await.expect(200);
    deliver(&world, &credited.refund(100)).await.expect(200);

    assert_eq!(credited.wallet().await, [200, 0, 0]);
    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn go_live_is_the_first_migration_by_default_and_leaves_credited_payments_alone() {
    let world = World::shop_with(&[("GO_LIVE_AT", "")]).await;
    world.db.execute("UPDATE _sqlx_migrations SET installed_on = installed_on - INTERVAL 2 HOUR WHERE version = 1").await;
    let loosened = world.function("verify", &[("GO_LIVE_AT", "2021-01-01T00:00:00Z")]);
    for gateway in ["BOOTPAY", "APPLE", "GOOGLE"] {
        let earlier = buy_on(&world, gateway, gateway, paid_ago(HOUR * 3)).await;
        earlier.verify().await.problem(422, "before_go_live");
        buy_on(&world, gateway, gateway, paid_ago(HOUR)).await.credited().await;

        let credited = buy_on(&world, gateway, gateway, paid_ago(HOUR * 3)).await;
        send(&loosened, credited.request(credited.provider.proof(&credited.id))).await.expect(200);
        credited.verify().await.expect(200);
        assert_eq!(credited.wallet().await, [200, 0, 0], "{gateway}");
        deliver(&world, &credited.refund(100)).await.expect(200);
        assert_eq!(credited.wallet().await, [100, 0, 0], "{gateway}");
    }
    assert_eq!(causes(&world).await, ["BEFORE_GO_LIVE"; 3]);
}

#[tokio::test]
async fn a_payment_made_just_after_the_first_migration_counts() {
    let world = World::shop_with(&[("GO_LIVE_AT", "")]).await;
    for gateway in GATEWAYS {
        buy(&world, gateway, gateway).await.credited().await;
    }
}

#[tokio::test]
async fn an_import_s_as_of_counts_for_both_ids_after_a_merge() {
    let world = World::shop().await;
    for (from, to, imported, other) in [("a", "b", "a", "b"), ("c", "d", "d", "c")] {
        import(&world, imported, &as_of(Utc::now() - HOUR * 2)).await.expect(200);
        world.wallet(other).await;
        world.operator(merge_request(from, to)).await.expect(200);

        for member in [from, to] {
            let bought = bought_ago(&world, member, "APPLE", HOUR * 3);
            bought.verify().await.problem(422, "before_go_live");
            assert_eq!(bought.items().await[0]["memberId"], to);
        }
        bought_ago(&world, from, "APPLE", HOUR).verify().await.expect(200);
        assert_eq!(world.wallet(to).await, [200, 0, 0]);
    }
}
