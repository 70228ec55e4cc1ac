//! The secrets, and those whom their keys are for: issuers, providers and sources.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Exam;
use crate::{
    Settings, aws,
    check::Check,
    collection::{Collection, sample::SampleOptions, source::Source},
    events::EventBridge,
    money::providers,
    token::TokenVerifier,
};

impl Exam {
    pub(super) async fn secrets(&mut self) {
        for arn in self.settings.list("SECRETS_ARN") {
            let name = format!("secret {}", arn.rsplit(':').next().unwrap_or_default());
            self.note(match aws::secret("SECRETS_ARN", &arn).await {
                Ok(keys) if keys.is_empty() => {
                    let advice = "Store its settings, if you use any, and run `make deploy`.";
                    Check::warning(&name, "not configured", advice)
                }
                Ok(keys) if self.settings.with(keys.entries()) != self.settings => Check::warning(
                    &name,
                    "it holds values that this running copy does not use",
                    "Run `make deploy`, which restarts the functions. A name that the template \
                     also sets is ignored in a secret.",
                ),
                Ok(_) => Check::ok(&name, "read"),
                Err(error) => Check::failed(
                    &name,
                    error,
                    "Restore it, or store a JSON object in it, at once: no new copy can start.",
                ),
            });
        }
    }

    /// `prefix` is that of the issuer's settings.
    pub async fn issuer(&mut self, prefix: &str) {
        let name = format!("{} issuer", prefix.to_lowercase());
        let keys =
            async { TokenVerifier::from_settings(&self.settings, prefix)?.count_keys().await };
        let advice = format!(
            "Nobody can sign in. Check that {prefix}_JWKS_URL is the issuer's jwks_uri, with no \
             redirect, and the NAT gateway."
        );
        self.note(match keys.await {
            Ok(count) => Check::ok(&name, format!("signing keys read: {count}")),
            Err(error) => Check::failed(&name, error, &advice),
        });
    }

    pub async fn providers(&mut self) {
        self.report.checks.extend(providers::try_keys(&self.settings).await);
    }

    pub async fn sources(&mut self) {
        let Some(db) = self.db.clone() else { return };
        let bus = Arc::new(EventBridge::new(&self.settings));
        let collection = match Collection::new(&self.settings, db, bus) {
            Ok(collection) => collection,
            Err(error) => return self.note(Check::failed("sources", error, "Mend that setting.")),
        };
        let tried = collection.sources().iter().map(|source| try_source(source, &self.settings));
        let tried = join_all(tried).await;
        let broken = collection.broken_sources().iter().map(|broken| {
            let name = format!("source {}", broken.job_name.as_deref().unwrap_or("definition"));
            Check::failed(&name, &broken.detail, "See docs/runbook.md#brokensource.")
        });
        self.report.checks.extend(tried.into_iter().chain(broken));
    }
}

/// Lists the start of the last day, and fetches one record.
async fn try_source(source: &Source, settings: &Settings) -> Check {
    let name = format!("source {}", source.job_name);
    let advice = "Check its settings in the source secret and its allow-list, and try them with \
        `makegood source check`.";
    let trial = SampleOptions { days_back: Some(1), records: 1, all_pages: false };
    match source.sample(settings, trial).await.and_then(|sample| sample.found) {
        Ok(_) => Check::ok(&name, "it answers, and takes the credentials"),
        Err(error) if error.is_unset_setting() => Check::warning(
            &name,
            format!("not configured: {error}"),
            "Put its settings in the source secret, if you collect it.",
        ),
        Err(error) => Check::failed(&name, error, advice),
    }
}
