//! Errors as people see them: what it means, then the cause, both in their language.

use axum::{http::StatusCode, response::Html};
use makegood_core::{Error, Kind, Result};
use makegood_runtime::Problem;
use maud::{Markup, html};

use super::{Tone, callout};
use crate::console::{HOME, Visit};

/// The code of a refusal that the console words itself.
const WORDED: &str = "invalid_input";

pub fn refusal(worded: impl Into<String>) -> Error {
    Error::new(Kind::Malformed, WORDED, worded)
}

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

    /// A list, or why there is none. The form above it stays, so that a bad filter can be mended.
    pub fn or_problem(&self, list: Result<Markup>) -> (StatusCode, Markup) {
        match list.map_err(Problem::from) {
            Ok(list) => (StatusCode::OK, list),
            Err(problem) => {
                let cause = html! { p.cause { (self.cause(&problem)) } };
                (problem.status(), callout(Tone::Red, self.meaning(problem.status()), cause))
            }
        }
    }

    /// One line for each fault. A cause that has no wording here is given as the API words it.
    pub fn cause(&self, problem: &Problem) -> String {
        let Problem { code, detail, errors, .. } = problem;
        let faults = Vec::from_iter(errors.iter().filter_map(|fault| self.fault(fault)));
        match self.wording(code, detail) {
            _ if *code == WORDED => detail.clone(),
            _ if !faults.is_empty() => faults.join("\n"),
            Some(worded) => worded,
            None => {
                self.t(detail.clone(), format!("{} ({detail})", self.meaning(problem.status())))
            }
        }
    }

    fn fault(&self, fault: &serde_json::Value) -> Option<String> {
        let detail = fault["detail"].as_str().or(fault["cause"].as_str())?;
        let worded = self.wording("", detail).unwrap_or_else(|| detail.into());
        Some(match (fault["recordKey"].as_str(), fault["line"].as_i64()) {
            (Some(key), _) => format!("`{key}` {worded}"),
            (_, Some(line)) => {
                self.t(format!("Line {line}: {worded}"), format!("{line}행: {worded}"))
            }
            _ => worded,
        })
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
