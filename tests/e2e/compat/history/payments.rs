//! The history's payments: credited, refunded, waiting for a provider or for an operator.

use makegood_sandbox::payments::Fault;

use super::past_days::refund_here;
use crate::{compat::site::Site, support::*};

pub const GATEWAYS: [&str; 5] = ["BOOTPAY", "HECTO", "PAYVERSE", "APPLE", "GOOGLE"];

pub async fn top_ups_and_refunds(site: &mut Site) {
    for gateway in GATEWAYS {
        site.credit("regular", gateway).await;
    }
    site.buy("unverified", "BOOTPAY", json!({})).await;
    let test = site.buy("tester", "BOOTPAY", json!({ "test": true })).await;
    site.submit(&test).await.expect(200);
    let silent = site.buy("announced", "APPLE", json!({ "quantity": 2 })).await;
    site.announce(&silent).await.expect(200);

    let halved = site.credit("part-refunded", "BOOTPAY").await;
    site.refund(&halved, 50).await;
    let early = site.buy("refunded-early", "BOOTPAY", json!({})).await;
    site.refund(&early, 100).await;
    let reversed = site.credit("reversed", "APPLE").await;
    site.refund(&reversed, 100).await;
    site.sandbox.payments.apple.reverse_refund(&reversed.id);
    site.announce(&reversed).await.expect(200);
}

pub async fn closed_rechecks(site: &mut Site) {
    for member in ["settled", "abandoned"] {
        let sale = site.buy(member, "BOOTPAY", json!({ "state": "pending" })).await;
        site.submit(&sale).await.expect(202);
    }
    site.sandbox.payments.provider("BOOTPAY").settle(&site.sale("settled", "BOOTPAY").id);
    let age = "UPDATE task SET created_at = NOW(6) - INTERVAL 31 DAY
               WHERE member_id = 'abandoned';
               UPDATE task SET due_at = NOW(6) WHERE member_id IN ('settled', 'abandoned')";
    site.db.execute(age).await;
    site.sweep("providers").await;
}

pub async fn open_tasks(site: &mut Site) {
    for gateway in ["BOOTPAY", "GOOGLE"] {
        let sale = site.buy("pending", gateway, json!({ "state": "pending" })).await;
        site.submit(&sale).await.expect(202);
    }
    for gateway in ["HECTO", "PAYVERSE"] {
        let sale = site.buy("outage", gateway, json!({})).await;
        site.provider(&sale).faults().set(Some(Fault::Down));
        assert_eq!(site.submit(&sale).await.status, 503);
        site.provider(&sale).faults().set(None);
    }
    site.sandbox.payments.google.fail_consumes(true);
    site.credit("unconsumed", "GOOGLE").await;
    site.sandbox.payments.google.fail_consumes(false);

    let sale = site.credit("refund-pending", "BOOTPAY").await;
    site.provider(&sale).faults().set(Some(Fault::Down));
    assert_eq!(refund_here(site, "refund-pending", "3000").await["status"], "PENDING");
    site.provider(&sale).faults().set(None);

    let sale = site.credit("refund-in-doubt", "BOOTPAY").await;
    site.refund(&sale, 100).await;
    site.sandbox.payments.bootpay.reverse_refund(&sale.id);
    site.announce(&sale).await.expect(200);
}

pub async fn unapplied(site: &mut Site) {
    let mut unknown = site.buy("new-product", "APPLE", json!({ "productId": "cans_500" })).await;
    unknown.charge_id = Value::Null;
    site.submit(&unknown).await.problem(422, "unknown_product");

    site.wallet("anonymous").await;
    let no_token = json!({ "checkout": { "productId": PRODUCT } });
    let anonymous = site.sell("anonymous", "GOOGLE", &no_token, json!({}));
    site.announce(&anonymous).await.expect(200);

    let mut order = site.start_charge("old-order", "BOOTPAY").await;
    order["checkout"]["orderId"] = "old-system-17".into();
    let stray = site.sell("old-order", "BOOTPAY", &order, json!({}));
    site.announce(&stray).await.expect(200);

    let first = site.credit("paid-thrice", "BOOTPAY").await;
    let order = json!({ "chargeId": first.charge_id, "checkout": first.checkout });
    for _ in 0..2 {
        let again = site.sell("paid-thrice", "BOOTPAY", &order, json!({}));
        site.submit(&again).await.problem(409, "second_payment");
    }
    review(site, "SECOND_PAYMENT", "apply", json!({})).await;

    let short = site.buy("underpaid", "BOOTPAY", json!({ "price": "100" })).await;
    assert_eq!(site.submit(&short).await.status, 422);
    review(site, "AMOUNT_MISMATCH", "dismiss", json!({ "reason": "refunded by hand" })).await;

    let test = site.buy("unlisted-tester", "HECTO", json!({ "test": true })).await;
    assert_eq!(site.submit(&test).await.status, 422);

    let old =
        site.buy("before-go-live", "BOOTPAY", json!({ "paidAt": "2020-06-01T00:00:00Z" })).await;
    site.submit(&old).await.problem(422, "before_go_live");
    site.refund(&old, 100).await;

    let sale = site.credit("refund-waiting", "PAYVERSE").await;
    site.refund(&sale, 20).await;
}

/// Applies or dismisses the oldest open item with this reason. The refund in doubt stays open.
pub async fn review(site: &Site, reason: &str, verb: &str, body: Value) {
    let open = site.get(&format!("/admin/unapplied-payments?reason={reason}")).await;
    let mut open = open["items"].as_array().unwrap().iter().rev();
    let oldest = open.find(|item| item["memberId"] != "refund-in-doubt");
    let id = &oldest.unwrap_or_else(|| panic!("no {reason} is open"))["id"];
    site.post(&format!("/admin/unapplied-payments/{id}/{verb}"), body).await.expect(200);
}
