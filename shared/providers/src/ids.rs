//! The product and charge ids that are sent to providers. Each is validated when it is parsed, so
//! it always fits its database column.

use makegood_core::checked_text;
use uuid::Uuid;

checked_text!(
    /// A product's id, which must be the same as in the App Store and Google Play.
    ProductId,
    |text| {
        let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        (plain && text.len() <= 150 && text.starts_with(char::is_alphanumeric))
            .then(|| text.into())
            .ok_or("a product id has up to 150 letters, digits and `._-`, and starts with a letter or digit")
    }
);

checked_text!(
    /// A charge's id, which is a UUID.
    ChargeId,
    |text| Uuid::try_parse(text).map(|id| id.to_string()).map_err(|_| "a charge id is a UUID")
);

impl ChargeId {
    /// Makes a new id. It is a time-ordered UUID, so that new rows go at the end of the index.
    pub fn generate() -> Self {
        Self(Uuid::now_v7().to_string())
    }
}
