//! Collects a file's bad lines, so that one error can report them all.

use makegood_core::{Code, Error, Message, Result};
use serde_json::json;

use crate::errors;

const MAX_FAULTS_LISTED: usize = 1000;

/// What is wrong with a file, line by line.
#[derive(Default)]
pub struct Faults {
    count: usize,
    listed: Vec<(u64, Option<String>, Message)>,
}

impl Faults {
    pub fn add(&mut self, line: u64, member_id: Option<&str>, cause: Message) {
        self.count += 1;
        if self.listed.len() < MAX_FAULTS_LISTED {
            self.listed.push((line, member_id.map(String::from), cause));
        }
    }

    /// Fails if any line was bad. `outcome` starts the error's text, as in "nothing was imported".
    pub fn into_result(mut self, code: Code, outcome: &str) -> Result<()> {
        self.listed.sort_by_key(|(line, ..)| *line);
        let Some((line, _, cause)) = self.listed.first() else { return Ok(()) };
        let more = match self.count {
            1 => String::new(),
            count @ ..=MAX_FAULTS_LISTED => format!(" ({count} lines are wrong)"),
            count => {
                format!(" ({count} lines are wrong; the first {MAX_FAULTS_LISTED} are listed)")
            }
        };
        let lines =
            self.listed.iter().map(|(line, _, cause)| errors::on_line(*line, cause.clone()));
        let all = Message::join(lines, "\n");
        let mut error =
            Error::new(code, errors::bad_lines(outcome, *line, cause.clone(), &more, all));
        let fault = |(line, member_id, cause): (_, _, Message)| json!({ "line": line, "memberId": member_id, "cause": cause.detail() });
        error.faults = self.listed.into_iter().map(fault).collect();
        Err(error)
    }
}
