//! The wallet panels of a member's page: balances, holds, gifts, lots and ledger.

use makegood_core::Result;
use makegood_money::{
    MemberId, member,
    reports::payee_rows,
    wallet::{
        LotOrigin, hold, ledger,
        view::{self, Holdings},
    },
};
use maud::{Markup, html};

use super::{ROWS, grants, none_yet};
use crate::{
    App,
    console::{
        Visit,
        language::say,
        parts::gifts,
        view::{Table, Tone, card, fact, money, number, or_dash, panel, signed},
    },
};

pub fn summary(v: &Visit, Holdings { member, expiring, .. }: &Holdings, more: Markup) -> Markup {
    let debt = member.debt_cans;
    html! {
        div.cards {
            (card(v.t("Paid cans", "유료 캔"), number(member.paid_cans), Tone::Plain, None))
            (card(v.t("Bonus cans", "보너스 캔"), number(member.bonus_cans), Tone::Plain, None))
            @if member.held_cans > 0 {
                (card(v.t("Held cans", "예약된 캔"), number(member.held_cans), Tone::Plain, None))
            }
            (card(v.t("Debt", "미회수 캔"), number(debt), Tone::Red.unless_zero(debt), None))
        }
        dl.facts {
            (fact(v.t("First seen", "최초 이용"), v.time(member.created_at)))
            (fact(v.t("Account token", "계정 토큰"), v.copyable(&member.account_token)))
            (more)
            @if !expiring.is_empty() {
                (fact(v.t("Bonus cans that expire", "소멸 예정 보너스 캔"), html! { ul {
                    @for next in expiring { li { strong { (number(next.cans)) } " · " (v.time(next.expires_at)) } }
                } }))
            }
        }
    }
}

/// The panel of a member's open holds. Renders nothing if there are no open holds.
pub async fn holds(v: &Visit, app: &App, id: &MemberId) -> Result<Markup> {
    let page = hold::list(&app.db, id, &v.paging("holds", ROWS)).await?;
    let rows = Table::of(&page.items)
        .column(v.t("Time", "시각"), |hold| v.exact_time(hold.created_at))
        .figures(v.t("Cans", "캔"), |hold| html! { strong { (number(hold.cans)) } })
        .prose(v.t("For", "사유"), |hold| or_dash(hold.reason.as_ref()))
        .prose(v.t("Payee", "수취인"), |hold| {
            or_dash(hold.payee_id.as_ref().map(|it| it.as_str()))
        })
        .column(v.t("Comes back unless captured by", "확정 기한"), |hold| {
            v.exact_time(hold.until)
        });
    let body = v.paged("holds", &page, rows.finish(), none_yet(v));
    Ok(
        html! { @if !page.items.is_empty() { (panel("holds", v.t("Holds", "사용 예약"), html! {}, body)) } },
    )
}

pub async fn gifts(v: &Visit, app: &App, id: &MemberId) -> Result<Markup> {
    let page = payee_rows::of_member(&app.db, app.zone, id, &v.paging("gifts", ROWS)).await?;
    let body = v.paged("gifts", &page, gifts::table(v, &page.items), none_yet(v));
    Ok(
        html! { @if !page.items.is_empty() { (panel("gifts", v.t("Gifts", "선물 내역"), html! {}, body)) } },
    )
}

pub async fn lots(v: &Visit, app: &App, id: &MemberId) -> Result<Markup> {
    let lots = view::lots(&app.db, id, &v.paging("lots", ROWS)).await?;
    // A merge moves all of a member's cans to another member. Grants can then be taken back only on
    // that other member's page.
    let is_merged = member::get(&app.db, id).await?.merged_into.is_some();
    let rows = Table::of(&lots.page.items)
        .column(v.t("From", "출처"), |lot| v.badge(lot.origin))
        .prose(v.t("Kind", "종류"), |lot| {
            html! { (v.name(lot.account)) @if let Some(id) = &lot.charge_id { small { code { (id) } } } }
        })
        .figures(v.t("Left", "남은 캔"), |lot| {
            let [expired, forfeited, debt] = [lot.expired, lot.forfeited, lot.debt].map(number);
            html! {
                strong { (number(lot.remaining)) } " / " (number(lot.cans))
                @if lot.expired > 0 { small { (say!(v, "{expired} expired", "{expired}캔 소멸")) } }
                @if lot.forfeited > 0 { small { (say!(v, "{forfeited} forfeited", "{forfeited}캔 탈퇴 소멸")) } }
                @if lot.origin == LotOrigin::Grant && lot.refunded > 0 { small { (v.t("taken back", "회수됨")) } }
                @if lot.debt > 0 { small.error { (say!(v, "{debt} in debt", "{debt}캔 미회수")) } }
            }
        })
        .figures(v.t("Worth", "남은 가치"), |lot| or_dash(lot.value.as_ref().map(money)))
        .column(v.t("Expires", "소멸 시각"), |lot| or_dash(lot.expires_at.map(|at| v.time(at))))
        .controls("buttons", html! {}, |lot| html! { @if !is_merged { (grants::take_back_button(v, lot)) } });
    let body = html! {
        @if lots.awaits_adoption {
            div.callout.amber { (v.t(
                "These lots are behind the ledger. The next change or sweep brings them up to date.",
                "캔 묶음이 아직 원장을 따라잡지 못했습니다. 다음 변동이나 정리 작업 때 갱신됩니다.",
            )) }
        }
        (v.paged("lots", &lots.page, rows.finish(), none_yet(v)))
    };
    Ok(panel("lots", v.t("Lots", "캔 묶음"), html! {}, body))
}

pub async fn ledger(v: &Visit, app: &App, id: &MemberId) -> Result<Markup> {
    let entries = ledger::list(&app.db, id, &v.paging("ledger", ROWS)).await?;
    let rows = Table::of(&entries.items)
        .column(v.t("Time", "시각"), |entry| v.exact_time(entry.created_at))
        .column(v.t("Kind", "유형"), |entry| v.badge(entry.kind))
        .figures(v.t("Cans", "변동"), |entry| html! { strong { (signed(entry.cans)) } })
        .prose(v.t("For", "사유"), |entry| match (&entry.reason, &entry.charge_id) {
            (None, Some(charge)) => html! { code { (charge) } },
            (reason, _) => or_dash(reason.as_ref()),
        })
        .figures(v.t("Paid after", "유료 잔액"), |entry| number(entry.paid_after))
        .figures(v.t("Bonus after", "보너스 잔액"), |entry| number(entry.bonus_after))
        .figures(v.t("Debt after", "미회수"), |entry| number(entry.debt_after));
    let body = v.paged("ledger", &entries, rows.finish(), none_yet(v));
    Ok(panel("ledger", v.t("Ledger", "원장"), html! {}, body))
}
