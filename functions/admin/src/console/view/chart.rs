//! Bar charts, with the oldest bar on the left. Pages also give the figures in a table.

use std::collections::BTreeMap;

use chrono::{NaiveDate, TimeDelta};
use maud::{Markup, Render, html};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::{Tone, amount};
use crate::console::Visit;

/// The minimum height of a bar in percent, so that a small value is still visible.
const MIN_BAR_PERCENT: i64 = 3;

const MOST_DAYS: i64 = 366;
/// A daily chart spans at least this many days, so that one or two bars do not fill its width.
const MIN_DAYS: i64 = 14;

pub struct Chart<'a> {
    pub title: &'a str,
    /// The caption for the largest value, such as "most: 120".
    pub most: String,
    pub is_low: bool,
    /// The bars from left to right. `None` leaves a gap.
    pub bars: Vec<Option<Bar>>,
}

pub struct Bar {
    pub size: i64,
    pub tone: Tone,
    pub tip: String,
    pub address: Option<String>,
}

impl Visit {
    /// Draws a bar for each day, for at most the last 366 days. A negative figure is drawn upwards,
    /// in red.
    pub fn daily_chart(
        &self,
        title: &str,
        from: NaiveDate,
        to: NaiveDate,
        figures: &BTreeMap<NaiveDate, Decimal>,
    ) -> Markup {
        let count = ((to - from).num_days() + 1).clamp(MIN_DAYS, MOST_DAYS);
        let first = to - TimeDelta::days(count - 1);
        let bar = |day: NaiveDate| {
            let figure = *figures.get(&day).filter(|figure| !figure.is_zero())?;
            let size = (figure.abs() * Decimal::ONE_HUNDRED).to_i64()?;
            let tone = if figure < Decimal::ZERO { Tone::Red } else { Tone::Blue };
            Some(Bar { size, tone, tip: format!("{day} · {}", amount(figure)), address: None })
        };
        let most = figures.range(first..).map(|(_, figure)| figure.abs()).max().unwrap_or_default();
        let most = format!("{}{}", self.t("most: ", "최대 "), amount(most));
        let bars = first.iter_days().take_while(|day| *day <= to).map(bar).collect();
        html! {
            div.chart {
                (Chart { title, most, is_low: false, bars })
                div.axis { time { (first) } time { (to) } }
            }
        }
    }
}

impl Render for Chart<'_> {
    fn render(&self) -> Markup {
        let most = self.bars.iter().flatten().map(|bar| bar.size).max().unwrap_or(0).max(1);
        let shape = |place: usize, bar: &Bar| {
            let height =
                (i128::from(bar.size) * 100 / i128::from(most)).max(MIN_BAR_PERCENT.into());
            html! { g {
                title { (bar.tip) }
                rect.lane.(bar.tone.class()) x=(place * 10 + 1) width="8" height="100" {}
                rect.(bar.tone.class()) x=(place * 10 + 1) y=(100 - height) width="8" height=(height) {}
            } }
        };
        html! {
            figure.low[self.is_low] {
                figcaption { (self.title) small { (self.most) } }
                svg viewBox={ "0 0 " (self.bars.len() * 10) " 100" } preserveAspectRatio="none"
                    role="img" aria-label=(self.title) {
                    @for (place, bar) in self.bars.iter().enumerate() {
                        @match bar {
                            Some(bar @ Bar { address: Some(address), .. }) => {
                                a href=(address) tabindex="-1" { (shape(place, bar)) }
                            }
                            Some(bar) => (shape(place, bar)),
                            None => {},
                        }
                    }
                }
            }
        }
    }
}
