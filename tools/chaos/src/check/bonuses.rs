//! Which bonus each payment should have, from the marketer's record alone.
//!
//! An edit takes effect somewhere between its request and its answer, and some providers give a
//! payment's time only to the second. Where the two overlap, either set of terms is right.

use std::collections::HashMap;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use makegood_sandbox::payments::Sale;

use super::books::Books;
use crate::{
    campaign::Campaign,
    marketer::{
        Bonus, FIRST_MIN_CANS, LOWER_TIER, Marketer, PLACES, Promotion, Role, Span, Terms, in_force,
    },
    shopper::Purchase,
};

pub struct Bonuses<'a> {
    campaign: &'a Campaign,
    books: &'a Books,
    promotions: &'a [Promotion],
    /// The jobs of each promotion.
    used: HashMap<i64, i64>,
}

impl<'a> Bonuses<'a> {
    /// Also checks the caps.
    pub fn new(campaign: &'a Campaign, books: &'a Books, marketer: &'a Marketer) -> Self {
        let mut used = HashMap::new();
        books.jobs.values().for_each(|job| *used.entry(job.promotion).or_default() += 1);
        let bonuses = Self { campaign, books, promotions: &marketer.promotions, used };
        let full = Vec::from_iter(bonuses.promotions.iter().filter(|it| bonuses.is_full(it)));
        for Promotion { id, .. } in full.iter().filter(|it| bonuses.used[&it.id] > PLACES) {
            campaign.violation("cap exceeded", format!("event {id} has {} jobs", bonuses.used[id]));
        }
        let events = campaign.bus.distinct("ChargeEventCapReached", "");
        if events != full.len() {
            let detail = format!("{events} events for {} full caps", full.len());
            campaign.violation("event lost or doubled", detail);
        }
        let edits: usize = bonuses.promotions.iter().map(|it| it.versions.len() - 1).sum();
        println!("{:>8}  promotions\n{edits:>8}  edits and ends", bonuses.promotions.len());
        println!("{:>8}  caps filled\n{:>8}  bonuses backfilled", full.len(), marketer.backfilled);
        bonuses
    }

    /// The cans of the charge's bonus, or 0. The books choose only among what can be right.
    pub fn due(
        &self,
        purchase: &Purchase,
        sale: &Sale,
        charge: &str,
        bought: i64,
        about: &str,
    ) -> i64 {
        let is_first = self.books.first_charges.contains(charge);
        let (paid, mut allowed) = (paid_within(purchase, sale), Vec::new());
        let mut ranked = Vec::from_iter(self.promotions);
        ranked.retain(|it| it.role < Role::LowerTier || (it.role == Role::FirstCharge && is_first));
        ranked.sort_by_key(|it| -(it.role as i32));
        let mut best = None;
        for promotion in ranked {
            if best.is_some_and(|best| promotion.role < best) {
                break;
            }
            let mut terms = Vec::from_iter(in_force(&promotion.versions, paid));
            // A payment from before the promotion existed gets the terms of when it is credited.
            if paid.from <= promotion.versions[0].0.to {
                terms.extend(promotion.versions.iter().map(|(_, terms)| *terms));
            }
            let open = terms.iter().filter(|it| is_open(it, paid.to, paid.from));
            allowed.extend(open.map(|it| (promotion.id, cans(it.bonus, bought))));
            let was_there =
                promotion.role == Role::FirstCharge || promotion.versions[0].0.to < paid.from;
            let is_sure = was_there && terms.iter().all(|it| is_open(it, paid.from, paid.to));
            best = best.or((is_sure && !self.is_full(promotion)).then_some(promotion.role));
        }
        let given = self.books.jobs.get(charge).map(|job| (job.promotion, job.cans));
        // Only a backfill can pass over a payment, for being refunded in full.
        let may_lack = best.is_none_or(|role| role == Role::MakeGood) && sale.is_refunded_in_full();
        if given.map_or(may_lack, |given| allowed.contains(&given)) {
            return given.map_or(0, |(_, cans)| cans);
        }
        let detail = format!("{about}: event and cans {given:?}, not one of {allowed:?}");
        self.campaign.violation("bonus wrong", detail);
        allowed.first().map_or(0, |(_, cans)| *cans)
    }

    /// How many of a charge's `bonus` cans go when so much of it is refunded. The release's jobs
    /// have no lower tier.
    pub fn refunded(&self, charge: &str, bonus: i64, (part, whole): (i64, i64)) -> i64 {
        let bought = self.books.cans[charge];
        let left = bought - bought * part / whole;
        let credit = self.books.by_charge.get(charge).and_then(|entries| entries.first());
        let has_tier = self.given(charge).is_some_and(|it| it.role == Role::FirstCharge)
            && credit.is_some_and(|it| !it.is_from_before_upgrade);
        if has_tier && left < FIRST_MIN_CANS {
            bonus - cans(LOWER_TIER, left)
        } else {
            bonus * part / whole
        }
    }

    /// Whether a verify may have been answered before the charge had its bonus.
    pub fn may_come_late(&self, charge: &str) -> bool {
        self.given(charge).is_some_and(|it| it.role == Role::MakeGood)
    }

    pub fn expires(&self, charge: &str) -> bool {
        self.given(charge).is_some_and(|it| it.expires)
    }

    fn given(&self, charge: &str) -> Option<&Promotion> {
        let job = self.books.jobs.get(charge)?;
        self.promotions.iter().find(|it| it.id == job.promotion)
    }

    fn is_full(&self, promotion: &Promotion) -> bool {
        let used = self.used.get(&promotion.id);
        promotion.role == Role::Capped && used.is_some_and(|used| *used >= PLACES)
    }
}

pub fn paid_within(purchase: &Purchase, sale: &Sale) -> Span {
    let (from, length) = match purchase.provider.name() {
        // It gives no time, and is always heard of within the hour.
        "payverse" => return purchase.started,
        "apple" | "google" => (sale.paid_at.trunc_subsecs(3), TimeDelta::milliseconds(1)),
        _ => (sale.paid_at.trunc_subsecs(0), TimeDelta::seconds(1)),
    };
    Span { from, to: from + length }
}

/// Whether the window has started by the first time, and has not ended by the second.
fn is_open(terms: &Terms, started_by: DateTime<Utc>, open_at: DateTime<Utc>) -> bool {
    terms.starts_at <= started_by && terms.ends_at.is_none_or(|end| open_at < end)
}

fn cans(bonus: Bonus, bought: i64) -> i64 {
    match bonus {
        Bonus::Percent(percent) => (bought * percent + 99) / 100,
        Bonus::Cans(cans) => cans,
    }
}
