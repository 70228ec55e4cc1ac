//! CloudFormation's request, and the reply that its deployment waits for.

use std::time::Duration;

use makegood_shared::{Error, Result, http};
use serde::Deserialize;
use serde_json::{Value, json};

/// Always the same, since a new id would make CloudFormation send a `Delete` for the old one.
const PHYSICAL_ID: &str = "makegood-schema";

/// A reply may hold 4,096 bytes, and JSON can spend 6 on a character.
const REASON_CHARS: usize = 500;
const REPLY_LIMITS: http::Limits = http::Limits { time: Duration::from_secs(10), bytes: 64 * 1024 };

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Request {
    request_type: String,
    #[serde(rename = "ResponseURL")]
    response_url: String,
    stack_id: String,
    request_id: String,
    logical_resource_id: String,
    physical_resource_id: Option<String>,
}

impl Request {
    /// None when the payload is a plain invocation.
    pub fn within(payload: Value) -> Result<Option<Self>> {
        let request = payload.get("RequestType").is_some().then(|| serde_json::from_value(payload));
        let malformed = |why| Error::malformed(format!("the custom resource's request has {why}"));
        request.transpose().map_err(malformed)
    }

    pub fn is_delete(&self) -> bool {
        self.request_type == "Delete"
    }

    /// If this fails, Lambda repeats the invocation, which is safe.
    pub async fn reply(&self, failure: Option<&Error>) -> Result<()> {
        let url = http::secure_url(&self.response_url)
            .map_err(|why| Error::malformed(format!("ResponseURL {why}")))?;
        let reason = failure.map(Error::to_string).unwrap_or_default();
        let body = json!({
            "Status": if failure.is_some() { "FAILED" } else { "SUCCESS" },
            "Reason": String::from_iter(reason.chars().take(REASON_CHARS)),
            "PhysicalResourceId": self.physical_resource_id.as_deref().unwrap_or(PHYSICAL_ID),
            "StackId": self.stack_id,
            "RequestId": self.request_id,
            "LogicalResourceId": self.logical_resource_id,
        });
        // No content type: the address is signed without one.
        let reply =
            http::send(http::client().put(url).body(body.to_string()), REPLY_LIMITS).await?;
        if !reply.status.is_success() {
            let detail = format!("CloudFormation's address answered {}", reply.status);
            return Err(Error::unavailable("reply_refused", detail));
        }
        Ok(())
    }
}
