//! `tools/deploy.py`, with stand-ins for `sam` and `make` that record their calls.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use tempfile::TempDir;

use super::template::{Template, entries};
use crate::support::*;

const STAND_IN: &str = r#"#!/bin/sh
echo "$1 $2 $3" >> calls
[ "$1" != list ] || cat "$4.json"
"#;

/// Runs the example configuration, changed by `edit`. Returns the folder and the error output.
fn deploy(edit: impl FnOnce(String) -> String) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    for name in ["sam", "make"] {
        write(name, STAND_IN);
        fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    for (template, stack) in [("foundation", "makegood-foundation"), ("application", "makegood")] {
        let template = Template::new(template, &[]);
        let outputs = entries(&template.0["Outputs"])
            .map(|(name, output)| json!({ "OutputKey": name, "OutputValue": output["Value"] }));
        write(&format!("{stack}.json"), &Value::from_iter(outputs).to_string());
    }
    write("ca.pem", &rcgen::generate_simple_self_signed([]).unwrap().cert.pem());
    let example = fs::read_to_string(project("infra/deploy.example.toml")).unwrap();
    write("deploy.toml", &edit(format!("database_ca_file = 'ca.pem'\n{example}")));

    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let mut script = Command::new("python");
    script.arg(project("tools/deploy.py")).arg("deploy.toml").current_dir(&folder);
    let output = script.env("PATH", path).env("SAM", folder.path().join("sam")).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.success(), errors.is_empty(), "{errors}");
    (folder, errors)
}

#[test]
fn the_example_deploys_the_foundation_and_then_gives_the_application_every_parameter() {
    let (folder, errors) = deploy(|example| example);
    assert_eq!(errors, "");
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(
        Vec::from_iter(read("calls").lines().filter(|call| !call.starts_with("list"))),
        [
            "package ARCHITECTURE=x86_64 ",
            "deploy --stack-name makegood-foundation",
            "deploy --stack-name makegood"
        ]
    );
    assert_eq!(read("dist/certificates/database-ca.pem"), read("ca.pem"));
    let given: Value = read("dist/application-parameters.yaml").parse().unwrap();
    let declared = &Template::application().0["Parameters"];
    assert_eq!(entries(&given).count(), entries(declared).count());
    assert!(entries(declared).all(|(name, _)| given[name].is_string()));
    assert_eq!(given["DatabaseHost"], "Database.Endpoint.Address");
    assert_eq!(
        (&given["CollectShips"], &given["MemberJwtAudience"]),
        (&json!("false"), &json!("my-app"))
    );
}

#[test]
fn a_mistake_in_the_configuration_is_named_before_anything_runs() {
    for (from, to, why) in [
        ("AlarmEmail", "AlarmMail", "[application] has no parameter AlarmMail"),
        ("MemberJwtIssuer", "# ", "[application] needs MemberJwtIssuer"),
        ("[foundation]\nMultiAz = false", "", "[application] needs SubnetIds"),
        ("# DatabaseHost", "DatabaseHost", "cannot set DatabaseHost"),
        ("MultiAz = false", "MultiAz = 'no'", "MultiAz must be one of true, false"),
        ("CollectShips = false", "GoLiveAt = 2026-03-01", "GoLiveAt must match"),
        ("[\"my-app\"]", "[]", "MemberJwtAudience must not be empty"),
        ("CollectShips = false", "RequestBurst = 2.5", "RequestBurst must be a whole number"),
        ("CollectShips = false", "RequestBurst = 0", "RequestBurst must be at least 1"),
        ("MultiAz = false", "BackupDays = 36", "BackupDays must be at most 35"),
        ("\"makegood\"", "'My Shop'", "name must be"),
        ("\"makegood\"", "makegood", "line 5"),
        ("ca.pem", "sam", "not PEM"),
    ] {
        let (folder, errors) = deploy(|example| example.replacen(from, to, 1));
        assert!(errors.starts_with("error: deploy.toml: ") && errors.contains(why), "{errors}");
        assert!(!folder.path().join("calls").exists());
    }
}
