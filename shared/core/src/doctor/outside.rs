//! Checks that the function can read its secrets, and the signing keys for sign-in tokens.

use super::Exam;
use crate::{aws, check::Check, token::TokenVerifier};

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

    /// Checks that a token issuer's signing keys can be read. Its settings start with `prefix`.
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
}
