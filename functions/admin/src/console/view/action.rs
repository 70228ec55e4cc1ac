//! A button that opens a confirmation. Every change goes through one, and only operators see any.

use makegood_shared::text::REASON_CHARS;
use maud::{Markup, Render, html};

use crate::{caller::Right, console::Visit};

pub struct Action<'a> {
    visit: &'a Visit,
    label: &'a str,
    address: String,
    class: &'static str,
    question: String,
    body: Markup,
}

impl Visit {
    pub fn action<'a>(&'a self, label: &'a str, address: impl Into<String>) -> Action<'a> {
        let (address, question) = (address.into(), label.into());
        Action { visit: self, label, address, class: "", question, body: html! {} }
    }

    pub fn reason_field(&self, required: bool) -> Markup {
        let optional = self.t("Reason (optional)", "사유 (선택)");
        html! {
            label.field {
                span { (if required { self.t("Reason", "사유") } else { optional }) }
                input name="reason" maxlength=(REASON_CHARS) required[required] autocomplete="off";
            }
        }
    }
}

impl Action<'_> {
    pub fn primary(self) -> Self {
        Self { class: "primary", ..self }
    }

    /// For what cannot be undone.
    pub fn danger(self) -> Self {
        Self { class: "danger", ..self }
    }

    /// `body` says what will happen, and holds the form's fields.
    pub fn asking(self, question: impl Into<String>, body: Markup) -> Self {
        Self { question: question.into(), body, ..self }
    }
}

impl Render for Action<'_> {
    fn render(&self) -> Markup {
        let v = self.visit;
        let confirm = if self.class.is_empty() { "primary" } else { self.class };
        html! {
            @if v.may(Right::Operate) {
                button.button.(self.class) type="button" aria-haspopup="dialog" { (self.label) }
                dialog aria-label=(self.question) {
                    form method="post" action=(self.address) {
                        h2 { (self.question) }
                        (self.body)
                        div.callout.red role="alert" hidden {}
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
