//! Turns payments into cans. Every payment id takes the same four steps in [`process`]:
//!
//! 1. **Ask** the provider, holding no lock, and judge its `answer`.
//! 2. **Decide** what to do with the payment, from the `facts` read under its lock.
//! 3. **Commit** that, once.
//! 4. **Follow up**: queue a recheck if the answer was not final. If a Google purchase was
//!    credited, consume it, which tells Google that it was delivered.
//!
//! Payments arrive through `verify` (the app), `notification` (webhooks), `tasks`
//! (the sweeper), `review` (operators), and `reported` (the app's server, which has done step 1
//! itself). `refund` makes operators' refunds.

mod allowance;
mod answer;
mod commit;
mod decide;
mod discrepancy;
mod facts;
mod notification;
mod preview;
mod process;
mod refund;
mod refund_review;
mod reported;
mod review;
mod start;
mod tasks;
mod verify;

pub use self::{
    allowance::Allowance,
    process::TopUps,
    refund::{Quote, RefundEffect, RefundOrder, RefundResolution, RefundedElsewhere},
    reported::{ReportedPayment, ReportedRefund},
    review::{MissingPayment, Review},
    start::{NewCharge, StartedCharge},
    tasks::{AmountTally, TaskTally},
    verify::Verified,
};
