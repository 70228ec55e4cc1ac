//! Starts runs. A request that mixes the options of different kinds of run, such as dates and keys
//! to retry, is refused with an error that says why.

use chrono::NaiveDate;
use makegood_core::{
    Result,
    admin_action::Actor,
    db::{Conn, Tx},
    operation::Operation,
    text::{self, REASON_CHARS},
    words,
};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::{
    Collection,
    failed::{self, Criteria, Scope},
    job_lock,
    keys::Keys,
    period::Days,
    queue::{self, Target},
    run::{self, Executor, NewRun, RunMode},
    source::Source,
    typed_keys,
};
use crate::errors;

/// The query parameters for starting a run. An unknown one is refused, because a misspelt name
/// would otherwise start a normal run.
#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LaunchQuery {
    /// `NORMAL` by default.
    pub execution_mode: Option<RunMode>,
    /// The kind of run, if `executionMode` is `RECOLLECT`. `MANUAL_RETRY` fetches failed or chosen
    /// keys again, and `MANUAL` collects a range of past dates.
    pub executor: Option<Executor>,
    /// For `MANUAL_RETRY`: the id of the run whose unresolved failures to retry.
    pub source_step_execution_id: Option<i64>,
    pub api_key: Option<String>,
    pub reason: Option<String>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LaunchBody {
    /// For `MANUAL_RETRY`: the keys to retry, as typed or pasted. One string may hold several keys.
    #[serde(default, deserialize_with = "texts")]
    pub record_keys: Option<Vec<String>>,
    /// For `MANUAL_RETRY`: the ids of the failed records whose keys to retry.
    pub ids: Option<Vec<i64>>,
    /// For `MANUAL_RETRY`: retries all of the job's unresolved failed records.
    #[serde(default)]
    pub all_open: bool,
    /// Retries only the selected failures that have this cause. Select failures with `allOpen`,
    /// `ids` or `sourceStepExecutionId`.
    pub cause: Option<String>,
    /// Retries only the selected failures that last failed on or after this day.
    pub failed_from: Option<NaiveDate>,
    /// Retries only the selected failures that last failed on or before this day.
    pub failed_to: Option<NaiveDate>,
    /// For a recollection: stores each record even if a later version is stored.
    #[serde(default)]
    pub force: bool,
    /// For `MANUAL`: the first day to collect. Omit both `from` and `to` to use the dates that an
    /// operator saved for this source (its collection period).
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    /// True if the operator chose "all" in the console, so `ids` has every failed record that the
    /// dialog counted. The `MAX_IDS` limit then does not apply.
    #[serde(skip)]
    pub is_counted: bool,
    /// An idempotency key. A second request with the same key gets the first request's run.
    #[serde(skip)]
    pub request_key: Option<String>,
}

words! {
    pub enum LaunchOutcome {
        Queued = "QUEUED",
        /// No new run was queued, because the job has an unfinished normal run or the request is a
        /// repeat. `executionId` is the existing run's id.
        AlreadyQueued = "ALREADY_QUEUED",
        /// No run was started, because there were no keys to retry.
        NothingToRetry = "NOTHING_TO_RETRY",
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Launched {
    pub outcome: LaunchOutcome,
    /// The run's id. Null if there was nothing to retry.
    pub execution_id: Option<i64>,
    pub has_overlap: bool,
}

impl LaunchQuery {
    pub fn recollect(executor: Executor) -> Self {
        Self {
            execution_mode: Some(RunMode::Recollect),
            executor: Some(executor),
            ..Self::default()
        }
    }

    fn kind(&self, body: &LaunchBody) -> Result<Executor> {
        let chosen = [body.record_keys.is_some(), body.ids.is_some(), body.all_open];
        let choices = chosen.into_iter().filter(|given| *given).count();
        let has_keys = choices > 0 || self.source_step_execution_id.is_some();
        let has_days = body.from.is_some() || body.to.is_some();
        let has_criteria = body.cause.is_some() || body.failed_from.or(body.failed_to).is_some();
        let recollect = self.execution_mode == Some(RunMode::Recollect);
        let executor = self.executor.unwrap_or(Executor::Normal);
        let why = match executor {
            Executor::AutoRetry => {
                "only a completed normal run starts an AUTO_RETRY; use MANUAL_RETRY"
            }
            Executor::Normal if recollect => "RECOLLECT needs the executor MANUAL_RETRY or MANUAL",
            Executor::Manual | Executor::ManualRetry if !recollect => {
                "this executor needs executionMode=RECOLLECT"
            }
            Executor::Normal | Executor::Manual if has_keys => {
                "sourceStepExecutionId, recordKeys, ids and allOpen are for MANUAL_RETRY only"
            }
            Executor::Normal | Executor::ManualRetry if has_days => {
                "from and to are for MANUAL only"
            }
            Executor::ManualRetry if !has_keys => {
                "MANUAL_RETRY needs sourceStepExecutionId, recordKeys, ids or allOpen"
            }
            Executor::Normal if body.force => "force is for recollections only",
            _ if has_criteria && (!has_keys || body.record_keys.is_some()) => {
                "cause, failedFrom and failedTo go with allOpen, ids or sourceStepExecutionId"
            }
            _ if choices > 1 => "give only one of recordKeys, ids and allOpen",
            _ if body.all_open && self.source_step_execution_id.is_some() => {
                "allOpen takes no sourceStepExecutionId"
            }
            _ => return Ok(executor),
        };
        Err(errors::bad_launch(why))
    }
}

impl Collection {
    /// Queues a run and publishes `RunRequested`. It does not wait for the run.
    pub async fn launch(
        &self,
        actor: &Actor,
        job: &str,
        query: &LaunchQuery,
        body: &LaunchBody,
    ) -> Result<Launched> {
        let source = &*self.catalog.job(job)?;
        let executor = query.kind(body)?;
        if query.api_key.as_ref().is_some_and(|api_key| *api_key != source.api_key) {
            return Err(errors::wrong_api_key(job, &source.api_key));
        }
        query
            .reason
            .as_ref()
            .map(|reason| text::check("reason", reason, REASON_CHARS))
            .transpose()?;
        let run = || NewRun {
            actor: Some(actor),
            reason: query.reason.as_deref(),
            source_run: query.source_step_execution_id,
            is_forced: body.force,
            request_key: body.request_key.as_deref(),
            ..NewRun::of(source, executor)
        };
        let launched =
            self.bulk().transaction(async |tx| self.create(tx, run(), body).await).await?;
        self.request_next(job).await;
        Ok(launched)
    }

    /// Returns the run that an earlier request with this idempotency key started, if there is one.
    pub async fn launched_with(&self, request_key: Option<&str>) -> Result<Option<Launched>> {
        self.db.read(async |conn| earlier(conn, request_key).await).await
    }

    /// Queues a scheduled normal run, unless the job already has a normal run that is waiting or
    /// under way. It does not publish `RunRequested`.
    pub async fn schedule(&self, job: &str) -> Result<Launched> {
        let (source, body) = (&*self.catalog.job(job)?, LaunchBody::default());
        let run = || NewRun::of(source, Executor::Normal);
        self.db.transaction(async |tx| self.create(tx, run(), &body).await).await
    }

    async fn create(&self, tx: &mut Tx, run: NewRun<'_>, body: &LaunchBody) -> Result<Launched> {
        let NewRun { source, executor, actor, .. } = run;
        let not_queued =
            |outcome, execution_id| Launched { outcome, execution_id, has_overlap: false };
        job_lock::register_and_lock(tx, &source.job_name).await?;
        if let Some(launched) = earlier(tx, run.request_key).await? {
            return Ok(launched);
        }
        let id = match executor {
            Executor::Normal => match queue::unfinished_normal_run(tx, &source.job_name).await? {
                Some(id) => return Ok(not_queued(LaunchOutcome::AlreadyQueued, Some(id))),
                None => queue::add(tx, run, Target::Changes).await?,
            },
            Executor::Manual => {
                let days = Days::chosen(tx, source, body.from, body.to).await?;
                let window = days.window(tx, self.zone).await?;
                queue::add(tx, run, Target::Range(days, window)).await?
            }
            Executor::ManualRetry | Executor::AutoRetry => {
                let LaunchBody { cause, failed_from, failed_to, .. } = body;
                let criteria =
                    Criteria::new(cause.as_deref(), *failed_from, *failed_to, self.zone)?;

                let keys = chosen_keys(tx, source, run.source_run, body, criteria).await?;
                let count = keys.distinct().len();
                if count == 0 {
                    return Ok(not_queued(LaunchOutcome::NothingToRetry, None));
                }
                queue::add(tx, NewRun { retry_keys: Some(count), ..run }, Target::Keys(&keys))
                    .await?
            }
        };
        let run = run::find(tx, id).await?;
        if let Some(actor) = actor {
            let detail = json!({
                "jobName": run.job_name,
                "executor": executor,
                "reason": run.reason,
                "keyCount": run.key_count,
                "from": run.from,
                "to": run.to,
                "force": run.forced,
            });
            actor.record(tx, Operation::StartRun, &id.to_string(), None, detail).await?;
        }
        Ok(Launched {
            outcome: LaunchOutcome::Queued,
            execution_id: Some(id),
            has_overlap: run.has_overlap,
        })
    }
}

async fn earlier(conn: &mut Conn, request_key: Option<&str>) -> Result<Option<Launched>> {
    let Some(key) = request_key else { return Ok(None) };
    Ok(run::with_request_key(conn, key).await?.map(|id| Launched {
        outcome: LaunchOutcome::AlreadyQueued,
        execution_id: Some(id),
        has_overlap: false,
    }))
}

async fn chosen_keys(
    conn: &mut Conn,
    source: &Source,
    step: Option<i64>,
    body: &LaunchBody,
    criteria: Criteria<'_>,
) -> Result<Keys> {
    let job = &source.job_name;
    if let Some(step) = step
        && run::find(conn, step).await?.job_name != *job
    {
        return Err(errors::run_of_other_job(step));
    }
    let scope = match (&body.record_keys, &body.ids, step) {
        (Some(entries), ..) => {
            return typed_keys::keys(conn, source, entries).await.map(Keys::from_iter);
        }
        (_, Some(ids), _) if body.is_counted => Scope::Counted(ids),
        (_, Some(ids), _) => Scope::ids(ids)?,
        (.., Some(step)) => Scope::Run(step),
        _ => Scope::Job(job),
    };
    failed::keys_in(conn, job, scope, criteria).await
}

/// Deserializes record keys as text. It also accepts JSON numbers, because a script that reads keys
/// from a spreadsheet may send them as numbers.
fn texts<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    let text = |entry| match entry {
        Value::String(text) => Ok(text),
        // A number this large was parsed as a float, and has lost its last digits.
        Value::Number(number) if number.is_f64() && number.as_f64().map(f64::abs) >= Some(1e15) => {
            Err(de::Error::custom("a key with this many digits must be sent as a string"))
        }
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(de::Error::custom("a key is a string or a number")),
    };
    let entries = Option::<Vec<Value>>::deserialize(from)?;
    entries.map(|entries| entries.into_iter().map(text).collect()).transpose()
}
