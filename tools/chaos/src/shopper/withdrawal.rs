//! Support refunds the unused part of a top-up, while its member may be spending it.

use makegood_host::gateway::{Reply, Request};
use rand::{Rng, seq::IndexedRandom};
use serde_json::json;
use sqlx::types::Decimal;

use super::{Errand, Purchase, Shopper, Withdrawal};
use crate::{marketer::OFFERS, routine::amount};

/// Older top-ups have been spent.
const NEWEST: usize = 3;

/// A spend, a refund or another withdrawal can come between the quote and the order.
const OVERTAKEN: [&str; 4] =
    ["nothing_to_refund", "more_than_unused", "more_than_paid", "refund_pending"];

impl Shopper<'_> {
    pub(super) async fn withdraw(&mut self) {
        let can_cancel = |it: &Purchase| it.can_cancel() && !it.is_contested;
        let credited = self.purchases.iter().enumerate().rev().filter_map(|(index, it)| {
            it.told.first().filter(|_| can_cancel(it)).map(|told| (index, told.0.clone()))
        });
        let newest = Vec::from_iter(credited.take(NEWEST));
        let Some((purchase, charge)) = newest.choose(&mut self.random).cloned() else { return };
        let Some([quote, most]) = self.quote(&charge).await else { return };

        let (asked, allows_debt) = match self.random.random_range(0..10) {
            0..2 if !most.is_zero() => (Some(most), true),
            // Small enough for the gateway to pay it twice.
            _ if quote.is_zero() && !most.is_zero() => {
                (Some((most / Decimal::from(4)).ceil()), true)
            }
            _ if quote.is_zero() => (None, false),
            2..5 => (Some((quote / Decimal::from(3)).ceil()), false),
            5..7 => (Some(quote), false),
            _ => (None, false),
        };
        let (key, told) = (format!("{}-{}", self.seed, self.withdrawals.len()), Vec::new());
        self.withdrawals.push(Withdrawal { key, purchase, charge, asked, allows_debt, told });

        let order = Errand::Withdraw(self.withdrawals.len() - 1);
        let rival = match self.random.random_range(0..10) {
            0..4 => Some(self.new_spend(self.purchases[purchase].member.clone(), 60)),
            4..6 => Some(self.announce(purchase)),
            6..8 => Some(order.clone()),
            _ => None,
        };
        self.run([order].into_iter().chain(rival).collect()).await;
    }

    /// The unused part, and all that is not yet refunded.
    async fn quote(&self, charge: &str) -> Option<[Decimal; 2]> {
        let request = Request::get(&format!("/admin/charges/{charge}/refund-quote"));
        let reply = self.campaign.operate("support: quote", request).await?;
        match ["amount", "mostAmount"].map(|field| amount(&reply.json[field])) {
            [Some(quote), Some(most)] if quote <= most && most <= Decimal::from(OFFERS[0].1) => {
                Some([quote, most])
            }
            _ => {
                self.campaign.surprise("support: quote", &reply);
                None
            }
        }
    }

    pub(super) fn withdrawal_order(&self, index: usize) -> Request {
        let Withdrawal { key, charge, asked, allows_debt, .. } = &self.withdrawals[index];
        let amount = asked.map(|amount| amount.to_string());
        let body = json!({ "reason": key, "amount": amount, "allowDebt": allows_debt });
        Request::post(&format!("/admin/charges/{charge}/refunds"), body)
            .header("Idempotency-Key", key)
    }

    /// False for an answer that cannot be right.
    pub(super) fn note_withdrawal(&mut self, index: usize, reply: &Reply) -> bool {
        let (withdrawal, body) = (&mut self.withdrawals[index], &reply.json);
        let (Some(id), Some(amount), Some(status)) =
            (body["id"].as_i64(), amount(&body["amount"]), body["status"].as_str())
        else {
            return OVERTAKEN.iter().any(|code| body["code"] == *code);
        };
        withdrawal.told.push((id, amount, status.into()));
        // The gateway announces the cancels that it is asked for, like any other.
        let purchase = withdrawal.purchase;
        let Purchase { provider, id, .. } = &self.purchases[purchase];
        self.owed.push(Errand::Webhook(purchase, provider.announce(id), false));
        true
    }
}
