//! What the templates must say, given the code.

use std::collections::BTreeSet;

use super::template::{Template, entries, items, text};
use crate::{
    collection::scripted::{Json, LIST, Scripted},
    support::*,
};

#[test]
fn every_route_reaches_its_function_through_a_throttled_stage() {
    let template = Template::application();
    let documents = [("Verify", json!(verify::openapi())), ("Admin", json!(admin::openapi()))];
    for (function, document) in documents {
        let with = |kind, field, value: String| {
            let all = template.all(kind).into_iter();
            Vec::from_iter(all.filter(|(_, properties)| properties[field] == value))
        };
        let (id, integration) =
            with("AWS::ApiGatewayV2::Integration", "IntegrationUri", format!("{function}.Arn"))[0];
        let api = text(&integration["ApiId"]);
        let (_, stage) = with("AWS::ApiGatewayV2::Stage", "ApiId", api.clone())[0];
        assert_eq!(stage["StageName"], "$default");
        assert!(stage["DefaultRouteSettings"]["ThrottlingRateLimit"].is_string());
        let (_, permission) = with("AWS::Lambda::Permission", "FunctionName", function.into())[0];
        assert!(text(&permission["SourceArn"]).ends_with(&format!(":{api}/*")));

        let routes = with("AWS::ApiGatewayV2::Route", "Target", format!("integrations/{id}"));
        assert!(routes.iter().all(|(_, route)| route["ApiId"] == api));
        let keys = Vec::from_iter(routes.iter().map(|(_, route)| text(&route["RouteKey"])));
        assert!(entries(&document["paths"]).count() > 5);
        for (path, methods) in entries(&document["paths"]) {
            for (method, _) in entries(methods) {
                let any_path = format!("{} /{{proxy+}}", method.to_uppercase());
                assert!(
                    keys.iter().any(|key| key == "$default" || *key == any_path),
                    "{method} {path}"
                );
            }
        }
    }
}

#[test]
fn each_role_allows_what_its_functions_settings_name_and_nothing_else() {
    let template = Template::application();
    let roles = template.nested("Roles");
    for (id, function) in template.functions() {
        let mut needed = BTreeSet::from(["logs:CreateLogStream logs:PutLogEvents Logs.Arn".into()]);
        for (name, value) in template.environment(id) {
            if name == "DATABASE_URL" || name.ends_with("_ARN") {
                needed.extend(
                    value.split(',').map(|it| format!("secretsmanager:GetSecretValue {it}")),
                );
            } else if name == "EVENT_BUS_NAME" {
                needed.insert(format!("events:PutEvents events:DescribeEventBus {value}.Arn"));
            }
        }
        let destination = &function["EventInvokeConfig"]["DestinationConfig"]["OnFailure"];
        needed
            .extend(destination["Destination"].as_str().map(|it| format!("sqs:SendMessage {it}")));

        let output = text(&function["Role"]).replace("Roles.Outputs.", "");
        let role = text(&roles.0["Outputs"][output]["Value"]).replace(".Arn", "");
        let allowed = items(&roles.properties(&role)["ManagedPolicyArns"])
            .flat_map(|policy| {
                items(&roles.properties(&text(policy))["PolicyDocument"]["Statement"])
            })
            .map(|statement| {
                let actions = Vec::from_iter(items(&statement["Action"]).map(text)).join(" ");
                let actions = statement["Action"].as_str().unwrap_or(&actions);
                format!("{actions} {}", text(&statement["Resource"]))
            })
            .filter(|right| !right.starts_with("ec2:"));
        assert_eq!(BTreeSet::from_iter(allowed), needed, "{id}");
        let holds_master = needed.iter().any(|right| right.contains("Master"));
        assert_eq!(holds_master, id == "Migrate", "{id}");
    }
}

#[test]
fn no_function_gets_new_code_before_the_migration() {
    let template = Template::application();
    let migration = template.properties("Migration");
    assert_eq!(
        (&migration["ServiceToken"], &migration["Release"]),
        (&json!("Migrate.Arn"), &json!("Release"))
    );
    assert!(
        migration["ServiceTimeout"].as_u64() > template.properties("Migrate")["Timeout"].as_u64()
    );
    for (id, _) in template.functions().into_iter().filter(|(id, _)| *id != "Migrate") {
        assert_eq!(template.0["Resources"][id]["DependsOn"], "Migration", "{id}");
    }
}

#[test]
fn scheduled_work_is_bounded_and_its_failures_are_kept() {
    let template = Template::application();
    let retries = &template.properties("BonusWorker")["Events"]["Retries"]["Properties"];
    assert_eq!(retries["ScheduleExpression"], "rate(5 minutes)");
    for id in ["BonusWorker", "Sweeper"] {
        assert!(
            template.properties(id)["Timeout"].as_u64().unwrap() <= 240,
            "{id} outlives a lease"
        );
    }
    for (id, function) in template.functions() {
        for (_, event) in entries(&function["Events"]) {
            let on_failure = &function["EventInvokeConfig"]["DestinationConfig"]["OnFailure"];
            assert_eq!(on_failure["Destination"], "DeadLetters.Arn", "{id}");
            assert_eq!(event["Properties"]["DeadLetterConfig"]["Arn"], "DeadLetters.Arn", "{id}");
        }
    }
}

/// The linters do not look from one template into another.
#[test]
fn nested_stacks_take_what_they_are_given_and_give_what_is_taken() {
    let template =
        Template::new("application", &[("MemberDomain", "a.test"), ("AdminDomain", "b.test")]);
    let names = |object| BTreeSet::from_iter(entries(object).map(|(name, _)| name.clone()));
    let whole = template.0.to_string();
    let stacks = template.all("AWS::Serverless::Application");
    let nested = Vec::from_iter(stacks.iter().map(|(id, _)| template.nested(id)));
    for ((id, stack), nested) in stacks.iter().zip(&nested) {
        assert_eq!(names(&stack["Parameters"]), names(&nested.0["Parameters"]), "{id}");
        let mut taken = BTreeSet::new();
        for after in whole.split(&format!("{id}.Outputs.")).skip(1) {
            taken.insert(String::from_iter(after.chars().take_while(char::is_ascii_alphabetic)));
        }
        assert_eq!(taken, names(&nested.0["Outputs"]), "{id}");
    }
}

#[tokio::test]
async fn a_record_key_that_the_gateway_decodes_in_a_path_is_read_by_the_query() {
    let source = Scripted::new(LIST).await;
    let keys = ["a/b", "what?", "50%25", "50%", "a b+c&d#e", "배 1"];
    source.answer(move |_| Json(json!({ "items": keys.map(|id| json!({ "id": id })) })));
    source.run().await;
    let get = async |rest: String| {
        source.operator(Request::get(&format!("/api/batch/jobs/Job/{rest}"))).await
    };

    for key in keys {
        let escaped = String::from_iter(key.bytes().map(|byte| format!("%{byte:02X}")));
        assert_eq!(get(format!("record?key={escaped}")).await.expect(200)["payload"]["id"], key);
        let by_path = get(format!("records/{escaped}")).await.json;
        assert_eq!(by_path["payload"]["id"] == key, !["a/b", "50%25"].contains(&key), "{key}");
    }
    assert!(get("record".into()).await.problem(400, "malformed_request").contains("key"));
}

#[test]
fn spaces_around_member_origins_are_dropped() {
    let template =
        Template::new("application", &[("MemberOrigins", "https://a.test, https://b.test ")]);
    let origins = &template.properties("MemberApi")["CorsConfiguration"]["AllowOrigins"];
    assert_eq!(origins, &json!(["https://a.test", "https://b.test"]));
}
