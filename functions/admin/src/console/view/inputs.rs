//! Form inputs. Each input's label and type are looked up by its name in `console/fields.rs`.

use std::fmt::Display;

use chrono::NaiveDateTime;
use makegood_core::{Field, Result, text::REASON_CHARS, time::DateTime};
use maud::{Markup, Render, html};

use super::{action::hidden, labels::Label};
use crate::{
    console::{
        FormData, Visit,
        fields::{Kind, kind_of},
        form::unambiguous,
        language::say,
    },
    errors,
};

const TO_THE_MINUTE: &str = "%Y-%m-%dT%H:%M";
/// The `max` of date inputs. Without a maximum, a browser lets a year have six digits.
const LAST_DAY: &str = "9999-12-31";
const LAST_MINUTE: &str = "9999-12-31T23:59";

pub struct Input<'a> {
    name: &'a str,
    label: String,
    value: Option<String>,
    placeholder: Option<&'a str>,
    is_required: bool,
}

impl Visit {
    pub fn field<'a>(&self, name: &'a str) -> Input<'a> {
        Input { name, label: self.label(name), value: None, placeholder: None, is_required: false }
    }

    pub fn reason_field(&self, required: bool) -> Markup {
        let optional = self.t("Reason (optional)", "사유 (선택)");
        html! {
            label.field {
                span { (if required { self.t("Reason", "사유") } else { optional }) }
                input name="reason" maxlength=(REASON_CHARS) required[required];
            }
        }
    }

    /// A drop-down menu. Each option is a value and its label.
    pub fn menu(&self, name: &str, options: &[(impl AsRef<str>, &str)], chosen: &str) -> Markup {
        self.menu_labelled(name, &self.label(name), options, chosen)
    }

    pub fn menu_labelled(
        &self,
        name: &str,
        label: &str,
        options: &[(impl AsRef<str>, &str)],
        chosen: &str,
    ) -> Markup {
        html! {
            label.field {
                span { (label) }
                select name=(name) {
                    @for (value, text) in options {
                        option value=(value.as_ref()) selected[value.as_ref() == chosen] { (text) }
                    }
                }
            }
        }
    }

    pub fn options<W: Label + Display>(&self, words: &[W]) -> Vec<(String, &'static str)> {
        words.iter().map(|word| (word.to_string(), self.name(*word))).collect()
    }

    pub fn time_to_edit(&self, time: DateTime) -> String {
        time.with_timezone(&self.zone).format(TO_THE_MINUTE).to_string()
    }

    /// Parses a time field. If the user left the field unchanged, this returns `stored`. The field
    /// shows no seconds, so parsing it would drop the stored time's seconds.
    pub fn typed_time(
        &self,
        form: &FormData,
        name: &str,
        stored: Option<DateTime>,
    ) -> Result<Option<DateTime>> {
        let Some(typed) = form.get(name) else { return Ok(None) };
        if stored.is_some_and(|time| self.time_to_edit(time) == typed) {
            return Ok(stored);
        }
        let local = NaiveDateTime::parse_from_str(typed, TO_THE_MINUTE).ok();
        let time = local.and_then(|time| time.and_local_timezone(self.zone).earliest());
        Ok(Some(time.ok_or_else(|| errors::no_such_time(Field(name), self.zone))?.to_utc()))
    }

    pub fn file_field(&self, label: &str, max_bytes: usize) -> Markup {
        let most = max_bytes / (1024 * 1024);
        let too_large = say!(
            self,
            "This file is over {most} MB. The command line sends a larger one in pieces.",
            "파일이 {most}MB를 넘습니다. 더 큰 파일은 명령줄 도구가 나누어 보냅니다.",
        );
        self.file_field_saying(label, max_bytes, &too_large)
    }

    /// Renders a file input that shows the message `too_large` for a file over `max_bytes`.
    pub fn file_field_saying(&self, label: &str, max_bytes: usize, too_large: &str) -> Markup {
        html! {
            label.field {
                span { (label) }
                input type="file" name="file" accept=".csv,.tsv,.txt,.xlsx" required
                    data-max-bytes=(max_bytes) data-too-large=(too_large);
            }
        }
    }
}

pub fn tick(name: &str, value: &str, label: &str, is_ticked: bool) -> Markup {
    html! { label.check { input type="checkbox" name=(name) value=(value) checked[is_ticked]; span { (label) } } }
}

/// Renders a hidden idempotency key, so that a form sent twice takes effect once. The field is
/// empty, and `console.js` fills it in. If the server made the key, every automatic refresh would
/// bring a new key, and the script would treat an unchanged page as changed.
pub fn once() -> Markup {
    hidden("key", "")
}

impl<'a> Input<'a> {
    pub fn labelled(self, label: &str) -> Self {
        Self { label: label.into(), ..self }
    }

    pub fn value(self, value: Option<impl Display>) -> Self {
        Self { value: value.map(|value| value.to_string()), ..self }
    }

    /// Sets the placeholder, which says what a blank field means.
    pub fn blank(self, placeholder: &'a str) -> Self {
        Self { placeholder: Some(placeholder), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }
}

/// Number fields use `type="text"`. With `type="number"`, a browser would silently discard a value
/// such as `5,000`.
impl Render for Input<'_> {
    fn render(&self) -> Markup {
        let (kind, keyboard, max) = match kind_of(self.name) {
            Kind::Text => ("text", None, None),
            Kind::Whole => ("text", Some("numeric"), None),
            Kind::Amount => ("text", Some("decimal"), None),
            Kind::Day => ("date", None, Some(LAST_DAY)),
            Kind::Time => ("datetime-local", None, Some(LAST_MINUTE)),
        };
        let value = self.value.as_deref().map(|value| unambiguous(self.name, value));
        html! {
            label.field {
                span { (self.label) }
                input type=(kind) name=(self.name) value=[value] inputmode=[keyboard] max=[max]
                    placeholder=[self.placeholder] required[self.is_required] autocapitalize="off";
            }
        }
    }
}
