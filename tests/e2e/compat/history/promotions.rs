//! The history's capped and restricted promotions, and its edits of a product and a promotion.

use crate::{compat::site::Site, support::*};

const EVENTS: &str = "/admin/charge/events";
const LARGE: &str = "cans_1000";

pub async fn write(site: &mut Site) {
    for (name, price) in [("A thousand", "100000"), ("천 캔", "90000")] {
        let product = json!({ "cans": 1000, "prices": { "KRW": price }, "name": name });
        site.put(&format!("/admin/products/{LARGE}"), product).await;
    }
    let capped = json!({
        "title": "The first two", "bonusPercent": "50", "productIds": [LARGE], "minCans": 1000,
        "totalLimit": 2, "budgetCans": 1000, "perMemberLimit": 1, "bonusExpiresInDays": 30,
    });
    let capped = site.event(capped).await;
    edit(site, capped, json!({ "bonusPercent": "20" })).await;

    let invited = json!({
        "title": "By invitation", "bonusPercent": null, "bonusCans": 70, "gateways": ["HECTO"],
        "priority": 1, "active": false,
    });
    let invited = site.event(invited).await;
    let audience = Request::new("PUT", &format!("{EVENTS}/{invited}/audience"));
    site.operator(audience.body("text/csv", "memberId\npromo-invited\n")).await.expect(200);
    edit(site, invited, json!({ "active": true })).await;

    // Bootpay gives a payment's time in whole seconds, and these have to follow the edits.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    for (member, product, gateway) in [
        ("promo-capped", LARGE, "BOOTPAY"),
        ("promo-invited", PRODUCT, "HECTO"),
        ("promo-uninvited", PRODUCT, "HECTO"),
    ] {
        site.credit_charge(member, json!({ "productId": product, "gateway": gateway })).await;
    }
}

async fn edit(site: &Site, id: i64, terms: Value) {
    site.operator(Request::new("PATCH", &format!("{EVENTS}/{id}")).json(terms)).await.expect(200);
}

/// Whoever does not qualify gets the 10% that is open to everyone.
pub async fn do_new_business(site: &mut Site) {
    for (member, product, gateway, bonus) in [
        ("promo-capped", LARGE, "BOOTPAY", 100),
        ("promo-second", LARGE, "BOOTPAY", 200),
        ("promo-third", LARGE, "BOOTPAY", 100),
        ("promo-invited", PRODUCT, "HECTO", 70),
        ("promo-invited", PRODUCT, "BOOTPAY", 10),
        ("promo-uninvited", PRODUCT, "HECTO", 10),
    ] {
        let new = json!({ "productId": product, "gateway": gateway });
        let charge = site.credit_charge(member, new).await;
        assert_eq!(charge["bonus"]["cans"], bonus, "{member} at {gateway}");
    }
}
