//! Links and forms that open a collected record's page.

use makegood_collection::Collection;
use maud::{Markup, html};

use super::runs::job_menu;
use crate::console::{Visit, address};

pub const PATH: &str = "/console/sources/record";

pub fn link(job: &str, key: &str) -> Markup {
    html! { a href=(address(PATH, &[("jobName", job), ("recordKey", key)])) { code { (key) } } }
}

pub fn lookup_form(v: &Visit, collection: &Collection) -> Markup {
    html! {
        form.filters role="search" action=(PATH) autocomplete="off" {
            @if collection.sources().len() > 1 { (job_menu(v, collection)) }
            (v.filter("recordKey"))
            div.tools { button.button { (v.t("Find a record", "레코드 조회")) } }
        }
    }
}
