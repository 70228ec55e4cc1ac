//! The CloudFormation custom resource that runs the migrations during a deployment: its request,
//! and the reply that CloudFormation waits for.
//!
//! A migration that would break the previous release's functions must wait until the deployment can
//! no longer roll back. To detect that moment, each release gives this custom resource a new id.
//! CloudFormation sends a `Delete` request for the old id only after it has updated the whole
//! stack. The breaking migration runs when that `Delete` arrives.

use std::time::Duration;

use makegood_core::{Error, Kind, MALFORMED, Result, db::upgrade::Step, http};
use serde::Deserialize;
use serde_json::json;

const ID_PREFIX: &str = "makegood-schema";

/// A failure reason is cut to this many characters. CloudFormation limits the reply to 4,096 bytes,
/// and one escaped character can take 6 bytes in JSON.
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
    /// Which migration step this request needs. `None` if the stack is being deleted.
    pub fn step(&self, release: &str) -> Option<Step> {
        let is_replaced = |id: &String| id.starts_with(ID_PREFIX) && *id != own_id(release);
        match self.request_type.as_str() {
            "Create" => Some(Step::Finish),
            "Delete" => self.physical_resource_id.iter().any(is_replaced).then_some(Step::Finish),
            _ => Some(Step::Prepare),
        }
    }

    /// Reports the outcome to CloudFormation. If sending fails, Lambda retries the whole
    /// invocation, which is safe.
    pub async fn reply(&self, release: &str, failure: Option<&Error>) -> Result<()> {
        let keeps_id = failure.is_some() || self.request_type == "Delete";
        let id = self.physical_resource_id.clone().filter(|_| keeps_id);
        let url = http::secure_url(&self.response_url)
            .map_err(|why| Error::untranslated(MALFORMED, format!("ResponseURL {why}")))?;
        let reason = failure.map(Error::to_string).unwrap_or_default();
        let body = json!({
            "Status": if failure.is_some() { "FAILED" } else { "SUCCESS" },
            "Reason": String::from_iter(reason.chars().take(REASON_CHARS)),
            "PhysicalResourceId": id.unwrap_or_else(|| own_id(release)),
            "StackId": self.stack_id,
            "RequestId": self.request_id,
            "LogicalResourceId": self.logical_resource_id,
        });
        // Send no content type, because the URL was signed without one.
        let reply =
            http::send(http::client().put(url).body(body.to_string()), REPLY_LIMITS).await?;
        if !reply.status.is_success() {
            let detail = format!("CloudFormation's address answered {}", reply.status);
            return Err(Error::untranslated((Kind::Unavailable, "reply_refused"), detail));
        }
        Ok(())
    }
}

fn own_id(release: &str) -> String {
    format!("{ID_PREFIX}-{release}")
}
