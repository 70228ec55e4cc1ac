//! The first rows of a chosen file. Its header's names are offered in the form's column fields.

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

/// A field for a column's name. `blank` says what leaving it empty means; without it, it is required.
/// A name can also be typed, because the preview may have taken the wrong row for the header.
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
