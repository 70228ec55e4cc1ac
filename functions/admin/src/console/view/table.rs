//! A table builder that adds one column at a time. Each cell carries its column's heading, so that
//! a phone can show a row as a card.

use maud::{Markup, Render, html};

pub struct Table<'a, T> {
    rows: &'a [T],
    columns: Vec<Column<'a>>,
    is_wide: bool,
}

struct Column<'a> {
    class: &'static str,
    heading: Markup,
    label: Option<&'a str>,
    cells: Vec<Markup>,
}

impl<'a, T> Table<'a, T> {
    pub fn of(rows: &'a [T]) -> Self {
        Self { rows, columns: Vec::new(), is_wide: false }
    }

    /// Marks the table as wide. Its rows then become cards on medium screens, not only on phones.
    pub fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }

    /// Adds a column of short values, which never wrap.
    pub fn column<R: Render>(self, label: &'a str, cell: impl Fn(&'a T) -> R) -> Self {
        self.add("", label, cell)
    }

    pub fn figures<R: Render>(self, label: &'a str, cell: impl Fn(&'a T) -> R) -> Self {
        self.add("figure", label, cell)
    }

    /// Adds a column of text that wraps, and takes the remaining width.
    pub fn prose<R: Render>(self, label: &'a str, cell: impl Fn(&'a T) -> R) -> Self {
        self.add("prose", label, cell)
    }

    /// A column of buttons or checkboxes. On a phone its heading is not repeated in each row.
    pub fn controls(
        mut self,
        class: &'static str,
        heading: Markup,
        cell: impl Fn(&'a T) -> Markup,
    ) -> Self {
        let cells = Vec::from_iter(self.rows.iter().map(cell));
        if cells.iter().any(|cell| !cell.0.is_empty()) {
            self.columns.push(Column { class, heading, label: None, cells });
        }
        self
    }

    fn add<R: Render>(
        mut self,
        class: &'static str,
        label: &'a str,
        cell: impl Fn(&'a T) -> R,
    ) -> Self {
        let cells = self.rows.iter().map(|row| cell(row).render()).collect();
        self.columns.push(Column { class, heading: label.render(), label: Some(label), cells });
        self
    }

    pub fn finish(self) -> Markup {
        html! {
            div.rows.many[self.is_wide || self.columns.len() > 5] { table {
                thead { tr {
                    @for column in &self.columns { th.(column.class) { (column.heading) } }
                } }
                tbody {
                    @for row in 0..self.rows.len() {
                        tr {
                            @for column in &self.columns {
                                td.(column.class) data-label=[column.label] { (column.cells[row]) }
                            }
                        }
                    }
                }
            } }
        }
    }
}
