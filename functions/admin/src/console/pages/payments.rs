//! Payments that could not be applied, and refunds that a provider has not confirmed.

use axum::extract::State;
use makegood_core::{Result, errors::changed_since_shown};
use makegood_money::{
    Gateway,
    refund_request::{self, RefundStatus, list::RefundFilter},
    top_up::Review,
    unapplied::{
        self, Cause, Evidence, UnappliedStatus,
        list::{self, Unapplied, UnappliedFilter},
    },
};
use makegood_providers::payment::Share;
use makegood_runtime::{Answer, extract::Path};
use maud::{Markup, html};
use serde::Serialize;

use super::{CURSOR, ListPage, PAGE_ROWS, unpaid};
use crate::{
    App, Shared, WithReason,
    caller::{May, op},
    console::{
        Done, Form, Fragment, Routes, Section, Visit,
        language::say,
        parts::{
            refunds,
            unapplied::{advice, closing, particulars, table},
        },
        view::{Tone, blocked, callout, fact, money, number, or_dash, panel, shown},
    },
    endpoint::{get, post},
    support::right_to_apply,
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/console/payments", get(show))
        .route(unpaid::PATH, get(unpaid::show))
        .route("/console/payments/{id}/preview", post(preview))
        .route("/console/payments/{id}/apply", post(apply))
        .route("/console/payments/{id}/dismiss", post(dismiss))
}

async fn show(v: Visit, State(app): Shared) -> Answer<ListPage> {
    let rows = async {
        let filter: UnappliedFilter = v.query()?;
        let page = list::list(&app.db, &filter, &v.paging(CURSOR, PAGE_ROWS)).await?;
        let nothing = v.t("No payment is waiting for you.", "확인이 필요한 결제가 없습니다.");
        let rows = table(&v, &app, &page.items).await?;
        Ok(v.paged(CURSOR, &page, rows, v.nothing(nothing)))
    };
    let (status, rows) = v.or_problem(rows.await);
    let mut statuses = vec![("", v.name(UnappliedStatus::Open))];
    let closed = [UnappliedStatus::Applied, UnappliedStatus::Dismissed];
    statuses.extend(closed.map(|status| (status.as_str(), v.name(status))));
    let body = html! {
        (unpaid::tabs(&v))
        (v.filters(html! {
            (v.select("status", &statuses))
            (v.choice("gateway", Gateway::ALL))
            (v.choice("cause", Cause::ALL))
        }))
        (panel(CURSOR, v.t("Payments and refunds", "결제 및 환불"), html! {}, rows))
        (owed_refunds(&v, &app).await?)

    };
    Ok((status, v.page(Section::Payments.screen(), body)))
}

/// The values that the Apply dialog shows for an unapplied payment, and that can change while the
/// dialog is open. `apply` computes them again, and refuses the action if they have changed. When
/// the review item is a refund, `apply` skips this check, because the transaction that applies the
/// refund makes its own.
#[derive(Serialize)]
struct Stake<'a> {
    status: UnappliedStatus,
    cause: Cause,
    dismissed_by: Option<&'a str>,
    cans: Option<i64>,
    refunded_cans: i64,
}

impl<'a> Stake<'a> {
    async fn of(app: &App, item: &'a Unapplied, review: &Review) -> Result<Self> {
        let cans = app.top_ups.cans_at_stake(item, review.product_id.as_ref()).await?;
        let stored = app.top_ups.refunded_share(item).await?;
        let paid = particulars(item).1.filter(|_| item.gateway.capabilities().is_reported);
        let typed = review.refunded_total.zip(paid);
        let typed = typed.and_then(|(total, paid)| Share::of_amounts(total, paid.amount));
        let refunded_cans = stored.max(typed.unwrap_or(Share::NONE)).of(cans.unwrap_or(0));
        let (status, cause) = (item.status, item.cause);
        Ok(Self { status, cause, dismissed_by: item.dismissed_by(), cans, refunded_cans })
    }
}

/// Shows the member, the cans and the risk before an operator applies a payment.
async fn preview(
    v: Visit,
    May { app, caller, .. }: May<op::ApplyPayment>,
    Path(id): Path<i64>,
    Form(review): Form<Review>,
) -> Answer<Fragment> {
    let item = list::get(&app.db, id).await?;
    if item.status == UnappliedStatus::Applied {
        return Ok(Fragment(html! {
            (blocked(closing(&v, &item)))
            dl.facts { (fact(v.t("Member", "회원"), or_dash(item.member_id.as_ref().map(|id| id.as_str())))) }
        }));
    }
    let stake = Stake::of(&app, &item, &review).await?;
    let effect = app.top_ups.preview_unconfirmed_refund(&caller.actor, &item, &review).await?;
    let (reference, price) = particulars(&item);
    let cans = match item.cause {
        Cause::UnconfirmedRefund | Cause::RefundDiffers | Cause::NoLongerPaid => fact(
            v.t("Cans of the whole top-up", "해당 충전의 전체 캔"),
            or_dash(stake.cans.map(number)),
        ),
        _ => fact(
            v.t("Cans to credit, before any bonus", "충전할 캔 (보너스 별도)"),
            html! {
                (or_dash(stake.cans.map(|cans| number(cans - stake.refunded_cans))))
                (refunds::share(&v, stake.refunded_cans, stake.cans.unwrap_or(0)))
            },
        ),
    };
    let body = html! {
        dl.facts {
            (fact(v.t("Member", "회원"), or_dash(review.member_id.as_ref().or(item.member_id.as_ref()).map(|id| id.as_str()))))
            (fact(v.name(item.gateway), html! { code.clipped { (reference.provider_id) } }))
            (fact(v.t("Amount", "금액"), or_dash(price.map(money))))
            (cans)
        }
        @if let Some(effect) = effect { (refunds::effect_facts(&v, effect, "")) }
        (callout(Tone::Amber, v.name(item.cause), advice(&v, &item)))
        @if let Some(by) = item.dismissed_by() {
            (callout(Tone::Red, &say!(v, "{by} dismissed it", "{by} 님이 제외한 결제입니다"), v.t(
                "If they made up for it by hand, applying gives the cans twice.",
                "이미 수동으로 보상했다면 반영 시 이중 지급됩니다.",
            )))
        }
        @if !caller.may(right_to_apply(&item)) {
            (blocked(v.t("Only an operator can apply it.", "운영자만 반영할 수 있습니다.")))
        }
    };
    Ok(Fragment(match effect {
        Some(effect) => shown(&(item.dismissed_by(), effect), body),
        None => shown(&stake, body),
    }))
}

async fn apply(
    v: Visit,
    May { app, caller, .. }: May<op::ApplyPayment>,
    Path(id): Path<i64>,
    Form(review): Form<Review>,
) -> Answer<Done> {
    let item = list::get(&app.db, id).await?;
    let status = if item.status == UnappliedStatus::Applied {
        if !app.top_ups.is_repeat(&caller.actor, &item, &review).await? {
            return Err(changed_since_shown().into());
        }
        item.status
    } else {
        if matches!(&*item.evidence, Evidence::Payment(_)) {
            caller.actor.check_shown(&Stake::of(&app, &item, &review).await?)?;
        }
        app.apply(caller, item, &review).await?.status
    };
    let status = v.name(status);
    Ok(Done::here(say!(v, "Payment #{id}: {status}.", "결제 #{id}: {status}")))
}

async fn dismiss(
    v: Visit,
    May { app, actor, .. }: May<op::DismissPayment>,
    Path(id): Path<i64>,
    Form(form): Form<WithReason>,
) -> Answer<Done> {
    let status = v.name(unapplied::dismiss(&app.db, &actor, id, &form.reason).await?.status);
    Ok(Done::here(say!(v, "Payment #{id}: {status}.", "결제 #{id}: {status}")))
}

async fn owed_refunds(v: &Visit, app: &App) -> Result<Markup> {
    const CURSOR: &str = "refunds";
    let pending = RefundFilter { status: Some(RefundStatus::Pending), ..RefundFilter::default() };
    let page = refund_request::list::list(&app.db, &pending, &v.paging(CURSOR, 20)).await?;
    let rows = v.paged(CURSOR, &page, refunds::table(v, &page.items), "");
    let title = v.t("Refunds that the provider has not confirmed", "결제사가 확인하지 않은 환불");
    Ok(html! { @if !page.items.is_empty() { (panel(CURSOR, title, html! {}, rows)) } })
}
