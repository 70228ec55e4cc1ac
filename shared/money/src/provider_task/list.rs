//! Lists `RECHECK` and `CONSUME` tasks for operators, each with its gateway.

use makegood_core::{
    Db, Error, Result,
    page::{Page, Paging},
    queue::{
        TaskStatus,
        operator::{self, QueueFilter, QueuedTask},
    },
    time::DateTime,
    words,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    CONSUME, RECHECK,
    row::{Payload, parse},
};
use crate::{ChargeId, Gateway, MemberId};

words! {
    pub enum TaskKind {
        Recheck = "RECHECK",
        Consume = "CONSUME",
    }
}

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

pub async fn list(db: &Db, filter: &TaskFilter, paging: &Paging) -> Result<Page<ProviderTask>> {
    let filter = QueueFilter { status: filter.status, kind: filter.kind.map(|it| it.to_string()) };
    let page = operator::list(db, &[RECHECK, CONSUME], &filter, paging).await?;
    let items = page.items.into_iter().map(with_gateway).collect::<Result<_>>()?;
    Ok(Page { items, next_cursor: page.next_cursor })
}

/// How long the oldest open `CONSUME` task has waited to tell Google that its purchase was
/// delivered.
pub async fn oldest_unconsumed_seconds(db: &Db) -> Result<Option<i64>> {
    db.read(async |conn| {
        let query = sqlx::query_scalar!(
            "SELECT TIMESTAMPDIFF(SECOND, MIN(created_at), NOW(6)) FROM task
             WHERE status = 'OPEN' AND kind = 'CONSUME'"
        );
        Ok(query.fetch_one(conn).await?)
    })
    .await
}

fn with_gateway(task: QueuedTask) -> Result<ProviderTask> {
    Ok(ProviderTask {
        id: task.id,
        kind: task.kind.parse().map_err(Error::internal)?,
        gateway: Payload::read(task.payload)?.gateway,
        member_id: parse(&task.member_id)?,
        charge_id: parse(&task.charge_id)?,
        status: task.status,
        tries: task.tries,
        due_at: task.due_at,
        last_result: task.last_result,
        created_at: task.created_at,
    })
}
