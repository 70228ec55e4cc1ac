//! Adds up one day of the cans report: cans from the ledger, and paid cans' value from their lots.
//!
//! A change to a lot counts on the day of its ledger entry, so that cans and money fall on the same
//! day. A change with no entry, such as a price correction, counts on the day it was written.

use std::collections::BTreeMap;

use makegood_core::{Result, db::Conn, time::Period};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

pub const PAID: &str = "paid";
pub const BONUS: &str = "bonus";
pub const DEBT: &str = "debt";
/// `VALUED`, `UNVALUED`, `TEST` and `UNADOPTED` add up to [`PAID`].
pub const VALUED: &str = "valued";
pub const UNVALUED: &str = "unvalued";
pub const TEST: &str = "test";
pub const UNADOPTED: &str = "unadopted";

/// The report's line for the value of new cans that went straight to paying off a member's debt. It
/// is kept apart from the `CHARGE` line, so that `CHARGE` still equals what members paid.
const DEBT_PAYMENT: &str = "DEBT_PAYMENT";

/// A day's figures, keyed by one of the names above or by a currency. They are stored as JSON, so
/// those names and the fields must not change.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Figures(pub BTreeMap<String, Figure>);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Figure {
    pub opening: Decimal,
    /// The day's change for each kind of ledger entry. The key is text, so a new kind needs no
    /// change here.
    pub movements: BTreeMap<String, Decimal>,
}

impl Figure {
    pub fn closing(&self) -> Decimal {
        self.opening + self.movements.values().sum::<Decimal>()
    }
}

impl Figures {
    /// Returns the figures that the next day starts with: each closing becomes an opening.
    pub fn carried(&self) -> Self {
        let carry = |figure: &Figure| Figure { opening: figure.closing(), ..Figure::default() };
        Self(self.0.iter().map(|(name, figure)| (name.clone(), carry(figure))).collect())
    }

    pub fn add_movements(&mut self, other: &Self) {
        for (name, figure) in &other.0 {
            figure.movements.iter().for_each(|(kind, change)| self.add(name, kind, *change));
        }
    }

    fn add(&mut self, name: &str, kind: &str, change: Decimal) {
        if !change.is_zero() {
            let figure = self.0.entry(name.into()).or_default();
            *figure.movements.entry(kind.into()).or_default() += change;
        }
    }

    /// Every change in paid cans is first counted under `UNADOPTED`, which means that the cans have
    /// no lot. This moves the cans that do have a lot to `VALUED`, `UNVALUED` or `TEST`.
    fn place(&mut self, kind: &str, cans: Decimal, currency: Option<&str>, is_test: bool) {
        let name = currency.map_or(if is_test { TEST } else { UNVALUED }, |_| VALUED);
        self.add(name, kind, cans);
        self.add(UNADOPTED, kind, -cans);
    }
}

/// Adds up the period's changes. Every `opening` in the result is zero.
pub async fn movements(conn: &mut Conn, Period { start, end }: Period) -> Result<Figures> {
    let mut figures = Figures::default();
    // Sum the ledger entries and the lots that they created. Each lot is valued at its original
    // price, before any correction. A lot that was created later than its entry has `opening = 0`,
    // so the next query counts it instead.
    let entries = sqlx::query!(
        "SELECT kind AS `kind!: String`, IFNULL(list_currency, lot.currency) AS `currency?: String`,
                lot.is_test AS `is_test?: bool`, SUM(paid_change) AS `paid!`,
                SUM(bonus_change) AS `bonus!`, SUM(debt_change) AS `debt!`,
                SUM(lot.opening) AS opened, SUM(IFNULL(list_amount, lot.amount)) AS amount
         FROM ledger_entry AS entry FORCE INDEX (by_created_at)
         LEFT JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
           ON entry.cans > 0 AND lot.member_id = entry.member_id AND lot.entry_id = entry.id
          AND lot.account = 'PAID' AND lot.opening > 0
         WHERE entry.created_at >= ? AND entry.created_at < ?
         GROUP BY 1, 2, lot.is_test",
        start,
        end
    );
    for row in entries.fetch_all(&mut *conn).await? {
        for (name, change) in
            [(PAID, row.paid), (UNADOPTED, row.paid), (BONUS, row.bonus), (DEBT, row.debt)]
        {
            figures.add(name, &row.kind, change);
        }
        let (currency, is_test) = (row.currency.as_deref(), row.is_test == Some(true));
        figures.place(&row.kind, row.opened.unwrap_or_default(), currency, is_test);
        if let Some((currency, amount)) = currency.zip(row.amount) {
            figures.add(currency, &row.kind, amount);
        }
    }
    let moves = sqlx::query!(
        "SELECT kind AS `kind!: String`, pays_debt AS `pays_debt!: bool`,
                moved.currency AS `currency?: String`,
                lot.is_test AS `is_test?: bool`, SUM(moved.cans) AS `cans!`,
                SUM(moved.amount) AS amount
         FROM (
           SELECT entry.kind, lot_entry_id = entry.id AS pays_debt, m.member_id, lot_entry_id, m.cans,
                  amount, currency
           FROM ledger_entry AS entry FORCE INDEX (by_created_at)
           STRAIGHT_JOIN wallet_lot_move AS m FORCE INDEX (by_entry) ON m.entry_id = entry.id
           WHERE entry.created_at >= ? AND entry.created_at < ? AND account = 'PAID'
           UNION ALL
           SELECT IFNULL(kind, 'ADOPTION'), FALSE, member_id, lot_entry_id, cans, amount, currency
           FROM wallet_lot_move FORCE INDEX (by_entry)
           WHERE entry_id IS NULL AND created_at >= ? AND created_at < ? AND account = 'PAID'
         ) AS moved
         LEFT JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
           ON moved.currency IS NULL AND lot.member_id = moved.member_id
          AND lot.entry_id = lot_entry_id AND lot.account = 'PAID'
         GROUP BY kind, pays_debt, moved.currency, lot.is_test",
        start,
        end,
        start,
        end
    );
    for row in moves.fetch_all(conn).await? {
        let currency = row.currency.as_deref();
        figures.place(&row.kind, row.cans, currency, row.is_test == Some(true));
        if let Some((currency, amount)) = currency.zip(row.amount) {
            figures.add(currency, if row.pays_debt { DEBT_PAYMENT } else { &row.kind }, amount);
        }
    }
    Ok(figures)
}
