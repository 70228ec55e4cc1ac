//! A payment as providers report it, in terms that all of them share.

mod hints;
mod report;
mod share;

pub use self::{
    hints::{AnnouncedRefund, Hints, LookUp},
    report::{PaymentKey, Purchase, Reference, UnconfirmedRefund, VerifiedPayment, sha256_hex},
    share::{Refund, Share},
};
