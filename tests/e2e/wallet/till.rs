//! The wallet's routes, as the app's server and operators call them.

pub use crate::support::*;

pub fn spend_request(key: &str, member: &str, cans: i64) -> Request {
    let body = json!({ "memberId": member, "cans": cans, "reason": "a sticker" });
    Request::post("/spends", body).header("Idempotency-Key", key)
}

pub fn grant_request(key: &str, member: &str, cans: i64) -> Request {
    let body = json!({ "memberId": member, "cans": cans, "reason": "a gift" });
    Request::post("/grants", body).header("Idempotency-Key", key)
}

pub fn reverse_request(spend: &Value) -> Request {
    Request::new("POST", &format!("/spends/{}/reverse", spend["id"]))
}

/// `more` adds fields to the spend.
pub fn spend_request_with(key: &str, member: &str, cans: i64, more: Value) -> Request {
    let mut body = json!({ "memberId": member, "cans": cans, "reason": "a call" });
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    Request::post("/spends", body).header("Idempotency-Key", key)
}

pub const FAR_OFF: &str = "2037-01-01T00:00:00Z";

pub fn hold_request(key: &str, member: &str, cans: i64) -> Request {
    spend_request_with(key, member, cans, json!({ "holdUntil": FAR_OFF }))
}

pub fn capture_request(hold: &Value, cans: Option<i64>) -> Request {
    let body = cans.map_or(json!({}), |cans| json!({ "cans": cans }));
    Request::post(&format!("/spends/{}/capture", hold["id"]), body)
}

pub fn release_request(hold: &Value) -> Request {
    Request::new("POST", &format!("/spends/{}/release", hold["id"]))
}

pub fn reverse_part_request(key: &str, spend: &Value, cans: i64) -> Request {
    reverse_request(spend).json(json!({ "cans": cans })).header("Idempotency-Key", key)
}

pub fn take_back_request(grant: &Value) -> Request {
    Request::new("POST", &format!("/grants/{}/reverse", grant["id"]))
}

pub fn merge_request(from: &str, to: &str) -> Request {
    Request::post("/admin/members/merge", json!({ "from": from, "to": to, "reason": "signed up" }))
}

/// The values of `names`, with a space between.
pub fn shown(value: &Value, names: &str) -> String {
    let text = |name| value[name].as_str().map_or_else(|| value[name].to_string(), String::from);
    Vec::from_iter(names.split(' ').map(text)).join(" ")
}

pub trait Till {
    async fn app_server(&self, request: Request) -> Reply;
    async fn spend(&self, key: &str, member: &str, cans: i64) -> Reply;
    async fn adjust(&self, key: &str, member: &str, account: &str, cans: i64) -> Reply;
    /// Refunds `won` more at Bootpay, and sends its webhook.
    async fn refund(&self, paid: &Paid, won: i64);
    async fn view(&self, target: &str) -> Value;
    /// Each entry's kind and net cans, oldest first.
    async fn ledger(&self, member: &str) -> Vec<String>;
    async fn assert_audit_passes(&self);
}

impl Till for World {
    async fn app_server(&self, request: Request) -> Reply {
        let token = self.sandbox.issuer.server("makegood/spend makegood/grant");
        send(&self.admin, request.bearer(&token)).await
    }

    async fn spend(&self, key: &str, member: &str, cans: i64) -> Reply {
        self.app_server(spend_request(key, member, cans)).await
    }

    async fn adjust(&self, key: &str, member: &str, account: &str, cans: i64) -> Reply {
        let body =
            json!({ "memberId": member, "account": account, "cans": cans, "reason": "sorry" });
        let request = Request::post("/admin/wallet/adjustments", body);
        self.operator(request.header("Idempotency-Key", key)).await
    }

    async fn refund(&self, paid: &Paid, won: i64) {
        self.sandbox.payments.bootpay.cancel(&paid.receipt_id, Some(won.into()));
        self.webhook(paid).await.expect(200);
    }

    async fn view(&self, target: &str) -> Value {
        send(&self.admin, Request::get(target).bearer(&self.sandbox.issuer.viewer()))
            .await
            .expect(200)
    }

    async fn ledger(&self, member: &str) -> Vec<String> {
        let sql =
            format!("SELECT kind, cans FROM ledger_entry WHERE member_id = '{member}' ORDER BY id");
        self.db.rows(&sql).await
    }

    async fn assert_audit_passes(&self) {
        let report = self.sweep("audit").await;
        assert_eq!(shown(&report, "finished violations"), "true 0", "{report}");
    }
}
