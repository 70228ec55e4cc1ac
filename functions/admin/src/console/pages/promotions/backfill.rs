//! The dialog for a backfill, which pays a promotion's bonus to earlier top-ups that missed it. The
//! dialog previews the cost. When the user confirms, the cost is counted again, and the bonuses are
//! paid over several requests. The total paid never exceeds the preview, unless the preview ran out
//! of time before it had counted every top-up.

use makegood_core::time::DateTime;
use makegood_money::{
    bonus::backfill::{self, Backfill, Confirmed},
    promotion::{self, Promotion},
};
use makegood_runtime::{Answer, extract::Path};
use maud::{Markup, Render, html};
use serde::Deserialize;

use super::status::{address, rate};
use crate::{
    caller::{May, Operation, op},
    console::{
        self, Done, FormData, Fragment, Query, Visit,
        language::say,
        view::{Tone, blocked, callout, drawn, fact, hidden, number},
    },
    errors, reply_deadline,
};

/// The backfill's progress so far. Each request passes it to the next in the URL.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Progress {
    resume: Option<DateTime>,
    paid: i64,
    failed: i64,
    spent: i64,
}

pub fn button(v: &Visit, promotion: &Promotion) -> Markup {
    let path = format!("{}/backfill", address(promotion.id));
    let since =
        v.t("Top-ups since (blank for its start)", "이 시각 이후의 충전 (비우면 시작 시각)");
    let body = html! { (v.field("since").labelled(since)) (drawn(&format!("{path}/preview"))) };
    let question = v.t("Pay the missed bonuses?", "누락된 보너스를 지급할까요?");
    v.action(Operation::Backfill, v.t("Backfill", "소급 지급"), path)
        .asking(question, body)
        .render()
}

pub async fn preview(
    v: Visit,
    May { app, .. }: May<op::Backfill>,
    Path(id): Path<i64>,
    form: FormData,
) -> Answer<Fragment> {
    let since = v.typed_time(&form, "since", None)?;
    let found = backfill::preview(&app.db, id, since, reply_deadline()).await?;
    let figure = |count| format!("{}{}", number(count), if found.more { "+" } else { "" });
    Ok(Fragment(html! {
        (hidden("charges", found.charges)) (hidden("cans", found.cans))
        dl.facts {
            (fact(v.t("Top-ups to pay", "지급할 충전"), html! { strong { (figure(found.charges)) } }))
            (fact(v.t("Cans", "캔"), html! { strong { (figure(found.cans)) } }))
            @for total in &found.rates {
                @let rate = rate(&v, total.rate);
                (fact(&say!(v, "Top-ups at {rate}", "{rate} 적용 충전"), figure(total.charges)))
            }
            (fact(v.t("Members", "회원"), figure(found.members)))
            (fact(v.t("Left out by the caps", "한도로 제외"), figure(found.over_cap)))
            (fact(v.t("Keep a smaller bonus", "더 작은 보너스를 받아 제외"), figure(found.smaller_bonuses.unwrap_or(0))))
        }
        @if found.more {
            (hidden("isPartial", "true"))
            (callout(Tone::Amber, v.t("Time ran out before all were counted", "시간 안에 모두 세지 못했습니다"), v.t(
                "Confirming pays every missed bonus, within the caps, and so more than this.",
                "확인하면 한도 안에서 누락분을 모두 지급하므로, 실제 지급량은 이보다 많습니다.",
            )))
        }
        @if !promotion::get(&app.db, id).await?.active {
            (blocked(v.t("This is what it would cost. Switch it on to pay.", "예상 비용입니다. 지급하려면 프로모션을 켜세요.")))
        } @else if found.charges == 0 && !found.more {
            (blocked(v.t("No top-up has missed this bonus.", "보너스가 누락된 충전이 없습니다.")))
        }
    }))
}

pub async fn begin(
    v: Visit,
    May { app, .. }: May<op::Backfill>,
    Path(id): Path<i64>,
    form: FormData,
) -> Answer<Done> {
    let (Confirmed { charges, cans }, since) = (form.read()?, v.typed_time(&form, "since", None)?);
    if form.get("isPartial").is_none() {
        let now = backfill::preview(&app.db, id, since, reply_deadline()).await?;
        if now.charges > charges || now.cans > cans {
            return Err(errors::count_changed().into());
        }
    }
    Ok(go_on(&v, id, &Progress::default(), charges))
}

pub async fn pay(
    v: Visit,
    May { app, actor, .. }: May<op::Backfill>,
    Path(id): Path<i64>,
    Query(before): Query<Progress>,
    form: FormData,
) -> Answer<Done> {
    let counted: Confirmed = form.read()?;
    let left = counted.less(before.paid.saturating_add(before.failed), before.spent);
    let left = form.get("isPartial").is_none().then_some(left);
    let since = before.resume.or(v.typed_time(&form, "since", None)?);
    let Backfill { charges, cans, failed, busy, next_from, has_grown, .. } =
        backfill::run(&app.db, &actor, id, since, left, reply_deadline()).await?;
    let progress = Progress {
        resume: next_from,
        paid: before.paid.saturating_add(charges - failed),
        failed: before.failed.saturating_add(failed),
        spent: before.spent.saturating_add(cans),
    };
    // Ask the dialog for another request only if this one made progress. Otherwise a wallet that
    // stays locked would make the dialog repeat the same request for ever.
    if next_from.is_some() && (charges > 0 || next_from != since) {
        return Ok(go_on(&v, id, &progress, counted.charges));
    }
    let (paid, failed) = (number(progress.paid), progress.failed);
    let mut notice = say!(v, "Bonuses paid: {paid}.", "보너스 {paid}건을 지급했습니다.");
    if failed > 0 {
        notice += &say!(
            v,
            " {failed} failed, and will be retried.",
            " 실패한 {failed}건은 자동 재시도됩니다."
        );
    }
    if has_grown {
        notice += v.t(
            " More became due than you confirmed. Those are not paid; backfill again to count them.",
            " 확인한 것보다 대상이 늘어 초과분은 지급하지 않았습니다. 소급 지급을 다시 열어 확인하세요.",
        );
    } else if next_from.is_some() {
        notice += &say!(
            v,
            " Some are left ({busy} busy); do it again.",
            " 남은 건(처리 중 {busy}건)이 있으니 다시 실행하세요."
        );
    }
    Ok(Done::here(notice))
}

fn go_on(v: &Visit, id: i64, progress: &Progress, counted: i64) -> Done {
    let Progress { resume, paid, failed, spent } = progress;
    let resume = resume.map(|time| time.to_rfc3339()).unwrap_or_default();
    let query = [
        ("resume", &*resume),
        ("paid", &paid.to_string()),
        ("failed", &failed.to_string()),
        ("spent", &spent.to_string()),
    ];
    let next = console::address(&format!("{}/backfill/pay", address(id)), &query);
    let (paid, counted) = (number(*paid), number(counted));
    Done::so_far(next, say!(v, "Paid {paid} of {counted}…", "{counted}건 중 {paid}건 지급…"))
}
