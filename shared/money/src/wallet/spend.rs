//! Spending. A spend happens once for its key, never overdraws, and can be reversed once.

use makegood_core::{
    Db, Result, Settings,
    admin_action::Actor,
    db::{Conn, Tx},
    text,
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    gift::{Category, Gift, PayeeId},
    idempotency::{self, IdempotencyKey, Idempotent, IdempotentPosting},
    ledger::{self, Entry, EntryKind},
    lot::check_cans,
    writer::{Posting, Wallet},
};
use crate::{Account, Balance, MemberId, errors, member};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = CansRequest)]
pub struct SpendRequest {
    pub member_id: MemberId,
    #[schema(minimum = 1, maximum = 1_000_000_000)]
    pub cans: i64,
    /// Up to 500 characters. The member sees it in their ledger.
    pub reason: String,
    /// Who the cans are for, by your own id for them. The payees report adds them up.
    pub payee_id: Option<PayeeId>,
    pub category: Option<Category>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    /// Also the id of its ledger entry.
    pub id: i64,
    pub member_id: MemberId,
    pub cans: i64,
    pub from_paid: i64,
    pub from_bonus: i64,
    pub reason: Option<String>,
    pub payee_id: Option<PayeeId>,
    pub category: Option<Category>,
    /// As the spend left it, in a repeated reply too.
    pub balance: Balance,
    pub created_at: DateTime,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FoundSpend {
    #[serde(flatten)]
    pub spend: Spend,
    /// Null unless it has been reversed.
    pub reversed_at: Option<DateTime>,
}

/// The account that spends empty first.
pub fn first_account(settings: &Settings) -> Result<Account> {
    Ok(settings.parsed("SPEND_FIRST")?.unwrap_or(Account::Bonus))
}

/// A member who has not been seen yet has no cans.
pub async fn balance(db: &Db, member_id: &MemberId) -> Result<Balance> {
    let member = db.read(async |conn| member::find(conn, member_id).await).await?;
    Ok(member.map_or_else(Balance::default, |member| Balance {
        paid: member.paid_cans,
        bonus: member.bonus_cans,
        debt: member.debt_cans,
    }))
}

/// A refused spend leaves nothing behind, so its key can be used again.
pub async fn spend(
    db: &Db,
    actor: &Actor,
    key: &IdempotencyKey,
    request: &SpendRequest,
    first: Account,
) -> Result<Idempotent<Spend>> {
    let SpendRequest { member_id, cans, reason, payee_id, category } = request;
    check_cans("cans", *cans)?;
    text::check("reason", reason, text::REASON_CHARS)?;
    let keyed =
        &IdempotentPosting { kind: EntryKind::Spend, key, actor, terms: cans.to_string(), reason };
    let gift = Gift { payee_id: payee_id.clone(), category: category.clone() };
    let entry = db.transaction(async |tx| {
        let mut wallet = Wallet::open(tx, member_id).await?;
        if let Some(entry) = keyed.earlier(tx, &wallet).await? {
            idempotency::check_same(&Gift::of(tx, entry.id).await?, &gift, "payee or category")?;
            // A 200 would tell the caller that the member has paid, when the cans have come back.
            if reversal_of(tx, entry.id).await?.is_some() {
                return Err(errors::spend_reversed());
            }
            return Ok(Idempotent::replay(entry));
        }
        member::refuse_blocked(wallet.member.is_blocked)?;
        wallet.spend(tx, keyed.posting(), *cans, first).await?;
        let entry = keyed.save(tx, wallet).await?;
        gift.save(tx, entry.id).await?;
        Ok(Idempotent::first(entry))
    });
    let Idempotent { value: entry, is_replay } = entry.await?;
    Ok(Idempotent { value: Spend::new(entry, gift), is_replay })
}

/// The spend that was made with this key.
pub async fn find(db: &Db, key: &IdempotencyKey) -> Result<FoundSpend> {
    db.read(async |conn| {
        let entry = ledger::posted(conn, EntryKind::Spend, key.as_str()).await?;
        let entry = entry.ok_or_else(errors::unknown_spend_key)?;
        let gift = Gift::of(conn, entry.id).await?;
        let reversal = reversal_of(conn, entry.id).await?;
        Ok(FoundSpend {
            spend: Spend::new(entry, gift),
            reversed_at: reversal.map(|it| it.created_at),
        })
    })
    .await
}

/// Returns the cans to the lots they came from. A repeat returns the first reversal.
pub async fn reverse(
    db: &Db,
    actor: &Actor,
    id: i64,
    reason: Option<&str>,
) -> Result<Idempotent<Entry>> {
    reason.map_or(Ok(()), |reason| text::check("reason", reason, text::REASON_CHARS))?;
    db.transaction(async |tx| post_reversal(tx, actor, id, reason).await).await
}

async fn post_reversal(
    tx: &mut Tx,
    actor: &Actor,
    id: i64,
    reason: Option<&str>,
) -> Result<Idempotent<Entry>> {
    let spend = ledger::find(tx, id).await?.filter(|entry| entry.kind == EntryKind::Spend);
    let spend = spend.ok_or_else(|| errors::unknown_spend(id))?;
    let mut wallet = Wallet::lock(tx, &spend.member_id).await?;
    let (kind, reference) = (EntryKind::SpendReversal, &id.to_string());
    if let Some(earlier) = reversal_of(tx, id).await? {
        return Ok(Idempotent::replay(earlier));
    }
    let (reason, actor) = (reason.map(String::from), Some(actor.clone()));
    let posting = Posting { reason, actor, ..Posting::new(kind, reference) };
    wallet.reverse_spend(tx, posting, &spend).await?;
    wallet.save(tx).await?;
    ledger::saved(tx, kind, reference).await.map(Idempotent::first)
}

async fn reversal_of(conn: &mut Conn, spend_id: i64) -> Result<Option<Entry>> {
    ledger::posted(conn, EntryKind::SpendReversal, &spend_id.to_string()).await
}

impl Spend {
    fn new(entry: Entry, Gift { payee_id, category }: Gift) -> Self {
        Self {
            id: entry.id,
            member_id: entry.member_id,
            cans: -entry.cans,
            from_paid: -entry.paid_change,
            from_bonus: -entry.bonus_change,
            reason: entry.reason,
            payee_id,
            category,
            balance: Balance {
                paid: entry.paid_after,
                bonus: entry.bonus_after,
                debt: entry.debt_after,
            },
            created_at: entry.created_at,
        }
    }
}
