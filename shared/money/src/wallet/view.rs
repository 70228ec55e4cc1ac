//! Reads a wallet for display. These reads never wait for a lock. They also work for cans that were
//! credited before Makegood kept lots, and that are in no lot yet.

use makegood_core::{
    Db, Result,
    db::Conn,
    page::{Page, Paging},
    time::DateTime,
};
use rust_decimal::Decimal;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    expiring,
    lot::{Lot, LotOrigin},
};
use crate::{
    Account, ChargeId, Currency, MemberId, Price,
    member::{self, Member},
};

#[derive(Debug, Serialize, ToSchema)]
pub struct Holdings {
    #[serde(flatten)]
    pub member: Member,
    /// The next ten times at which bonus cans expire, soonest first.
    pub expiring: Vec<Expiring>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Expiring {
    pub cans: i64,
    pub expires_at: DateTime,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LotView {
    /// The ledger entry that created the lot. It is 0 for a `CARRIED_OVER` lot, which holds cans of
    /// unknown origin.
    pub entry_id: i64,
    pub account: Account,
    pub origin: LotOrigin,
    pub charge_id: Option<ChargeId>,
    pub cans: i64,
    /// The cans that are left. It is 0 once the lot has expired.
    pub remaining: i64,
    pub expired: i64,
    /// Cans that refunds took back. If the lot is a grant that was taken back, this equals `cans`.
    pub refunded: i64,
    /// Cans that the member lost when their wallet was closed.
    pub forfeited: i64,
    pub expires_at: Option<DateTime>,
    /// Cans that a refund or an adjustment could not take from any lot, and that the member owes.
    pub debt: i64,
    /// What the remaining cans cost. Null where that is not known, and for test payments.
    pub value: Option<Price>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lots {
    #[serde(flatten)]
    #[schema(inline)]
    pub page: Page<LotView>,
    /// True if the member has cans that were credited before Makegood kept lots, and that are in no
    /// lot yet. The next change to the wallet, or the sweeper's `wallets` schedule, creates those
    /// lots. This is called adoption, and it changes no balance.
    pub awaits_adoption: bool,
}

/// Like [`get`], but creates the member if they are unknown. Use it for a member's own request.
pub async fn enter(db: &Db, id: &MemberId) -> Result<Holdings> {
    holdings(db, member::enter(db, id).await?).await
}

pub async fn get(db: &Db, id: &MemberId) -> Result<Holdings> {
    holdings(db, member::get(db, id).await?).await
}

pub async fn lots(db: &Db, id: &MemberId, paging: &Paging) -> Result<Lots> {
    db.snapshot(async |conn| {
        let behind = sqlx::query_scalar!(
            "SELECT lots_entry_id < (SELECT IFNULL(MAX(id), 0) FROM ledger_entry WHERE member_id = ?)
               AS `behind!: bool`
             FROM member WHERE id = ?",
            id,
            id
        );
        let behind = behind.fetch_optional(&mut *conn).await?;
        let awaits_adoption = behind.ok_or_else(|| member::unknown(id))?;
        let page = paging.page(select_lots(conn, id, paging).await?, place);
        Ok(Lots { page, awaits_adoption })
    })
    .await
}

async fn holdings(db: &Db, member: Member) -> Result<Holdings> {
    if member.bonus_cans == 0 {
        return Ok(Holdings { member, expiring: Vec::new() });
    }
    Ok(Holdings { expiring: expiring::next(db, &member.member_id).await?, member })
}

/// Returns the lot's position for the page cursor. One ledger entry can create both a paid lot and
/// a bonus lot, so the entry's id is doubled, and the paid lot adds 1.
fn place(lot: &LotView) -> i64 {
    2 * lot.entry_id + i64::from(lot.account == Account::Paid)
}

async fn select_lots(conn: &mut Conn, id: &MemberId, paging: &Paging) -> Result<Vec<LotView>> {
    let before = paging.before_id()?;
    let query = sqlx::query!(
        "SELECT entry_id, account AS `account: Account`, origin AS `origin: LotOrigin`,
                charge_id AS `charge_id: ChargeId`, cans, remaining, expired, forfeited, expires_at,
                refunded, debt, amount, currency AS `currency: Currency`,
                (expires_at <= NOW(6)) IS TRUE AS `has_ended!: bool`
         FROM wallet_lot FORCE INDEX (PRIMARY)
         WHERE member_id = ? AND entry_id <= ? AND 2 * entry_id + (account = 'PAID') < ?
         ORDER BY entry_id DESC, account DESC LIMIT ?",
        id,
        before / 2,
        before,
        paging.rows()?
    );
    let lots = query.map(|row| {
        let price = |amount: Decimal| Some(Price::new(amount, row.currency.clone()?));
        let lot = Lot {
            price: row.amount.and_then(price),
            ..Lot::new(row.origin, row.account, row.cans)
        };
        let remaining = if row.has_ended { 0 } else { row.remaining };
        LotView {
            value: lot.worth(remaining).and_then(price),
            entry_id: row.entry_id,
            account: row.account,
            origin: row.origin,
            charge_id: row.charge_id,
            cans: row.cans,
            remaining,
            expired: row.expired + row.remaining - remaining,
            refunded: row.refunded,
            forfeited: row.forfeited,
            expires_at: row.expires_at,
            debt: row.debt,
        }
    });
    Ok(lots.fetch_all(conn).await?)
}
