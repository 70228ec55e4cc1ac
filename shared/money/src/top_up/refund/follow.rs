//! Takes back or returns a charge's cans and bonus when its payment's refunded share changes.

use makegood_core::{Result, db::Tx, events::outbox};
use serde_json::json;

use crate::{
    bonus::job,
    charge::Charge,
    member,
    payment::LockedPayment,
    wallet::{Covering, Posting, Refunded, Wallet, ledger::EntryKind},
};

/// Works out how many of the charge's paid and bonus cans should be taken back, given the payment's
/// refunded share. Only the difference from what was taken before is written to the ledger, so
/// repeated or reordered refund webhooks are harmless. Returns the change as `[paid, bonus]` cans.
pub async fn follow_refund(
    tx: &mut Tx,
    wallet: &mut Wallet,
    row: &LockedPayment,
    charge: &mut Charge,
    covering: Covering,
) -> Result<[i64; 2]> {
    let id = charge.charge_id.clone();
    // The member may have been merged into another member since the charge was read.
    charge.member_id = wallet.member.id.clone();
    let paid = Refunded { before: charge.refunded_cans, after: row.refunded.of(charge.cans) };
    charge.refunded_cans = paid.after;
    charge.save_refunded(tx).await?;
    let change = i32::from(paid.after > 0) - i32::from(paid.before > 0);
    member::add_refunded_top_ups(tx, &charge.member_id, change).await?;
    let bonus = job::follow_refund(tx, &id, row.refunded).await?;
    // The paid and bonus cans come from the same share, so they never move in opposite directions.
    let kind = match (paid.after + bonus.after).cmp(&(paid.before + bonus.before)) {
        std::cmp::Ordering::Equal => return Ok([0, 0]),
        std::cmp::Ordering::Greater => EntryKind::Refund,
        std::cmp::Ordering::Less => EntryKind::RefundReversal,
    };
    let reference = format!("{id}/{}", row.refund_revision);
    let posting = Posting { reference, ..Posting::for_charge(kind, &id) };
    let [cans, bonus_cans] = wallet.follow_refund(tx, posting, [paid, bonus], covering).await?;
    let detail = json!({
        "chargeId": id,
        "memberId": charge.member_id,
        "reversal": kind == EntryKind::RefundReversal,
        "cans": cans,
        "bonusCans": bonus_cans,
        "refundedCans": paid.after,
        "debtCans": wallet.balance().debt,
    });
    outbox::add(tx, "RefundApplied", detail);
    Ok([cans, bonus_cans])
}
