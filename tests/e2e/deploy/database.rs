//! What RDS does to a function: TLS, a lax SQL mode, a new password, a restart and a failover.

use std::path::Path;

use makegood_host::{Durability, MySql};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use sqlx::{Connection, Executor, MySqlConnection};

use super::{
    account::Found,
    stack::{Stack, function, user},
};
use crate::support::*;

/// Writes an authority to `NAME-ca.pem`, and its certificate for `localhost` to `NAME.pem`.
fn issue(folder: &Path, name: &str) -> [String; 2] {
    let mut terms = CertificateParams::default();
    terms.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    terms.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(terms, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let server = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &authority);
    let server = server.unwrap().pem() + &key.serialize_pem();
    [(format!("{name}-ca.pem"), authority.pem()), (format!("{name}.pem"), server)].map(
        |(file, pem)| {
            std::fs::write(folder.join(&file), pem).unwrap();
            folder.join(file).display().to_string()
        },
    )
}

async fn examined(function: &Function) -> Found {
    Found(function.invoke(&json!({ "doctor": {} })).await.unwrap()["checks"].take())
}

async fn logged(function: &Function, text: &str) {
    let found = async || function.log().into_iter().find(|line| line.contains(text));
    wait_for(text, found).await.unwrap_or_else(|why| panic!("{why}: {:?}", function.log()));
}

#[tokio::test]
async fn the_servers_certificate_and_name_are_verified() {
    let folder = tempfile::tempdir().unwrap();
    let ([ours, server], [other, _]) =
        (issue(folder.path(), "ours"), issue(folder.path(), "other"));
    let options = [&*format!("--ssl-cert={server}"), &*format!("--ssl-key={server}")];
    let mysql = MySql::start(folder.path(), Durability::None, &options).await.unwrap();
    let db = Database::empty_on(&mysql.url()).await;
    db.execute("SET GLOBAL require_secure_transport = ON").await;
    let stack = Stack::empty(db, "localhost", &ours).await.open().await;
    stack.leaves_books_unbalanced("the check connects without TLS");
    stack.top_up("a01").await;
    assert_eq!(stack.wallet("a01").await, [100, 10, 0]);
    examined(&stack.worker).await.has("database TLS", "ok", "required, and in use with TLS_");

    let wallet = Request::get("/wallet").bearer(&stack.sandbox.issuer.member("a01"));
    for (host, ca_file, why) in
        [("localhost", &other, "UnknownIssuer"), ("127.0.0.1", &ours, "not valid for name")]
    {
        let settings = [("DATABASE_HOST", host), ("DATABASE_CA_FILE", ca_file)];
        let verify = function(&stack.template, "Verify", &settings);
        send(&verify, wallet.clone()).await.problem(503, "database_unavailable");
        logged(&verify, why).await;
        examined(&verify).await.has("database", "failed", "the name in the server's certificate");
        // Its connection takes another way, to be kept alive.
        let refused = function(&stack.template, "Migrate", &settings).invoke(&json!({})).await;
        assert!(format!("{refused:?}").contains(why), "{refused:?}");
    }

    // The runbook's tunnel ends at 127.0.0.1, so there the authority is checked and the name is not.
    for (authority, works) in [(&ours, true), (&other, false)] {
        let url = stack.db.root_url().replace("disabled", &format!("verify_ca&ssl-ca={authority}"));
        let mut migrate =
            tokio::process::Command::new(makegood_host::built_binary("makegood").unwrap());
        let output =
            migrate.arg("migrate").env_clear().env("DATABASE_URL", url).output().await.unwrap();
        assert_eq!(output.status.success(), works, "{output:?}");
    }
}

#[tokio::test]
async fn a_value_that_does_not_fit_is_refused_under_the_sql_mode_of_rds() {
    let folder = tempfile::tempdir().unwrap();
    let options = ["--sql-mode=NO_ENGINE_SUBSTITUTION"];
    let mysql = MySql::start(folder.path(), Durability::None, &options).await.unwrap();
    let db = Database::empty_on(&mysql.url()).await;
    let stack = Stack::empty(db, "127.0.0.1", "").await.open().await;
    stack.db.execute("ALTER TABLE payment MODIFY provider_id VARCHAR(3) NOT NULL").await;

    let paid = stack.pay("a01").await;
    assert_eq!(stack.verify(&paid).await.status, 500);
    logged(&stack.verify, "Data too long for column 'provider_id'").await;
    assert_eq!(stack.db.count("payment").await, 0);
}

#[tokio::test]
async fn a_warm_function_follows_a_rotated_password() {
    let stack = Stack::new().await;
    stack.top_up("a01").await;
    let name = &stack.db.name;
    let disconnect = async || {
        let sessions =
            format!("SELECT id FROM information_schema.processlist WHERE user = '{name}_fn'");
        for id in stack.db.rows(&sessions).await {
            stack.db.execute(&format!("KILL {id}")).await;
        }
    };
    let arn = &stack.template.environment("Verify")["DATABASE_URL"];
    moto::put_secret(arn, user(name, r"second 'pass\word' @:/?#")).await;

    // The secret is ahead of the server, and the password that works is kept.
    disconnect().await;
    stack.top_up("a01").await;

    stack.migrate.invoke(&json!({})).await.unwrap();
    disconnect().await;
    stack.top_up("a01").await;
    assert_eq!(stack.wallet("a01").await, [300, 30, 0]);
    logged(&stack.verify, "its secret is read again").await;
    assert!(!stack.verify.log().concat().contains("first-password"));
}

#[tokio::test]
async fn a_warm_function_outlives_a_restart_and_a_read_only_spell() {
    let folder = tempfile::tempdir().unwrap();
    let mut mysql = MySql::start(folder.path(), Durability::None, &[]).await.unwrap();
    let db = Database::empty_on(&mysql.url()).await;
    let stack = Stack::empty(db, "127.0.0.1", "").await.open().await;
    let [first, second] = [stack.pay("a01").await, stack.pay("a01").await];

    mysql.stop().await.unwrap();
    stack.verify(&first).await.problem(503, "database_unavailable");
    mysql.restart().await.unwrap();
    stack.verify(&first).await.expect(200);

    let mut root = MySqlConnection::connect(&mysql.url()).await.unwrap();
    root.execute("SET GLOBAL read_only = ON").await.unwrap();
    stack.verify(&second).await.problem(503, "database_unavailable");
    assert_eq!(stack.wallet("a01").await, [100, 10, 0]);
    examined(&stack.worker).await.has("database", "failed", "read-only");
    root.execute("SET GLOBAL read_only = OFF").await.unwrap();
    stack.verify(&second).await.expect(200);
    assert_eq!(stack.wallet("a01").await, [200, 20, 0]);
}

#[tokio::test]
async fn a_secret_that_cannot_be_used_is_reported_by_its_setting() {
    let stack = Stack::empty(Database::empty().await, "127.0.0.1", "").await;
    stack.leaves_books_unbalanced("nothing is migrated");
    let missing = "arn:aws:secretsmanager:ap-northeast-2:123456789012:secret:missing-AbCdEf";
    let text = moto::create_secret(json!("hunter2")).await;
    let partial = moto::create_secret(json!({ "password": "hunter2" })).await;
    for (arn, why) in [
        (missing, "cannot be read"),
        (&text, "is not a JSON object"),
        (&partial, "without `username` and `password`"),
    ] {
        let settings = [("DATABASE_URL", arn), ("DATABASE_CA_FILE", "")];
        let failure = function(&stack.template, "BonusWorker", &settings).invoke(&json!({})).await;
        let failure = format!("{:?}", failure.unwrap_err());
        assert!(failure.contains("DATABASE_URL") && failure.contains(why), "{failure}");
        assert!(!failure.contains("hunter2"));
    }
}
