//! The money tables, read whole.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use chrono::{DateTime, Utc};
use sqlx::{FromRow, MySqlPool, types::Decimal};

use crate::{campaign::Campaign, rollout::Plan};

/// Paid, bonus and debt cans.
pub type Accounts = [i64; 3];

#[derive(Default)]
pub struct Books {
    /// Completed charges, by the provider's id for their payment.
    pub charges: HashMap<String, Vec<String>>,
    /// By charge.
    pub cans: HashMap<String, i64>,
    /// Each member's entries, oldest first.
    pub ledgers: HashMap<String, Vec<Entry>>,
    pub by_charge: HashMap<String, Vec<Entry>>,
    /// The entries of no charge. A spend's reversals are listed under the spend's reason.
    pub by_reason: HashMap<String, Vec<Entry>>,
    /// By charge.
    pub jobs: HashMap<String, Job>,
    /// The charges that were credited to a member with no earlier one, counting merged histories.
    pub first_charges: HashSet<String>,
    has_charged: HashSet<String>,
    /// The reason of each spend, by its id in decimal.
    spend_reasons: HashMap<String, Option<String>>,
    /// The member into whom each merged member was merged.
    pub merged: HashMap<String, String>,
    /// As the member's row has them.
    pub balances: HashMap<String, Accounts>,
    /// When each notice of a charge's refunded part and whole came, newest first.
    pub notices: HashMap<String, Vec<(DateTime<Utc>, i64, i64)>>,
    /// By member.
    pub lots: HashMap<String, Vec<Lot>>,
    /// The expired and forfeited cans that a charge's refunds counted.
    pub waived: HashMap<String, i64>,
    /// The key of each withdrawal, by its refund entry.
    pub withdrawn: HashMap<i64, String>,
}

pub struct Job {
    pub promotion: i64,
    pub cans: i64,
}

#[derive(Clone, FromRow)]
pub struct Entry {
    pub id: i64,
    pub member_id: String,
    pub kind: String,
    pub reference: String,
    pub charge_id: Option<String>,
    pub reason: Option<String>,
    pub cans: i64,
    pub paid_change: i64,
    pub bonus_change: i64,
    pub debt_change: i64,
    pub created_at: DateTime<Utc>,
    /// The release wrote it, by the rules that it had.
    pub is_from_before_upgrade: bool,
}

#[derive(FromRow)]
pub struct Lot {
    pub member_id: String,
    pub entry_id: i64,
    pub account: String,
    pub charge_id: Option<String>,
    pub cans: i64,
    pub remaining: i64,
    pub debt: i64,
    pub waived: i64,
    pub amount: Option<Decimal>,
    pub currency: Option<String>,
    pub expires_at: Option<DateTime<Utc>>,
}

impl Books {
    pub async fn read(campaign: &Campaign) -> Result<Self> {
        let (mut books, db) = (Self::default(), &campaign.db);
        let charges =
            "SELECT DISTINCT provider_id, id, cans FROM charge JOIN payment USING (payment_key)";
        for (provider_id, id, cans) in sqlx::query_as(charges).fetch_all(db).await? {
            books.cans.insert(String::clone(&id), cans);
            books.charges.entry(provider_id).or_default().push(id);
        }
        let members = "SELECT id, paid_cans, bonus_cans, debt_cans FROM member";
        for (id, paid, bonus, debt) in sqlx::query_as(members).fetch_all(db).await? {
            books.balances.insert(id, [paid, bonus, debt]);
        }
        let jobs = "SELECT charge_id, event_id, bonus_cans FROM charge_event_job";
        for (charge, promotion, cans) in sqlx::query_as(jobs).fetch_all(db).await? {
            books.jobs.insert(charge, Job { promotion, cans });
        }
        let notices = "SELECT charge.id, notice.created_at, part, whole
                       FROM payment_refund AS notice JOIN charge USING (payment_key)
                       ORDER BY notice.id DESC";
        for (charge, at, part, whole) in sqlx::query_as(notices).fetch_all(db).await? {
            books.notices.entry(charge).or_default().push((at, part, whole));
        }
        let entries = "SELECT ledger_entry.*, ? AND entry_id IS NOT NULL AS is_from_before_upgrade
                       FROM ledger_entry LEFT JOIN release_entry ON entry_id = id ORDER BY id";
        let entries = sqlx::query_as(entries).bind(campaign.rollout.plan == Plan::Upgrade);
        entries.fetch_all(db).await?.into_iter().for_each(|entry| books.add(entry));
        books.read_lots_and_withdrawals(db).await?;
        Ok(books)
    }

    async fn read_lots_and_withdrawals(&mut self, db: &MySqlPool) -> Result<()> {
        for lot in sqlx::query_as::<_, Lot>("SELECT * FROM wallet_lot").fetch_all(db).await? {
            let charge = lot.charge_id.clone().unwrap_or_default();
            // A merged member keeps empty copies of the lots that moved.
            if !self.merged.contains_key(&lot.member_id) {
                *self.waived.entry(charge).or_default() += lot.waived;
            }
            self.lots.entry(lot.member_id.clone()).or_default().push(lot);
        }
        let withdrawn = "SELECT MAX(entry.id), idempotency_key FROM refund_request AS request
                         JOIN ledger_entry AS entry USING (charge_id)
                         WHERE entry.created_at <= request.created_at
                           AND request.cans + request.bonus_cans > 0
                         GROUP BY request.id";
        self.withdrawn.extend(sqlx::query_as::<_, (i64, String)>(withdrawn).fetch_all(db).await?);
        Ok(())
    }

    /// The member who has this one's wallet in the end.
    pub fn owner<'a>(&'a self, member: &'a str) -> &'a str {
        self.merged.get(member).map_or(member, |successor| self.owner(successor))
    }

    fn add(&mut self, mut entry: Entry) {
        if entry.kind == "SPEND" {
            self.spend_reasons.insert(entry.id.to_string(), entry.reason.clone());
        } else if entry.kind == "SPEND_REVERSAL" {
            entry.reason = self.spend_reasons.get(entry.reversed()).cloned().flatten();
        } else if let Some(source) = entry.merged_from() {
            self.merged.insert(source.into(), entry.member_id.clone());
            if self.has_charged.contains(source) {
                self.has_charged.insert(entry.member_id.clone());
            }
        }
        self.ledgers.entry(entry.member_id.clone()).or_default().push(entry.clone());
        let entries = match entry.charge_id.clone() {
            Some(charge) => {
                if self.has_charged.insert(entry.member_id.clone()) {
                    self.first_charges.insert(charge.clone());
                }
                self.by_charge.entry(charge)
            }
            None => self.by_reason.entry(entry.reason.clone().unwrap_or_default()),
        };
        entries.or_default().push(entry);
    }
}

impl Entry {
    /// For a reversal, the id of the entry that it reverses.
    pub fn reversed(&self) -> &str {
        self.reference.split('/').next().unwrap_or_default()
    }

    /// For a merge's entry in the target's ledger, the source.
    pub fn merged_from(&self) -> Option<&str> {
        self.reference.strip_prefix("in/").filter(|_| self.kind == "MERGE")
    }

    pub fn changes(&self) -> Accounts {
        [self.paid_change, self.bonus_change, self.debt_change]
    }
}

impl Lot {
    pub fn holds(&self) -> Accounts {
        match self.account.as_str() {
            "PAID" => [self.remaining, 0, self.debt],
            _ => [0, self.remaining, self.debt],
        }
    }
}

pub fn count(entries: Option<&Vec<Entry>>, kind: &str) -> usize {
    entries.into_iter().flatten().filter(|entry| entry.kind == kind).count()
}

pub fn sum(all: impl IntoIterator<Item = Accounts>) -> Accounts {
    all.into_iter().fold([0; 3], |sum, more| [0, 1, 2].map(|index| sum[index] + more[index]))
}
