//! A promotion's current status, and the short descriptions of a promotion that several pages show.

use chrono::Utc;
use makegood_money::promotion::{CapUse, Promotion, PromotionKind, Rate};
use maud::{Markup, html};

use crate::console::{
    Section, Visit,
    language::say,
    view::{Label, Screen, Tone, meter, number},
};

pub struct PromotionView {
    pub promotion: Promotion,
    pub cap: Option<CapUse>,
}

#[derive(Clone, Copy)]
pub enum Status {
    AwaitsAudience,
    Scheduled,
    Running,
    Capped,
    Off,
    Ended,
}

impl Label for Status {
    fn label(self) -> (Tone, &'static str, &'static str) {
        match self {
            Self::AwaitsAudience => (Tone::Plain, "Waiting for its list", "명단 대기"),
            Self::Scheduled => (Tone::Blue, "Scheduled", "예정"),
            Self::Running => (Tone::Green, "Running", "진행 중"),
            Self::Capped => (Tone::Amber, "Cap reached", "한도 도달"),
            Self::Off => (Tone::Plain, "Switched off", "꺼짐"),
            Self::Ended => (Tone::Plain, "Ended", "종료"),
        }
    }
}

impl Label for PromotionKind {
    fn label(self) -> (Tone, &'static str, &'static str) {
        match self {
            Self::Period => (Tone::Plain, "Any top-up", "모든 충전"),
            Self::FirstCharge => (Tone::Plain, "A member's first top-up", "회원의 첫 충전"),
        }
    }
}

pub fn address(id: i64) -> String {
    format!("{}/{id}", Section::Promotions.path())
}

pub fn rate(v: &Visit, rate: Rate) -> String {
    match rate.bonus_cans.map(number) {
        Some(cans) => say!(v, "+{cans} cans", "+{cans}캔"),
        None => format!("+{}%", rate.bonus_percent),
    }
}

impl From<(Promotion, Option<CapUse>)> for PromotionView {
    fn from((promotion, cap): (Promotion, Option<CapUse>)) -> Self {
        Self { promotion, cap }
    }
}

impl PromotionView {
    pub fn status(&self) -> Status {
        let (Promotion { starts_at, ends_at, active, .. }, now) = (&self.promotion, Utc::now());
        match self.cap {
            _ if !active => Status::Off,
            _ if ends_at.is_some_and(|end| end <= now) => Status::Ended,
            _ if self.promotion.awaits_audience => Status::AwaitsAudience,
            Some(CapUse { reached: true, .. }) => Status::Capped,
            _ if *starts_at > now => Status::Scheduled,
            _ => Status::Running,
        }
    }

    pub fn link(&self) -> Markup {
        html! { a.id href=(address(self.promotion.id)) { (self.promotion.title) } }
    }

    pub fn bonus(&self, v: &Visit) -> String {
        rate(v, self.promotion.rate())
    }

    /// Describes which top-ups and members are eligible.
    pub fn reach(&self, v: &Visit) -> &'static str {
        let has_list = self.promotion.audience_id.is_some() || self.promotion.awaits_audience;
        match (has_list, self.promotion.kind) {
            (false, kind) => v.name(kind),
            (_, PromotionKind::Period) => v.t("Top-ups of listed members", "명단 회원의 충전"),
            (_, PromotionKind::FirstCharge) => {
                v.t("A listed member's first top-up", "명단 회원의 첫 충전")
            }
        }
    }

    pub fn caps(&self, v: &Visit) -> Option<Markup> {
        let cap = self.cap?;
        let line = |used, most: Option<i64>, unit| {
            html! { @if let Some(most) = most { (meter(used, most, format!("{} / {}{unit}", number(used), number(most)))) } }
        };
        Some(html! {
            (line(cap.used_bonuses, cap.total_limit, v.t(" bonuses", "건")))
            (line(cap.used_cans, cap.budget_cans, v.t(" cans", "캔")))
        })
    }

    /// The Terms and Results tabs. Results have their own page because they are slow to compute.
    pub fn tabs(&self, v: &Visit) -> Markup {
        let terms = address(self.promotion.id);
        let results = format!("{terms}/results");
        v.page_tabs(&[(terms, v.t("Terms", "조건")), (results, v.t("Results", "성과"))])
    }

    pub fn screen(&self, v: &Visit) -> Screen<'_> {
        let (title, badges) = (Some(&*self.promotion.title), v.badge(self.status()));
        Screen { title, badges, ..Section::Promotions.screen() }
    }
}
