//! Recollecting, resolving and resetting. A form always says whether it means the chosen rows or
//! all of them, so an empty choice is never taken for "all".

use makegood_collection::{
    Collection,
    failed::{FailureFilter, Selection},
    launch::{LaunchBody, LaunchQuery},
    run::Executor,
};
use makegood_core::{Result, admin_action::Actor, page::Paging, time::DateTime};
use makegood_runtime::Answer;
use serde::Deserialize;

use super::view::View;
use crate::{
    App,
    caller::{May, op},
    console::{Done, Form, FormData, Query, Section, Visit, language::say, parts::runs},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counted {
    failed_by: DateTime,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pasted {
    job_name: String,
    keys: String,
    #[serde(default)]
    force: bool,
    reason: Option<String>,
}

pub async fn recollect(
    v: Visit,
    May { app, actor, .. }: May<op::StartRun>,
    Query(view): Query<View>,
    form: FormData,
) -> Answer<Done> {
    let Selection {
        ids,
        job_name,
        cause,
        failed_from,
        failed_to,
        over_limit,
        failed_by,
        reason,
        ..
    } = chosen(&form, &view, &app.collection).await?;
    let query = LaunchQuery { source_step_execution_id: view.step_execution_id, ..retry(reason) };
    let body = LaunchBody {
        ids,
        all_open: job_name.is_some(),
        cause,
        failed_from,
        failed_to,
        over_limit,
        failed_by,
        ..LaunchBody::default()
    };
    launch(&v, &app, &actor, &view.job_name, &query, &body).await
}

pub async fn recollect_keys(
    v: Visit,
    May { app, actor, .. }: May<op::StartRun>,
    Form(pasted): Form<Pasted>,
) -> Answer<Done> {
    let body = LaunchBody {
        record_keys: Some(vec![pasted.keys]),
        force: pasted.force,
        ..LaunchBody::default()
    };
    launch(&v, &app, &actor, &pasted.job_name, &retry(pasted.reason), &body).await
}

pub async fn resolve(
    v: Visit,
    May { app, actor, .. }: May<op::ResolveRecords>,
    Query(view): Query<View>,
    form: FormData,
) -> Answer<Done> {
    let selection = chosen(&form, &view, &app.collection).await?;
    let n = app.collection.resolve(&actor, &selection).await?.changed;
    Ok(Done::here(say!(v, "Records resolved: {n}.", "{n}건을 해결 처리했습니다.")))
}

pub async fn reset(
    v: Visit,
    May { app, actor, .. }: May<op::ResetRetries>,
    Query(view): Query<View>,
    form: FormData,
) -> Answer<Done> {
    let selection = chosen(&form, &view, &app.collection).await?;
    let n = app.collection.reset_retry(&actor, &selection).await?.changed;
    Ok(Done::here(say!(v, "Counts reset: {n}.", "{n}건의 재시도 횟수를 초기화했습니다.")))
}

fn retry(reason: Option<String>) -> LaunchQuery {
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

async fn chosen(form: &FormData, view: &View, collection: &Collection) -> Result<Selection> {
    let reason = form.get("reason").map(String::from);
    if form.get("rows") != Some("all") {
        return Ok(Selection { ids: Some(form.ids("rows")?), reason, ..Selection::default() });
    }
    let filter = view.open(collection);
    let (mut ids, mut job_name, mut step_execution_id) = (None, None, None);
    if filter.record_key.is_some() {
        // A key has one open row.
        let rows = collection.failed_records(&filter, &Paging::first(1)).await?.items;
        ids = Some(Vec::from_iter(rows.iter().map(|record| record.id)));
    } else if filter.step_execution_id.is_some() {
        step_execution_id = filter.step_execution_id;
    } else {
        job_name = filter.job_name;
    }
    let FailureFilter { cause, failed_from, failed_to, over_limit, .. } = filter;
    let failed_by = Some(form.read::<Counted>()?.failed_by);
    Ok(Selection {
        ids,
        step_execution_id,
        job_name,
        cause,
        failed_from,
        failed_to,
        over_limit,
        reason,
        failed_by,
    })
}
