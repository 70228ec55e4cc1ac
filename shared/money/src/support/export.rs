//! Exports the ledger and the completed charges as CSV, oldest first. An export that is too large
//! is refused rather than cut short. The caller can then ask for it in parts.

use chrono::NaiveDate;
use chrono_tz::Tz;
use makegood_core::{
    Db, Error, Kind, Result,
    db::Conn,
    spreadsheet::{Cell, Sheet},
    time::{DateTime, Period},
};
use rust_decimal::Decimal;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{ChargeId, Currency, Price, errors};

const PIECE_ROWS: u32 = 2000;
pub const MAX_PART_ROWS: u32 = 10_000;

const ENTRY_COLUMNS: &str = "id,createdAt,memberId,kind,cans,paidChange,bonusChange,debtChange,\
    paidAfter,bonusAfter,debtAfter,chargeId,reference,actor,reason";
const CHARGE_COLUMNS: &str = "chargeId,completedAt,paidAt,memberId,productId,gateway,paymentKey,\
    test,amount,currency,refundedAmount,cans,refundedCans,bonusCans,channel";

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ExportRange {
    /// The first day.
    pub from: Option<NaiveDate>,
    /// The last day.
    pub to: Option<NaiveDate>,
    /// Splits the export into parts of this many rows, and returns one part. A part with fewer rows
    /// is the last.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    /// To get the next part, set this to the id in the first column of the previous part's last
    /// row.
    pub after: Option<String>,
}

/// How far an export has got. `time` and `id` identify the last row that was read. The export stops
/// at the time `end`, or after `left` more rows.
struct Walk<Id> {
    time: DateTime,
    id: Id,
    end: DateTime,
    left: u32,
}

pub async fn entries(db: &Db, zone: Tz, range: &ExportRange) -> Result<String> {
    db.snapshot(async |conn| write_entries(conn, zone, range).await).await.map_err(suggest_parts)
}

/// Exports the charges that were credited in these days, with their refunds up to now.
pub async fn charges(db: &Db, zone: Tz, range: &ExportRange) -> Result<String> {
    db.snapshot(async |conn| write_charges(conn, zone, range).await).await.map_err(suggest_parts)
}

async fn write_entries(conn: &mut Conn, zone: Tz, range: &ExportRange) -> Result<String> {
    let mut walk = Walk::<i64>::new(zone, range)?;
    if let Some(after) = &range.after {
        let id = after.parse().map_err(|_| bad_after())?;
        let time = sqlx::query_scalar!("SELECT created_at FROM ledger_entry WHERE id = ?", id);
        walk.resume(time.fetch_optional(&mut *conn).await?, id)?;
    }
    let mut sheet = Sheet::new(&Vec::from_iter(ENTRY_COLUMNS.split(',')), zone)?;
    loop {
        let query = sqlx::query!(
            "SELECT id, created_at, member_id, kind, cans, paid_change, bonus_change, debt_change,
                    paid_after, bonus_after, debt_after, charge_id, reference, actor, reason
             FROM ledger_entry FORCE INDEX (by_created_at)
             WHERE (created_at > ? OR (created_at = ? AND id > ?)) AND created_at < ?
             ORDER BY created_at, id LIMIT ?",
            walk.time,
            walk.time,
            walk.id,
            walk.end,
            walk.left.min(PIECE_ROWS)
        );
        let rows = query.fetch_all(&mut *conn).await?;
        if rows.is_empty() {
            return sheet.finish();
        }
        for row in rows {
            sheet.add(&[
                Cell::plain(row.id),
                Cell::Time(row.created_at),
                Cell::Text(&row.member_id),
                Cell::Text(&row.kind),
                Cell::plain(row.cans),
                Cell::plain(row.paid_change),
                Cell::plain(row.bonus_change),
                Cell::plain(row.debt_change),
                Cell::plain(row.paid_after),
                Cell::plain(row.bonus_after),
                Cell::plain(row.debt_after),
                Cell::optional(&row.charge_id),
                Cell::Text(&row.reference),
                Cell::optional(&row.actor),
                Cell::optional(&row.reason),
            ])?;
            walk.pass(row.created_at, row.id);
        }
    }
}

async fn write_charges(conn: &mut Conn, zone: Tz, range: &ExportRange) -> Result<String> {
    let mut walk = Walk::<String>::new(zone, range)?;
    if let Some(after) = &range.after {
        let id: ChargeId = after.parse().map_err(|_| bad_after())?;
        let time = sqlx::query_scalar!("SELECT completed_at FROM charge WHERE id = ?", id);
        walk.resume(time.fetch_optional(&mut *conn).await?.flatten(), id.to_string())?;
    }
    let mut sheet = Sheet::new(&Vec::from_iter(CHARGE_COLUMNS.split(',')), zone)?;
    loop {
        let query = sqlx::query!(
            "SELECT id, completed_at AS `completed_at!`, paid_at, product_id, gateway,
                    IFNULL(bought_by, member_id) AS `member_id!: String`,
                    payment.payment_key, is_test AS `test: bool`, amount,
                    currency AS `currency: Currency`, cans, refunded_cans, bonus_cans, channel,
                    ROUND(amount * refunded_part / refunded_whole, 3) AS `refunded_amount!`
             FROM charge FORCE INDEX (by_completed_at)
             STRAIGHT_JOIN payment ON payment.payment_key = charge.payment_key
             WHERE (completed_at > ? OR (completed_at = ? AND id > ?)) AND completed_at < ?
             ORDER BY completed_at, id LIMIT ?",
            walk.time,
            walk.time,
            walk.id,
            walk.end,
            walk.left.min(PIECE_ROWS)
        );
        let rows = query.fetch_all(&mut *conn).await?;
        if rows.is_empty() {
            return sheet.finish();
        }
        for row in rows {
            let money =
                |amount: Decimal| Cell::plain(Price::new(amount, row.currency.clone()).amount);
            sheet.add(&[
                Cell::Text(&row.id),
                Cell::Time(row.completed_at),
                row.paid_at.map_or(Cell::Empty, Cell::Time),
                Cell::Text(&row.member_id),
                Cell::Text(&row.product_id),
                Cell::Text(&row.gateway),
                Cell::Text(&row.payment_key),
                Cell::plain(row.test),
                money(row.amount),
                Cell::plain(&row.currency),
                money(row.refunded_amount),
                Cell::plain(row.cans),
                Cell::plain(row.refunded_cans),
                Cell::plain(row.bonus_cans),
                Cell::optional(&row.channel),
            ])?;
            walk.pass(row.completed_at, row.id);
        }
    }
}

impl<Id: Default> Walk<Id> {
    fn new(zone: Tz, range: &ExportRange) -> Result<Self> {
        let Period { start, end } = Period::of_days(range.from, range.to, zone)?;
        if range.limit.is_some_and(|limit| !(1..=MAX_PART_ROWS).contains(&limit)) {
            return Err(makegood_core::errors::bad_limit(MAX_PART_ROWS));
        }
        Ok(Self { time: start, id: Id::default(), end, left: range.limit.unwrap_or(u32::MAX) })
    }

    fn resume(&mut self, time: Option<DateTime>, id: Id) -> Result<()> {
        let time = time.filter(|time| (self.time..self.end).contains(time));
        (self.time, self.id) = (time.ok_or_else(bad_after)?, id);
        Ok(())
    }

    fn pass(&mut self, time: DateTime, id: Id) {
        (self.time, self.id, self.left) = (time, id, self.left - 1);
    }
}

fn bad_after() -> Error {
    errors::bad_after()
}

fn suggest_parts(error: Error) -> Error {
    match error.kind {
        Kind::TooLarge => errors::export_too_large(),
        _ => error,
    }
}
