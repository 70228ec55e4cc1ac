//! Filters and paging. Both live in the address, so that any view can be sent to a colleague.

use std::fmt::Display;

use makegood_core::page::Page;
use maud::{Markup, html};

use super::{
    empty,
    inputs::{Input, tick},
    labels::Label,
};
use crate::console::Visit;

impl Visit {
    /// The browser is told not to refill it, so that after Back it shows the filters in force.
    pub fn filters(&self, fields: Markup) -> Markup {
        html! {
            form.filters role="search" action=(self.path) autocomplete="off" {
                (fields)
                div.tools {
                    button.button { (self.t("Search", "조회")) }
                    @if self.has_query() { a href=(self.path) { (self.t("Clear", "초기화")) } }
                }
            }
        }
    }

    /// A field that holds its value from the address.
    pub fn filter<'a>(&self, name: &'a str) -> Input<'a> {
        self.field(name).value(Some(self.parameter(name)))
    }

    /// `date` says which of a row's dates they filter.
    pub fn day_filters(&self, date: &str) -> Markup {
        let [from, to] = self.day_labels(date);
        html! { div.pair { (self.filter("from").labelled(&from)) (self.filter("to").labelled(&to)) } }
    }

    pub fn day_labels(&self, date: &str) -> [String; 2] {
        self.t(["from", "to"], ["(부터)", "(까지)"]).map(|end| format!("{date} {end}"))
    }

    pub fn checkbox(&self, name: &str, label: &str) -> Markup {
        tick(name, "true", label, self.parameter(name) == "true")
    }

    pub fn select(&self, name: &str, options: &[(&str, &str)]) -> Markup {
        self.menu(name, options, self.parameter(name))
    }

    /// One of `words`, or any.
    pub fn choice<W: Label + Display>(&self, name: &str, words: &[W]) -> Markup {
        let any = vec![(String::new(), self.t("All", "전체"))];
        self.menu(name, &[any, self.options(words)].concat(), self.parameter(name))
    }

    /// For a bulk action's dialog: the filters that it keeps to, whatever the boxes behind it hold.
    pub fn in_force(&self, filters: &[(String, &str)]) -> Markup {
        let set = filters.iter().filter(|(_, value)| !value.is_empty());
        let set = Vec::from_iter(set.map(|(label, value)| format!("{label}: {value}")));
        html! {
            div.callout.plain.in-force {
                @if set.is_empty() {
                    strong { (self.t("No filter is in force.", "적용된 조건이 없습니다.")) }
                } @else {
                    strong { (self.t("Filters in force", "적용된 조건")) }
                    ul { @for filter in set { li { (filter) } } }
                }
            }
        }
    }

    /// Links that set one parameter, and return the list that `cursor` pages to its start.
    pub fn tabs(&self, name: &str, cursor: &str, options: &[(&str, &str)]) -> Markup {
        html! {
            div.tabs {
                @for (value, text) in options {
                    a href={ (self.with(&[(name, value), (cursor, "")])) "#" (cursor) }
                        aria-current=[(self.parameter(name) == *value).then_some("true")] { (text) }
                }
            }
        }
    }

    /// Links to pages that stand side by side.
    pub fn page_tabs(&self, pages: &[(String, &str)]) -> Markup {
        html! {
            div.tabs.pages {
                @for (address, text) in pages {
                    @let is_here = address.split('?').next() == Some(&self.path);
                    a href=(address) aria-current=[is_here.then_some("page")] { (text) }
                }
            }
        }
    }

    /// One page of a list, or `nothing`, with links to the pages around it.
    pub fn paged<T>(&self, cursor: &str, page: &Page<T>, rows: Markup, nothing: &str) -> Markup {
        let is_first = self.parameter(cursor).is_empty();
        let link = |position| format!("{}#{cursor}", self.with(&[(cursor, position)]));
        html! {
            @if page.items.is_empty() { (empty(nothing)) } @else { (rows) }
            @if !is_first || page.next_cursor.is_some() {
                footer.pager {
                    @if !is_first { a.button href=(link("")) { (self.t("Newest", "처음으로")) } }
                    @if let Some(next) = &page.next_cursor {
                        a.button rel="next" href=(link(next)) { (self.t("Older", "다음")) }
                    }
                }
            }
        }
    }

    /// What an empty list says: that the filters are the cause, where there are any.
    pub fn nothing<'a>(&self, unfiltered: &'a str) -> &'a str {
        let filtered = self.t("Nothing matches these filters.", "조건에 맞는 항목이 없습니다.");
        if self.has_query() { filtered } else { unfiltered }
    }
}
