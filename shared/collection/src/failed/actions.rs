//! Operators' actions on failed records. A large selection is changed in batches, and each batch
//! gets its own entry in the log of admin actions.

use chrono::NaiveDate;
use makegood_core::{
    Result,
    admin_action::Actor,
    db::Tx,
    operation::Operation,
    text::{self, REASON_CHARS},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Criteria, Scope, outcome};
use crate::{Collection, errors, job_lock};

/// Selects failed records. Give exactly one of `ids`, `stepExecutionId` and `jobName`. The other
/// fields narrow the selection.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selection {
    pub ids: Option<Vec<i64>>,
    /// Selects the unresolved failed records of the run with this id.
    pub step_execution_id: Option<i64>,
    /// Selects all of this job's unresolved failed records.
    pub job_name: Option<String>,
    /// Only the failed records with this cause, such as `HTTP_404`.
    pub cause: Option<String>,
    /// Only the rows that last failed on or after this day.
    pub failed_from: Option<NaiveDate>,
    /// Only the rows that last failed on or before this day.
    pub failed_to: Option<NaiveDate>,
    /// Only the rows that have used up their automatic retries.
    #[serde(default)]
    pub over_limit: bool,
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Changed {
    pub changed: u64,
}

#[derive(Clone, Copy)]
enum Action {
    Resolve,
    Reset { revives: bool },
}

impl Collection {
    /// Resolves the selected failed records by giving up on their keys. Those keys are no longer
    /// retried automatically.
    pub async fn resolve(&self, actor: &Actor, selection: &Selection) -> Result<Changed> {
        self.change(actor, selection, Action::Resolve).await
    }

    /// Resets the selected keys' retry counts to 0, so that they are retried automatically again. A
    /// failed record that is already resolved stays resolved.
    ///
    /// If an operator gave up on a key, that key is reset only when the selection uses `ids`.
    pub async fn reset_retry(&self, actor: &Actor, selection: &Selection) -> Result<Changed> {
        self.change(actor, selection, Action::Reset { revives: selection.ids.is_some() }).await
    }

    async fn change(
        &self,
        actor: &Actor,
        selection: &Selection,
        action: Action,
    ) -> Result<Changed> {
        let scope = match (&selection.ids, selection.step_execution_id, &selection.job_name) {
            (Some(ids), None, None) => Scope::ids(ids)?,
            (None, Some(step), None) => Scope::Run(self.run(step).await?.execution_id),
            (None, None, Some(job)) => self.catalog.job(job).map(|_| Scope::Job(job))?,
            _ => {
                return Err(errors::no_single_scope());
            }
        };
        let reason = selection.reason.as_deref();
        reason.map(|reason| text::check("reason", reason, REASON_CHARS)).transpose()?;
        let Selection { cause, failed_from, failed_to, over_limit, .. } = selection;
        let criteria = Criteria::new(cause.as_deref(), *failed_from, *failed_to, self.zone)?;
        let criteria = Criteria { over_limit: *over_limit, ..criteria };
        let (mut changed, mut after) = (0, 0);
        loop {
            let rows = self.db.read(async |conn| scope.rows(conn, criteria, after).await).await?;
            let Some(last) = rows.last() else { return Ok(Changed { changed }) };
            let ids =
                Vec::from_iter(rows.iter().filter(|row| criteria.admit(row)).map(|row| row.id));
            changed += self
                .bulk()
                .transaction(async |tx| action.apply(tx, actor, &ids, reason).await)
                .await?;
            after = last.id;
        }
    }
}

impl Action {
    async fn apply(
        self,
        tx: &mut Tx,
        actor: &Actor,
        ids: &[i64],
        reason: Option<&str>,
    ) -> Result<u64> {
        job_lock::lock_every_job(tx).await?;
        let (operation, changed) = match self {
            Self::Resolve => {
                let reason = reason.unwrap_or(super::GAVE_UP);
                (
                    Operation::ResolveRecords,
                    outcome::close(tx, ids, actor.as_str(), reason, true).await?,
                )
            }
            Self::Reset { revives } => {
                (Operation::ResetRetries, outcome::reset(tx, ids, revives).await?)
            }
        };
        if changed > 0 {
            let detail = json!({ "ids": ids, "changed": changed, "reason": reason });
            actor.record(tx, operation, &ids[0].to_string(), None, detail).await?;
        }
        Ok(changed)
    }
}
