//! What is known about a payment from webhooks, from the app and from earlier look-ups. The next
//! look-up's result is interpreted with these hints.

use chrono::NaiveDate;
use makegood_core::time::DateTime;
use serde::{Deserialize, Serialize};

use super::{
    report::{Reference, VerifiedPayment},
    share::Share,
};

/// A payment to look up at its provider, with what the app or a webhook told us about it.
pub struct LookUp {
    pub reference: Reference,
    pub hints: Hints,
}

/// What we have been told about a payment so far. It is stored as JSON in the task that looks the
/// payment up again, so fields can be added but never renamed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hints {
    /// True if the payment's id came in a message that the provider had signed or authenticated.
    #[serde(skip_serializing_if = "is_false")]
    pub is_authentic: bool,
    /// True if an earlier look-up found the payment.
    #[serde(skip_serializing_if = "is_false")]
    pub was_known: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub was_pending: bool,
    /// True if a webhook said that the payment had succeeded.
    #[serde(skip_serializing_if = "is_false")]
    pub is_paid: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refund: Option<AnnouncedRefund>,
    /// The order id that a webhook gave for the payment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_id: Option<String>,
    /// The day on which the payment was approved, according to a webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paid_on: Option<NaiveDate>,
    /// The payment as the provider signed it earlier, such as the signed transaction that an iOS
    /// app sent. It may be out of date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<Box<VerifiedPayment>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy_signed_at: Option<DateTime>,
}

/// How much of the payment has been refunded, according to a webhook.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AnnouncedRefund {
    AtLeast(Share),
    /// The webhook reported a refund but no amount. All we know is that the total refunded share is
    /// greater than this `Share`.
    Above(Share),
}

impl LookUp {
    pub fn new(reference: Reference, hints: Hints) -> Self {
        Self { reference, hints }
    }
}

impl Hints {
    pub fn authentic() -> Self {
        Self { is_authentic: true, ..Self::default() }
    }

    /// Merges `new` into these hints. A flag is true if it is true in either. The larger announced
    /// refund is kept. Every other field takes its value from `new`, if `new` has one.
    pub fn and(self, new: Self) -> Self {
        let (copy, copy_signed_at) = match new.copy {
            Some(_) => (new.copy, new.copy_signed_at),
            None => (self.copy, self.copy_signed_at),
        };
        Self {
            is_authentic: self.is_authentic || new.is_authentic,
            was_known: self.was_known || new.was_known,
            was_pending: self.was_pending || new.was_pending,
            is_paid: self.is_paid || new.is_paid,
            refund: self.refund.into_iter().chain(new.refund).max_by_key(|it| it.strength()),
            order_id: new.order_id.or(self.order_id),
            paid_on: new.paid_on.or(self.paid_on),
            copy,
            copy_signed_at,
        }
    }

    /// True if the provider has confirmed that the id exists, by a signature or a look-up.
    pub fn is_proven(&self) -> bool {
        self.is_authentic || self.was_known
    }
}

impl AnnouncedRefund {
    fn strength(self) -> (Share, bool) {
        match self {
            Self::AtLeast(share) => (share, false),
            Self::Above(share) => (share, true),
        }
    }

    pub fn shows_in(self, share: Share) -> bool {
        match self {
            Self::AtLeast(least) => share >= least,
            Self::Above(before) => share > before || share.is_full(),
        }
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}
