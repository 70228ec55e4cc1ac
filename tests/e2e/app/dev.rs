//! `makegood dev`: its shop page, its CORS, the death of its MySQL, and what outlasts that.

use std::{fs, path::Path, process::Stdio};

use futures_util::FutureExt;
use makegood_core::http;
use makegood_host::built_binary;
use reqwest::Method;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
    process::{Child, Command},
};

use crate::{
    console::browser::Browser,
    deploy::template::{Template, items, text},
    support::*,
};

const APP: &str = "http://localhost:5173";

struct Dev {
    process: Child,
    origin: String,
}

fn command(data: &Path, origins: &str) -> Command {
    let mut command = Command::new(built_binary("makegood").unwrap());
    command.args(["dev", "--port", "0", "--member-origins", origins, "--data"]).arg(data);
    command
        .env_remove("DATABASE_URL")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    command
}

impl Dev {
    async fn start(data: &Path) -> Self {
        Self::run(&mut command(data, APP)).await
    }

    async fn run(command: &mut Command) -> Self {
        let mut process = command.spawn().unwrap();
        let (mut lines, mut origin) =
            (BufReader::new(process.stdout.as_mut().unwrap()).lines(), None);
        while let Some(line) = lines.next_line().await.unwrap() {
            origin = origin.or(line.strip_prefix("API=").map(String::from));
            if line.starts_with("Makegood is running") {
                return Self { origin: origin.unwrap(), process };
            }
        }
        panic!("{:?}", process.wait_with_output().await);
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        http::client().request(method, format!("{}{path}", self.origin))
    }

    /// As the member `traveller`.
    async fn call(&self, method: Method, path: &str, body: &Value) -> Value {
        let token = self.request(Method::GET, "/sandbox/tokens/member/traveller").send().await;
        let request = self.request(method, path).bearer_auth(token.unwrap().text().await.unwrap());
        let reply = request.json(body).send().await.unwrap();
        reply.error_for_status().unwrap().json().await.unwrap()
    }

    /// Returns the proof.
    async fn pay(&self, provider: &str) -> Value {
        let new = json!({ "productId": PRODUCT, "gateway": provider.to_uppercase() });
        let charge = self.call(Method::POST, "/charges", &new).await;
        self.call(Method::POST, &format!("/sandbox/{provider}/pay"), &charge).await
    }

    async fn verify(&self, provider: &str, proof: &Value) {
        let route = format!("/charges/verify/{provider}").replace("/bootpay", "");
        self.call(Method::POST, &route, proof).await;
    }

    async fn sales(&self, provider: &str) -> Vec<Value> {
        let sales =
            self.call(Method::GET, &format!("/sandbox/{provider}/sales"), &Value::Null).await;
        let mut sales = Vec::from_iter(items(&sales).cloned());
        sales.sort_by_key(|sale| text(&sale["id"]));
        sales
    }
}

async fn signal(name: &str, pid: &str) {
    let sent = Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().await;
    assert!(sent.unwrap().success());
}

async fn buys_in_the_shop(dev: &Dev) {
    let mut browser = Browser::start("en").await;
    browser.call("Page.navigate", json!({ "url": format!("{}/shop", dev.origin) })).await;
    let shows = async |browser: &mut Browser, wanted: &str| {
        let found = async || {
            let page =
                text(&browser.evaluate("!document.body.inert && document.body.innerText").await);
            page.contains(wanted).then_some(page)
        };
        wait_for(wanted, found).await.unwrap()
    };
    let page = shows(&mut browser, "You have 0 paid cans and 0 bonus cans.").await;
    assert!(page.contains("100 cans\t+10 bonus: 10% more cans\t₩10,000"), "{page}");

    browser.evaluate("document.querySelector('button').click()").await;

    let page = shows(&mut browser, "You have 100 paid cans and 10 bonus cans.").await;
    for line in ["You got 100 cans and 10 bonus cans.", "BONUS\t10", "CHARGE\t100"] {
        assert!(page.contains(line), "{page}");
    }

    for (count, gateway) in (2..).zip(["PORTONE", "EXTERNAL", "STRIPE"]) {
        let click = "document.querySelector('button').click()";
        browser
            .evaluate(&format!("document.querySelector('select').value = '{gateway}'; {click}"))
            .await;
        if gateway == "STRIPE" {
            shows(&mut browser, "100 cans: 10000 KRW").await;
            browser.evaluate(click).await;
        }
        shows(&mut browser, &format!("You have {count}00 paid cans and {count}0 bonus cans."))
            .await;
    }
    assert_eq!(browser.complaints, [""; 0]);
}

async fn answers_cors_as_the_template_does(dev: &Dev) {
    let template = Template::new("application", &[("MemberOrigins", APP)]);
    let rules = &template.properties("MemberApi")["CorsConfiguration"];
    let joined = |name: &str| Some(Vec::from_iter(items(&rules[name]).map(text)).join(","));
    let ask = async |method, path, origin| {
        let reply = dev.request(method, path).header("origin", origin).send().await.unwrap();
        ["allow-origin", "allow-methods", "allow-headers", "max-age"].map(|name| {
            let value = reply.headers().get(format!("access-control-{name}"));
            value.map(|value| value.to_str().unwrap().to_owned())
        })
    };
    let allowed = joined("AllowOrigins");
    assert_eq!(
        ask(Method::OPTIONS, "/charges", APP).await,
        [
            allowed.clone(),
            joined("AllowMethods"),
            joined("AllowHeaders"),
            Some(text(&rules["MaxAge"]))
        ]
    );
    assert_eq!(ask(Method::GET, "/wallet", APP).await, [allowed, None, None, None]);
    for (path, origin) in [("/charges", "http://localhost:3000"), ("/admin/products", APP)] {
        assert_eq!(ask(Method::OPTIONS, path, origin).await, [None, None, None, None]);
    }
}

/// One test, because each start of `dev` is a start of MySQL.
#[tokio::test]
async fn dev_serves_the_shop_stops_when_mysql_dies_and_remembers_its_sales() {
    let folder = tempfile::tempdir().unwrap();
    let dev = Dev::start(folder.path()).await;
    buys_in_the_shop(&dev).await;
    answers_cors_as_the_template_does(&dev).await;

    let (mut sold, providers) = (Vec::new(), ["bootpay", "hecto", "payverse", "apple", "google"]);
    let mut unsent = Vec::new();
    for provider in providers {
        dev.verify(provider, &dev.pay(provider).await).await;
        if ["apple", "google"].contains(&provider) {
            dev.call(Method::POST, &format!("/sandbox/{provider}/sales/last/refund"), &json!({}))
                .await;
        }
        unsent.push(dev.pay(provider).await);
        sold.push(dev.sales(provider).await);
    }

    let files =
        fs::read_dir(folder.path().join("data")).unwrap().map(|entry| entry.unwrap().path());
    let pid_file = files.filter(|path| path.extension() == Some("pid".as_ref())).last().unwrap();
    signal("KILL", fs::read_to_string(pid_file).unwrap().trim()).await;
    let ended = dev.process.wait_with_output().await.unwrap();
    let said = String::from_utf8(ended.stderr).unwrap();
    assert!(!ended.status.success() && said.contains("MySQL has stopped (signal: 9"), "{said}");

    let mut dev = Dev::start(folder.path()).await;
    for (provider, before) in providers.iter().zip(sold) {
        assert_eq!(dev.sales(provider).await, before);
    }
    for (provider, proof) in providers.iter().zip(unsent) {
        dev.verify(provider, &proof).await;
    }
    // No webhook told of the two refunds, so they come from the stores' remembered records.
    let refunded = async || {
        (dev.call(Method::GET, "/wallet", &Value::Null).await["paidCans"] == 800).then_some(())
    };
    wait_for("the refunds", refunded).await.unwrap();
    signal("INT", &dev.process.id().unwrap().to_string()).await;
    assert!(dev.process.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_source_that_does_not_answer_holds_up_no_other() {
    let (folder, sources) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    for job in ["First", "Second"] {
        let definition = format!(
            "job_name = '{job}'\napi_key = '{}'\nname = '{job}'\nbase_url = 'http://{}'\n\
             calls.timeout_seconds = 120\n\
             list = {{ path = 'changes', query = {{ since = '{{from}}' }}, records = 'data', key = 'id' }}",
            job.to_uppercase(),
            silent.local_addr().unwrap()
        );
        fs::write(sources.path().join(format!("{job}.toml")), definition).unwrap();
    }
    let mut dev = Dev::run(command(folder.path(), APP).env("SOURCES_DIR", sources.path())).await;
    let token = dev.request(Method::GET, "/sandbox/tokens/operator").send().await.unwrap();
    let token = token.text().await.unwrap();

    let mut unanswered = Vec::new();
    for job in ["First", "Second"] {
        let start = dev.request(Method::POST, &format!("/api/batch/jobs/{job}/execute"));
        start.bearer_auth(&token).send().await.unwrap().error_for_status().unwrap();
        let call = async || silent.accept().now_or_never();
        unanswered.push(wait_for(&format!("the call of {job}"), call).await.unwrap().unwrap());
    }

    signal("INT", &dev.process.id().unwrap().to_string()).await;
    assert!(dev.process.wait().await.unwrap().success());
}

#[tokio::test]
async fn an_origin_that_no_browser_would_send_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for origin in ["localhost:5173", "http://localhost:5173/"] {
        let refused = command(folder.path(), origin).output().await.unwrap();
        assert!(String::from_utf8(refused.stderr).unwrap().contains("an origin is like"));
    }
}
