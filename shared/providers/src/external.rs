//! Payments through a gateway that has no adapter here. The app's server verifies each one and
//! reports it, so there is no checkout, webhook or look-up.

use futures_util::future::BoxFuture;
use makegood_core::{Result, checked_text, text};

use crate::{
    Capabilities, Finding, Gateway, Notification, Order, Price, Refunds, Started, Webhook, errors,
    payment::Reference, provider::Provider,
};

pub const CAPABILITIES: Capabilities = Capabilities {
    is_reported: true,
    webhook: None,
    refunds: Refunds::MayBeHidden,
    refund_place: Some("refund it at its own gateway, and have your server report the refund"),
    refund_place_in_korean: "해당 결제사에서 환불한 뒤, 서버에서 환불을 보고하게 하세요.",
    ..Capabilities::new(["Your own gateway", "외부 결제"], |_| Ok(Box::new(External)))
};

const MAX_ID_CHARS: usize = 255;

checked_text!(
    /// Your name for the gateway that took a reported payment, such as `TOSS`. It is stored in
    /// capitals.
    Channel,
    |text| {
        let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        (plain && text.len() <= 32 && text.starts_with(char::is_alphanumeric))
            .then(|| text.to_ascii_uppercase())
            .ok_or("a channel has up to 32 letters, digits and `_-`, and starts with a letter or digit")
    }
);

impl Channel {
    /// Builds a payment's reference, such as `TOSS:order-1`. It includes the channel, because two
    /// channels may use the same id.
    pub fn reference(&self, field: &str, external_id: &str) -> Result<Reference> {
        text::check(field, external_id, MAX_ID_CHARS)?;
        let reference = Reference::new(Gateway::External, field, external_id)?;
        Ok(Reference { provider_id: format!("{self}:{external_id}"), ..reference })
    }

    /// Strips the channel that [`Self::reference`] added, and returns the original id.
    pub fn external_id<'a>(&self, provider_id: &'a str) -> &'a str {
        provider_id.strip_prefix(&format!("{self}:")).unwrap_or(provider_id)
    }
}

struct External;

impl Provider for External {
    fn check_price(&self, _: &Price) -> Result<()> {
        Err(errors::reported_only())
    }

    fn start<'a>(&'a self, _: &'a Order, _: &'a str, _: &'a str) -> BoxFuture<'a, Result<Started>> {
        Box::pin(async { Err(errors::reported_only()) })
    }

    fn look_up<'a>(&'a self, _: &'a Reference) -> BoxFuture<'a, Result<Finding>> {
        Box::pin(async { Err(errors::reported_only()) })
    }

    fn read_webhook<'a>(&'a self, _: Webhook<'a>) -> BoxFuture<'a, Result<Notification>> {
        Box::pin(async { Err(errors::reported_only()) })
    }
}
