//! Checks what was written in a period, without reading anybody's older history.
//!
//! These checks report no violations. They only pick suspects, whose whole history is then checked,
//! so a false alarm does no harm. For example, a balance that an operator has reset is suspect,
//! because it differs from the balance in the member's last ledger entry. It may still be correct.

use std::collections::BTreeSet;

use makegood_core::{Result, db::Conn, time::DateTime};

use super::{charges::OVERDUE_MINUTES, gifts, report::AuditReport, values};
use crate::{ChargeId, MemberId};

const BATCH_ENTRIES: u32 = 2000;

pub struct Written {
    /// The members whose new entries, balance, lots and gifts do not agree.
    pub suspects: BTreeSet<MemberId>,
    /// The charges that have changed, and those whose bonus job's lease expired long ago.
    pub charges: Vec<ChargeId>,
    /// Where the next batch starts, or `None` if this batch reached the time at which the audit
    /// began.
    pub resume_after: Option<DateTime>,
}

/// Checks the next batch of ledger entries that were written after `after`.
pub async fn check(conn: &mut Conn, after: DateTime, report: &mut AuditReport) -> Result<Written> {
    let resume_after = batch_end(conn, after).await?.filter(|end| *end < report.started_at);
    let until = resume_after.unwrap_or(report.started_at);
    let mut suspects = check_members(conn, after, until, report).await?;
    suspects.extend(check_lots(conn, after, until).await?);
    suspects.extend(gifts::suspects(conn, after, until).await?);
    Ok(Written { suspects, charges: charges(conn, after, until).await?, resume_after })
}

async fn batch_end(conn: &mut Conn, after: DateTime) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!(
        "SELECT created_at FROM ledger_entry FORCE INDEX (by_created_at)
         WHERE created_at > ? ORDER BY created_at LIMIT 1 OFFSET ?",
        after,
        BATCH_ENTRIES
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Returns the members in the batch whose figures disagree. Each ledger entry records the balance
/// after it. So the balance before a member's entries in the batch, plus their changes, must equal
/// the balance after them. The member's row must also match their newest entry and their lots.
async fn check_members(
    conn: &mut Conn,
    after: DateTime,
    until: DateTime,
    report: &mut AuditReport,
) -> Result<BTreeSet<MemberId>> {
    let query = sqlx::query!(
        "SELECT member.id AS `id!: MemberId`, entries AS `entries!`,
                (cans_agree AND (debt_cans = 0 OR paid_cans + bonus_cans = 0)
                 AND (last.paid_after - paid, last.bonus_after - bonus, last.debt_after - debt) = (
                   IFNULL(prior.paid_after, 0), IFNULL(prior.bonus_after, 0), IFNULL(prior.debt_after, 0))
                 AND (paid_cans, bonus_cans, debt_cans) = (
                   newest.paid_after, newest.bonus_after, newest.debt_after)
                 AND paid_cans = (SELECT IFNULL(SUM(remaining), 0) FROM wallet_lot FORCE INDEX (by_use)
                                  WHERE member_id = member.id AND standing = 'PAID')
                 AND bonus_cans = (SELECT IFNULL(SUM(remaining), 0) FROM wallet_lot FORCE INDEX (by_use)
                                   WHERE member_id = member.id AND standing = 'BONUS')
                 AND debt_cans = (SELECT IFNULL(SUM(lot.debt), 0) FROM wallet_lot AS lot FORCE INDEX (by_use)
                                  WHERE member_id = member.id AND standing = 'DEBT')
                ) IS TRUE AS `agrees!: bool`
         FROM (
           SELECT batch.*,
                  (SELECT id FROM ledger_entry FORCE INDEX (by_member)
                   WHERE member_id = batch.member_id AND id < first_id
                   ORDER BY member_id DESC, id DESC LIMIT 1) AS prior_id,
                  (SELECT id FROM ledger_entry FORCE INDEX (by_member)
                   WHERE member_id = batch.member_id
                   ORDER BY member_id DESC, id DESC LIMIT 1) AS newest_id
           FROM (SELECT member_id, COUNT(*) AS entries, MIN(id) AS first_id, MAX(id) AS last_id,
                        SUM(paid_change) AS paid, SUM(bonus_change) AS bonus, SUM(debt_change) AS debt,
                        MIN(cans = paid_change + bonus_change - debt_change) AS cans_agree
                 FROM ledger_entry FORCE INDEX (by_created_at)
                 WHERE created_at > ? AND created_at <= ? GROUP BY member_id) AS batch
         ) AS written
         STRAIGHT_JOIN member ON member.id = written.member_id
         STRAIGHT_JOIN ledger_entry AS last FORCE INDEX (PRIMARY) ON last.id = last_id
         STRAIGHT_JOIN ledger_entry AS newest FORCE INDEX (PRIMARY) ON newest.id = newest_id
         LEFT JOIN ledger_entry AS prior FORCE INDEX (PRIMARY) ON prior.id = prior_id",
        after,
        until
    );
    let members = query.fetch_all(conn).await?;
    report.members += members.len() as u64;
    report.entries += members.iter().map(|member| member.entries.cast_unsigned()).sum::<u64>();
    Ok(members.into_iter().filter(|member| !member.agrees).map(|member| member.id).collect())
}

/// Checks the cans and the value of each lot that the batch's ledger entries created or changed.
/// Also checks the lots whose price an app store corrected in the period, because that writes no
/// ledger entry. Returns the members who have a wrong lot.
async fn check_lots(conn: &mut Conn, after: DateTime, until: DateTime) -> Result<Vec<MemberId>> {
    let query = sqlx::query!(
        "SELECT lot.member_id AS `member_id!: MemberId`, lot.entry_id AS `entry_id!`,
                (remaining - opening, debt) = (
                  SELECT IFNULL(SUM(move.cans), 0), IFNULL(SUM(move.debt), 0)
                  FROM wallet_lot_move AS move FORCE INDEX (by_lot)
                  WHERE move.member_id = lot.member_id AND lot_entry_id = lot.entry_id
                    AND move.account = lot.account) AS `agrees!: bool`
         FROM (SELECT member_id, id FROM ledger_entry FORCE INDEX (by_created_at)
               WHERE created_at > ? AND created_at <= ?
               UNION
               SELECT move.member_id, lot_entry_id FROM ledger_entry AS entry FORCE INDEX (by_created_at)
               STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_entry) ON move.entry_id = entry.id
               WHERE entry.created_at > ? AND entry.created_at <= ?
               UNION
               SELECT member_id, lot_entry_id FROM wallet_lot_move FORCE INDEX (by_entry)
               WHERE entry_id IS NULL AND created_at > ? AND created_at <= ?
                 AND kind IS NOT NULL) AS touched
         STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
           ON lot.member_id = touched.member_id AND lot.entry_id = touched.id",
        after,
        until,
        after,
        until,
        after,
        until
    );
    let lots = query.fetch_all(&mut *conn).await?;
    let keys = Vec::from_iter(lots.iter().map(|lot| (&lot.member_id, lot.entry_id)));
    let mut owners = values::owners_of_misvalued(conn, &keys).await?;
    owners.extend(lots.into_iter().filter(|lot| !lot.agrees).map(|lot| lot.member_id));
    Ok(owners)
}

/// Returns the charges that changed in the period, and those whose bonus job's lease is long
/// expired. It looks in `charge` and `payment_refund` as well as the ledger, because the fault may
/// be a missing ledger entry.
async fn charges(conn: &mut Conn, after: DateTime, until: DateTime) -> Result<Vec<ChargeId>> {
    let query = sqlx::query_scalar!(
        "SELECT charge_id AS `id!: ChargeId` FROM ledger_entry FORCE INDEX (by_created_at)
         WHERE created_at > ? AND created_at <= ? AND charge_id IS NOT NULL
         UNION
         SELECT id FROM charge FORCE INDEX (by_completed_at) WHERE completed_at > ? AND completed_at <= ?
         UNION
         SELECT charge.id FROM payment_refund AS refund FORCE INDEX (by_created_at)
         STRAIGHT_JOIN charge ON charge.payment_key = refund.payment_key
         WHERE refund.created_at > ? AND refund.created_at <= ?
         UNION
         SELECT charge_id FROM charge_event_job FORCE INDEX (by_status)
         WHERE status = 'PROCESSING' AND lease_expires_at < NOW(6) - INTERVAL ? MINUTE",
        after,
        until,
        after,
        until,
        after,
        until,
        OVERDUE_MINUTES
    );
    Ok(query.fetch_all(conn).await?)
}
