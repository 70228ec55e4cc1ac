//! Imports one batch of rows in one transaction. It locks hundreds of members, and writes them all
//! with a few statements.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use backon::{ConstantBuilder, Retryable};
use chrono_tz::Tz;
use makegood_core::{
    Db, Error, Result,
    admin_action::Actor,
    db::{self, Conn, Tx},
    operation::Operation,
    time::DateTime,
};
use serde_json::json;
use uuid::Uuid;

use super::{
    Options,
    file::{self, Row},
    report::{ImportSummary, Status, refuse_conflicts},
};
use crate::{
    Account, MemberId,
    csv_file::Faults,
    errors,
    member::{self, LockedMember, Tokens},
    wallet::{
        ledger::EntryKind,
        lot::{Lot, LotOrigin},
        writer::{Posting, Wallet},
    },
};

/// Imports one batch of rows. If another request creates one of the batch's members at the same
/// time, the insert fails with a duplicate key, and the batch is retried.
pub async fn commit(
    db: &Db,
    actor: &Actor,
    rows: &[Row],
    options: Options,
) -> Result<ImportSummary> {
    let tries = ConstantBuilder::new().with_delay(Duration::from_millis(10)).with_max_times(5);
    let once = || db.transaction(async |tx| write(tx, actor, rows, options).await);
    once.retry(tries).when(Error::is_duplicate_key).await
}

/// Compares each member's rows with the database. Returns one status for each member, in the order
/// of `rows`.
pub async fn statuses(conn: &mut Conn, rows: &[Row]) -> Result<Vec<Status>> {
    let mut entries = Vec::new();
    for (member, rows) in file::members(rows).enumerate() {
        entries.extend(postings(rows).map(|(row, posting)| (member, row, posting)));
    }
    let asked = Vec::from_iter(
        entries.iter().map(|(_, row, it)| (&row.member_id, &row.account_token, &it.reference)),
    );
    let query = sqlx::query!(
        "SELECT place AS `place!`, terms AS `imported?`,
                COALESCE(owner.id, other_owner.id) AS token_owner,
                COALESCE(member.closed_at, successor.closed_at) IS NOT NULL AS `is_closed!: bool`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           place FOR ORDINALITY,
           member_id VARCHAR(128) COLLATE utf8mb4_0900_bin PATH '$[0]',
           token VARCHAR(64) COLLATE utf8mb4_0900_bin PATH '$[1]',
           wanted VARCHAR(255) COLLATE utf8mb4_0900_bin PATH '$[2]')) AS asked
         LEFT JOIN member FORCE INDEX (PRIMARY) ON member.id = asked.member_id
         LEFT JOIN member AS successor FORCE INDEX (PRIMARY) ON successor.id = member.merged_into
         LEFT JOIN ledger_entry FORCE INDEX (once) ON kind = 'IMPORT' AND reference = wanted
         LEFT JOIN member AS owner FORCE INDEX (by_account_token) ON owner.account_token = token
         LEFT JOIN member AS other_owner FORCE INDEX (by_other_account_token)
           ON other_owner.other_account_token = token
         WHERE COALESCE(member.id, owner.id, other_owner.id) IS NOT NULL",
        json!(asked).to_string()
    );
    let mut statuses = Vec::from_iter(file::members(rows).map(|_| Status::New));
    for found in query.fetch_all(conn).await? {
        let (member, row, posting) = &entries[found.place as usize - 1];
        if matches!(statuses[*member], Status::Conflict(_)) {
            continue;
        }
        let other_owner = found.token_owner.filter(|owner| owner != row.member_id.as_str());
        statuses[*member] = match (found.imported, other_owner) {
            (earlier @ Some(_), _) if earlier == posting.terms => Status::Imported,
            (Some(earlier), _) => Status::Conflict(errors::imported_before(earlier)),
            (_, Some(owner)) => Status::Conflict(errors::token_taken(owner)),
            _ if found.is_closed && row.paid_cans + row.bonus_cans > 0 => {
                Status::Conflict(errors::import_of_closed())
            }
            (None, None) => Status::Existing,
        };
    }
    Ok(statuses)
}

pub async fn latest_as_of(conn: &mut Conn) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!("SELECT MAX(as_of) AS `latest: DateTime` FROM member_import");
    Ok(query.fetch_one(conn).await?)
}

/// Returns the time at which the member's imported balance was read from the system that Makegood
/// replaced. Returns `None` if the member was not imported.
pub async fn as_of(conn: &mut Conn, id: &MemberId) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!(
        "SELECT MAX(as_of) AS `as_of: DateTime` FROM member FORCE INDEX (PRIMARY, by_merged_into)
         STRAIGHT_JOIN member_import ON member_id = id WHERE id = ? OR merged_into = ?",
        id,
        id
    );
    Ok(query.fetch_one(conn).await?)
}

async fn write(
    tx: &mut Tx,
    actor: &Actor,
    rows: &[Row],
    options: Options,
) -> Result<ImportSummary> {
    let ids = Vec::from_iter(file::members(rows).map(|rows| &rows[0].member_id));
    let locked = member::lock_all(tx, &ids).await?;
    let locked: HashMap<_, _> = locked.into_iter().map(|it| (it.id.clone(), it)).collect();
    let (mut summary, mut faults) = (ImportSummary::default(), Faults::default());
    let mut left = Vec::new();
    for (rows, status) in file::members(rows).zip(statuses(tx, rows).await?) {
        left.extend(summary.count(rows, status, options.zone, &mut faults).then_some(rows));
    }
    refuse_conflicts(faults, "the import stopped partway, at a change made meanwhile")?;
    let (Some(first), Some(last)) = (left.first(), left.last()) else { return Ok(summary) };

    let (now, mut created, mut wallets) =
        (db::now(tx).await?, Vec::new(), BTreeMap::<MemberId, Wallet>::new());
    for rows in &left {
        let (row, id) = (&rows[0], &rows[0].member_id);
        let mut wallet = match locked.get(id) {
            Some(existing) => {
                if row.account_token.is_some() {
                    let tokens = tokens(row, Some(member::tokens(tx, id).await?));
                    member::set_tokens(tx, id, &tokens).await?;
                }
                // A merged member's rows go to the member they were merged into. This batch may
                // already have changed that wallet, so reuse the unsaved copy if there is one.
                match (wallets.remove(existing.current_id()), &existing.merged_into) {
                    (Some(unsaved), _) => unsaved,
                    (None, Some(successor)) => Wallet::lock(tx, successor).await?,
                    (None, None) => Wallet::of(tx, existing.clone()).await?,
                }
            }
            None => {
                created.push((id.clone(), tokens(row, None)));
                Wallet::as_stored(LockedMember::created(id.clone()), now)
            }
        };
        wallet.member.has_charged |= row.has_charged;
        for (row, posting) in postings(rows) {
            let posting = Posting { actor: Some(actor.clone()), ..posting };
            if row.debt_cans > 0 {
                wallet.deduct(tx, posting, Account::Paid, row.debt_cans).await?;
            } else {
                wallet.credit(tx, posting, lots(row, options.zone)).await?;
            }
        }
        wallets.insert(wallet.member.id.clone(), wallet);
    }
    member::create_all(tx, &created).await?;
    Wallet::save_all(tx, Vec::from_iter(wallets.into_values())).await?;
    let as_of = options.as_of.map_or(now, |given| given.min(now));
    let head = "INSERT INTO member_import (member_id, as_of, has_charged)";
    let insert = tx.insert(head, &left, "", |values, rows| {
        values.push_bind(&rows[0].member_id).push_bind(as_of).push_bind(rows[0].has_charged);
    });
    insert.await?;
    let detail = json!({
        "asOf": as_of,
        "members": left.len(),
        "lastMemberId": last[0].member_id,
        "paidCans": summary.paid_cans,
        "bonusCans": summary.bonus_cans,
        "debtCans": summary.debt_cans,
    });
    actor.record(tx, Operation::ImportBalances, first[0].member_id.as_str(), None, detail).await?;
    Ok(summary)
}

fn lots(row: &Row, zone: Tz) -> Vec<Lot> {
    let new = |account, cans| Lot::new(LotOrigin::Import, account, cans);
    let expires_at = row.expiry.map(|expiry| expiry.time(zone));
    let lots = [
        Lot { price: row.value.clone(), ..new(Account::Paid, row.paid_cans) },
        Lot { expires_at, ..new(Account::Bonus, row.bonus_cans) },
    ];
    lots.into_iter().filter(|lot| lot.cans > 0).collect()
}

/// Builds a ledger entry for each of one member's rows. The first entry's `reference` is the
/// member's id. References are unique, so a member can be imported only once. For the second and
/// later rows, a tab and the row's number are appended to the id.
fn postings(rows: &[Row]) -> impl Iterator<Item = (&Row, Posting)> {
    rows.iter().zip(1..).map(|(row, number)| {
        let reference = match number {
            1 => row.member_id.to_string(),
            _ => format!("{}\t{number}", row.member_id),
        };
        let terms = Some(terms(row, rows.len()));
        (row, Posting { terms, ..Posting::new(EntryKind::Import, reference) })
    })
}

/// Decides a member's two account tokens, the ids by which a store purchase names its buyer. The
/// app attaches `own` to new purchases, and `other` is also recognized.
///
/// An imported token that is a UUID becomes `own`. The former `own` then becomes `other`, because a
/// purchase in progress may still carry it. Any other imported token becomes `other`, because Apple
/// accepts only UUIDs.
fn tokens(row: &Row, stored: Option<Tokens>) -> Tokens {
    let (former, other) = stored.map_or((None, None), |it| (Some(it.own), it.other));
    let (own, other) = match row.account_token.clone() {
        given if given.is_none() || given == former => (former, other),
        Some(given) if Uuid::try_parse(&given).is_ok() => (Some(given), former),
        given => (former, given),
    };
    Tokens { own: own.unwrap_or_else(|| Uuid::new_v4().to_string()), other }
}

/// The row as text, to compare with a repeated import. It is stored, so its format must not change.
fn terms(row: &Row, rows_of_member: usize) -> String {
    let Row { paid_cans, bonus_cans, has_charged, debt_cans, .. } = row;
    let token = row.account_token.as_deref().unwrap_or_default();
    let always = format!(
        "paidCans={paid_cans} bonusCans={bonus_cans} hasCharged={has_charged} accountToken={token}"
    );
    let optional = [
        (*debt_cans > 0).then(|| format!(" debtCans={debt_cans}")),
        row.value.as_ref().map(|value| format!(" value={value}")),
        row.expiry.map(|expiry| format!(" expiresAt={expiry}")),
        (rows_of_member > 1).then(|| format!(" rows={rows_of_member}")),
    ];
    always + &String::from_iter(optional.into_iter().flatten())
}
