//! Deployments that leave out money or collection, and those that keep sources or exports in S3.

use std::collections::BTreeSet;

use super::template::{Template, entries, items, text};
use crate::support::*;

fn ids(template: &Template) -> BTreeSet<String> {
    entries(&template.0["Resources"]).map(|(id, _)| id.clone()).collect()
}

fn schedules(template: &Template) -> BTreeSet<String> {
    let events = template.functions().into_iter().flat_map(|(_, it)| entries(&it["Events"]));
    let enabled = events.filter(|(_, event)| event["Properties"]["State"] != "DISABLED");
    enabled.map(|(id, _)| id.clone()).collect()
}

fn words(all: BTreeSet<String>) -> String {
    Vec::from_iter(all).join(" ")
}

#[test]
fn a_half_that_is_left_out_takes_its_functions_schedules_and_alarms_with_it() {
    let with = |half| {
        let known = [("LeaveOut", half), ("CollectShips", "true"), ("MemberDomain", "a.test")];
        Template::new("application", &known)
    };
    let whole = with("");
    for (half, functions, enabled, kept, dropped) in [
        (
            "money",
            "Admin Collector Migrate Sweeper",
            "Exports Metrics Prune Ships Wake",
            "FailedRun",
            "SilentWorker",
        ),
        (
            "collection",
            "Admin BonusWorker Migrate Sweeper Verify",
            "Audit Bonus Metrics Providers Prune Reports Retries Wake Wallets",
            "SilentWorker",
            "FailedRun",
        ),
    ] {
        let template = with(half);
        assert_eq!(words(template.functions().iter().map(|it| it.0.into()).collect()), functions);
        assert_eq!(words(schedules(&template)), enabled);
        assert_eq!(template.environment("Admin")["LEAVE_OUT"], half);

        let (monitoring, all) = (template.nested("Monitoring"), whole.nested("Monitoring"));
        let (alarms, gone) = (ids(&monitoring), &ids(&all) - &ids(&monitoring));
        assert!(
            alarms.contains(kept) && alarms.contains("SilentSweeper") && gone.contains(dropped)
        );
        let dashboard: Value =
            text(&monitoring.properties("Dashboard")["DashboardBody"]).parse().unwrap();
        let shown = items(&dashboard["widgets"][0]["properties"]["alarms"]);
        let defined = monitoring.all("AWS::CloudWatch::Alarm").into_iter();
        assert_eq!(
            BTreeSet::from_iter(shown.map(text)),
            defined.map(|(id, _)| format!("{id}.Arn")).collect()
        );

        let rest = format!("{} {}", template.0["Resources"], template.0["Outputs"]);
        for id in &ids(&whole) - &ids(&template) {
            let is_used = [format!("\"{id}\""), format!("\"{id}."), format!("/{id}\"")]
                .iter()
                .any(|it| rest.contains(it));
            assert!(!is_used, "without {half}, something still refers to {id}");
        }
    }
}

#[tokio::test]
async fn admin_refuses_the_routes_and_pages_of_a_half_that_is_left_out() {
    let collection = ["/api/batch/jobs", "/console/executions"];
    let money = ["/admin/products", "/console/members"];
    for (half, gone, kept) in [("money", money, collection), ("collection", collection, money)] {
        let world = World::with(&[("LEAVE_OUT", half)]).await;
        let get = async |path: &str| world.operator(Request::get(path)).await;
        get(gone[0]).await.problem(404, "left_out");
        assert_eq!(get(gone[1]).await.status, 404);
        for path in [kept[0], kept[1], "/console", "/admin/tasks", "/admin/actions"] {
            assert_eq!(get(path).await.status, 200, "{path} without {half}");
        }
        for task in ["wake", "metrics", "prune"] {
            world.sweep(task).await;
        }
    }
}

#[test]
fn only_the_functions_that_use_the_buckets_may_reach_them() {
    let places = [("SourcesDir", "s3://team/makegood/sources"), ("ExportDir", "s3://lake/raw")];
    let template = Template::new("application", &places);
    let roles = template.nested("Roles");
    let read = ["s3:ListBucket :s3:::team", "s3:GetObject :s3:::team/makegood/sources/*"];
    for (id, _) in template.functions() {
        let policies = items(&roles.properties(&format!("{id}Role"))["ManagedPolicyArns"]);
        let statements = policies
            .flat_map(|it| items(&roles.properties(&text(it))["PolicyDocument"]["Statement"]));
        let rights =
            statements.map(|it| format!("{} {}", text(&it["Action"]), text(&it["Resource"])));
        let rights = rights
            .filter(|it| it.starts_with("s3:"))
            .map(|it| it.replace("arn:AWS::Partition", ""));
        let expected = match id {
            "Sweeper" => [&read[..], &["s3:PutObject :s3:::lake/raw/*"]].concat(),
            "Admin" | "Collector" => read.into(),
            _ => Vec::new(),
        };
        assert_eq!(Vec::from_iter(rights), expected, "{id}");
        let settings = template.environment(id);
        assert_eq!(settings.contains_key("SOURCES_DIR"), !expected.is_empty(), "{id}");
        assert_eq!(
            settings.contains_key("SOURCE_SECRET_ARN"),
            ["Admin", "Collector"].contains(&id)
        );
        assert_eq!(settings.contains_key("EXPORT_DIR"), ["Sweeper", "Collector"].contains(&id));
    }
}
