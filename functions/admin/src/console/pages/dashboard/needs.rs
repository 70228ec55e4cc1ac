//! The dashboard's list of problems that need a person, the most urgent first. Each links to the
//! page where it can be fixed.

use std::cmp::Reverse;

use chrono::TimeDelta;
use maud::{Markup, Render, html};

use crate::console::{
    Visit,
    view::{Tone, badge, number, panel},
};

struct Need {
    tone: Tone,
    figure: String,
    what: String,
    advice: Markup,
    address: Option<String>,
}

#[derive(Default)]
pub struct Needs(Vec<Need>);

impl Needs {
    /// Adds a problem to the list. `figure` is the count or age shown beside the problem. `None`
    /// means that there is no problem, so nothing is added.
    pub fn add(
        &mut self,
        tone: Tone,
        figure: Option<String>,
        what: impl Into<String>,
        advice: impl Render,
        address: Option<String>,
    ) {
        let (what, advice) = (what.into(), advice.render());
        self.0.extend(figure.map(|figure| Need { tone, figure, what, advice, address }));
    }

    pub fn list(mut self, v: &Visit) -> Markup {
        self.0.sort_by_key(|need| Reverse(need.tone));
        let line = |need: &Need| {
            html! { (badge(need.tone, &need.figure)) strong { (need.what) } div.advice { (need.advice) } }
        };
        let body = html! {
            ul.needs {
                @for need in &self.0 {
                    li { @match &need.address {
                        Some(address) => a href=(address) { (line(need)) },
                        None => div { (line(need)) },
                    } }
                }
                @if self.0.is_empty() {
                    li { div {
                        (badge(Tone::Green, "0"))
                        strong { (v.t("Nothing needs a person", "조치할 일이 없습니다")) }
                    } }
                }
            }
        };
        panel("needs", v.t("Needs attention", "조치 필요"), html! {}, body)
    }
}

pub fn some(count: i64) -> Option<String> {
    (count > 0).then(|| number(count))
}

pub fn over(v: &Visit, seconds: Option<i64>, limit: TimeDelta) -> Option<String> {
    seconds.map(TimeDelta::seconds).filter(|age| *age > limit).map(|age| v.duration(age))
}
