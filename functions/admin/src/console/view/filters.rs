//! Filters and paging. Both are kept in the URL, so that a view can be shared as a link.

use std::fmt::Display;

use makegood_core::page::Page;
use maud::{Markup, html};

use super::{
    empty,
    inputs::{Input, tick},
    labels::Label,
};
use crate::console::Visit;

/// The URL keeps the cursors of at most this many earlier pages. The link to the previous page
/// needs them, because a cursor can only page forward.
const PAGES_BACK: usize = 20;

impl Visit {
    /// The filter form. Autocomplete is off. Otherwise the browser's Back button would restore the
    /// values last typed, which may differ from the filters that the list is using.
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

    /// A filter field, filled in from the query string.
    pub fn filter<'a>(&self, name: &'a str) -> Input<'a> {
        self.field(name).value(Some(self.parameter(name)))
    }

    /// The `from` and `to` date filters. `date` is the prefix of both labels: "Created" gives
    /// "Created from" and "Created to".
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

    /// A filter menu with an "All" option, followed by an option for each enum value in `words`.
    pub fn choice<W: Label + Display>(&self, name: &str, words: &[W]) -> Markup {
        let any = vec![(String::new(), self.t("All", "전체"))];
        self.menu(name, &[any, self.options(words)].concat(), self.parameter(name))
    }

    /// Lists the filters that a bulk action will use, for its confirmation dialog. They come from
    /// the URL, so they differ from the filter form if the user typed there without pressing
    /// Search.
    pub fn applied_filters(&self, filters: &[(String, &str)]) -> Markup {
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

    /// Tabs that set the query parameter `name`, and go back to the list's first page. `cursor` is
    /// the name of the list's paging parameter.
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

    /// Renders one page of a list, with links to the previous and next pages. If the list is empty,
    /// it shows the text `nothing` instead of the rows.
    pub fn paged<T>(&self, cursor: &str, page: &Page<T>, rows: Markup, nothing: &str) -> Markup {
        let (here, earlier) = (self.parameter(cursor), &format!("{cursor}Before"));
        // Collect the cursors of the earlier pages, followed by this page's cursor.
        let mut trail = Vec::new();
        if !here.is_empty() {
            trail = [self.parameters(earlier), vec![here]].concat();
        }
        let link = |trail: &[&str]| {
            let (position, before) = trail.split_last().unwrap_or((&"", &[]));
            let before = &before[before.len().saturating_sub(PAGES_BACK)..];
            let mut changes = vec![(cursor, *position), (earlier.as_str(), "")];
            changes.extend(before.iter().map(|position| (earlier.as_str(), *position)));
            format!("{}#{cursor}", self.with(&changes))
        };
        html! {
            @if page.items.is_empty() { (empty(nothing)) } @else { (rows) }
            @if !trail.is_empty() || page.next_cursor.is_some() {
                footer.pager {
                    @if !trail.is_empty() { a.button href=(link(&[])) { (self.t("Newest", "처음으로")) } }
                    @if trail.len() > 1 {
                        a.button rel="prev" href=(link(&trail[..trail.len() - 1])) { (self.t("Newer", "이전")) }
                    }
                    @if let Some(next) = &page.next_cursor {
                        a.button rel="next" href=(link(&[trail.clone(), vec![next.as_str()]].concat())) { (self.t("Older", "다음")) }
                    }
                }
            }
        }
    }

    /// The text for an empty list: "Nothing matches these filters" if there are filters, and
    /// `unfiltered` otherwise.
    pub fn nothing<'a>(&self, unfiltered: &'a str) -> &'a str {
        let filtered = self.t("Nothing matches these filters.", "조건에 맞는 항목이 없습니다.");
        if self.has_query() { filtered } else { unfiltered }
    }
}
