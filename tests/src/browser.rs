//! Headless Chromium, through WebDriver.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use base64::Engine;
use serde_json::{Value, json};

use crate::http::HttpClient;
use crate::{PATIENCE, Process, installed, locate};

/// Calls back once some element that fits a selector has a text, or, if that is `null`, none fits.
const WAIT: &str = "
    const [selector, text, done] = arguments;
    const look = () => {
        const all = [...document.querySelectorAll(selector)];
        const found = all.find((it) => (it.value || it.textContent).includes(text));
        (text === null ? !all.length : found) ? done(found ?? null) : setTimeout(look, 20);
    };
    look();";

/// A window. Dropping it ends the browser.
pub struct Browser {
    driver: HttpClient,
    session: String,
    _process: Process,
}

impl Browser {
    /// One that shows `url`, unless the test must be skipped.
    #[track_caller]
    pub fn open(url: &str) -> Option<Self> {
        let chromium =
            (installed("chromium") && installed("chromedriver")).then(|| locate("chromium"))??;
        let process = Process::spawn(Command::new(locate("chromedriver")?).arg("--port=0"));
        let line = process.stdout.wait_for(&["started successfully on port "]);
        let port = line.trim_end_matches('.').rsplit(' ').next().and_then(|it| it.parse().ok());
        let driver = HttpClient::at(SocketAddr::from((Ipv4Addr::LOCALHOST, port.expect("a port"))));

        let mut flags = vec![
            "--headless",
            "--window-size=1280,900",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // It does not start as root otherwise.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let capabilities = json!({ "capabilities": { "alwaysMatch": {
            "goog:chromeOptions": { "binary": chromium, "args": flags },
            "goog:loggingPrefs": { "browser": "SEVERE" },
            "timeouts": { "script": PATIENCE.as_millis() * 2 / 3 },
        }}});
        let reply = driver.post("/session", capabilities.to_string()).json();
        let session = reply["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{reply}"));
        let browser = Self { session: format!("/session/{session}"), driver, _process: process };
        browser.visit(url);
        Some(browser)
    }

    #[track_caller]
    fn call(&self, path: &str, request: &Value) -> Value {
        let response = self.driver.post(&format!("{}/{path}", self.session), request.to_string());
        if response.status != 200 {
            let script = json!({ "script": "return document.body.innerText", "args": [] });
            let page =
                self.driver.post(&format!("{}/execute/sync", self.session), script.to_string());
            panic!(
                "{path} {}: {}\n{}",
                request["args"],
                response.json()["value"]["message"],
                page.body
            );
        }
        response.json()["value"].take()
    }

    /// Goes to `url`.
    #[track_caller]
    pub fn visit(&self, url: &str) {
        self.call("url", &json!({ "url": url }));
    }

    /// Runs the body of a function in the page.
    #[track_caller]
    pub fn run(&self, script: &str) -> Value {
        self.call("execute/sync", &json!({ "script": script, "args": [] }))
    }

    #[track_caller]
    fn wait(&self, selector: &str, text: Option<&str>) -> String {
        let found =
            self.call("execute/async", &json!({ "script": WAIT, "args": [selector, text] }));
        let id = found.as_object().and_then(|it| it.values().next()?.as_str());
        format!("element/{}", id.unwrap_or_default())
    }

    /// Waits until an element that fits `selector` has `text` in its value or its content.
    #[track_caller]
    pub fn expect(&self, selector: &str, text: &str) {
        self.wait(selector, Some(text));
    }

    /// Waits until no element fits `selector`.
    #[track_caller]
    pub fn expect_none(&self, selector: &str) {
        self.wait(selector, None);
    }

    /// Clicks, once there is such an element.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        let element = self.wait(selector, Some(""));
        self.run(&format!(
            "document.querySelector({}).scrollIntoView({{block: 'center'}})",
            json!(selector)
        ));
        self.call(&format!("{element}/click"), &json!({}));
    }

    /// Answers a `confirm` with yes.
    #[track_caller]
    pub fn confirm(&self) {
        self.call("alert/accept", &json!({}));
    }

    /// Types `text` in place of what a field has, and goes on to the next.
    #[track_caller]
    pub fn enter(&self, selector: &str, text: &str) {
        const SELECT_ALL_AND_DELETE: &str = "\u{e009}a\u{e000}\u{e003}";
        let keys = format!("{SELECT_ALL_AND_DELETE}{text}\u{e004}");
        self.call(&format!("{}/value", self.wait(selector, Some(""))), &json!({ "text": keys }));
    }

    /// The content of each element that fits `selector` now.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.run(&format!("return {all}.map((it) => it.textContent)")))
            .expect("texts")
    }

    /// Expects that no script has failed, and that the page has asked for nothing from elsewhere.
    #[track_caller]
    pub fn expect_no_faults(&self) {
        let log = self.call("se/log", &json!({ "type": "browser" }));
        // A refusal by the server is logged too, and the page deals with that.
        let is_fault = |it: &&Value| !it["message"].to_string().contains("responded with a status");
        let faults = Vec::from_iter(log.as_array().into_iter().flatten().filter(is_fault));
        assert!(faults.is_empty(), "{faults:#?}");
        let others = "return performance.getEntries().filter((it) => /^https?:/.test(it.name) \
                      && !it.name.startsWith(location.origin)).length";
        assert_eq!(self.run(others), 0);
    }

    /// Saves a picture of the window, if `BROKERSMITH_SCREENSHOTS` names a folder.
    pub fn screenshot(&self, name: &str) {
        let Some(folder) = env::var_os("BROKERSMITH_SCREENSHOTS") else { return };
        self.run("document.activeElement.blur(); scrollTo(0, 0)");
        let reply = self.driver.get(&format!("{}/screenshot", self.session)).json();
        let png =
            base64::prelude::BASE64_STANDARD.decode(reply["value"].as_str().expect("a picture"));
        fs::write(Path::new(&folder).join(format!("{name}.png")), png.expect("Base64"))
            .expect("it is saved");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.driver.request("DELETE", &self.session, "");
    }
}
