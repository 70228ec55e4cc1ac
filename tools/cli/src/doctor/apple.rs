//! Apple's API key, without which a missed refund is never found and no purchase is credited.

use anyhow::{Context, Result};
use makegood_core::{Settings, aws::keys_of_secret, check::Check};
use serde_json::json;

use super::aws::{Aws, failed};

const KEY_SETTINGS: [&str; 3] = ["APPLE_ISSUER_ID", "APPLE_KEY_ID", "APPLE_PRIVATE_KEY"];

/// Judges the payment secret of a deployed stack. None if Apple is not set up.
pub async fn api_key(aws: &Aws, secret_arn: &str) -> Option<Check> {
    let name = "Apple's API key";
    let settings = match read(aws, secret_arn).await {
        Ok(settings) => settings,
        Err(error) => {
            let advice = "Allow secretsmanager:GetSecretValue on PaymentSecretArn, which must hold \
                a JSON object.";
            return Some(failed(name, &error, advice));
        }
    };
    let lacking =
        Vec::from_iter(KEY_SETTINGS.into_iter().filter(|it| settings.optional(it).is_none()));
    let advice = "Create an In-App Purchase key in App Store Connect, and add it to the secret \
        PaymentSecretArn: see docs/providers.md.";
    settings.has_any("APPLE_").then(|| match lacking.is_empty() {
        true => Check::ok(name, "it is set"),
        false => {
            Check::failed(name, format!("Apple is set up without {}", lacking.join(", ")), advice)
        }
    })
}

async fn read(aws: &Aws, arn: &str) -> Result<Settings> {
    let request = json!({ "SecretId": arn });
    let reply =
        aws.call("secretsmanager", "1.1", "secretsmanager.GetSecretValue", &request).await?;
    reply["SecretString"].as_str().and_then(keys_of_secret).context("it is not a JSON object")
}
