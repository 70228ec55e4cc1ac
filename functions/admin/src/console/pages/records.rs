//! One collected record, with its earlier versions.

use std::collections::BTreeMap;

use axum::extract::State;
use makegood_collection::record::CollectedRecord;
use makegood_core::page::Page;
use maud::{Markup, html};
use serde_json::value::RawValue;

use super::{CURSOR, ListPage};
use crate::{
    Shared,
    console::{
        Section, Visit,
        language::say,
        parts::{records::lookup_form, runs::chosen_job},
        view::{Screen, Table, Tone, badge, empty, long_text, or_dash, panel},
    },
};

const VERSIONS_SHOWN: u32 = 20;
const FIELDS_SHOWN: usize = 300;
const MAX_DEPTH: u32 = 8;

pub async fn show(v: Visit, State(app): Shared) -> ListPage {
    let (job, key) =
        (chosen_job(&app.collection, v.parameter("jobName")), v.parameter("recordKey").trim());
    let versions = match key {
        "" => Ok(empty(v.t("Type a record's key.", "레코드 키를 입력하세요."))),
        _ => {
            let paging = v.paging(CURSOR, VERSIONS_SHOWN);
            app.collection.record_history(&job, key, &paging).await.map(|page| table(&v, &page))
        }
    };
    let (status, versions) = v.or_problem(versions);
    let keeps_history = app.collection.source(&job).is_some_and(|source| source.history);
    let note = html! {
        @if !keeps_history {
            small { (v.t("This source does not keep earlier versions.", "이 수집 대상은 이전 버전을 보관하지 않습니다.")) }
        }
    };
    let body = html! {
        (lookup_form(&v, &app.collection))
        (panel(CURSOR, v.t("Versions, newest first", "버전 (최신순)"), note, versions))
    };
    let title = Some(v.t("Record", "레코드"));
    (status, v.page(Screen { title, ..Section::Sources.screen() }, body))
}

fn table(v: &Visit, page: &Page<CollectedRecord>) -> Markup {
    let versions = html! {
        @for (place, version) in page.items.iter().enumerate() {
            details.version open[place == 0] {
                summary {
                    (v.exact_time(version.changed_at))
                    @if version.deleted_at.is_some() { " " (badge(Tone::Plain, v.t("Gone", "삭제됨"))) }
                }
                (contents(v, &version.payload))
            }
        }
    };
    v.paged(CURSOR, page, versions, v.t("There is no earlier version.", "이전 버전이 없습니다."))
}

fn contents(v: &Visit, record: &RawValue) -> Markup {
    let (json, mut fields) = (record.get(), Vec::new());
    add_fields(&mut fields, String::new(), record, MAX_DEPTH);
    let table = Table::of(&fields[..fields.len().min(FIELDS_SHOWN)])
        .column(v.t("Field", "항목"), |(path, _)| html! { code.key { (path) } })
        .prose(v.t("Value", "값"), |(_, value)| or_dash(value.as_deref().map(long_text)));
    html! {
        (table.finish())
        @if fields.len() > FIELDS_SHOWN {
            (empty(&say!(v, "These are the first {FIELDS_SHOWN} fields. The JSON has them all.", "처음 {FIELDS_SHOWN}개 항목입니다. 전체는 JSON에서 확인하세요.")))
        }
        div.padded { details.more {
            summary { "JSON" }
            div.copyable { div.url { (json) } (v.copy_button(json)) }
        } }
    }
}

/// Flattens `json` into `fields`, giving each value a path such as `owners[0].name`. Numbers are
/// never parsed, so they keep every digit. Values nested deeper than `depth` are left as JSON text.
fn add_fields(
    fields: &mut Vec<(String, Option<String>)>,
    path: String,
    json: &RawValue,
    depth: u32,
) {
    let text = json.get();
    let mut children = Vec::new();
    if let Ok(object) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        let dot = if path.is_empty() { "" } else { "." };
        children.extend(object.into_iter().map(|(name, it)| (format!("{path}{dot}{name}"), it)));
    } else if let Ok(list) = serde_json::from_str::<Vec<&RawValue>>(text) {
        children.extend(list.into_iter().enumerate().map(|(at, it)| (format!("{path}[{at}]"), it)));
    }
    if children.is_empty() || depth == 0 {
        let string_or_null = serde_json::from_str::<Option<String>>(text);
        return fields.push((path, string_or_null.unwrap_or_else(|_| Some(text.into()))));
    }
    for (path, child) in children {
        add_fields(fields, path, child, depth - 1);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_record_is_listed_by_path_with_its_exact_values() {
        let json = r#"{"imo": 12345678901234567890123, "flag": null, "tons": 1.50,
                       "owners": [{"name": "\uc0c8\ubcbd", "ships": [1]}], "tags": []}"#;
        let mut fields = Vec::new();
        super::add_fields(&mut fields, String::new(), serde_json::from_str(json).unwrap(), 3);
        let shown =
            fields.iter().map(|(path, it)| format!("{path}={}", it.as_deref().unwrap_or("")));
        assert_eq!(
            Vec::from_iter(shown).join(" "),
            "flag= imo=12345678901234567890123 owners[0].name=새벽 owners[0].ships=[1] tags=[] tons=1.50"
        );
    }
}
