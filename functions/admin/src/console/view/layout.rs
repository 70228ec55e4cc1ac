//! The layout that every page shares: the navigation, the heading and the account links.

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use crate::{
    caller::Right,
    console::{Area, HOME, Section, Visit, address, assets},
};

pub struct Screen<'a> {
    pub section: Section,
    /// The title of a detail page. `None` uses the section's title.
    pub title: Option<&'a str>,
    /// The status badges shown beside the title.
    pub badges: Markup,
    pub tools: Markup,
    /// How often the page fetches itself again.
    pub refresh_seconds: Option<u32>,
}

impl Section {
    pub fn screen<'a>(self) -> Screen<'a> {
        let (badges, tools) = Default::default();
        Screen { section: self, title: None, badges, tools, refresh_seconds: None }
    }
}

impl Visit {
    pub fn page(&self, screen: Screen, body: Markup) -> Html<String> {
        let Screen { section, title, badges, tools, refresh_seconds } = screen;
        let heading = title.unwrap_or(section.title(self));
        let main = html! {
            header #heading data-live data-refresh=[refresh_seconds] {
                div {
                    @if title.is_some() { a.up href=(section.path()) { (section.title(self)) } }
                    div.title { h1 { (heading) } (badges) }
                }
                div.tools { (tools) }
            }
            (body)
        };
        self.document(heading, Some(section), main)
    }

    pub fn message_page(&self, title: &str, body: Markup) -> Html<String> {
        self.document(title, None, html! { div.message { h1 { (title) } (body) } })
    }

    fn document(&self, title: &str, section: Option<Section>, main: Markup) -> Html<String> {
        let page = html! {
            (DOCTYPE)
            html lang=(self.language.code()) {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · Makegood" }
                    link rel="icon" href=(assets::address("icon.svg"));
                    link rel="stylesheet" href=(assets::address("console.css"));
                    script type="module" src=(assets::address("console.js")) {}
                }
                body {
                    a.skip href="#main" { (self.t("Skip to the content", "본문으로 건너뛰기")) }
                    aside {
                        a.brand href=(HOME) { img src=(assets::address("icon.svg")) alt=""; "Makegood" }
                        (self.navigation(section))
                        (self.account())
                    }
                    main #main { (self.notices()) (main) }
                }
            }
        };
        Html(page.into_string())
    }

    fn navigation(&self, current: Option<Section>) -> Markup {
        let seen = Vec::from_iter(Section::ALL.into_iter().filter(|section| self.sees(*section)));
        html! {
            nav {
                @for group in seen.chunk_by(|one, next| one.area() == next.area()) {
                    @match group[0].area() {
                        Some(Area::Collection) => span { (self.t("Collection", "수집")) },
                        Some(Area::Money) => span { (self.t("Money", "충전")) },
                        None if group[0] == Section::Dashboard => {},
                        None => span { (self.t("Team", "팀")) },
                    }
                    @for section in group {
                        a href=(section.path()) aria-current=[(current == Some(*section)).then_some("page")] {
                            (section.title(self))
                        }
                    }
                }
            }
        }
    }

    fn account(&self) -> Markup {
        let (code, name) = self.t(("ko", "한국어"), ("en", "English"));
        let switch = address(&format!("/console/language/{code}"), &[("next", &self.here())]);
        html! {
            div.account {
                @if let Some(caller) = &self.caller {
                    p { strong { (caller.actor.as_str()) } }
                    p {
                        @if !self.may(Right::Promote) && !self.may(Right::Support) { (self.t("Read only · ", "조회 전용 · ")) }
                        (self.zone.name())
                    }
                }
                a href=(switch) lang=(code) { (name) }
                @if self.has_session {
                    form method="post" action="/console/sign-out" {
                        button { (self.t("Sign out", "로그아웃")) }
                    }
                }
            }
        }
    }

    /// Renders hidden elements that hold the browser script's messages, in the user's language.
    fn notices(&self) -> Markup {
        let stale = self.t(
            "This page has stopped updating. Reload it to see what is happening now.",
            "화면 갱신이 멈췄습니다. 최신 상태를 보려면 새로고침하세요.",
        );
        let unanswered = self.t(
            "No answer came, so this may or may not have happened. Check before trying again.",
            "응답이 없어 처리 여부를 알 수 없습니다. 상태를 확인한 뒤 다시 시도하세요.",
        );
        let expired = self.t(
            "Your session has ended. Sign in again in another tab, then confirm here.",
            "세션이 만료되었습니다. 다른 탭에서 다시 로그인한 뒤 여기서 계속하세요.",
        );
        let undrawn = self.t(
            "No answer came. Nothing has changed; close this and try again.",
            "응답이 없습니다. 바뀐 것은 없으니 창을 닫고 다시 시도하세요.",
        );
        let needs_script = self.t("Actions need JavaScript.", "작업에는 JavaScript가 필요합니다.");
        html! {
            div #notice role="status" data-unanswered=(unanswered) data-expired=(expired)
                data-undrawn=(undrawn) data-working=(self.t("Working…", "처리 중…")) {}
            div #stale .callout.amber role="alert" hidden { (stale) }
            noscript { div.callout.amber { (needs_script) } }
        }
    }
}
