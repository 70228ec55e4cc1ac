//! A figure, its reference, their ratio, and whether the target is met.

use std::fmt::{self, Display};

pub struct Line {
    name: String,
    figure: f64,
    unit: &'static str,
    reference: Option<(String, f64)>,
    target: Option<Target>,
}

/// For the ratio where there is a reference, and otherwise for the figure.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

impl Line {
    pub fn new(name: impl Into<String>, figure: f64, unit: &'static str) -> Self {
        Self { name: name.into(), figure, unit, reference: None, target: None }
    }

    pub fn beside(self, reference: impl Into<String>, figure: f64) -> Self {
        Self { reference: Some((reference.into(), figure)), ..self }
    }

    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    pub fn show(&self, judged: bool) -> String {
        let Self { name, figure, unit, .. } = self;
        let mut text = format!("{name:<64} {:>8} {unit:<2}", Rounded(*figure));
        let mut compared = *figure;
        if let Some((reference, theirs)) = &self.reference {
            compared /= theirs;
            text += &format!(" | {reference} {} {unit} | ratio {compared:.3}", Rounded(*theirs));
        }
        if let Some(target) = self.target {
            let (words, bound, met) = match target {
                Target::AtLeast(bound) => ("at least", bound, compared >= bound),
                Target::AtMost(bound) => ("at most", bound, compared <= bound),
                Target::Under(bound) => ("under", bound, compared < bound),
            };
            text += &format!(" | target {words} {bound}");
            if judged {
                text += if met { ": met" } else { ": MISSED" };
            }
        }
        text
    }
}

struct Rounded(f64);

impl Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = usize::from(self.0 < 100.0) + usize::from(self.0 < 10.0);
        f.pad(&format!("{:.decimals$}", self.0))
    }
}
