//! What operators do with tasks: list them, retry one, or give one up.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::{TaskKind, TaskStatus, row};
use crate::{
    Db, Error, Result,
    admin_action::Actor,
    db::Conn,
    errors,
    operation::Operation,
    page::{Page, Paging},
    text,
    time::DateTime,
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueuedTask {
    pub id: i64,
    pub kind: String,
    pub member_id: Option<String>,
    pub charge_id: Option<String>,
    pub status: TaskStatus,
    /// How many tries have failed or found no final answer.
    pub tries: i32,
    /// When the task will next be tried. Null if it is `DONE` or `EXPIRED`.
    pub due_at: Option<DateTime>,
    pub last_result: Option<String>,
    pub created_at: DateTime,
    /// The task's data. It may hold a provider's tokens, so it is left out of replies.
    #[serde(skip)]
    pub payload: Option<Value>,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct QueueFilter {
    /// Only the tasks with this status. The default is `OPEN`.
    #[param(inline)]
    pub status: Option<TaskStatus>,
    /// Only the tasks of this kind, such as `RECHECK`. All kinds by default.
    pub kind: Option<String>,
}

/// Lists tasks of these kinds, newest first. Each kind gets its own indexed query, so a rare kind
/// is found quickly among millions of tasks of another kind.
pub async fn list(
    db: &Db,
    kinds: &[TaskKind],
    filter: &QueueFilter,
    paging: &Paging,
) -> Result<Page<QueuedTask>> {
    let mut names = Vec::from_iter(kinds.iter().map(|kind| kind.name));
    if let Some(kind) = filter.kind.as_deref() {
        if !names.contains(&kind) {
            return Err(errors::unknown_task_kind(&names.join(", ")));
        }
        names.retain(|name| *name == kind);
    }
    let (status, before) = (filter.status.unwrap_or(TaskStatus::Open), paging.before_id()?);
    let (rows, mut tasks) = (paging.rows()?, Vec::new());
    for name in names {
        tasks.extend(db.read(async |conn| select(conn, name, status, before, rows).await).await?);
    }
    tasks.sort_by_key(|task| -task.id);
    Ok(paging.page(tasks, |task| task.id))
}

/// Makes an open or expired task due now.
pub async fn retry(db: &Db, actor: &Actor, id: i64) -> Result<QueuedTask> {
    change(db, actor, id, TaskStatus::Open, Operation::RetryTask, None).await
}

/// Stops trying a task, if its kind allows that.
pub async fn give_up(
    db: &Db,
    kinds: &[TaskKind],
    actor: &Actor,
    id: i64,
    reason: &str,
) -> Result<QueuedTask> {
    text::check("reason", reason, text::REASON_CHARS)?;
    let (name, _) = db.read(async |conn| kind_and_status(conn, id).await).await?;
    if kinds.iter().any(|kind| kind.name == name && !kind.can_give_up) {
        return Err(errors::task_required(&name));
    }
    change(db, actor, id, TaskStatus::Expired, Operation::GiveUpTask, Some(reason)).await
}

/// How many seconds the most overdue task is past its due time. `None` if no task is due.
pub async fn oldest_due_seconds(db: &Db) -> Result<Option<i64>> {
    db.read(async |conn| {
        let query = sqlx::query_scalar!(
            "SELECT TIMESTAMPDIFF(SECOND, MIN(due_at), NOW(6))
             FROM (SELECT MIN(due_at) AS due_at FROM task GROUP BY kind) AS oldest
             WHERE due_at <= NOW(6)"
        );
        Ok(query.fetch_one(conn).await?)
    })
    .await
}

async fn change(
    db: &Db,
    actor: &Actor,
    id: i64,
    to: TaskStatus,
    operation: Operation,
    reason: Option<&str>,
) -> Result<QueuedTask> {
    db.transaction(async |tx| {
        let has_changed = row::set_status(tx, id, to).await?;
        let (kind, status) = kind_and_status(tx, id).await?;
        if status == TaskStatus::Done {
            return Err(errors::task_finished());
        }
        if !has_changed {
            return Err(errors::task_in_progress());
        }
        let task = select(tx, &kind, to, id + 1, 1).await?.pop();
        let task = task.ok_or_else(|| Error::internal("a locked task is gone"))?;
        let detail = json!({ "kind": kind, "reason": reason });
        actor.record(tx, operation, &id.to_string(), task.member_id.as_deref(), detail).await?;
        Ok(task)
    })
    .await
}

async fn kind_and_status(conn: &mut Conn, id: i64) -> Result<(String, TaskStatus)> {
    let query = sqlx::query!(
        "SELECT kind AS `kind: String`, status AS `status: TaskStatus` FROM task WHERE id = ?",
        id
    );
    let unknown = || errors::unknown_task(id);
    query.fetch_optional(conn).await?.map(|row| (row.kind, row.status)).ok_or_else(unknown)
}

async fn select(
    conn: &mut Conn,
    kind: &str,
    status: TaskStatus,
    before: i64,
    rows: u32,
) -> Result<Vec<QueuedTask>> {
    let query = sqlx::query_as!(
        QueuedTask,
        "SELECT id, kind AS `kind: _`, member_id AS `member_id: _`, charge_id AS `charge_id: _`,
                status AS `status: _`, tries, due_at, last_result AS `last_result: _`, created_at,
                payload
         FROM task FORCE INDEX (by_kind) WHERE kind = ? AND status = ? AND id < ?
         ORDER BY id DESC LIMIT ?",
        kind,
        status,
        before,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}
