//! A member's balance: paid cans, bonus cans and debt. None of the three goes below zero, and a
//! member in debt has no cans.

use makegood_core::{Error, Result, words};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::errors;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Balance {
    #[serde(rename = "paidCans")]
    pub paid: i64,
    #[serde(rename = "bonusCans")]
    pub bonus: i64,
    #[serde(rename = "debtCans")]
    pub debt: i64,
}

words! {
    #[derive(PartialOrd, Ord)]
    pub enum Account {
        Paid = "PAID",
        Bonus = "BONUS",
    }
}

impl Balance {
    pub fn of(self, account: Account) -> i64 {
        match account {
            Account::Paid => self.paid,
            Account::Bonus => self.bonus,
        }
    }

    /// Returns how many of `cans` a spend takes from the paid cans and from the bonus cans. It uses
    /// up the kind named by `first` before the other. Both amounts are zero if the member has too
    /// few cans.
    pub(super) fn split(self, cans: i64, first: Account) -> [(Account, i64); 2] {
        let cans = if cans > self.paid.saturating_add(self.bonus) { 0 } else { cans };
        let from_first = cans.min(self.of(first));
        [(first, from_first), (first.other(), cans - from_first)]
    }

    pub(super) fn add(&mut self, account: Account, cans: i64) -> Result<()> {
        let held = match account {
            Account::Paid => &mut self.paid,
            Account::Bonus => &mut self.bonus,
        };
        *held = held.checked_add(cans).ok_or_else(overflow)?;
        Ok(())
    }

    pub(super) fn owe(&mut self, cans: i64) -> Result<()> {
        self.debt = self.debt.checked_add(cans).ok_or_else(overflow)?;
        Ok(())
    }

    /// Whether the balance is valid: no part is negative, and a member in debt has no cans.
    pub fn keeps_the_rules(self) -> bool {
        self.settled() == self
    }

    /// Returns a valid balance with the same net total. If the paid or the bonus cans are negative,
    /// the other kind makes up the difference, and any remainder becomes debt. A debt is paid from
    /// the paid cans before the bonus cans.
    pub(super) fn settled(self) -> Self {
        let net = self.paid.saturating_add(self.bonus).saturating_sub(self.debt);
        let held = net.max(0);
        let bonus = self.bonus.clamp(0, held);
        Self { paid: held - bonus, bonus, debt: held.saturating_sub(net) }
    }
}

impl Account {
    pub(super) fn other(self) -> Self {
        match self {
            Self::Paid => Self::Bonus,
            Self::Bonus => Self::Paid,
        }
    }
}

impl std::fmt::Display for Balance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} paid, {} bonus and {} debt", self.paid, self.bonus, self.debt)
    }
}

fn overflow() -> Error {
    errors::balance_overflow()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settling_keeps_the_net_and_restores_the_rules() {
        let balance = |[paid, bonus, debt]: [i64; 3]| Balance { paid, bonus, debt };
        for (strayed, settled) in [
            ([5, 3, 0], [5, 3, 0]),
            ([0, 0, 4], [0, 0, 4]),
            ([-2, 5, 0], [0, 3, 0]),
            ([5, -2, 0], [3, 0, 0]),
            ([-7, 5, 0], [0, 0, 2]),
            ([3, 5, 4], [0, 4, 0]),
            ([0, 5, -2], [2, 5, 0]),
        ] {
            assert_eq!(balance(strayed).settled(), balance(settled), "{strayed:?}");
        }
    }
}
