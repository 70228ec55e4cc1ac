//! The results of all checks. Identical results from several functions are shown once.

use std::io::{self, Write};

use anyhow::Result;
use makegood_core::check::{Check, Outcome};
use serde::Serialize;

#[derive(Default)]
pub struct Findings(Vec<Finding>);

#[derive(Serialize)]
struct Finding {
    #[serde(flatten)]
    check: Check,
    /// The functions that reported this result. Empty for a check that the command ran itself.
    functions: Vec<&'static str>,
}

impl Findings {
    pub fn add(&mut self, check: Check) {
        self.add_from(None, check);
    }

    pub fn add_from(&mut self, function: Option<&'static str>, check: Check) {
        match self.0.iter_mut().find(|known| known.check == check) {
            Some(known) => known.functions.extend(function),
            None => self.0.push(Finding { check, functions: Vec::from_iter(function) }),
        }
    }

    pub fn has_failure(&self) -> bool {
        self.count(Outcome::Failed) > 0
    }

    pub fn print(&self, json: bool) -> Result<()> {
        let text = if json { serde_json::to_string_pretty(&self.0)? } else { self.table() };
        match writeln!(io::stdout(), "{text}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.0.iter().filter(|it| it.check.outcome == outcome).count()
    }

    fn table(&self) -> String {
        let mut lines = Vec::new();
        for Finding { check, functions } in &self.0 {
            let word = match check.outcome {
                Outcome::Ok => "ok",
                Outcome::Warning => "warning",
                Outcome::Failed => "FAILED",
            };
            let by = match functions.is_empty() {
                true => String::new(),
                false => format!(" [{}]", functions.join(", ")),
            };
            lines.push(format!("{word:9}{}: {}{by}", check.name, check.detail));
            lines.extend(check.advice.iter().map(|advice| format!("{:9}-> {advice}", "")));
        }
        let [ok, warnings, failed] =
            [Outcome::Ok, Outcome::Warning, Outcome::Failed].map(|it| self.count(it));
        lines.extend([String::new(), format!("ok: {ok}, warnings: {warnings}, failed: {failed}")]);
        // Remove control characters, so that text from a source or a provider cannot control the
        // terminal.
        Vec::from_iter(lines.iter().map(|line| line.replace(char::is_control, " "))).join("\n")
    }
}
