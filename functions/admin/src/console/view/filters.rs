//! Filters and paging. Both live in the address, so that any view can be sent to a colleague.

use std::fmt::Display;

use makegood_shared::page::Page;
use maud::{Markup, html};

use super::{empty, labels::Label};
use crate::console::Visit;

impl Visit {
    pub fn filters(&self, fields: Markup) -> Markup {
        html! {
            form.filters role="search" action=(self.path) {
                (fields)
                div.tools {
                    button.button { (self.t("Search", "조회")) }
                    @if self.has_query() { a href=(self.path) { (self.t("Clear", "초기화")) } }
                }
            }
        }
    }

    /// `kind` is an input's type.
    pub fn input(&self, kind: &str, name: &str, label: &str) -> Markup {
        html! {
            label.field {
                span { (label) }
                input type=(kind) name=(name) value=(self.parameter(name));
            }
        }
    }

    pub fn days(&self) -> Markup {
        html! {
            div.pair {
                (self.input("date", "from", self.t("From", "시작일")))
                (self.input("date", "to", self.t("To", "종료일")))
            }
        }
    }

    pub fn checkbox(&self, name: &str, label: &str) -> Markup {
        html! {
            label.check {
                input type="checkbox" name=(name) value="true"
                    checked[self.parameter(name) == "true"];
                (label)
            }
        }
    }

    /// Of values and their names.
    pub fn select(&self, name: &str, label: &str, options: &[(&str, &str)]) -> Markup {
        html! {
            label.field {
                span { (label) }
                select name=(name) {
                    @for (value, text) in options {
                        option value=(value) selected[self.parameter(name) == *value] { (text) }
                    }
                }
            }
        }
    }

    /// One of `words`, or any.
    pub fn choice<W: Label + Display>(&self, name: &str, label: &str, words: &[W]) -> Markup {
        let values = Vec::from_iter(words.iter().map(W::to_string));
        let named = values.iter().zip(words).map(|(value, word)| (&**value, self.name(*word)));
        let any = [("", self.t("All", "전체"))];
        self.select(name, label, &Vec::from_iter(any.into_iter().chain(named)))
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
