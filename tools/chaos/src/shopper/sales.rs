//! What happens at the providers: payments, some of them made twice, and their refunds.

use chrono::Utc;
use makegood_host::gateway::Request;
use makegood_sandbox::payments::{SaleState, Terms, stripe::Step};
use rand::{Rng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{Errand, Purchase, Shopper, Start};
use crate::{
    marketer::{PRODUCT, Span},
    own_gateway,
};

pub const GATEWAYS: &[&str] =
    &["BOOTPAY", "HECTO", "PAYVERSE", "APPLE", "GOOGLE", "PORTONE", "STRIPE", own_gateway::GATEWAY];
/// The release has only the first so many. The other providers list their payments, and take only
/// one payment for a charge.
const IN_THE_RELEASE: usize = 5;

impl Shopper<'_> {
    pub(super) async fn top_up(&mut self) {
        let member = self.member();
        let errands = self.start_and_pay(member).await;
        self.run(errands).await;
    }

    /// Returns the verifies and webhooks to send at once.
    pub(super) async fn start_and_pay(&mut self, member: String) -> Vec<Errand> {
        let known =
            if self.campaign.rollout.is_upgraded() { GATEWAYS.len() } else { IN_THE_RELEASE };
        let gateway = *GATEWAYS[..known].choose(&mut self.random).expect("there are some");
        if gateway == own_gateway::GATEWAY {
            self.pay_at_own_gateway(member).await;
            return Vec::new();
        }
        let is_listed = GATEWAYS[IN_THE_RELEASE..].contains(&gateway);
        let new = json!({ "productId": PRODUCT, "gateway": gateway });
        let request = Request::post("/charges", new).bearer(&self.token(&member));
        let (campaign, from) = (self.campaign, Utc::now());
        let reply = campaign.send("start a charge", &campaign.verify, &request).await;
        let start = Start { member, gateway, span: Span { from, to: Utc::now() } };
        self.starts.push(start.clone());
        let Some(reply) = reply else { return Vec::new() };
        if reply.status != 201 {
            campaign.surprise("start a charge", &reply);
            return Vec::new();
        }
        let state = match self.random.random_range(0..100) {
            0..8 => SaleState::Pending,
            8..11 => SaleState::Failed,
            _ => SaleState::Paid,
        };
        let terms = Terms { state, ..Terms::default() };
        let first = self.pay(&start, &reply.json, terms.clone());
        if is_listed {
            // The list must bring it, whether or not anybody reports it.
            self.purchases[first].is_listed = true;
            if self.random.random_bool(0.2) {
                return Vec::new();
            }
        }
        let may_double =
            state == SaleState::Paid && !is_listed && !self.purchases[first].is_from_store();
        if may_double && self.random.random_bool(0.08) {
            let second = self.pay(&start, &reply.json, terms);
            (self.purchases[first].twin, self.purchases[second].twin) = (Some(second), Some(first));
            return [first, second].map(|index| self.tell(index)).concat();
        }
        self.tell(first)
    }

    /// Returns what is sent of a payment at once, and leaves the rest for later.
    fn tell(&mut self, index: usize) -> Vec<Errand> {
        let (verify, webhook) = (Errand::Verify(index), self.announce(index));
        let (now, later) = match self.random.random_range(0..10) {
            0..2 => (vec![verify], None),
            2..4 => (vec![verify], Some(webhook)),
            4..6 => (vec![webhook], None),
            6 => (vec![webhook], Some(verify)),
            7 => (vec![verify.clone(), verify], None),
            8 => (vec![verify, webhook], None),
            _ => (vec![webhook.clone(), verify, webhook], None),
        };
        self.owed.extend(later);
        now
    }

    pub(super) fn pay(&mut self, start: &Start, charge: &Value, terms: Terms) -> usize {
        let (gateway, state) = (start.gateway, terms.state);
        let is_store = matches!(gateway, "APPLE" | "GOOGLE");
        let quantity = if is_store { self.random.random_range(1..=4) } else { 1 };
        let provider = self.campaign.provider(gateway);
        let terms = Terms { quantity: Some(quantity), ..terms };
        let id = provider.sell(&charge["checkout"], &terms).expect("the checkout is our own");
        let names_charge = !is_store || self.random.random_bool(0.5);
        self.purchases.push(Purchase {
            provider,
            id,
            member: start.member.clone(),
            order: charge["chargeId"].as_str().unwrap_or_default().into(),
            named_charge: if names_charge { charge["chargeId"].clone() } else { Value::Null },
            started: start.span,
            quantity: quantity.into(),
            twin: None,
            state,
            refunded_percent: 0,
            was_refunded: false,
            was_refunded_in_full: false,
            is_contested: false,
            is_acknowledged: false,
            is_listed: false,
            was_doubted: false,
            told: Vec::new(),
        });
        self.purchases.len() - 1
    }

    pub(super) fn settle_one(&mut self) {
        let pending = self.purchases.iter().rposition(|it| it.state == SaleState::Pending);
        pending.into_iter().for_each(|index| self.settle(index));
    }

    /// One that had a 202 gets no webhook half the time, and is left to the sweeper.
    pub(super) fn settle(&mut self, index: usize) {
        let purchase = &mut self.purchases[index];
        if purchase.state != SaleState::Pending {
            return;
        }
        purchase.provider.settle(&purchase.id);
        purchase.state = SaleState::Paid;
        if !purchase.is_acknowledged || self.random.random_bool(0.5) {
            self.owed.push(self.announce(index));
        }
    }

    pub(super) fn refund(&mut self) {
        let Some(mut index) = self.recent(self.purchases.len()) else { return };
        // The second payment of an order waits for an operator, so it is no longer recent.
        if self.random.random_bool(0.1) {
            let twice = self.campaign.credited_twice.borrow();
            index =
                self.purchases.iter().rposition(|it| twice.contains(&it.order)).unwrap_or(index);
        }
        let purchase = &self.purchases[index];
        match purchase.twin.filter(|_| purchase.provider.name() == "payverse") {
            // Its notices do not say which payment they are of, so only this has one right result.
            Some(twin) if self.campaign.credited_twice.borrow().contains(&purchase.order) => {
                [index, twin].into_iter().for_each(|index| self.refund_by(index, 100));
            }
            Some(_) => {}
            None => {
                let percent = *[25, 50, 100].choose(&mut self.random).expect("there are three");
                self.refund_by(index, percent);
            }
        }
    }

    pub(super) fn refund_by(&mut self, index: usize, percent: i64) {
        let purchase = &mut self.purchases[index];
        let percent = percent.min(100 - purchase.refunded_percent);
        if purchase.state == SaleState::Paid && percent > 0 {
            purchase.provider.refund(&purchase.id, percent);
            purchase.refunded_percent += percent;
            purchase.was_refunded = true;
            // Google refunds whole items, and so may reach the whole sooner.
            let is_google = purchase.provider.name() == "google";
            let sale = || purchase.provider.sales().into_iter().find(|it| it.id == purchase.id);
            purchase.was_refunded_in_full |= purchase.refunded_percent == 100
                || (is_google && sale().is_some_and(|sale| sale.is_refunded_in_full()));
            self.announce_refund(index);
        }
    }

    pub(super) fn reverse_refund(&mut self) {
        let reversible = |it: &Purchase| it.provider.name() == "apple" && it.refunded_percent > 0;
        let Some(index) = self.purchases.iter().rposition(reversible) else { return };
        self.campaign.sandbox.payments.apple.reverse_refund(&self.purchases[index].id);
        self.purchases[index].refunded_percent = 0;
        self.announce_refund(index);
    }

    /// At Stripe, a bank disputes a payment, ends its dispute, or fails one of its refunds. Those that
    /// support has refunded are left alone, because the checker expects such refunds to stand.
    pub(super) fn contest(&mut self) {
        let is_free = |index: &usize| {
            let purchase = &self.purchases[*index];
            (purchase.provider.name(), purchase.state) == ("stripe", SaleState::Paid)
                && self.withdrawals.iter().all(|withdrawal| withdrawal.purchase != *index)
        };
        let Some(index) = (0..self.purchases.len()).rfind(is_free) else { return };
        let steps = [
            Step::Dispute,
            Step::Dispute,
            Step::WinDispute,
            Step::WinDispute,
            Step::LoseDispute,
            Step::FailRefund,
        ];
        let (stripe, purchase) =
            (&self.campaign.sandbox.payments.stripe, &mut self.purchases[index]);
        purchase.is_contested = true;
        for step in steps.choose_multiple(&mut self.random, 3) {
            stripe.take(&purchase.id, *step);
            let sale = purchase.provider.sales().into_iter().find(|it| it.id == purchase.id);
            let (part, whole) = sale.expect("it was sold").refunded;
            purchase.refunded_percent = part * 100 / whole;
            purchase.was_refunded |= part > 0;
            purchase.was_refunded_in_full |= part == whole;
        }
        self.announce_refund(index);
    }

    /// Where the provider has a list, a fifth of the notices never arrive, and are left to the sweeper.
    fn announce_refund(&mut self, index: usize) {
        let purchase = &self.purchases[index];
        if !(purchase.is_from_store() || purchase.is_listed) || self.random.random_bool(0.8) {
            self.owed.push(self.announce(index));
        }
    }

    pub(super) async fn steal(&mut self) {
        let Some(index) = self.recent(self.purchases.len()) else { return };
        if self.purchases[index].is_from_store() {
            self.run(vec![Errand::Steal(index)]).await;
        }
    }
}
