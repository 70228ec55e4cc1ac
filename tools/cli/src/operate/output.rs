//! Results go to standard output, as a table or as JSON. Progress and errors go to standard error.

use std::io::{self, Write};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use makegood_core::Error;
use serde_json::Value;

pub struct Output {
    pub json: bool,
}

impl Output {
    /// A row for each item. `columns` names fields, with a space between; free text goes last.
    pub fn table(&self, items: &[Value], columns: &str) -> Result<()> {
        match (self.json, items) {
            (true, _) => print(&serde_json::to_string_pretty(items)?),
            (false, []) => print("There are none."),
            (false, _) => print(&table(items, &Vec::from_iter(columns.split(' ')))),
        }
    }

    /// A line for each of `fields`.
    pub fn record(&self, item: &Value, fields: &str) -> Result<()> {
        let lines = fields.split(' ').map(|field| vec![field.into(), cell(&item[field])]);
        print(&if self.json { format!("{item:#}") } else { align(lines.collect()) })
    }

    /// Prints a table below a record. It prints nothing if `items` is empty or the output is JSON.
    pub fn details(&self, items: &Value, columns: &str) -> Result<()> {
        match items.as_array().filter(|items| !self.json && !items.is_empty()) {
            Some(items) => print("").and_then(|()| self.table(items, columns)),
            None => Ok(()),
        }
    }
}

/// Drawn only on a terminal.
pub fn progress(length: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} {elapsed}")?;
    Ok(ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// Prints an error, with a table of its faults if it has several.
pub fn error(error: &anyhow::Error) {
    eprintln!("error: {}", printable(&format!("{error:#}")));
    let faults = error.downcast_ref::<Error>().map_or(&[][..], |error| &error.faults);
    if let Some(Value::Object(first)) = faults.first() {
        // In reverse, which puts `cause` last.
        let columns = first.keys().rev().map(String::as_str);
        let filled = columns.filter(|column| faults.iter().any(|fault| !fault[column].is_null()));
        eprintln!("{}", table(faults, &Vec::from_iter(filled)));
    }
}

/// A closed pipe, as after `| head`, is not an error.
pub fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn table(items: &[Value], columns: &[&str]) -> String {
    let header = columns.iter().map(|column| column.to_string()).collect();
    align([header].into_iter().chain(items.iter().map(|item| cells(item, columns))).collect())
}

fn align(rows: Vec<Vec<String>>) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..rows[0].len()).filter_map(width));
    Vec::from_iter(rows.iter().map(|row| line(row, &widths))).join("\n")
}

/// The texts of an item's row in a table.
pub fn cells(item: &Value, columns: &[impl AsRef<str>]) -> Vec<String> {
    columns.iter().map(|column| cell(&item[column.as_ref()])).collect()
}

/// Pads each text to the width of its column.
pub fn line(cells: &[String], widths: &[usize]) -> String {
    let cells = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
    String::from_iter(cells).trim_end().to_owned()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => printable(text),
        other => printable(&other.to_string()),
    }
}

/// Removes control characters, so that text from members or providers cannot control the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
