//! `makegood doctor --before`.

use super::{
    account::{Account, Found, ID},
    template::{Template, text},
};
use crate::support::*;

fn ceilings(verify: u32, admin: u32) -> String {
    format!("[application]\nVerifyConcurrency = {verify}\nAdminConcurrency = '{admin}'\n")
}

#[tokio::test]
async fn a_ready_account_passes_and_what_is_not_yet_deployed_is_a_warning() {
    let (account, folder) = (Account::new().await, tempfile::tempdir().unwrap());
    let config = format!("account = '{ID}'\n[foundation]\n{}", ceilings(40, 10));

    let output = account.doctor_command(folder.path(), &config, "").output().await.unwrap();

    let table = String::from_utf8(output.stdout).unwrap().replace(&account.name, "shop");
    assert!(output.status.success() && table.starts_with("ok       credentials: arn:"), "{table}");
    assert_eq!(
        table.split_once('\n').unwrap().1,
        "ok       account plan: not the Free plan
ok       stack shop-foundation: it will be created
ok       stack shop: it will be created
ok       Lambda concurrency: the quota is 1000; reserving 50 leaves 950 unreserved
ok       connection budget: up to 80 are used, and 140 with old copies, of 141
warning  functions: not yet deployed
         -> Run `make deploy`.

ok: 6, warnings: 1, failed: 0
"
    );
}

#[tokio::test]
async fn credentials_that_are_missing_or_of_another_account_end_the_checks() {
    let (account, folder) = (Account::new().await, tempfile::tempdir().unwrap());
    account.doctor("", "--before").await.has(
        "credentials",
        "warning",
        &format!("account = \"{ID}\""),
    );

    let other = account.doctor("account = 111111111111", "").await;
    other.has("credentials", "failed", "Use credentials of account 111111111111");
    assert_eq!(other.0.as_array().unwrap().len(), 1);

    let mut unsigned = account.doctor_command(folder.path(), "", "");
    Found::by(unsigned.env_remove("AWS_ACCESS_KEY_ID")).await.has(
        "credentials",
        "failed",
        "Sign in",
    );

    // A profile wins over keys in the environment.
    let profiles = "[profile keys]\naws_access_key_id = a\naws_secret_access_key = b\n\
        [profile other]\nsource_profile = keys\nrole_arn = arn:aws:iam::111111111111:role/deployer";
    std::fs::write(folder.path().join("profiles"), profiles).unwrap();
    let mut named =
        account.doctor_command(folder.path(), "account = 111111111111", "--before --profile other");
    Found::by(named.env("AWS_CONFIG_FILE", "profiles")).await.has(
        "credentials",
        "ok",
        "111111111111",
    );
}

#[tokio::test]
async fn a_reservation_must_leave_a_hundred_and_one_already_held_counts_once() {
    let account = Account::new().await;
    let check = async |concurrency, verify, outcome, words| {
        account.change(|state| state.concurrency = concurrency);
        account.doctor(&ceilings(verify, 0), "--before").await.has("Lambda", outcome, words);
    };
    check((10, 10), 0, "warning", "--desired-value 1000").await;
    check((10, 10), 5, "failed", "leaves 5 unreserved, and Lambda requires 100").await;
    check((1000, 140), 40, "ok", "leaves 100").await;
    check((1000, 139), 40, "failed", "--desired-value 1001").await;
    account.create_stack("", json!({ "VerifyConcurrency": 40 }), json!({})).await;
    check((1000, 100), 40, "ok", "leaves 100").await;
    check((1000, 100), 41, "failed", "leaves 99").await;
}

#[tokio::test]
async fn a_stack_that_cannot_be_updated_is_named_with_the_way_out() {
    let account = Account::new().await;
    account.create_stack("-foundation", json!({}), json!({})).await;
    let delete =
        format!("delete-stack --stack-name {}-foundation --region ap-northeast-2", account.name);
    for (status, outcome, words) in [
        ("CREATE_COMPLETE", "ok", "CREATE_COMPLETE"),
        ("UPDATE_ROLLBACK_COMPLETE", "ok", ""),
        ("REVIEW_IN_PROGRESS", "ok", "it will be created"),
        ("ROLLBACK_COMPLETE", "failed", &delete),
        ("ROLLBACK_FAILED", "failed", "a-failed-first-deployment"),
        ("DELETE_FAILED", "failed", "Only if it never held data"),
        ("UPDATE_FAILED", "warning", "its events"),
        ("UPDATE_ROLLBACK_FAILED", "failed", "continue-update-rollback"),
        ("UPDATE_IN_PROGRESS", "failed", "Wait"),
    ] {
        account.rewrite("CREATE_COMPLETE", status);
        let found = account.doctor("[foundation]", "--before").await;
        found.has(&format!("stack {}-foundation", account.name), outcome, words);
    }
}

#[tokio::test]
async fn the_free_plan_is_told_what_it_refuses() {
    let account = Account::new().await;
    let micro = "DatabaseClass = 'db.t4g.micro'";
    for (plan, foundation, outcome, words) in [
        ("PAID", "", "ok", ""),
        ("FREE", "", "failed", "BackupDays = 1"),
        ("FREE", micro, "failed", "refuses this database"),
        ("FREE", &format!("{micro}\nBackupDays = 1"), "warning", "Upgrade"),
        ("AccessDeniedException", "", "warning", "AccessDeniedException"),
    ] {
        account.change(|state| state.plan = Some(plan.into()));
        let found = account.doctor(&format!("[foundation]\n{foundation}"), "--before").await;
        found.has("account plan", outcome, words);
    }
}

#[tokio::test]
async fn the_connection_budget_counts_old_copies() {
    let account = Account::new().await;
    let check = async |class: &str, (verify, admin), outcome, words| {
        let config =
            format!("[foundation]\nDatabaseClass = '{class}'\n{}", ceilings(verify, admin));
        account.doctor(&config, "--before").await.has("connection budget", outcome, words);
    };
    let usual = text(&Template::new("foundation", &[]).0["Parameters"]["DatabaseClass"]["Default"]);
    check(&usual, (0, 0), "warning", "nothing keeps them under 141").await;
    check(&usual, (60, 15), "failed", "up to 110 are used, and 200 with old copies, of 141").await;
    check("db.t4g.micro", (10, 5), "ok", "of 60").await;
    check("db.m7g.large", (60, 15), "ok", "of 627").await;
    check("db.r7g.2xlarge", (60, 15), "ok", "of 5167").await;
    check("db.x2g.large", (60, 15), "warning", "not known").await;

    account
        .create_stack("", json!({ "VerifyConcurrency": 60, "AdminConcurrency": 15 }), json!({}))
        .await;
    check(&usual, (60, 15), "warning", "quiet hour").await;
    check("db.t4g.micro", (60, 15), "failed", "of 60").await;
}

#[tokio::test]
async fn a_mistake_in_the_doctors_configuration_is_named() {
    let (account, folder) = (Account::new().await, tempfile::tempdir().unwrap());
    for (config, options, why) in [
        ("[application]\nVerifyConcurrency = 2.5", "", "line 4"),
        ("", "--config absent.toml", "cannot read absent.toml"),
    ] {
        let output = account.doctor_command(folder.path(), config, options).output().await.unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains(why), "{said}");
    }
}

#[tokio::test]
async fn a_throttled_call_is_tried_again() {
    let account = Account::new().await;
    account.change(|state| state.throttled = 2);
    assert_eq!(account.doctor("", "--before").await.names("failed"), [""; 0]);

    account.change(|state| state.throttled = usize::MAX);
    account.doctor("", "--before").await.has("credentials", "failed", "in a few minutes");
}
