//! Checks that each lot matches its recorded changes ("moves"), and that a member's lots add up to
//! their balance.

use std::collections::HashMap;

use makegood_core::{Result, db::Conn};

use crate::{Balance, MemberId};

/// What one member's lots add up to.
#[derive(Default)]
pub struct LotSum {
    balance: Balance,
    /// The ledger entry id of a lot whose cans do not match its recorded changes, if there is one.
    mismatched_entry: Option<i64>,
}

impl LotSum {
    pub fn fault_in(&self, balance: Balance) -> Option<String> {
        if self.balance != balance {
            return Some(format!("the balance is {balance}; the lots add up to {}", self.balance));
        }
        self.mismatched_entry
            .map(|entry| format!("the lot of entry {entry} is not the sum of its moves"))
    }
}

/// Adds up the lots of each member whose id is from `first` to `last`.
pub async fn sums(
    conn: &mut Conn,
    first: &str,
    last: &MemberId,
) -> Result<HashMap<MemberId, LotSum>> {
    let query = sqlx::query!(
        "SELECT member_id AS `member_id: MemberId`,
                CAST(SUM(IF(account = 'PAID', remaining, 0)) AS SIGNED) AS `paid!`,
                CAST(SUM(IF(account = 'BONUS', remaining, 0)) AS SIGNED) AS `bonus!`,
                CAST(SUM(debt) AS SIGNED) AS `debt!`,
                MIN(IF((remaining - opening, debt) = (
                  SELECT IFNULL(SUM(move.cans), 0), IFNULL(SUM(move.debt), 0)
                  FROM wallet_lot_move AS move FORCE INDEX (by_lot)
                  WHERE move.member_id = lot.member_id AND lot_entry_id = lot.entry_id
                    AND move.account = lot.account), NULL, entry_id)) AS mismatched_entry
         FROM wallet_lot AS lot FORCE INDEX (PRIMARY)
         WHERE member_id >= ? AND member_id <= ? GROUP BY member_id",
        first,
        last
    );
    let sums = query.map(|row| {
        let balance = Balance { paid: row.paid, bonus: row.bonus, debt: row.debt };
        (row.member_id, LotSum { balance, mismatched_entry: row.mismatched_entry })
    });
    Ok(sums.fetch_all(conn).await?.into_iter().collect())
}
