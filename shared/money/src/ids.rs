//! Identifiers and enums that several layers share. Each is validated when parsed, so it always fits
//! its column.

use makegood_core::{checked_text, words};

checked_text!(
    /// A member's id, which is the `sub` claim of their access token.
    MemberId,
    |text| {
        let fits = (1..=128).contains(&text.chars().count());
        let plain = text.trim() == text && !text.contains(char::is_control);
        (fits && plain).then(|| text.into()).ok_or(
            "a member id has 1 to 128 characters, with no control character or outer space",
        )
    }
);

words! {
    pub enum BonusJobStatus as JobStatus {
        Pending = "PENDING",
        Processing = "PROCESSING",
        Done = "DONE",
        Failed = "FAILED",
        Cancelled = "CANCELLED",
    }
}
