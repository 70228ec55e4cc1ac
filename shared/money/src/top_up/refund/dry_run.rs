//! Previews a refund by making its changes and rolling them back, so that the preview cannot differ
//! from the real refund.

use std::sync::OnceLock;

use makegood_core::{Error, Result};

use super::RefundEffect;

/// Carries a preview's result out of its transaction. The transaction must return an error in order
/// to roll back, so it cannot return the result itself.
#[derive(Default)]
pub struct DryRun(OnceLock<RefundEffect>);

impl DryRun {
    /// Keeps the effect, and returns the error that ends the transaction.
    pub fn roll_back(&self, effect: RefundEffect) -> Result<()> {
        self.0.get_or_init(|| effect);
        Err(Error::internal("a preview rolls back"))
    }

    /// Returns the effect that `roll_back` kept. If there is none, the transaction's `outcome`
    /// decides: `Ok` means that there was nothing to change, and an error is a real failure.
    pub fn effect(&self, outcome: Result<()>) -> Result<RefundEffect> {
        match self.0.get() {
            Some(effect) => Ok(*effect),
            None => outcome.map(|()| RefundEffect::default()),
        }
    }
}
