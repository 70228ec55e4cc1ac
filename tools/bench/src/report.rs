//! A row of the results: a figure, its reference, their ratio, and whether the target is met.

use std::fmt::{self, Display};

pub const HEADING: &str =
    "| Measure | Makegood | Reference | Ratio | Target |\n|---|---|---|---|---|";

pub struct Line {
    name: String,
    figure: f64,
    unit: &'static str,
    reference: Option<(String, f64)>,
    target: Option<Target>,
}

/// A target applies to the ratio if the line has a reference, and otherwise to the figure.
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

    /// Formats the line as a row of the table in `docs/benchmarks.md`.
    pub fn row(&self, judged: bool) -> String {
        let with_unit = |figure| match self.unit {
            "" => Rounded(figure).to_string(),
            "/s" => format!("{} a second", Rounded(figure)),
            unit => format!("{} {unit}", Rounded(figure)),
        };
        let (mut compared, mut reference, mut ratio) = (self.figure, String::new(), String::new());
        if let Some((name, theirs)) = &self.reference {
            compared /= theirs;
            reference = format!("{name}: {}", with_unit(*theirs));
            ratio = format!("{compared:.*}", if compared < 0.1 { 3 } else { 2 });
        }
        let target = self.target.map(|target| {
            let (words, bound, is_met) = match target {
                Target::AtLeast(bound) => ("at least", bound, compared >= bound),
                Target::AtMost(bound) => ("at most", bound, compared <= bound),
                Target::Under(bound) => ("under", bound, compared < bound),
            };
            format!("{words} {bound}{}", if judged && !is_met { ": **missed**" } else { "" })
        });
        let (name, figure) = (self.name.trim(), with_unit(self.figure));
        format!("| {name} | {figure} | {reference} | {ratio} | {} |", target.unwrap_or_default())
    }
}

/// Shows three significant digits or the whole number, with commas between the thousands.
pub struct Rounded(pub f64);

impl Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(number) = *self;
        let whole = number.round();
        if whole >= 1000.0 && whole.is_finite() {
            write!(f, "{},{:03}", Self((whole / 1000.0).floor()), whole % 1000.0)
        } else if number >= 100.0 || number == whole {
            write!(f, "{whole}")
        } else {
            write!(f, "{number:.*}", if number < 10.0 { 2 } else { 1 })
        }
    }
}
