//! Lists unapplied payments, the real payments and refunds that wait for an operator.

use makegood_core::{
    Db, Result,
    db::Conn,
    page::{Page, Paging},
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use utoipa::{IntoParams, ToSchema};

use super::cause::{Cause, Evidence, Reason, UnappliedStatus};
use crate::{ChargeId, Gateway, MemberId, errors};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unapplied {
    pub id: i64,
    pub gateway: Gateway,
    /// The broad kind of `cause`.
    pub reason: Reason,
    pub cause: Cause,
    pub detail: String,
    pub member_id: Option<MemberId>,
    pub charge_id: Option<ChargeId>,
    #[schema(value_type = Evidence)]
    pub evidence: Json<Evidence>,
    pub status: UnappliedStatus,
    /// The operator who closed it. Null if it is open, or was closed automatically.
    pub closed_by: Option<String>,
    pub closing_note: Option<String>,
    pub created_at: DateTime,
    pub closed_at: Option<DateTime>,
}

impl Unapplied {
    /// Returns the person who dismissed this item, or `None` unless it is still dismissed.
    pub fn dismissed_by(&self) -> Option<&str> {
        self.closed_by.as_deref().filter(|_| self.status == UnappliedStatus::Dismissed)
    }
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UnappliedFilter {
    /// `OPEN` by default.
    #[param(inline)]
    pub status: Option<UnappliedStatus>,
    #[param(inline)]
    pub gateway: Option<Gateway>,
    #[param(inline)]
    pub reason: Option<Reason>,
    #[param(inline)]
    pub cause: Option<Cause>,
}

pub async fn list(db: &Db, filter: &UnappliedFilter, paging: &Paging) -> Result<Page<Unapplied>> {
    let filter =
        UnappliedFilter { status: filter.status.or(Some(UnappliedStatus::Open)), ..*filter };
    let (before, rows) = (paging.before_id()?, paging.rows()?);
    let items = db.read(async |conn| select(conn, &filter, before, rows).await).await?;
    Ok(paging.page(items, |item| item.id))
}

pub async fn get(db: &Db, id: i64) -> Result<Unapplied> {
    db.read(async |conn| find(conn, id).await).await
}

pub async fn count_open(db: &Db) -> Result<i64> {
    db.read(async |conn| {
        let query =
            sqlx::query_scalar!("SELECT COUNT(*) FROM unapplied_payment WHERE status = 'OPEN'");
        Ok(query.fetch_one(conn).await?)
    })
    .await
}

pub(crate) async fn find(conn: &mut Conn, id: i64) -> Result<Unapplied> {
    let mut items = select(conn, &UnappliedFilter::default(), id.saturating_add(1), 1).await?;
    items.pop().filter(|item| item.id == id).ok_or_else(|| errors::unknown_unapplied_payment(id))
}

async fn select(
    conn: &mut Conn,
    filter: &UnappliedFilter,
    before: i64,
    rows: u32,
) -> Result<Vec<Unapplied>> {
    let UnappliedFilter { status, gateway, reason, cause } = filter;
    let query = sqlx::query!(
        "SELECT id, gateway AS `gateway: Gateway`, cause AS `cause: Cause`, detail,
                member_id AS `member_id: MemberId`, charge_id AS `charge_id: ChargeId`,
                evidence AS `evidence: Json<Evidence>`, status AS `status: UnappliedStatus`,
                closed_by, closing_note, created_at, closed_at
         FROM unapplied_payment
         WHERE id < ? AND (? IS NULL OR status = ?) AND (? IS NULL OR gateway = ?)
           AND (? IS NULL OR FIND_IN_SET(cause, ?)) AND (? IS NULL OR cause = ?)
         ORDER BY id DESC LIMIT ?",
        before,
        status,
        status,
        gateway,
        gateway,
        reason,
        Cause::set_of(|cause| Some(cause.reason()) == *reason),
        cause,
        cause,
        rows
    );
    let items = query.map(|row| Unapplied {
        id: row.id,
        gateway: row.gateway,
        reason: row.cause.reason(),
        cause: row.cause,
        detail: row.detail,
        member_id: row.member_id,
        charge_id: row.charge_id,
        evidence: row.evidence,
        status: row.status,
        closed_by: row.closed_by,
        closing_note: row.closing_note,
        created_at: row.created_at,
        closed_at: row.closed_at,
    });
    Ok(items.fetch_all(conn).await?)
}
