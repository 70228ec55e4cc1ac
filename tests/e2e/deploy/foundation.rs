//! What the templates' options come to.

use super::template::{Template, entries, items, text};
use crate::support::*;

fn foundation(known: &[(&str, &str)]) -> Template {
    Template::new("foundation", known)
}

#[test]
fn an_address_can_be_known_before_it_is_used_and_given_to_another_stack() {
    let (a, b) = (("AllocationA", "eipalloc-a"), ("AllocationB", "eipalloc-b"));
    for (known, shown, in_use) in [
        (&[][..], "AddressA", "AddressA.AllocationId"),
        (&[("SecondAddress", "true")], "AddressA,AddressB", "AddressA.AllocationId"),
        (
            &[("MultiAz", "true")],
            "AddressA,AddressB",
            "AddressA.AllocationId AddressB.AllocationId",
        ),
        (&[a, ("MultiAz", "true")], "eipalloc-a,AddressB", "eipalloc-a AddressB.AllocationId"),
        (&[a, b, ("SecondAddress", "true")], "eipalloc-a,eipalloc-b", "eipalloc-a"),
        (&[a, b, ("MultiAz", "true")], "eipalloc-a,eipalloc-b", "eipalloc-a eipalloc-b"),
    ] {
        let template = foundation(known);
        assert_eq!(template.0["Outputs"]["OutboundAddresses"]["Value"], shown);
        let gateways = template.all("AWS::EC2::NatGateway").into_iter();
        assert_eq!(
            Vec::from_iter(gateways.map(|(_, it)| text(&it["AllocationId"]))).join(" "),
            in_use
        );
        for address in ["AddressA", "AddressB"] {
            assert_eq!(template.0["Resources"].get(address).is_some(), shown.contains(address));
        }
    }
}

#[test]
fn the_database_is_made_last_so_that_no_rollback_meets_its_protection() {
    let template = foundation(&[("MultiAz", "true")]);
    let resources = &template.0["Resources"];
    let mut before = vec!["Database".to_owned()];
    let mut next = 0;
    while let Some(id) = before.get(next) {
        let whole = resources[id].to_string();
        let named = entries(resources).map(|(id, _)| id.clone()).filter(|id| {
            !before.contains(id)
                && ['"', '.'].iter().any(|end| whole.contains(&format!("\"{id}{end}")))
        });
        before.extend(Vec::from_iter(named));
        next += 1;
    }
    assert_eq!(
        Vec::from_iter(entries(resources).map(|(id, _)| id).filter(|id| !before.contains(id))),
        [""; 0]
    );
}

#[test]
fn a_restore_leaves_out_what_a_snapshot_brings_and_keeps_the_old_instance() {
    let template = foundation(&[("DatabaseSnapshot", "monday"), ("DatabaseIdentifier", "second")]);
    let database = template.properties("Database");
    assert_eq!(
        [&database["DBSnapshotIdentifier"], &database["DBInstanceIdentifier"]],
        ["monday", "second"]
    );
    for brought in
        ["DBName", "MasterUsername", "StorageEncrypted", "AllocatedStorage", "EngineVersion"]
    {
        assert!(
            database[brought].is_null()
                && !foundation(&[]).properties("Database")[brought].is_null()
        );
    }
    assert_eq!(template.0["Resources"]["Database"]["UpdateReplacePolicy"], "Retain");
}

#[test]
fn the_databases_zone_is_chosen_unless_it_has_two() {
    for (multi_az, zone) in
        [("false", json!("PublicSubnetA.AvailabilityZone")), ("true", Value::Null)]
    {
        let template = foundation(&[("DatabaseBesideNat", "true"), ("MultiAz", multi_az)]);
        assert_eq!(template.properties("Database")["AvailabilityZone"], zone);
    }
}

#[test]
fn a_domain_reaches_its_api_and_the_sign_in_follows_it() {
    let template = Template::new(
        "application",
        &[("MemberDomain", "pay.example.com"), ("AdminDomain", "ops.example.com")],
    );
    for (api, name) in [("Member", "pay.example.com"), ("Admin", "ops.example.com")] {
        let domain = template.nested(&format!("{api}Name"));
        assert_eq!(domain.properties("Domain")["DomainName"], name);
        assert_eq!(domain.properties("Mapping")["ApiId"], format!("{api}Api"));
        assert_eq!(template.0["Outputs"][format!("{api}Url")]["Value"], format!("https://{name}"));
    }
    assert_eq!(template.environment("Admin")["CONSOLE_URL"], "https://ops.example.com");
    let sign_in = template.nested("SignIn");
    let mut callbacks = items(&sign_in.properties("ConsoleClient")["CallbackURLs"]);
    assert!(callbacks.any(|url| url == "https://ops.example.com/console/callback"));
}

#[test]
fn an_access_log_is_one_line_of_json_with_the_fields_that_the_alarm_reads() {
    let template = Template::new("application", &[("AccessLogs", "true")]);
    let filter = text(&template.properties("ThrottledRequests")["FilterPattern"]);
    for (_, stage) in template.all("AWS::ApiGatewayV2::Stage") {
        assert_eq!(stage["AccessLogSettings"]["DestinationArn"], "AccessLog.Arn");
    }
    let format = text(&template.0["Mappings"]["Formats"]["AccessLog"]["Line"]);
    let line: Value = format.parse().unwrap();
    assert!(!format.contains('\n') && line["requestId"] == "$context.requestId");
    let read = Vec::from_iter(filter.split(' ').filter_map(|word| word.strip_prefix("$.")));
    assert_eq!(
        Vec::from_iter(read.iter().map(|field| &line[field])),
        ["$context.status", "$context.integration.status"]
    );
}

mod compat {
    use std::{fs, process::Command};

    use super::*;

    /// With the same properties, CloudFormation has no reason to replace anything.
    #[test]
    #[ignore = "needs the releases' commits; `make compat` runs it"]
    fn an_upgrade_changes_nothing_of_a_release_s_database_addresses_or_user_pool() {
        for release in fs::read_dir(project("tests/releases")).unwrap() {
            let (commit, folder) =
                (release.unwrap().file_name().into_string().unwrap(), tempfile::tempdir().unwrap());
            for (name, multi_az) in
                [("foundation", "false"), ("foundation", "true"), ("sign-in", "")]
            {
                let mut show = Command::new("git");
                let shown = show
                    .args(["show", &format!("{commit}:infra/{name}.yaml")])
                    .current_dir(project(""));
                fs::write(
                    folder.path().join(format!("{name}.yaml")),
                    shown.output().unwrap().stdout,
                )
                .unwrap();
                let known = [("MultiAz", multi_az)];
                let (mut old, new) =
                    (Template::within(folder.path(), name, &known), Template::new(name, &known));
                // The first release's pool gains this, which replaces nothing.
                if let Some(pool) = old.0.pointer_mut("/Resources/Pool/Properties") {
                    pool["DeletionProtection"] = "ACTIVE".into();
                }
                assert!(entries(&old.0["Resources"]).count() > 5);
                for (id, was) in entries(&old.0["Resources"])
                    .filter(|(id, _)| name == "foundation" || *id == "Pool")
                {
                    let is = &new.0["Resources"][id];
                    assert_eq!(
                        [&was["Type"], &was["Properties"]],
                        [&is["Type"], &is["Properties"]],
                        "{id}"
                    );
                }
            }
        }
    }
}
