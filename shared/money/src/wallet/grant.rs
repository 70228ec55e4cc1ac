//! Grants: cans that the app gives away. They are always bonus cans, because nobody paid for them.

use makegood_core::{
    Db, Result, admin_action::Actor, db::Tx, operation::Operation, text, time::DateTime,
};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{
    closing,
    idempotency::{IdempotencyKey, Idempotent, IdempotentPosting, Until},
    ledger::{self, Entry, EntryKind},
    lot::{Lot, LotOrigin, check_cans},
    reversal,
    writer::{Posting, Wallet},
};
use crate::{Account, MemberId, errors};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GrantRequest {
    pub member_id: MemberId,
    #[schema(minimum = 1, maximum = 1_000_000_000)]
    pub cans: i64,
    /// Up to 500 characters. The member sees it in their ledger.
    pub reason: String,
    /// When any unused cans of the grant expire. By default they never do.
    pub expires_at: Option<DateTime>,
}

/// Gives a member bonus cans. An unknown member is created, to allow sign-up rewards.
pub async fn grant(
    db: &Db,
    actor: &Actor,
    key: &IdempotencyKey,
    request: &GrantRequest,
) -> Result<Idempotent<Entry>> {
    let GrantRequest { member_id, cans, reason, expires_at } = request;
    check_cans("cans", *cans)?;
    text::check("reason", reason, text::REASON_CHARS)?;
    let until = Until::new("expiresAt", *expires_at)?;
    let keyed = &IdempotentPosting {
        kind: EntryKind::Grant,
        key,
        actor,
        terms: format!("{cans}{until}"),
        reason,
    };
    db.transaction(async |tx| {
        let mut wallet = Wallet::open(tx, member_id).await?;
        if let Some(entry) = keyed.earlier(tx, &wallet).await? {
            // Refuse to repeat a grant that was taken back. A 200 would imply that the
            // member has the cans.
            if ledger::posted(tx, EntryKind::GrantReversal, &entry.id.to_string()).await?.is_some()
            {
                return Err(errors::grant_reversed());
            }
            return Ok(Idempotent::replay(entry));
        }
        closing::refuse_closed(tx, &wallet).await?;
        until.refuse_past(wallet.now())?;
        let lot =
            Lot { expires_at: until.time, ..Lot::new(LotOrigin::Grant, Account::Bonus, *cans) };
        wallet.credit(tx, keyed.posting(), vec![lot]).await?;
        keyed.save(tx, wallet).await.map(Idempotent::first)
    })
    .await
}

/// Takes a grant back. A repeated request changes nothing, and returns the same ledger entry.
pub async fn reverse(
    db: &Db,
    actor: &Actor,
    id: i64,
    reason: Option<&str>,
) -> Result<Idempotent<Entry>> {
    reversal::check_reason(reason)?;
    db.transaction(async |tx| {
        let grant = ledger::find(tx, id).await?.filter(|entry| entry.kind == EntryKind::Grant);
        let grant = grant.ok_or_else(|| errors::unknown_grant(id))?;
        let mut wallet = Wallet::lock(tx, &grant.member_id).await?;
        let (is_new, reference) =
            (take_back(tx, &mut wallet, actor, id, reason).await?, id.to_string());
        wallet.save(tx).await?;
        let entry = ledger::saved(tx, EntryKind::GrantReversal, &reference).await?;
        if is_new {
            let detail = json!({ "entryId": entry.id, "cans": entry.cans, "reason": reason });
            let member = Some(entry.member_id.as_str());
            actor.record(tx, Operation::ReverseGrant, &reference, member, detail).await?;
        }
        Ok(Idempotent { value: entry, is_replay: !is_new })
    })
    .await
}

/// Takes a grant back from the wallet, or returns false if that was done before. Cans that expired
/// are not taken again. Cans that were spent are taken from other lots, or else become debt.
pub(super) async fn take_back(
    tx: &mut Tx,
    wallet: &mut Wallet,
    actor: &Actor,
    grant_id: i64,
    reason: Option<&str>,
) -> Result<bool> {
    let posting = Posting::new(EntryKind::GrantReversal, grant_id).by(actor, reason);
    wallet.reverse_grant(tx, posting, grant_id).await
}
