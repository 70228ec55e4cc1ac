//! Checks charges against their payments, bonus jobs and ledger entries.

use std::collections::{BTreeMap, BTreeSet};

use makegood_core::{Result, db::Conn};
use makegood_providers::payment::Share;
use serde_json::json;
use sqlx::types::Json;

use super::report::{AuditCheck, AuditFinding, AuditReport};
use crate::{
    BonusJobStatus, ChargeId, MemberId,
    promotion::tiers::{self, Tiers},
    wallet::ledger::EntryKind,
};

const BATCH_CHARGES: u32 = 2000;

/// The audit reports a bonus job that is still claimed this long after its lease expired. The
/// sweeper releases such jobs every 15 minutes, so by then the sweeper has missed several runs.
pub const OVERDUE_MINUTES: u32 = 60;

/// An upper bound for charge ids. `~` sorts after every UUID.
const END: &str = "~";

struct Audited {
    id: ChargeId,
    member_id: MemberId,
    is_complete: bool,
    cans: i64,
    bonus_cans: i64,
    refunded_cans: i64,
    refunded_part: Option<i64>,
    refunded_whole: Option<i64>,
    job_id: Option<i64>,
    job_status: Option<BonusJobStatus>,
    job_cans: Option<i64>,
    tiers: Option<Json<Tiers>>,
    is_overdue: Option<bool>,
}

struct Posted {
    charge_id: ChargeId,
    /// The ledger entry's member or, after a merge, the member into whom they were merged.
    member_id: MemberId,
    kind: EntryKind,
    cans: i64,
    /// How many of the entry's cans had already expired or been forfeited when they were refunded.
    /// The member no longer had those cans, so the refund did not deduct them.
    waived: Option<i64>,
}

/// Checks the next batch of charges after the id `after`. Returns the id to resume from, or `None`
/// after the last batch.
pub async fn check_batch(
    conn: &mut Conn,
    after: &str,
    report: &mut AuditReport,
) -> Result<Option<String>> {
    let mut ids = ids_after(conn, after).await?;
    let last = ids.get(BATCH_CHARGES as usize - 1).map(ChargeId::to_string);
    ids.extend(unknown_ids(conn, after, last.as_deref().unwrap_or(END)).await?);
    check(conn, &ids, report).await?;
    if last.is_none() {
        check_chargeless(conn, report).await?;
    }
    Ok(last)
}

/// Checks these charges and their ledger entries. An id may belong to no charge, in which case any
/// entry that refers to it is reported.
pub async fn check(conn: &mut Conn, ids: &[ChargeId], report: &mut AuditReport) -> Result<()> {
    let ids = json!(BTreeSet::from_iter(ids)).to_string();
    let charges = charges(conn, &ids).await?;
    let mut posted = BTreeMap::<_, Vec<_>>::new();
    for entry in entries(conn, &ids).await? {
        posted.entry(entry.charge_id.clone()).or_default().push(entry);
    }
    for charge in charges {
        report.charges += 1;
        for (check, detail) in charge.faults(&posted.remove(&charge.id).unwrap_or_default()) {
            let (member_id, charge_id) = (charge.member_id.clone(), Some(charge.id.clone()));
            report.add(AuditFinding { check, member_id, charge_id, job_id: charge.job_id, detail });
        }
    }
    for Posted { charge_id, member_id, kind, .. } in posted.into_values().flatten() {
        let (check, detail) = (
            AuditCheck::ChargeCredit,
            format!("a {kind} entry names a charge that does not exist"),
        );
        report.add(AuditFinding {
            check,
            member_id,
            charge_id: Some(charge_id),
            job_id: None,
            detail,
        });
    }
    Ok(())
}

impl Audited {
    fn faults(&self, entries: &[Posted]) -> Vec<(AuditCheck, String)> {
        let count = |kind| entries.iter().filter(|entry| entry.kind == kind).count();
        let (credits, bonuses) = (count(EntryKind::Charge), count(EntryKind::Bonus));
        let is_done = self.job_status == Some(BonusJobStatus::Done);
        let mut faults = Vec::new();
        if credits != usize::from(self.is_complete) {
            let status = if self.is_complete { "COMPLETE" } else { "REQUEST" };
            faults.push((
                AuditCheck::ChargeCredit,
                format!("the charge is {status}, with {credits} credits"),
            ));
        }
        if let Some(other) = entries.iter().find(|entry| entry.member_id != self.member_id) {
            let detail =
                format!("its {} entry is in the ledger of {}", other.kind, other.member_id);
            faults.push((AuditCheck::ChargeCredit, detail));
        }
        if self.job_cans.unwrap_or(0) != self.bonus_cans {
            let job = self
                .job_cans
                .map_or("there is no job".into(), |cans| format!("the job is for {cans}"));
            faults.push((
                AuditCheck::BonusJob,
                format!("a bonus of {} was decided, and {job}", self.bonus_cans),
            ));
        }
        if bonuses != usize::from(is_done) {
            let job = self.job_status.map_or("missing", BonusJobStatus::as_str);
            faults.push((
                AuditCheck::BonusEntry,
                format!("the job is {job}, with {bonuses} bonus entries"),
            ));
        }
        // Check the total only if nothing else is wrong. A fault above would also make the total
        // wrong, and the same problem would be reported twice.
        if faults.is_empty() {
            faults.extend(
                self.wrong_total(entries, is_done).map(|detail| (AuditCheck::ChargeTotal, detail)),
            );
        }
        if self.is_overdue == Some(true) {
            let detail = format!("the job's claim expired over {OVERDUE_MINUTES} minutes ago");
            faults.push((AuditCheck::OverdueClaim, detail));
        }
        faults
    }

    fn wrong_total(&self, entries: &[Posted], is_done: bool) -> Option<String> {
        let refunded = self.refunded_part.zip(self.refunded_whole);
        let refunded =
            refunded.and_then(|(part, whole)| Share::new(part, whole)).unwrap_or(Share::NONE);
        let lost_bonus = tiers::refunded_bonus(self.bonus_cans, self.tiers.as_deref(), refunded);
        let kept = |cans: i64, is_paid| if is_paid { i128::from(cans) } else { 0 };
        let waived: i128 = entries.iter().filter_map(|entry| entry.waived).map(i128::from).sum();
        let due = kept(self.cans - refunded.of(self.cans), self.is_complete)
            + kept(self.bonus_cans - lost_bonus, is_done)
            + waived;
        let total: i128 = entries.iter().map(|entry| i128::from(entry.cans)).sum();
        if total != due {
            return Some(format!(
                "its entries add up to {total}; with {refunded} refunded, {due} is right"
            ));
        }
        let (noted, cans) = (self.refunded_cans, refunded.of(self.cans));
        (noted != cans)
            .then(|| format!("it notes {noted} cans as refunded; its payment says {cans}"))
    }
}

async fn ids_after(conn: &mut Conn, after: &str) -> Result<Vec<ChargeId>> {
    let query = sqlx::query_scalar!(
        "SELECT id AS `id: ChargeId` FROM charge FORCE INDEX (PRIMARY) WHERE id > ? ORDER BY id LIMIT ?",
        after,
        BATCH_CHARGES
    );
    Ok(query.fetch_all(conn).await?)
}

/// Finds the charge ids in this range that appear in the ledger but not in the `charge` table.
async fn unknown_ids(conn: &mut Conn, after: &str, last: &str) -> Result<Vec<ChargeId>> {
    let query = sqlx::query_scalar!(
        "SELECT charge_id AS `charge_id!: ChargeId` FROM ledger_entry FORCE INDEX (by_charge)
         LEFT JOIN charge FORCE INDEX (PRIMARY) ON charge.id = charge_id
         WHERE charge_id > ? AND charge_id <= ? AND charge.id IS NULL",
        after,
        last
    );
    Ok(query.fetch_all(conn).await?)
}

async fn charges(conn: &mut Conn, ids: &str) -> Result<Vec<Audited>> {
    let query = sqlx::query_as!(
        Audited,
        "SELECT c.id AS `id: _`, c.member_id AS `member_id: _`,
                c.status = 'COMPLETE' AS `is_complete!: _`, c.cans, c.bonus_cans, c.refunded_cans,
                payment.refunded_part AS `refunded_part?`, payment.refunded_whole AS `refunded_whole?`,
                job.id AS `job_id?`, job.status AS `job_status?: _`, job.bonus_cans AS `job_cans?`,
                job.tiers AS `tiers?: _`,
                job.status = 'PROCESSING' AND job.lease_expires_at < NOW(6) - INTERVAL ? MINUTE
                  AS `is_overdue?: _`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           chosen CHAR(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS ids
         STRAIGHT_JOIN charge AS c FORCE INDEX (PRIMARY) ON c.id = chosen
         LEFT JOIN payment ON payment.payment_key = c.payment_key
         LEFT JOIN charge_event_job AS job ON job.charge_id = c.id",
        OVERDUE_MINUTES,
        ids
    );
    Ok(query.fetch_all(conn).await?)
}

async fn entries(conn: &mut Conn, ids: &str) -> Result<Vec<Posted>> {
    let query = sqlx::query_as!(
        Posted,
        "SELECT charge_id AS `charge_id!: _`, kind AS `kind: _`, cans,
                IFNULL(merged_into, member_id) AS `member_id!: _`,
                IF(kind IN ('CHARGE', 'BONUS'), (SELECT waived FROM wallet_lot AS lot
                  WHERE lot.member_id = IFNULL(merged_into, entry.member_id) AND entry_id = entry.id
                    AND account = IF(entry.kind = 'BONUS', 'BONUS', 'PAID')
                ), NULL) AS waived
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           chosen CHAR(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS ids
         STRAIGHT_JOIN ledger_entry AS entry FORCE INDEX (by_charge) ON charge_id = chosen
         LEFT JOIN member ON member.id = entry.member_id",
        ids
    );
    Ok(query.fetch_all(conn).await?)
}

/// Reports the top-up, bonus and refund entries in the ledger that have no charge id.
pub async fn check_chargeless(conn: &mut Conn, report: &mut AuditReport) -> Result<()> {
    // With `kind IN (…)` in place of the join, MySQL reads the whole index.
    let query = sqlx::query!(
        "SELECT id, member_id AS `member_id: MemberId`, kind
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           wanted VARCHAR(16) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS kinds
         STRAIGHT_JOIN ledger_entry FORCE INDEX (by_charge) ON charge_id IS NULL AND kind = wanted
         LIMIT ?",
        json!(["CHARGE", "BONUS", "REFUND", "REFUND_REVERSAL"]).to_string(),
        BATCH_CHARGES
    );
    for entry in query.fetch_all(conn).await? {
        let detail = format!("the {} entry {} names no charge", entry.kind, entry.id);
        let (check, member_id) = (AuditCheck::ChargeCredit, entry.member_id);
        report.add(AuditFinding { check, member_id, charge_id: None, job_id: None, detail });
    }
    Ok(())
}
