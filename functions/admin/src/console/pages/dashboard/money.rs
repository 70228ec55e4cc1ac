//! The money section of the dashboard. The bonus figures and the audit take seconds to compute, so
//! this shows the results that the sweeper last stored.

use chrono::{TimeDelta, Utc};
use makegood_core::{Result, queue};
use makegood_money::{
    audit::{self, AuditCheck, AuditReport},
    bonus::figures::{self, Figures},
    provider_task, refund_request,
    support::attention::{self, CAP, OVERDUE_MINUTES, Waiting},
};
use maud::{Markup, html};
use rust_decimal::Decimal;

use super::needs::{Needs, over, some};
use crate::{
    App,
    console::{
        Section, Visit,
        language::say,
        view::{Table, Tone, card, empty, fact, number, or_dash, panel},
    },
};

/// The dashboard warns when a Google purchase has waited this long to be consumed. Google refunds a
/// purchase that is still not consumed after three days.
const UNCONSUMED: TimeDelta = TimeDelta::hours(1);
const UNREFUNDED: TimeDelta = TimeDelta::hours(1);
const UNSWEPT: TimeDelta = TimeDelta::hours(1);
const OVERDUE_TASK: TimeDelta = TimeDelta::hours(1);
const STALE_AUDIT: TimeDelta = TimeDelta::days(1);

pub async fn panels(needs: &mut Needs, v: &Visit, app: &App) -> Result<Markup> {
    let figures = figures::latest(&app.db).await?;
    let audit = audit::latest(&app.db).await?;
    let waiting = attention::waiting(&app.db).await?;
    of_the_books(needs, v, audit.as_ref(), figures.as_ref());
    of_members(needs, v, app, &waiting).await?;
    let sweeper = of_the_sweeper(needs, v, app, audit.as_ref()).await?;
    Ok(html! {
        div #books .stack data-live {
            @if let Some(audit) = audit.filter(|audit| audit.violations > 0) { (findings(v, &audit)) }
            (bonuses(v, figures.as_ref(), waiting.failed_jobs))
            (sweeper)
        }
    })
}

fn of_the_books(
    needs: &mut Needs,
    v: &Visit,
    audit: Option<&AuditReport>,
    figures: Option<&Figures>,
) {
    needs.add(
        Tone::Red,
        audit.and_then(|audit| some(audit.violations.cast_signed())),
        v.t("The books do not balance", "장부 불일치"),
        v.t("The latest audit's findings are listed below.", "최근 감사 결과가 아래에 있습니다."),
        Some("#audit".into()),
    );
    needs.add(
        Tone::Red,
        figures.and_then(|figures| some(figures.duplicate_payout_violations)),
        v.t("Bonuses paid twice", "중복 지급된 보너스"),
        v.t(
            "The ledger has more than the jobs account for.",
            "원장에 작업보다 많은 지급 내역이 있습니다.",
        ),
        None,
    );
    needs.add(
        Tone::Amber,
        figures.is_none().then(|| "?".into()),
        v.t("Bonuses have never been measured", "보너스가 집계된 적이 없음"),
        v.t(
            "Double payouts would go unseen. Check the sweeper's schedule and its log.",
            "중복 지급이 있어도 알 수 없습니다. 스위퍼의 스케줄과 로그를 확인하세요.",
        ),
        None,
    );
    needs.add(
        Tone::Red,
        over(v, figures.map(|figures| (Utc::now() - figures.measured_at).num_seconds()), UNSWEPT),
        v.t("The sweeper has gone quiet", "스위퍼가 멈춰 있음"),
        v.t("Check its schedule and its log.", "스케줄과 로그를 확인하세요."),
        None,
    );
}

async fn of_members(needs: &mut Needs, v: &Visit, app: &App, waiting: &Waiting) -> Result<()> {
    needs.add(
        Tone::Red,
        capped(waiting.failed_jobs),
        v.t("Failed bonus jobs", "지급에 실패한 보너스"),
        v.t("Members are owed cans. Fix the cause, then retry.", "원인을 해결한 뒤 재시도하세요."),
        Some(Section::BonusJobs.with(&[("status", "FAILED")])),
    );
    needs.add(
        Tone::Red,
        capped(waiting.overdue_jobs),
        v.t("Overdue bonus jobs", "지급이 밀린 보너스"),
        say!(
            v,
            "Due for over {OVERDUE_MINUTES} minutes. Pay them, and check the worker.",
            "{OVERDUE_MINUTES}분 넘게 대기 중입니다. 바로 지급하고 워커를 확인하세요.",
        ),
        Some(Section::BonusJobs.with(&[("status", "PENDING")])),
    );
    needs.add(
        Tone::Amber,
        capped(waiting.unapplied_payments),
        Section::Payments.title(v),
        v.t(
            "Money moved, but no balance did. Apply or dismiss each.",
            "잔액에 반영되지 않았습니다. 반영하거나 제외하세요.",
        ),
        Some(Section::Payments.path().into()),
    );
    needs.add(
        Tone::Red,
        over(v, provider_task::list::oldest_unconsumed_seconds(&app.db).await?, UNCONSUMED),
        v.t("A Google purchase is not consumed", "소비 처리되지 않은 Google 구매"),
        v.t("Google refunds it after three days.", "3일이 지나면 Google이 자동 환불합니다."),
        Some(Section::Tasks.with(&[("kind", "CONSUME")])),
    );
    needs.add(
        Tone::Red,
        over(v, refund_request::list::oldest_owed_seconds(&app.db).await?, UNREFUNDED),
        v.t("A refund is not confirmed", "확인되지 않은 환불"),
        v.t(
            "Its cans are taken, and its money is still owed.",
            "캔은 회수했지만 환불이 끝나지 않았습니다.",
        ),
        Some(format!("{}#refunds", Section::Payments.path())),
    );
    Ok(())
}

/// Adds a warning to `needs` if the task queue or the audit is late. Returns a panel with the age
/// of the oldest due task and of the last audit.
async fn of_the_sweeper(
    needs: &mut Needs,
    v: &Visit,
    app: &App,
    audit: Option<&AuditReport>,
) -> Result<Markup> {
    let oldest_due = queue::operator::oldest_due_seconds(&app.db).await?;
    let audit_age = audit::age_seconds(&app.db).await?;
    needs.add(
        Tone::Red,
        over(v, oldest_due, OVERDUE_TASK),
        v.t("The task queue is behind", "대기 작업이 밀려 있음"),
        v.t(
            "The oldest due task has waited this long. Check the sweeper's log.",
            "가장 오래된 작업의 대기 시간입니다. 스위퍼의 로그를 확인하세요.",
        ),
        Some(Section::Tasks.path().into()),
    );
    needs.add(
        Tone::Amber,
        over(v, Some(audit_age), STALE_AUDIT),
        v.t("No audit has finished recently", "최근에 완료된 감사가 없음"),
        v.t(
            "Errors in the books would go unseen. Check the sweeper's log.",
            "장부 오류가 있어도 알 수 없습니다. 스위퍼의 로그를 확인하세요.",
        ),
        None,
    );
    let age = |seconds: Option<i64>| {
        seconds
            .map_or(v.t("None", "없음").into(), |seconds| v.duration(TimeDelta::seconds(seconds)))
    };
    Ok(html! {
        section #sweeper .panel {
            dl.facts {
                (fact(v.t("Wait of the oldest due task", "가장 오래 밀린 작업"), age(oldest_due)))
                (fact(v.t("Age of the last finished audit", "마지막 감사 후 경과 시간"), age(audit.map(|_| audit_age))))
            }
        }
    })
}

fn findings(v: &Visit, audit: &AuditReport) -> Markup {
    let rows = Table::of(&audit.findings)
        .column(v.t("Check", "검사"), |finding| html! { code { (finding.check) } })
        .column(v.t("Member", "회원"), |finding| v.member(&finding.member_id))
        .prose(v.t("Finding", "내용"), |finding| html! { (violation(v, finding.check)) small { (v.log_text(&finding.detail)) } });
    let when = html! { small { (v.time(audit.started_at)) } };
    panel("audit", v.t("Audit findings", "감사 결과"), when, rows.finish())
}

#[rustfmt::skip]
fn violation(v: &Visit, check: AuditCheck) -> &'static str {
    let (english, korean) = match check {
        AuditCheck::Balance => ("The balance differs from the ledger.", "잔액이 원장과 맞지 않습니다."),
        AuditCheck::Lot => ("The lots differ from the balance, or from their changes.", "캔 묶음이 잔액 또는 변동 내역과 맞지 않습니다."),
        AuditCheck::LotValue => ("A lot's value differs from what was paid for it.", "캔 묶음의 가치가 결제 금액과 맞지 않습니다."),
        AuditCheck::PayeeValue => ("The member's gifts are worth more than they paid.", "선물한 금액이 결제한 금액보다 많습니다."),
        AuditCheck::ChargeCredit => ("A top-up is not credited exactly once.", "충전이 정확히 한 번 반영되지 않았습니다."),
        AuditCheck::BonusJob => ("A top-up's bonus differs from its job.", "충전의 보너스가 지급 작업과 맞지 않습니다."),
        AuditCheck::BonusEntry => ("A bonus job differs from the ledger.", "보너스 지급 작업이 원장과 맞지 않습니다."),
        AuditCheck::ChargeTotal => ("A top-up's entries do not add up to its cans.", "충전의 원장 합계가 캔 수와 맞지 않습니다."),
        AuditCheck::OverdueClaim => ("A bonus job has been stuck for over an hour.", "보너스 지급 작업이 한 시간 넘게 멈춰 있습니다."),
    };
    v.t(english, korean)
}

/// The panel of bonus figures, as the sweeper last stored them. The exception is `failed`, the
/// number of failed bonus jobs. It is a live count, so that it agrees with the dashboard's warning
/// about failed jobs.
fn bonuses(v: &Visit, figures: Option<&Figures>, failed: i64) -> Markup {
    let title = v.t("Bonuses", "보너스");
    let Some(figures) = figures else {
        let nothing = v.t("The sweeper has not measured these yet.", "아직 집계되지 않았습니다.");
        return panel("bonuses", title, html! {}, empty(nothing));
    };
    let count = |name, count, tone: Tone| card(name, number(count), tone.unless_zero(count), None);
    let rate = |name, rate: Option<Decimal>| {
        let tone =
            if rate.is_some_and(|rate| rate < Decimal::ONE) { Tone::Amber } else { Tone::Plain };
        let percent = rate.map(|rate| format!("{}%", (rate * Decimal::ONE_HUNDRED).normalize()));
        card(name, or_dash(percent), tone, None)
    };
    // The last day counts, although it has not ended.
    let (days, ago) = ((figures.to - figures.from).num_days() + 1, v.ago(figures.measured_at));
    let when = say!(v, "Last {days} days, measured {ago}", "최근 {days}일 · {ago} 집계");
    let cards = html! {
        div.cards {
            (rate(v.t("Jobs created", "작업 생성 성공률"), figures.job_creation_success_rate))
            (rate(v.t("Paid", "지급 성공률"), figures.payout_success_rate))
            (count(v.t("Paid after a retry", "재시도 후 성공"), figures.succeeded_after_retry, Tone::Plain))
            (card(v.t("Failed now", "현재 실패"), capped(failed).unwrap_or_else(|| number(0)), Tone::Red.unless_zero(failed), None))
            (count(v.t("Paid twice", "중복 지급"), figures.duplicate_payout_violations, Tone::Red))
            (count(v.t("Retried by hand", "운영자 재시도"), figures.retried_by_operator, Tone::Plain))
        }
    };
    panel("bonuses", title, html! { small { (when) } }, cards)
}

fn capped(count: i64) -> Option<String> {
    some(count).map(|text| if count < CAP { text } else { text + "+" })
}
