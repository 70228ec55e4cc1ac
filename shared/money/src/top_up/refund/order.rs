//! Makes an operator's refund. One transaction raises the payment's refunded share, takes the cans,
//! and queues the task that sends the refund to the gateway. Because the cans are taken first, the
//! member cannot spend them while the refund is pending, and the gateway's refund webhook finds
//! nothing more to take.

use std::time::Duration;

use chrono::TimeDelta;
use makegood_core::{
    Error, Result,
    admin_action::Actor,
    db::{Conn, Tx},
    operation::Operation,
    queue::Task,
    text,
    time::{DateTime, Deadline},
};
use makegood_providers::{
    BankAccount,
    payment::{Reference, Refund, Share, sha256_hex},
};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{cancel, dry_run::DryRun, follow::follow_refund, quote::Refundable};
use crate::{
    ChargeId, Price,
    bonus::job,
    charge::{self, Charge},
    errors,
    payment::{self, LockedPayment},
    refund_request::{
        list::{self, RefundRequest},
        row::{self as request, NewRequest},
    },
    top_up::{TopUps, review},
    unapplied::discrepancy::has_chargeback,
    wallet::{Covering, IdempotencyKey, Idempotent, Lot, Wallet},
};

/// How long the operator's request waits for the gateway to make the refund. API Gateway allows 30
/// seconds for the whole request.
const FIRST_TRY: Duration = Duration::from_secs(15);

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = RefundQuote)]
pub struct Quote {
    #[serde(flatten)]
    pub price: Price,
    /// True if the amounts are based on the product's list price, because the store has not told us
    /// what the member really paid.
    pub list_price: bool,
    /// How many of the charge's paid cans are taken back if the quoted amount is refunded.
    pub cans: i64,
    /// The bonus cans that the refund takes back. If the member has already spent some of them, the
    /// same number of the charge's paid cans is taken instead.
    pub bonus_cans: i64,
    /// The largest possible refund: all of the payment that has not been refunded yet.
    pub most_amount: Decimal,
    pub paid_at: DateTime,
    /// The number of whole days since `paidAt`.
    pub age_days: i64,
    /// Where the refund has to be made. Null if Makegood can make it.
    pub refund_elsewhere: Option<&'static str>,
    /// Whether a chargeback of the payment is under review. A refund is refused meanwhile.
    pub disputed: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RefundOrder {
    /// The reason for the refund, which is sent to the gateway. Up to 500 characters.
    pub reason: String,
    /// The amount to refund. It defaults to the quoted amount.
    pub amount: Option<Decimal>,
    /// Allows an amount above the quote. The extra cans come from the member's other cans, and any
    /// that are still missing become debt. Only an operator may set it.
    #[serde(default)]
    pub allow_debt: bool,
    /// The bank account to refund to, if the member paid by transfer to a virtual account.
    pub refund_account: Option<BankAccount>,
}

/// What a refund of some amount does to the member's wallet.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct RefundEffect {
    pub cans: i64,
    pub bonus_cans: i64,
    /// How many of `cans` and `bonus_cans` the member no longer has, and so will owe.
    pub debt_cans: i64,
}

enum Ordered {
    Now(i64, Box<Task>),
    Earlier(i64),
}

impl TopUps {
    pub async fn quote_refund(&self, id: &ChargeId) -> Result<Quote> {
        let (charge, _) = self.db.read(async |conn| paid(conn, id).await).await?;
        let refund_elsewhere = self.refund_place(&charge)?;
        // Locking the wallet also brings its lots up to date, but only in memory. A quote saves
        // nothing.
        let quote = self.db.transaction(async |tx| {
            let mut wallet = Wallet::lock(tx, &charge.member_id).await?;
            quote(tx, &mut wallet, &charge).await
        });
        Ok(Quote { refund_elsewhere, ..quote.await? })
    }

    pub async fn preview_refund(&self, id: &ChargeId, amount: Decimal) -> Result<RefundEffect> {
        let dry_run = &DryRun::default();
        let rolled_back = self.db.transaction(async |tx| {
            let (_, reference) = paid(tx, id).await?;
            let mut row = LockedPayment::lock(tx, &reference).await?;
            let (mut charge, _) = paid(tx, id).await?;
            let mut wallet = Wallet::lock(tx, &charge.member_id).await?;
            let total =
                charge.price.amount - quote(tx, &mut wallet, &charge).await?.most_amount + amount;
            dry_run.roll_back(take_cans(tx, &mut wallet, &mut row, &mut charge, total).await?)
        });
        dry_run.effect(rolled_back.await)
    }

    /// Refunds a charge, and sends the refund to the gateway at once. A repeated request with the
    /// same idempotency key returns the same refund.
    pub async fn refund(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &ChargeId,
        order: &RefundOrder,
    ) -> Result<Idempotent<RefundRequest>> {
        text::check("reason", &order.reason, text::REASON_CHARS)?;
        order.refund_account.as_ref().map(BankAccount::check).transpose()?;
        let (charge, reference) = self.db.read(async |conn| paid(conn, id).await).await?;
        if let Some(place) = self.refund_place(&charge)? {
            return Err(errors::refund_elsewhere(charge.gateway, place));
        }
        order.amount.map(|amount| charge.price.currency.check("amount", amount)).transpose()?;
        let ordered =
            self.db.transaction(async |tx| order.commit(tx, actor, key, id, &reference).await);
        match ordered.await? {
            Ordered::Earlier(id) => list::get(&self.db, id).await.map(Idempotent::replay),
            Ordered::Now(id, task) => {
                cancel::worker(self, Deadline::after(FIRST_TRY)).try_now(&self.db, *task).await;
                list::get(&self.db, id).await.map(Idempotent::first)
            }
        }
    }

    pub(super) fn refund_place(&self, charge: &Charge) -> Result<Option<&'static str>> {
        self.providers.check_on(charge.gateway)?;
        Ok(charge.gateway.capabilities().refund_place)
    }
}

impl RefundOrder {
    /// Returns the amount to refund under this quote, or the reason to refuse.
    pub fn foresee(&self, quote: &Quote) -> Result<Decimal> {
        self.amount.map(|amount| quote.price.currency.check("amount", amount)).transpose()?;
        self.amount_within(quote)
    }

    async fn commit(
        &self,
        tx: &mut Tx,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &ChargeId,
        reference: &Reference,
    ) -> Result<Ordered> {
        let mut row = LockedPayment::lock(tx, reference).await?;
        let terms = &self.terms(id);
        if let Some(earlier) = request::earlier(tx, key, terms).await? {
            return Ok(Ordered::Earlier(earlier));
        }
        if let Some(other) = request::pending(tx, &row.key).await? {
            return Err(errors::charge_refund_pending(other));
        }
        let (mut charge, _) = paid(tx, id).await?;
        let mut wallet = Wallet::lock(tx, &charge.member_id).await?;
        let quote = quote(tx, &mut wallet, &charge).await?;
        let amount = self.amount_within(&quote)?;
        let total = charge.price.amount - quote.most_amount + amount;
        let effect = take_cans(tx, &mut wallet, &mut row, &mut charge, total).await?;
        actor.check_shown(&effect)?;
        let taken = [effect.cans, effect.bonus_cans];
        wallet.save(tx).await?;

        let (charge, reason, account) = (&charge, &*self.reason, self.refund_account.as_ref());
        let new = NewRequest { key, terms, charge, amount, total, taken, reason, actor, account };
        let (refund_id, task) = request::create(tx, new).await?;
        let detail = json!({
            "refundId": refund_id,
            "memberId": charge.member_id,
            "amount": amount,
            "currency": charge.price.currency,
            "quote": quote.price.amount,
            "reason": reason,
            "refundAccount": account.map(BankAccount::masked),
        });
        let member = Some(charge.member_id.as_str());
        actor.record(tx, Operation::RefundCharge, id.as_str(), member, detail).await?;
        Ok(Ordered::Now(refund_id, Box::new(task)))
    }

    fn amount_within(
        &self,
        Quote { price: quote, most_amount, disputed, .. }: &Quote,
    ) -> Result<Decimal> {
        let asked = Price::new(self.amount.unwrap_or(quote.amount), quote.currency.clone());
        if most_amount.is_zero() {
            Err(errors::nothing_left_to_refund())
        } else if *disputed {
            Err(errors::chargeback_open())
        } else if asked.amount.is_zero() {
            Err(errors::nothing_unused())
        } else if asked.amount > *most_amount {
            Err(errors::more_than_paid(*most_amount, &asked))
        } else if asked.amount > quote.amount && !self.allow_debt {
            Err(errors::more_than_unused(quote, &asked))
        } else {
            Ok(asked.amount)
        }
    }

    /// Hashes the request, so that a repeat can be compared with it without storing the member's
    /// bank account. The hashes are stored, so changing the hashed fields would make a repeat of an
    /// older request look different.
    fn terms(&self, id: &ChargeId) -> String {
        let amount = self.amount.map(|amount| amount.normalize());
        let account =
            self.refund_account.as_ref().map(|it| (&it.bank_code, it.digits(), &it.holder));
        sha256_hex(&json!((id, amount, self.allow_debt, &self.reason, account)).to_string())
    }
}

/// Raises the payment's refunded amount to `total`, and takes the matching cans from the wallet.
async fn take_cans(
    tx: &mut Tx,
    wallet: &mut Wallet,
    row: &mut LockedPayment,
    charge: &mut Charge,
    total: Decimal,
) -> Result<RefundEffect> {
    let (share, debt) = (Share::of_amounts(total, charge.price.amount), wallet.balance().debt);
    row.note(tx, Refund::of(share.ok_or_else(|| Error::internal("no share"))?)).await?;
    let [cans, bonus_cans] = follow_refund(tx, wallet, row, charge, Covering::OtherLot).await?;
    Ok(RefundEffect { cans, bonus_cans, debt_cans: wallet.balance().debt - debt })
}

/// A completed charge, with the provider's reference for its payment.
pub async fn paid(conn: &mut Conn, id: &ChargeId) -> Result<(Charge, Reference)> {
    let charge = charge::find(conn, id).await?.ok_or_else(|| charge::unknown(id))?;
    let reference =
        review::known_payment(conn, &charge).await?.filter(|_| charge.payment_key.is_some());
    Ok((charge, reference.ok_or_else(errors::charge_unpaid)?))
}

/// Returns what the member paid. That is the charge's price, unless the store has reported the real
/// amount since the cans were credited.
pub(super) fn price_paid(charge: &Charge, lots: &[Lot]) -> Price {
    lots.iter().find_map(|lot| lot.price.clone()).unwrap_or_else(|| charge.price.clone())
}

/// Prices a refund of the charge's unused cans. The payment is read without its lock. That is safe
/// because its refunded share cannot change while the member's wallet is locked.
async fn quote(tx: &mut Tx, wallet: &mut Wallet, charge: &Charge) -> Result<Quote> {
    let key = charge.payment_key.as_ref().ok_or_else(|| Error::internal("no payment"))?;
    let share = payment::find(tx, key).await?.map_or(Share::NONE, |stored| stored.refunded);
    let lots = wallet.lots_of(tx, &charge.charge_id).await?;
    let price = price_paid(charge, &lots);
    let is_repriced = lots.iter().any(|lot| lot.list_price.is_some());
    let tiers = job::tiers_of(tx, &charge.charge_id).await?;
    let refundable = Refundable::new(&price, share, &lots, tiers.as_ref());
    let (amount, [cans, bonus_cans]) =
        refundable.as_ref().map(Refundable::unused).unwrap_or_default();
    let paid_at = charge.paid_at.unwrap_or(charge.created_at);
    Ok(Quote {
        price: Price::new(amount, price.currency.clone()),
        list_price: charge.gateway.capabilities().omits_amounts
            && !is_repriced
            && refundable.is_some(),
        cans,
        bonus_cans,
        most_amount: refundable.map_or(Decimal::ZERO, |it| price.amount - it.refunded()),
        paid_at,
        age_days: (wallet.now() - paid_at).max(TimeDelta::zero()).num_days(),
        refund_elsewhere: None,
        disputed: has_chargeback(tx, key, false).await?,
    })
}
