//! Keeps changed records until they are exported. The transaction that changes a record also copies
//! it to `batch_record_change`. The transaction that ends the run queues a task to export the
//! copies.

use makegood_core::{
    Error, Result,
    db::{Conn, Tx, Write},
    queue::{self as tasks, NewTask, TaskKind},
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::json_list;

/// The name of the setting that holds the folder or S3 prefix for exports. If it is not set,
/// changes are not exported.
pub(super) const EXPORT_DIR: &str = "EXPORT_DIR";

/// The kind of task that exports a run's changes. These tasks run one at a time, because each holds
/// a whole file in memory. Operators cannot give up on such a task, because nothing else would
/// export its changes.
pub const EXPORT_TASK: TaskKind =
    TaskKind { concurrency: 1, can_give_up: false, ..TaskKind::named("RECORD_EXPORT") };

const FILE_ROWS: u32 = 20_000;
const FILE_BYTES: i64 = 8 * 1024 * 1024;

/// An export task's payload. The task exports the run's changes with ids above `after_id`, up to
/// `last_id`. A run that is stopped and then resumed gets a second task, for its later changes.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Export {
    pub job_name: String,
    pub run: i64,
    after_id: i64,
    last_id: i64,
}

pub(super) struct Change {
    pub id: i64,
    pub record_key: String,
    pub changed_at: DateTime,
    pub deleted_at: Option<DateTime>,
    pub payload: String,
}

/// Copies the records of `keys` for export. Call it in the transaction that has just changed them.
pub(super) async fn add(tx: &mut Tx, job: &str, run: i64, keys: &[&str]) -> Result<()> {
    sqlx::query!(
        "INSERT INTO batch_record_change (execution_id, record_key, changed_at, deleted_at, payload)
         SELECT ?, record_key, changed_at, deleted_at, payload
         FROM JSON_TABLE(?, '$[*]' COLUMNS (k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t
         STRAIGHT_JOIN collected_record FORCE INDEX (PRIMARY) ON job_name = ? AND record_key = k",
        run,
        json_list(keys)?,
        job
    )
    .write(tx)
    .await?;
    Ok(())
}

/// Queues a task to export the run's changes that no earlier task covers. The caller
/// holds the job's lock.
pub(super) async fn queue_export(tx: &mut Tx, job: &str, run: i64) -> Result<()> {
    let subject = EXPORT_TASK.key(run);
    let query = sqlx::query!(
        "SELECT (SELECT MAX(id) FROM batch_record_change WHERE execution_id = ?) AS `last_id?: i64`,
                (SELECT MAX(CAST(payload ->> '$.lastId' AS SIGNED)) FROM task FORCE INDEX (by_subject)
                 WHERE subject = ? AND kind = ?) AS `after_id?: i64`",
        run,
        subject,
        EXPORT_TASK.name
    );
    let ids = query.fetch_one(tx.conn()).await?;
    let after_id = ids.after_id.unwrap_or(0);
    let Some(last_id) = ids.last_id.filter(|last| *last > after_id) else { return Ok(()) };
    let task = NewTask {
        kind: EXPORT_TASK.name,
        key: EXPORT_TASK.key(format!("{run}:{last_id}")),
        subject,
        payload: Some(json!(Export { job_name: job.into(), run, after_id, last_id })),
        ..NewTask::default()
    };
    tasks::add(tx, &[task]).await
}

/// Reads the export's oldest remaining changes, as many as fit in one file. Call it inside
/// `Db::snapshot`, so that a retry gets the same changes and writes the same file.
pub(super) async fn next_file(conn: &mut Conn, export: &Export) -> Result<Vec<Change>> {
    let query = sqlx::query!(
        "SELECT id, LENGTH(payload) AS `bytes!` FROM batch_record_change FORCE INDEX (by_execution)
         WHERE execution_id = ? AND id > ? AND id <= ? ORDER BY id LIMIT ?",
        export.run,
        export.after_id,
        export.last_id,
        FILE_ROWS
    );
    let (sizes, mut room) = (query.fetch_all(&mut *conn).await?, FILE_BYTES);
    let fitting = sizes.iter().take_while(|row| {
        room -= row.bytes;
        room >= 0
    });
    let Some((first, last)) = sizes.first().zip(fitting.last()) else {
        let too_large = || Error::internal("a change is larger than a file");
        return sizes.is_empty().then(Vec::new).ok_or_else(too_large);
    };
    let query = sqlx::query_as!(
        Change,
        "SELECT id, record_key, changed_at, deleted_at, payload
         FROM batch_record_change FORCE INDEX (by_execution)
         WHERE execution_id = ? AND id BETWEEN ? AND ? ORDER BY id",
        export.run,
        first.id,
        last.id
    );
    Ok(query.fetch_all(conn).await?)
}

pub(super) async fn delete(tx: &mut Tx, run: i64, first_id: i64, last_id: i64) -> Result<()> {
    sqlx::query!(
        "DELETE FROM batch_record_change WHERE execution_id = ? AND id BETWEEN ? AND ?",
        run,
        first_id,
        last_id
    )
    .write(tx)
    .await?;
    Ok(())
}

pub(super) async fn oldest_export_seconds(conn: &mut Conn) -> Result<Option<i64>> {
    let query = sqlx::query_scalar!(
        "SELECT TIMESTAMPDIFF(SECOND, MIN(created_at), NOW(6)) FROM task FORCE INDEX (by_kind)
         WHERE kind = ? AND status = 'OPEN'",
        EXPORT_TASK.name
    );
    Ok(query.fetch_one(conn).await?)
}
