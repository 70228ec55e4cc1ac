//! What the App Store and Google Play have in common.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

#[tokio::test]
async fn a_purchase_with_no_charge_makes_its_own_and_is_a_conflict_for_another_member() {
    let world = World::promotion().await;
    for store in STORES {
        let bought = buy_anonymously(&world, store, store);

        let charge = bought.verify().await.expect(200);

        assert_eq!((&charge["cans"], &charge["status"]), (&json!(100), &json!("COMPLETE")));
        assert_eq!(bought.verify().await.expect(200), charge);
        let other = Bought { member: "other".into(), ..bought.clone() };
        other.verify().await.problem(409, "payment_already_used");
        assert_eq!(bought.wallet().await, CREDITED, "{store}");
    }
    assert_eq!(world.wallet("other").await, NOTHING);
}

#[tokio::test]
async fn an_account_token_is_compared_as_a_uuid() {
    let world = World::promotion().await;
    for (store, field) in STORES.into_iter().zip(["appAccountToken", "obfuscatedAccountId"]) {
        let mut charge = world.start_charge(store, store).await;
        charge["checkout"][field] =
            charge["checkout"][field].as_str().unwrap().to_uppercase().into();
        let bought = pay_for(&world, charge, Terms::default());

        bought.announce().await.expect(200);

        assert_eq!(bought.wallet().await, CREDITED, "{store}");
    }
}

#[tokio::test]
async fn several_of_a_product_are_credited_together() {
    let world = World::promotion().await;
    // Apple says what was paid. Google does not, so the list price stands in.
    for (store, amount) in STORES.into_iter().zip(["33000", "30000"]) {
        let bought = buy_on(&world, store, store, several(3)).await;

        assert_eq!(bought.verify().await.expect(200)["amount"], amount);

        assert_eq!(bought.wallet().await, [300, 30, 0], "{store}");
    }
}

#[tokio::test]
async fn a_product_switched_off_since_it_was_paid_for_is_still_credited() {
    let world = World::promotion().await;
    let off = json!({ "cans": 100, "prices": { "KRW": "10000" }, "active": false });
    let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}")).json(off);
    world.operator(put).await.expect(200);
    for store in STORES {
        let bought = buy_anonymously(&world, store, store);
        bought.verify().await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED, "{store}");
    }
}

#[tokio::test]
async fn a_notification_that_names_no_member_waits_until_the_app_claims_it() {
    let world = World::promotion().await;
    for store in STORES {
        let bought = buy_anonymously(&world, store, store);
        bought.announce().await.expect(200);
        bought.announce().await.expect(200);
        assert_eq!(reasons(&world).await, ["NO_MEMBER"]);

        bought.verify().await.expect(200);

        assert_eq!(bought.wallet().await, CREDITED, "{store}");
        assert!(unapplied(&world).await.is_empty());
    }
}

#[tokio::test]
async fn the_time_of_the_purchase_decides_its_bonus() {
    let world = World::shop().await;
    world.event(json!({ "endsAt": "2021-01-01T00:00:00Z" })).await;
    for store in STORES {
        let paid_at = "2020-12-31T23:59:59.999Z".parse().ok();
        let bought = buy_on(&world, store, store, Terms { paid_at, ..Terms::default() }).await;
        bought.verify().await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED, "{store}");
    }
}

#[tokio::test]
async fn the_sales_report_marks_apples_prices_as_indicative_and_names_the_record() {
    let world = World::shop().await;
    for gateway in ["APPLE", "BOOTPAY"] {
        buy(&world, gateway, gateway).await.credited().await;
    }
    world.db.execute("UPDATE charge SET completed_at = completed_at - INTERVAL 3 DAY").await;
    let today = chrono::Utc::now().date_naive();
    let days = format!("from={}&to={today}", today - chrono::TimeDelta::days(5));
    let get = async |target: String| world.operator(Request::get(&target)).await;
    get(format!("/admin/reports/sales?{days}")).await.expect(200);
    // As an earlier release stored a finished day.
    let unmark = "UPDATE report_day SET figures = JSON_REMOVE(figures, '$[0].indicative', '$[0].sourceOfRecord')";
    world.db.execute(unmark).await;

    for report in ["sales", "sales/rows"] {
        let page = get(format!("/admin/reports/{report}?{days}")).await.expect(200);
        assert_eq!(column(&page, "indicative"), [true, false], "{report}");
        assert_eq!(column(&page, "sourceOfRecord"), [json!("App Store Connect"), Value::Null]);
        let csv = get(format!("/admin/reports/{report}?{days}&format=csv")).await.text;
        let csv = String::from_utf8(BASE64_STANDARD.decode(csv).unwrap()).unwrap();
        assert!(csv.contains(",true,App Store Connect"), "{csv}");
    }
    let console = get(format!("/console/reports?{days}")).await.text;
    assert!(console.contains("Indicative") && console.contains("App Store Connect"));
}

#[tokio::test]
async fn a_purchase_that_was_pending_at_a_merge_completes_the_charge_that_it_named() {
    let world = World::shop().await;
    let bought = buy_on(&world, "guest", "GOOGLE", in_state(SaleState::Pending)).await;
    bought.verify().await.expect(202);
    world.operator(crate::wallet::till::merge_request("guest", "new")).await.expect(200);
    world.db.execute("UPDATE charge SET created_at = created_at - INTERVAL 3 HOUR").await;

    bought.provider.settle(&bought.id);
    bought.announce().await.expect(200);

    assert_eq!(world.db.rows("SELECT member_id, status FROM charge").await, ["new COMPLETE"]);
}
