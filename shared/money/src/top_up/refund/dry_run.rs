//! A preview makes a refund's changes and rolls them back, so that it cannot differ from the refund.

use std::sync::OnceLock;

use makegood_core::{Error, Result};

use super::RefundEffect;

/// Only an error rolls a transaction back, so the effect is passed out beside it.
#[derive(Default)]
pub struct DryRun(OnceLock<RefundEffect>);

impl DryRun {
    /// Keeps the effect, and returns the error that ends the transaction.
    pub fn roll_back(&self, effect: RefundEffect) -> Result<()> {
        self.0.get_or_init(|| effect);
        Err(Error::internal("a preview rolls back"))
    }

    /// `outcome` is the transaction's. It succeeds only if it found nothing to change.
    pub fn effect(&self, outcome: Result<()>) -> Result<RefundEffect> {
        match self.0.get() {
            Some(effect) => Ok(*effect),
            None => outcome.map(|()| RefundEffect::default()),
        }
    }
}
