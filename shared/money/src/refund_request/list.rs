//! Reads refund requests for the admin API.

use makegood_core::{
    Db, Result,
    db::Conn,
    page::{Page, Paging},
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::RefundStatus;
use crate::{ChargeId, Currency, MemberId, Price, errors};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RefundRequest {
    pub id: i64,
    pub status: RefundStatus,
    pub charge_id: ChargeId,
    pub member_id: MemberId,
    #[serde(flatten)]
    pub price: Price,
    /// How many of the charge's cans this refund took back. If the refund was refused, the member
    /// has got them back.
    pub cans: i64,
    /// The bonus cans that this refund took back.
    pub bonus_cans: i64,
    pub reason: String,
    pub actor: String,
    /// Why the refund is still pending, or why it was refused.
    pub last_error: Option<String>,
    pub tries: i32,
    pub next_try_at: Option<DateTime>,
    pub created_at: DateTime,
    pub finished_at: Option<DateTime>,
    /// The operator who resolved the refund by hand. Null otherwise.
    pub resolved_by: Option<String>,
    /// True if the refund is `DONE` although it was never sent to the gateway, because the gateway
    /// had already refunded at least this amount.
    pub already_refunded: bool,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct RefundFilter {
    #[param(inline)]
    pub status: Option<RefundStatus>,
    #[param(value_type = Option<String>)]
    pub member_id: Option<MemberId>,
    #[param(value_type = Option<String>)]
    pub charge_id: Option<ChargeId>,
}

pub async fn list(db: &Db, filter: &RefundFilter, paging: &Paging) -> Result<Page<RefundRequest>> {
    let (before, rows) = (paging.before_id()?, paging.rows()?);
    let requests = db.read(async |conn| select(conn, filter, before, rows).await).await?;
    Ok(paging.page(requests, |request| request.id))
}

pub async fn get(db: &Db, id: i64) -> Result<RefundRequest> {
    db.read(async |conn| find(conn, id).await).await
}

/// The age of the oldest pending refund, in seconds.
pub async fn oldest_owed_seconds(db: &Db) -> Result<Option<i64>> {
    db.read(async |conn| {
        let query = sqlx::query_scalar!(
            "SELECT TIMESTAMPDIFF(SECOND, MIN(created_at), NOW(6))
             FROM refund_request WHERE status = 'PENDING'"
        );
        Ok(query.fetch_one(conn).await?)
    })
    .await
}

pub(crate) async fn find(conn: &mut Conn, id: i64) -> Result<RefundRequest> {
    let newest = select(conn, &RefundFilter::default(), id.saturating_add(1), 1).await?.pop();
    let unknown = || errors::unknown_refund(id);
    newest.filter(|request| request.id == id).ok_or_else(unknown)
}

async fn select(
    conn: &mut Conn,
    RefundFilter { status, member_id, charge_id }: &RefundFilter,
    before: i64,
    rows: u32,
) -> Result<Vec<RefundRequest>> {
    let query = sqlx::query!(
        "SELECT r.id AS `id!`, r.status AS `status!: RefundStatus`,
                r.charge_id AS `charge_id!: ChargeId`, r.member_id AS `member_id!: MemberId`, amount,
                currency AS `currency: Currency`, cans, bonus_cans, reason, actor, tries, due_at,
                IF(r.status = 'PENDING', last_result, last_error) AS `last_error?: String`,
                r.created_at, finished_at, resolved_by,
                unanswered_at IS NULL AS `is_unsent!: bool`
         FROM refund_request AS r STRAIGHT_JOIN task ON task_key = CONCAT('REFUND:', r.id)
         WHERE r.id < ? AND (? IS NULL OR r.status = ?) AND (? IS NULL OR r.member_id = ?)
           AND (? IS NULL OR r.charge_id = ?)
         ORDER BY r.id DESC LIMIT ?",
        before,
        status,
        status,
        member_id,
        member_id,
        charge_id,
        charge_id,
        rows
    );
    let requests = query.map(|row| RefundRequest {
        id: row.id,
        status: row.status,
        charge_id: row.charge_id,
        member_id: row.member_id,
        price: Price::new(row.amount, row.currency),
        cans: row.cans,
        bonus_cans: row.bonus_cans,
        reason: row.reason,
        actor: row.actor,
        last_error: row.last_error,
        tries: row.tries,
        next_try_at: row.due_at,
        created_at: row.created_at,
        finished_at: row.finished_at,
        already_refunded: row.status == RefundStatus::Done
            && row.is_unsent
            && row.resolved_by.is_none(),
        resolved_by: row.resolved_by,
    });
    Ok(requests.fetch_all(conn).await?)
}
