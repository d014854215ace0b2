//! Headless Chromium, through WebDriver.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use base64::Engine;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::certificates::{Authority, Credentials};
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
    _running: (Process, TempDir),
}

impl Browser {
    /// One that shows `url`, unless the test must be skipped.
    #[track_caller]
    pub fn open(url: &str) -> Option<Self> {
        Self::open_in(TempDir::new().expect("a folder"), url)
    }

    /// Like [`open`](Self::open), with a browser that trusts `authority`, and offers `client`'s certificate.
    #[track_caller]
    pub fn open_as(authority: &Authority, client: &Credentials, url: &str) -> Option<Self> {
        let home =
            (installed("certutil") && installed("openssl")).then(TempDir::new)?.expect("a folder");
        fs::create_dir_all(home.path().join(".pki/nssdb")).expect("a folder");
        let Credentials { cert, key } = client;
        for line in [
            &["certutil", "-d", "sql:.pki/nssdb", "-N", "--empty-password"][..],
            &[
                "certutil",
                "-d",
                "sql:.pki/nssdb",
                "-A",
                "-n",
                "ca",
                "-t",
                "C,,",
                "-i",
                &authority.ca,
            ],
            &[
                "openssl", "pkcs12", "-export", "-in", cert, "-inkey", key, "-out", "p12",
                "-passout", "pass:",
            ],
            &["pk12util", "-d", "sql:.pki/nssdb", "-i", "p12", "-W", ""],
        ] {
            let outcome =
                Process::run(Command::new(line[0]).args(&line[1..]).current_dir(home.path()));
            assert_eq!(outcome.status, Some(0), "{outcome:?}");
        }
        Self::open_in(home, url)
    }

    #[track_caller]
    fn open_in(home: TempDir, url: &str) -> Option<Self> {
        let chromium =
            (installed("chromium") && installed("chromedriver")).then(|| locate("chromium"))??;
        let process = Process::spawn(
            Command::new(locate("chromedriver")?).arg("--port=0").env("HOME", home.path()),
        );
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
        // There is nobody to ask which certificate to offer.
        let preferences = json!({ "profile.content_settings.exceptions.auto_select_certificate": {
            "*,*": { "setting": { "filters": [{}] } },
        }});
        let capabilities = json!({ "capabilities": { "alwaysMatch": {
            "goog:chromeOptions": { "binary": chromium, "args": flags, "prefs": preferences },
            "goog:loggingPrefs": { "browser": "SEVERE" },
            "timeouts": { "script": PATIENCE.as_millis() * 2 / 3 },
        }}});
        let reply = driver.post("/session", capabilities.to_string()).json();
        let session = reply["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{reply}"));
        let browser =
            Self { session: format!("/session/{session}"), driver, _running: (process, home) };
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

    /// Types at the end of a field, and stays in it. [`ENTER`](Self::ENTER) may be among the keys.
    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.call(&format!("{}/value", self.wait(selector, Some(""))), &json!({ "text": keys }));
    }

    /// The key of that name.
    pub const ENTER: &str = "\u{e007}";

    /// Shows the page as a phone would, and expects that it is no wider than that.
    #[track_caller]
    pub fn expect_to_fit_a_phone(&self) {
        let screen = json!({ "width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true });
        self.call(
            "goog/cdp/execute",
            &json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen }),
        );
        assert_eq!(self.run("return document.documentElement.scrollWidth"), 390);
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
        // A refusal by the server, or its absence, is logged too, and the page deals with that.
        let is_fault = |it: &&Value| it["source"] != "network";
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
