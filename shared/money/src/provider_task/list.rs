//! Provider tasks as operators see them.

use makegood_core::{
    Db, Result,
    db::Conn,
    page::{Page, Paging},
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::row::{TaskKind, TaskStatus};
use crate::{ChargeId, Gateway, MemberId};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderTask {
    pub id: i64,
    pub kind: TaskKind,
    pub gateway: Gateway,
    pub member_id: Option<MemberId>,
    pub charge_id: Option<ChargeId>,
    pub status: TaskStatus,
    pub tries: i32,
    pub due_at: Option<DateTime>,
    pub last_result: Option<String>,
    pub created_at: DateTime,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TaskFilter {
    /// `OPEN` by default.
    #[param(inline)]
    pub status: Option<TaskStatus>,
    #[param(inline)]
    pub kind: Option<TaskKind>,
}

/// Newest first.
pub async fn list(db: &Db, filter: &TaskFilter, paging: &Paging) -> Result<Page<ProviderTask>> {
    let tasks = db.read(async |conn| select(conn, filter, paging).await).await?;
    Ok(paging.page(tasks, |task| task.id))
}

/// How long the oldest Google purchase has gone unconsumed.
pub async fn oldest_unconsumed_seconds(db: &Db) -> Result<Option<i64>> {
    db.read(async |conn| {
        let query = sqlx::query_scalar!(
            "SELECT TIMESTAMPDIFF(SECOND, MIN(created_at), NOW(6)) FROM provider_task
             WHERE status = 'OPEN' AND kind = 'CONSUME'"
        );
        Ok(query.fetch_one(conn).await?)
    })
    .await
}

async fn select(
    conn: &mut Conn,
    filter: &TaskFilter,
    paging: &Paging,
) -> Result<Vec<ProviderTask>> {
    let query = sqlx::query_as!(
        ProviderTask,
        "SELECT id, kind AS `kind: _`, gateway AS `gateway: _`, member_id AS `member_id: _`,
                charge_id AS `charge_id: _`, status AS `status: _`, tries, due_at, last_result,
                created_at
         FROM provider_task FORCE INDEX (by_status)
         WHERE status = ? AND id < ? AND (? IS NULL OR kind = ?) ORDER BY id DESC LIMIT ?",
        filter.status.unwrap_or(TaskStatus::Open),
        paging.before_id()?,
        filter.kind,
        filter.kind,
        paging.rows()?
    );
    Ok(query.fetch_all(conn).await?)
}
