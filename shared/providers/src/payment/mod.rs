//! A payment as providers report it, in terms that all of them share.

mod hearsay;
mod report;
mod share;

pub use self::{
    hearsay::{Hearsay, LookUp, Rumoured},
    report::{PaymentKey, Purchase, Reference, UnconfirmedRefund, VerifiedPayment, sha256_hex},
    share::{Refund, Share},
};
