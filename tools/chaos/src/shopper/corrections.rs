//! What an operator does to a wallet: taking cans away, and closing it.

use makegood_host::gateway::Request;
use rand::{Rng, seq::IndexedRandom};
use serde_json::json;

use super::{Deduction, Errand, Shopper};

/// How many wallets each shopper closes.
const CLOSINGS: usize = 4;

impl Shopper<'_> {
    pub(super) async fn deduct(&mut self) {
        let Some(purchase) = self.purchases.last() else { return };
        let deduction = Deduction {
            key: format!("deduction-{}-{}", self.seed, self.deductions.len()),
            member: purchase.member.clone(),
            account: ["PAID", "BONUS"].choose(&mut self.random).expect("there are two"),
            cans: self.random.random_range(1..=80),
        };
        self.deductions.push(deduction);
        self.run_once_or_twice(Errand::Deduct(self.deductions.len() - 1)).await;
    }

    pub(super) fn deduction_request(&self, index: usize) -> Request {
        let Deduction { key, member, account, cans } = &self.deductions[index];
        let body = json!({
            "memberId": member, "account": account, "cans": -cans, "allowDebt": true, "reason": key,
        });
        Request::post("/admin/wallet/adjustments", body).header("Idempotency-Key", key)
    }

    /// Closes a few wallets, and has a top-up of each refunded at its provider. A closed member
    /// earns no bonus, so this waits until every payment has been credited.
    pub async fn close_and_refund(&mut self) {
        let credited = (0..self.purchases.len()).filter(|&index| {
            let purchase = &self.purchases[index];
            purchase.twin.is_none() && !purchase.told.is_empty()
        });
        let credited = Vec::from_iter(credited);
        for &index in credited.choose_multiple(&mut self.random, CLOSINGS) {
            let body = json!({ "memberId": self.purchases[index].member, "reason": "left" });
            let request = Request::post("/admin/wallet/close", body);
            match self.campaign.operate("operator: close a wallet", request).await {
                Some(reply) if reply.status != 200 && reply.json["code"] != "member_merged" => {
                    self.campaign.surprise("close a wallet", &reply)
                }
                _ => self.refund_by(index, if index % 2 == 0 { 50 } else { 100 }),
            }
        }
    }
}
