//! Keeps a report's parts in a temporary file, and prints them as one report.
//!
//! Only one part is in memory at a time, so a report can have any size. Nothing is printed until the
//! last part has arrived, so a failed download cannot be mistaken for a whole report.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, Write},
};

use anyhow::{Context, Result};
use makegood_money::reports::table::{Report, Table};
use serde_json::Value;

use crate::operate::output::{self, Output};

const NO_SPACE: &str = "cannot keep the report in a temporary file; TMPDIR sets its folder";

pub struct Spool {
    report: Report,
    /// One line of JSON for each part. The file has no name, and is gone when the command ends.
    file: File,
    is_final: bool,
}

impl Spool {
    pub fn new(report: Report) -> Result<Self> {
        Ok(Self { report, file: tempfile::tempfile().context(NO_SPACE)?, is_final: true })
    }

    pub fn push(&mut self, part: &Value) -> Result<()> {
        self.is_final &= part["isFinal"] != false;
        self.file.write_all(format!("{part}\n").as_bytes()).context(NO_SPACE)
    }

    pub fn print(&self, output: &Output, csv: bool) -> Result<()> {
        if !self.is_final {
            eprintln!("The last day is not over, so these figures can still change.");
        }
        match (output.json, csv) {
            (true, _) => self.print_json(),
            (false, true) => self.print_csv(),
            (false, false) => self.print_table(output),
        }
    }

    fn parts(&self) -> Result<impl Iterator<Item = Result<Value>>> {
        (&self.file).rewind()?;
        Ok(BufReader::new(&self.file).lines().map(|line| Ok(line?.parse()?)))
    }

    fn tables(&self) -> Result<impl Iterator<Item = Result<Table>>> {
        Ok(self.parts()?.map(|part| Ok(Table::new(self.report, part?)?)))
    }

    /// Prints the first part, with the items of all the parts.
    fn print_json(&self) -> Result<()> {
        let mut first = self.parts()?.next().context("the report has no part")??;
        match first.get_mut("items").and_then(Value::as_array_mut) {
            Some(items) if !items.is_empty() => items.clear(),
            _ => return output::print(&format!("{first:#}")),
        }
        let frame = format!("{first:#}");
        let (before, after) =
            frame.split_once(r#""items": []"#).context("the items are missing")?;
        // Each line is printed once the next is known, because only the last item has no comma.
        let (mut waiting, mut comma) = (format!(r#"{before}"items": ["#), "");
        for part in self.parts()? {
            for item in super::items(&mut part?)? {
                output::print(&(waiting + comma))?;
                (waiting, comma) = (format!("    {item:#}").replace('\n', "\n    "), ",");
            }
        }
        output::print(&format!("{waiting}\n  ]{after}"))
    }

    fn print_csv(&self) -> Result<()> {
        let columns = self.columns()?;
        for (place, table) in self.tables()?.enumerate() {
            let mut table = table?;
            table.columns.clone_from(&columns);
            let csv = table.csv(usize::MAX)?;
            let after_header = csv.split_once('\n').map_or("", |(_, rows)| rows);
            if let Some(text) = (if place == 0 { &csv } else { after_header }).strip_suffix('\n') {
                output::print(text)?;
            }
        }
        Ok(())
    }

    fn print_table(&self, output: &Output) -> Result<()> {
        let columns = self.columns()?;
        let (mut widths, mut is_empty) = (Vec::from_iter(columns.iter().map(String::len)), true);
        for table in self.tables()? {
            for row in table?.rows {
                for (width, cell) in widths.iter_mut().zip(output::cells(&row, &columns)) {
                    *width = cell.chars().count().max(*width);
                }
                is_empty = false;
            }
        }
        if is_empty {
            return output.table(&[], "");
        }
        output::print(&output::line(&columns, &widths))?;
        for table in self.tables()? {
            for row in table?.rows {
                output::print(&output::line(&output::cells(&row, &columns), &widths))?;
            }
        }
        Ok(())
    }

    /// The columns of the last part. Those of an earlier part can be fewer, if a payee got their
    /// first cans in a new currency during the download.
    fn columns(&self) -> Result<Vec<String>> {
        (&self.file).rewind()?;
        let last =
            BufReader::new(&self.file).lines().last().context("the report has no part")??;
        Ok(Table::new(self.report, last.parse()?)?.columns)
    }
}
