//! `makegood source check`, as a person runs it.

use makegood_host::built_binary;
use makegood_sandbox::{Sandbox, ships::REGISTRY_TOKEN};
use tokio::process::Command;

use super::{paging::example, port::*};

/// Whether the command succeeded, and all that it printed.
async fn check(sandbox: &Sandbox, definition: &str) -> (bool, String) {
    check_with(sandbox, definition, &[]).await
}

async fn check_with(sandbox: &Sandbox, definition: &str, flags: &[&str]) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine.toml"), definition).unwrap();
    let mut command = Command::new(built_binary("makegood").unwrap());
    command
        .args(["source", "check", "mine.toml", "--records", "2"])
        .args(flags)
        .current_dir(folder.path());
    let output = command.env_clear().envs(sandbox.settings()).output().await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn both_definitions_show_their_first_records_without_a_database() {
    let (sandbox, _server) = Sandbox::start().await.unwrap();
    sandbox.ships.replace(generate(60, 0));
    let ships = std::fs::read_to_string(project("infra/sources/ships.toml")).unwrap();
    for (definition, listed) in [(ships, "lists 60 keys"), (example(&[]), "lists 50 keys")] {
        let (passed, printed) = check(&sandbox, &definition).await;
        assert!(passed && printed.contains(listed) && !printed.contains("warning"), "{printed}");
        assert!(printed.contains("NORTHERN STAR 1") && printed.contains("PACIFIC TRADER 2"));
        assert!(!printed.contains("PIONEER 3"), "{printed}");
    }
}

#[tokio::test]
async fn a_mistake_is_named_whether_the_file_or_only_a_reply_shows_it() {
    let (sandbox, _server) = Sandbox::start().await.unwrap();
    sandbox.ships.replace(generate(60, 0));
    let key_in_query =
        ("[auth.bearer]\ntoken_setting", "[auth.query]\nname = 'api_key'\nkey_setting");
    for (edit, passes, says) in [
        (("batch_size = 25", "batch_size = 0"), false, "detail.batch_size: must be between"),
        (("REGISTRY_API_TOKEN", "MY_TOKEN"), false, "the setting MY_TOKEN is not set"),
        (("\"changes\"", "'chnages'"), false, "/registry/chnages?"),
        (("\"vessels\"", "'vessel'"), false, "the detail call failed: HTTP 404"),
        (("key = \"id\"", "key = 'ID'"), false, "no entry has a key at `ID`"),
        (("\"id\"\nversion", "'ID'\nversion"), false, "no record would be stored"),
        (("\"paging.cursor\"", "'cursor'"), true, "warning: the page has nothing at `cursor`"),
        (("updatedAt", "updated"), true, "has nothing at `updated`"),
    ] {
        let (passed, printed) = check(&sandbox, &example(&[key_in_query, edit])).await;
        assert!(passed == passes && printed.contains(says), "{edit:?}: {printed}");
        assert!(!printed.contains(REGISTRY_TOKEN), "{printed}");
    }
}

#[tokio::test]
async fn all_pages_are_compared_with_the_count_and_only_a_real_doubt_is_a_warning() {
    let (sandbox, _server) = Sandbox::start().await.unwrap();
    sandbox.ships.replace(generate(25, 0));
    let search = std::fs::read_to_string(project("infra/sources/examples/search.toml")).unwrap();
    let search = format!("base_url = '{}/shapes'\n{search}", sandbox.origin);
    let (passed, printed) = check_with(&sandbox, &search, &["--all-pages"]).await;
    assert!(
        passed && printed.contains("3 pages with 25 entries; the source counts 25"),
        "{printed}"
    );
    assert!(printed.contains("POST ") && !printed.contains("warning"), "{printed}");

    let undated = search.replace("{from}", "a").replace("{to}", "b");
    assert!(check(&sandbox, &undated).await.1.contains("warning: the list's request has no date"));
    let (passed, printed) = check(&sandbox, &example(&[])).await;
    assert!(passed && !printed.contains("warning"), "a last page is no mistake: {printed}");

    let body = Some(json!({ "data": [{ "id": "1" }], "total": 3 }).to_string());
    sandbox.ships.set_faults(Faults { only: Some(Operation::List), body, ..Faults::default() });
    let counted = example(&[("key = \"id\"", "key = 'id'\ncount = 'total'")]);
    let (passed, printed) = check_with(&sandbox, &counted, &["--all-pages"]).await;
    assert!(!passed && printed.contains("the source counts 3 entries"), "{printed}");
}

#[tokio::test]
async fn every_misspelt_path_is_named_even_on_an_empty_page_or_when_the_listing_fails() {
    let (sandbox, _server) = Sandbox::start().await.unwrap();
    let answer = |body: Value| {
        let body = Some(body.to_string());
        sandbox.ships.set_faults(Faults { only: Some(Operation::List), body, ..Faults::default() });
    };
    sandbox.ships.replace(generate(1, 0));
    let misspelt = example(&[("key = \"id\"", "key = 'id'\ncount = 'totl'\nmore = 'has_mor'")]);
    for (body, passes) in [
        (json!({ "data": [], "total": 0, "has_more": false }), true),
        (json!({ "data": [{ "id": "1" }], "total": 2, "has_more": true }), false),
    ] {
        answer(body);
        let (passed, printed) = check_with(&sandbox, &misspelt, &["--all-pages"]).await;
        assert_eq!(passed, passes, "{printed}");
        for warning in ["no number at `totl`; check `list.count`", "no flag at `has_mor`"] {
            assert_eq!(printed.matches(warning).count(), 1, "{printed}");
        }
    }
    answer(json!({ "data": [], "meta": { "total_count": 9 } }));
    let (passed, printed) = check(&sandbox, &example(&[])).await;
    assert!(passed && printed.contains("`meta.total_count` counts more entries"), "{printed}");
}

#[tokio::test]
async fn what_the_definition_does_not_explain_is_pointed_out_with_the_line_to_add() {
    let (sandbox, _server) = Sandbox::start().await.unwrap();
    sandbox.ships.replace(generate(1, 0));
    let definition = |rest: &str| {
        format!(
            "job_name = 'J'\napi_key = 'A'\nname = 'N'\nbase_url_setting = 'REGISTRY_API_BASE_URL'
             auth.bearer.token_setting = 'REGISTRY_API_TOKEN'
             list = {{ path = 'changes', key = 'id', {rest}"
        )
    };
    let plain = "records = 'data', query = { since = '{from}', size = '50' } }";
    let odd = json!({
        "data": [{ "id": 1 }, { "id": 1 }], "size": 50, "anzahl": 9, "weiter": "changes?seite=2",
        "rest": true, "fehler": [{ "message": "kaputt" }],
    });
    let xml = "<r><s><id>1</id><o><n>A</n></o></s><s><id>2</id><o><n>A</n><n>B</n></o></s></r>";
    for (rest, body, says) in [
        (
            plain,
            odd.to_string(),
            &[
                "count = \"anzahl\"",
                "paging.next_url = { next = \"weiter\" }",
                "more = \"rest\"",
                "`fehler`",
                "repeat a key",
            ][..],
        ),
        ("records = 'r.s' }\nreplies.format = 'xml'", xml.into(), &["lists = [\"o.n\"]"]),
        (
            "records = 'data', body = { query = '{{ ships {{ id }} }}' } }",
            odd.to_string(),
            &["unbalanced braces"],
        ),
    ] {
        let (only, body) = (Some(Operation::List), Some(body));
        sandbox.ships.set_faults(Faults { only, body, ..Faults::default() });
        let (_, printed) = check(&sandbox, &definition(rest)).await;
        assert!(says.iter().all(|it| printed.contains(it)), "{printed}");
        assert!(rest != plain || !printed.contains("`size`"), "{printed}");
    }
}
