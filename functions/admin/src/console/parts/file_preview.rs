//! The first rows of a chosen file. The script fills the form's column menus from their header.

use makegood_money::{csv_file, reports::reconcile::file::MAX_BYTES};
use makegood_runtime::{Answer, extract::Body};
use maud::{Markup, html};

use crate::console::{Fragment, Visit};

pub const PATH: &str = "/console/file-preview";
const CELL_CHARS: usize = 40;

/// Where the preview appears, once the form's file is chosen.
pub fn place() -> Markup {
    html! { div.file-preview data-preview=(PATH) aria-live="polite" {} }
}

/// A menu of the file's columns. `blank` says what choosing none means; without it, one is required.
pub fn column_menu(v: &Visit, name: &str, label: &str, blank: Option<&str>) -> Markup {
    html! {
        label.field {
            span { (label) }
            select name=(name) data-columns required[blank.is_none()] {
                option value="" { (blank.unwrap_or(v.t("Choose a column", "열 선택"))) }
            }
        }
    }
}

pub async fn show(v: Visit, Body(file): Body<MAX_BYTES>) -> Answer<Fragment> {
    let preview = csv_file::preview(&file)?;
    Ok(Fragment(html! {
        table {
            caption { (v.t("The file's first rows", "파일의 처음 몇 행")) }
            thead { tr { @for name in &preview.header { th { (name) } } } }
            tbody {
                @for row in &preview.rows {
                    tr { @for cell in row { td { (String::from_iter(cell.chars().take(CELL_CHARS))) } } }
                }
            }
        }
    }))
}
