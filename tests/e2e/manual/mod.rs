//! The manual: its commands work as typed, its links resolve, and its reference matches the code.

mod commands;
mod error_codes;
mod links;
mod reference;

use std::{fs, process::Command};

use crate::support::*;

fn read(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The path and contents of each text file that matches one of these git pathspecs.
fn files(pathspecs: &[&str]) -> Vec<(String, String)> {
    let mut git = Command::new("git");
    git.args(["ls-files", "--cached", "--others", "--exclude-standard", "--"]).args(pathspecs);
    let listed = String::from_utf8(git.current_dir(project("")).output().unwrap().stdout).unwrap();
    let contents = |path: &str| Some((path.to_owned(), fs::read_to_string(project(path)).ok()?));
    let mut files = Vec::from_iter(listed.lines().filter_map(contents));
    assert!(!files.is_empty(), "git lists no file in {pathspecs:?}");
    files.sort();
    files
}

/// The language and contents of each fenced code block.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect()
}

/// What follows each occurrence of `marker`, up to the end of the text.
fn after_each<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = &'a str> {
    text.match_indices(marker).map(|(start, _)| &text[start + marker.len()..])
}

/// The start of `text`, up to the first character that is not `wanted`.
fn leading(text: &str, wanted: impl Fn(char) -> bool) -> &str {
    text.split(|it| !wanted(it)).next().unwrap_or_default()
}
