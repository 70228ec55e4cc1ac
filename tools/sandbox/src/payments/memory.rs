//! Every provider's sales as one document, so that they can outlast the process.

use anyhow::{Context, Result};
use serde_json::Value;

use super::Payments;

impl Payments {
    /// With the chain that signed Apple's. Faults, tokens and other keys are left out.
    pub fn remember(&self) -> Value {
        self.all().iter().map(|provider| (provider.name(), provider.remember())).collect()
    }

    /// A provider that is newer than the document starts with no sales.
    pub fn recall(&self, memory: &Value) -> Result<()> {
        let mut providers = self.all().into_iter().filter(|it| !memory[it.name()].is_null());
        providers.try_for_each(|it| it.recall(&memory[it.name()]).context(it.name()))
    }
}
