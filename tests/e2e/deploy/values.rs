//! Values in `deploy.toml` that AWS would refuse only after the build, or take to no effect.

use std::process::Command;

use crate::support::*;

/// Reads the example once for each case, with the case's values in place of its own.
const PROGRAM: &str = "import json, pathlib, sys, tempfile, tomllib, deploy_config
example = tomllib.loads((deploy_config.INFRA / 'deploy.example.toml').read_text())
for values in json.loads(sys.argv[2]):
    lines = [f'{key} = {json.dumps(example[key])}' for key in ('name', 'region')]
    for table in ('foundation', 'application'):
        given = example[table] | (values if table == sys.argv[1] else {})
        given = {key: it for key, it in given.items() if it is not None}
        lines += [f'[{table}]', *(f'{key} = {json.dumps(it)}' for key, it in given.items())]
    with tempfile.NamedTemporaryFile('w') as file:
        print(*lines, sep='\\n', file=file, flush=True)
        try:
            deploy_config.read(pathlib.Path(file.name))
            print('allowed')
        except ValueError as error:
            print(error)";

fn judge(table: &str, cases: &[(Value, &str)]) {
    let given = Value::from_iter(cases.iter().map(|(values, _)| values.clone())).to_string();
    let mut python = Command::new("python");
    python.args(["-B", "-c", PROGRAM, table, &given]).current_dir(project("tools"));
    let output = python.output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert_eq!(said.lines().count(), cases.len(), "{output:?}");
    for (line, (values, expected)) in said.lines().zip(cases) {
        assert!(line.contains(expected), "{values}: {line}");
    }
}

#[test]
fn the_application_s_values_are_refused_only_if_they_cannot_work() {
    let domains = |admin: &str, region: &str| {
        json!({
            "MemberDomain": "pay.example.com",
            "AdminDomain": admin,
            "CertificateArn": format!("arn:aws:acm:{region}:123456789012:certificate/a"),
        })
    };
    let origins = ["https://a.example", "http://localhost:5173", "https://*", "capacitor://app"];
    judge(
        "application",
        &[
            (json!({ "TimeZone": "KST" }), "TimeZone must be"),
            (json!({ "TimeZone": "Asia/Soul" }), "TimeZone must be"),
            (json!({ "LeaveOut": "payments" }), "LeaveOut must be one of"),
            (json!({ "LeaveOut": "money", "MemberJwksUrl": null }), "allowed"),
            (json!({ "LeaveOut": "collection", "MemberJwksUrl": null }), "needs MemberJwksUrl"),
            (json!({ "SourcesDir": "sources" }), "SourcesDir must match"),
            (json!({ "ExportDir": "s3://lake/raw/makegood" }), "allowed"),
            (json!({ "TimeZone": "UTC" }), "allowed"),
            (json!({ "TimeZone": "Asia/Calcutta" }), "allowed"),
            (json!({ "MemberOrigins": "https://a.example/" }), "MemberOrigins must be"),
            (
                json!({ "MemberOrigins": ["a.example", "https://b.example/"] }),
                "MemberOrigins must be",
            ),
            (
                json!({ "MemberOrigins": ["https://a.example", "b.example"] }),
                "MemberOrigins must be",
            ),
            (
                json!({ "MemberOrigins": ["https://a.example", "https://b.example/"] }),
                "MemberOrigins must be",
            ),
            (json!({ "MemberOrigins": ["https://a.example", "https://a.example/"] }), "allowed"),
            (json!({ "MemberOrigins": "https://a.example, https://b.example," }), "allowed"),
            (json!({ "MemberOrigins": origins }), "allowed"),
            (json!({ "MemberOrigins": "*" }), "allowed"),
            (json!({ "AlarmEmail": "on-call" }), "AlarmEmail must be"),
            (json!({ "AlarmEmail": ["a@example.com", "b@example.com"] }), "AlarmEmail must be"),
            (json!({ "AlarmEmail": ["o'neil+pay@example.com"] }), "allowed"),
            (json!({ "AlarmEmail": "" }), "allowed"),
            (json!({ "CollectionSchedule": "0 * * * *" }), "CollectionSchedule must be"),
            (json!({ "CollectionSchedule": "cron(0 * * * *)" }), "CollectionSchedule must be"),
            (json!({ "CollectionSchedule": "rate(1 week)" }), "CollectionSchedule must be"),
            (json!({ "CollectionSchedule": "cron(0 3 ? * MON-FRI *)" }), "allowed"),
            (json!({ "CollectionSchedule": "rate(1 hours)" }), "allowed"),
            (json!({ "CollectionSchedule": "at(2030-01-01T00:00:00)" }), "allowed"),
            (domains("ops.example.com", "ap-northeast-2"), "allowed"),
            (domains("ops.example.com", "us-east-1"), "CertificateArn must be of ap-northeast-2"),
            (domains("pay.example.com", "ap-northeast-2"), "AdminDomain must differ"),
        ],
    );
}

#[test]
fn the_foundation_s_values_are_refused_only_if_they_cannot_work() {
    let windows = |backup: &str, maintenance: &str| json!({ "BackupWindow": backup, "MaintenanceWindow": maintenance });
    judge(
        "foundation",
        &[
            (json!({ "DatabaseClass": "t4g.small" }), "DatabaseClass must be"),
            (json!({ "DatabaseClass": "db.m7i-flex.2xlarge" }), "allowed"),
            (json!({ "AllocationA": "eipalloc-a", "AllocationB": "eipalloc-a" }), "must differ"),
            (json!({ "AllocationA": "eipalloc-a", "AllocationB": "eipalloc-b" }), "allowed"),
            (windows("27:00-27:30", "mon:19:00-mon:19:30"), "BackupWindow must match"),
            (windows("18:00-18:30", "mon:19:00-mon:19:60"), "MaintenanceWindow must match"),
            (windows("18:00-18:30", "mnd:19:00-mnd:19:30"), "MaintenanceWindow must match"),
            (windows("18:00-18:29", "mon:19:00-mon:19:30"), "BackupWindow must last"),
            (windows("18:00-18:30", "mon:19:00-mon:19:00"), "MaintenanceWindow must last"),
            (windows("19:15-19:45", "mon:19:00-mon:19:30"), "must not overlap"),
            (windows("23:45-00:15", "wed:00:00-wed:00:30"), "must not overlap"),
            (windows("00:00-00:30", "sun:23:45-mon:00:15"), "must not overlap"),
            (windows("18:30-19:00", "mon:19:00-mon:19:30"), "allowed"),
            (windows("23:00-23:30", "sun:23:45-mon:00:15"), "allowed"),
            (windows("", ""), "allowed"),
        ],
    );
}
