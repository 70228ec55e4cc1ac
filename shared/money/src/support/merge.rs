//! Merges one member into another, as when a guest signs up. A merge is one commit, under both
//! members' locks, and cannot be undone.
//!
//! Charges and bonus jobs move to the remaining member. So first-charge promotions and top-up
//! limits count both members' past top-ups, with no special code.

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

/// The time limit of a merge's transaction, which copies every lot that the member has ever had.
const TIME_LIMIT: Duration = Duration::from_secs(20);

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Merge {
    /// The member whose cans and history are moved, such as a guest.
    pub from: MemberId,
    /// The member who gets everything. They are created if Makegood has not seen them yet.
    pub to: MemberId,
    /// Why the members are merged, in up to 500 characters. It appears in both members' ledgers.
    pub reason: String,
}

/// Merges `from` into `to`. A repeated request returns the result of the first.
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
    actor.check_shown(&[(from, source.balance()), (to, target.balance())])?;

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
    // Refuse if `from`'s wallet is closed. Closing a wallet also blocks the member, and the merge
    // would copy that block to `to`. That would be wrong if the app closed a guest's wallet only
    // because it was no longer needed.
    if source.closed_at.is_some() {
        return Err(errors::closed_member_merged(from));
    }
    let mut target = member::restrictions(tx, to).await?;
    target.blocked |= source.blocked;
    for (limit, other, default) in [
        (&mut target.daily_limit, &source.daily_limit, &defaults.daily),
        (&mut target.monthly_limit, &source.monthly_limit, &defaults.monthly),
    ] {
        *limit = stricter([limit.as_deref(), other.as_deref()], default)?.map(Json);
    }
    member::save_restrictions(tx, &target).await
}

/// Combines two members' top-up limits, taking the lower amount in each currency that both list.
/// `None` stands for the default limit, and an empty limit means no limit.
///
/// A currency that only one limit lists is dropped, because keeping it could loosen the other
/// limit. For example, under a KRW-only limit, USD payments count against the KRW amount, and
/// adding a USD amount would give them a separate allowance. Dropping a currency can loosen a limit
/// too, so this fails if the dropped currency comes from a member's own limit rather than the
/// default.
fn stricter(limits: [Option<&Amounts>; 2], default: &Amounts) -> Result<Option<Amounts>> {
    let [one, other] = limits.map(|limit| limit.unwrap_or(default));
    let lowest: Amounts = if one.is_empty() {
        other.clone()
    } else if other.is_empty() {
        one.clone()
    } else {
        let shared = one.iter().filter(|(currency, _)| other.contains_key(*currency));
        shared.map(|(currency, amount)| (currency.clone(), other[currency].min(*amount))).collect()
    };
    let mut own = limits.into_iter().flatten().flat_map(|limit| limit.keys());
    if let Some(dropped) = own.find(|currency| !lowest.contains_key(*currency)) {
        return Err(errors::limits_differ(dropped));
    }
    let is_default = limits.contains(&None) && lowest == *default;
    Ok((!is_default).then_some(lowest))
}
