//! A person at the console: a browser, and the real `admin` behind a stand-in for API Gateway.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, Method, Response, Uri},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::{net::TcpListener, task::JoinSet};

use super::{Function, Request, Value, World, browser::Browser, json, wait_for};

pub struct Operator {
    pub browser: Browser,
    origin: String,
    _gateway: JoinSet<()>,
}

impl Operator {
    /// Asks for `page`, and is sent to the issuer, where one click as `role` leads back to it.
    pub async fn sign_in(world: &World, language: &str, role: &str, page: &str) -> Self {
        let admin = Arc::new(world.function("admin", &[]));
        let routes = Router::new().fallback(async move |method, uri, headers, body| {
            relay(&admin, method, uri, headers, body).await
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let mut gateway = JoinSet::new();
        gateway.spawn(async { axum::serve(listener, routes).await.unwrap() });
        let mut person =
            Self { browser: Browser::start(language).await, origin, _gateway: gateway };
        person.open(page).await;
        person.follow(&format!("#{role}")).await;
        assert_eq!(person.address().await, page);
        person
    }

    pub async fn open(&mut self, page: &str) {
        self.leave().await;
        self.browser
            .call("Page.navigate", json!({ "url": format!("{}{page}", self.origin) }))
            .await;
        self.arrive().await;
    }

    pub async fn address(&mut self) -> Value {
        self.browser.evaluate("location.pathname + location.search").await
    }

    /// Waits for the text to be on the screen.
    pub async fn sees(&mut self, text: &str) {
        self.until(&format!("document.body.innerText.includes({})", json!(text))).await;
    }

    /// The text of everything visible that matches a selector.
    pub async fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("{}.map(it => it.innerText.trim())", visible(selector));
        serde_json::from_value(self.browser.evaluate(&script).await).unwrap()
    }

    /// With the mouse. `target` is a selector, or `=` and the words on a button or link.
    pub async fn click(&mut self, target: &str) {
        let element = match target.strip_prefix('=') {
            Some(words) => {
                format!("{}.find(it => it.innerText == {})", visible("a, button"), json!(words))
            }
            None => format!("{}[0]", visible(target)),
        };
        let middle = format!(
            "(it => {{ it.scrollIntoView({{ block: 'center' }}); const box = it.getBoundingClientRect();
                       return [box.x + box.width / 2, box.y + box.height / 2]; }})({element})"
        );
        let at = self.until(&middle).await;
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({ "type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1 });
            self.browser.call("Input.dispatchMouseEvent", event).await;
        }
    }

    /// Clicks, and waits for the next page.
    pub async fn follow(&mut self, target: &str) {
        self.leave().await;
        self.click(target).await;
        self.arrive().await;
    }

    pub async fn confirm(&mut self) {
        self.follow("dialog[open] [type=submit]").await;
    }

    /// Presses an action's button, and confirms.
    pub async fn act(&mut self, label: &str) {
        self.click(&format!("={label}")).await;
        self.confirm().await;
    }

    /// The field of this name in the open dialog, or else on the page.
    pub async fn fill(&mut self, name: &str, value: &str) {
        let fields =
            visible(&format!(":is(dialog[open], body:not(:has(dialog[open]))) [name={name}]"));
        self.until(&format!("{fields}[0].value = {}, true", json!(value))).await;
    }

    pub async fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            _ => (32, " "),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.browser.call("Input.dispatchKeyEvent", event).await;
        }
    }

    pub async fn tab_to(&mut self, selector: &str) {
        for _ in 0..60 {
            self.press("Tab").await;
            let script = format!("document.activeElement.matches({})", json!(selector));
            if self.browser.evaluate(&script).await == true {
                return;
            }
        }
        panic!("Tab never reaches {selector}");
    }

    /// Waits for the script's value to be neither null nor false.
    pub async fn until(&mut self, script: &str) -> Value {
        let value = async || {
            Some(self.browser.evaluate(script).await).filter(|it| !it.is_null() && *it != false)
        };
        match wait_for(script, value).await {
            Ok(value) => value,
            Err(why) => panic!("{why}\n{}", self.browser.evaluate("document.body.innerText").await),
        }
    }

    async fn leave(&mut self) {
        self.until("window.isOld = true").await;
    }

    async fn arrive(&mut self) {
        self.until("!window.isOld && document.readyState == 'complete'").await;
        assert_eq!(self.browser.complaints, [""; 0]);
    }
}

fn visible(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].filter(it => it.checkVisibility())",
        json!(selector)
    )
}

async fn relay(
    admin: &Function,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response<axum::body::Body> {
    let mut request = Request::new(method.as_str(), &uri.to_string()).body("", body);
    for (name, value) in &headers {
        request = request.header(name.as_str(), value.to_str().unwrap());
    }
    let reply = admin.invoke(&request.event()).await.unwrap();
    let mut response = Response::builder().status(reply["statusCode"].as_u64().unwrap() as u16);
    for (name, value) in reply["headers"].as_object().unwrap() {
        response = response.header(name, value.as_str().unwrap());
    }
    for cookie in reply["cookies"].as_array().unwrap() {
        response = response.header("set-cookie", cookie.as_str().unwrap());
    }
    let body = match reply["body"].as_str().unwrap_or_default() {
        body if reply["isBase64Encoded"] == true => BASE64_STANDARD.decode(body).unwrap(),
        body => body.into(),
    };
    response.body(body.into()).unwrap()
}
