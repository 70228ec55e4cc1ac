//! Three weeks of sales under a capped promotion, with gifts, a refund, a limit and a block.

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::calls::{post_once, send_csv};
use crate::local::Local;

const SHOPPERS: usize = 18;

/// Puts a day between shoppers, who all came within seconds.
const SPREAD_SALES: &str = "
    CREATE TEMPORARY TABLE shoppers
      SELECT id AS member_id, 1 + SUBSTRING(id, 9) * 5 % 13 AS days FROM member WHERE id LIKE 'shopper-%';
    UPDATE charge JOIN shoppers USING (member_id)
      SET created_at = created_at - INTERVAL days DAY, paid_at = paid_at - INTERVAL days DAY,
          completed_at = completed_at - INTERVAL days DAY;
    UPDATE payee_booking JOIN shoppers USING (member_id) SET created_at = created_at - INTERVAL days DAY;
    UPDATE ledger_entry JOIN shoppers USING (member_id) SET created_at = created_at - INTERVAL days DAY";

pub async fn add(local: &Local) -> Result<()> {
    let shoppers = Vec::from_iter((1..=SHOPPERS).map(|number| format!("shopper-{number}")));
    promotions(local, &shoppers).await?;
    let mut charges = Vec::new();
    for (place, shopper) in shoppers.iter().enumerate() {
        let product = if place % 3 == 1 { "cans_550" } else { "cans_100" };
        charges.push(local.top_up(shopper, product).await?["chargeId"].take());
    }
    local.execute(SPREAD_SALES).await?;

    let (server, operator) =
        (local.sandbox.issuer.server("makegood/spend"), local.sandbox.issuer.operator());
    for (shopper, (cans, payee)) in
        shoppers.iter().zip([(41, "creator-1"), (250, "creator-2"), (65, "creator-1")])
    {
        let gift =
            json!({ "memberId": shopper, "cans": cans, "reason": "응원 선물", "payeeId": payee });
        post_once(local, &server, "/spends", gift).await?;
    }
    let refund = format!("/admin/charges/{}/refunds", charges[0].as_str().unwrap_or_default());
    post_once(local, &operator, &refund, json!({ "reason": "청약 철회" })).await?;
    for standing in [
        json!({ "memberId": shoppers[1], "dailyLimit": { "KRW": "100000" } }),
        json!({ "memberId": shoppers[2], "blocked": true, "reason": "A stolen card" }),
    ] {
        local.operator("PUT /admin/wallet/limits", standing).await?;
    }
    Ok(())
}

/// Creates the promotions. Only the first is active, and only for `shoppers`, so other members'
/// bonuses do not change.
async fn promotions(local: &Local, shoppers: &[String]) -> Result<()> {
    let day = |days| Utc::now() + TimeDelta::days(days);
    let mut ids = Vec::<Value>::new();
    for mut terms in [
        json!({ "title": "복귀 회원 선착순 50명", "bonusPercent": "20", "startsAt": day(-14), "endsAt": day(9),
                "totalLimit": 50, "budgetCans": 2000, "bonusExpiresInDays": 30, "priority": 1 }),
        json!({ "title": "Big packs", "bonusCans": 100, "minCans": 500, "startsAt": day(12), "endsAt": day(26) }),
        json!({ "title": "Weekend", "bonusPercent": "5", "startsAt": day(-40), "endsAt": day(-38) }),
        json!({ "title": "첫 충전 2배", "kind": "FIRST_CHARGE", "bonusPercent": "100", "startsAt": day(3), "active": false }),
    ] {
        terms["kind"] = terms.get("kind").cloned().unwrap_or(json!("PERIOD"));
        ids.push(local.operator("POST /admin/charge/events", terms).await?["id"].take());
    }
    let route = format!("PUT /admin/charge/events/{}/audience", ids[0]);
    send_csv(local, &route, format!("memberId\n{}\n", shoppers.join("\n"))).await
}
