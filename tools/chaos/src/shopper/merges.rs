//! Merging two members while each has a top-up and a refund under way. Shoppers go on using both ids.

use makegood_host::gateway::{Reply, Request};
use serde_json::json;

use super::{Errand, Merge, Shopper};

impl Shopper<'_> {
    pub(super) async fn merge(&mut self) {
        let mut credited = (0..self.purchases.len()).rev().filter(|&index| {
            let purchase = &self.purchases[index];
            purchase.twin.is_none() && !purchase.told.is_empty()
        });
        let member = |index: usize| self.purchases[index].member.clone();
        let Some(newer) = credited.next() else { return };
        let Some(older) = credited.find(|&index| member(index) != member(newer)) else { return };
        let (from, to) = (member(older), member(newer));

        let mut errands = vec![Errand::Merge(self.merges.len())];
        for (member, purchase) in [(&from, older), (&to, newer)] {
            errands.extend(self.start_and_pay(member.clone()).await);
            self.refund_by(purchase, 25);
            errands.push(self.announce(purchase));
        }
        self.merges.push(Merge { from, to, is_made: false });
        self.run(errands).await;
    }

    pub(super) fn merge_request(&self, index: usize) -> Request {
        let Merge { from, to, .. } = &self.merges[index];
        Request::post(
            "/admin/members/merge",
            json!({ "from": from, "to": to, "reason": "signed up" }),
        )
    }

    /// False for an answer that cannot be right. Another shopper may have merged either member first.
    pub(super) fn note_merge(&mut self, index: usize, reply: &Reply) -> bool {
        self.merges[index].is_made |= reply.status == 200;
        reply.status == 200
            || ["member_merged", "same_member"].iter().any(|it| reply.json["code"] == *it)
    }
}
