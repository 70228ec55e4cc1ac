//! Reads what is needed to recompute the value of a gift (a spend that names a payee): the member's
//! earlier spends, and the gift's bookings (`payee_booking` rows, which add up to its value).

use std::collections::{BTreeMap, BTreeSet};

use makegood_core::{Result, db::Conn};
use rust_decimal::Decimal;
use serde_json::json;
use sqlx::types::Json;

use crate::{
    Account, Currency, MemberId,
    wallet::{
        allocation::Part,
        funding::Spent,
        lot::LotId,
        valuation::{Figures, Line, Lines},
    },
};

/// Who gave a gift, and to whom. `member_id` stays the original giver's id, even if that member is
/// later merged into another.
pub struct Parties {
    pub member_id: MemberId,
    pub payee_id: String,
    pub category: Option<String>,
}

/// A set of gifts. `lines` has the cans and value that each gift got from each lot, and `parties`
/// maps each gift's spend id to its giver and payee.
#[derive(Default)]
pub struct Gifts {
    pub lines: Lines,
    pub parties: BTreeMap<i64, Parties>,
}

/// Returns the member's id and all ids merged into it, and whether any of them has given a gift.
pub async fn givers(conn: &mut Conn, member_id: &MemberId) -> Result<(Vec<MemberId>, bool)> {
    let query = sqlx::query!(
        "SELECT id AS `id: MemberId`,
                EXISTS (SELECT 1 FROM payee_booking WHERE member_id = member.id) AS `has_given!: bool`
         FROM member FORCE INDEX (PRIMARY, by_merged_into) WHERE id = ? OR merged_into = ?",
        member_id,
        member_id
    );
    let rows = query.fetch_all(conn).await?;
    let has_given = rows.iter().any(|row| row.has_given);
    Ok((rows.into_iter().map(|row| row.id).collect(), has_given))
}

/// Lists the spends that took cans from each lot, oldest first. Each item is a spend's id and the
/// cans that it took from the lot, less any that were returned. Open holds and spends with no payee
/// are included.
pub async fn spends_of(
    conn: &mut Conn,
    member_ids: &[MemberId],
    lots: &BTreeSet<LotId>,
) -> Result<BTreeMap<LotId, Vec<Spent>>> {
    let mut spends = BTreeMap::from_iter(lots.iter().map(|lot| (*lot, Vec::new())));
    for member_id in member_ids {
        let query = sqlx::query!(
            "SELECT spend.id, lot_entry_id, account AS `account: Account`, move.cans,
                    (SELECT kept FROM partial_reversal WHERE spend_id = spend.id
                     ORDER BY reversed_cans DESC LIMIT 1) AS `kept?: Json<Vec<Part>>`
             FROM JSON_TABLE(?, '$[*]' COLUMNS (asked BIGINT PATH '$')) AS chosen
             STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_lot)
               ON move.member_id = ? AND lot_entry_id = asked
             STRAIGHT_JOIN ledger_entry AS spend ON spend.id = move.entry_id AND spend.kind = 'SPEND'
             LEFT JOIN ledger_entry AS reversal FORCE INDEX (once) ON reversal.kind = 'SPEND_REVERSAL'
               AND reversal.reference = CAST(spend.id AS CHAR) COLLATE utf8mb4_0900_bin
             WHERE reversal.id IS NULL",
            json!(BTreeSet::from_iter(lots.iter().map(|lot| lot.entry))).to_string(),
            member_id
        );
        for row in query.fetch_all(&mut *conn).await? {
            let lot = LotId { entry: row.lot_entry_id, account: row.account };
            let cans = match row.kept {
                Some(kept) => kept.iter().find(|(id, _)| *id == lot).map(|(_, cans)| *cans),
                None => Some(-row.cans),
            };
            spends.entry(lot).or_default().extend(cans.map(|cans| (row.id, cans)));
        }
    }
    spends.values_mut().for_each(|spends| spends.sort());
    Ok(spends)
}

/// Sums the bookings (`payee_booking` rows) of `spends`, which gives the value recorded so far for
/// each spend. A spend with no payee has no bookings, and is left out.
pub async fn booked(
    conn: &mut Conn,
    member_ids: &[MemberId],
    spends: &BTreeSet<i64>,
) -> Result<Gifts> {
    let mut rows = Vec::new();
    for member_id in member_ids {
        let query = sqlx::query_as!(
            GiftRow,
            "SELECT spend_id, member_id AS `member_id: _`, payee_id, category, lot_entry_id,
                    account AS `account: _`, is_repriced AS `is_repriced: _`,
                    currency AS `currency: _`, gross_cans, cans, gross_amount, amount
             FROM JSON_TABLE(?, '$[*]' COLUMNS (asked BIGINT PATH '$')) AS chosen
             STRAIGHT_JOIN payee_booking FORCE INDEX (by_member) ON member_id = ? AND spend_id = asked",
            json!(spends).to_string(),
            member_id
        );
        rows.extend(query.fetch_all(&mut *conn).await?);
    }
    Ok(Gifts::of(rows))
}

/// True if the spend has `payee_booking` rows. An open hold or a spend with no payee has none.
pub async fn is_booked(conn: &mut Conn, member_ids: &[MemberId], spend_id: i64) -> Result<bool> {
    Ok(!booked(conn, member_ids, &BTreeSet::from([spend_id])).await?.parties.is_empty())
}

/// For a hold that names a payee, returns the cans that it took from each lot, and their value when
/// the hold was placed.
///
/// `is_repriced` is true if the store's real price had already replaced the lot's list price. The
/// query detects this by an earlier `wallet_lot_move` row that changes neither cans nor debt,
/// because only a price correction writes such a row.
pub async fn held(conn: &mut Conn, spend_id: i64) -> Result<Gifts> {
    let query = sqlx::query_as!(
        GiftRow,
        "SELECT gift.entry_id AS spend_id, move.member_id AS `member_id: _`, payee_id AS `payee_id!`,
                category, lot_entry_id, account AS `account: _`, currency AS `currency: _`,
                EXISTS (SELECT 1 FROM wallet_lot_move AS repricing FORCE INDEX (by_lot)
                  WHERE (repricing.member_id, repricing.lot_entry_id, repricing.account)
                      = (move.member_id, move.lot_entry_id, move.account)
                    AND repricing.cans = 0 AND repricing.debt = 0 AND repricing.id < move.id
                ) AS `is_repriced!: _`,
                -cans AS `gross_cans!`, -cans AS `cans!`, -amount AS gross_amount, -amount AS amount
         FROM gift STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_entry)
           ON move.entry_id = gift.entry_id
         WHERE gift.entry_id = ? AND payee_id IS NOT NULL",
        spend_id
    );
    Ok(Gifts::of(query.fetch_all(conn).await?))
}

struct GiftRow {
    spend_id: i64,
    member_id: MemberId,
    payee_id: String,
    category: Option<String>,
    lot_entry_id: i64,
    account: Account,
    is_repriced: bool,
    currency: Option<Currency>,
    gross_cans: i64,
    cans: i64,
    gross_amount: Option<Decimal>,
    amount: Option<Decimal>,
}

impl Gifts {
    fn of(rows: Vec<GiftRow>) -> Self {
        let mut gifts = Self::default();
        for row in rows {
            let GiftRow { spend_id, member_id, payee_id, category, is_repriced, currency, .. } =
                row;
            let lot = LotId { entry: row.lot_entry_id, account: row.account };
            let figures = Figures {
                gross_cans: row.gross_cans,
                cans: row.cans,
                gross_amount: row.gross_amount.unwrap_or_default(),
                amount: row.amount.unwrap_or_default(),
            };
            let sum = gifts.lines.entry(Line { spend_id, lot, is_repriced, currency }).or_default();
            *sum = *sum + figures;
            gifts.parties.insert(spend_id, Parties { member_id, payee_id, category });
        }
        gifts
    }
}
