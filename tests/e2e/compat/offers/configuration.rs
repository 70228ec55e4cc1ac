//! A release's settings, `deploy.toml` and template parameters.
//!
//! That no setting is newly required is shown by the upgrade, which runs with the release's alone.

use std::{collections::BTreeSet, path::Path, process::Command};

use super::schema::list;
use crate::{
    compat::{
        allowed::{self, Check},
        assert_none, files_in,
        history::wallet::{keyed, stock},
        read,
        release::{Build, Release},
        replies,
        site::Site,
    },
    support::*,
};

const READ_TEMPLATE: &str = "import json, sys; from cfnlint.decode import cfn_yaml
json.dump(cfn_yaml.load(sys.argv[1]), sys.stdout)";
const READ_DEPLOYMENT: &str = "import deploy, json, pathlib, sys
read = deploy.read(pathlib.Path(sys.argv[1]))
json.dump({'foundation': read.foundation, 'application': read.application}, sys.stdout)";

fn python(folder: &Path, program: &str, file: &Path) -> Value {
    let mut command = Command::new("python");
    let output =
        command.args(["-B", "-c", program]).arg(file).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{file:?}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Every `NAME_LIKE_THIS` in the files with this extension, under those folders.
fn names_in(build: &Build, folders: &[&str], extension: &str) -> BTreeSet<String> {
    let files = folders.iter().flat_map(|folder| files_in(build.source(folder)));
    let text =
        String::from_iter(files.filter(|it| it.extension() == Some(extension.as_ref())).map(read));
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_name = |word: &&str| word.contains('_') && !word.contains(char::is_lowercase);
    words.filter(is_name).map(String::from).collect()
}

#[test]
#[ignore = "needs the release's source; `make compat` runs it"]
fn a_release_s_settings_are_still_in_the_manual_and_the_code() {
    let known = |build: &Build| {
        let mut code = names_in(build, &["shared", "functions", "tools/cli/src"], "rs");
        code.extend(names_in(build, &["infra/sources"], "toml"));
        &code & &names_in(build, &["docs"], "md")
    };
    for release in Release::all() {
        let released = known(&Build::Of(release));
        assert!(released.contains("GO_LIVE_AT"));
        assert_none("gone", &Vec::from_iter(&released - &known(&Build::Checkout)));
    }
}

#[tokio::test]
#[ignore = "needs the release's binaries; `make compat` runs it"]
async fn optional_settings_mean_what_they_meant_to_a_release() {
    for build in Release::all().into_iter().map(Build::Of).chain([Build::Checkout]) {
        let mut site = Site::empty().await;
        let settings = [
            ("SPEND_FIRST", "PAID"),
            ("TIME_ZONE", "Asia/Kolkata"),
            ("DATABASE_CONNECTIONS", "1"),
            ("LOG_LEVEL", "warn"),
            ("METRICS_NAMESPACE", "Makegood/test"),
            ("PAYVERSE_SANDBOX", "true"),
            ("PAYVERSE_SALE_TYPES", "0041,0042"),
            ("TEST_PAYMENT_MEMBERS", "first,second"),
        ];
        site.world.settings.extend(settings.map(|(name, value)| (name.into(), value.into())));
        site.deploy(&build).await;
        if matches!(build, Build::Of(_)) {
            site.leaves_books_unbalanced("the check needs tables that a release lacks");
        }
        stock(&site).await;

        let sale = site.buy("second", "PAYVERSE", json!({})).await;
        assert_eq!(site.submit(&sale).await.expect(200)["test"], true, "{build:?}");
        keyed(&site, "/spends", "key", "second", 30).await;
        assert_eq!(site.wallet("second").await, [70, 10, 0], "{build:?}");
        let export =
            replies::ask(&site, "/admin/ledger/export?from=2020-01-01&to=2037-01-01").await;
        let local = "SELECT LEFT(CONVERT_TZ(MIN(created_at), '+00:00', '+05:30'), 19)
                     FROM ledger_entry";
        assert_eq!(export.unwrap()["01 createdAt"][0], site.db.row(local).await, "{build:?}");
    }
}

/// Names each parameter to which the release's example `deploy.toml` now gives another value.
fn deploy_toml_changes(release: &Release) -> Vec<String> {
    let file = release.source("infra/deploy.example.toml");
    let [old, new] = [release.source("tools"), project("tools")]
        .map(|tools| python(&tools, READ_DEPLOYMENT, &file));
    assert_eq!(old["application"]["MemberJwtAudience"], "my-app");
    let mut faults = Vec::new();
    replies::compare("deploy.toml", &old, &new, &mut faults);
    faults
}

fn template_breaks(old: &Value, new: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    for section in ["Parameters", "Outputs"] {
        let names = old[section].as_object().unwrap().keys();
        let gone = names.filter(|name| new[section].get(name).is_none());
        faults.extend(gone.map(|name| format!("{name} is gone from {section}")));
    }
    for (name, is) in new["Parameters"].as_object().unwrap() {
        let Some(was) = old["Parameters"].get(name) else {
            faults.extend(is["Default"].is_null().then(|| format!("{name} is newly required")));
            continue;
        };
        for rule in ["Type", "Default", "AllowedValues", "AllowedPattern", "MinValue", "MaxValue"] {
            let (was, is) = (&was[rule], &is[rule]);
            let holds = match rule {
                "Type" | "Default" => was.is_null() || was == is,
                _ if is.is_null() => true,
                _ if was.is_null() => false,
                "AllowedValues" => list(was).iter().all(|value| list(is).contains(value)),
                "MinValue" => is.as_f64() <= was.as_f64(),
                "MaxValue" => is.as_f64() >= was.as_f64(),
                _ => was == is,
            };
            faults.extend((!holds).then(|| format!("{name} had {rule} {was}, and has {is}")));
        }
    }
    faults
}

#[test]
#[ignore = "needs the release's source; `make compat` runs it"]
fn a_release_s_deploy_toml_and_its_templates_parameters_and_outputs_still_hold() {
    let mut changes = Vec::new();
    for release in Release::all() {
        changes.extend(deploy_toml_changes(&release));
        for file in ["infra/foundation.yaml", "infra/application.yaml"] {
            let [old, new] = [release.source(file), project(file)]
                .map(|template| python(&project(""), READ_TEMPLATE, &template));
            changes.extend(template_breaks(&old, &new));
        }
    }
    allowed::assert_only_allowed(Check::Configuration, &changes);
}

#[test]
fn the_check_fails_on_a_parameter_that_is_removed_narrowed_or_newly_required() {
    let template = |parameters| json!({ "Parameters": parameters, "Outputs": {} });
    let old = template(json!({ "Days": { "Type": "Number", "MaxValue": 35 }, "Email": {} }));
    let days = json!({ "Type": "Number", "MaxValue": 7 });
    let new = template(json!({ "Days": days, "Optional": { "Default": "" }, "Zone": {} }));
    assert_eq!(
        template_breaks(&old, &new),
        [
            "Email is gone from Parameters",
            "Days had MaxValue 35, and has 7",
            "Zone is newly required"
        ]
    );
}
