//! Calls to the local APIs, over HTTP and with tokens, as a member or an operator makes them.

use anyhow::{Context, Result, ensure};
use makegood_core::http;
use makegood_host::wait_for;
use serde_json::{Value, json};

use super::Local;

impl Local {
    /// `route` is a method and a path, such as `GET /wallet`. A null body is left out.
    pub async fn call(&self, token: &str, route: &str, body: Value) -> Result<Value> {
        let (method, path) = route.split_once(' ').context("a route has a method and a path")?;
        let url = format!("{}{path}", self.sandbox.origin);
        let request = http::client().request(method.parse()?, url).bearer_auth(token);
        let reply = if body.is_null() { request } else { request.json(&body) }.send().await?;
        let (status, body) = (reply.status(), reply.json::<Value>().await?);
        ensure!(status.is_success(), "{route} answered {status}: {}", body["detail"]);
        Ok(body)
    }

    pub async fn operator(&self, route: &str, body: Value) -> Result<Value> {
        self.call(&self.sandbox.issuer.operator(), route, body).await
    }

    pub async fn member(&self, member: &str, route: &str, body: Value) -> Result<Value> {
        self.call(&self.sandbox.issuer.member(member), route, body).await
    }

    /// Puts `cans_100` and `cans_550` on sale, and starts an event that adds 10%.
    pub async fn open_shop(&self) -> Result<()> {
        for (cans, won, dollars) in [(100, "10000", "7.99"), (550, "50000", "39.99")] {
            let (name, prices) = (format!("{cans} cans"), json!({ "KRW": won, "USD": dollars }));
            let terms = json!({ "name": name, "sortOrder": cans, "cans": cans, "prices": prices });
            self.operator(&format!("PUT /admin/products/cans_{cans}"), terms).await?;
        }
        let event = json!({ "title": "10% more cans", "kind": "PERIOD", "bonusPercent": "10" });
        self.operator("POST /admin/charge/events", event).await.map(drop)
    }

    /// Starts a charge and pays at the sandbox's Bootpay. Returns the body for its verify.
    pub async fn pay(&self, member: &str, product: &str) -> Result<Value> {
        let new = json!({ "productId": product, "gateway": "BOOTPAY" });
        let charge = self.member(member, "POST /charges", new).await?;
        let receipt_id = self.sandbox.payments.bootpay.pay(&charge["checkout"]);
        Ok(json!({ "chargeId": charge["chargeId"], "receiptId": receipt_id }))
    }

    /// Pays and verifies, and returns the charge.
    pub async fn top_up(&self, member: &str, product: &str) -> Result<Value> {
        self.member(member, "POST /charges/verify", self.pay(member, product).await?).await
    }

    /// Waits until no run is waiting or under way, and returns the latest runs, newest first.
    pub async fn finished_runs(&self) -> Result<Vec<Value>> {
        let is_over = |run: &Value| run["status"] != "STARTING" && run["status"] != "STARTED";
        let runs = wait_for("the runs to end", async || {
            let page = self.operator("GET /api/batch/executions", Value::Null).await.ok()?;
            page["items"].as_array().filter(|runs| runs.iter().all(is_over)).cloned()
        });
        runs.await
    }
}
