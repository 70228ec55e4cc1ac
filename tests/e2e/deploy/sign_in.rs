//! The console and `makegood login` ask for what the template's Cognito client allows.

use std::process::Stdio;

use makegood_core::http;
use makegood_host::built_binary;
use makegood_sandbox::issuer::{ADMIN_AUDIENCE, SCOPES};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};
use url::Url;

use super::{
    stack::Stack,
    template::{Template, text},
};
use crate::support::*;

/// The path of an address, and its query by name.
fn parts(address: &str) -> (String, Value) {
    let url = Url::parse(address).unwrap();
    (url.path().into(), url.query_pairs().collect())
}

fn login(arguments: &[&str]) -> Command {
    let mut command = Command::new(built_binary("makegood").unwrap());
    command.arg("login").args(arguments).env_clear().kill_on_drop(true);
    command
}

#[tokio::test]
async fn the_console_sends_the_browser_back_to_registered_addresses() {
    let stack = Stack::new().await;
    let sign_in = stack.template.nested("SignIn");
    let client = sign_in.properties("ConsoleClient");

    let begun = send(&stack.admin, Request::get("/console")).await;
    let (path, query) = parts(begun.headers["location"].as_str().unwrap());
    assert_eq!(path, "/oauth2/authorize");
    assert_eq!(query["redirect_uri"], client["CallbackURLs"][0]);
    assert_eq!(json!([query["scope"]]), client["AllowedOAuthScopes"]);
    assert_eq!(json!([query["response_type"]]), client["AllowedOAuthFlows"]);

    let ended = send(&stack.admin, Request::new("POST", "/console/sign-out")).await;
    let (path, query) = parts(&text(&ended.expect(200)["next"]));
    assert_eq!(path, "/logout");
    assert_eq!(json!([query["logout_uri"]]), client["LogoutURLs"]);
}

#[tokio::test]
async fn login_prints_a_token_that_the_admin_api_takes() {
    let world = World::new().await;
    let issuer = format!("{}/sandbox/issuer", world.sandbox.origin);
    let mut command =
        login(&["--sign-in-url", &issuer, "--client-id", ADMIN_AUDIENCE, "--port", "0"]);
    let mut waiting = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(waiting.stderr.take().unwrap()).lines();
    said.next_line().await.unwrap();
    let address = said.next_line().await.unwrap().unwrap();

    let visit = async |address: &str| http::client().get(address).send().await.unwrap();
    let approved = visit(&address.replace("/authorize?", "/authorize/operator?")).await;
    let back = approved.headers()["location"].to_str().unwrap();
    assert_eq!(visit(&back.replace("state=", "state=other")).await.status(), 400);
    assert_eq!(visit(back).await.status(), 200);
    let token = String::from_utf8(waiting.wait_with_output().await.unwrap().stdout).unwrap();
    send(&world.admin, Request::post("/admin/audit", json!({})).bearer(token.trim()))
        .await
        .expect(200);

    // On its default port, it asks for what the template registers.
    let help = String::from_utf8(login(&["--help"]).output().await.unwrap().stdout).unwrap();
    let port = help.split(['[', ']']).find_map(|part| part.strip_prefix("default: ")).unwrap();
    let (sign_in, (_, query)) = (Template::application().nested("SignIn"), parts(&address));
    let client = sign_in.properties("ConsoleClient");
    let mut callback = Url::parse(&text(&query["redirect_uri"])).unwrap();
    callback.set_port(port.parse().ok()).unwrap();
    assert_eq!(callback.as_str(), client["CallbackURLs"][1]);
    assert_eq!(json!([query["scope"]]), client["AllowedOAuthScopes"]);
}

#[test]
fn each_scope_has_a_client_of_its_own_that_the_admin_api_accepts() {
    let sign_in = Template::application().nested("SignIn");
    let application = std::fs::read_to_string(project("infra/application.yaml")).unwrap();
    let defined = sign_in.properties("Scopes")["Scopes"].clone();
    for (place, scope) in SCOPES.iter().enumerate() {
        let name = scope.strip_prefix("makegood/").unwrap();
        let client = format!("{}{}Client", name[..1].to_uppercase(), &name[1..]);
        assert_eq!(defined[place]["ScopeName"], name);
        assert_eq!(sign_in.properties(&client)["AllowedOAuthScopes"], json!([scope]));
        assert!(application.contains(&format!("- !GetAtt SignIn.Outputs.{client}Id")), "{client}");
    }
}
