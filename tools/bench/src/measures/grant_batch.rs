//! A grant batch for members with a history, while some of them top up.

use std::cell::Cell;

use anyhow::{Result, ensure};
use makegood_host::{
    Function,
    gateway::{Reply, Request},
};
use serde_json::{Value, json};

use super::top_ups::{complete, pay_as};
use crate::{
    report::{Line, Target},
    rig::{Rig, invoke, peak_memory_mb},
    seed::buyer_id,
    timing::{percentile, timed},
};

const MEMBERS: usize = 100_000;
const BATCHES: &str = "/admin/grant-batches";

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let (members, database) = (rig.sized(MEMBERS), rig.database().await?);
    let ids = Vec::from_iter((0..members).map(buyer_id));
    let importer = Operator::new(rig, rig.function("admin", &database)?);
    for ids in ids.chunks(10_000) {
        let rows = String::from_iter(ids.iter().map(|id| format!("{id},100,10,true\n")));
        let file = format!("memberId,paidCans,bonusCans,hasCharged\n{rows}");
        let import = Request::new("POST", "/admin/wallet/import").body("text/csv", file);
        while importer.send(&import).await?.status == 202 {}
    }

    let operator = Operator::new(rig, rig.function("admin", &database)?);
    let verify = rig.function("verify", &database)?;
    let upload = |path: &str| {
        let target = format!("{BATCHES}{path}?cans=50&reason=Sorry&expiresAt=2037-01-01T00:00:00Z");
        let request = Request::new("POST", &target).header("Idempotency-Key", "outage");
        request.body("text/csv", format!("memberId\n{}", ids.join("\n")))
    };
    let (preview, preview_ms) = timed(operator.send(&upload("/preview"))).await?;
    ensure!(preview.json["payable"] == members, "the preview is {}", preview.text);

    let is_paid = Cell::new(false);
    let batch = async {
        let outcome = timed(operator.finish(upload(""))).await;
        is_paid.set(true);
        outcome
    };
    let top_ups = async {
        let mut times = Vec::new();
        while times.is_empty() || !is_paid.get() {
            let paid = pay_as(rig, &verify, &ids[times.len() % members]).await?;
            times.push(complete(&verify, &paid).await?);
        }
        anyhow::Ok(times)
    };
    let ((batch, ms), times) = tokio::try_join!(batch, top_ups)?;
    database.expect_count("ledger_entry WHERE kind = 'GRANT' AND cans = 50", members).await?;
    database.expect_bonuses(times.len()).await?;
    let memory = peak_memory_mb(&operator.admin)?;

    let reverse = format!("{BATCHES}/{}/reverse", batch["id"]);
    let reverse = Request::post(&reverse, json!({ "reason": "A mistake" }));
    let (_, reverse_ms) = timed(operator.finish(reverse)).await?;
    database.expect_count("ledger_entry WHERE kind = 'GRANT_REVERSAL'", members).await?;

    let name = format!("`grant-batch`: {members} grants, beside {} top-ups", times.len());
    Ok(vec![
        Line::new(name, ms / 1000.0, "s").target(Target::Under(60.0)),
        Line::new("Peak memory", memory, "MB").target(Target::Under(64.0)),
        Line::new("99th percentile of those top-ups", percentile(times, 99), "ms"),
        Line::new("The batch's preview", preview_ms / 1000.0, "s"),
        Line::new("Taking the batch back", reverse_ms / 1000.0, "s"),
    ])
}

struct Operator {
    admin: Function,
    token: String,
}

impl Operator {
    fn new(rig: &Rig, admin: Function) -> Self {
        Self { admin, token: rig.sandbox.issuer.operator() }
    }

    async fn send(&self, request: &Request) -> Result<Reply> {
        let event = request.clone().bearer(&self.token).event();
        let reply = Reply::from(invoke(&self.admin, &event).await?);
        ensure!(reply.status < 300, "the answer was {}: {:.300}", reply.status, reply.text);
        Ok(reply)
    }

    /// Sends the request, and then resumes its batch until it is finished.
    async fn finish(&self, request: Request) -> Result<Value> {
        let mut reply = self.send(&request).await?;
        while reply.status == 202 {
            let resume = Request::new("POST", &format!("{BATCHES}/{}/resume", reply.json["id"]));
            reply = self.send(&resume).await?;
        }
        Ok(reply.json)
    }
}
