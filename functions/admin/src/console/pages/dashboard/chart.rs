//! Two bar charts of the latest runs. One counts all keys, and the other counts failed keys, which
//! would be too few to see on the first chart's scale. A failed run often has no keys, and so
//! almost no bar. Its column has a tinted background to make it visible.

use makegood_collection::run::{Run, RunStatus};
use maud::{Markup, Render, html};

use crate::console::{
    Section, Visit,
    view::{Bar, Chart, Label, Tone, empty, number},
};

pub const RUNS: u32 = 48;
const LEAST_SLOTS: usize = 12;

pub fn of(v: &Visit, runs: &[Run]) -> Markup {
    let Some((newest, oldest)) = runs.first().zip(runs.last()) else {
        return empty(v.t("Nothing has run yet.", "아직 실행된 작업이 없습니다."));
    };
    let tone = |run: &Run| if run.failed_every_key() { Tone::Red } else { run.status.tone() };
    let keys = |run: &Run| Some((run.key_count, tone(run)));
    let failed = |run: &Run| (run.failed_count > 0).then_some((run.failed_count, Tone::Amber));
    html! {
        div.chart {
            (bars(v, v.t("Keys in each run", "실행별 대상 건수"), false, runs, keys))
            (bars(v, v.t("Keys that failed", "실행별 실패 건수"), true, runs, failed))
            div.axis {
                (v.time(oldest.created_at))
                span.badges { @for status in RunStatus::ALL { (v.badge(*status)) } }
                (v.time(newest.created_at))
            }
        }
    }
}

fn bars(
    v: &Visit,
    title: &str,
    is_low: bool,
    runs: &[Run],
    figure: impl Fn(&Run) -> Option<(i64, Tone)>,
) -> Markup {
    let bar = |run: &Run| {
        let (size, tone) = figure(run)?;
        let (id, kind, status) = (run.execution_id, v.name(run.executor), v.name(run.status));
        let tip = format!("{kind} #{id} · {status} · {}", number(size));
        Some(Bar { size, tone, tip, address: Some(format!("{}/{id}", Section::Executions.path())) })
    };
    let gaps = (runs.len()..LEAST_SLOTS).map(|_| None);
    let bars = Vec::from_iter(gaps.chain(runs.iter().rev().map(bar)));
    let most = number(bars.iter().flatten().map(|bar| bar.size).max().unwrap_or(0));
    Chart { title, most: format!("{}{most}", v.t("most: ", "최대 ")), is_low, bars }.render()
}
