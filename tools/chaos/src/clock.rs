//! Makes time pass, by moving rows' times. No other column is written.

use anyhow::Result;
use chrono::{DateTime, Utc};
use sqlx::{AssertSqlSafe, Executor, MySqlPool};

use crate::campaign::Campaign;

pub async fn make_due(campaign: &Campaign) -> Result<()> {
    let db = &campaign.db;
    bring_forward(db, "charge_event_job", "next_retry_at", "status = 'PENDING'").await?;
    hurry_tasks(campaign, "claim_token IS NULL").await
}

/// The queue's table. Before the cutover it has release d9b5737's name.
pub async fn task_table(db: &MySqlPool) -> Result<&'static str> {
    let found = db.fetch_optional("SHOW TABLES LIKE 'task'").await?;
    Ok(if found.is_some() { "task" } else { "provider_task" })
}

/// Some ids are rechecked for a day or a month. Hurrying all of them in every sweep would leave a
/// long campaign time for little else, so they wait for its end. From then on, only [`hurry_lists`]
/// hurries the providers' lists. Checks for silent refunds are never hurried, because they would
/// make up for a webhook that was wrongly dropped.
async fn hurry_tasks(campaign: &Campaign, only: &str) -> Result<()> {
    let (db, table) = (&campaign.db, task_table(&campaign.db).await?);
    if table != "task" {
        let pending = format!("status = 'PENDING' AND {only}");
        bring_forward(db, "refund_request", "due_at", &pending).await?;
    }
    let chosen = match campaign.is_over.get() {
        true => "kind <> 'PAYMENT_LIST'",
        false => "(tries < 5 OR kind = 'REFUND')",
    };
    let open = format!("status = 'OPEN' AND kind <> 'SILENT_REFUND_CHECK' AND {chosen} AND {only}");
    bring_forward(db, table, "due_at", &open).await
}

/// Makes the tasks that read these providers' lists due, and postpones the others. One long list
/// takes many sweeps, and reading every other list again in each would take longer than the faults
/// did. `None` means all providers.
pub async fn hurry_lists(db: &MySqlPool, gateways: Option<&[String]>) -> Result<()> {
    // Before the cutover there are no such tasks, and every sweep reads the lists.
    if task_table(db).await? != "task" {
        return Ok(());
    }
    let update =
        "UPDATE task SET due_at = NOW(6) + INTERVAL IF(FIND_IN_SET(subject, ?) = 0, 1, 0) HOUR
                  WHERE kind = 'PAYMENT_LIST' AND status = 'OPEN'";
    Ok(db.execute(sqlx::query(update).bind(gateways.map(|it| it.join(",")))).await.map(drop)?)
}

/// Also those whose owners are alive and about to finish, and a run's wait for its quota.
pub async fn expire_leases(campaign: &Campaign) -> Result<()> {
    let db = &campaign.db;
    bring_forward(db, "charge_event_job", "lease_expires_at", "status = 'PROCESSING'").await?;
    hurry_tasks(campaign, "TRUE").await?;
    bring_forward(db, "outbound_event", "claim_expires_at", "published_at IS NULL").await?;
    bring_forward(db, "batch_job_execution", "lease_expires_at", "status = 'STARTED'").await
}

/// A promotion's cans last a day at least. This ends them now, between two writes of their wallet.
pub async fn end_bonuses(campaign: &Campaign) -> Result<()> {
    let db = &campaign.db;
    let holders = "SELECT DISTINCT member_id FROM wallet_lot
                   WHERE standing = 'BONUS' AND expires_at > NOW(6) + INTERVAL 1 HOUR";
    for member in sqlx::query_scalar::<_, String>(holders).fetch_all(db).await? {
        let mut tx = db.begin().await?;
        let lock = sqlx::query("SELECT id FROM member WHERE id = ? FOR UPDATE SKIP LOCKED");
        if lock.bind(&member).fetch_optional(&mut *tx).await?.is_some() {
            let given = "SELECT entry_id, expires_at FROM wallet_lot
                         WHERE member_id = ? AND expires_at > NOW(6) + INTERVAL 1 HOUR";
            let given: Vec<(i64, DateTime<Utc>)> =
                sqlx::query_as(given).bind(&member).fetch_all(&mut *tx).await?;
            campaign.given_ends.borrow_mut().extend(given);
            let end = "UPDATE wallet_lot SET expires_at = NOW(6)
                       WHERE member_id = ? AND expires_at > NOW(6) + INTERVAL 1 HOUR";
            tx.execute(sqlx::query(end).bind(&member)).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

/// An id that its provider does not know is asked about for a day, in case the look-up lags. For
/// as long, the refusal of a cancel is not final if an earlier one had no answer.
pub async fn pass_a_day(db: &MySqlPool) -> Result<()> {
    let table = task_table(db).await?;
    let refund =
        if table == "task" { "payload -> '$.hints.refund'" } else { "hearsay -> '$.refund'" };
    let age = format!(
        "UPDATE {table} SET created_at = created_at - INTERVAL 1 DAY
         WHERE status = 'OPEN' AND kind = 'RECHECK' AND {refund} IS NULL
           AND created_at > NOW(6) - INTERVAL 1 DAY"
    );
    db.execute(AssertSqlSafe(age)).await?;
    let age = "UPDATE refund_request SET unanswered_at = unanswered_at - INTERVAL 1 DAY
               WHERE status = 'PENDING' AND unanswered_at > NOW(6) - INTERVAL 1 DAY";
    Ok(db.execute(age).await.map(drop)?)
}

/// Moves what the reports go by into the past: five days for what came before `cut`, and two for the
/// rest. What was kept of those days no longer holds.
pub async fn spread_over_days(db: &MySqlPool, cut: DateTime<Utc>) -> Result<()> {
    for (table, time) in [
        ("member", "created_at"),
        ("ledger_entry", "created_at"),
        ("wallet_lot_move", "created_at"),
        ("charge", "completed_at"),
        ("payment_refund", "created_at"),
        ("store_amount", "created_at"),
        ("payee_booking", "created_at"),
    ] {
        let age = format!("UPDATE {table} SET {time} = {time} - INTERVAL IF({time} < ?, 5, 2) DAY");
        db.execute(sqlx::query(AssertSqlSafe(age)).bind(cut)).await?;
    }
    Ok(db.execute("DELETE FROM report_day").await.map(drop)?)
}

/// Passes over locked rows, whose owner may be frozen.
async fn bring_forward(db: &MySqlPool, table: &str, time: &str, chosen: &str) -> Result<()> {
    let chosen = format!("{chosen} AND {time} > NOW(6)");
    let candidates = AssertSqlSafe(format!("SELECT id FROM {table} WHERE {chosen}"));
    let ids: Vec<i64> = sqlx::query_scalar(candidates).fetch_all(db).await?;
    for id in ids {
        let mut tx = db.begin().await?;
        let lock = format!("SELECT {chosen} FROM {table} WHERE id = {id} FOR UPDATE SKIP LOCKED");
        let still = sqlx::query_scalar(AssertSqlSafe(lock)).fetch_optional(&mut *tx).await?;
        if still == Some(Some(true)) {
            let update = format!("UPDATE {table} SET {time} = NOW(6) WHERE id = {id}");
            tx.execute(AssertSqlSafe(update)).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}
