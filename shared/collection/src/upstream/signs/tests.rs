use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use super::{
    Meaning,
    Meaning::{Entries, More, Next, Pages},
    Signs,
};

/// Returns the path and meaning of the most reliable sign that another page follows, treating
/// `reply` as a first page with ten entries.
fn strongest(reply: &Value, headers: &HeaderMap, records: &str) -> Option<(String, Meaning)> {
    let records = Vec::from_iter(records.split_terminator('.').map(String::from));
    let signs = Signs::new(reply, headers, &records, &["Meta.Total_Items".into()], (1, 10));
    signs.of_more(10).next().map(|it| (it.path.clone(), it.meaning))
}

#[test]
fn an_error_is_a_member_of_the_envelope_that_reports_trouble() {
    for (reply, path) in [
        (json!({ "error": true }), Some("error")),
        (json!({ "Error": { "code": 500 } }), Some("Error")),
        (json!({ "errors": ["expired"] }), Some("errors")),
        (json!({ "ok": false }), Some("ok")),
        (json!({ "status": "ERROR" }), Some("status")),
        (json!({ "data": { "success": "false" } }), Some("data.success")),
        (json!({ "meta": { "error_message": "busy" } }), Some("meta.error_message")),
        (json!({ "error": "no database", "total": 0 }), Some("error")),
        (json!({ "error": "timeout", "errorCode": 0 }), Some("error")),
        (json!({ "error": null, "errors": [], "errorCode": 0, "error_code": "00" }), None),
        (json!({ "error": "false", "errorLevel": "None", "status": "ok" }), None),
        (json!({ "errcode": 0, "errmsg": "정상" }), None),
        (json!({ "success": true, "errorCode": "S000" }), None),
        (json!({ "ok": false, "error": "No results found." }), None),
        (json!({ "filter": { "success": false }, "facets": { "error": 12 } }), None),
        (json!({ "error_rate": 0.5 }), None),
    ] {
        let (records, ignored) = (["data", "items"].map(String::from), ["error_rate".into()]);
        let signs = Signs::new(&reply, &HeaderMap::new(), &records, &ignored, (1, 0));
        assert_eq!(signs.error(false, false).map(|it| &*it.path), path, "{reply}");
    }
}

#[test]
fn a_page_is_announced_by_a_flag_an_address_a_token_or_a_total() {
    for (reply, path, claim) in [
        (json!({ "a": { "has_more": true } }), "a.has_more", More),
        (json!({ "done": false, "nextRecordsUrl": "/query/2" }), "done", More),
        (json!({ "IsTruncated": "true" }), "IsTruncated", More),
        (json!({ "done": true, "nextRecordsUrl": "/query/2" }), "nextRecordsUrl", Next),
        (json!({ "links": { "next": { "href": "/a?page=2" } } }), "links.next", Next),
        (json!({ "paging": { "next": { "after": "10" } } }), "paging.next", Next),
        (json!({ "@odata.nextLink": "https://a" }), "@odata.nextLink", Next),
        (json!({ "nextPageToken": "abc" }), "nextPageToken", Next),
        (json!({ "next_page": 2 }), "next_page", Next),
        (json!({ "offset": "itrA/recB" }), "offset", Next),
        (json!({ "offset": "10" }), "offset", Next),
        (json!({ "last": false, "totalElements": 25 }), "last", Next),
        (json!({ "meta": { "total_pages": 3 } }), "meta.total_pages", Pages),
        (json!({ "page": { "totalElements": 11 } }), "page.totalElements", Entries),
        (json!({ "total": "25", "limit": 10 }), "total", Entries),
    ] {
        let found = strongest(&reply, &HeaderMap::new(), "items");
        assert_eq!(found, Some((path.into(), claim)), "{reply}");
    }
    let beside = strongest(&json!([{ "totalPages": 2 }, null]), &HeaderMap::new(), "1");
    assert_eq!(beside, Some(("0.totalPages".into(), Pages)));
}

#[test]
fn a_last_page_announces_none() {
    for (reply, records) in [
        (json!({ "next_cursor": "abc", "has_more": false }), "items"),
        (json!({ "next_cursor": "", "next": null, "nextSyncToken": "abc" }), "items"),
        (json!({ "done": true, "paging": { "next": {} }, "next_page": 1 }), "items"),
        (json!({ "last": true, "totalElements": 11 }), "items"),
        (json!({ "totalPages": 1, "totalElements": 10, "offset": "0" }), "items"),
        (json!({ "offset": 10, "meta": { "offset": "+09:00" } }), "items"),
        (json!({ "total": 1250 }), "items"),
        (json!({ "filter": { "done": false }, "owner": { "total_count": 99 } }), "items"),
        (json!({ "meta": { "total_items": 99 } }), "items"),
        (json!({ "id": 1, "done": false }), ""),
    ] {
        assert_eq!(strongest(&reply, &HeaderMap::new(), records), None, "{reply}");
    }
}

#[test]
fn a_header_is_read_as_a_member_is() {
    for (name, value, claim) in [
        ("x-next-page", "2", Some(Next)),
        ("next-page", "https://a", Some(Next)),
        ("x-wp-totalpages", "2", Some(Pages)),
        ("x-total", "11", Some(Entries)),
        ("x-total-count", "11", Some(Entries)),
        ("x-next-page", "", None),
        ("x-total", "10", None),
        ("x-ratelimit-total", "5000", None),
    ] {
        let headers =
            HeaderMap::from_iter([(HeaderName::from_static(name), value.parse().unwrap())]);
        let found = strongest(&Value::Null, &headers, "");
        assert_eq!(found, claim.map(|claim| (name.into(), claim)), "{name}: {value}");
    }
}
