//! The dashboard. It lists the problems that need a person, and then the current figures.

mod chart;
mod collection;
mod money;
mod needs;

use axum::{
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use makegood_runtime::Answer;
use maud::html;

use self::needs::Needs;
use crate::{
    Shared,
    caller::Right,
    console::{Area, HOME, Routes, Section, Visit, view::Screen},
    endpoint::get,
};

const REFRESH_SECONDS: u32 = 15;

pub fn routes() -> Routes {
    Routes::new().route(HOME, get(show)).route("/console/", get(show))
}

/// Shows the dashboard. A user who may not see it is redirected to a section that they may see.
async fn show(v: Visit, State(app): Shared) -> Answer<Response> {
    let first = v.first_section().ok_or_else(|| Right::View.refusal())?;
    if first != Section::Dashboard {
        return Ok(Redirect::to(first.path()).into_response());
    }
    let mut needs = Needs::default();
    let panels = html! {
        @if v.shows(Area::Money) { (money::panels(&mut needs, &v, &app).await?) }
        @if v.shows(Area::Collection) { (collection::panels(&mut needs, &v, &app).await?) }
    };
    let screen = Screen { refresh_seconds: Some(REFRESH_SECONDS), ..first.screen() };
    Ok(v.page(screen, html! { (needs.list(&v)) (panels) }).into_response())
}
