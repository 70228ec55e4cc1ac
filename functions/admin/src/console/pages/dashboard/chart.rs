//! The latest runs as bars, oldest on the left. Failures have a scale of their own, as three in a
//! thousand would not show beside the keys. A failed run often has no keys, so its lane is tinted.

use makegood_shared::collection::run::{Run, RunStatus};
use maud::{Markup, html};

use crate::console::{
    Visit,
    view::{Label, Section, Tone, empty, number},
};

pub const RUNS: u32 = 48;

/// In percent of the height, so that a run with no keys still shows its status.
const LEAST_BAR: i64 = 4;

/// `runs` are newest first.
pub fn of(v: &Visit, runs: &[Run]) -> Markup {
    let Some((newest, oldest)) = runs.first().zip(runs.last()) else {
        return empty(v.t("Nothing has run yet.", "아직 실행된 작업이 없습니다."));
    };
    let keys = |run: &Run| Some((run.key_count, run.status.tone()));
    let failed = |run: &Run| (run.failed_count > 0).then_some((run.failed_count, Tone::Amber));
    html! {
        div.chart {
            (bars(v, v.t("Keys in each run", "실행별 대상 건수"), runs, keys))
            (bars(v, v.t("Keys that failed", "실행별 실패 건수"), runs, failed))
            div.axis {
                (v.time(oldest.created_at))
                span.badges { @for status in RunStatus::ALL { (v.badge(*status)) } }
                (v.time(newest.created_at))
            }
        }
    }
}

fn bars(v: &Visit, title: &str, runs: &[Run], bar: impl Fn(&Run) -> Option<(i64, Tone)>) -> Markup {
    let most = runs.iter().filter_map(&bar).map(|(count, _)| count).max().unwrap_or(0);
    let slots = runs.len().max(12);
    html! {
        figure {
            figcaption { (title) small { (v.t("most: ", "최대 ")) (number(most)) } }
            svg viewBox={ "0 0 " (slots * 10) " 100" } preserveAspectRatio="none" role="img" aria-label=(title) {
                @for (place, run) in runs.iter().enumerate() {
                    @if let Some((count, tone)) = bar(run) {
                        @let height = (count * 100 / most.max(1)).max(LEAST_BAR);
                        a href={ (Section::Executions.path()) "/" (run.execution_id) } tabindex="-1" {
                            title {
                                (v.name(run.executor)) " #" (run.execution_id) " · "
                                (v.name(run.status)) " · " (number(count))
                            }
                            @let x = (slots - place) * 10 - 9;
                            rect.lane.(tone.class()) x=(x) width="8" height="100" {}
                            rect.(tone.class()) x=(x) y=(100 - height) width="8" height=(height) {}
                        }
                    }
                }
            }
        }
    }
}
