//! Whether a reply with no entries is an error in the dress of an answer.

use serde_json::Value;

use super::{Member, Place, Signs, has, is_set, letters};

impl Signs<'_> {
    /// The path of a member such as `error` that is set, or `ok` that is false.
    pub fn error(&self) -> Option<&str> {
        let members = || self.0.iter().filter(|it| it.place == Place::Envelope);
        let is_well = |it: &Member| match &*it.word {
            "ok" | "success" => it.flag() == Some(true),
            word => (word == "message" || is_of_errors(word)) && has(&it.value, says_no_data),
        };
        // Beside a code of 0, a message is the source's own word for success.
        let has_good_code = members().any(|it| {
            matches!(&*it.word, "errorcode" | "errcode") && matches!(it.number(), Some(0 | 200))
        });
        let is_error = |it: &&Member| match &*it.word {
            "ok" | "success" => it.flag() == Some(false),
            "status" => {
                matches!(&*letters(it.value.as_str().unwrap_or_default()), "error" | "fail")
            }
            "error" | "errors" => has(&it.value, is_trouble),
            word => is_of_errors(word) && !has_good_code && has(&it.value, is_trouble),
        };
        members().find(is_error).filter(|_| !members().any(is_well)).map(|it| &*it.path)
    }
}

fn is_of_errors(word: &str) -> bool {
    word.starts_with("error") || ["err", "errcode", "errmsg"].contains(&word)
}

fn is_trouble(scalar: &Value) -> bool {
    let word = letters(scalar.as_str().unwrap_or_default());
    is_set(scalar) && !["false", "noerror", "none", "null", "ok", "success"].contains(&&*word)
}

/// Such as "No results found", and nothing more.
fn says_no_data(scalar: &Value) -> bool {
    let text = letters(scalar.as_str().unwrap_or_default());
    text.strip_prefix("no").is_some_and(|rest| {
        let noun = rest.trim_start_matches("more").trim_end_matches("found").trim_end_matches('s');
        ["data", "item", "page", "record", "result", "row"].contains(&noun)
    })
}

#[cfg(test)]
mod tests {
    use reqwest::header::HeaderMap;
    use serde_json::json;

    use super::*;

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
            let signs = Signs::new(&reply, &HeaderMap::new(), &records, &ignored);
            assert_eq!(signs.error(), path, "{reply}");
        }
    }
}
