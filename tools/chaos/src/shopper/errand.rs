//! Requests that can be delayed, doubled and sent again, and what each answer commits Makegood to.

use chrono::Utc;
use futures_util::future::join_all;
use makegood_host::gateway::{Reply, Request};
use makegood_sandbox::payments::{SaleState, Webhook};
use rand::Rng;
use serde_json::json;

use super::{RECENT, Shopper, reported};

const SPEND_REVERSED: &str = "spend_reversed";
const GRANT_REVERSED: &str = "grant_reversed";

/// Each holds the index of a purchase, a grant, a spend, a withdrawal, a deduction or a merge.
#[derive(Clone)]
pub enum Errand {
    Verify(usize),
    /// With whether it announces the payment itself.
    Webhook(usize, Webhook, bool),
    /// Another member submits the purchase.
    Steal(usize),
    Report(usize),
    Grant(usize),
    Spend(usize),
    Reverse(usize),
    ReversePart(usize),
    Capture(usize),
    TakeBack(usize),
    Merge(usize),
    Withdraw(usize),
    Deduct(usize),
}

impl Shopper<'_> {
    pub(super) fn announce(&self, index: usize) -> Errand {
        let purchase = &self.purchases[index];
        if purchase.provider.name() == "external" {
            return Errand::Report(index);
        }
        let is_payment = purchase.is_good() && !purchase.was_refunded;
        Errand::Webhook(index, purchase.provider.announce(&purchase.id), is_payment)
    }

    /// Sends them all at once.
    pub(super) async fn run(&mut self, errands: Vec<Errand>) {
        let is_made = |errand: &Errand| match *errand {
            Errand::Grant(index) => self.grants[index].id.is_some(),
            Errand::Spend(index) => self.spends[index].id.is_some(),
            Errand::Withdraw(index) => !self.withdrawals[index].told.is_empty(),
            _ => false,
        };
        // Of two first tries at once, one may be refused and the other not. A repeat may not be.
        let is_repeat = errands.iter().any(is_made);
        // A reversed spend's key is refused. The release replays its first reply instead.
        let must_refuse = self.campaign.rollout.is_done()
            && matches!(errands[..], [Errand::Spend(index), ..] if self.spends[index].is_reversed);
        let replies = join_all(errands.iter().map(|errand| self.send(errand)));
        let (replies, has_lagged) = self.campaign.watching_lag(replies).await;
        for (errand, reply) in errands.into_iter().zip(replies) {
            match reply {
                Some(reply) => {
                    let is_refused =
                        [SPEND_REVERSED, GRANT_REVERSED].iter().any(|it| reply.json["code"] == *it);
                    let is_due =
                        is_refused || (!must_refuse && (!is_repeat || reply.status == 200));
                    if !self.note(&errand, &reply, has_lagged) || !is_due {
                        self.campaign.surprise(self.kind(&errand), &reply);
                    }
                    self.answered.push_back(errand);
                    self.answered.drain(..self.answered.len().saturating_sub(RECENT));
                }
                // Providers, support and the app's server insist. An app gives up half the time.
                None if matches!(errand, Errand::Verify(_)) && self.random.random_bool(0.5) => {}
                None => self.owed.push(errand),
            }
        }
    }

    fn kind(&self, errand: &Errand) -> &'static str {
        match errand {
            Errand::Verify(index) => match self.purchases[*index].provider.name() {
                "bootpay" => "verify: Bootpay",
                "hecto" => "verify: Hecto",
                "payverse" => "verify: Payverse",
                "apple" => "verify: Apple",
                "google" => "verify: Google",
                "portone" => "verify: PortOne",
                "stripe" => "verify: Stripe",
                _ => "verify: another gateway",
            },
            Errand::Webhook(_, _, true) => "webhook: payment",
            Errand::Webhook(_, _, false) => "webhook: refund, or unpaid",
            Errand::Steal(_) => "verify: another member's",
            Errand::Report(_) => reported::KIND,
            Errand::Grant(_) => "grant",
            Errand::Spend(_) => "spend",
            Errand::Reverse(_) => "reverse a spend",
            Errand::ReversePart(_) => "reverse part of a spend",
            Errand::Capture(_) => "capture a hold",
            Errand::TakeBack(_) => "take a grant back",
            Errand::Merge(_) => "operator: merge members",
            Errand::Withdraw(_) => "support: order a withdrawal",
            Errand::Deduct(_) => "operator: take cans",
        }
    }

    async fn send(&self, errand: &Errand) -> Option<Reply> {
        let campaign = self.campaign;
        let server = || campaign.sandbox.issuer.server("makegood/spend");
        let (node, request) = match errand {
            Errand::Verify(index) | Errand::Steal(index) => {
                let purchase = &self.purchases[*index];
                let mut proof = purchase.provider.proof(&purchase.id);
                let mut member = "another-member";
                if matches!(errand, Errand::Verify(_)) {
                    (member, proof["chargeId"]) = (&purchase.member, purchase.named_charge.clone());
                }
                let request = Request::post(&purchase.provider.verify_path(), proof);
                (&campaign.verify, request.bearer(&self.token(member)))
            }
            Errand::Webhook(index, webhook, _) => {
                // A provider signs each resend anew.
                let headers = self.purchases[*index].provider.sign(&webhook.body);
                let request = Request::post(&webhook.path, webhook.body.clone());
                (&campaign.verify, request.headers(&webhook.all_headers()).headers(&headers))
            }
            Errand::Grant(index) => {
                let grant = &self.grants[*index];
                let mut body =
                    json!({ "memberId": grant.member, "cans": grant.cans, "reason": grant.key });
                grant.ends_at.inspect(|end| body["expiresAt"] = json!(end));
                let request = Request::post("/grants", body).header("Idempotency-Key", &grant.key);
                (&campaign.admin, request.bearer(&campaign.sandbox.issuer.server("makegood/grant")))
            }
            Errand::Spend(index) => {
                let spend = &self.spends[*index];
                let mut body = json!({
                    "memberId": spend.member, "cans": spend.cans, "reason": spend.key,
                    "payeeId": spend.payee.to_string(),
                });
                spend.hold.as_ref().inspect(|hold| body["holdUntil"] = json!(hold.until));
                if spend.is_paid_only {
                    body["paidOnly"] = json!(true);
                }
                let request = Request::post("/spends", body).header("Idempotency-Key", &spend.key);
                (&campaign.admin, request.bearer(&server()))
            }
            Errand::Reverse(index) => {
                let spend = &self.spends[*index];
                let path = format!("/spends/{}/reverse", spend.id?);
                let request = Request::post(&path, json!({ "reason": spend.key }));
                (&campaign.admin, request.bearer(&server()))
            }
            Errand::Report(index) => return self.report(*index).await,
            Errand::ReversePart(index) => {
                let spend = &self.spends[*index];
                let path = format!("/spends/{}/reverse", spend.id?);
                let request = Request::post(&path, json!({ "cans": spend.part }));
                (&campaign.admin, request.header("Idempotency-Key", &spend.key).bearer(&server()))
            }
            Errand::Capture(index) => {
                let spend = &self.spends[*index];
                let path = format!("/spends/{}/capture", spend.id?);
                let request = Request::post(&path, json!({ "cans": spend.hold.as_ref()?.keeps }));
                (&campaign.admin, request.bearer(&server()))
            }
            Errand::TakeBack(index) => {
                let grant = &self.grants[*index];
                let path = format!("/grants/{}/reverse", grant.id?);
                let request = Request::post(&path, json!({ "reason": grant.key }));
                (&campaign.admin, request.bearer(&campaign.sandbox.issuer.server("makegood/grant")))
            }
            Errand::Merge(index) => {
                return campaign.operate(self.kind(errand), self.merge_request(*index)).await;
            }
            Errand::Withdraw(index) => {
                return campaign.operate(self.kind(errand), self.withdrawal_order(*index)).await;
            }
            Errand::Deduct(index) => {
                return campaign.operate(self.kind(errand), self.deduction_request(*index)).await;
            }
        };
        campaign.send(self.kind(errand), node, &request).await
    }

    /// False for an answer that cannot be right.
    fn note(&mut self, errand: &Errand, reply: &Reply, has_lagged: bool) -> bool {
        let (status, body) = (reply.status, &reply.json);
        match *errand {
            Errand::Verify(index) | Errand::Report(index) => {
                let purchase = &mut self.purchases[index];
                purchase.is_acknowledged |= status < 300;
                if status == 200 {
                    let [cans, bonus] = [&body["cans"], &body["bonus"]["cans"]]
                        .map(|cans| cans.as_i64().unwrap_or_default());
                    let charge_id = body["chargeId"].as_str().unwrap_or_default();
                    purchase.told.push((charge_id.into(), cans, bonus));
                }
                purchase.was_doubted |= has_lagged && status == 422 && purchase.is_good();
                match status {
                    200 => purchase.state == SaleState::Paid,
                    202 => purchase.state == SaleState::Pending || has_lagged,
                    409 => purchase.twin.is_some(),
                    _ => status == 422 && (!purchase.is_good() || has_lagged),
                }
            }
            Errand::Webhook(index, _, announces_payment) => {
                // Only a 5xx brings a resend, so the id has to be kept.
                let is_doubted = has_lagged && body["code"] == "unknown_payment";
                let purchase = &mut self.purchases[index];
                purchase.is_acknowledged |= announces_payment && status == 200;
                purchase.was_doubted |= announces_payment && is_doubted;
                status == 200 || is_doubted
            }
            Errand::Steal(_) => matches!(status, 202 | 409 | 422),
            Errand::Grant(index) => {
                let grant = &mut self.grants[index];
                grant.id = grant.id.or(body["id"].as_i64());
                status < 300
                    || (body["code"] == GRANT_REVERSED && grant.is_taken_back)
                    || (status == 400 && grant.ends_at.is_some_and(|end| end <= Utc::now()))
            }
            Errand::Spend(index) if status < 300 => {
                let id = body["id"].as_i64();
                id.is_some() && *self.spends[index].id.get_or_insert(id.unwrap_or(0)) == body["id"]
            }
            Errand::Spend(index) if body["code"] == SPEND_REVERSED => {
                let spend = &mut self.spends[index];
                let has_run_out = spend.hold.as_mut().is_some_and(|hold| {
                    hold.was_refused = true;
                    !hold.is_captured && hold.until <= Utc::now()
                });
                status == 409 && (spend.is_being_reversed || has_run_out)
            }
            Errand::Spend(index) if status == 400 => {
                self.spends[index].hold.as_ref().is_some_and(|hold| hold.until <= Utc::now())
            }
            Errand::Spend(_) => body["code"] == "too_few_cans",
            Errand::Reverse(index) => {
                self.spends[index].is_reversed |= status < 300;
                status < 300
            }
            Errand::ReversePart(index) => {
                let spend = &mut self.spends[index];
                spend.is_part_reversed |= status == 200;
                let is_too_late = spend.is_being_reversed && !spend.is_part_reversed;
                status == 200 || (body["code"] == "more_than_left" && is_too_late)
            }
            Errand::Capture(index) => self.note_capture(index, reply),
            Errand::TakeBack(_) => status == 200,
            Errand::Merge(index) => self.note_merge(index, reply),
            Errand::Withdraw(index) => self.note_withdrawal(index, reply),
            Errand::Deduct(_) => status == 200,
        }
    }
}
