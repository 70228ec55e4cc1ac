//! Merging one member into another, as when a guest signs up. It is one commit, under both members'
//! locks, and cannot be undone.
//!
//! The old id's charges and bonus jobs change hands, so first-charge promotions and limits count both
//! histories with no rule of their own.

use std::time::Duration;

use makegood_core::{Db, Result, admin_action::Actor, db::Tx, operation::Operation, text};
use serde::Deserialize;
use serde_json::json;
use sqlx::types::Json;
use utoipa::ToSchema;

pub use crate::wallet::merge::Merged;
use crate::{
    Amounts, MemberId,
    bonus::job,
    charge, errors, member, refund_request,
    top_up::Allowance,
    unapplied,
    wallet::{self, Idempotent, Wallet, closing},
};

/// A merge copies every lot that the source has had.
const TIME_LIMIT: Duration = Duration::from_secs(20);

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Merge {
    /// The member who is emptied, such as a guest.
    pub from: MemberId,
    /// The member who gets everything. They are created if Makegood has not seen them yet.
    pub to: MemberId,
    /// Up to 500 characters. It goes in both members' ledgers.
    pub reason: String,
}

/// A repeat returns the first merge.
pub async fn merge(
    db: &Db,
    defaults: &Allowance,
    actor: &Actor,
    request: &Merge,
) -> Result<Idempotent<Merged>> {
    text::check("reason", &request.reason, text::REASON_CHARS)?;
    if request.from == request.to {
        return Err(errors::same_member());
    }
    db.within(TIME_LIMIT).transaction(async |tx| commit(tx, defaults, actor, request).await).await
}

async fn commit(
    tx: &mut Tx,
    defaults: &Allowance,
    actor: &Actor,
    Merge { from, to, reason }: &Merge,
) -> Result<Idempotent<Merged>> {
    let locked = member::lock_all(tx, &[from.min(to), from.max(to)]).await?;
    let source = locked.into_iter().find(|member| member.id == *from);
    let source = source.ok_or_else(|| member::unknown(from))?;
    let target = Wallet::open(tx, to).await?;
    let to = &target.member.id.clone();
    if source.merged_into.as_ref() == Some(to) {
        return wallet::merge::posted(tx, from).await.map(Idempotent::replay);
    }
    if from == to {
        return Err(errors::same_member());
    }
    let source = Wallet::of(tx, source).await?;
    closing::refuse_closed(tx, &target).await?;

    carry_restrictions(tx, defaults, from, to).await?;
    charge::reassign(tx, from, to).await?;
    job::reassign(tx, from, to).await?;
    refund_request::row::reassign(tx, from, to).await?;
    unapplied::row::reassign(tx, from, to).await?;
    wallet::merge::post(tx, actor, source, target, reason).await?;

    let merged = wallet::merge::posted(tx, from).await?;
    let mut detail = json!(merged);
    detail["reason"] = json!(reason);
    actor.record(tx, Operation::MergeMembers, from.as_str(), Some(to.as_str()), detail).await?;
    Ok(Idempotent::first(merged))
}

async fn carry_restrictions(
    tx: &mut Tx,
    defaults: &Allowance,
    from: &MemberId,
    to: &MemberId,
) -> Result<()> {
    let source = member::restrictions(tx, from).await?;
    let mut target = member::restrictions(tx, to).await?;
    target.blocked |= source.blocked;
    for (limit, other, default) in [
        (&mut target.daily_limit, &source.daily_limit, &defaults.daily),
        (&mut target.monthly_limit, &source.monthly_limit, &defaults.monthly),
    ] {
        *limit = stricter([limit.as_deref(), other.as_deref()], default).map(Json);
    }
    member::save_restrictions(tx, &target).await
}

/// The lower of two limits in each currency. `None` stands for the default, and an empty limit for
/// no limit.
///
/// A default adds no currency to a member's own limit. A currency that the limit leaves out counts
/// against its other amounts, and the default's amount would let the member spend more.
fn stricter(limits: [Option<&Amounts>; 2], default: &Amounts) -> Option<Amounts> {
    let mut lowest = Amounts::new();
    for (currency, amount) in limits.into_iter().flatten().flatten() {
        let so_far = lowest.entry(currency.clone()).or_insert(*amount);
        *so_far = (*so_far).min(*amount);
    }
    if !limits.contains(&None) {
        return Some(lowest);
    }
    let mut is_default_lower = true;
    for (currency, amount) in &mut lowest {
        match default.get(currency) {
            Some(default) if *default <= *amount => *amount = *default,
            _ => is_default_lower = false,
        }
    }
    (!is_default_lower).then_some(lowest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stricter_limit_carries_over() {
        let amounts = |text: &str| serde_json::from_str::<Option<Amounts>>(text).unwrap();
        let default = amounts(r#"{"KRW": "100", "USD": "10"}"#).unwrap();
        for (one, other, expected) in [
            ("null", "null", "null"),
            ("{}", "{}", "{}"),
            ("{}", "null", "null"),
            (r#"{"KRW": "500"}"#, "null", "null"),
            (r#"{"KRW": "500"}"#, "{}", r#"{"KRW": "500"}"#),
            (r#"{"KRW": "50"}"#, "null", r#"{"KRW": "50"}"#),
            (r#"{"KRW": "50", "USD": "70"}"#, "null", r#"{"KRW": "50", "USD": "10"}"#),
            (r#"{"KRW": "50"}"#, r#"{"KRW": "60", "USD": "1"}"#, r#"{"KRW": "50", "USD": "1"}"#),
        ] {
            for limits in [[one, other], [other, one]].map(|it| it.map(amounts)) {
                let found = stricter(limits.each_ref().map(Option::as_ref), &default);
                assert_eq!(found, amounts(expected), "{one} and {other}");
            }
        }
    }
}
