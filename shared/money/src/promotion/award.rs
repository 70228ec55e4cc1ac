//! Chooses a charge's bonus from the promotions that its buyer qualified for at the time of
//! payment. A charge earns at most one bonus.

use std::cmp::Reverse;

use makegood_core::{
    Result,
    db::{Conn, Tx},
};
use makegood_providers::payment::Share;

use super::{
    cap::{self, Cap, Use},
    eligibility::{self, Buyer},
    row,
    terms::{Promotion, PromotionKind},
    tiers::{self, Tiers},
    versions::Versions,
};
use crate::{Gateway, ProductId};

pub struct Offers<'a> {
    /// The promotions that the buyer qualifies for. Each has its terms at the time of the payment,
    /// and its cap (its limits on total bonuses), which was read without a lock.
    open: Vec<(Promotion, Option<Cap>)>,
    buyer: Buyer<'a>,
}

/// The bonus that a charge earns, from which its job is created.
#[derive(Clone, Debug)]
pub struct Bonus {
    pub promotion_id: i64,
    pub cans: i64,
    pub expires_in_days: Option<i32>,
    pub is_first_charge: bool,
    /// Whether the promotion had a cap (a limit on its total bonuses) when this bonus was chosen.
    pub is_capped: bool,
    pub tiers: Option<Tiers>,
}

#[derive(Debug, Default)]
pub struct Award {
    pub bonus: Option<Bonus>,
    uses_cap: bool,
    /// Bonuses that would have been chosen, but would exceed their promotion's cap.
    /// [`Award::count`] publishes the event `ChargeEventCapReached` for each. A bonus is left out
    /// if that event has already been published for its cap.
    refused: Vec<Bonus>,
}

impl Bonus {
    pub fn new(terms: &Promotion, cans: i64, cap: Option<&Cap>) -> Self {
        Self {
            promotion_id: terms.id,
            cans,
            expires_in_days: terms.bonus_expires_in_days,
            is_first_charge: terms.kind == PromotionKind::FirstCharge,
            is_capped: cap.is_some(),
            tiers: None,
        }
    }

    /// The cans that are withheld when `share` of the charge is refunded.
    pub fn refunded(&self, share: Share) -> i64 {
        tiers::refunded_bonus(self.cans, self.tiers.as_ref(), share)
    }
}

impl<'a> Offers<'a> {
    /// Loads the promotions that the buyer qualifies for. If you will grant a bonus, lock the
    /// member before calling this. Otherwise two concurrent top-ups could exceed a limit per
    /// member.
    ///
    /// This usually takes one SQL statement. It takes more if a promotion was edited after the
    /// payment, or is for first charges and the buyer has paid before.
    pub async fn open_to(conn: &mut Conn, buyer: Buyer<'a>) -> Result<Self> {
        let (mut open, mut to_check) = (Vec::new(), Vec::new());
        for stored in row::candidates(conn, &buyer).await? {
            if (stored.created_at..stored.changed_at).contains(&buyer.made_at) {
                // The promotion was edited after the payment, so use the terms from before the
                // edit.
                let terms = Versions::since(conn, &stored, buyer.made_at).await?.at(buyer.made_at);
                to_check.extend(terms.is_open_at(buyer.paid_at).then_some((terms, stored.cap)));
            } else if stored.promotion.kind == PromotionKind::FirstCharge && buyer.has_charged() {
                to_check.push((stored.promotion, stored.cap));
            } else {
                open.push((stored.promotion, stored.cap));
            }
        }
        let asked = Vec::from_iter(to_check.iter().map(|(terms, _)| (buyer, terms)));
        let eligibilities = eligibility::check_all(conn, &asked).await?;
        let settled = to_check.into_iter().zip(eligibilities);
        open.extend(settled.filter_map(|(offer, buyer)| buyer.admits(0).then_some(offer)));
        Ok(Self { open, buyer })
    }

    /// Picks a purchase's bonus among the promotions whose caps have room. The highest priority
    /// wins, then the largest bonus, then the oldest promotion.
    pub fn award(&self, product_id: &ProductId, gateway: Gateway, cans: i64) -> Result<Award> {
        let mut ranked = Vec::new();
        for (terms, cap) in &self.open {
            let bonus = self.buyer.earns(terms, product_id, gateway, cans)?;
            ranked.extend(bonus.map(|cans| (terms, cans, cap.as_ref())));
        }
        ranked.sort_by_key(|(terms, cans, _)| (Reverse((terms.priority, *cans)), terms.id));
        let mut award = Award::default();
        for (terms, bonus_cans, cap) in ranked {
            let mut bonus = Bonus::new(terms, bonus_cans, cap);
            // Caps do not apply to test payments.
            match cap.filter(|_| !self.buyer.is_test) {
                Some(cap) if !cap.fits(Use::one(bonus_cans)) => {
                    award.refused.extend((!cap.is_announced).then_some(bonus));
                }
                cap => {
                    bonus.tiers = self.tiers(terms, product_id, gateway, cans)?;
                    return Ok(Award { bonus: Some(bonus), uses_cap: cap.is_some(), ..award });
                }
            }
        }
        Ok(award)
    }

    /// Finds the smaller bonuses that a purchase falls back to after a partial refund. `winner` is
    /// the promotion that gave the bonus. If a refund takes the purchase below the winner's
    /// `minCans`, the member keeps at most what the smaller purchase would have earned from another
    /// promotion. Promotions whose cap has no room are left out.
    pub fn tiers(
        &self,
        winner: &Promotion,
        product_id: &ProductId,
        gateway: Gateway,
        cans: i64,
    ) -> Result<Option<Tiers>> {
        let Some(min_cans) = winner.min_cans else { return Ok(None) };
        let mut qualified = Vec::new();
        for (terms, cap) in &self.open {
            let bonus = self.buyer.earns(terms, product_id, gateway, min_cans - 1)?;
            let fits = |cans| self.buyer.is_test || cap.is_none_or(|it| it.fits(Use::one(cans)));
            qualified.extend(bonus.is_some_and(fits).then_some(terms));
        }
        Ok(Tiers::new(cans, winner, qualified.into_iter()))
    }

    pub(super) fn terms_of(&self, bonus: &Bonus) -> Option<&Promotion> {
        self.open.iter().map(|(terms, _)| terms).find(|terms| terms.id == bonus.promotion_id)
    }
}

impl Award {
    /// Counts the bonus against its promotion's cap. This locks the cap, so call it last in the
    /// transaction. If the cap has filled up meanwhile, it fails with [`cap::moved`], and the
    /// caller must run the transaction again.
    pub async fn count(&self, tx: &mut Tx) -> Result<()> {
        if let Some(bonus) = self.bonus.as_ref().filter(|_| self.uses_cap) {
            cap::take(tx, bonus.promotion_id, Use::one(bonus.cans)).await?;
        }
        for bonus in &self.refused {
            cap::note_refusal(tx, bonus.promotion_id, bonus.cans).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use makegood_core::time::EARLIEST;
    use serde_json::json;

    use super::*;
    use crate::member::LockedMember;

    #[test]
    fn of_those_that_fit_priority_wins_then_the_larger_bonus_then_the_older_promotion() {
        // Each offer is (promotion id, bonus percent, priority, cans left in its budget).
        for (offers, cans, is_test, best) in [
            (vec![], 100, false, None),
            (vec![(1, "10", 0, None), (2, "20", 0, None)], 100, false, Some((2, 20))),
            (vec![(1, "10", 1, None), (2, "20", 0, None)], 100, false, Some((1, 10))),
            (vec![(2, "10", 0, None), (1, "9.5", 0, None)], 10, false, Some((1, 1))),
            (vec![(1, "10", 0, None), (2, "20", 0, Some(20))], 100, false, Some((2, 20))),
            (vec![(1, "10", 0, None), (2, "20", 0, Some(19))], 100, false, Some((1, 10))),
            (vec![(1, "10", 0, Some(9)), (2, "20", 0, Some(19))], 100, false, None),
            (vec![(1, "10", 0, None), (2, "20", 0, Some(19))], 100, true, Some((2, 20))),
        ] {
            let offer = |&(id, percent, priority, left): &(i64, &str, i32, Option<i64>)| {
                let terms = json!({ "bonusPercent": percent, "priority": priority });
                let cap = left.map(|_| Cap {
                    promotion_id: id,
                    total_limit: None,
                    budget_cans: left,
                    used: Use::default(),
                    is_announced: false,
                });
                (Promotion::example(id, terms), cap)
            };
            let member = &LockedMember::created("member-1".parse().unwrap());
            let (paid_at, made_at) = (EARLIEST, EARLIEST);
            let buyer = Buyer { member, charge_id: None, is_test, paid_at, made_at };
            let open = Offers { open: offers.iter().map(offer).collect(), buyer };
            let award = open.award(&"any".parse().unwrap(), Gateway::Apple, cans).unwrap();
            assert_eq!(award.bonus.map(|it| (it.promotion_id, it.cans)), best, "{offers:?}");
        }
    }
}
