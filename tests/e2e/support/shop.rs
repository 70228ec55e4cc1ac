//! Top-ups through Bootpay, the way members and operators make them.

use super::{Expect, Reply, Request, Value, World, json, send};

/// 100 cans for 10,000 won or 599.80 dollars.
pub const PRODUCT: &str = "cans_100";

/// A charge that has been paid at the provider, and not yet verified.
#[derive(Clone)]
pub struct Paid {
    pub member: String,
    pub charge_id: String,
    pub receipt_id: String,
}

impl World {
    /// With [`PRODUCT`] on sale, and no event.
    pub async fn shop() -> Self {
        Self::shop_with(&[]).await
    }

    pub async fn shop_with(settings: &[(&str, &str)]) -> Self {
        let world = Self::with(settings).await;
        world.stock().await;
        world
    }

    /// With [`PRODUCT`] on sale, and event 1 adding 10%.
    pub async fn promotion() -> Self {
        let world = Self::shop().await;
        world.event(json!({})).await;
        world
    }

    pub async fn stock(&self) {
        let terms =
            json!({ "cans": 100, "prices": { "KRW": "10000", "USD": "599.80" }, "active": true });
        let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}"));
        self.operator(put.json(terms)).await.expect(200);
    }

    /// Creates an event that adds 10% since 2020, but for what `terms` says.
    pub async fn event(&self, terms: Value) -> i64 {
        let mut event = json!({
            "title": "Ten more",
            "kind": "PERIOD",
            "bonusPercent": "10",
            "startsAt": "2020-01-01T00:00:00Z",
        });
        event.as_object_mut().unwrap().extend(terms.as_object().unwrap().clone());
        let created = self.operator(Request::post("/admin/charge/events", event)).await.expect(201);
        created["id"].as_i64().unwrap()
    }

    /// Calls the members' API.
    pub async fn member(&self, member: &str, request: Request) -> Reply {
        send(&self.verify, request.bearer(&self.sandbox.issuer.member(member))).await
    }

    pub async fn start_charge(&self, member: &str, gateway: &str) -> Value {
        let new = json!({ "productId": PRODUCT, "gateway": gateway });
        self.member(member, Request::post("/charges", new)).await.expect(201)
    }

    pub async fn pay(&self, member: &str) -> Paid {
        let charge = self.start_charge(member, "BOOTPAY").await;
        Paid {
            member: member.into(),
            charge_id: charge["chargeId"].as_str().unwrap().into(),
            receipt_id: self.sandbox.payments.bootpay.pay(&charge["checkout"]),
        }
    }

    /// With the member's token, to send to any copy of the function.
    pub fn verify_request(&self, paid: &Paid) -> Request {
        let body = json!({ "chargeId": paid.charge_id, "receiptId": paid.receipt_id });
        Request::post("/charges/verify", body).bearer(&self.sandbox.issuer.member(&paid.member))
    }

    pub async fn verify(&self, paid: &Paid) -> Reply {
        send(&self.verify, self.verify_request(paid)).await
    }

    pub async fn top_up(&self, member: &str) -> Paid {
        let paid = self.pay(member).await;
        self.verify(&paid).await.expect(200);
        paid
    }

    /// Sends Bootpay's webhook for the receipt as it stands.
    pub async fn webhook(&self, paid: &Paid) -> Reply {
        let body = self.sandbox.payments.bootpay.webhook(&paid.receipt_id);
        send(&self.verify, Request::post("/webhooks/bootpay", body)).await
    }

    /// Paid, bonus and debt cans.
    pub async fn wallet(&self, member: &str) -> [i64; 3] {
        let wallet = self.member(member, Request::get("/wallet")).await.expect(200);
        ["paidCans", "bonusCans", "debtCans"].map(|field| wallet[field].as_i64().unwrap())
    }

    /// Makes the database refuse every bonus, with the message `bonuses are refused`. A first try is
    /// refused before it has used up a job's id, so that jobs stay numbered 1, 2, 3.
    pub async fn break_payouts(&self) {
        let trigger = "CREATE TRIGGER refuse_bonus BEFORE INSERT ON ledger_entry FOR EACH ROW
            IF NEW.kind = 'BONUS' THEN
              SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'bonuses are refused';
            END IF;
            CREATE TRIGGER refuse_first_try BEFORE INSERT ON charge_event_job FOR EACH ROW
            IF NEW.status = 'DONE' THEN
              SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'bonuses are refused';
            END IF";
        self.db.execute(trigger).await;
    }

    pub async fn mend_payouts(&self) {
        self.db.execute("DROP TRIGGER refuse_bonus; DROP TRIGGER refuse_first_try").await;
    }

    pub async fn make_jobs_due(&self) {
        self.db
            .execute("UPDATE charge_event_job SET next_retry_at = NOW(6) WHERE status = 'PENDING'")
            .await;
    }

    pub async fn expire_claims(&self) {
        let expire =
            "UPDATE charge_event_job SET lease_expires_at = NOW(6) WHERE status = 'PROCESSING'";
        self.db.execute(expire).await;
    }

    pub async fn work(&self) -> Value {
        self.worker.invoke(&json!({})).await.unwrap()
    }

    /// Each job's status and retry count, oldest first.
    pub async fn jobs(&self) -> Vec<String> {
        self.db.rows("SELECT status, retry_count FROM charge_event_job ORDER BY id").await
    }
}
