//! Exports the records that each run changed, as JSON Lines files in `EXPORT_DIR`. Every change
//! goes in exactly one file.
//!
//! A file is written atomically, and its changes are deleted from the database only afterwards.
//! After a crash in between, the next try writes the same file under the same name.

use std::time::Duration;

use makegood_core::{
    Error, Kind, Result,
    queue::{self as tasks, Outcome, Tally, Task, Worker},
    time::Deadline,
};
use object_store::{ObjectStoreExt, path::Path};

use super::{
    Collection,
    changes::{self, Change, EXPORT_DIR, EXPORT_TASK, Export},
    record::json_line,
    storage,
};

/// An export starts no new file after this long, so that it ends within the task's time limit.
const WORKING_TIME: Duration = Duration::from_secs(30);
const UPLOAD_LIMIT: Duration = Duration::from_secs(20);

impl Collection {
    /// Runs the export tasks that are due.
    pub async fn export_changes(&self, deadline: Deadline) -> Result<Tally> {
        let workers = [Worker::new(EXPORT_TASK, |task| self.export(task))];
        Ok(tasks::run(&self.db, &workers, deadline).await?.into_values().next().unwrap_or_default())
    }

    /// The age of the oldest export that has not finished.
    pub async fn oldest_export_seconds(&self) -> Result<Option<i64>> {
        self.db.read(async |conn| changes::oldest_export_seconds(conn).await).await
    }

    async fn export(&self, task: Task) -> Result<Outcome> {
        let (export, db) = (task.read_payload::<Export>()?, self.bulk());
        let storage = storage::open(&self.settings, EXPORT_DIR, UPLOAD_LIMIT)?;
        let time = Deadline::after(WORKING_TIME);
        while !time.has_passed() {
            let rows = db.snapshot(async |conn| changes::next_file(conn, &export).await).await?;
            let Some((first, last)) = rows.first().zip(rows.last()) else {
                return Ok(Outcome::Done(format!("exported the changes of run {}", export.run)));
            };
            let (path, first_id, last_id) = (file_name(&export, first), first.id, last.id);
            storage.put(&path, lines(&export.job_name, rows).into()).await.map_err(|why| {
                let detail = format!("{path} could not be written to {EXPORT_DIR}");
                Error::untranslated((Kind::Unavailable, "export_failed"), detail).caused_by(why)
            })?;
            db.transaction(async |tx| changes::delete(tx, export.run, first_id, last_id).await)
                .await?;
        }
        Ok(Outcome::ContinueAtAge(task.age))
    }
}

/// Names an export file after its first change. The name includes that change's time as well as its
/// id, because ids can be reused after a database is restored, and earlier files must not be
/// overwritten.
fn file_name(Export { job_name, run, .. }: &Export, first: &Change) -> Path {
    let time = first.changed_at.format("%F/%H%M%S%6f");
    format!("{job_name}/{time}-run-{run}-{}.jsonl", first.id).into()
}

fn lines(job: &str, changes: Vec<Change>) -> String {
    let line =
        |it: Change| json_line(job, &it.record_key, it.changed_at, it.deleted_at, &it.payload);
    changes.into_iter().map(line).collect()
}
