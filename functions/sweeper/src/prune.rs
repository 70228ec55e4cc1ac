//! Deletes rows that are older than their retention period. Financial records, such as the ledger,
//! are never deleted.
//!
//! The tables take turns, one batch each, so a large backlog in one table does not hold up the
//! others. Each table's own module sets its retention period.

use std::collections::{BTreeMap, VecDeque};

use makegood_collection::prune;
use makegood_core::{Db, Result, db::Tx, events::feed, queue, time::Deadline};
use makegood_money::promotion::audience::Audience;

/// How many rows one transaction deletes.
const BATCH: u64 = 1000;

#[derive(Clone, Copy)]
enum Table {
    Events,
    /// The `DONE` tasks of one kind.
    Tasks(&'static str),
    AudienceMembers,
    CallLogs,
    RunKeys,
    PendingKeys,
}

/// The tables and task kinds to prune. Some task kinds rely on their `DONE` rows to stop the same
/// work from being queued twice, so do not add those kinds here. `REFUND` tasks are also kept,
/// because the list of refunds reads them.
const TABLES: &[Table] = &[
    Table::Events,
    Table::Tasks("RECHECK"),
    Table::Tasks("CONSUME"),
    Table::Tasks("SILENT_REFUND_CHECK"),
    Table::Tasks("STORE_AMOUNT"),
    Table::Tasks("RECORD_EXPORT"),
    Table::AudienceMembers,
    Table::CallLogs,
    Table::RunKeys,
    Table::PendingKeys,
];

/// Prunes until nothing is left or time runs out. Returns the number of rows deleted from each
/// table that had any to delete. An error in one table does not stop the others, and is returned at
/// the end.
pub async fn run(db: &Db, deadline: Deadline) -> Result<BTreeMap<&'static str, u64>> {
    let (mut waiting, mut totals) = (VecDeque::from(TABLES.to_vec()), BTreeMap::new());
    let mut outcome = Ok(());
    while let Some(table) = waiting.pop_front().filter(|_| !deadline.has_passed()) {
        match db.transaction(async |tx| table.prune_batch(tx).await).await {
            Ok(Some(deleted)) => {
                *totals.entry(table.name()).or_default() += deleted;
                waiting.push_back(table);
            }
            Ok(None) => {}
            Err(error) => outcome = Err(error),
        }
    }
    outcome.map(|()| totals)
}

impl Table {
    /// Returns how many rows it deleted, or `None` if the table has nothing left to prune.
    async fn prune_batch(self, tx: &mut Tx) -> Result<Option<u64>> {
        let deleted = match self {
            Self::Events => feed::delete_old(tx, BATCH).await?,
            Self::Tasks(kind) => queue::delete_done(tx, kind, BATCH).await?,
            Self::AudienceMembers => return Audience::prune(tx, BATCH).await,
            Self::CallLogs => prune::call_logs(tx, BATCH).await?,
            Self::RunKeys => prune::run_keys(tx, BATCH).await?,
            Self::PendingKeys => prune::pending_keys(tx, BATCH).await?,
        };
        Ok((deleted > 0).then_some(deleted))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Tasks(_) => "tasks",
            Self::AudienceMembers => "audienceMembers",
            Self::CallLogs => "callLogs",
            Self::RunKeys => "runKeys",
            Self::PendingKeys => "pendingKeys",
        }
    }
}
