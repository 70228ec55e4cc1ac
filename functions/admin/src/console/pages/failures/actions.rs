//! Actions on failed records: recollect, resolve (give up), undo a resolve, and reset retries. A
//! form must say whether it applies to the ticked rows or to all rows, so an empty selection is
//! never mistaken for "all".

use makegood_collection::{
    failed::{MAX_IDS, Selection},
    launch::{LaunchBody, LaunchQuery},
    run::Executor,
};
use makegood_core::{Result, admin_action::Actor};
use makegood_runtime::Answer;
use serde::Deserialize;

use super::view::View;
use crate::{
    App,
    caller::{May, op},
    console::{Done, FormData, Query, Section, Visit, language::say, parts::runs},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counted {
    last_id: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pasted {
    job_name: String,
    keys: String,
    #[serde(default)]
    force: bool,
}

/// Starts a run that fetches the chosen failed records again.
///
/// If `view.undo` is set, an operator had given up on these records and is undoing that. In that
/// case, this first turns automatic retries back on for their keys. The failed records themselves
/// stay resolved, and a key that fails again gets a new failed record.
pub async fn recollect(
    v: Visit,
    May { app, actor, .. }: May<op::StartRun>,
    Query(view): Query<View>,
    form: FormData,
) -> Answer<Done> {
    let request_key = form.request_key(&v.here());
    // If this form was already sent, open the run that it started. Check this before calling
    // `chosen`, which would refuse the form if that run has since resolved some of the rows.
    if let Some(launched) = app.collection.launched_with(request_key.as_deref()).await? {
        return Ok(runs::open(&v, Section::Recollections, launched));
    }
    let ids = chosen(&app, &actor, &form, &view).await?;
    if view.undo {
        for selection in selections(&ids, &form) {
            app.collection.reset_retry(&actor, &selection).await?;
        }
    }
    let query = LaunchQuery { source_step_execution_id: view.step_execution_id, ..retry(&form) };
    let body = LaunchBody {
        ids: Some(ids),
        is_counted: is_all(&form),
        request_key,
        ..LaunchBody::default()
    };
    launch(&v, &app, &actor, &view.job_name, &query, &body).await
}

pub async fn recollect_keys(
    v: Visit,
    May { app, actor, .. }: May<op::StartRun>,
    form: FormData,
) -> Answer<Done> {
    let pasted: Pasted = form.read()?;
    let body = LaunchBody {
        record_keys: Some(vec![pasted.keys]),
        force: pasted.force,
        request_key: form.request_key(&v.here()),
        ..LaunchBody::default()
    };
    launch(&v, &app, &actor, &pasted.job_name, &retry(&form), &body).await
}

pub async fn resolve(
    v: Visit,
    May { app, actor, .. }: May<op::ResolveRecords>,
    Query(view): Query<View>,
    form: FormData,
) -> Answer<Done> {
    let mut n = 0;
    for selection in selections(&chosen(&app, &actor, &form, &view).await?, &form) {
        n += app.collection.resolve(&actor, &selection).await?.changed;
    }
    Ok(Done::here(say!(v, "Records resolved: {n}.", "{n}건을 해결 처리했습니다.")))
}

pub async fn reset(
    v: Visit,
    May { app, actor, .. }: May<op::ResetRetries>,
    Query(view): Query<View>,
    form: FormData,
) -> Answer<Done> {
    let mut n = 0;
    for selection in selections(&chosen(&app, &actor, &form, &view).await?, &form) {
        n += app.collection.reset_retry(&actor, &selection).await?.changed;
    }
    Ok(Done::here(say!(v, "Counts reset: {n}.", "{n}건의 재시도 횟수를 초기화했습니다.")))
}

fn retry(form: &FormData) -> LaunchQuery {
    let reason = form.get("reason").map(String::from);
    LaunchQuery { reason, ..LaunchQuery::recollect(Executor::ManualRetry) }
}

async fn launch(
    v: &Visit,
    app: &App,
    actor: &Actor,
    job: &str,
    query: &LaunchQuery,
    body: &LaunchBody,
) -> Answer<Done> {
    let job = runs::chosen_job(&app.collection, job);
    Ok(runs::open(
        v,
        Section::Recollections,
        app.collection.launch(actor, &job, query, body).await?,
    ))
}

fn is_all(form: &FormData) -> bool {
    form.get("rows") == Some("all")
}

/// Returns the ids of the failed records to act on. These are the ticked rows or, if the user chose
/// "all", the rows that the dialog counted. Rows added after the dialog opened are left out.
async fn chosen(app: &App, actor: &Actor, form: &FormData, view: &View) -> Result<Vec<i64>> {
    if !is_all(form) {
        return form.ids("rows");
    }
    let Counted { last_id } = form.read()?;
    let ids = app.collection.failure_ids(&view.for_action(&app.collection), last_id).await?;
    actor.check_shown(&ids)?;
    Ok(ids)
}

fn selections(ids: &[i64], form: &FormData) -> Vec<Selection> {
    let selection = |ids: &[i64]| Selection {
        ids: Some(ids.to_vec()),
        reason: form.get("reason").map(String::from),
        ..Selection::default()
    };
    ids.chunks(MAX_IDS).map(selection).collect()
}
