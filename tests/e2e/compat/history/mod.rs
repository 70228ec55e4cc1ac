//! A short business history that leaves every kind of row in every state, with work unfinished.
//!
//! A release writes it, and the checkout finishes it. Each member is named for their case.

mod collection;
mod finish;
mod past_days;
mod payments;
mod promotions;
pub mod wallet;

pub use self::{collection::fleet, finish::finish};
use super::site::Site;

/// Why a test that does not finish the history skips the check of the books at its end.
pub const UNFINISHED: &str = "the history leaves a job half way; `finish` checks the books";

/// Each column, and the words that the history leaves in it.
const STATES: [(&str, &str, &str); 14] = [
    ("charge", "status", "REQUEST COMPLETE"),
    ("charge", "gateway", "BOOTPAY HECTO PAYVERSE APPLE GOOGLE"),
    ("charge_event", "kind", "PERIOD FIRST_CHARGE"),
    ("charge_event_job", "status", "PENDING PROCESSING DONE FAILED CANCELLED"),
    (
        "ledger_entry",
        "kind",
        "CHARGE BONUS REFUND REFUND_REVERSAL SPEND SPEND_REVERSAL GRANT ADJUSTMENT IMPORT
         EXPIRY FORFEIT",
    ),
    ("unapplied_payment", "status", "OPEN APPLIED DISMISSED"),
    (
        "unapplied_payment",
        "cause",
        "UNKNOWN_PRODUCT NO_MEMBER UNKNOWN_ORDER SECOND_PAYMENT AMOUNT_MISMATCH TEST_PAYMENT
         BEFORE_GO_LIVE REFUND_BEFORE_GO_LIVE UNCONFIRMED_REFUND REFUND_DIFFERS",
    ),
    ("refund_request", "status", "PENDING DONE"),
    ("task", "kind", "RECHECK CONSUME"),
    ("task", "status", "OPEN DONE EXPIRED"),
    (
        "outbound_event",
        "detail_type",
        "ChargeCompleted BonusPaid BonusJobFailed RefundApplied RunFinished",
    ),
    ("batch_job_execution", "status", "STARTING STARTED COMPLETED FAILED STOPPED"),
    ("batch_job_execution", "executor", "NORMAL AUTO_RETRY MANUAL_RETRY MANUAL"),
    ("batch_failed_record", "status", "FAILED RESOLVED"),
];

pub async fn write(site: &mut Site) {
    wallet::stock(site).await;
    past_days::write(site).await;
    payments::top_ups_and_refunds(site).await;
    wallet::spends_and_corrections(site).await;
    payments::closed_rechecks(site).await;
    collection::ended_runs(site).await;
    site.sweep_everything().await;

    // No sweep follows these, so they stay unfinished.
    payments::unapplied(site).await;
    payments::open_tasks(site).await;
    wallet::owed_bonuses(site).await;
    collection::unfinished_runs(site).await;

    for (table, column, words) in STATES {
        let present = site.db.rows(&format!("SELECT DISTINCT {column} FROM {table}")).await;
        for word in words.split_whitespace() {
            assert!(present.iter().any(|it| it == word), "no {table} has the {column} {word}");
        }
    }
}
