//! What the marketer asked for and when, for the checker.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

/// Something that happened at an unknown instant between these two.
#[derive(Clone, Copy)]
pub struct Span {
    pub from: DateTime<Utc>,
    pub to: DateTime<Utc>,
}

pub struct Promotion {
    pub id: i64,
    pub role: Role,
    /// Whether its cans do.
    pub expires: bool,
    /// Each from its request's first try to its answer. The first is the creation.
    pub versions: Vec<(Span, Terms)>,
}

/// In the order of their priorities.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Role {
    /// For a time that has passed, and backfilled.
    MakeGood,
    /// Edited, and then ended.
    Season,
    /// With room for [`PLACES`] bonuses.
    Capped,
    /// What a first charge's bonus falls to. No payment earns it outright.
    LowerTier,
    FirstCharge,
}

pub const PLACES: i64 = 8;

#[derive(Clone, Copy)]
pub struct Terms {
    pub bonus: Bonus,
    pub starts_at: DateTime<Utc>,
    pub ends_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy)]
pub enum Bonus {
    Percent(i64),
    Cans(i64),
}

impl Terms {
    pub fn from_now(bonus: Bonus) -> Self {
        Self { bonus, starts_at: Utc::now(), ends_at: None }
    }

    pub fn json(self) -> Value {
        let mut terms = match self.bonus {
            Bonus::Percent(percent) => json!({ "bonusPercent": percent.to_string() }),
            Bonus::Cans(cans) => json!({ "bonusCans": cans }),
        };
        (terms["startsAt"], terms["endsAt"]) = (json!(self.starts_at), json!(self.ends_at));
        terms
    }
}

/// The versions that may have been in force at that time. The first also stands for any time before it.
pub fn in_force<T: Copy>(versions: &[(Span, T)], at: Span) -> impl Iterator<Item = T> {
    versions.iter().enumerate().filter_map(move |(index, (made, version))| {
        let has_begun = index == 0 || made.from <= at.to;
        let is_replaced = versions.get(index + 1).is_some_and(|(next, _)| next.to < at.from);
        (has_begun && !is_replaced).then_some(*version)
    })
}
