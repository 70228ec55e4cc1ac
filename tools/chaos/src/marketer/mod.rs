//! An operator who runs promotions and edits the product, and remembers what was asked for.
//!
//! A round starts a season, edits it, adds a capped promotion, and ends both. Members then go without
//! a bonus for a while, which the round makes good with a backfill. So in the end every payment that
//! stands has a bonus. A first top-up always gets a larger one, which falls to a lower tier when most
//! of it is refunded.

mod record;

use chrono::{DateTime, Utc};
use makegood_host::gateway::Request;
use serde_json::{Value, json};

pub use self::record::{Bonus, PLACES, Promotion, Role, Span, Terms, in_force};
use crate::campaign::Campaign;

pub const PRODUCT: &str = "cans";
/// Cans and won, in turn. No percentage of these cans is whole, so every rounding rule is used.
pub const OFFERS: [(i64, i64); 2] = [(105, 10_000), (73, 7_000)];
/// Every offer has more cans, so only a refund leads to the lower tier.
pub const FIRST_MIN_CANS: i64 = 60;
pub const LOWER_TIER: Bonus = Bonus::Percent(20);

/// How often a request may go unanswered once the faults are over, before it counts as stuck.
const TRIES_AFTER_FAULTS: usize = 50;
const EVENTS: &str = "/admin/charge/events";
const CAPPED_CANS: i64 = 40;
/// Operations between the steps of a round.
const STEP: u64 = 150;

pub struct Marketer<'a> {
    campaign: &'a Campaign,
    pub promotions: Vec<Promotion>,
    /// The product's cans, from each edit on.
    pub product: Vec<(Span, i64)>,
    /// Bonuses, in the replies that arrived.
    pub backfilled: i64,
    made_good_until: DateTime<Utc>,
}

impl<'a> Marketer<'a> {
    pub async fn start(campaign: &'a Campaign) -> Self {
        let starts_at = Utc::now() - chrono::TimeDelta::days(1);
        let (promotions, product, backfilled) = Default::default();
        let mut marketer =
            Self { campaign, promotions, product, backfilled, made_good_until: starts_at };
        marketer.edit_product().await;
        let terms = Terms { bonus: Bonus::Percent(50), starts_at, ends_at: None };
        let first = json!({ "kind": "FIRST_CHARGE", "minCans": FIRST_MIN_CANS });
        marketer.create(Role::FirstCharge, terms, first).await;
        let lower = Terms { bonus: LOWER_TIER, ..terms };
        marketer.create(Role::LowerTier, lower, json!({ "kind": "FIRST_CHARGE" })).await;
        marketer
            .create(Role::Season, Terms { bonus: Bonus::Percent(10), ..terms }, json!({}))
            .await;
        marketer
    }

    /// Until the faults are over.
    pub async fn promote(&mut self) {
        let campaign = self.campaign;
        self.edit(self.promotions.len() - 1, |terms| terms.ends_at = Some(Utc::now())).await;
        let caps = [
            json!({ "totalLimit": PLACES, "bonusExpiresInDays": 1 }),
            json!({ "budgetCans": PLACES * CAPPED_CANS }),
        ];
        for (cap, edit) in caps.iter().zip([Bonus::Percent(15), Bonus::Cans(7)]).cycle() {
            let terms = Terms::from_now(Bonus::Percent(10));
            let season = self.create(Role::Season, terms, json!({ "bonusExpiresInDays": 1 })).await;
            campaign.after(STEP).await;
            self.edit(season, |terms| terms.bonus = edit).await;
            let terms = Terms::from_now(Bonus::Cans(CAPPED_CANS));
            let capped = self.create(Role::Capped, terms, cap.clone()).await;
            campaign.after(STEP).await;
            self.edit_product().await;
            campaign.after(STEP).await;
            for index in [capped, season] {
                self.edit(index, |terms| terms.ends_at = Some(Utc::now())).await;
            }
            campaign.after(STEP).await;
            self.make_good(Some(Utc::now())).await;
            if campaign.is_over.get() {
                return;
            }
        }
    }

    /// Repeats every backfill, for refunds that have been reversed since, and covers the last payments.
    pub async fn wind_up(&mut self) {
        for index in 0..self.promotions.len() {
            if self.promotions[index].role == Role::MakeGood {
                self.backfill(index).await;
            }
        }
        self.make_good(None).await;
    }

    async fn edit_product(&mut self) {
        let (cans, won) = OFFERS[self.product.len() % OFFERS.len()];
        let request = Request::new("PUT", &format!("/admin/products/{PRODUCT}"))
            .json(json!({ "cans": cans, "prices": { "KRW": won.to_string() } }));
        let (span, _) = self.insist("marketer: edit the product", request).await;
        self.product.push((span, cans));
    }

    async fn make_good(&mut self, ends_at: Option<DateTime<Utc>>) {
        let terms = Terms { bonus: Bonus::Percent(20), starts_at: self.made_good_until, ends_at };
        let index = self.create(Role::MakeGood, terms, json!({})).await;
        self.made_good_until = ends_at.unwrap_or(self.made_good_until);
        self.backfill(index).await;
    }

    /// Returns its place among the promotions.
    async fn create(&mut self, role: Role, terms: Terms, more: Value) -> usize {
        let (index, mut body) = (self.promotions.len(), terms.json());
        (body["title"], body["kind"]) = (json!(format!("{role:?} {index}")), json!("PERIOD"));
        body["priority"] = json!(role as i32);
        for (field, value) in more.as_object().into_iter().flatten() {
            body[field] = value.clone();
        }
        let request = Request::post(EVENTS, body).header("Idempotency-Key", &index.to_string());
        let (span, created) = self.insist("marketer: create", request).await;
        let expires = more.get("bonusExpiresInDays").is_some();
        let id = created["id"].as_i64().unwrap_or_default();
        self.promotions.push(Promotion { id, role, expires, versions: vec![(span, terms)] });
        index
    }

    async fn edit(&mut self, index: usize, change: impl FnOnce(&mut Terms)) {
        let Promotion { id, versions, .. } = &self.promotions[index];
        let mut terms = versions[versions.len() - 1].1;
        change(&mut terms);
        let request = Request::new("PATCH", &format!("{EVENTS}/{id}")).json(terms.json());
        let (span, _) = self.insist("marketer: edit", request).await;
        self.promotions[index].versions.push((span, terms));
    }

    async fn backfill(&mut self, index: usize) {
        let path = format!("{EVENTS}/{}/backfill", self.promotions[index].id);
        loop {
            let (_, paid) =
                self.insist("marketer: backfill", Request::post(&path, json!({}))).await;
            self.backfilled += paid["charges"].as_i64().unwrap_or_default();
            if paid["more"] != true {
                return;
            }
        }
    }

    /// Sends the request until it is answered. If it never is, the reply is null.
    async fn insist(&self, kind: &'static str, request: Request) -> (Span, Value) {
        let (from, mut tries_after_faults) = (Utc::now(), 0);
        while tries_after_faults < TRIES_AFTER_FAULTS {
            tries_after_faults += usize::from(self.campaign.is_over.get());
            if let Some(reply) = self.campaign.operate(kind, request.clone()).await {
                if reply.status >= 300 {
                    self.campaign.surprise(kind, &reply);
                }
                return (Span { from, to: Utc::now() }, reply.json);
            }
        }
        self.campaign.violation("never finished", kind.into());
        (Span { from, to: Utc::now() }, Value::Null)
    }
}
