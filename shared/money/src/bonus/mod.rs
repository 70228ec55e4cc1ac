//! Bonus jobs: one row for each bonus owed, paid exactly once.
//!
//! ```text
//! charge completes ─► PROCESSING ── bonus commits ─► DONE
//!                       │   ▲  └─── retry 3 fails ─► FAILED ── given up ─► CANCELLED
//!             try fails ▼   │ claimed when due         │
//!                      PENDING ◄── operator retries ───┘
//! ```
//!
//! The first try is part of the top-up's transaction, so other transactions first see that job as
//! `DONE` or `PENDING`. When due jobs are paid in a batch, they also go from `PENDING` to `DONE` in
//! one transaction.
//!
//! An expired lease counts as a failed try. A refund that leaves no bonus cancels a job that is not
//! `DONE`. If that refund is reversed, the job becomes `PENDING` again.

pub mod backfill;
pub mod figures;
pub(super) mod job;
pub mod list;
pub mod operator;
pub(super) mod payout;
pub mod worker;
