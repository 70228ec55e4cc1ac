//! Parses `operations.txt`.

use anyhow::{Context, Result};

pub struct Step {
    /// The line up to its `=>`: who acts, and what they do.
    pub text: String,
    /// The HTTP status or exit code, if it is not 200 or 0.
    pub status: Option<i32>,
    /// Names for later steps, each with the JSON pointer to its value in the reply.
    pub captures: Vec<(String, String)>,
    /// True if the result covers all history, even though the reply is no longer for it.
    pub covers_history: bool,
    /// True if the step is taken only in the first round.
    pub is_slow: bool,
}

pub fn parse(script: &str) -> Result<Vec<Step>> {
    let lines = script.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| Step::parse(line).with_context(|| line.to_owned())).collect()
}

impl Step {
    fn parse(line: &str) -> Result<Self> {
        let (text, notes) = line.split_once(" => ").unwrap_or((line, ""));
        let (status, captures, covers_history, is_slow) = Default::default();
        let mut step = Self { text: text.trim().into(), status, captures, covers_history, is_slow };
        for note in notes.split_whitespace() {
            match (note, note.split_once('=')) {
                ("grows", _) => step.covers_history = true,
                ("slow", _) => step.is_slow = true,
                (_, Some((name, pointer))) => step.captures.push((name.into(), pointer.into())),
                _ => step.status = Some(note.parse().context("an unknown word follows =>")?),
            }
        }
        Ok(step)
    }
}

/// The first word, and the rest.
pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
