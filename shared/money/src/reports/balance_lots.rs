//! Reads lots for the balances report: what paid cans are worth, and when bonus cans expire.

use std::collections::{BTreeMap, HashMap};

use makegood_core::{Result, db::Conn, time::DateTime};
use rust_decimal::{Decimal, RoundingStrategy};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{Account, Currency, MemberId, Price, wallet::share_of};

#[derive(Debug, Serialize, ToSchema)]
pub struct PaidLot {
    pub cans: i64,
    /// What was paid for these cans. Null where that is not known, and for test payments.
    pub value: Option<Price>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BonusLot {
    pub cans: i64,
    /// Null for the cans that never expire.
    pub expires_at: Option<DateTime>,
}

/// A row of `wallet_lot` that the report needs: a paid lot, or a bonus lot that expires.
pub(super) struct Stored {
    member_id: MemberId,
    account: Account,
    cans: i64,
    remaining: i64,
    amount: Option<Decimal>,
    currency: Option<Currency>,
    expires_at: Option<DateTime>,
}

/// Each member's lots, oldest first.
pub(super) type ByMember = HashMap<MemberId, Vec<Stored>>;

/// Reads the paid lots and the expiring bonus lots that hold cans at `now`, for the members whose
/// ids are greater than `after` and at most `last`.
pub(super) async fn now(
    conn: &mut Conn,
    now: DateTime,
    after: &str,
    last: &MemberId,
) -> Result<ByMember> {
    // `standing` is a lot's account while the lot holds cans, and `lasts` is 1 if it never expires.
    // Joining on exact values of both lets the index skip the many empty lots.
    let query = sqlx::query_as!(
        Stored,
        "SELECT member_id AS `member_id: _`, account AS `account: _`, cans, remaining, amount,
                currency AS `currency: _`, expires_at
         FROM member FORCE INDEX (PRIMARY)
         STRAIGHT_JOIN (SELECT 'PAID' AS standing, 1 AS lasts UNION ALL SELECT 'BONUS', 0) AS wanted
         STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (by_use)
           ON member_id = member.id AND lot.standing = wanted.standing
          AND lot.lasts = wanted.lasts
         WHERE member.id > ? AND member.id <= ? AND (account = 'PAID' OR expires_at > ?)
         ORDER BY member_id, entry_id",
        after,
        last,
        now
    );
    Ok(by_member(query.fetch_all(conn).await?))
}

/// Like [`now`], but returns the lots as they stood at `end`. `members` has each member's id, in
/// order, with the id of their last ledger entry before `end`. If a lot's list price was replaced
/// by the store's real amount after `end`, the lot is returned with the list price.
///
/// A lot that held cans at `end` either still holds some, or has lost cans since. The query reads
/// only those two kinds, so lots that were used up before `end` do not slow it down.
pub(super) async fn before(
    conn: &mut Conn,
    end: DateTime,
    members: &[(&MemberId, i64)],
) -> Result<ByMember> {
    let [first, last] = [members.first(), members.last()].map(|it| it.map(|(id, _)| id));
    // With `member_id = chosen.id`, MySQL would scan all of the member's entries. Written as two
    // comparisons, the condition makes it start at `last_entry`.
    //
    // The last `UNION` branch needs these members' `wallet_lot_move` rows that have no ledger
    // entry. No index finds exactly those rows, so `FORCE INDEX` lets MySQL pick the cheaper of
    // two. `by_lot` scans all of these members' rows. `by_entry` scans every member's rows that
    // have no entry and were written since `end`.
    let query = sqlx::query_as!(
        Stored,
        "WITH chosen AS (
           SELECT id, last_entry FROM JSON_TABLE(?, '$[*]' COLUMNS (
             id VARCHAR(128) COLLATE utf8mb4_0900_bin PATH '$[0]', last_entry BIGINT PATH '$[1]')) AS listed)
         SELECT lot.member_id AS `member_id!: _`, lot.account AS `account!: _`, lot.cans AS `cans!`,
                CAST(opening + moved.cans AS SIGNED) AS `remaining!`,
                IF(moved.is_repriced_later, list_amount, lot.amount) AS `amount?`,
                IF(moved.is_repriced_later, list_currency, lot.currency) AS `currency?: _`,
                expires_at AS `expires_at?`
         FROM (
           SELECT member_id, entry_id, account FROM chosen
           STRAIGHT_JOIN (SELECT 'PAID' AS standing, 1 AS lasts UNION ALL SELECT 'BONUS', 0) AS wanted
           STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (by_use)
             ON member_id = chosen.id AND lot.standing = wanted.standing
            AND lot.lasts = wanted.lasts
           UNION
           SELECT move.member_id, lot_entry_id, account FROM chosen
           STRAIGHT_JOIN ledger_entry AS entry FORCE INDEX (by_member)
             ON entry.member_id >= chosen.id AND entry.member_id <= chosen.id AND entry.id > last_entry
           STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_entry) ON move.entry_id = entry.id
           WHERE move.cans < 0
           UNION
           SELECT member_id, lot_entry_id, account FROM wallet_lot_move FORCE INDEX (by_entry, by_lot)
           WHERE entry_id IS NULL AND created_at >= ? AND cans < 0 AND member_id BETWEEN ? AND ?
         ) AS candidate
         STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY) ON lot.member_id = candidate.member_id
           AND lot.entry_id = candidate.entry_id AND lot.account = candidate.account
         LEFT JOIN ledger_entry AS credit ON credit.id = lot.entry_id
         JOIN LATERAL (
           SELECT IFNULL(SUM(IF(IFNULL(entry.created_at, move.created_at) < ?, move.cans, 0)), 0) AS cans,
                  MAX(move.kind IS NOT NULL AND move.created_at >= ?) AS is_repriced_later
           FROM wallet_lot_move AS move FORCE INDEX (by_lot)
           LEFT JOIN ledger_entry AS entry ON entry.id = move.entry_id
           WHERE move.member_id = lot.member_id AND lot_entry_id = lot.entry_id
             AND move.account = lot.account
         ) AS moved
         WHERE (lot.account = 'PAID' OR expires_at IS NOT NULL)
           AND (credit.id IS NULL OR credit.created_at < ?) AND opening + moved.cans > 0
         ORDER BY lot.member_id, lot.entry_id",
        json!(members).to_string(),
        end,
        first,
        last,
        end,
        end,
        end
    );
    Ok(by_member(query.fetch_all(conn).await?))
}

/// Splits a paid balance into lots, in spending order. Adjacent lots with the same price per can
/// are joined. Cans that belong to no lot are listed without a value.
pub(super) fn paid(stored: &[Stored], balance: i64) -> Vec<PaidLot> {
    let mut lots = Vec::<PaidLot>::new();
    for (lot, cans) in shares(stored, Account::Paid, balance) {
        let next = PaidLot { cans, value: lot.and_then(|lot| lot.value_of(cans)) };
        match lots.last_mut() {
            Some(last) if last.has_price_of(&next) => {
                last.cans += next.cans;
                if let Some((sum, more)) = last.value.as_mut().zip(next.value) {
                    sum.amount += more.amount;
                }
            }
            _ => lots.push(next),
        }
    }
    lots
}

/// Splits a bonus balance by expiry time, soonest first.
pub(super) fn bonus(stored: &[Stored], balance: i64) -> Vec<BonusLot> {
    let mut by_expiry = BTreeMap::<_, i64>::new();
    for (lot, cans) in shares(stored, Account::Bonus, balance) {
        let expires_at = lot.and_then(|lot| lot.expires_at);
        *by_expiry.entry((expires_at.is_none(), expires_at)).or_default() += cans;
    }
    by_expiry.into_iter().map(|((_, expires_at), cans)| BonusLot { cans, expires_at }).collect()
}

/// Divides `balance` among the account's lots. Any cans left over come last, with no lot.
fn shares(stored: &[Stored], account: Account, mut balance: i64) -> Vec<(Option<&Stored>, i64)> {
    let lots = stored.iter().filter(|lot| lot.account == account).map(Some).chain([None]);
    let shares = lots.map(|lot| {
        let cans = lot.map_or(balance, |lot| lot.remaining.min(balance));
        balance -= cans;
        (lot, cans)
    });
    shares.filter(|(_, cans)| *cans > 0).collect()
}

fn by_member(lots: Vec<Stored>) -> ByMember {
    let mut members = ByMember::new();
    for lot in lots {
        members.entry(lot.member_id.clone()).or_default().push(lot);
    }
    members
}

impl Stored {
    fn value_of(&self, cans: i64) -> Option<Price> {
        let price = Price::new(self.amount?, self.currency.clone()?);
        // Round to the currency's decimal places, so that the balance import accepts this report as
        // its input. Some stored prices have more places than the import allows.
        let amount = share_of(&price, cans, self.cans)?.round_dp_with_strategy(
            price.currency.decimal_places(),
            RoundingStrategy::MidpointAwayFromZero,
        );
        Some(Price::new(amount, price.currency))
    }
}

impl PaidLot {
    fn has_price_of(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Some(own), Some(theirs)) => {
                own.currency == theirs.currency
                    && own.amount * Decimal::from(other.cans)
                        == theirs.amount * Decimal::from(self.cans)
            }
            (own, theirs) => own.is_none() && theirs.is_none(),
        }
    }
}
