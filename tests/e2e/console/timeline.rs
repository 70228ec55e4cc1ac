//! A member's timeline, and what support is told about a payment.

use super::{operator::Operator, *};

async fn member(world: &World) -> String {
    read(world, "en", "members?q=m").await
}

async fn check(world: &World, charge_id: &str) -> Reply {
    post(world, &format!("charges/{charge_id}/check"), &[]).await
}

#[tokio::test]
async fn support_finds_a_dismissed_store_purchase_and_closes_its_member_in_korean() {
    let world = World::shop().await;
    world.top_up("m").await;
    let purchase = unknown_store_purchase(&world).await;
    let mut op = Operator::sign_in(&world, "ko", "support", "/console/members?q=m").await;
    op.sees("App Store에서 결제되었지만 충전되지 않았습니다").await;
    op.sees("cans_new").await;
    op.click("=제외").await;
    op.fill("reason", "수동 보상함").await;
    op.confirm().await;
    assert_has(
        &op.texts("#charges tbody tr").await[0],
        &[&purchase, "제외됨: sandbox-support · 수동 보상함"],
    );

    op.click("=탈퇴 처리").await;
    op.fill("reason", "본인 요청").await;
    assert_eq!(op.texts("dialog[open] dd").await, ["100", "0"]);
    world.top_up("m").await;
    op.is_refused("창을 연 사이 내용이 바뀌어 처리하지 않았습니다. 바뀐 내용을 다시 확인하세요.")
        .await;
    assert_eq!(op.texts("dialog[open] dd").await, ["200", "0"]);
    op.confirm().await;
    assert_eq!(world.wallet("m").await, [0, 0, 0]);
    op.sees("사유: 본인 요청 · sandbox-support").await;
    op.click("=차단 해제").await;
    op.sees("탈퇴 처리된 지갑이 다시 열립니다").await;
}

#[tokio::test]
async fn the_dialog_that_closes_a_member_counts_their_uncredited_payments() {
    let world = World::shop().await;
    world.top_up("m").await;
    let page = async || {
        world
            .operator(Request::get("/console/members?q=m").header("accept-language", "en"))
            .await
            .text
    };
    assert!(!page().await.contains("Payments not credited yet"));

    unknown_store_purchase(&world).await;
    let pending = Terms { state: SaleState::Pending, ..Terms::default() };
    announced(&world, &checkout(&world).await, pending).await;
    assert_has(&page().await, &["Payments not credited yet: 2"]);

    post(&world, "payments/1/dismiss", &[("reason", "refunded")]).await.expect(200);
    assert_has(&page().await, &["Payments not credited yet: 1"]);
}

#[tokio::test]
async fn support_finds_a_store_purchase_by_the_number_on_its_receipt() {
    let world = World::shop().await;
    let google = &world.sandbox.payments.google;
    let search = async |number: &str| read(&world, "en", &format!("members?q={number}")).await;
    for (product, status, shown) in [
        (None, 200, "Paid, and credited."),
        (Some("cans_new".into()), 422, "Paid through Google Play, and not credited."),
    ] {
        let terms = Terms { product_id: product, ..Terms::default() };
        let token =
            google.sell(&world.start_charge("m", "GOOGLE").await["checkout"], &terms).unwrap();
        let verify = Request::post("/charges/verify/google", google.proof(&token));
        world.member("m", verify).await.expect(status);
        let number = google.order_id(&token).unwrap();
        assert_has(&search(&number.to_lowercase()).await, &[shown, &number]);
    }

    let transaction = unknown_store_purchase(&world).await;
    assert_has(&search(&transaction).await, &["Paid through App Store, and not credited."]);
    assert_has(&search("MT1ABC2DEF").await, &["order id cannot be looked up here"]);
}

#[tokio::test]
async fn a_google_purchase_that_never_reached_us_is_credited_once_from_its_order_number() {
    let world = World::shop().await;
    let (google, charge) =
        (&world.sandbox.payments.google, world.start_charge("m", "GOOGLE").await);
    let token = google.sell(&charge["checkout"], &Terms::default()).unwrap();
    let number = google.order_id(&token).unwrap();
    let ask = async |id: &str| {
        post(&world, "members/complete", &[("gateway", "GOOGLE"), ("providerId", id)]).await
    };

    ask("GPA.0000-0000-0000-00000").await.problem(422, "unknown_payment");
    for id in [&number.to_lowercase(), &number, &token] {
        ask(id).await.expect(200);
        assert_eq!(world.wallet("m").await, [100, 0, 0]);
    }
}

#[tokio::test]
async fn a_block_keeps_its_reason_through_a_change_of_limits() {
    let world = World::shop().await;
    post(&world, "members/block", &[("memberId", "m"), ("blocked", "true"), ("reason", "Fraud")])
        .await
        .expect(200);
    post(
        &world,
        "members/limits",
        &[("memberId", "m"), ("dailyLimit.KRW", "5"), ("reason", "Other")],
    )
    .await
    .expect(200);

    assert_has(&member(&world).await, &["Blocked Reason: Fraud · sandbox-operator"]);
}

#[tokio::test]
async fn a_deposit_that_support_looked_up_waits_under_its_member_with_one_task() {
    let world = World::shop().await;
    let (charge, pending) = (
        world.start_charge("m", "BOOTPAY").await,
        Terms { state: SaleState::Pending, ..Terms::default() },
    );
    let receipt = world.sandbox.payments.bootpay.sell(&charge["checkout"], &pending).unwrap();

    let asked =
        post(&world, "members/complete", &[("gateway", "BOOTPAY"), ("providerId", &receipt)]).await;
    asked.problem(422, "payment_pending");
    for _ in 0..2 {
        check(&world, charge["chargeId"].as_str().unwrap()).await.problem(422, "payment_pending");
    }

    for page in [member(&world).await, read(&world, "en", &format!("members?q={receipt}")).await] {
        assert_has(&page, &["Being checked", &receipt, "It is credited by itself once they do"]);
        assert!(!page.contains("Not paid"), "{page}");
    }
    assert_eq!(world.db.count("task WHERE kind = 'RECHECK'").await, 1);

    post(&world, "tasks/1/give-up", &[("reason", "Too old")]).await.expect(200);
    assert_has(&member(&world).await, &["Never confirmed", &receipt, "The member may have paid"]);

    let merge = json!({ "from": "m", "to": "n", "reason": "Signed up" });
    world.operator(Request::post("/admin/members/merge", merge)).await.expect(200);
    assert_has(&read(&world, "en", "members?q=n").await, &["Never confirmed", &receipt]);
}

#[tokio::test]
async fn a_payment_of_the_wrong_amount_shows_what_was_paid() {
    let world = World::shop().await;
    let charge = world.start_charge("m", "BOOTPAY").await;
    announced(&world, &charge["checkout"], Terms { price: Some(9000.into()), ..Terms::default() })
        .await;

    assert_has(
        &member(&world).await,
        &["Paid through Bootpay, and not credited", "9,000 KRW Price: 10,000 KRW"],
    );
    let refusal =
        check(&world, charge["chargeId"].as_str().unwrap()).await.problem(422, "amount_mismatch");
    assert_has(&refusal, &["9000 KRW was paid"]);
}

#[tokio::test]
async fn a_refund_that_has_not_reached_the_gateway_is_never_called_refunded() {
    let world = World::shop().await;
    let paid = world.top_up("m").await;
    pending_refund(&world, &paid).await;

    let page = member(&world).await;
    assert_has(
        &page,
        &["Refund pending", "the money has not gone back yet", "The provider is asked again at"],
    );
    assert!(!page.contains("Refunded"), "{page}");
    assert_says(
        &check(&world, &paid.charge_id).await.expect(200)["notice"],
        "has not gone back yet",
    );

    world.db.execute("UPDATE task SET due_at = NOW(6) WHERE kind = 'REFUND'").await;
    world.sweep("providers").await;
    assert_has(&member(&world).await, &["All of the money has gone back"]);
}

#[tokio::test]
async fn a_listed_payment_whose_refund_is_pending_has_not_gone_back() {
    let world = World::shop_with(&[("GO_LIVE_AT", "2024-01-01T00:00:00Z")]).await;
    let old = Terms { paid_at: "2023-12-31T00:00:00Z".parse().ok(), ..Terms::default() };
    let receipt_id = announced(&world, &checkout(&world).await, old).await;
    post(&world, "payments/1/apply", &[]).await.expect(200);
    let charge_id = world.db.row("SELECT id FROM charge").await;
    pending_refund(&world, &Paid { member: "m".into(), charge_id, receipt_id }).await;

    let page = member(&world).await;

    assert_eq!(page.matches("the money has not gone back yet").count(), 3, "{page}");
    assert!(!page.contains("All of the money has gone back"), "{page}");
}

#[tokio::test]
async fn a_payment_that_was_refunded_before_it_was_credited_says_so() {
    let world = World::shop().await;
    let bootpay = &world.sandbox.payments.bootpay;
    let receipt_id = bootpay.sell(&checkout(&world).await, &Terms::default()).unwrap();
    bootpay.cancel(&receipt_id, None);
    let paid = Paid { member: "m".into(), charge_id: String::new(), receipt_id };
    for _ in 0..2 {
        world.webhook(&paid).await.expect(200);
    }

    for query in ["m", paid.receipt_id.as_str()] {
        let page = read(&world, "en", &format!("members?q={query}")).await;
        assert_has(&page, &["Paid and refunded; never credited", &paid.receipt_id]);
        assert!(!page.contains("No payment has reached us"), "{page}");
    }
    assert_eq!(world.wallet("m").await, [0, 0, 0]);
}

#[tokio::test]
async fn check_names_a_refund_that_was_missed_and_its_debt() {
    let world = World::shop().await;
    let paid = world.top_up("m").await;
    spend(&world, "m", 30).await;
    world.sandbox.payments.bootpay.cancel(&paid.receipt_id, None);

    let notice = check(&world, &paid.charge_id).await.expect(200)["notice"].take();

    assert_says(&notice, "taken back 100 of this payment's 100 cans. The debt of m is 30 cans");
}

#[tokio::test]
async fn applying_an_earlier_payment_that_is_half_refunded_shows_the_net_cans_and_closes_its_refund()
 {
    let world = World::shop_with(&[("GO_LIVE_AT", "2024-01-01T00:00:00Z")]).await;
    let old = Terms { paid_at: "2023-12-31T00:00:00Z".parse().ok(), ..Terms::default() };
    let receipt_id = announced(&world, &checkout(&world).await, old).await;
    world.sandbox.payments.bootpay.cancel(&receipt_id, Some(5000.into()));
    world
        .webhook(&Paid { member: "m".into(), charge_id: String::new(), receipt_id })
        .await
        .expect(200);

    let drawn = readable(&post(&world, "payments/1/preview", &[]).await.text);
    assert_has(&drawn, &["before any bonus 50 50 of 100 refunded"]);
    post(&world, "payments/1/apply", &[]).await.expect(200);

    assert_eq!(world.wallet("m").await, [50, 0, 0]);
    let items = world.db.rows("SELECT cause, status FROM unapplied_payment ORDER BY id").await;
    assert_eq!(items, ["BEFORE_GO_LIVE APPLIED", "REFUND_BEFORE_GO_LIVE APPLIED"]);
}

#[tokio::test]
async fn a_failed_bonus_leads_to_its_job() {
    let world = World::new().await;
    fail_bonuses(&world, &["m"]).await;

    let page = world.operator(Request::get("/console/members?q=m")).await.text;

    assert_has(&page, &[r#"<a href="/console/bonus-jobs?memberId=m">Its bonus failed."#]);
}

#[tokio::test]
async fn pages_lead_both_ways_and_lose_no_entry_that_shares_a_time() {
    let world = World::shop().await;
    world.wallet("m").await;
    let many = "INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit)
                WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 65)
                SELECT UUID(), 'm', 'cans_100', 'BOOTPAY', 'REQUEST', 100, 10000, 'KRW', FALSE FROM n";
    world.db.execute(many).await;
    let follow = async |page: &str, rel: &str| {
        let link = attribute(page, &format!(r#"rel="{rel}" href"#)).replace("&amp;", "&");
        world.operator(Request::get(link.split('#').next().unwrap())).await.text
    };

    let mut pages = vec![world.operator(Request::get("/console/members?q=m")).await.text];
    while pages.last().unwrap().contains(r#"rel="next""#) {
        pages.push(follow(pages.last().unwrap(), "next").await);
    }

    let counts = Vec::from_iter(pages.iter().map(|page| page.matches(">Not paid<").count()));
    assert_eq!(counts, [20, 20, 20, 5]);
    let third = follow(&pages[3], "prev").await;
    assert_eq!(readable(&third), readable(&pages[2]));
    assert_eq!(readable(&follow(&third, "prev").await), readable(&pages[1]));
}
