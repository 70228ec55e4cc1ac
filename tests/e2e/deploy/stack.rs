//! A deployment in which each function has the template's settings and time limit, and no others.
//! `make check-package` runs this file's tests again on the release zips.

use std::{collections::HashMap, ops::Deref, time::Duration};

use makegood_host::built_binary;
use makegood_money::Gateway;
use makegood_sandbox::ships::generate;

use super::template::{Template, entries, text};
use crate::support::*;

pub struct Stack {
    world: World,
    pub template: Template,
    pub collector: Function,
    pub migrate: Function,
}

impl Deref for Stack {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Stack {
    /// Migrated, with a product on sale and an event.
    pub async fn new() -> Self {
        Self::empty(Database::empty().await, "127.0.0.1", "").await.open().await
    }

    /// With no table yet. `ca_file` takes the layer's place; blank, no certificate is checked.
    pub async fn empty(db: Database, host: &str, ca_file: &str) -> Self {
        let mut world = World::on(db, &[]).await;
        let (name, port) = (world.db.name.clone(), world.db.port().to_string());
        // Like RDS's, this master user is no superuser.
        let master = format!("{name}_master");
        let create = format!(
            "CREATE USER {master} IDENTIFIED BY 'master-password';
             GRANT CREATE USER ON *.* TO {master};
             GRANT ALL ON {name}.* TO {master} WITH GRANT OPTION"
        );
        world.db.execute(&create).await;
        moto::create_bus(&name).await;

        let sandbox = HashMap::<_, _>::from_iter(world.sandbox.settings());
        let secret = |starts: &[&str]| {
            let wanted = |key: &str| starts.iter().any(|start| key.starts_with(start));
            moto::create_secret(
                sandbox.clone().into_iter().filter(|(key, _)| wanted(key)).collect(),
            )
        };
        let payments = secret(&Vec::from_iter(Gateway::ALL.iter().map(|it| it.as_str()))).await;
        let sources = secret(&["SHIP_API_"]).await;
        let master = moto::create_secret(user(&master, "master-password")).await;
        let application = moto::create_secret(user(&name, "first-password")).await;
        let known: &[(&str, &str)] = &[
            ("DatabaseHost", host),
            ("DatabasePort", &port),
            ("DatabaseName", &name),
            ("DatabaseMasterSecretArn", &master),
            ("DatabaseSecret", &application),
            ("PaymentSecret", &payments),
            ("SourceSecret", &sources),
            ("Bus", &name),
            ("MemberJwtIssuer", &sandbox["MEMBER_JWT_ISSUER"]),
            ("MemberJwtAudience", &sandbox["MEMBER_JWT_AUDIENCE"]),
            ("MemberJwksUrl", &sandbox["MEMBER_JWKS_URL"]),
            ("SignIn.Outputs.Issuer", &sandbox["ADMIN_JWT_ISSUER"]),
            ("SignIn.Outputs.ConsoleClientId", &sandbox["ADMIN_JWT_AUDIENCE"]),
            ("SignIn.Outputs.Origin", &world.sandbox.origin),
            ("AdminApi.ApiEndpoint", "http://localhost"),
        ];
        let template = Template::new("application", known);
        let start = |id| function(&template, id, &[("DATABASE_CA_FILE", ca_file)]);
        [world.verify, world.admin, world.worker, world.sweeper] =
            ["Verify", "Admin", "BonusWorker", "Sweeper"].map(start);
        Self { collector: start("Collector"), migrate: start("Migrate"), template, world }
    }

    pub async fn open(self) -> Self {
        self.migrate.invoke(&json!({})).await.unwrap();
        self.stock().await;
        self.event(json!({})).await;
        self.sandbox.ships.replace(generate(3, 0));
        self
    }

    /// Puts the template's rule on the bus, and returns the address of its queue.
    pub async fn rule_to_queue(&self) -> String {
        let (name, rule) = (&self.db.name, self.template.properties("RunRequested"));
        assert_eq!(rule["Targets"][0]["Arn"], "Collector.Arn");
        // moto cannot invoke a function, so a queue stands in for the collector.
        let queue = moto::call("sqs", "AmazonSQS.CreateQueue", json!({ "QueueName": name })).await;
        let (bus, pattern) = (&rule["EventBusName"], rule["EventPattern"].to_string());
        let put = json!({ "Name": name, "EventBusName": bus, "EventPattern": pattern });
        moto::call("events", "AWSEvents.PutRule", put).await;
        let target =
            json!({ "Id": "1", "Arn": format!("arn:aws:sqs:ap-northeast-2:123456789012:{name}") });
        let put = json!({ "Rule": name, "EventBusName": bus, "Targets": [target] });
        moto::call("events", "AWSEvents.PutTargets", put).await;
        text(&queue["QueueUrl"])
    }

    /// Sends every schedule its input once, and returns the replies by the schedule's id.
    pub async fn fire_schedules(&self) -> HashMap<&str, Value> {
        let functions = [
            ("BonusWorker", &self.worker),
            ("Collector", &self.collector),
            ("Sweeper", &self.sweeper),
        ];
        let mut replies = HashMap::new();
        for (id, properties) in self.template.functions() {
            for (schedule, event) in entries(&properties["Events"]) {
                let (_, function) = functions.iter().find(|(known, _)| *known == id).unwrap();
                let input = text(&event["Properties"]["Input"]).parse().unwrap();
                let reply = function.invoke(&input).await;
                replies.insert(
                    schedule.as_str(),
                    reply.unwrap_or_else(|why| panic!("{input}: {why:?}")),
                );
            }
        }
        replies
    }
}

pub fn user(name: &str, password: &str) -> Value {
    json!({ "username": name, "password": password })
}

pub fn function(template: &Template, id: &str, more: &[(&str, &str)]) -> Function {
    let properties = template.properties(id);
    let zip = text(&properties["CodeUri"]);
    let name = zip.trim_start_matches("../dist/").trim_end_matches("/bootstrap.zip");
    let mut environment = template.environment(id);
    environment.insert("AWS_ENDPOINT_URL".into(), std::env::var("AWS_ENDPOINT_URL").unwrap());
    environment.extend(more.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    let limit = Duration::from_secs(properties["Timeout"].as_u64().unwrap());
    Function::new(built_binary(name).unwrap(), environment.into_iter().collect(), limit)
}

#[tokio::test]
async fn the_templates_settings_are_enough_for_a_top_up_and_every_schedule() {
    let stack = Stack::new().await;
    stack.top_up("a01").await;
    assert_eq!(stack.wallet("a01").await, [100, 10, 0]);

    let replies = stack.fire_schedules().await;
    let mut fired = Vec::from_iter(replies.keys().copied());
    fired.sort();
    assert_eq!(
        fired,
        [
            "Audit",
            "Bonus",
            "Exports",
            "Metrics",
            "Providers",
            "Prune",
            "Reports",
            "Retries",
            "Ships",
            "Wake",
            "Wallets"
        ]
    );
    assert_eq!(replies["Ships"]["storedCount"], 3);
    assert!(replies["Wake"]["published"].as_u64() > Some(0));
}

#[tokio::test]
async fn a_top_up_keeps_verify_within_its_memory() {
    let stack = Stack::new().await;

    stack.top_up("a01").await;

    // Resident memory counts the program's own pages, and a debug build has several times as many.
    let limit_mb = if std::env::var_os("UNPACKED_ZIPS").is_some() { 32 } else { 64 };
    let peak_kb = stack.verify.peak_memory_kb().unwrap();
    assert!(peak_kb < limit_mb * 1024, "{peak_kb} kB");
}

#[tokio::test]
async fn the_rule_brings_the_collector_its_requests_and_no_other_event() {
    let stack = Stack::new().await;
    let queue = stack.rule_to_queue().await;

    let execute = Request::post("/api/batch/jobs/ShipDetailUpdateJob/execute", json!({}));
    stack.operator(execute).await.expect(202);
    let run = stack.collector.invoke(&moto::receive(&queue, 0).await.unwrap()).await.unwrap();
    assert_eq!((&run["status"], &run["storedCount"]), (&json!("COMPLETED"), &json!(3)));

    assert_eq!(stack.sweep("wake").await["published"], 1);
    assert_eq!(moto::receive(&queue, 0).await, None);
}
