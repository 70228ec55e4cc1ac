//! Gifts, the reports, reconciliation and the action log.

mod actions;
mod balances;
mod cans;
mod command;
mod gifts;
mod growth;
mod identity;
mod payee_value;
mod reconcile;
mod sales;
mod summed_bonuses;

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{NaiveDate, TimeDelta, Timelike, Utc};
use makegood_sandbox::payments::Terms;

use crate::wallet::till::*;

/// Every time that a report goes by.
const TIMES: [(&str, &str); 11] = [
    ("member", "created_at"),
    ("ledger_entry", "created_at"),
    ("wallet_lot_move", "created_at"),
    ("payee_booking", "created_at"),
    ("charge", "completed_at"),
    ("charge", "paid_at"),
    ("charge_event_job", "created_at"),
    ("charge_event_job", "done_at"),
    ("payment_refund", "created_at"),
    ("store_amount", "created_at"),
    ("admin_action", "created_at"),
];

/// A shop in a zone where it is about noon, so that no test meets midnight.
struct Books {
    world: World,
    today: NaiveDate,
}

impl std::ops::Deref for Books {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Books {
    async fn open() -> Self {
        let now = Utc::now();
        let zone = format!("Etc/GMT{:+}", i64::from(now.hour()) - 12);
        let settings = [("TIME_ZONE", zone.as_str()), ("TEST_PAYMENT_MEMBERS", "a01,b2,c3")];
        Self { world: World::shop_with(&settings).await, today: now.date_naive() }
    }

    fn day(&self, days_ago: i64) -> NaiveDate {
        self.today - TimeDelta::days(days_ago)
    }

    /// The query for the days from `first` to `last` days ago.
    fn days(&self, first: i64, last: i64) -> String {
        format!("from={}&to={}", self.day(first), self.day(last))
    }

    /// Makes all that has happened a day older.
    async fn next_day(&self) {
        let moves = TIMES
            .map(|(table, time)| format!("UPDATE {table} SET {time} = {time} - INTERVAL 1 DAY;"));
        self.db.execute(&(moves.concat() + "DELETE FROM report_day")).await;
    }

    async fn report(&self, name: &str, query: &str) -> Value {
        self.view(&format!("/admin/reports/{name}?{query}")).await
    }

    async fn ask(&self, name: &str, query: &str) -> Reply {
        self.operator(Request::get(&format!("/admin/reports/{name}?{query}"))).await
    }

    /// Without the byte order mark, and with plain line ends.
    async fn csv(&self, name: &str, query: &str) -> String {
        let reply = self.ask(name, &format!("{query}&format=csv")).await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        let csv = String::from_utf8(BASE64_STANDARD.decode(reply.text).unwrap()).unwrap();
        csv.strip_prefix('\u{feff}').unwrap().replace("\r\n", "\n")
    }

    /// Pays and verifies, and returns the provider's id.
    async fn buy(&self, member: &str, gateway: &str, currency: &str, terms: Terms) -> String {
        let new = json!({ "productId": PRODUCT, "gateway": gateway, "currency": currency });
        let charge = self.member(member, Request::post("/charges", new)).await.expect(201);
        let provider = self.sandbox.payments.provider(gateway);
        let id = provider.sell(&charge["checkout"], &terms).unwrap();
        let mut proof = provider.proof(&id);
        proof["chargeId"] = charge["chargeId"].clone();
        self.member(member, Request::post(&provider.verify_path(), proof)).await.expect(200);
        id
    }

    /// Delivers the webhook for what last happened to the sale.
    async fn announce(&self, gateway: &str, id: &str) {
        let webhook = self.sandbox.payments.provider(gateway).announce(id);
        send(&self.verify, posted(&webhook)).await.expect(200);
    }

    async fn refund_percent(&self, gateway: &str, id: &str, percent: i64) {
        self.sandbox.payments.provider(gateway).refund(id, percent);
        self.announce(gateway, id).await;
    }

    async fn give(&self, key: &str, member: &str, cans: i64, gift: Value) -> Reply {
        let mut body = json!({ "memberId": member, "cans": cans, "reason": "a gift" });
        body.as_object_mut().unwrap().extend(gift.as_object().unwrap().clone());
        self.app_server(Request::post("/spends", body).header("Idempotency-Key", key)).await
    }

    /// Leaves the rows as code that knows no lots would have.
    async fn forget_lots(&self) {
        let forget = "DELETE FROM wallet_lot; DELETE FROM wallet_lot_move;
                      UPDATE member SET lots_entry_id = 0, adopted_entry_id = 0";
        self.db.execute(forget).await;
    }
}

fn test_payment() -> Terms {
    Terms { test: true, ..Terms::default() }
}

/// The values of `names` in each of the items.
fn lines(items: &Value, names: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| shown(item, names)).collect()
}
