//! A button that opens a confirmation dialog. Every change in the console is made through such a
//! button, which is shown only to users who may make that change.

use std::fmt::Display;

use maud::{Markup, Render, html};
use serde::Serialize;

use crate::{caller::Operation, console::Visit};

pub struct Action<'a> {
    visit: &'a Visit,
    operation: Operation,
    label: &'a str,
    address: String,
    class: &'static str,
    is_wide: bool,
    question: String,
    body: Markup,
}

impl Visit {
    pub fn action<'a>(
        &'a self,
        operation: Operation,
        label: &'a str,
        address: impl Into<String>,
    ) -> Action<'a> {
        let (address, question) = (address.into(), label.into());
        let (class, is_wide, body) = Default::default();
        Action { visit: self, operation, label, address, class, is_wide, question, body }
    }
}

/// A placeholder in a dialog. The browser's script fills it with HTML from the URL `address` when
/// the dialog opens, and again whenever a field changes. The form cannot be submitted until that
/// HTML has loaded.
pub fn drawn(address: &str) -> Markup {
    html! { div.drawn data-drawn=(address) aria-live="polite" {} }
}

/// Wraps the part of a dialog that displays `values`, so that the form sends a hash of them. The
/// handler passes the latest values to `Actor::check_shown`, which refuses the action if they have
/// changed. The dialog then shows the new values.
pub fn shown(values: &impl Serialize, body: Markup) -> Markup {
    html! { div data-shown=(makegood_core::shown::digest(values)) { (body) } }
}

/// Disables the dialog's confirm button, and shows `why`. Use it in the HTML that fills a [`drawn`]
/// placeholder.
pub fn blocked(why: impl Render) -> Markup {
    html! { p.cause data-blocked { (why) } }
}

pub fn hidden(name: &str, value: impl Display) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// Makes the browser's script send the names of the fields that the user edited. Only those fields
/// are saved, so the form does not overwrite a colleague's newer changes to other fields.
pub fn only_edits() -> Markup {
    hidden("edited", "-")
}

/// Two hidden boxes, in which `console.js` shows a form's progress and any error from the server.
pub fn form_lines() -> Markup {
    html! { div.callout.blue role="status" hidden {} div.callout.red.cause role="alert" hidden {} }
}

impl Action<'_> {
    pub fn primary(self) -> Self {
        Self { class: "primary", ..self }
    }

    /// Styles the button as dangerous, for an action that cannot be undone.
    pub fn danger(self) -> Self {
        Self { class: "danger", ..self }
    }

    pub fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }

    /// Sets the dialog's title and body. `body` says what will happen, and holds the form's fields.
    pub fn asking(self, question: impl Into<String>, body: Markup) -> Self {
        Self { question: question.into(), body, ..self }
    }
}

impl Render for Action<'_> {
    fn render(&self) -> Markup {
        let v = self.visit;
        let confirm = if self.class.is_empty() { "primary" } else { self.class };
        html! {
            @if v.may(self.operation) {
                button.button.(self.class) type="button" aria-haspopup="dialog" { (self.label) }
                dialog.wide[self.is_wide] aria-label=(self.question) {
                    form method="post" action=(self.address) autocomplete="off" {
                        h2 { (self.question) }
                        (self.body)
                        (form_lines())
                        footer {
                            button.button type="button" data-close { (v.t("Cancel", "취소")) }
                            button.button.solid.(confirm) type="submit" { (self.label) }
                        }
                    }
                }
            }
        }
    }
}
