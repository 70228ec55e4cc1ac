//! Cans that the app gives away. They are always bonus cans, so paid cans stand for money alone.

use chrono::SubsecRound;
use makegood_core::{
    Db, Result,
    admin_action::Actor,
    text,
    time::{self, DateTime},
};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    closing,
    idempotency::{IdempotencyKey, Idempotent, IdempotentPosting},
    ledger::{Entry, EntryKind},
    lot::{Lot, LotOrigin, check_cans},
    writer::Wallet,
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
    /// When what is left of them ends. By default they never do.
    pub expires_at: Option<DateTime>,
}

/// Creates the member if need be, since a sign-up reward comes before any other use.
pub async fn grant(
    db: &Db,
    actor: &Actor,
    key: &IdempotencyKey,
    request: &GrantRequest,
) -> Result<Idempotent<Entry>> {
    let GrantRequest { member_id, cans, reason, expires_at } = request;
    check_cans("cans", *cans)?;
    text::check("reason", reason, text::REASON_CHARS)?;
    let expires_at = expires_at.map(|end| time::check_storable("expiresAt", end.trunc_subsecs(6)));
    let expires_at = expires_at.transpose()?;
    let until = expires_at.map_or(String::new(), |end| format!(" until {}", end.to_rfc3339()));
    let keyed = &IdempotentPosting {
        kind: EntryKind::Grant,
        key,
        actor,
        terms: format!("{cans}{until}"),
        reason,
    };
    db.transaction(async |tx| {
        let mut wallet = Wallet::open(tx, member_id).await?;
        // First, so that a repeat gets its answer even after the cans have expired.
        if let Some(entry) = keyed.earlier(tx, &wallet).await? {
            return Ok(Idempotent::replay(entry));
        }
        closing::refuse_closed(tx, &wallet).await?;
        if expires_at.is_some_and(|end| end <= wallet.now()) {
            return Err(errors::expiry_in_past());
        }
        let lot = Lot { expires_at, ..Lot::new(LotOrigin::Grant, Account::Bonus, *cans) };
        wallet.credit(tx, keyed.posting(), vec![lot]).await?;
        keyed.save(tx, wallet).await.map(Idempotent::first)
    })
    .await
}
