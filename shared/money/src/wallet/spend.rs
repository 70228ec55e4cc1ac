//! Spends cans. A spend happens once for each idempotency key, and never overdraws the wallet.

use makegood_core::{
    Db, Result, Settings,
    admin_action::Actor,
    db::{self, Conn},
    text,
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    capture,
    gift::{Category, Gift, PayeeId},
    hold::{Hold, HoldStatus},
    idempotency::{self, IdempotencyKey, Idempotent, IdempotentPosting, Until},
    ledger::{self, Entry, EntryKind},
    lot::check_cans,
    partial_reversal::PartialReversal,
    payee, reversal,
    writer::Wallet,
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
    /// Your own id for the recipient, such as a creator. The payees report totals spends by this
    /// id.
    pub payee_id: Option<PayeeId>,
    pub category: Option<Category>,
    /// Takes only paid cans, and refuses the spend if there are too few of those.
    #[serde(default)]
    pub paid_only: bool,
    /// Makes the spend a hold, which is reversed unless it is captured before this time.
    pub hold_until: Option<DateTime>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    /// The spend's id, which is also the id of its ledger entry.
    pub id: i64,
    pub member_id: MemberId,
    pub cans: i64,
    pub from_paid: i64,
    pub from_bonus: i64,
    pub reason: Option<String>,
    pub payee_id: Option<PayeeId>,
    pub category: Option<Category>,
    /// How many of `cans` were returned to the member, by a reversal or by a partial capture.
    pub reversed_cans: i64,
    /// The hold's status, or null if the spend was not made as a hold.
    pub hold_status: Option<HoldStatus>,
    pub hold_until: Option<DateTime>,
    /// The member's balance just after the spend, even in the reply to a repeated request. The
    /// reply to a hold's capture or release gives the current balance instead.
    pub balance: Balance,
    pub created_at: DateTime,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FoundSpend {
    #[serde(flatten)]
    pub spend: Spend,
    /// When the spend was fully reversed, or null if some of its cans remain spent.
    pub reversed_at: Option<DateTime>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CurrentBalance {
    #[serde(flatten)]
    pub balance: Balance,
    /// The cans in open holds, which are not part of the balance. Left out if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_cans: Option<i64>,
    /// If this member was merged into another, the id of the member who now has the cans. Otherwise
    /// left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_into: Option<MemberId>,
}

pub fn first_account(settings: &Settings) -> Result<Account> {
    Ok(settings.parsed("SPEND_FIRST")?.unwrap_or(Account::Bonus))
}

/// Reads a member's balance. An unknown member has no cans, and is not created.
pub async fn balance(db: &Db, member_id: &MemberId) -> Result<CurrentBalance> {
    let member = db.read(async |conn| member::find(conn, member_id).await).await?;
    Ok(member.map_or_else(CurrentBalance::default, |member| CurrentBalance {
        balance: Balance {
            paid: member.paid_cans,
            bonus: member.bonus_cans,
            debt: member.debt_cans,
        },
        held_cans: Some(member.held_cans).filter(|cans| *cans > 0),
        merged_into: member.merged_into,
    }))
}

/// Spends cans, once for each idempotency key. A refused spend stores nothing, so its key can be
/// used again. `first` is the account, paid or bonus, to take cans from first.
pub async fn spend(
    db: &Db,
    actor: &Actor,
    key: &IdempotencyKey,
    request: &SpendRequest,
    first: Account,
) -> Result<Idempotent<Spend>> {
    let SpendRequest { member_id, cans, reason, payee_id, category, paid_only, hold_until } =
        request;
    check_cans("cans", *cans)?;
    text::check("reason", reason, text::REASON_CHARS)?;
    let until = Until::new("holdUntil", *hold_until)?;
    let terms = format!("{cans}{}{until}", if *paid_only { " paid" } else { "" });
    let keyed = &IdempotentPosting { kind: EntryKind::Spend, key, actor, terms, reason };
    let gift = &Gift { payee_id: payee_id.clone(), category: category.clone() };
    let first = if *paid_only { Account::Paid } else { first };
    db.transaction(async |tx| {
        let member = member::lock_or_create(tx, member_id).await?;
        let mut wallet = match Wallet::ready_to_spend(tx, &member, key, *cans, first).await? {
            Some(wallet) => wallet,
            None => {
                let wallet = Wallet::of(tx, member).await?;
                if let Some(entry) = keyed.earlier(tx, &wallet).await? {
                    return FoundSpend::of(tx, entry).await?.replay(gift);
                }
                let mut wallet = capture::expire_overdue(tx, wallet).await?;
                wallet.load_to_spend(tx, *cans, first).await?;
                wallet
            }
        };
        member::refuse_blocked(wallet.member.is_blocked)?;
        let (now, paid) = (wallet.now(), wallet.balance().paid);
        until.refuse_past(now)?;
        if *paid_only && *cans > paid {
            return Err(errors::too_few_paid_cans(paid, *cans));
        }
        wallet.spend(keyed.posting(), *cans, first)?;
        let entry = keyed.save(tx, wallet).await?;
        gift.save(tx, entry.id).await?;
        let mut hold = None;
        if let Some(until) = until.time {
            hold = Some(Hold::create(tx, &entry, until).await?);
        } else if gift.payee_id.is_some() {
            payee::book_spend(tx, entry.id).await?;
        }
        Ok(Idempotent::first(Spend::new(entry, gift.clone(), hold, now)))
    })
    .await
}

pub async fn find(db: &Db, key: &IdempotencyKey) -> Result<FoundSpend> {
    db.snapshot(async |conn| {
        let entry = ledger::posted(conn, EntryKind::Spend, key.as_str()).await?;
        FoundSpend::of(conn, entry.ok_or_else(errors::unknown_spend_key)?).await
    })
    .await
}

impl FoundSpend {
    async fn of(conn: &mut Conn, entry: Entry) -> Result<Self> {
        let (id, gift) = (entry.id, Gift::of(conn, entry.id).await?);
        let mut spend = Spend::new(entry, gift, Hold::find(conn, id).await?, db::now(conn).await?);
        let reversed_at = reversal::last_of(conn, id).await?.map(|it| it.created_at);
        spend.reversed_cans = match reversed_at {
            Some(_) => spend.cans,
            None => PartialReversal::latest(conn, id).await?.map_or(0, |it| it.reversed_cans),
        };
        Ok(Self { spend, reversed_at })
    }

    /// Answers a repeated request that has this spend's idempotency key.
    fn replay(self, gift: &Gift) -> Result<Idempotent<Spend>> {
        let Self { spend, reversed_at } = self;
        let (first, repeat) =
            ((&spend.payee_id, &spend.category), (&gift.payee_id, &gift.category));
        idempotency::check_same(first, repeat, "payee or category")?;
        // If the spend has since been reversed, or is a hold that has expired, answer with an
        // error. Repeating the original success would wrongly tell the caller that the member has
        // paid.
        if reversed_at.is_some() || spend.hold_status == Some(HoldStatus::Expired) {
            return Err(errors::spend_reversed());
        }
        Ok(Idempotent::replay(spend))
    }
}

impl Spend {
    pub(super) fn new(
        entry: Entry,
        Gift { payee_id, category }: Gift,
        hold: Option<Hold>,
        now: DateTime,
    ) -> Self {
        Self {
            id: entry.id,
            balance: entry.balance_after(),
            member_id: entry.member_id,
            cans: -entry.cans,
            from_paid: -entry.paid_change,
            from_bonus: -entry.bonus_change,
            reason: entry.reason,
            payee_id,
            category,
            reversed_cans: 0,
            hold_status: hold.map(|hold| hold.status_at(now)),
            hold_until: hold.map(|hold| hold.until),
            created_at: entry.created_at,
        }
    }
}
