//! The action log: who changed what, and when.

use axum::{extract::State, response::Response};
use makegood_collection::run::{Executor, RunStatus};
use makegood_core::{
    admin_action::{self, ActionFilter, AdminAction},
    operation,
    time::DateTime,
};
use makegood_money::{
    Account, BonusJobStatus, Gateway,
    promotion::PromotionKind,
    reports::{actions, table::Report},
    unapplied::Cause,
};
use makegood_runtime::Answer;
use maud::{Markup, html};
use rust_decimal::Decimal;
use serde_json::Value;

use super::{CURSOR, ListPage, PAGE_ROWS};
use crate::{
    Shared,
    console::{
        Query, Routes, Section, Visit,
        language::say,
        parts::{downloads, tasks},
        view::{Label, Table, long_text, panel},
    },
    endpoint::{get, post},
};

const DOWNLOAD: &str = "/console/actions/file";
/// How many rows of the action log each request of a download fetches. The number is small because
/// a row can be large: a bulk action may list 2,000 ids.
const ROWS_IN_A_PART: u32 = 200;

pub fn routes() -> Routes {
    Routes::new().route(Section::Actions.path(), get(list)).route(DOWNLOAD, post(download))
}

async fn list(v: Visit, State(app): Shared) -> ListPage {
    let page = async {
        admin_action::list(
            &app.db,
            app.zone,
            &v.query::<ActionFilter>()?,
            &v.paging(CURSOR, PAGE_ROWS),
        )
        .await
    }
    .await;
    let (status, rows) = v.or_problem(page.map(|page| {
        let nothing = v.t("Nobody has changed anything yet.", "아직 기록된 작업이 없습니다.");
        v.paged(CURSOR, &page, table(&v, &page.items), v.nothing(nothing))
    }));
    let mut kinds = vec![("", v.t("All", "전체"))];
    kinds.extend(operation::ALL.iter().map(|it| (it.name, v.t(it.english, it.korean))));
    let file = downloads::button(v.t("Download", "내려받기"), &v.at(DOWNLOAD, &[(CURSOR, "")]));
    let body = html! {
        (v.filters(html! {
            (v.select("action", &kinds)) (v.filter("actor")) (v.filter("memberId"))
            (v.day_filters(v.t("Done", "작업일")))
        }))
        (panel(CURSOR, v.t("Changes", "변경 내역"), file, rows))
    };
    (status, v.page(Section::Actions.screen(), body))
}

async fn download(
    v: Visit,
    State(app): Shared,
    Query(filter): Query<ActionFilter>,
) -> Answer<Response> {
    let part = downloads::part(&v, ROWS_IN_A_PART);
    let report = actions::report(&downloads::calendar(&app).await?, &filter, &part).await?;
    Ok(downloads::reply(&v, Report::Actions, report)?)
}

fn table(v: &Visit, actions: &[AdminAction]) -> Markup {
    Table::of(actions)
        .column(v.t("Time", "시각"), |done| v.exact_time(done.created_at))
        .column(
            v.t("Who", "담당자"),
            |done| html! { span.clipped.short title=(done.actor) { (done.actor) } },
        )
        .column(v.t("Action", "작업"), |done| {
            let known = operation::ALL.iter().find(|it| it.name == done.action);
            let target = target(v, done);
            html! {
                (known.map_or(&*done.action, |it| v.t(it.english, it.korean)))
                small.clipped.short title=(target) { (target) }
            }
        })
        .prose(v.t("Details", "내용"), |done| {
            html! {
                (long_text(&details(v, &done.detail)))
                @if let Some(error) = done.detail["lastError"].as_str() { small { (v.log_text(error)) } }
            }
        })
        .finish()
}

fn target(v: &Visit, AdminAction { action, target, .. }: &AdminAction) -> String {
    let kind = match action.split_once('.').unwrap_or_default() {
        _ if target.is_empty() => return String::new(),
        // `target` is a gateway's name followed by a payment id. Show only the id, because the name
        // can mislead: payments at the Hecto gateway are stored under Bootpay's name.
        ("payment", "apply") => return target.split_once([':', '#']).unwrap_or_default().1.into(),
        ("payment", _) => v.t("Payment #", "결제 #"),
        ("event", _) => v.t("Promotion #", "프로모션 #"),
        ("grant_batch", _) => v.t("Grant batch #", "일괄 지급 #"),
        ("job", _) => v.t("Bonus job #", "보너스 작업 #"),
        ("task", _) => v.t("Task #", "대기 작업 #"),
        ("run", _) => v.t("Run #", "실행 #"),
        ("failed_record", _) => v.t("First record #", "첫 레코드 #"),
        ("wallet", _) => v.t("Member ", "회원 "),
        ("charge" | "refund", _) => v.t("Top-up ", "충전 "),
        _ => "",
    };
    format!("{kind}{target}")
}

/// Formats the details that were logged with an action. If they include `before` values, each
/// changed field is shown as "old → new", and unchanged fields are left out.
fn details(v: &Visit, detail: &Value) -> String {
    let before = Some(&detail["before"]).filter(|before| before.is_object());
    let changed = detail["after"].as_object().into_iter().flatten();
    let others =
        detail.as_object().into_iter().flatten().filter(|(name, value)| match name.as_str() {
            "before" | "after" => !value.is_object(),
            name => name != "lastError",
        });
    let lines = changed.chain(others).filter_map(|(name, now)| {
        let text = |value: &Value| text(v, name, value);
        let is_task =
            name == "kind" && now.as_str().is_some_and(|it| it.parse::<PromotionKind>().is_err());
        let label = v.label(if is_task { "executor" } else { name });
        match before.and_then(|it| it.get(name)) {
            Some(was) => (was != now).then(|| format!("{label}: {} → {}", text(was), text(now))),
            None => (!now.is_null()).then(|| format!("{label}: {}", text(now))),
        }
    });
    Vec::from_iter(lines).join(" · ")
}

/// Formats the value of a logged field in the same way as the rest of the console.
fn text(v: &Visit, name: &str, value: &Value) -> String {
    if let (Some(part), Some(whole @ 1..)) = (value["part"].as_i64(), value["whole"].as_i64()) {
        let percent = Decimal::from(part) * Decimal::ONE_HUNDRED / Decimal::from(whole);
        return format!("{}%", percent.round_dp(2).normalize());
    }
    match value {
        Value::Null if name == "audienceId" => v.t("none", "없음").into(),
        Value::Null => "–".into(),
        Value::Bool(true) => v.t("yes", "예").into(),
        Value::Bool(false) => v.t("no", "아니요").into(),
        Value::Number(id) if name == "audienceId" => say!(v, "list #{id}", "명단 #{id}"),
        Value::Number(number) => number.to_string(),
        Value::String(text) => match text.parse::<DateTime>() {
            Ok(time) => time.with_timezone(&v.zone).format("%Y-%m-%d %H:%M:%S").to_string(),
            Err(_) => word(v, name, text).into(),
        },
        Value::Array(items) => Vec::from_iter(items.iter().map(|it| text(v, name, it))).join(", "),
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, it)| !it.is_null());
            let given = given.map(|(name, it)| format!("{} {}", v.label(name), text(v, name, it)));
            Vec::from_iter(given).join(", ")
        }
    }
}

/// Translates a stored enum value into its label. Free text, such as a reason, is unchanged.
fn word<'a>(v: &Visit, name: &str, text: &'a str) -> &'a str {
    fn label<W: Label + std::str::FromStr>(v: &Visit, text: &str) -> Option<&'static str> {
        text.parse().ok().map(|word: W| v.name(word))
    }
    let label = match (name, text) {
        ("outcome", "CREDITED") => Some(v.t("Credited", "충전함")),
        ("outcome", "KNOWN") => Some(v.t("Already credited", "이미 충전됨")),
        ("outcome", "REFUNDED") => {
            Some(v.t("Refunded, so nothing to credit", "환불되어 충전할 것 없음"))
        }
        ("outcome", _) => label::<Cause>(v, text),
        ("account", _) => label::<Account>(v, text),
        ("executor", _) => label::<Executor>(v, text),
        ("gateway" | "gateways", _) => label::<Gateway>(v, text),
        ("kind", _) => label::<PromotionKind>(v, text).or(Some(tasks::name(v, text))),
        ("status", _) => label::<BonusJobStatus>(v, text),
        ("was", _) => label::<RunStatus>(v, text),
        _ => None,
    };
    label.unwrap_or(text)
}
