//! Lists unapplied payments, the real payments and refunds that wait for an operator.

use std::cmp::Reverse;

use makegood_core::{
    Db, Result,
    db::Conn,
    page::{Page, Paging},
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;
use utoipa::{IntoParams, ToSchema};

use super::cause::{Cause, Evidence, Reason, UnappliedStatus};
use crate::{ChargeId, Gateway, MemberId, errors};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unapplied {
    pub id: i64,
    pub gateway: Gateway,
    /// The broad group that `cause` belongs to.
    pub reason: Reason,
    pub cause: Cause,
    pub detail: String,
    pub member_id: Option<MemberId>,
    pub charge_id: Option<ChargeId>,
    #[schema(value_type = Evidence)]
    pub evidence: Json<Evidence>,
    pub status: UnappliedStatus,
    /// The operator who closed this item. Null if it is open, or was closed automatically.
    pub closed_by: Option<String>,
    pub closing_note: Option<String>,
    pub created_at: DateTime,
    pub closed_at: Option<DateTime>,
}

impl Unapplied {
    /// Returns the operator who dismissed this review item. Returns `None` if the item is not
    /// dismissed, or was dismissed automatically.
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

impl UnappliedFilter {
    /// Returns the causes that match the filter. Each is queried separately, so that every query
    /// can follow an index. `None` stands for any cause.
    fn causes(&self) -> Vec<Option<Cause>> {
        let Some(reason) = self.reason else { return vec![self.cause] };
        let causes = Cause::ALL.iter().copied().filter(|cause| cause.reason() == reason);
        causes.filter(|cause| self.cause.is_none_or(|only| only == *cause)).map(Some).collect()
    }
}

pub async fn list(db: &Db, filter: &UnappliedFilter, paging: &Paging) -> Result<Page<Unapplied>> {
    let (before, rows) = (paging.before_id()?, paging.rows()?);
    let items = db.snapshot(async |conn| {
        let mut ids = Vec::new();
        for cause in filter.causes() {
            ids.extend(newest_ids(conn, filter, cause, before, rows).await?);
        }
        ids.sort_unstable_by_key(|id| Reverse(*id));
        ids.truncate(rows as usize);
        load(conn, &ids).await
    });
    Ok(paging.page(items.await?, |item| item.id))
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
    load(conn, &[id]).await?.pop().ok_or_else(|| errors::unknown_unapplied_payment(id))
}

async fn newest_ids(
    conn: &mut Conn,
    filter: &UnappliedFilter,
    cause: Option<Cause>,
    before: i64,
    rows: u32,
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM unapplied_payment FORCE INDEX (by_status, by_gateway, by_cause, by_gateway_cause)
         WHERE status = ? AND (? IS NULL OR gateway = ?) AND (? IS NULL OR cause = ?) AND id < ?
         ORDER BY id DESC LIMIT ?",
        filter.status.unwrap_or(UnappliedStatus::Open),
        filter.gateway,
        filter.gateway,
        cause,
        cause,
        before,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

/// Loads the review items with these ids, newest first.
async fn load(conn: &mut Conn, ids: &[i64]) -> Result<Vec<Unapplied>> {
    let query = sqlx::query!(
        "SELECT id, gateway AS `gateway: Gateway`, cause AS `cause: Cause`, detail,
                member_id AS `member_id: MemberId`, charge_id AS `charge_id: ChargeId`,
                evidence AS `evidence: Json<Evidence>`, status AS `status: UnappliedStatus`,
                closed_by, closing_note, created_at, closed_at
         FROM JSON_TABLE(?, '$[*]' COLUMNS (asked BIGINT PATH '$')) AS chosen
         STRAIGHT_JOIN unapplied_payment FORCE INDEX (PRIMARY) ON id = asked",
        json!(ids).to_string()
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
    let mut items = items.fetch_all(conn).await?;
    items.sort_unstable_by_key(|item| Reverse(item.id));
    Ok(items)
}
