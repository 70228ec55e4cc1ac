//! Shows an error in the user's language: a heading for its HTTP status, and then its message.

use axum::{http::StatusCode, response::Html};
use makegood_core::{Message, Reader, Result};
use makegood_runtime::Problem;
use maud::{Markup, html};

use super::{Tone, callout};
use crate::console::{HOME, Visit};

impl Visit {
    pub fn problem_page(&self, problem: &Problem) -> Html<String> {
        let status = problem.status();
        let (address, way_on) = match status {
            StatusCode::UNAUTHORIZED => (HOME.into(), self.t("Sign in", "로그인")),
            _ if status.is_server_error() => (self.here(), self.t("Try again", "다시 시도")),
            _ => (HOME.into(), self.t("Go to the first page", "첫 화면으로 이동")),
        };
        let body = html! { p.cause { (self.cause(problem)) } a.button href=(address) { (way_on) } };
        self.message_page(self.meaning(status), body)
    }

    /// Returns the list's HTML with status 200. If loading the list failed, returns an error box
    /// with the error's status. The rest of the page is still shown, so the user can fix a bad
    /// filter.
    pub fn or_problem(&self, list: Result<Markup>) -> (StatusCode, Markup) {
        match list.map_err(Problem::from) {
            Ok(list) => (StatusCode::OK, list),
            Err(problem) => {
                let cause = html! { p.cause { (self.cause(&problem)) } };
                (problem.status(), callout(Tone::Red, self.meaning(problem.status()), cause))
            }
        }
    }

    /// Returns an error's message in the page's language. If the message has no translation, Korean
    /// pages show a general text for the HTTP status, followed by the error code.
    pub fn cause(&self, problem: &Problem) -> String {
        let (code, meaning) = (problem.code, self.meaning(problem.status()));
        match &problem.message {
            Some(message) => self.word(message),
            None => self.t(problem.detail.clone(), format!("{meaning} ({code})")),
        }
    }

    pub fn word(&self, message: &Message) -> String {
        message.word(self.t(Reader::English, Reader::Korean), &|name| self.label(name))
    }

    fn meaning(&self, status: StatusCode) -> &'static str {
        match status.as_u16() {
            401 => self.t("You are not signed in", "로그인이 필요합니다"),
            403 => self.t("Your account may not do this", "권한이 없습니다"),
            404 => self.t("Not found", "찾을 수 없습니다"),
            409 | 422 | 429 => self.t("This cannot be done", "처리할 수 없습니다"),
            413 => self.t("That is too much at once", "한 번에 처리하기에는 너무 많습니다"),
            ..500 => self.t("Check what you entered", "입력한 값을 확인하세요"),
            _ => self.t("This is not available just now", "지금은 이용할 수 없습니다"),
        }
    }
}
