//! Creates lots for cans that have none, such as cans credited by a release of Makegood that kept
//! no lots. This is called adoption.
//!
//! Adoption assumes that the oldest cans were spent first, so it assigns the paid and bonus
//! balances to the member's newest credits. For example, after credits of 100 and then 50 cans, a
//! balance of 70 puts 50 in the newer lot and 20 in the older. No balance or ledger entry changes.

use makegood_core::{Result, db::Conn};
use rust_decimal::Decimal;

use super::{
    ledger::EntryKind,
    lot::{Lot, LotId, LotOrigin},
    lot_loader::LotLoader,
};
use crate::{Account, ChargeId, Currency, MemberId, Price};

const CREDITS_AT_ONCE: usize = 200;

/// A ledger entry that added cans, joined with its charge and bonus job.
struct Credit {
    id: i64,
    kind: EntryKind,
    cans: i64,
    paid_change: i64,
    bonus_change: i64,
    charge_id: Option<ChargeId>,
    charge_cans: Option<i64>,
    charge_refunded: Option<i64>,
    amount: Option<Decimal>,
    currency: Option<Currency>,
    is_test: Option<bool>,
    bonus_cans: Option<i64>,
    bonus_refunded: Option<i64>,
}

/// Builds a query for [`Credit`]s. `$index` names the ledger index to use, `$rest` is the SQL from
/// `WHERE` on, and the remaining arguments are its parameters.
macro_rules! select_credits {
    ($index:tt, $rest:tt, $($argument:expr),+) => {
        sqlx::query_as!(
            Credit,
            "SELECT entry.id, kind AS `kind: _`, entry.cans, paid_change, bonus_change,
                    entry.charge_id AS `charge_id: _`, c.cans AS `charge_cans?`,
                    c.refunded_cans AS `charge_refunded?`, c.amount AS `amount?`,
                    c.currency AS `currency?: _`, c.is_test AS `is_test?: _`,
                    job.bonus_cans AS `bonus_cans?`, job.refunded_cans AS `bonus_refunded?`
             FROM ledger_entry AS entry FORCE INDEX (" + $index + ")
             LEFT JOIN charge AS c ON c.id = entry.charge_id
             LEFT JOIN charge_event_job AS job ON job.charge_id = entry.charge_id " + $rest,
            $($argument),+
        )
    };
}

/// Rebuilds the member's lots from their credits, so that the lots add up to the balance.
/// `has_lots` is false if the member has no stored lots to load.
pub async fn adopt(mut loader: LotLoader<'_>, has_lots: bool) -> Result<()> {
    if has_lots {
        loader.unfinished().await?;
    }
    let (mut unplaced, mut before) = (loader.state.balance, Some(i64::MAX));
    loader.state.empty();
    while (unplaced.paid > 0 || unplaced.bonus > 0)
        && let Some(id) = before
    {
        let credits = newest_credits(loader.conn, loader.member_id, id).await?;
        if has_lots {
            loader.of_entries(Vec::from_iter(credits.iter().map(|credit| credit.id))).await?;
        }
        before = credits.get(CREDITS_AT_ONCE - 1).map(|credit| credit.id);
        for lot in credits.iter().flat_map(Credit::lots) {
            loader.state.adopt(lot, &mut unplaced)?;
        }
    }
    loader.state.carry_over(unplaced)
}

/// Loads a charge's lots. If one of its ledger entries has no stored lot, a lot with no remaining
/// cans is made for it.
pub async fn lots_of_charge(mut loader: LotLoader<'_>, charge_id: &ChargeId) -> Result<()> {
    let query = select_credits!(
        "by_charge",
        "WHERE entry.charge_id = ? AND kind IN ('CHARGE', 'BONUS')",
        charge_id
    );
    let credits = query.fetch_all(&mut *loader.conn).await?;
    loader.of_entries(Vec::from_iter(credits.iter().map(|credit| credit.id))).await?;
    loader.state.load(credits.iter().flat_map(Credit::lots));
    Ok(())
}

async fn newest_credits(conn: &mut Conn, member_id: &MemberId, before: i64) -> Result<Vec<Credit>> {
    let query = select_credits!(
        "by_member",
        "WHERE entry.member_id = ? AND entry.id < ? AND entry.cans > 0
           AND kind IN ('CHARGE', 'BONUS', 'GRANT', 'IMPORT', 'ADJUSTMENT')
         ORDER BY entry.id DESC LIMIT ?",
        member_id,
        before,
        CREDITS_AT_ONCE as u64
    );
    Ok(query.fetch_all(conn).await?)
}

impl Credit {
    /// Builds a lot for each account, paid or bonus, that this credit added cans to. The lots have
    /// no remaining cans yet.
    fn lots(&self) -> Vec<Lot> {
        let changes = [(Account::Paid, self.paid_change), (Account::Bonus, self.bonus_change)];
        let filled = changes.into_iter().filter(|(_, change)| *change > 0);
        let lots: Vec<Lot> = match self.kind {
            EntryKind::Charge => self.bought().into_iter().collect(),
            EntryKind::Bonus => self.earned().into_iter().collect(),
            EntryKind::Grant => vec![Lot::new(LotOrigin::Grant, Account::Bonus, self.cans)],
            EntryKind::Import => {
                filled.map(|(account, cans)| Lot::new(LotOrigin::Import, account, cans)).collect()
            }
            _ => filled
                .map(|(account, _)| Lot::new(LotOrigin::Adjustment, account, self.cans))
                .collect(),
        };
        lots.into_iter().map(|lot| Lot { id: LotId { entry: self.id, ..lot.id }, ..lot }).collect()
    }

    fn bought(&self) -> Option<Lot> {
        let price = Price::new(self.amount?, self.currency.clone()?);
        let lot = Lot::bought(self.charge_id.as_ref()?, self.charge_cans?, &price, self.is_test?);
        Some(Lot { refunded: self.charge_refunded?, ..lot })
    }

    fn earned(&self) -> Option<Lot> {
        Some(Lot::earned(
            self.charge_id.as_ref()?,
            self.bonus_cans?,
            self.bonus_refunded?,
            self.is_test?,
        ))
    }
}
