//! Previews the first rows of a chosen file, and suggests its column names in the form's fields.

use makegood_money::csv_file::{self, MAX_BYTES};
use makegood_runtime::{Answer, extract::Body};
use maud::{Markup, html};

use crate::console::{Fragment, Visit};

pub const PATH: &str = "/console/file-preview";
const CELL_CHARS: usize = 40;

/// An empty element, which the script fills with the preview when the user chooses a file.
pub fn place() -> Markup {
    html! { div.file-preview data-preview=(PATH) aria-live="polite" {} }
}

/// Renders an input in which the user names a column of the uploaded file. `blank` is the
/// placeholder, which says what leaving the input blank means. If `blank` is `None`, the input is
/// required. The preview suggests column names, but any name can be typed, because the preview may
/// have picked the wrong header row.
pub fn column_field(v: &Visit, name: &str, label: &str, blank: Option<&str>) -> Markup {
    html! {
        label.field {
            span { (label) }
            input name=(name) list="file-columns" required[blank.is_none()] autocomplete="off"
                placeholder=(blank.unwrap_or(v.t("Choose a column", "열 선택")));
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
        datalist #file-columns { @for name in &preview.header { option value=(name) {} } }
    }))
}
