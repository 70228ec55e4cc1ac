//! The ways in which the ship APIs misbehave, and the record of the calls that they were sent.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Ships;

const KEPT_CALLS: usize = 10_000;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Faults {
    /// Limits the faults from `status` to `delay_ms` to one operation.
    pub only: Option<Operation>,
    /// Lets this many calls through before those faults begin.
    pub after_calls: u32,
    /// Ends them after this many calls.
    pub times: Option<u32>,
    /// Answers with this status, such as 429 or 503.
    pub status: Option<u16>,
    pub retry_after: Option<String>,
    /// Answers with this body, under 200 unless `status` is set.
    pub body: Option<String>,
    /// Answers 200 with a failing `APSStatus`.
    pub error_inside_200: bool,
    /// Holds calls until the faults are next set.
    pub stall: bool,
    pub delay_ms: u64,
    /// Ships that are listed, but left out of detail replies.
    pub omitted: BTreeSet<String>,
    /// Ships that make any detail call for them answer 500.
    pub poison: BTreeSet<String>,
    /// The paged API's last page leads back to its first.
    pub endless_paging: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    List,
    Detail,
}

pub(super) type Parameters = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    pub operation: Operation,
    pub query: Parameters,
    pub keys: Vec<String>,
}

impl Faults {
    /// Counts a call, and says whether it is one of those to misbehave on.
    fn strikes(&mut self, operation: Operation) -> bool {
        if self.only.is_some_and(|only| only != operation) || self.times == Some(0) {
            return false;
        }
        if self.after_calls > 0 {
            self.after_calls -= 1;
            return false;
        }
        self.times = self.times.map(|times| times - 1);
        true
    }

    fn reply(&self) -> Option<Response> {
        let body = match (&self.body, self.status) {
            (Some(body), _) => body.clone(),
            (None, Some(_)) => "<html><body><h1>Service error</h1></body></html>".into(),
            (None, None) if self.error_inside_200 => {
                let status =
                    json!({ "CompletedOK": false, "ErrorMessage": "User is not authorised" });
                json!({ "shipCount": 0, "APSStatus": status }).to_string()
            }
            (None, None) => return None,
        };
        let status = StatusCode::from_u16(self.status.unwrap_or(200));
        let retry_after = self.retry_after.clone().map(|wait| [(header::RETRY_AFTER, wait)]);
        Some(
            (status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), retry_after, body)
                .into_response(),
        )
    }
}

impl Ships {
    /// Records a call, and returns the faulty reply that it gets, if any.
    pub(super) async fn misbehave(
        &self,
        operation: Operation,
        query: &Parameters,
        keys: &[&str],
    ) -> Option<Response> {
        let mut changes = self.0.faults.subscribe();
        let (mut reply, mut stall, mut delay_ms) = (None, false, 0);
        self.0.faults.send_if_modified(|faults| {
            if faults.strikes(operation) {
                (reply, stall, delay_ms) = (faults.reply(), faults.stall, faults.delay_ms);
            }
            if reply.is_none() && keys.iter().any(|key| faults.poison.contains(*key)) {
                reply = Some((StatusCode::INTERNAL_SERVER_ERROR, "Request Error").into_response());
            }
            false
        });
        {
            let mut calls = self.0.calls.lock().unwrap();
            if calls.len() == KEPT_CALLS {
                calls.pop_front();
            }
            let keys = keys.iter().map(|key| key.to_string()).collect();
            calls.push_back(Call { at: Instant::now(), operation, query: query.clone(), keys });
        }
        if stall {
            changes.changed().await.ok();
        }
        if delay_ms > 0 {
            tokio::time::sleep(Duration::from_millis(delay_ms)).await;
        }
        reply
    }

    /// What `write` makes of each of these ships that exists and is not omitted.
    pub(super) fn served<T>(&self, keys: &[&str], write: impl Fn(&super::Ship) -> T) -> Vec<T> {
        let (fleet, faults) = (self.0.fleet.read().unwrap(), self.0.faults.borrow());
        let kept = keys.iter().filter(|key| !faults.omitted.contains(**key));
        kept.filter_map(|key| fleet.get(*key)).map(write).collect()
    }
}
