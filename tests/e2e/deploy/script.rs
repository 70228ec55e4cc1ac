//! `tools/deploy.py` with the real doctor, on moto, and with stand-ins for `sam` and `make`.

use std::{fs, os::unix::fs::PermissionsExt};

use makegood_host::built_binary;
use tempfile::TempDir;

use super::{
    account::Account,
    stack::function,
    template::{Template, entries},
    upgrade_steps::{begin_cutover, released_stack},
};
use crate::support::*;

const PROFILES: &str = "[profile keys]\naws_access_key_id = a\naws_secret_access_key = b\n\
    [profile other]\nsource_profile = keys\nrole_arn = arn:aws:iam::111111111111:role/deployer";

struct Checkout {
    account: Account,
    folder: TempDir,
}

/// With the deployment's name shown as `shop`.
#[derive(Debug)]
struct Outcome {
    out: String,
    errors: String,
    calls: Vec<String>,
}

impl Checkout {
    async fn new() -> Self {
        let this = Self { account: Account::new().await, folder: tempfile::tempdir().unwrap() };
        this.write("make", "#!/bin/sh\necho make \"$@\" >> calls\n");
        fs::set_permissions(this.folder.path().join("make"), fs::Permissions::from_mode(0o755))
            .unwrap();
        this.write("ca.pem", &rcgen::generate_simple_self_signed([]).unwrap().cert.pem());
        this.write("profiles", PROFILES);
        this.give_outputs(&[]);
        this
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn give_outputs(&self, known: &[(&str, &str)]) {
        for (template, suffix) in [("foundation", "-foundation"), ("application", "")] {
            let template = Template::new(template, known);
            let outputs =
                entries(&template.0["Outputs"]).map(|(name, it)| (name, it["Value"].clone()));
            self.write(
                &format!("{}{suffix}.json", self.account.name),
                &Value::from_iter(outputs).to_string(),
            );
        }
    }

    /// Runs the example configuration, with `from` changed to `to`. A word of `line` like `A=b` is a variable.
    async fn deploy(&self, (from, to): (&str, &str), line: &str) -> Outcome {
        let name = &self.account.name;
        let example = fs::read_to_string(project("infra/deploy.example.toml")).unwrap();
        let config = format!("database_ca_file = 'ca.pem'\n{example}").replacen(from, to, 1);
        self.write(
            "deploy.toml",
            &config.replacen("\nname = \"makegood\"", &format!("\nname = '{name}'"), 1),
        );
        self.write("calls", "");

        let mut script = self.account.command("python");
        script
            .arg("-B")
            .arg(project("tools/deploy.py"))
            .arg("deploy.toml")
            .current_dir(&self.folder);
        script.env(
            "PATH",
            format!("{}:{}", self.folder.path().display(), std::env::var("PATH").unwrap()),
        );
        script.env("SAM", project("tests/e2e/deploy/sam.py")).env("AWS_CONFIG_FILE", "profiles");
        script.env("MAKEGOOD", built_binary("makegood").unwrap());
        for word in line.split_whitespace() {
            match word.split_once('=') {
                Some((name, value)) => script.env(name, value),
                None => script.arg(word),
            };
        }
        let output = script.output().await.unwrap();
        let shown = |bytes| String::from_utf8(bytes).unwrap().replace(name, "shop");
        let calls = shown(self.read("calls").into()).lines().map(String::from).collect();
        let outcome = Outcome { out: shown(output.stdout), errors: shown(output.stderr), calls };
        assert_eq!(output.status.success(), outcome.errors.is_empty(), "{outcome:#?}");
        outcome
    }
}

const AS_IT_IS: (&str, &str) = ("", "");
const PACKAGE: &str = "make package ARCHITECTURE=x86_64";

#[tokio::test]
async fn the_example_deploys_both_stacks_and_then_prints_the_doctors_failures_without_failing() {
    let checkout = Checkout::new().await;

    let Outcome { out, errors, calls } = checkout.deploy(AS_IT_IS, "").await;

    assert_eq!(errors, "");
    assert_eq!(calls, ["make command", PACKAGE, "sam shop-foundation", "sam shop"]);
    let places =
        ["ok       Lambda concurrency", "\nMemberUrl ", "FAILED   function"].map(|it| out.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{out}");
    let name = &checkout.account.name;
    let protections = checkout.account.state.lock().unwrap().protections.clone();
    assert_eq!(protections, [format!("{name}-foundation true"), format!("{name} true")]);
    assert_eq!(checkout.read("dist/certificates/database-ca.pem"), checkout.read("ca.pem"));
    let given: Value = checkout.read("dist/application-parameters.yaml").parse().unwrap();
    let declared = &Template::application().0["Parameters"];
    assert_eq!(entries(&given).count(), entries(declared).count());
    assert!(entries(declared).all(|(name, _)| given[name].is_string()));
    assert_eq!(given["DatabaseHost"], "Database.Endpoint.Address");
    assert_eq!([&given["CollectShips"], &given["MemberJwtAudience"]], ["false", "my-app"]);
}

#[tokio::test]
async fn a_failed_check_or_a_declined_change_set_stops_the_deployment() {
    let checkout = Checkout::new().await;
    checkout.account.change(|state| state.plan = Some("FREE".into()));
    let stopped = checkout.deploy(AS_IT_IS, "").await;
    assert!(
        stopped.out.contains("FAILED   account plan")
            && stopped.errors.contains("nothing was deployed")
    );
    assert_eq!(stopped.calls, ["make command"]);

    let declined = checkout.deploy(AS_IT_IS, "--skip-doctor --no-execute-changeset").await;
    assert!(declined.errors.contains("shop-foundation was not executed"), "{declined:#?}");
    assert_eq!(
        (declined.calls, declined.out),
        (vec![PACKAGE.into(), "sam shop-foundation".into()], "".into())
    );
}

#[tokio::test]
async fn apple_without_an_api_key_stops_the_deployment_before_anything_changes() {
    let checkout = Checkout::new().await;
    let mut apple =
        json!({ "APPLE_BUNDLE_ID": "com.example", "APPLE_APP_ID": 1, "APPLE_KEY_ID": " " });
    let arn = moto::create_secret(apple.clone()).await;
    checkout.account.create_stack("", json!({}), json!({ "PaymentSecretArn": arn })).await;

    let stopped = checkout.deploy(AS_IT_IS, "").await;

    let lacking = "APPLE_ISSUER_ID, APPLE_KEY_ID, APPLE_PRIVATE_KEY";
    assert!(
        stopped.out.contains("FAILED   Apple") && stopped.out.contains(lacking),
        "{stopped:#?}"
    );
    assert_eq!(stopped.calls, ["make command"]);
    lacking.split(", ").for_each(|name| apple[name] = json!("set"));
    moto::put_secret(&arn, apple).await;
    checkout.account.doctor("", "--before").await.has("Apple", "ok", "");
}

/// Creates an RDS instance in moto, and returns its host.
async fn create_instance(name: &str) -> String {
    let instance = [
        ("Action", "CreateDBInstance"),
        ("DBInstanceIdentifier", name),
        ("DBInstanceClass", "db.t4g.small"),
        ("Engine", "mysql"),
    ];
    let created = moto::query("rds", &instance).await;
    created.split(['<', '>']).find(|it| it.ends_with(".rds.amazonaws.com")).unwrap().into()
}

async fn snapshots_of(instance: &str) -> String {
    let request = [("Action", "DescribeDBSnapshots"), ("DBInstanceIdentifier", instance)];
    moto::query("rds", &request).await
}

#[tokio::test]
async fn an_upgrade_takes_a_snapshot_first_and_then_confirms_the_cutover() {
    let checkout = Checkout::new().await;
    let name = &checkout.account.name;
    let host = create_instance(name).await;
    checkout.account.create_stack("", json!({ "DatabaseHost": host }), json!({})).await;

    // The foundation's outputs name another host, as they do after a restore.
    let deployed = checkout.deploy(AS_IT_IS, "--skip-doctor").await;

    assert!(deployed.out.contains("snapshot shop-before-"), "{deployed:#?}");
    assert!(snapshots_of(name).await.contains(&format!("{name}-before-")));
    assert!(deployed.errors.contains("the cutover did not finish"), "{deployed:#?}");

    // That other host is now in use, and it is not in RDS.
    let stopped = checkout.deploy(AS_IT_IS, "--skip-doctor").await;
    assert!(stopped.errors.contains("--skip-snapshot"), "{stopped:#?}");
    assert_eq!(stopped.calls, [PACKAGE]);

    let stack = released_stack().await;
    let migrate = function(&stack.template, "Migrate", &[("DATABASE_CA_FILE", "")]);
    checkout
        .account
        .change(|it| drop(it.functions.insert(format!("{name}-migrate"), migrate.into())));
    assert_eq!(checkout.deploy(AS_IT_IS, "--skip-doctor --skip-snapshot").await.errors, "");
    assert_eq!(stack.migrate.invoke(&json!({})).await.unwrap()["pending"], json!([]));
}

#[tokio::test]
async fn a_snapshot_taken_after_a_failed_cutover_is_not_named_before() {
    let (checkout, stack) = (Checkout::new().await, released_stack().await);
    begin_cutover(&stack).await;
    let name = &checkout.account.name;
    let host = create_instance(name).await;
    checkout.account.create_stack("", json!({ "DatabaseHost": host }), json!({})).await;
    let migrate = function(&stack.template, "Migrate", &[("DATABASE_CA_FILE", "")]);
    checkout
        .account
        .change(|it| drop(it.functions.insert(format!("{name}-migrate"), migrate.into())));

    assert_eq!(checkout.deploy(AS_IT_IS, "--skip-doctor").await.errors, "");

    let snapshots = snapshots_of(name).await;
    assert!(snapshots.contains("-during-") && !snapshots.contains("-before-"), "{snapshots}");
}

#[tokio::test]
async fn an_aurora_cluster_gets_a_cluster_snapshot() {
    let checkout = Checkout::new().await;
    let name = checkout.account.name.as_str();
    let cluster = [
        ("Action", "CreateDBCluster"),
        ("DBClusterIdentifier", name),
        ("Engine", "aurora-mysql"),
        ("MasterUsername", "master"),
        ("MasterUserPassword", "master-password"),
    ];
    let created = moto::query("rds", &cluster).await;
    let host = created.split("<Endpoint>").nth(1).unwrap().split('<').next().unwrap();
    checkout.account.create_stack("", json!({ "DatabaseHost": host }), json!({})).await;

    let deployed = checkout.deploy(AS_IT_IS, "--skip-doctor").await;

    let request = [("Action", "DescribeDBClusterSnapshots"), ("DBClusterIdentifier", name)];
    assert!(moto::query("rds", &request).await.contains("-before-"), "{deployed:#?}");
}

#[tokio::test]
async fn every_step_uses_the_one_account() {
    let checkout = Checkout::new().await;
    let pinned = ("# account = \"123456789012\"", "account = '111111111111'");
    let refused = checkout.deploy(pinned, "").await;
    assert!(
        refused.errors.contains("of account 123456789012, not 111111111111")
            && refused.calls.is_empty()
    );

    for (file, option) in [("other.toml", "--config-file other.toml"), ("samconfig.toml", "")] {
        checkout.write(file, "[default.deploy.parameters]\nprofile = 'other'");
        let refused = checkout.deploy(AS_IT_IS, option).await;
        assert!(refused.errors.contains(&format!("{file} names a profile")), "{refused:#?}");
        assert_eq!(refused.calls, [""; 0]);
    }
    checkout.write("samconfig.toml", "# profile = 'other'");

    let astray = checkout.deploy(AS_IT_IS, "--skip-doctor SAMCONFIG_PROFILE=other").await;
    assert!(
        astray.errors.contains("did not deploy shop-foundation to account 123456789012"),
        "{astray:#?}"
    );

    checkout
        .account
        .create_stack("-foundation", json!({}), json!({ "DatabaseHost": "the wrong one" }))
        .await;
    let Outcome { out, errors, .. } =
        checkout.deploy(pinned, "--profile other --skip-snapshot").await;
    assert_eq!((errors.as_str(), out.matches("of account 111111111111").count()), ("", 2), "{out}");
    assert!(
        checkout.read("dist/application-parameters.yaml").contains("Database.Endpoint.Address")
    );

    for elsewhere in ["--region us-east-1", "--stack-name other"] {
        assert!(
            checkout
                .deploy(AS_IT_IS, elsewhere)
                .await
                .errors
                .contains("name and region are set here")
        );
    }
}

#[tokio::test]
async fn a_reused_allocation_is_shown_as_its_address() {
    let checkout = Checkout::new().await;
    let allocated = moto::query(
        "ec2",
        &[("Action", "AllocateAddress"), ("Domain", "vpc"), ("Address", "192.0.2.7")],
    )
    .await;
    let id = allocated.split(['<', '>']).find(|it| it.starts_with("eipalloc-")).unwrap();
    checkout.give_outputs(&[("AllocationA", id)]);

    let deployed = checkout
        .deploy(("MultiAz = false", &format!("AllocationA = '{id}'")), "--skip-doctor")
        .await;

    assert!(deployed.out.contains("OutboundAddresses    192.0.2.7\n"), "{deployed:#?}");
}

#[tokio::test]
async fn a_change_that_would_cost_the_database_or_an_address_is_refused_before_it_starts() {
    let program = "import json, sys, deploy_changes, deploy_config
for live, new in json.loads(sys.argv[1]):
    try:
        deploy_changes.check_foundation('stack', live, deploy_config.parameters('foundation', new, set()))
        print('allowed')
    except ValueError as error:
        print(error)";
    let (restored, beside) = (
        json!({ "DatabaseSnapshot": "a", "DatabaseIdentifier": "b" }),
        json!({ "DatabaseBesideNat": "true" }),
    );
    let two_zones = json!({ "MultiAz": "true" });
    let cases = [
        (json!({}), json!({ "SecondAddress": true, "DatabaseClass": "db.m7g.large" }), "allowed"),
        (json!({}), two_zones.clone(), "SecondAddress = true first"),
        (json!({ "SecondAddress": "true" }), two_zones.clone(), "allowed"),
        (two_zones.clone(), two_zones.clone(), "allowed"),
        (json!({}), json!({ "MultiAz": true, "AllocationB": "eipalloc-b" }), "allowed"),
        (json!({ "AllocationB": "eipalloc-b" }), two_zones.clone(), "AllocationB must stay"),
        (json!({ "AllocationA": "eipalloc-a" }), json!({}), "AllocationA must stay"),
        (json!({}), json!({ "NetworkCidr": "10.1.0.0/16" }), "NetworkCidr must stay"),
        (json!({}), beside.clone(), "needs DatabaseBesideNat = false"),
        (beside.clone(), json!({}), "needs DatabaseBesideNat = true"),
        (two_zones, beside, "needs DatabaseBesideNat = false"),
        (json!({}), json!({ "DatabaseSnapshot": "a" }), "needs a new DatabaseIdentifier"),
        (json!({}), json!({ "DatabaseIdentifier": "b" }), "DatabaseIdentifier must stay"),
        (
            json!({}),
            json!({ "DatabaseSnapshot": "a", "DatabaseIdentifier": "stack" }),
            "needs a new DatabaseIdentifier",
        ),
        (
            json!({ "DatabaseIdentifier": "stack" }),
            json!({ "DatabaseSnapshot": "a" }),
            "needs a new DatabaseIdentifier",
        ),
        (json!({}), json!({ "DatabaseIdentifier": "stack" }), "allowed"),
        (json!({}), restored.clone(), "allowed"),
        (restored.clone(), restored.clone(), "allowed"),
        (
            restored.clone(),
            json!({ "DatabaseSnapshot": "c", "DatabaseIdentifier": "d" }),
            "allowed",
        ),
        (restored, json!({}), "replaced by an empty one"),
    ];
    let given = Value::from_iter(cases.iter().map(|(live, new, _)| json!([live, new]))).to_string();
    let mut python = std::process::Command::new("python");
    let output =
        python.args(["-B", "-c", program, &given]).current_dir(project("tools")).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert_eq!(said.lines().count(), cases.len(), "{output:?}");
    for (line, (live, new, expected)) in said.lines().zip(&cases) {
        assert!(line.contains(expected), "{live} to {new}: {line}");
    }

    let checkout = Checkout::new().await;
    checkout.account.create_stack("-foundation", json!({ "MultiAz": false }), json!({})).await;
    let refused = checkout.deploy(("MultiAz = false", "MultiAz = true"), "--skip-doctor").await;
    assert!(
        refused.errors.contains("SecondAddress = true first") && refused.calls.is_empty(),
        "{refused:#?}"
    );
}

#[tokio::test]
async fn adding_money_to_a_deployment_needs_a_go_live_time_which_must_then_stay() {
    let checkout = Checkout::new().await;
    let deploy = async |line: &str| {
        checkout.deploy(("CollectShips = false", line), "--skip-doctor --skip-snapshot").await
    };
    checkout.account.create_stack("", json!({ "LeaveOut": "money" }), json!({})).await;
    let refused = deploy("").await;
    assert!(refused.errors.contains("needs GoLiveAt") && refused.calls.is_empty(), "{refused:#?}");

    let added = deploy("GoLiveAt = 2027-06-01T00:00:00Z").await;
    assert!(added.calls.contains(&"sam shop".to_owned()), "{added:#?}");
    let refused = deploy("").await;
    assert!(refused.errors.contains("keep a GoLiveAt") && refused.calls.is_empty(), "{refused:#?}");
}

#[tokio::test]
async fn a_mistake_in_the_configuration_is_named_before_anything_runs() {
    let checkout = Checkout::new().await;
    let example = fs::read_to_string(project("infra/deploy.example.toml")).unwrap();
    let foundation =
        &example[example.find("[foundation]").unwrap()..example.find("[application]").unwrap()];
    for (from, to, why) in [
        ("AlarmEmail", "AlarmMail", "[application] has no parameter AlarmMail"),
        ("MemberJwtIssuer", "# ", "[application] needs MemberJwtIssuer"),
        (foundation, "", "[application] needs SubnetIds"),
        ("# DatabaseHost", "DatabaseHost", "cannot set DatabaseHost"),
        ("MultiAz = false", "MultiAz = 'no'", "MultiAz must be one of true, false"),
        ("CollectShips = false", "GoLiveAt = 2026-03-01", "GoLiveAt must match"),
        ("[\"my-app\"]", "[]", "MemberJwtAudience must not be empty"),
        ("CollectShips = false", "RequestBurst = 2.5", "RequestBurst must be a whole number"),
        ("CollectShips = false", "RequestBurst = 0", "RequestBurst must be at least 1"),
        ("CollectShips = false", "MemberDomain = 'pay.example.com'", "needs CertificateArn"),
        ("MultiAz = false", "BackupDays = 36", "BackupDays must be at most 35"),
        ("BackupWindow", "# ", "both windows or neither"),
        ("# account = \"1", "account = \"", "account must be 12 digits"),
        ("protect_stacks = true", "protect_stacks = 'yes'", "protect_stacks must be true or false"),
        ("\"makegood\"", "'My Shop'", "name must be"),
        ("\"makegood\"", "makegood", "line 5"),
        ("ca.pem", "make", "not PEM"),
        ("'ca.pem'", "true", "database_ca_file must be a file's name"),
        ("[foundation]", "[[foundation]]", "foundation must be one table"),
        ("[application]", "[[application]]", "application must be one table"),
        ("AlarmEmail", "AlarmEmail.to", "AlarmEmail must be a value, not a table"),
        ("CollectShips = false", "TimeZone = 'KST'", "TimeZone must be"),
    ] {
        let Outcome { errors, calls, .. } = checkout.deploy((from, to), "").await;
        assert!(errors.starts_with("error: deploy.toml: ") && errors.contains(why), "{errors}");
        assert_eq!(calls, [""; 0]);
    }
}
