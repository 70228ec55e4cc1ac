//! Routes that list, retry, cancel and pay bonus jobs. Their paths call a bonus job an "event job".

use chrono::NaiveDate;
use makegood_core::page::{Page, Paging};
use makegood_money::{
    BonusJobStatus, MemberId,
    bonus::{
        figures::{self, FigureDays, Figures},
        list::{self, BonusJob, BonusJobDetail, BonusJobFilter},
        operator::{self, BulkRetry},
        worker::{self, Drained},
    },
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    Routes, WithReason, api_routes,
    caller::{May, MemberViewer, ReportViewer, op},
    reply_deadline,
};

pub fn routes() -> Routes {
    api_routes! {
        list_jobs, get_job, retry_job, make_job_due, retry_matching_jobs, give_up_job, drain_jobs,
        get_figures,
    }
}

/// Selects the bonus jobs to retry. An unknown field is refused, because ignoring a misspelled
/// filter would retry too many jobs.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct JobSelection {
    /// If true, only counts the matching jobs, without retrying them.
    #[serde(default)]
    preview: bool,
    status: Option<BonusJobStatus>,
    member_id: Option<MemberId>,
    #[serde(rename = "eventId")]
    promotion_id: Option<i64>,
    from: Option<NaiveDate>,
    to: Option<NaiveDate>,
    error: Option<String>,
}

/// Unpaid bonus jobs, newest first
///
/// By default, this lists the jobs that are waiting for a retry (`PENDING`) or for an operator
/// (`FAILED`). Set `status` to list only `PENDING`, `FAILED` or `CANCELLED` jobs.
#[utoipa::path(get, path = "/admin/charge/event-jobs", tag = "jobs", params(BonusJobFilter, Paging),
    responses((status = OK, body = Page<BonusJob>)))]
async fn list_jobs(
    MemberViewer(app): MemberViewer,
    Query(filter): Query<BonusJobFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<BonusJob>>> {
    Ok(Json(list::waiting(&app.db, app.zone, &filter, &paging).await?))
}

/// One bonus job, with its failed tries
#[utoipa::path(get, path = "/admin/charge/event-jobs/{id}", tag = "jobs", params(("id" = i64, Path)),
    responses((status = OK, body = BonusJobDetail)))]
async fn get_job(
    MemberViewer(app): MemberViewer,
    Path(id): Path<i64>,
) -> Answer<Json<BonusJobDetail>> {
    Ok(Json(list::get(&app.db, id).await?))
}

/// Retry a `FAILED` bonus job, by making it due now
#[utoipa::path(post, path = "/admin/charge/event-jobs/{id}/retry", tag = "jobs",
    params(("id" = i64, Path)), responses((status = OK, body = BonusJob)))]
async fn retry_job(
    May { app, actor, .. }: May<op::RetryJob>,
    Path(id): Path<i64>,
) -> Answer<Json<BonusJob>> {
    Ok(Json(operator::retry(&app.db, &actor, id).await?))
}

/// Make a `PENDING` bonus job due now, without waiting for its next retry
#[utoipa::path(post, path = "/admin/charge/event-jobs/{id}/make-due", tag = "jobs",
    params(("id" = i64, Path)), responses((status = OK, body = BonusJob)))]
async fn make_job_due(
    May { app, actor, .. }: May<op::MakeJobDue>,
    Path(id): Path<i64>,
) -> Answer<Json<BonusJob>> {
    Ok(Json(operator::make_due(&app.db, &actor, id).await?))
}

/// Retry the `FAILED` bonus jobs that match a filter, or only count them
#[utoipa::path(post, path = "/admin/charge/event-jobs/retry", tag = "jobs",
    request_body = JobSelection, responses((status = OK, body = BulkRetry)))]
async fn retry_matching_jobs(
    May { app, actor, .. }: May<op::RetryJobs>,
    Json(selection): Json<JobSelection>,
) -> Answer<Json<BulkRetry>> {
    let JobSelection { preview, status, member_id, promotion_id, from, to, error } = selection;
    let filter = BonusJobFilter { status, member_id, promotion_id, from, to, error };
    Ok(Json(match preview {
        true => operator::preview(&app.db, app.zone, &filter).await?,
        false => operator::retry_matching(&app.db, &actor, app.zone, &filter).await?,
    }))
}

/// Cancel a `FAILED` bonus job permanently
#[utoipa::path(post, path = "/admin/charge/event-jobs/{id}/give-up", tag = "jobs",
    params(("id" = i64, Path)), request_body = WithReason, responses((status = OK, body = BonusJob)))]
async fn give_up_job(
    May { app, actor, .. }: May<op::GiveUpJob>,
    Path(id): Path<i64>,
    Json(body): Json<WithReason>,
) -> Answer<Json<BonusJob>> {
    Ok(Json(operator::give_up(&app.db, &actor, id, &body.reason).await?))
}

/// Pay due bonus jobs now, for up to 15 seconds, even if no promotion is active
#[utoipa::path(post, path = "/admin/charge/event-jobs/drain", tag = "jobs",
    responses((status = OK, body = Drained)))]
async fn drain_jobs(May { app, actor, .. }: May<op::DrainJobs>) -> Answer<Json<Drained>> {
    Ok(Json(worker::drain(&app.db, &actor, reply_deadline()).await?))
}

/// Health figures for bonus jobs, such as the percentage paid and the number that failed
#[utoipa::path(get, path = "/admin/charge/event-jobs/figures", tag = "jobs", params(FigureDays),
    responses((status = OK, body = Figures)))]
async fn get_figures(
    ReportViewer(app): ReportViewer,
    Query(days): Query<FigureDays>,
) -> Answer<Json<Figures>> {
    Ok(Json(figures::measure(&app.db, app.zone, &days).await?))
}
