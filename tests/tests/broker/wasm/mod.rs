//! The feature `wasm`, and `brokersmith build-plugin`.

mod built;
mod loading;

use std::fs;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use brokersmith_tests::Version::V5;
use brokersmith_tests::http::{HttpClient, Response};
use brokersmith_tests::{Broker, Connect, Message, RawClient};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{PASSWORD, password_file};

/// The files of a broker with the users `root`, who administers it, and `guest`.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(TempDir::new().unwrap());
        fs::write(home.path("passwd"), password_file(&["root", "guest"])).unwrap();
        fs::create_dir(home.path("modules")).unwrap();
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn flags(&self) -> [String; 3] {
        [("disk.path", "data"), ("auth.password-file", "passwd"), ("wasm.path", "modules")]
            .map(|(setting, name)| format!("--{setting}={}", self.path(name).display()))
    }

    fn start(&self, more: &[&str]) -> Site {
        let flags = self.flags();
        let flags = [&flags.each_ref().map(String::as_str)[..], &["--admin.users=root"], more];
        let broker = Broker::start("full", &flags.concat());
        Site { root: HttpClient::of(&broker).basic("root", PASSWORD), broker }
    }
}

struct Site {
    broker: Broker,
    root: HttpClient,
}

impl Site {
    fn try_load(&self, module: &[u8], settings: Value) -> Response {
        let request = json!({ "module": BASE64_STANDARD.encode(module), "settings": settings });
        self.root.command("plugin.load", &request)
    }

    #[track_caller]
    fn load(&self, module: &[u8], settings: Value) {
        let response = self.try_load(module, settings);
        assert_eq!(response.status, 200, "{}", response.body);
    }

    fn unload(&self, name: &str) -> Response {
        self.root.command("plugin.unload", &json!({ "name": name }))
    }

    fn modules(&self) -> Value {
        self.root.command("plugin.list", &json!({})).json()["modules"].clone()
    }

    /// A persistent session.
    fn connect(&self, user: &str, id: &str) -> RawClient {
        self.broker.connect_with(&Connect::new(V5, id).login(user, PASSWORD).lasting())
    }

    fn watch(&self, id: &str, filter: &str) -> RawClient {
        let mut watcher = self.connect("root", id);
        watcher.subscribe(filter, 1);
        watcher.subscribe("end", 1);
        watcher
    }
}

/// The payloads that `watcher` gets of these events.
fn passed(
    publisher: &mut RawClient,
    events: &[(&str, &str)],
    watcher: &mut RawClient,
) -> Vec<String> {
    for (topic, payload) in events.iter().chain(&[("end", "end")]) {
        publisher.publish(Message::new(*topic, *payload).qos(1));
    }
    watcher.take_until("end").iter().map(Message::text).collect()
}
