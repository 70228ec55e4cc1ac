//! Every release's data, callers and configuration still work after an upgrade.
//! `docs/compatibility.md` describes the checks.

mod allowed;
mod fixture;
mod history;
mod offers;
mod release;
mod replies;
mod reports;
mod sales;
mod site;
mod under_load;
mod upgrade;

use std::{
    fs,
    path::{Path, PathBuf},
};

fn read(file: impl AsRef<Path>) -> String {
    let file = file.as_ref();
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"))
}

/// The files at any depth, in order.
fn files_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        match entry.unwrap().path() {
            path if path.is_dir() => files.extend(files_in(path)),
            path => files.push(path),
        }
    }
    files.sort();
    files
}

#[track_caller]
fn assert_none(what: &str, faults: &[String]) {
    assert!(faults.is_empty(), "{what}:\n{}", faults.join("\n"));
}

#[track_caller]
fn assert_names(faults: &[String], text: &str) {
    assert!(faults.iter().any(|fault| fault.contains(text)), "no {text:?} in {faults:#?}");
}
