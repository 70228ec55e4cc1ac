//! One transaction of an import: a few statements for hundreds of members, under their locks.

use std::{collections::HashMap, time::Duration};

use backon::{ConstantBuilder, Retryable};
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
    file::Row,
    report::{ImportSummary, RowStatus, refuse_conflicts},
};
use crate::{
    Account,
    csv_file::Faults,
    errors,
    member::{self, LockedMember, Tokens},
    wallet::{
        ledger::EntryKind,
        lot::{Lot, LotOrigin},
        writer::{Posting, Wallet},
    },
};

/// A member created by someone else meanwhile is a duplicate key, and is found on the next try.
pub async fn commit(
    db: &Db,
    actor: &Actor,
    rows: &[Row],
    as_of: Option<DateTime>,
) -> Result<ImportSummary> {
    let tries = ConstantBuilder::new().with_delay(Duration::from_millis(10)).with_max_times(5);
    let once = || db.transaction(async |tx| write(tx, actor, rows, as_of).await);
    once.retry(tries).when(Error::is_duplicate_key).await
}

/// Returns the status of each row, in order.
pub async fn statuses(conn: &mut Conn, rows: &[Row]) -> Result<Vec<RowStatus>> {
    let asked = Vec::from_iter(rows.iter().map(|row| (&row.member_id, &row.account_token)));
    let query = sqlx::query!(
        "SELECT place AS `place!`, terms AS `imported?`,
                COALESCE(owner.id, other_owner.id) AS token_owner
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           place FOR ORDINALITY,
           member_id VARCHAR(128) COLLATE utf8mb4_0900_bin PATH '$[0]',
           token VARCHAR(64) COLLATE utf8mb4_0900_bin PATH '$[1]')) AS asked
         LEFT JOIN member FORCE INDEX (PRIMARY) ON member.id = asked.member_id
         LEFT JOIN ledger_entry FORCE INDEX (once) ON kind = 'IMPORT' AND reference = member.id
         LEFT JOIN member AS owner FORCE INDEX (by_account_token) ON owner.account_token = token
         LEFT JOIN member AS other_owner FORCE INDEX (by_other_account_token)
           ON other_owner.other_account_token = token
         WHERE COALESCE(member.id, owner.id, other_owner.id) IS NOT NULL",
        json!(asked).to_string()
    );
    let mut statuses = Vec::from_iter(rows.iter().map(|_| RowStatus::New));
    for found in query.fetch_all(conn).await? {
        let index = found.place as usize - 1;
        let row = &rows[index];
        let other_owner = found.token_owner.filter(|owner| owner != row.member_id.as_str());
        statuses[index] = match (found.imported, other_owner) {
            (Some(earlier), _) if earlier == terms(row) => RowStatus::Imported,
            (Some(earlier), _) => RowStatus::Conflict(errors::imported_before(earlier)),
            (_, Some(owner)) => RowStatus::Conflict(errors::token_taken(owner)),
            (None, None) => RowStatus::Existing,
        };
    }
    Ok(statuses)
}

pub async fn latest_as_of(conn: &mut Conn) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!("SELECT MAX(as_of) AS `latest: DateTime` FROM member_import");
    Ok(query.fetch_one(conn).await?)
}

async fn write(
    tx: &mut Tx,
    actor: &Actor,
    rows: &[Row],
    as_of: Option<DateTime>,
) -> Result<ImportSummary> {
    let locked =
        member::lock_all(tx, &Vec::from_iter(rows.iter().map(|row| &row.member_id))).await?;
    let mut locked: HashMap<_, _> = locked.into_iter().map(|it| (it.id.clone(), it)).collect();
    let (mut summary, mut faults) = (ImportSummary::default(), Faults::default());
    let mut left = Vec::new();
    for (row, status) in rows.iter().zip(statuses(tx, rows).await?) {
        left.extend(summary.count(row, status, &mut faults).then_some(row));
    }
    refuse_conflicts(faults, "the import stopped partway, at a change made meanwhile")?;
    let (Some(first), Some(last)) = (left.first(), left.last()) else { return Ok(summary) };

    let (now, mut created, mut wallets) = (db::now(tx).await?, Vec::new(), Vec::new());
    for row in &left {
        let id = &row.member_id;
        let mut wallet = match locked.remove(id) {
            Some(existing) => {
                if row.account_token.is_some() {
                    let tokens = tokens(row, Some(member::tokens(tx, id).await?));
                    member::set_tokens(tx, id, &tokens).await?;
                }
                Wallet::of(tx, existing).await?
            }
            None => {
                created.push((id.clone(), tokens(row, None)));
                Wallet::as_stored(LockedMember::created(id.clone()), now)
            }
        };
        wallet.member.has_charged |= row.has_charged;
        let (actor, terms) = (Some(actor.clone()), Some(terms(row)));
        let posting = Posting { actor, terms, ..Posting::new(EntryKind::Import, id) };
        wallet.credit(tx, posting, lots(row)).await?;
        wallets.push(wallet);
    }
    member::create_all(tx, &created).await?;
    Wallet::save_all(tx, wallets).await?;
    let as_of = as_of.map_or(now, |given| given.min(now));
    let head = "INSERT INTO member_import (member_id, as_of, has_charged)";
    let insert = tx.insert(head, &left, "", |values, row| {
        values.push_bind(&row.member_id).push_bind(as_of).push_bind(row.has_charged);
    });
    insert.await?;
    let detail = json!({
        "asOf": as_of,
        "members": left.len(),
        "lastMemberId": last.member_id,
        "paidCans": summary.paid_cans,
        "bonusCans": summary.bonus_cans,
    });
    actor.record(tx, Operation::ImportBalances, first.member_id.as_str(), None, detail).await?;
    Ok(summary)
}

fn lots(row: &Row) -> Vec<Lot> {
    let accounts = [(Account::Paid, row.paid_cans), (Account::Bonus, row.bonus_cans)];
    let filled = accounts.into_iter().filter(|(_, cans)| *cans > 0);
    filled.map(|(account, cans)| Lot::new(LotOrigin::Import, account, cans)).collect()
}

/// The tokens to store. The former token is kept, because a purchase in progress may carry it. Apple
/// accepts only UUIDs, so any other imported token is recognized but never given to the app.
fn tokens(row: &Row, stored: Option<Tokens>) -> Tokens {
    let (former, other) = stored.map_or((None, None), |it| (Some(it.own), it.other));
    let (own, other) = match row.account_token.clone() {
        given if given.is_none() || given == former => (former, other),
        Some(given) if Uuid::try_parse(&given).is_ok() => (Some(given), former),
        given => (former, given),
    };
    Tokens { own: own.unwrap_or_else(|| Uuid::new_v4().to_string()), other }
}

/// Stored, and compared when a row comes again, so its form must not change.
fn terms(Row { paid_cans, bonus_cans, has_charged, account_token, .. }: &Row) -> String {
    let token = account_token.as_deref().unwrap_or_default();
    format!(
        "paidCans={paid_cans} bonusCans={bonus_cans} hasCharged={has_charged} accountToken={token}"
    )
}
