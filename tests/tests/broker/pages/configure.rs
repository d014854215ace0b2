//! `brokersmith configure`.

use std::fs;
use std::path::PathBuf;

use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Browser, Process, products};
use serde_json::json;
use tempfile::TempDir;

use super::MARKUP;

const PLANT: &str = r#"# The boiler house, and what its alarms need.
name = "boiler-house"

[features]
transport = ["mqtt"]    # the panels
protocol  = ["qos"]     # alarms must arrive

[settings]
# Only the gateway's own services connect.
mqtt.listen = "127.0.0.1:1883"
"#;

struct Configurator {
    url: String,
    file: PathBuf,
    _running: (Process, TempDir),
}

impl Configurator {
    fn of(text: Option<&str>) -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("boiler-house.toml");
        text.into_iter().for_each(|text| fs::write(&file, text).unwrap());
        let process = Process::spawn(products::compiler().arg("configure").arg(&file));
        Self {
            url: process.stdout.wait_for(&["http://127.0.0.1:"]),
            file,
            _running: (process, folder),
        }
    }

    fn saved(&self) -> String {
        fs::read_to_string(&self.file).unwrap()
    }
}

#[test]
fn clicks_force_and_exclude_features_and_saving_keeps_the_comments() {
    let configurator = Configurator::of(Some(PLANT));
    let Some(page) = Browser::open(&configurator.url) else { return };
    page.expect("#summary", "A valid product of 4 features");
    page.expect("[data-feature=tls] .cost", "B");

    for feature in ["sql", "json", "scopes", "retained", "http"] {
        page.click(&format!("#feature-{feature}"));
        page.expect("#text", &format!("\"{feature}\""));
    }
    page.expect("[data-feature=content][data-standing=forced]", "only that core routes by");
    page.expect("[data-feature=nats][data-standing=excluded]", "need one owner");
    page.expect("#feature-memory:checked:disabled", "");
    page.screenshot("configure");
    // What is only a fallback gives way.
    page.click("#feature-disk");
    page.expect("[data-feature=memory][data-standing=excluded]", "one store");
    page.click("#feature-scopes");
    page.expect("[data-feature=nats][data-standing=free]", "");

    page.click("[data-feature=qos] summary");
    page.enter("[data-setting='qos.queue-length']", "lots");
    page.expect("#diagnostics", "qos.queue-length");
    page.enter("[data-setting='qos.queue-length']", "500");
    page.expect("#text", "qos.queue-length = 500");
    assert_eq!(configurator.saved(), PLANT);
    page.click("#save");
    page.expect("#save:disabled", "Saved");

    let saved = configurator.saved();
    for comment in PLANT.lines().filter_map(|line| line.split_once('#')) {
        assert!(saved.contains(comment.1), "{saved}");
    }
    let checked = Process::run(products::compiler().arg("check").arg(&configurator.file));
    assert!(
        checked.stdout.contains("topic, content") && checked.stdout.contains("disk"),
        "{checked:?}"
    );

    page.click("#feature-qos");
    page.expect("[data-feature=qos][data-standing=free]", "");
    page.expect("#summary", "A valid product");
    page.expect_no_faults();
}

#[test]
fn a_new_file_is_typed_in_and_one_that_has_changed_is_not_overwritten() {
    let configurator = Configurator::of(None);
    let Some(page) = Browser::open(&configurator.url) else { return };
    page.expect("#text", "name = \"boiler-house\"");
    page.enter("#text", &format!("name = 'a'\nfeatures.security = ['acl', '{MARKUP}']"));
    page.expect("#diagnostics", "<img src=x");
    page.expect("[data-feature=auth][data-standing=forced]", "rights belong to users");
    page.expect_none("img");

    fs::write(&configurator.file, PLANT).unwrap();
    page.click("#save");
    page.expect("#failure", "has changed on the disk");
    assert_eq!(configurator.saved(), PLANT);
    page.expect_no_faults();
}

#[test]
fn only_the_page_can_read_or_write_the_file() {
    let configurator = Configurator::of(Some("name = 'a'\r\n"));
    let (origin, key) = configurator.url.split_once("/#").unwrap();
    let server = HttpClient::at(origin["http://".len()..].parse().unwrap());
    let own = server.with("origin", origin).with("x-key", key);
    let stamp = own.post("/api/open", "{}").json()["stamp"].take();
    let save = json!({ "text": "name = 'b'\n", "stamp": stamp }).to_string();

    assert!(!server.get("/").body.contains(key));
    for stranger in [
        server.with("origin", origin),
        server.with("origin", origin).with("x-key", &key[..31]),
        server.with("x-key", key),
        server.with("x-key", key).with("origin", "http://other.example"),
        server
            .with("x-key", key)
            .with("origin", "http://other.example")
            .with("host", "other.example"),
    ] {
        assert_eq!(["/api/open", "/api/save"].map(|it| stranger.post(it, &save).status), [403; 2]);
    }
    assert_eq!(configurator.saved(), "name = 'a'\r\n");
    assert_eq!(own.post("/api/save", &save).status, 200);
    assert_eq!(configurator.saved(), "name = 'b'\r\n");
}
