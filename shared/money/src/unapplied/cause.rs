//! Why a payment waits for an operator, and the error that the caller gets for it.

use makegood_core::{Error, Kind, Message, STORED_ERROR_CHARS, words};
use makegood_providers::payment::{Reference, UnconfirmedRefund, VerifiedPayment};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::errors;

words! {
    /// A broad group of causes. API clients rely on this list staying the same, so add a new case
    /// to `Cause` instead, and map it to one of these groups.
    pub enum Reason {
        UnknownProduct = "UNKNOWN_PRODUCT",
        UnknownOrder = "UNKNOWN_ORDER",
        NoMember = "NO_MEMBER",
        SecondPayment = "SECOND_PAYMENT",
        AmountMismatch = "AMOUNT_MISMATCH",
        TestPayment = "TEST_PAYMENT",
        BeforeGoLive = "BEFORE_GO_LIVE",
        RefundBeforeGoLive = "REFUND_BEFORE_GO_LIVE",
        UnconfirmedRefund = "UNCONFIRMED_REFUND",
        Dismissed = "DISMISSED",
    }
}

words! {
    pub enum Cause {
        UnknownProduct = "UNKNOWN_PRODUCT",
        SeveralProducts = "SEVERAL_PRODUCTS",
        UnknownOrder = "UNKNOWN_ORDER",
        WrongStore = "WRONG_STORE",
        UnclearAnswer = "UNCLEAR_ANSWER",
        PaidAfterDismissal = "PAID_AFTER_DISMISSAL",
        NoMember = "NO_MEMBER",
        SecondPayment = "SECOND_PAYMENT",
        SameOrder = "SAME_ORDER",
        AmountMismatch = "AMOUNT_MISMATCH",
        StaleCharge = "STALE_CHARGE",
        NotOnSale = "NOT_ON_SALE",
        OverLimit = "OVER_LIMIT",
        TestPayment = "TEST_PAYMENT",
        BeforeGoLive = "BEFORE_GO_LIVE",
        NoPaymentDate = "NO_PAYMENT_DATE",
        BadDate = "BAD_DATE",
        RefundBeforeGoLive = "REFUND_BEFORE_GO_LIVE",
        UnconfirmedRefund = "UNCONFIRMED_REFUND",
        RefundAfterDismissal = "REFUND_AFTER_DISMISSAL",
        RefundWaits = "REFUND_WAITS",
        RefundDiffers = "REFUND_DIFFERS",
        RefundNotShown = "REFUND_NOT_SHOWN",
        NoLongerPaid = "NO_LONGER_PAID",
        ChargebackReview = "CHARGEBACK_REVIEW",
    }
}

words! {
    pub enum UnappliedStatus {
        Open = "OPEN",
        Applied = "APPLIED",
        Dismissed = "DISMISSED",
    }
}

/// What the provider said. Stored as JSON, so fields can be added but never renamed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Evidence {
    Payment(VerifiedPayment),
    UnconfirmedRefund(UnconfirmedRefund),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub cause: Cause,
    pub detail: String,
}

impl Cause {
    /// Explains this cause in English and Korean. `detail` is the text stored in the review item.
    pub fn explain(self, detail: &str) -> Message {
        match self {
            Self::UnknownProduct => errors::cause_unknown_product(detail),
            Self::UnknownOrder => errors::cause_unknown_order(detail),
            Self::AmountMismatch => errors::cause_amount_mismatch(detail),
            Self::StaleCharge => errors::cause_stale_charge(detail),
            Self::NotOnSale => errors::cause_not_on_sale(detail),
            Self::BadDate => errors::cause_bad_date(detail),
            Self::RefundBeforeGoLive => errors::cause_refund_before_go_live(detail),
            Self::RefundAfterDismissal => errors::cause_refund_after_dismissal(detail),
            Self::PaidAfterDismissal => errors::cause_paid_after_dismissal(detail),
            Self::NoMember => errors::cause_no_member(detail),
            Self::SecondPayment => errors::cause_second_payment(detail),
            Self::SameOrder => errors::cause_same_order(detail),
            Self::OverLimit => errors::cause_over_limit(detail),
            Self::TestPayment => errors::cause_test_payment(detail),
            Self::BeforeGoLive | Self::NoPaymentDate => errors::cause_before_go_live(detail),
            Self::RefundWaits => errors::cause_refund_waits(detail),
            Self::SeveralProducts
            | Self::WrongStore
            | Self::UnclearAnswer
            | Self::UnconfirmedRefund
            | Self::RefundDiffers
            | Self::RefundNotShown
            | Self::NoLongerPaid
            | Self::ChargebackReview => errors::provider_remark(detail),
        }
    }

    pub fn reason(self) -> Reason {
        match self {
            Self::UnknownProduct | Self::SeveralProducts => Reason::UnknownProduct,
            Self::UnknownOrder
            | Self::WrongStore
            | Self::UnclearAnswer
            | Self::PaidAfterDismissal => Reason::UnknownOrder,
            Self::NoMember => Reason::NoMember,
            Self::SecondPayment | Self::SameOrder => Reason::SecondPayment,
            Self::AmountMismatch | Self::StaleCharge | Self::NotOnSale | Self::OverLimit => {
                Reason::AmountMismatch
            }
            Self::TestPayment => Reason::TestPayment,
            Self::BeforeGoLive | Self::NoPaymentDate | Self::BadDate => Reason::BeforeGoLive,
            Self::RefundBeforeGoLive => Reason::RefundBeforeGoLive,
            Self::UnconfirmedRefund
            | Self::RefundAfterDismissal
            | Self::RefundWaits
            | Self::RefundDiffers
            | Self::RefundNotShown
            | Self::NoLongerPaid
            | Self::ChargebackReview => Reason::UnconfirmedRefund,
        }
    }

    /// True if this cause comes from a provider's answer that may have been out of date, so a later
    /// look-up can close the review item.
    pub fn may_be_stale(self) -> bool {
        matches!(self, Self::UnclearAnswer | Self::RefundDiffers | Self::NoLongerPaid)
    }

    /// True if this cause means that the provider and our records disagree. The payment is
    /// rechecked until they agree, or until an operator closes the review item.
    pub fn is_discrepancy(self) -> bool {
        self.may_be_stale() || self == Self::RefundNotShown
    }

    /// Joins the causes that pass `test` with commas, as SQL's `FIND_IN_SET` expects.
    pub(super) fn set_of(test: impl Fn(Self) -> bool) -> String {
        Vec::from_iter(Self::ALL.iter().filter(|it| test(**it)).map(|it| it.as_str())).join(",")
    }
}

impl Evidence {
    pub fn reference(&self) -> &Reference {
        let (Self::Payment(VerifiedPayment { reference, .. })
        | Self::UnconfirmedRefund(UnconfirmedRefund { reference, .. })) = self;
        reference
    }
}

impl Obstacle {
    pub fn new(cause: Cause, detail: &str) -> Self {
        Self { cause, detail: detail.chars().take(STORED_ERROR_CHARS).collect() }
    }

    /// The error for the member or operator who submitted the payment.
    pub fn to_error(&self) -> Error {
        let why = errors::not_credited(self.cause.explain(&self.detail));
        let code = match self.cause {
            Cause::SecondPayment | Cause::SameOrder => {
                return Error::new((Kind::Conflict, "second_payment"), why);
            }
            Cause::PaidAfterDismissal | Cause::RefundAfterDismissal => {
                return Error::new((Kind::Conflict, "payment_dismissed"), why);
            }
            Cause::UnknownProduct => "unknown_product",
            Cause::SeveralProducts | Cause::UnclearAnswer => "no_purchase",
            Cause::UnknownOrder => return errors::order_made_elsewhere(&self.detail),
            Cause::WrongStore => "wrong_store",
            Cause::NoMember => "no_member",
            Cause::AmountMismatch => "amount_mismatch",
            Cause::StaleCharge => "stale_charge",
            Cause::NotOnSale => "not_on_sale",
            Cause::OverLimit => "over_limit",
            Cause::TestPayment => "test_payment",
            Cause::BeforeGoLive => "before_go_live",
            Cause::NoPaymentDate => "no_payment_date",
            Cause::BadDate => "bad_payment_date",
            Cause::NoLongerPaid => "payment_unpaid",
            Cause::RefundBeforeGoLive
            | Cause::UnconfirmedRefund
            | Cause::RefundWaits
            | Cause::RefundDiffers
            | Cause::RefundNotShown
            | Cause::ChargebackReview => "payment_refunded",
        };
        Error::new((Kind::Refused, code), why)
    }
}
