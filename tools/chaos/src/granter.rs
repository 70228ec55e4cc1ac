//! An operator who makes grant batches, on an admin function that is killed part way through each.
//!
//! The sweeper has to finish one batch of each round. The other is taken back, and that is killed too.

use anyhow::Result;
use makegood_host::{Function, gateway::Request};
use serde_json::json;
use sqlx::AssertSqlSafe;

use crate::{campaign::Campaign, shopper::Grant};

const BATCHES: &str = "/admin/grant-batches";
/// More than one commit pays.
const MEMBERS: usize = 520;
const OPERATIONS_A_ROUND: u64 = 5000;
/// Each commit of a batch ends with this statement.
const STEP: &str = "UPDATE grant_batch SET";

pub struct Granter<'a> {
    campaign: &'a Campaign,
    pub members: Vec<String>,
    pub batches: Vec<Batch>,
    /// Requests that were killed with some members paid or taken back, and others not.
    pub kills: usize,
}

pub struct Batch {
    /// What each member gets. Its key is also the reason, and its member is empty.
    pub grant: Grant,
    pub is_reversed: bool,
}

impl<'a> Granter<'a> {
    pub fn new(campaign: &'a Campaign) -> Self {
        let members = Vec::from_iter((0..MEMBERS).map(|number| format!("listed-{number}")));
        Self { campaign, members, batches: Vec::new(), kills: 0 }
    }

    /// Until the faults are over. The release has no batches, so it waits for the upgrade.
    pub async fn grant(&mut self) {
        let campaign = self.campaign;
        while !campaign.rollout.is_upgraded() {
            if campaign.is_over.get() {
                return;
            }
            campaign.after(10).await;
        }
        while self.add_members().await.is_err() {
            campaign.after(10).await;
        }
        loop {
            for is_reversed in [false, true] {
                self.make_batch(is_reversed).await;
            }
            campaign.after(OPERATIONS_A_ROUND).await;
            if campaign.is_over.get() {
                return;
            }
        }
    }

    async fn add_members(&self) -> Result<()> {
        let rows = Vec::from_iter(self.members.iter().map(|id| format!("('{id}', UUID())")));
        let insert =
            format!("INSERT IGNORE INTO member (id, account_token) VALUES {}", rows.join(","));
        sqlx::raw_sql(AssertSqlSafe(insert)).execute(&self.campaign.db).await?;
        Ok(())
    }

    async fn make_batch(&mut self, is_reversed: bool) {
        let (key, cans) = (format!("batch-{}", self.batches.len()), self.batches.len() as i64 + 1);
        let file = format!("memberId\n{}\nnobody", self.members.join("\n"));
        let create = Request::new("POST", &format!("{BATCHES}?cans={cans}&reason={key}"));
        self.send_and_kill(create.body("text/csv", file).header("Idempotency-Key", &key), 2).await;
        if is_reversed {
            let reverse = format!("{BATCHES}/{}/reverse", self.id_of(&key).await);
            // The first such statement stops the batch.
            self.send_and_kill(Request::post(&reverse, json!({ "reason": key })), 3).await;
        }
        let grant = Grant {
            key,
            member: String::new(),
            cans,
            ends_at: None,
            id: None,
            is_taken_back: is_reversed,
        };
        self.batches.push(Batch { grant, is_reversed });
    }

    /// Sends the request until it is answered, or is killed before its `nth` commit of the batch.
    async fn send_and_kill(&mut self, request: Request, nth: usize) {
        let (campaign, kind) = (self.campaign, "operator: grant batch");
        let (node, request) =
            (&campaign.granting, request.bearer(&campaign.sandbox.issuer.operator()));
        loop {
            let mut hold = node.proxy.hold(STEP, nth);
            let mut reply = std::pin::pin!(campaign.send(kind, node, &request));
            let reply = tokio::select! {
                reply = &mut reply => reply,
                () = hold.reached() => {
                    node.functions.iter().for_each(Function::kill);
                    drop(hold);
                    reply.await;
                    self.kills += 1;
                    return;
                }
            };
            node.proxy.disarm();
            match reply {
                Some(reply) if reply.status >= 300 => return campaign.surprise(kind, &reply),
                Some(_) => return,
                None => {}
            }
        }
    }

    async fn id_of(&self, key: &str) -> i64 {
        loop {
            let list = self.campaign.operate("operator: list", Request::get(BATCHES)).await;
            if let Some(newest) = list.map(|list| list.json["items"][0].clone()) {
                return newest["id"].as_i64().filter(|_| newest["reason"] == key).unwrap_or(0);
            }
        }
    }
}
