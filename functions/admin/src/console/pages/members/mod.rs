//! The member page. It finds a member by any id, and shows their wallet and history.

mod closing;
pub(super) mod corrections;
mod grant_batches;
mod grants;
mod limits;
mod merge;
mod refunds;
mod timeline;
mod wallet;

use axum::extract::State;
use makegood_core::Result;
use makegood_money::{
    Gateway, MemberId,
    support::{self, lookup},
    wallet::view,
};
use maud::{Markup, html};

use super::ListPage;
use crate::{
    App, Shared,
    console::{
        Routes, Section, Visit,
        parts::completion::{self, Known},
        view::{Screen, empty, panel},
    },
    endpoint::{get, post},
};

const ROWS: u32 = 20;

pub fn routes() -> Routes {
    Routes::new()
        .route(Section::Members.path(), get(show))
        .route(completion::PATH, post(corrections::complete))
        .route("/console/members/adjust", post(corrections::adjust))
        .route("/console/members/adjust/summary", post(corrections::summary))
        .route("/console/grants/{id}/reverse", post(grants::take_back))
        .route(closing::PATH, post(closing::close))
        .route(limits::BLOCK, post(limits::block))
        .route(limits::LIMIT, post(limits::limit))
        .route(merge::PATH, post(merge::merge))
        .route(merge::PREVIEW, post(merge::preview))
        .route("/console/charges/{id}/check", post(corrections::check))
        .route("/console/charges/{id}/refund", post(refunds::refund))
        .route("/console/charges/{id}/refund/quote", post(refunds::quote))
        .route("/console/charges/{id}/refunded", post(refunds::record))
        .route("/console/charges/{id}/refunded/preview", post(refunds::preview_record))
        .route("/console/refunds/{id}/resolve", post(refunds::resolve))
        .route(grant_batches::PATH, get(grant_batches::list).merge(post(grant_batches::create)))
        .route("/console/members/grant-batches/preview", post(grant_batches::preview))
        .route("/console/members/grant-batches/{id}", get(grant_batches::show))
        .route("/console/members/grant-batches/{id}/resume", post(grant_batches::resume))
        .route("/console/members/grant-batches/{id}/reverse", post(grant_batches::reverse))
}

async fn show(v: Visit, State(app): Shared) -> ListPage {
    let (status, found) = v.or_problem(match v.parameter("q") {
        "" => Ok(html! { div.panel { (empty(v.t(
            "Search to see a member's wallet and history.",
            "검색하면 회원의 지갑과 내역을 볼 수 있습니다.",
        ))) } }),
        text => search(&v, &app, text).await,
    });
    let body = html! { (v.filters(html! { div.wide { (v.filter("q")) } })) (found) };
    (status, v.page(Screen { tools: grant_batches::link(&v), ..Section::Members.screen() }, body))
}

async fn search(v: &Visit, app: &App, text: &str) -> Result<Markup> {
    let found = lookup::search(&app.db, text).await?;
    let entries = support::timeline::of_search(&app.db, text, &found).await?;
    let rows = timeline::table(v, app, &entries, true).await?;
    Ok(html! {
        @if !entries.is_empty() { (panel("matches", v.t("Payments with this id", "이 ID의 결제"), html! {}, rows)) }
        @match found.members.first() {
            Some(member) => (of_member(v, app, &member.member_id).await?),
            None if entries.is_empty() => (unknown(v, text)),
            None => {},
        }
    })
}

fn unknown(v: &Visit, text: &str) -> Markup {
    let gateway = text.to_uppercase().starts_with("GPA.").then_some(Gateway::Google);
    let known = Known { gateway, provider_id: Some(text), member_id: None };
    html! {
        div.panel { div.empty.stack {
            p { (v.t(
                "No member or payment has this id. If it is from a receipt, its provider may know it.",
                "일치하는 회원이나 결제가 없습니다. 영수증의 ID라면 결제사에 조회해 볼 수 있습니다.",
            )) }
            p { (v.t(
                "Google Play can be asked by the receipt's order number (GPA.…). An App Store receipt's order id cannot be looked up here, only a transaction id can, so search for the member instead. If the purchase is not among their payments, have them open the app, so that it can send the purchase again.",
                "Google Play는 영수증의 주문번호(GPA.…)로 조회할 수 있습니다. App Store는 거래 ID로만 조회되고 영수증의 주문 ID로는 조회할 수 없으니, 회원 ID로 검색하세요. 결제 내역에 없으면, 앱이 구매를 다시 전송하도록 회원에게 앱을 열어 달라고 안내하세요.",
            )) }
            div { (completion::button(v, v.t("Ask the provider", "결제사에 조회"), known)) }
        } }
    }
}

async fn of_member(v: &Visit, app: &App, id: &MemberId) -> Result<Markup> {
    let holdings = view::get(&app.db, id).await?;
    let entries = support::timeline::of_member(&app.db, id, &v.paging("charges", ROWS)).await?;
    let rows = timeline::table(v, app, &entries.items, false).await?;
    let known = Known { member_id: Some(id), ..Known::default() };
    let complete = completion::button(v, v.t("Complete a payment", "누락 결제 충전"), known);
    let limits = support::restrictions::get(&app.db, &app.top_ups.allowance, id).await?;
    let tools = html! {
        (corrections::adjust_button(v, id))
        (limits::limit_button(v, app, &limits).await?)
        (limits::block_button(v, &limits))
        (closing::button(v, &holdings.member, &limits, support::timeline::count_uncredited(&app.db, id).await?))
        (merge::button(v, &holdings.member))
    };
    // Hide the buttons if this member was merged into another. Changes must be made on the other
    // member's page.
    let tools = html! { @if holdings.member.merged_into.is_none() { (tools) } };
    let warning = limits::warning(v, app, &limits).await?;
    let summary = html! { (merge::notice(v, &holdings.member)) (warning) (wallet::summary(v, &holdings, limits::facts(v, &limits))) };
    Ok(html! {
        (panel("wallet", id.as_str(), tools, summary))
        (panel("charges", v.t("Payments", "결제 내역"), complete, v.paged("charges", &entries, rows, none_yet(v))))
        (wallet::holds(v, app, id).await?)
        (wallet::gifts(v, app, id).await?)
        (wallet::lots(v, app, id).await?)
        (wallet::ledger(v, app, id).await?)
    })
}

fn none_yet(v: &Visit) -> &'static str {
    v.t("None yet.", "내역이 없습니다.")
}
