//! A person at the console.

use axum::Router;

use super::{Value, World, browser::Browser, gateway::Gateway, json, wait_for};

/// What is wider than its box, which is how one thing comes to cover another or to leave the screen.
/// Also folded text that has been left no width.
const OVERFLOWING: &str = "[...document.querySelectorAll('html, .panel, .rows, td, dialog, .card, .fold')]
    .filter(it => it.matches('.fold') ? it.checkVisibility() && !it.clientWidth : it.scrollWidth > it.clientWidth + 1)
    .map(it => it.outerHTML.slice(0, 200))";

pub struct Operator {
    pub browser: Browser,
    origin: String,
    gateway: Option<Gateway>,
}

impl Operator {
    /// Asks for `page`, and is sent to the issuer, where one click as `role` leads back to it.
    pub async fn sign_in(world: &World, language: &str, role: &str, page: &str) -> Self {
        let mut person = Self::arriving(world, language).await;
        person.open(page).await;
        person.follow(&format!("#{role}")).await;
        assert_eq!(person.address().await, page);
        person
    }

    pub async fn arriving(world: &World, language: &str) -> Self {
        Self::behind(Gateway::start(world.function("admin", &[]), Router::new()).await, language)
            .await
    }

    pub async fn behind(gateway: Gateway, language: &str) -> Self {
        let person = Self::at(&gateway.origin, language).await;
        Self { gateway: Some(gateway), ..person }
    }

    pub async fn at(origin: &str, language: &str) -> Self {
        Self { browser: Browser::start(language).await, origin: origin.into(), gateway: None }
    }

    pub async fn stall(&self) -> impl Drop + use<> {
        self.gateway.as_ref().unwrap().stall().await
    }

    /// Stops the page's timers, so that a dialog stays unread.
    pub async fn stop_time(&mut self) {
        let hold = "window.held = []; window.setTimeout = (resume, wait) => wait ? held.push(resume) : resume()";
        self.browser.evaluate(hold).await;
    }

    pub async fn let_time_pass(&mut self) {
        self.until("held.length > 0").await;
        self.browser.evaluate("held.splice(0).forEach(resume => resume())").await;
    }

    pub async fn resize(&mut self, width: u32) {
        let screen =
            json!({ "width": width, "height": 844, "deviceScaleFactor": 1, "mobile": false });
        self.browser.call("Emulation.setDeviceMetricsOverride", screen).await;
    }

    pub async fn overflowing(&mut self) -> Vec<String> {
        serde_json::from_value(self.browser.evaluate(OVERFLOWING).await).unwrap()
    }

    pub async fn assert_fits(&mut self) {
        assert_eq!(self.overflowing().await, [""; 0]);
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

    /// With the mouse, once it can be clicked. `target` is a selector, or `=` and the words on a
    /// button or link.
    pub async fn click(&mut self, target: &str) {
        let element = match target.strip_prefix('=') {
            Some(words) => {
                format!(
                    "{}.find(it => it.innerText == {})",
                    visible("a, button, summary"),
                    json!(words)
                )
            }
            None => format!("{}[0]", visible(target)),
        };
        let middle = format!(
            "(it => {{ it.scrollIntoView({{ block: 'center' }}); const box = it.getClientRects()[0];
                       const at = [box.x + box.width / 2, box.y + box.height / 2];
                       return !it.disabled && it.contains(document.elementFromPoint(...at)) && at;
             }})({element})"
        );
        let at = self.until(&middle).await;
        self.click_at(&at).await;
    }

    pub async fn click_at(&mut self, at: &Value) {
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

    pub async fn act_on_all(&mut self, label: &str) {
        self.click(&format!("={label}")).await;
        self.click("dialog[open] [value=all]").await;
        self.confirm().await;
    }

    /// Confirms, and waits for the dialog to give this cause.
    pub async fn is_refused(&mut self, cause: &str) {
        self.click("dialog[open] [type=submit]").await;
        let alert =
            "document.querySelector('dialog[open] form:not(.busy) [role=alert]:not([hidden])')";
        let shown = self.until(&format!("{alert}?.textContent")).await;
        assert_eq!(shown, cause);
    }

    /// The field of this name in the open dialog, or else on the page.
    pub async fn fill(&mut self, name: &str, value: &str) {
        self.enter(name, &format!("it.value = {}", json!(value))).await;
    }

    pub async fn choose_file(&mut self, text: &str) {
        self.choose_bytes(text.as_bytes()).await;
    }

    pub async fn choose_bytes(&mut self, bytes: &[u8]) {
        let choose = format!(
            "const chosen = new DataTransfer(); chosen.items.add(new File([new Uint8Array({bytes:?})], 'a.csv')); it.files = chosen.files"
        );
        self.enter("file", &choose).await;
    }

    /// Picks a file on the disk, after clicking the field as a person does.
    pub async fn pick_file(&mut self, path: &std::path::Path) {
        self.browser.call("Page.enable", json!({})).await;
        self.browser.call("Page.setInterceptFileChooserDialog", json!({ "enabled": true })).await;
        self.click("dialog[open] [type=file]").await;
        let field = json!({ "expression": "document.querySelector('dialog[open] [type=file]')" });
        let field = self.browser.call("Runtime.evaluate", field).await["result"]["objectId"].take();
        self.browser
            .call("DOM.setFileInputFiles", json!({ "objectId": field, "files": [path] }))
            .await;
    }

    /// Picks an option of a menu that opens another page.
    pub async fn switch_to(&mut self, name: &str, value: &str) {
        self.leave().await;
        self.fill(name, value).await;
        self.arrive().await;
    }

    /// Clicks, and returns the file that the browser saves.
    pub async fn download(&mut self, target: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let into = json!({ "behavior": "allow", "downloadPath": folder.path() });
        self.browser.call("Page.setDownloadBehavior", into).await;
        self.click(target).await;
        let saved = async || {
            let mut files = std::fs::read_dir(folder.path()).unwrap().map(|it| it.unwrap().path());
            let file = files.find(|it| it.extension().is_some_and(|it| it == "csv"))?;
            std::fs::read_to_string(file).ok().filter(|text| !text.is_empty())
        };
        wait_for("a download", saved).await.unwrap()
    }

    async fn enter(&mut self, name: &str, statement: &str) {
        let fields =
            visible(&format!(":is(dialog[open], body:not(:has(dialog[open]))) [name='{name}']"));
        let script = format!(
            "(it => {{ {statement};
                       for (const kind of ['input', 'change']) it.dispatchEvent(new Event(kind, {{ bubbles: true }}));
                       return true; }})({fields}[0])"
        );
        self.until(&script).await;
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
