//! What operators do, what they see, and time passing.

use chrono::{DateTime, TimeDelta, Utc};
use makegood_sandbox::payments::bootpay::Bootpay;

use super::*;

/// Bootpay's two projects.
pub const BOOTPAYS: [&str; 2] = ["BOOTPAY", "HECTO"];
/// Those whose payments name an order and its price.
pub const ORDER_GATEWAYS: [&str; 3] = ["BOOTPAY", "HECTO", "PAYVERSE"];
pub const NONE: [&str; 0] = [];

impl<'a> Bought<'a> {
    /// Sends the id with no signature, so that the look-up alone decides.
    pub async fn verify_by_id(&self) -> Reply {
        match self.provider.name() {
            "apple" => self.verify_with(json!({ "transactionId": self.id })).await,
            _ => self.verify().await,
        }
    }

    pub async fn credited(self) -> Bought<'a> {
        self.verify().await.expect(200);
        self
    }

    /// Keeps the sweeper from learning of it, or of its refunds so far, from its provider's lists.
    pub fn unrecorded(self) -> Self {
        self.provider.backdate_history(&self.id, TimeDelta::days(365));
        self
    }

    pub fn lag(&self, lag: Option<Lag>) {
        self.provider.faults().lag(lag);
    }

    pub fn bootpay(&self) -> &Bootpay {
        match self.provider.name() {
            "hecto" => &self.world.sandbox.payments.hecto,
            _ => &self.world.sandbox.payments.bootpay,
        }
    }

    pub fn charge_id(&self) -> &str {
        self.charge["chargeId"].as_str().unwrap()
    }

    /// An operator has its charge checked with the provider.
    pub async fn check(&self) -> Reply {
        let path = format!("/admin/charges/{}/check", self.charge_id());
        self.world.operator(Request::post(&path, json!({}))).await
    }

    /// An operator's order to refund it, with a new key.
    pub fn refund_request(&self, mut terms: Value) -> Request {
        terms["reason"] = "asked for".into();
        let request = Request::post(&format!("/admin/charges/{}/refunds", self.charge_id()), terms);
        request.header("Idempotency-Key", &uuid::Uuid::new_v4().to_string())
    }

    pub async fn order_refund(&self, terms: Value) -> Value {
        self.world.operator(self.refund_request(terms)).await.expect(200)
    }

    /// Each amount that its provider has sent back on our orders.
    pub fn paid_out(&self) -> Vec<String> {
        self.provider.paid_out(&self.id).iter().map(|it| it.normalize().to_string()).collect()
    }

    /// An operator completes it from its id, saying whose it is and that it is of [`PRODUCT`].
    pub async fn complete_by_operator(&self) -> Reply {
        let missing = json!({
            "gateway": self.provider.name().to_uppercase(),
            "providerId": self.id,
            "memberId": self.member,
            "productId": PRODUCT,
        });
        self.world.operator(Request::post("/admin/payments/complete", missing)).await
    }

    /// The open unapplied items that name its id, oldest first.
    pub async fn items(&self) -> Vec<Value> {
        let search = Request::get(&format!("/admin/search?q={}", self.id));
        let found = self.world.operator(search).await.expect(200);
        let mut items = unapplied(self.world).await;
        items.retain(|item| found["unappliedIds"].as_array().unwrap().contains(&item["id"]));
        items
    }

    pub async fn causes(&self) -> Vec<Value> {
        self.items().await.iter().map(|item| item["cause"].clone()).collect()
    }

    /// An operator applies its oldest open item.
    pub async fn apply(&self, body: Value) -> Reply {
        review(self.world, self.items().await.first().expect("an open item"), "apply", body).await
    }

    /// Each status that a recheck of its id has.
    pub async fn rechecks(&self) -> Vec<String> {
        let of_id = format!("kind = 'RECHECK' AND subject = '{}'", self.id);
        let select = format!("SELECT DISTINCT status FROM task WHERE {of_id}");
        self.world.db.rows(&select).await
    }
}

pub async fn causes(world: &World) -> Vec<Value> {
    unapplied(world).await.iter().map(|item| item["cause"].clone()).collect()
}

pub async fn put_product(world: &World, id: &str, cans: i64, won: i64) {
    let terms = json!({ "cans": cans, "prices": { "KRW": won.to_string() } });
    let put = Request::new("PUT", &format!("/admin/products/{id}")).json(terms);
    world.operator(put).await.expect(200);
}

pub fn paid_ago(ago: TimeDelta) -> Terms {
    Terms { paid_at: Some(Utc::now() - ago), ..Terms::default() }
}

/// Sweeps as if every task had been opened so many hours ago.
pub async fn sweep_at_age(world: &World, hours: i64) {
    let age = format!("UPDATE task SET created_at = NOW(6) - INTERVAL {hours} HOUR");
    world.db.execute(&age).await;
    sweep(world).await;
}

/// Moves back the times of products, charges, payments, tasks and the sweeper's positions.
/// Promotions and the providers' own records keep theirs.
pub async fn pass(world: &World, time: TimeDelta) {
    let seconds = time.num_seconds();
    for (table, columns) in [
        ("product", "updated_at"),
        ("product_version", "created_at"),
        ("charge", "created_at paid_at completed_at"),
        ("payment", "created_at"),
        ("task", "created_at due_at"),
    ] {
        let moves = columns.split(' ').map(|it| format!("{it} = {it} - INTERVAL {seconds} SECOND"));
        world.db.execute(&format!("UPDATE {table} SET {}", Vec::from_iter(moves).join(", "))).await;
    }
    for row in world.db.rows("SELECT name, value FROM sweeper_state").await {
        let (name, value) = row.split_once(' ').unwrap();
        let mut value = serde_json::from_str(value).unwrap();
        move_back(&mut value, time);
        set_state(world, name, value).await;
    }
}

pub async fn set_state(world: &World, name: &str, value: Value) {
    let replace = format!("REPLACE INTO sweeper_state (name, value) VALUES ('{name}', '{value}')");
    world.db.execute(&replace).await;
}

fn move_back(value: &mut Value, by: TimeDelta) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| move_back(item, by)),
        Value::Object(fields) => fields.values_mut().for_each(|field| move_back(field, by)),
        _ => {
            if let Some(time) = value.as_str().and_then(|it| it.parse::<DateTime<Utc>>().ok()) {
                *value = json!(time - by);
            }
        }
    }
}
