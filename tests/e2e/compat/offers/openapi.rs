//! No route, parameter or field of a release's OpenAPI documents is removed, retyped or newly
//! required.

use super::schema::{Comparison, Direction, list};
use crate::{
    compat::{
        allowed::{self, Check},
        assert_names, read,
        release::Release,
    },
    support::*,
};

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn breaks(old: &Value, new: &Value) -> Vec<String> {
    let request = Comparison { old, new, direction: Direction::Request };
    let reply = Comparison { direction: Direction::Reply, ..request };
    let mut faults = Vec::new();
    for (path, methods) in entries(&old["paths"]) {
        for (method, was) in entries(methods) {
            let at = format!("{method} {path}");
            let Some(is) = new["paths"][path].get(method) else {
                faults.push(format!("{at} is gone"));
                continue;
            };
            faults.extend(parameter_faults(request, &at, was, is));
            faults.extend(body_faults(request, &at, &was["requestBody"], &is["requestBody"]));
            if is["requestBody"]["required"] == true && was["requestBody"]["required"] != true {
                faults.push(format!("{at} newly requires a body"));
            }
            for (status, was) in entries(&was["responses"]) {
                match is["responses"].get(status) {
                    Some(is) => {
                        faults.extend(body_faults(reply, &format!("{at} {status}"), was, is))
                    }
                    None => faults.push(format!("{at} no longer answers {status}")),
                }
            }
        }
    }
    faults
}

fn parameter_faults(request: Comparison, at: &str, was: &Value, is: &Value) -> Vec<String> {
    let (old, new) = (list(&was["parameters"]), list(&is["parameters"]));
    let same = |a: &Value, b: &Value| a["name"] == b["name"] && a["in"] == b["in"];
    let mut faults = Vec::new();
    for was in old {
        let at = format!("{at} {}", was["name"]);
        match new.iter().find(|is| same(was, is)) {
            Some(is) => faults.extend(request.faults(&at, &was["schema"], &is["schema"])),
            None => faults.push(format!("{at} is gone")),
        }
    }
    for is in new.iter().filter(|is| is["required"] == true) {
        if !old.iter().any(|was| same(was, is) && was["required"] == true) {
            faults.push(format!("{at} {} is newly required", is["name"]));
        }
    }
    faults
}

fn body_faults(comparison: Comparison, at: &str, was: &Value, is: &Value) -> Vec<String> {
    let faults = |(media, was): (&String, &Value)| match is["content"].get(media) {
        Some(is) => comparison.faults(at, &was["schema"], &is["schema"]),
        None => vec![format!("{at} has no {media} any more")],
    };
    entries(&was["content"]).flat_map(faults).collect()
}

#[test]
#[ignore = "needs the release's source; `make compat` runs it"]
fn a_release_s_openapi_documents_still_hold() {
    let mut changes = Vec::new();
    for release in Release::all() {
        for (name, generated) in [("verify", verify::openapi()), ("admin", admin::openapi())] {
            let file = format!("docs/openapi/{name}.json");
            let old: Value = read(release.source(&file)).parse().unwrap();
            let new = serde_json::to_value(generated).unwrap();
            assert!(entries(&old["paths"]).count() > 0);
            changes.extend(breaks(&old, &new));
        }
    }
    allowed::assert_only_allowed(Check::OpenApi, &changes);
}

/// One route, whose request and reply are both `schema`.
fn document(schema: Value) -> Value {
    let body = json!({ "content": { "application/json": { "schema": schema } } });
    let cans = json!({ "type": "object", "properties": { "cans": { "type": "integer" } } });
    json!({
        "paths": { "/it": { "post": { "requestBody": body, "responses": { "200": body } } } },
        "components": { "schemas": { "Cans": cans } },
    })
}

#[test]
fn the_check_allows_additions_and_fails_on_anything_removed_retyped_or_newly_required() {
    let kind = |words: &[&str]| json!({ "type": "string", "enum": words });
    let object = |fields: Value| json!({ "type": "object", "properties": fields });
    let with_cans = |cans: Value| object(json!({ "cans": cans, "kind": kind(&["A", "B"]) }));
    let shared = |more: Value| json!({ "allOf": [{ "$ref": "#/components/schemas/Cans" }, more] });
    let old = document(with_cans(json!({ "type": "integer" })));
    let required = json!({ "properties": { "kind": kind(&["A", "B"]) }, "required": ["kind"] });

    for (new, expected) in [
        (shared(object(json!({ "kind": kind(&["A", "B", "C"]), "more": {} }))), &[][..]),
        (shared(json!({})), &["post /it .kind is gone", "post /it 200 .kind is gone"]),
        (shared(required), &["post /it .kind is newly required"]),
        (
            shared(object(json!({ "kind": kind(&["A"]) }))),
            &[
                "post /it .kind has lost the value \"B\"",
                "post /it 200 .kind has lost the value \"B\"",
            ],
        ),
        (
            with_cans(json!({ "type": ["integer", "null"] })),
            &["post /it 200 .cans may now be of type \"null\""],
        ),
        (
            with_cans(json!({ "type": "integer", "maximum": 9 })),
            &["post /it .cans has a stricter maximum"],
        ),
    ] {
        assert_eq!(breaks(&old, &document(new)), expected);
    }
    let retyped = breaks(&old, &document(with_cans(json!({ "type": "string" }))));
    assert_names(&retyped, "post /it .cans is no longer of type \"integer\"");
    assert_eq!(breaks(&old, &json!({})), ["post /it is gone"]);
}

#[test]
fn the_check_fails_on_a_field_or_parameter_removed_from_the_real_document() {
    let old: Value = read(project("docs/openapi/admin.json")).parse().unwrap();
    let mut new: Value = old.to_string().replace("\"debtCans\"", "\"owedCans\"").parse().unwrap();
    new["paths"]["/admin/search"]["get"]["parameters"][0]["name"] = json!("text");

    let faults = breaks(&old, &new);

    assert_names(&faults, "get /balance 200 .debtCans is gone");
    assert_names(&faults, "get /admin/search \"q\" is gone");
    assert_names(&faults, "get /admin/search \"text\" is newly required");
}
