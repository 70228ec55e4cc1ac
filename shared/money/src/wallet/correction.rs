//! Operators' adjustments and balance resets. Neither edits a ledger entry, and both are logged.

use std::time::Duration;

use makegood_core::{
    Db, Field, Result,
    admin_action::Actor,
    db::{Conn, Tx},
    operation::Operation,
    text,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    closing,
    idempotency::{IdempotencyKey, Idempotent, IdempotentPosting},
    ledger::{self, Entry, EntryKind},
    lot::{Lot, LotOrigin, MAX_CANS},
    support_limit::SupportLimit,
    writer::{Posting, Wallet},
};
use crate::{Account, Balance, MemberId, errors, member};

/// The time limit for a reset. It is long because a reset adds up the member's whole ledger.
const RESET_LIMIT: Duration = Duration::from_secs(20);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Adjustment {
    pub member_id: MemberId,
    pub account: Account,
    /// The cans to add. A negative number takes cans away, newest first.
    #[schema(minimum = -1_000_000_000, maximum = 1_000_000_000)]
    pub cans: i64,
    /// If the account has too few cans, takes the rest from the other account, and then as debt.
    #[serde(default)]
    pub allow_debt: bool,
    /// Up to 500 characters. The member sees it in their ledger.
    pub reason: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct BalanceReset {
    pub before: Balance,
    pub after: Balance,
}

/// Adds or takes cans for an operator. The member must exist, so that a typo does not create one.
pub async fn adjust(
    db: &Db,
    actor: &Actor,
    key: &IdempotencyKey,
    adjustment: &Adjustment,
    support_limit: Option<SupportLimit>,
) -> Result<Idempotent<Entry>> {
    let Adjustment { member_id, account, cans, allow_debt, reason } = adjustment;
    if *cans == 0 || !(-MAX_CANS..=MAX_CANS).contains(cans) {
        return Err(errors::bad_adjustment(Field("cans"), MAX_CANS));
    }
    text::check("reason", reason, text::REASON_CHARS)?;
    let terms = format!("{cans} {account}{}", if *allow_debt { " or debt" } else { "" });
    let keyed = &IdempotentPosting { kind: EntryKind::Adjustment, key, actor, terms, reason };
    db.transaction(async |tx| {
        let mut wallet = Wallet::lock(tx, member_id).await?;
        if let Some(entry) = keyed.earlier(tx, &wallet).await? {
            return Ok(Idempotent::replay(entry));
        }
        // Allow a closed wallet's debt to be written off, but give it no cans beyond that.
        if *cans > wallet.balance().debt {
            closing::refuse_closed(tx, &wallet).await?;
        }
        if let Some(support_limit) = support_limit.filter(|_| *cans > 0) {
            support_limit.consume(tx, actor, *cans).await?;
        }
        adjustment.post(tx, &mut wallet, keyed.posting()).await?;
        let entry = keyed.save(tx, wallet).await?;
        let mut detail = json!(adjustment);
        detail["entryId"] = json!(entry.id);
        let member = Some(member_id.as_str());
        actor.record(tx, Operation::AdjustBalance, member_id.as_str(), member, detail).await?;
        Ok(Idempotent::first(entry))
    })
    .await
}

/// Recomputes the member's balance from their ledger, and corrects their lots to match. If both are
/// already right, neither is changed.
pub async fn reset(
    db: &Db,
    actor: &Actor,
    member_id: &MemberId,
    reason: &str,
) -> Result<BalanceReset> {
    text::check("reason", reason, text::REASON_CHARS)?;
    db.within(RESET_LIMIT)
        .transaction(async |tx| reset_locked(tx, actor, member_id, reason).await)
        .await
}

impl Adjustment {
    async fn post(&self, tx: &mut Tx, wallet: &mut Wallet, posting: Posting) -> Result<()> {
        let (account, cans) = (self.account, self.cans.abs());
        if self.cans > 0 {
            let lot = Lot::new(LotOrigin::Adjustment, account, cans);
            return wallet.credit(tx, posting, vec![lot]).await;
        }
        let held = wallet.balance().of(account);
        if cans > held && !self.allow_debt {
            return Err(errors::too_few_to_take(held, account, cans));
        }
        wallet.deduct(tx, posting, account, cans).await
    }
}

async fn reset_locked(
    tx: &mut Tx,
    actor: &Actor,
    id: &MemberId,
    reason: &str,
) -> Result<BalanceReset> {
    let member = member::lock_row(tx, id).await?.ok_or_else(|| member::unknown(id))?;
    let (before, head, sums) =
        (member.balance(), ledger::head(tx, id).await?, ledger_sum(tx, id).await?);
    let is_behind = member.lots_entry_id != head.entry_id;
    let is_right = sums == before && sums.keeps_the_rules();
    let mut wallet = Wallet::as_stored(member.clone(), head.now);
    let had_edited_lots = wallet.restore_edited_lots(tx).await?;
    if is_right && !had_edited_lots && (is_behind || lot_sum(tx, id).await? == sums) {
        let mut wallet = Wallet::of(tx, member).await?;
        // The member's row caches how many cans expire at each time. The checks above do not cover
        // that cache, so drop it in case it is wrong.
        wallet.member.expiry_totals = None;
        let balance = wallet.balance();
        wallet.save(tx).await?;
        return Ok(BalanceReset { before: balance, after: balance });
    }
    // `rebase` writes this adjustment to the ledger only if the ledger's sums are not a valid
    // balance. For example, the member may have spent cans that no ledger entry gave them.
    let reference = format!("reset/{}", Uuid::now_v7());
    let settling = Posting::new(EntryKind::Adjustment, reference).by(actor, Some(reason));
    wallet.rebase(tx, sums, head.entry_id, settling).await?;
    let after = wallet.balance();
    wallet.save(tx).await?;
    let detail = json!({ "before": before, "after": after, "reason": reason });
    let member = Some(id.as_str());
    actor.record(tx, Operation::ResetBalance, id.as_str(), member, detail).await?;
    Ok(BalanceReset { before, after })
}

async fn lot_sum(conn: &mut Conn, member_id: &MemberId) -> Result<Balance> {
    let query = sqlx::query_as!(
        Balance,
        "SELECT CAST(IFNULL(SUM(IF(account = 'PAID', remaining, 0)), 0) AS SIGNED) AS `paid!`,
                CAST(IFNULL(SUM(IF(account = 'BONUS', remaining, 0)), 0) AS SIGNED) AS `bonus!`,
                CAST(IFNULL(SUM(debt), 0) AS SIGNED) AS `debt!`
         FROM wallet_lot WHERE member_id = ?",
        member_id
    );
    Ok(query.fetch_one(conn).await?)
}

async fn ledger_sum(conn: &mut Conn, member_id: &MemberId) -> Result<Balance> {
    let query = sqlx::query_as!(
        Balance,
        "SELECT CAST(IFNULL(SUM(paid_change), 0) AS SIGNED) AS `paid!`,
                CAST(IFNULL(SUM(bonus_change), 0) AS SIGNED) AS `bonus!`,
                CAST(IFNULL(SUM(debt_change), 0) AS SIGNED) AS `debt!`
         FROM ledger_entry FORCE INDEX (by_member) WHERE member_id = ?",
        member_id
    );
    Ok(query.fetch_one(conn).await?)
}
