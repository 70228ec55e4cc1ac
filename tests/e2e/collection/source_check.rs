//! `makegood source check`, as a person runs it.

use makegood_host::built_binary;
use makegood_sandbox::{Sandbox, ships::REGISTRY_TOKEN};
use tokio::process::Command;

use super::{paging::example, port::*};

/// Whether the command succeeded, and all that it printed.
async fn check(sandbox: &Sandbox, definition: &str) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine.toml"), definition).unwrap();
    let mut command = Command::new(built_binary("makegood").unwrap());
    command.args(["source", "check", "mine.toml", "--records", "2"]).current_dir(folder.path());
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
