//! Merging a guest into a member.

use makegood_sandbox::payments::Terms;

use super::{
    adoption::forget_lots,
    races::{ENTRY, MEMBER_LOCK, stage},
    till::*,
};

async fn merge(world: &World, from: &str, to: &str) -> Reply {
    let token = world.sandbox.issuer.server("makegood/members");
    send(&world.admin, merge_request(from, to).bearer(&token)).await
}

async fn restrict(world: &World, change: Value) -> Reply {
    world.operator(Request::new("PUT", "/admin/wallet/limits").json(change)).await
}

async fn close(world: &World, member: &str) -> Reply {
    let body = json!({ "memberId": member, "reason": "left" });
    world.operator(Request::post("/admin/wallet/close", body)).await
}

#[tokio::test]
async fn lots_move_with_their_value_and_expiry_once_and_no_entry_changes() {
    let world = World::shop().await;
    world.top_up("guest").await;
    world.spend("1", "guest", 30).await.expect(200);
    let body = json!({ "memberId": "guest", "cans": 5, "reason": "welcome", "expiresAt": FAR_OFF });
    world.app_server(grant_request("1", "guest", 5).json(body)).await.expect(200);
    let lots = world.view("/admin/wallet/lots?memberId=guest").await;
    let entries = world.db.rows("SELECT * FROM ledger_entry ORDER BY id").await;

    let merged = merge(&world, "guest", "new").await.expect(200);

    assert_eq!(merged["moved"], json!({ "paidCans": 70, "bonusCans": 5, "debtCans": 0 }));
    assert_eq!(world.view("/admin/wallet/lots?memberId=new").await, lots);
    assert_eq!([world.wallet("guest").await, world.wallet("new").await], [[0; 3], [70, 5, 0]]);
    assert_eq!(world.view("/admin/wallet?memberId=guest").await["mergedInto"], "new");
    let balance = world.app_server(Request::get("/balance?memberId=guest")).await.expect(200);
    assert_eq!(shown(&balance, "paidCans mergedInto"), "0 new");
    let repeat = merge(&world, "guest", "new").await;
    assert_eq!(repeat.headers["idempotent-replayed"], "true");
    assert_eq!(repeat.expect(200), merged);
    assert_eq!(
        world.db.rows("SELECT * FROM ledger_entry WHERE kind <> 'MERGE' ORDER BY id").await,
        entries
    );
    let pair = "SELECT member_id, cans FROM ledger_entry WHERE kind = 'MERGE' ORDER BY id";
    assert_eq!(world.db.rows(pair).await, ["guest -75", "new 75"]);
    assert_eq!(world.db.count("admin_action WHERE action = 'member.merge'").await, 1);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn either_member_s_cans_pay_the_other_s_debt_and_come_back_with_a_reversal() {
    let world = World::shop().await;
    for (debtor, other, from, to) in [("a", "b", "a", "b"), ("c", "d", "d", "c")] {
        let paid = world.top_up(debtor).await;
        let spend = world.spend(debtor, debtor, 60).await.expect(200);
        world.refund(&paid, 10_000).await;
        world.app_server(grant_request(other, other, 100)).await.expect(200);

        merge(&world, from, to).await.expect(200);
        assert_eq!(world.wallet(to).await, [0, 40, 0]);
        world.app_server(reverse_request(&spend)).await.expect(200);
        assert_eq!(world.wallet(to).await, [0, 100, 0]);
    }
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn what_the_old_id_began_ends_in_the_newest_wallet() {
    let world = World::promotion().await;
    let refunded = world.top_up("guest").await;
    world.break_payouts().await;
    world.top_up("guest").await;
    world.mend_payouts().await;
    let unverified = world.pay("guest").await;
    let grant = world.app_server(grant_request("1", "guest", 7)).await.expect(200);
    let hold = world.app_server(hold_request("call", "guest", 50)).await.expect(200);
    merge(&world, "guest", "between").await.expect(200);
    merge(&world, "between", "new").await.expect(200);
    assert_eq!(world.view("/admin/wallet?memberId=new").await["heldCans"], 50);

    assert_eq!(world.verify(&unverified).await.expect(200)["memberId"], "new");
    world.verify(&refunded).await.expect(200);
    world.make_jobs_due().await;
    world.work().await;
    assert_eq!(world.app_server(hold_request("call", "guest", 50)).await.expect(200), hold);
    world.app_server(capture_request(&hold, Some(10))).await.expect(200);
    world.app_server(take_back_request(&grant)).await.expect(200);
    world.refund(&refunded, 10_000).await;
    world.top_up("guest").await;
    assert_eq!(world.spend("1", "guest", 1).await.expect(200)["memberId"], "new");

    assert_eq!(world.wallet("new").await, [300, 19, 0]);
    assert_eq!([world.wallet("guest").await, world.wallet("between").await], [[0; 3]; 2]);
    assert_eq!(
        column(&world.view("/admin/wallet/charges?memberId=new").await, "memberId"),
        ["new"; 4]
    );
    merge(&world, "guest", "between").await.expect(200);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_store_purchase_with_the_old_account_token_reaches_the_new_member() {
    let world = World::shop().await;
    let apple = world.sandbox.payments.provider("APPLE");
    let mut proofs = Vec::new();
    for _ in 0..2 {
        let charge = world.start_charge("guest", "APPLE").await;
        proofs.push(apple.proof(&apple.sell(&charge["checkout"], &Terms::default()).unwrap()));
    }
    merge(&world, "guest", "new").await.expect(200);

    let verify = |proof: &Value| Request::post(&apple.verify_path(), proof.clone());
    world.member("stranger", verify(&proofs[0])).await.problem(422, "account_mismatch");
    for (member, proof) in [("new", 0), ("guest", 1), ("guest", 0), ("new", 1)] {
        assert_eq!(
            world.member(member, verify(&proofs[proof])).await.expect(200)["memberId"],
            "new"
        );
    }
    world.member("stranger", verify(&proofs[0])).await.problem(409, "payment_already_used");
    assert_eq!(world.wallet("new").await, [200, 0, 0]);
}

#[tokio::test]
async fn first_charge_limits_and_blocks_count_both_members() {
    let world = World::shop().await;
    world.event(json!({ "kind": "FIRST_CHARGE", "bonusPercent": "50" })).await;
    world.top_up("guest").await;
    for (member, won) in [("guest", "20000"), ("new", "90000")] {
        restrict(&world, json!({ "memberId": member, "dailyLimit": { "KRW": won } }))
            .await
            .expect(200);
    }
    merge(&world, "guest", "new").await.expect(200);

    world.top_up("new").await;
    assert_eq!(world.wallet("new").await, [200, 50, 0]);
    for member in ["new", "guest"] {
        let start =
            Request::post("/charges", json!({ "productId": PRODUCT, "gateway": "BOOTPAY" }));
        world.member(member, start).await.problem(422, "limit_reached");
    }

    restrict(&world, json!({ "memberId": "banned", "blocked": true })).await.expect(200);
    merge(&world, "banned", "new").await.expect(200);
    assert_eq!(world.spend("1", "new", 1).await.json["code"], "member_blocked");
}

#[tokio::test]
async fn bad_merges_change_nothing_and_the_old_id_cannot_close_or_block_the_new_one() {
    let world = World::shop().await;
    for member in ["guest", "new", "other", "closed"] {
        world.app_server(grant_request(member, member, 10)).await.expect(200);
    }
    close(&world, "closed").await.expect(200);
    merge(&world, "guest", "new").await.expect(200);
    let members = world.db.rows("SELECT * FROM member").await;

    for (from, to, status, code) in [
        ("new", "new", 422, "same_member"),
        ("new", "guest", 422, "same_member"),
        ("new", "closed", 422, "member_closed"),
        ("closed", "new", 422, "member_closed"),
        ("guest", "other", 409, "member_merged"),
        ("guest", "unseen", 409, "member_merged"),
        ("unseen", "new", 404, "unknown_member"),
        ("other", "", 400, "malformed_request"),
    ] {
        merge(&world, from, to).await.problem(status, code);
    }
    close(&world, "guest").await.problem(409, "member_merged");
    restrict(&world, json!({ "memberId": "guest", "blocked": true }))
        .await
        .problem(409, "member_merged");
    assert_eq!(world.db.rows("SELECT * FROM member").await, members);
}

#[tokio::test]
async fn a_top_up_or_a_refund_that_races_a_merge_is_never_stranded() {
    let world = World::promotion().await;
    for (guest, new, is_merge_first) in [("a", "b", true), ("d", "c", false)] {
        let (earlier, paid) = (world.top_up(guest).await, world.pay(guest).await);
        let payments = async {
            tokio::join!(world.verify(&paid), world.refund(&earlier, 5000)).0.expect(200);
        };
        let merging = async { drop(merge(&world, guest, new).await.expect(200)) };
        match is_merge_first {
            true => stage(&world, (ENTRY, 1), merging, MEMBER_LOCK, payments).await,
            false => stage(&world, (ENTRY, 1), payments, "FOR UPDATE OF member", merging).await,
        };
        assert_eq!([world.wallet(guest).await, world.wallet(new).await], [[0; 3], [150, 15, 0]]);
        let stranded = format!("charge_event_job WHERE member_id = '{guest}'");
        assert_eq!(world.db.count(&stranded).await, 0);
    }
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn members_from_before_lots_can_be_merged() {
    let world = World::shop().await;
    let paid = world.top_up("guest").await;
    let spend = world.spend("1", "guest", 100).await.expect(200);
    world.refund(&paid, 3000).await;
    world.top_up("new").await;
    let own = world.spend("2", "new", 100).await.expect(200);
    forget_lots(&world).await;
    world.app_server(reverse_part_request("r", &own, 50)).await.expect(200);

    merge(&world, "guest", "new").await.expect(200);
    assert_eq!(world.wallet("new").await, [20, 0, 0]);
    world.app_server(reverse_request(&spend)).await.expect(200);
    world.refund(&paid, 7000).await;
    assert_eq!(world.wallet("new").await, [50, 0, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_merge_never_loosens_a_member_s_own_limit() {
    let world = World::shop_with(&[("TOP_UP_DAILY_LIMIT", "KRW=100000,USD=80")]).await;
    let won = |amount: &str| json!({ "KRW": amount });
    let both = |won: &str, dollars: &str| json!({ "KRW": won, "USD": dollars });
    let rows = [
        (json!(null), json!(null), Some(json!(null))),
        (json!({}), json!(null), Some(json!(null))),
        (json!({}), json!({}), Some(json!({}))),
        (won("500000"), json!({}), Some(won("500000"))),
        (won("500000"), json!(null), Some(won("100000"))),
        (won("10000"), json!(null), Some(won("10000"))),
        (both("500000", "500"), json!(null), Some(json!(null))),
        (both("10000", "500"), json!(null), Some(both("10000", "80"))),
        (won("10000"), both("500000", "500"), None),
        (json!({ "EUR": "1000" }), json!(null), None),
    ];
    for (row, (one, other, expected)) in rows.iter().enumerate() {
        for (order, limits) in [[one, other], [other, one]].into_iter().enumerate() {
            let ids = ["from", "to"].map(|side| format!("{side}-{row}-{order}"));
            for (id, limit) in ids.iter().zip(limits) {
                // The API takes a limit only in a currency that some product is priced in.
                let sql = format!(
                    "INSERT INTO member (id, account_token, daily_limit)
                     VALUES ('{id}', UUID(), NULLIF('{limit}', 'null'))"
                );
                world.db.execute(&sql).await;
            }
            let reply = merge(&world, &ids[0], &ids[1]).await;
            let Some(expected) = expected else {
                reply.problem(409, "limits_differ");
                continue;
            };
            reply.expect(200);
            let found = world.view(&format!("/admin/wallet/limits?memberId={}", ids[1])).await;
            assert_eq!(&found["dailyLimit"], expected, "{one} and {other}");
        }
    }
}

#[tokio::test]
async fn the_shop_offers_the_old_id_what_its_purchase_would_earn() {
    let world = World::shop().await;
    world.event(json!({ "kind": "FIRST_CHARGE", "bonusPercent": "50" })).await;
    world.top_up("new").await;
    let offered = async || {
        let products = world.member("guest", Request::get("/products")).await.expect(200);
        shown(&products["items"][0], "bonusCans")
    };
    assert_eq!(offered().await, "50");
    merge(&world, "guest", "new").await.expect(200);
    assert_eq!(offered().await, "0");
}

#[tokio::test]
async fn a_payment_that_was_pending_at_the_merge_can_still_be_checked() {
    let world = World::shop().await;
    let (bootpay, paid) = (&world.sandbox.payments.bootpay, world.pay("guest").await);
    bootpay.change(&paid.receipt_id, |receipt| receipt.status = 5);
    world.verify(&paid).await.expect(202);
    merge(&world, "guest", "new").await.expect(200);
    bootpay.change(&paid.receipt_id, |receipt| receipt.status = 1);

    let check = Request::new("POST", &format!("/admin/charges/{}/check", paid.charge_id));
    assert_eq!(shown(&world.operator(check).await.expect(200), "status memberId"), "COMPLETE new");
}
