//! The page that lists the unpaid charges of all members.

use axum::extract::State;
use makegood_money::{
    Gateway,
    support::unpaid::{self, UnpaidCharge, UnpaidFilter},
};
use makegood_runtime::Answer;
use maud::{Markup, html};

use super::{CURSOR, ListPage, PAGE_ROWS, members::corrections::check_button};
use crate::{
    Shared,
    console::{
        Section, Visit,
        view::{Table, money, or_dash, panel},
    },
};

pub const PATH: &str = "/console/payments/unpaid";

pub fn tabs(v: &Visit) -> Markup {
    v.page_tabs(&[
        (Section::Payments.path().into(), v.t("Waiting for you", "확인 필요")),
        (PATH.into(), title(v)),
    ])
}

pub async fn show(v: Visit, State(app): Shared) -> Answer<ListPage> {
    let page = async {
        unpaid::list(&app.db, app.zone, &v.query::<UnpaidFilter>()?, &v.paging(CURSOR, PAGE_ROWS))
            .await
    }
    .await;
    let (status, rows) = v.or_problem(page.map(|page| {
        let nothing = v.t("Every charge has been paid.", "미결제 충전이 없습니다.");
        v.paged(CURSOR, &page, table(&v, &page.items), v.nothing(nothing))
    }));
    let body = html! {
        (tabs(&v))
        (v.filters(html! {
            (v.day_filters(v.t("Started", "시작일")))
            (v.choice("gateway", Gateway::ALL))
        }))
        (panel(CURSOR, title(&v), html! {}, rows))
    };
    Ok((status, v.page(Section::Payments.screen(), body)))
}

fn title(v: &Visit) -> &'static str {
    v.t("Unpaid charges", "미결제 충전")
}

fn table(v: &Visit, charges: &[UnpaidCharge]) -> Markup {
    Table::of(charges)
        .column(v.t("Started", "시작 시각"), |it| v.time(it.charge.created_at))
        .column(v.t("Member", "회원"), |it| v.member(&it.charge.member_id))
        .prose(v.t("Product", "상품"), |UnpaidCharge { charge, .. }| {
            html! { (charge.product_id) " · " (v.name(charge.gateway)) small { code { (charge.charge_id) } } }
        })
        .figures(v.t("Amount", "금액"), |it| money(&it.charge.price))
        .column(v.t("Failed", "실패 시각"), |it| or_dash(it.failed_at.map(|at| v.time(at))))
        .column(v.t("Not credited", "미충전 사유"), |it| or_dash(it.unapplied_cause.map(|cause| v.badge(cause))))
        .controls("buttons", html! {}, |it| check_button(v, &it.charge))
        .finish()
}
