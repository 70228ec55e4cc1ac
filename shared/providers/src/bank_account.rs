//! The bank account that a refund is paid to.

use makegood_core::{Result, text};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::errors;

/// The bank account to refund to. It is for a member who paid by bank transfer to a virtual account
/// (an account number issued for one payment).
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BankAccount {
    /// The bank's three-digit Korean clearing code, such as `004`.
    pub bank_code: String,
    /// Digits, with or without hyphens.
    pub account_number: String,
    pub holder: String,
}

/// Prints no fields, so that a bank account never reaches a log.
impl std::fmt::Debug for BankAccount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("BankAccount").finish_non_exhaustive()
    }
}

impl BankAccount {
    pub fn check(&self) -> Result<()> {
        let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if self.bank_code.len() != 3 || !are_digits(&self.bank_code) {
            return Err(errors::bad_bank_code());
        }
        if !(6..=30).contains(&self.digits().len()) || !are_digits(&self.digits()) {
            return Err(errors::bad_account_number());
        }
        text::check("refundAccount.holder", &self.holder, 100)
    }

    /// Returns a copy that is safe to store in the log of staff actions. It shows only the bank
    /// code, the account's last four digits and the first character of the holder's name.
    pub fn masked(&self) -> Self {
        let digits = self.digits();
        let last_four = digits.get(digits.len().saturating_sub(4)..).unwrap_or_default();
        let holder = self.holder.trim();
        Self {
            bank_code: self.bank_code.clone(),
            account_number: format!("{last_four:*>width$}", width = digits.len()),
            holder: format!("{holder:*<width$.1}", width = holder.chars().count()),
        }
    }

    pub fn digits(&self) -> String {
        self.account_number.replace(['-', ' '], "")
    }
}
