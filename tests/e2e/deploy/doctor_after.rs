//! `makegood doctor --after`, on the real functions with the template's settings.

use std::sync::Arc;

use makegood_sandbox::{payments::Fault, ships::Faults};
use tokio::task::JoinSet;

use super::{
    account::{Account, Found, ID},
    stack::{Stack, function},
    template::{STACK, entries, items, text},
};
use crate::support::*;

const WRONG: &str = "a-mistyped-secret";

struct Site {
    /// Takes the rule's events to the collector.
    delivery: JoinSet<()>,
    account: Account,
    stack: Stack,
    topic: String,
}

impl Site {
    async fn new(parameters: Value) -> Self {
        let (stack, account) = (Stack::new().await, Account::new().await);
        moto::query("sns", &[("Action", "CreateTopic"), ("Name", &account.name)]).await;
        let topic = format!("arn:aws:sns:ap-northeast-2:{ID}:{}", account.name);
        let answers = &stack.template.0["Outputs"]["AnswersDoctor"]["Value"];
        let outputs = json!({ "AlarmTopicArn": topic, "AnswersDoctor": answers });
        account.create_stack("", parameters, outputs).await;
        let (queue, collector) = (
            stack.rule_to_queue().await,
            function(&stack.template, "Collector", &[("DATABASE_CA_FILE", "")]),
        );
        let mut delivery = JoinSet::new();
        delivery.spawn(async move {
            loop {
                if let Some(event) = moto::receive(&queue, 1).await {
                    collector.invoke(&event).await.ok();
                }
            }
        });
        let site = Self { delivery, account, stack, topic };
        for (id, _) in site.stack.template.functions() {
            site.deploy(id, &[]);
        }
        site
    }

    fn own_name(&self, in_template: &Value) -> String {
        text(in_template).replacen(STACK, &self.account.name, 1)
    }

    fn deploy(&self, id: &str, settings: &[(&str, &str)]) {
        let name = self.own_name(&self.stack.template.properties(id)["FunctionName"]);
        let function =
            function(&self.stack.template, id, &[&[("DATABASE_CA_FILE", "")], settings].concat());
        self.account.change(|state| drop(state.functions.insert(name, Arc::new(function))));
    }

    async fn create_schedules(&self) {
        for (_, function) in self.stack.template.functions() {
            let target = format!(
                "arn:aws:lambda:ap-northeast-2:{ID}:function:{}",
                self.own_name(&function["FunctionName"])
            );
            for (_, event) in entries(&function["Events"]) {
                let event = &event["Properties"];
                let schedule = json!({
                    "ScheduleExpression": event["ScheduleExpression"],
                    "State": event["State"].as_str().unwrap_or("ENABLED"),
                    "FlexibleTimeWindow": { "Mode": "OFF" },
                    "Target": { "Arn": target, "RoleArn": "role", "Input": event["Input"] },
                });
                let path = format!("/schedules/{}", self.own_name(&event["Name"]));
                moto::post("scheduler", &path)
                    .json(&schedule)
                    .send()
                    .await
                    .unwrap()
                    .error_for_status()
                    .unwrap();
            }
        }
    }

    async fn subscribe(&self) {
        let to = [
            ("TopicArn", &*self.topic),
            ("Protocol", "email"),
            ("Endpoint", "on-call@example.com"),
        ];
        moto::query("sns", &[&[("Action", "Subscribe")], &to[..]].concat()).await;
    }

    async fn doctor(&self) -> Found {
        self.discreet(self.account.doctor(&format!("account = '{ID}'"), "--after --wait 20").await)
    }

    /// Asserts that it shows no key or password, nor a line of one, be it right or wrong.
    fn discreet(&self, found: Found) -> Found {
        let mut secrets = vec![WRONG.to_owned(), "master-password".into(), "first-password".into()];
        for (setting, value) in self.stack.sandbox.settings() {
            let ends = ["SECRET_KEY", "PRIVATE_KEY", "PASSWORD", "SERVICE_ACCOUNT"];
            if ends.iter().any(|end| setting.ends_with(end)) {
                secrets.extend(value.replace("\\n", "\n").lines().map(String::from));
            }
        }
        assert!(secrets.len() > 12);
        let said = found.0.to_string();
        for secret in secrets.iter().filter(|line| line.len() >= 8) {
            assert!(!said.contains(secret), "{secret} is in {said}");
        }
        found
    }

    /// One function's own checks, with other settings.
    async fn examine(&self, id: &str, settings: &[(&str, &str)]) -> Found {
        let function =
            function(&self.stack.template, id, &[&[("DATABASE_CA_FILE", "")], settings].concat());
        let report = function.invoke(&json!({ "doctor": { "waitSeconds": 20 } })).await;
        self.discreet(Found(report.unwrap()["checks"].take()))
    }

    fn secret(&self, id: &str) -> String {
        self.stack.template.environment(id).remove("SECRETS_ARN").unwrap()
    }
}

#[tokio::test]
async fn a_healthy_deployment_passes_and_the_doctor_changes_no_table_but_its_own_note() {
    let site = Site::new(json!({ "VerifyConcurrency": 40, "AdminConcurrency": 10 })).await;
    let (stack, name) = (&site.stack, &site.account.name);
    site.create_schedules().await;
    let first = site.doctor().await;
    assert_eq!(first.names("failed"), [""; 0], "{:#}", first.0);
    first.has(&format!("schedule {name}-audit"), "warning", "not yet run");
    first.has("alarms", "warning", "not configured");

    stack.top_up("a01").await;
    stack.fire_schedules().await;
    site.subscribe().await;
    let mut tables = stack.db.rows("SHOW TABLES").await;
    tables.retain(|table| table != "sweeper_state");
    let checksums = format!("CHECKSUM TABLE {}", tables.join(", "));
    let before = stack.db.rows(&checksums).await;

    let found = site.doctor().await;

    assert_eq!(stack.db.rows(&checksums).await, before);
    assert_eq!(found.names("failed"), [""; 0], "{:#}", found.0);
    assert_eq!(
        found.names("warning"),
        ["database TLS", "provider PAYVERSE", &format!("schedule {name}-ships")]
    );
    assert_eq!(items(&found.has("database", "ok", "MySQL 8.4")["functions"]).count(), 6);
    assert_eq!(found.has("event", "ok", "")["functions"], json!(["admin", "sweeper", "collector"]));
    for check in [
        "schema",
        "grants",
        "secret",
        "member issuer",
        "admin issuer",
        "bus",
        "provider BOOTPAY",
        "provider HECTO",
        "provider APPLE",
        "provider GOOGLE",
        "source ShipDetailUpdateJob",
        "connections",
        "alarms",
        &format!("schedule {name}-bonus-worker"),
        &format!("schedule {name}-prune"),
    ] {
        found.has(check, "ok", "");
    }
}

#[tokio::test]
async fn the_doctor_expects_nothing_of_a_half_that_is_left_out() {
    for (half, absent, schedule) in [
        ("money", &["Verify", "BonusWorker"][..], "audit"),
        ("collection", &["Collector"], "ships"),
    ] {
        let mut site = Site::new(json!({ "LeaveOut": half, "AdminConcurrency": 10 })).await;
        site.create_schedules().await;
        for (id, function) in site.stack.template.functions() {
            site.deploy(id, &[("LEAVE_OUT", half)]);
            if absent.contains(&id) {
                let name = site.own_name(&function["FunctionName"]);
                site.account.change(|state| drop(state.functions.remove(&name)));
            }
        }
        if half == "collection" {
            site.delivery.abort_all();
        }

        let found = site.doctor().await;

        assert_eq!(found.names("failed"), [""; 0], "{:#}", found.0);
        assert_eq!(items(&found.has("database", "ok", "")["functions"]).count(), 6 - absent.len());
        assert!(
            !found.names("warning").contains(&format!("schedule {}-{schedule}", site.account.name))
        );
        found.has("connections", if half == "money" { "ok" } else { "warning" }, "");
    }
}

#[tokio::test]
async fn no_function_of_a_release_from_before_the_doctor_is_invoked() {
    let account = Account::new().await;
    account.create_stack("", json!({}), json!({})).await;

    let found = account.doctor("", "--after").await;

    // The account has no function, so a call to one would be a failure by that name.
    found.has("functions", "warning", "has no doctor");
    assert!(!found.names("failed").contains(&"function".into()), "{:#}", found.0);
}

#[tokio::test]
async fn what_only_the_account_shows_fails_with_its_cause() {
    let parameters = json!({ "AlarmEmail": "on-call@example.com", "CollectShips": true, "VerifyConcurrency": 900 });
    let mut site = Site::new(parameters).await;
    let name = site.account.name.clone();
    let missing = format!("arn:aws:secretsmanager:ap-northeast-2:{ID}:secret:missing-AbCdEf");
    site.delivery.abort_all();
    site.deploy("Verify", &[("SECRETS_ARN", &missing)]);
    site.deploy("Admin", &[("EVENT_BUS_NAME", "deleted")]);
    site.account.change(|state| drop(state.functions.remove(&format!("{name}-collector"))));

    let found = site.account.doctor("", "--after --wait 1").await;

    found.has("function", "failed", "SECRETS_ARN names a secret that cannot be read");
    found.has("function", "failed", "Function not found");
    assert_eq!(
        found.has("bus", "failed", "the bus deleted cannot be found")["functions"],
        json!(["admin"])
    );
    found.has("event", "failed", "did not reach the collector in 1 s");
    found.has("connections", "failed", "1820 with old copies, of 1000");
    found.has("schedules", "failed", "the stack has none");
    found.has("alarms", "failed", "nobody has confirmed");

    site.create_schedules().await;
    site.subscribe().await;
    for task in ["wake", "audit"] {
        site.stack.sweep(task).await;
    }
    site.stack.db.execute("UPDATE sweeper_state SET updated_at = NOW(6) - INTERVAL 1 HOUR").await;
    site.stack
        .db
        .execute("INSERT INTO sweeper_state (name, value) VALUES ('ran.mop', 'true')")
        .await;
    let long_ago = "<LastUpdatedTime>2020-01-01T00:00:00.123Z</LastUpdatedTime><CreationTime>";
    let rewrites =
        [("<CreationTime>", long_ago), ("<SubscriptionArn>arn:", "<SubscriptionArn>Pending")];
    site.account
        .change(|state| state.rewrites = rewrites.map(|(a, b)| (a.into(), b.into())).into());

    let found = site.account.doctor("", "--after --wait 1").await;

    found.has(&format!("schedule {name}-audit"), "ok", "last ran 60 min ago");
    found.has(&format!("schedule {name}-wake"), "failed", "last ran 60 min ago, and overdue");
    found.has(&format!("schedule {name}-prune"), "failed", "not yet run, and overdue");
    found.has(&format!("schedule {name}-ships"), "failed", "it is disabled");
    found.has("schedules", "warning", "mop has run, but has none");
    found.has("alarms", "failed", "nobody has confirmed");
}

#[tokio::test]
async fn the_database_its_schema_and_its_grants_each_fail_with_their_cause() {
    let site = Site::new(json!({})).await;
    let (db, name) = (&site.stack.db, &site.stack.db.name);
    let user = format!("{name}_fn");
    let stranger = moto::create_secret(json!({ "username": user, "password": WRONG })).await;
    let closed = makegood_host::free_port().unwrap().to_string();
    for (setting, value, words) in [
        ("DATABASE_URL", &*stranger, "changing-the-database-password"),
        ("DATABASE_NAME", "other", "Check DatabaseName"),
        ("DATABASE_PORT", &closed, "security group"),
    ] {
        site.examine("BonusWorker", &[(setting, value)]).await.has("database", "failed", words);
    }

    site.examine("Migrate", &[]).await.has("grants", "ok", "");

    db.execute(&format!(
        "GRANT DELETE ON ledger_entry TO {user}; GRANT DROP ON {name}.* TO {user}"
    ))
    .await;
    let words = format!("also has DELETE ON ledger_entry, DROP ON {name}.*");
    site.examine("Migrate", &[]).await.has("grants", "failed", &words);

    let damage = format!(
        "REVOKE INSERT ON payment FROM {user}; UPDATE _sqlx_migrations SET success = 0 WHERE version = 241"
    );
    db.execute(&damage).await;
    let found = site.examine("Migrate", &[]).await;
    found.has("grants", "failed", "lacks INSERT ON payment");
    found.has("schema", "failed", "not applied: 241");
}

#[tokio::test]
async fn each_issuer_provider_and_source_fails_alone_and_one_that_is_not_set_up_is_a_warning() {
    let site = Site::new(json!({})).await;
    let sandbox = &site.stack.sandbox;
    let wrong = [
        ("BOOTPAY_SECRET_KEY", WRONG),
        ("HECTO_PRIVATE_KEY", WRONG),
        ("PAYVERSE_USD_CLIENT_KEY", WRONG),
        ("APPLE_KEY_ID", "wrong"),
        ("GOOGLE_PACKAGE_NAME", "com.example.other"),
        ("PORTONE_API_SECRET", WRONG),
        ("STRIPE_SECRET_KEY", WRONG),
    ];
    let found = site.examine("Sweeper", &wrong).await;
    for gateway in ["BOOTPAY", "HECTO", "PAYVERSE", "APPLE", "GOOGLE", "PORTONE", "STRIPE"] {
        found.has(&format!("provider {gateway}"), "failed", "HTTP 4");
    }
    let quoted = json!(WRONG).to_string();
    let garbled = [("APPLE_PRIVATE_KEY", WRONG), ("GOOGLE_SERVICE_ACCOUNT", &quoted)];
    let found = site.examine("Sweeper", &garbled).await;
    found.has("provider APPLE", "failed", "APPLE_PRIVATE_KEY");
    found.has("provider GOOGLE", "failed", "GOOGLE_SERVICE_ACCOUNT");
    sandbox.payments.apple.set_unreleased(true);
    sandbox.payments.bootpay.faults.set(Some(Fault::Garbled));
    let found = site.examine("Sweeper", &[("GOOGLE_PUSH_JWKS_URL", &sandbox.origin)]).await;
    found.has("provider APPLE", "warning", "only its test host");
    assert_eq!(found.names("failed"), ["provider BOOTPAY", "provider GOOGLE"]);

    sandbox.issuer.set_down(true);
    site.examine("Verify", &[]).await.has("member issuer", "failed", "MEMBER_JWKS_URL");
    site.examine("Admin", &[]).await.has("admin issuer", "failed", "HTTP 503");

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("feed.toml"), "job_name = 'Feed'").unwrap();
    sandbox.ships.set_faults(Faults { status: Some(401), ..Faults::default() });
    let found =
        site.examine("Collector", &[("SOURCES_DIR", folder.path().to_str().unwrap())]).await;
    found.has("source ShipDetailUpdateJob", "failed", "401");
    found.has("source Feed", "failed", "feed.toml");

    let empty = moto::create_secret(json!({})).await;
    for (id, check) in [("Sweeper", "provider GOOGLE"), ("Collector", "source ShipDetailUpdateJob")]
    {
        let found = site.examine(id, &[("SECRETS_ARN", &empty)]).await;
        found.has(check, "warning", "not configured");
        found.has("secret", "warning", "not configured");
        assert_eq!(found.names("failed"), [""; 0]);
    }

    // A warm copy, whose secret changes under it.
    let warm = async || {
        Found(site.stack.verify.invoke(&json!({ "doctor": {} })).await.unwrap()["checks"].take())
    };
    warm().await.has("secret", "ok", "read");
    moto::put_secret(&site.secret("Verify"), json!({ "BOOTPAY_SECRET_KEY": "new" })).await;
    warm().await.has("secret", "warning", "make deploy");
    moto::put_secret(&site.secret("Verify"), json!("new")).await;
    warm().await.has("secret", "failed", "not a JSON object");
}
