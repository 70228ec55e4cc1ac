//! Bonus jobs: one row for each bonus owed, paid exactly once.
//!
//! ```text
//! charge completes ─► PROCESSING ── bonus commits ─► DONE
//!                       │   ▲  └─── retry 3 fails ─► FAILED ── given up ─► CANCELLED
//!             try fails ▼   │ claimed when due         │
//!                      PENDING ◄── operator retries ───┘
//! ```
//!
//! The first try is part of the commit that makes the job, so a job is first seen as `DONE` or `PENDING`.
//! A drain claims and pays a batch in one commit, so its jobs are never seen as `PROCESSING`.
//! An expired lease counts as a failed try. A refund that leaves no bonus cancels a job that is not
//! `DONE`, and its reversal makes the job `PENDING` again.

pub mod backfill;
pub mod figures;
pub(super) mod job;
pub mod list;
pub mod operator;
pub(super) mod payout;
pub mod worker;
