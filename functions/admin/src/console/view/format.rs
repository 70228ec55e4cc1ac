//! Formats numbers and times for display. Times are shown in the configured time zone.

use chrono::{NaiveDate, TimeDelta, Utc};
use makegood_core::time::DateTime;
use makegood_money::Price;
use maud::{Markup, Render, html};
use rust_decimal::Decimal;

use crate::console::{Visit, language::say};

/// Formats a number with commas between thousands.
pub fn number(value: i64) -> String {
    let mut text = value.unsigned_abs().to_string();
    for place in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    if value < 0 { format!("−{text}") } else { text }
}

pub fn signed(value: i64) -> String {
    format!("{}{}", if value > 0 { "+" } else { "" }, number(value))
}

/// Formats an amount with commas between thousands, keeping all of its decimal places.
pub fn amount(value: Decimal) -> String {
    let text = value.abs().to_string();
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let sign = if value < Decimal::ZERO { "−" } else { "" };
    format!("{sign}{}{fraction}", whole.parse().map_or(whole.into(), number))
}

pub fn money(price: &Price) -> String {
    format!("{}\u{a0}{}", amount(price.amount), price.currency)
}

pub fn days(from: NaiveDate, to: NaiveDate) -> Markup {
    html! { time { (from) } " – " time { (to) } }
}

pub fn or_dash(value: Option<impl Render>) -> Markup {
    value.map_or_else(|| html! { span.none { "–" } }, |value| value.render())
}

impl Visit {
    pub fn today(&self) -> NaiveDate {
        Utc::now().with_timezone(&self.zone).date_naive()
    }

    pub fn time(&self, time: DateTime) -> Markup {
        self.formatted(time, "%Y-%m-%d %H:%M")
    }

    pub fn exact_time(&self, time: DateTime) -> Markup {
        self.formatted(time, "%Y-%m-%d %H:%M:%S")
    }

    /// Formats a duration in the largest unit that gives a number of at least 2. For example, 90
    /// minutes is "90 min" and 36 hours is "36 hours".
    pub fn duration(&self, span: TimeDelta) -> String {
        match span.num_seconds() {
            ..1 => self.t("<1 s", "1초 미만").into(),
            n @ 1..120 => say!(self, "{n} s", "{n}초"),
            120..7200 => format!("{}{}", span.num_minutes(), self.t(" min", "분")),
            7200..172_800 => format!("{}{}", span.num_hours(), self.t(" hours", "시간")),
            _ => format!("{}{}", span.num_days(), self.t(" days", "일")),
        }
    }

    pub fn ago(&self, time: DateTime) -> String {
        let span = Utc::now() - time;
        let length = self.duration(span);
        match span.num_minutes() {
            ..2 => self.t("just now", "방금").into(),
            _ => say!(self, "{length} ago", "{length} 전"),
        }
    }

    fn formatted(&self, time: DateTime, pattern: &str) -> Markup {
        let local = time.with_timezone(&self.zone);
        html! { time datetime=(local.format("%Y-%m-%dT%H:%M:%S%:z")) { (local.format(pattern)) } }
    }
}
