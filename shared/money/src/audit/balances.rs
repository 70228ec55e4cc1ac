//! Checks balances against the sums of the ledger and of the lots.
//!
//! A long ledger is summed in several steps, each continuing after the last entry read. No entry is
//! missed: entries never change, and are written under their member's lock, so a new entry always
//! sorts after the member's earlier entries.

use std::collections::HashMap;

use makegood_core::{Result, db::Conn};
use serde::{Deserialize, Serialize};

use super::{
    lots,
    report::{AuditCheck, AuditFinding, AuditReport},
    values,
};
use crate::{Balance, MemberId};

const BATCH_MEMBERS: u32 = 2000;
const BATCH_ENTRIES: i64 = 20_000;

/// Where the balance check resumes: the next member, and the sum of their entries read so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    member_id: String,
    sum: Sum,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sum {
    last_entry_id: i64,
    balance: Balance,
    cans: i64,
}

impl Cursor {
    pub fn at(member_id: &MemberId) -> Self {
        Self { member_id: member_id.to_string(), sum: Sum::default() }
    }
}

/// Checks the next batch of members. Returns where to resume, or `None` after the last member.
pub async fn check_batch(
    conn: &mut Conn,
    from: Cursor,
    report: &mut AuditReport,
) -> Result<Option<Cursor>> {
    check(conn, &from, BATCH_MEMBERS, report).await
}

/// Checks only the cursor's member. Returns where to resume if their ledger is longer than a batch.
pub async fn check_one(
    conn: &mut Conn,
    from: Cursor,
    report: &mut AuditReport,
) -> Result<Option<Cursor>> {
    Ok(check(conn, &from, 1, report).await?.filter(|next| next.member_id == from.member_id))
}

async fn check(
    conn: &mut Conn,
    from: &Cursor,
    count: u32,
    report: &mut AuditReport,
) -> Result<Option<Cursor>> {
    let mut members = members(conn, &from.member_id, count + 1).await?;
    let following = if members.len() > count as usize { members.pop() } else { None };
    let Some((last, ..)) = members.last() else { return Ok(None) };
    let (sums, entries) = sums(conn, from, last).await?;
    report.entries += entries.cast_unsigned();
    // If the query hit its row limit, the last member that it reached may have more ledger entries.
    // That member is checked in the next batch.
    let cut_short = sums.keys().max().filter(|_| entries == BATCH_ENTRIES);

    let finished = members.iter().map(|(id, ..)| id).take_while(|id| cut_short != Some(id));
    let mut lots = HashMap::new();
    if let Some(last) = finished.last() {
        lots = lots::sums(conn, &from.member_id, last).await?;
        values::check(conn, &from.member_id, last, report).await?;
    }

    for (member_id, balance, lots_entry_id) in members {
        let mut sum = sums.get(&member_id).copied().unwrap_or_default();
        if member_id.as_str() == from.member_id {
            sum = sum.plus(from.sum);
        }
        if cut_short == Some(&member_id) {
            return Ok(Some(Cursor { member_id: member_id.to_string(), sum }));
        }
        report.members += 1;
        let is_behind = sum.last_entry_id > lots_entry_id;
        report.awaiting_adoption += u64::from(is_behind);
        let lots = Some(lots.remove(&member_id).unwrap_or_default()).filter(|_| !is_behind);
        let fault = sum.fault_in(balance).map(|detail| (AuditCheck::Balance, detail));
        if let Some((check, detail)) =
            fault.or_else(|| Some((AuditCheck::Lot, lots?.fault_in(balance)?)))
        {
            report.add(AuditFinding { check, member_id, charge_id: None, job_id: None, detail });
        }
    }
    Ok(following.map(|(id, ..)| Cursor::at(&id)))
}

impl Sum {
    fn plus(self, other: Self) -> Self {
        let balance = Balance {
            paid: self.balance.paid.saturating_add(other.balance.paid),
            bonus: self.balance.bonus.saturating_add(other.balance.bonus),
            debt: self.balance.debt.saturating_add(other.balance.debt),
        };
        let last_entry_id = self.last_entry_id.max(other.last_entry_id);
        Self { last_entry_id, balance, cans: self.cans.saturating_add(other.cans) }
    }

    fn fault_in(self, balance: Balance) -> Option<String> {
        let net = balance.paid.saturating_add(balance.bonus).saturating_sub(balance.debt);
        if self.balance != balance {
            Some(format!("the balance is {balance}; the ledger adds up to {}", self.balance))
        } else if self.cans != net {
            Some(format!("the balance is {balance}; the entries' cans add up to {}", self.cans))
        } else if !balance.keeps_the_rules() {
            Some(format!("the balance is {balance}: cans beside a debt"))
        } else {
            None
        }
    }
}

async fn members(
    conn: &mut Conn,
    first: &str,
    count: u32,
) -> Result<Vec<(MemberId, Balance, i64)>> {
    let query = sqlx::query!(
        "SELECT id AS `id: MemberId`, paid_cans, bonus_cans, debt_cans, lots_entry_id
         FROM member WHERE id >= ? ORDER BY id LIMIT ?",
        first,
        count
    );
    let members = query.map(|row| {
        (
            row.id,
            Balance { paid: row.paid_cans, bonus: row.bonus_cans, debt: row.debt_cans },
            row.lots_entry_id,
        )
    });
    Ok(members.fetch_all(conn).await?)
}

/// Sums the next batch of ledger entries for each member, and returns how many entries it read.
async fn sums(
    conn: &mut Conn,
    from: &Cursor,
    last: &MemberId,
) -> Result<(HashMap<MemberId, Sum>, i64)> {
    let query = sqlx::query!(
        "SELECT member_id AS `member_id: MemberId`, COUNT(*) AS entries, MAX(id) AS `last_id!`,
                CAST(SUM(cans) AS SIGNED) AS `cans!`, CAST(SUM(paid_change) AS SIGNED) AS `paid!`,
                CAST(SUM(bonus_change) AS SIGNED) AS `bonus!`,
                CAST(SUM(debt_change) AS SIGNED) AS `debt!`
         FROM (SELECT member_id, id, cans, paid_change, bonus_change, debt_change
               FROM ledger_entry FORCE INDEX (by_member)
               WHERE (member_id = ? AND id > ?) OR (member_id > ? AND member_id <= ?)
               ORDER BY member_id, id LIMIT ?) AS piece
         GROUP BY member_id",
        from.member_id,
        from.sum.last_entry_id,
        from.member_id,
        last,
        BATCH_ENTRIES
    );
    let rows = query.fetch_all(conn).await?;
    let entries = rows.iter().map(|row| row.entries).sum();
    let sums = rows.into_iter().map(|row| {
        let balance = Balance { paid: row.paid, bonus: row.bonus, debt: row.debt };
        (row.member_id, Sum { last_entry_id: row.last_id, balance, cans: row.cans })
    });
    Ok((sums.collect(), entries))
}
