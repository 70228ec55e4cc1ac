//! An eight-week timeline of the promotions.

use chrono::{NaiveDate, TimeDelta, Utc};
use makegood_core::{
    Result,
    time::{DateTime, EARLIEST, LATEST, start_of_day},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::status::{PromotionView, Status};
use crate::console::{
    Visit,
    view::{Label, empty, panel},
};

const WEEKS: i64 = 8;
/// How many of the timeline's weeks are in the past by default.
const WEEKS_BACK: i64 = 2;

#[derive(Deserialize)]
struct Start {
    from: Option<NaiveDate>,
}

pub fn of(v: &Visit, mut promotions: Vec<PromotionView>) -> Result<Markup> {
    let first = v.query::<Start>()?.from.unwrap_or(v.today() - TimeDelta::weeks(WEEKS_BACK));
    let first = first.clamp(EARLIEST.date_naive(), LATEST.date_naive());
    let week = |place| first + TimeDelta::weeks(place);
    let start = start_of_day(first, v.zone);
    let end = start + TimeDelta::weeks(WEEKS);
    // Converts a time to its position on the timeline, from 0 (left edge) to 1000 (right edge).
    let place = |time: DateTime| {
        (time.clamp(start, end) - start).num_minutes() * 1000 / (end - start).num_minutes()
    };
    let percent = |tenths: i64| format!("{}.{}%", tenths / 10, tenths % 10);
    let grid = html! {
        @for week in 1..WEEKS { @let x = percent(week * 1000 / WEEKS); line x1=(x) x2=(x) y2="100%" {} }
        @if (start..end).contains(&Utc::now()) {
            @let x = percent(place(Utc::now()));
            line.now x1=(x) x2=(x) y2="100%" {}
        }
    };
    promotions.retain(|PromotionView { promotion: it, .. }| {
        it.starts_at < end && it.ends_at.is_none_or(|its_end| its_end > start)
    });
    promotions.sort_by_key(|shown| shown.promotion.starts_at);
    let body = html! {
        div.timeline {
            span {}
            svg aria-hidden="true" {
                @for place in (0..WEEKS).step_by(2) {
                    text x=(percent(place * 1000 / WEEKS)) y="70%" { (week(place).format("%m-%d")) }
                }
            }
            @for shown in &promotions {
                @let (left, right) = (place(shown.promotion.starts_at), place(shown.promotion.ends_at.unwrap_or(end)));
                span.clipped { (shown.link()) " " (shown.bonus(v)) }
                svg role="img" aria-label=(v.name(shown.status())) {
                    (grid)
                    rect.(shown.status().tone().class()) x=(percent(left)) width=(percent((right - left).max(5)))
                        y="25%" height="50%" rx="4" { title { (v.name(shown.status())) } }
                }
            }
        }
        p.padded { span.badges {
            @for status in [Status::Scheduled, Status::Running, Status::Capped, Status::Off, Status::Ended] {
                (v.badge(status))
            }
        } }
    };
    let nothing =
        empty(v.t("Nothing runs in these weeks.", "이 기간에 진행되는 프로모션이 없습니다."));
    let shifted = |weeks| v.with(&[("from", &week(weeks).to_string())]);
    let tools = html! {
        a.button href=(shifted(-WEEKS / 2)) { (v.t("Earlier", "이전")) }
        a.button href=(shifted(WEEKS / 2)) { (v.t("Later", "이후")) }
    };
    let title = format!("{first} – {}", week(WEEKS) - TimeDelta::days(1));
    Ok(panel("timeline", &title, tools, if promotions.is_empty() { nothing } else { body }))
}
