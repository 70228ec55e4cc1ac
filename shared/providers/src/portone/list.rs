//! PortOne's list of payments, by the time when their status last changed.
//!
//! Page numbers are not reliable, because a refund moves its payment to the end of the list and
//! shifts the rows after it. PortOne also serves only 60,000 rows of one query. So each page is
//! normally a new query, which starts at the time of the previous page's last payment.

use chrono::{SecondsFormat, SubsecRound, TimeDelta};
use futures_util::future::BoxFuture;
use makegood_core::{Error, Result, time::DateTime};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{GATEWAY, PortOne, payment::Payment, read};
use crate::{
    Notification,
    history::{History, Page, Query, Terms},
    payment::{Hints, LookUp, Reference},
    wire::call_list,
};

const PAGE_SIZE: usize = 100;

#[derive(Deserialize)]
struct Reply {
    items: Vec<Payment>,
}

impl History for &PortOne {
    fn terms(&self) -> Terms {
        // PortOne documents no limit on how far back to list. Ninety days is its default range.
        Terms { name: "PORTONE", reach: TimeDelta::days(90), pages: 200 }
    }

    fn read<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Option<Page>>> {
        Box::pin(async {
            let stored = query.page.as_deref().map(serde_json::from_str::<(DateTime, u32)>);
            let (from, number) =
                stored.transpose().map_err(Error::internal)?.unwrap_or((query.from, 0));
            let written = |time: DateTime| time.to_rfc3339_opts(SecondsFormat::Millis, true);
            let body = json!({
                "page": { "number": number, "size": PAGE_SIZE },
                "filter": {
                    "version": "V2",
                    "status": ["PAID", "PARTIAL_CANCELLED", "CANCELLED"],
                    "timestampType": "STATUS_CHANGED_AT",
                    "from": written(from),
                    "until": written(query.until),
                    "sortBy": "STATUS_CHANGED_AT",
                    "sortOrder": "ASC",
                },
            });
            let request = self.request(Method::GET, &["payments"]);
            let request = request.query(&[("requestBody", body.to_string())]);
            let Reply { items } = read(&call_list(GATEWAY, request).await?)?;
            // Start the next query a second early, in case PortOne excludes a range's start time.
            let last = items.last().and_then(|payment| payment.status_changed_at);
            let next = match last.map(|time| time.trunc_subsecs(0) - TimeDelta::seconds(1)) {
                Some(time) if time > from => (time, 0),
                _ => (from, number + 1),
            };
            // One PortOne account can have several shops, which PortOne calls stores. Only the
            // account's main API secret may filter a query by shop, so we fetch every shop's
            // payments and keep our own.
            let own = items.iter().filter(|payment| payment.store_id == self.store_id);
            Ok(Some(Page {
                notifications: own.map(listed).collect(),
                next: (items.len() >= PAGE_SIZE).then(|| json!(next).to_string()),
            }))
        })
    }
}

fn listed(payment: &Payment) -> Result<Notification> {
    let reference = Reference::new(GATEWAY, "id", &payment.id)?;
    if payment.has_open_dispute() {
        return Ok(Notification::LookUp(Box::new(LookUp::new(reference, Hints::authentic()))));
    }
    Ok(Notification::Listed { reference, refunded: payment.refunded() })
}
