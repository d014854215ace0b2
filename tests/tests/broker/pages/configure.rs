//! `brokersmith configure`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Browser, Process, products};
use serde_json::json;
use tempfile::TempDir;

use super::MARKUP;
use crate::support::{event, heard, publish};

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
            url: process.stdout.wait_for_nth(0, &["http://127.0.0.1:"], products::BUILD_PATIENCE),
            file,
            _running: (process, folder),
        }
    }

    fn saved(&self) -> String {
        fs::read_to_string(&self.file).unwrap()
    }
}

fn field(setting: &str) -> String {
    format!("[data-field='settings.{setting}']")
}

fn save(page: &Browser) {
    page.click("#save");
    page.expect("#save:disabled", "Saved");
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
    page.enter(&field("qos.queue-length"), "lots");
    page.expect("#diagnostics", "qos.queue-length");
    page.click(".to-field");
    page.expect(&format!("{}[aria-invalid]:focus", field("qos.queue-length")), "lots");
    page.click(".to-line");
    let selected = "const it = document.activeElement; return it.value.slice(it.selectionStart, it.selectionEnd)";
    assert_eq!(page.run(selected), "qos.queue-length = \"lots\"");
    page.enter(&field("qos.queue-length"), "500");
    page.expect("#text", "qos.queue-length = 500");
    assert_eq!(configurator.saved(), PLANT);
    save(&page);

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

    page.click("#feature-console");
    page.click("#feature-http");
    page.expect("[data-feature=http] .why", "It cannot be removed, since console requires http");
    page.expect("#feature-http:checked:disabled", "");
    page.click("#feature-console");
    page.expect("#feature-http:not(:checked)", "");
    page.expect_none(".why .warning");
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
    page.expect("dialog[open]", "You have changed the same lines");
    page.click("#accept-merge");
    page.expect("#text", "<<<<<<<");
    page.click("#save");
    page.expect("#failure", "still marks a conflict");
    assert_eq!(configurator.saved(), PLANT);

    // The text is no TOML now, so a click is refused.
    page.click("#feature-tls");
    page.expect("#failure", "not TOML");
    page.expect("#feature-tls:not(:checked)", "");
    page.expect_no_faults();
}

#[test]
fn a_change_from_outside_is_shown_and_merged() {
    let configurator = Configurator::of(Some(PLANT));
    let Some(page) = Browser::open(&configurator.url) else { return };
    page.press("#search", "log.level");
    page.expect("[data-feature=qos][hidden]", "");
    page.click(&format!("{} option:nth-child(2)", field("log.level")));
    page.expect("#text", "log.level = ");

    fs::write(&configurator.file, PLANT.replace("\"boiler-house", "\"kiln")).unwrap();
    page.click("#save");
    page.expect("dialog[open] .good", "+name = \"kiln\"");
    page.screenshot("configure-merge");
    page.click("#accept-merge");
    page.expect("#text", "kiln");
    page.click("#undo");
    page.expect("#text", "boiler-house");
    page.click("#save");
    page.expect("dialog[open] .good", "+name = \"kiln\"");
    page.click("#accept-merge");
    page.expect("#text", "kiln");
    save(&page);
    let saved = configurator.saved();
    assert!(saved.contains("kiln") && saved.contains("log.level = "), "{saved}");
    page.expect_no_faults();
}

#[test]
fn nothing_that_was_entered_is_lost() {
    let text = "name = 'a'\n[features]\nprotocol = ['bridge']\nstorage = ['disk']\n[settings]\n\
                disk.path = 'data'\nbridge.Site_A.address = 'hub:1883'\n";
    let configurator = Configurator::of(Some(text));
    let Some(page) = Browser::open(&configurator.url) else { return };
    page.click("#feature-disk");
    page.expect("[data-feature=disk][data-standing=free]", "");
    page.click("#undo");
    page.expect("#text", text);
    page.click("#feature-disk");
    page.click("#feature-tls");
    page.expect("#text", "\"tls\"");
    page.click("#feature-disk");
    page.expect("#text", "disk.path = 'data'");
    save(&page);

    page.click("[data-feature=disk] summary");
    page.press(&field("disk.path"), "2");
    save(&page);
    assert!(configurator.saved().contains("disk.path = \"data2\""));

    page.click("[data-feature=bridge] summary");
    page.press("[data-new=bridge]", &format!("Site_A{}", Browser::ENTER));
    assert_eq!(page.texts("[data-group] b"), ["bridge site-a"]);
    page.click("[data-group='bridge.site-a'] legend button");
    save(&page);
    assert!(!configurator.saved().contains("hub"));
    page.expect_to_fit_a_phone();
    page.expect_no_faults();
}

#[test]
fn a_product_with_extensions_gets_a_rule_and_is_built_and_started() {
    let geo = products::workspace().join("products/geo");
    let text = fs::read_to_string(geo.with_extension("toml")).unwrap();
    let text = text
        .replace("path = \"geo\"", &format!("path = {geo:?}"))
        .replace("name = \"geo\"", "name = \"configured\"");
    let configurator = Configurator::of(Some(&text));
    let Some(page) = Browser::open(&configurator.url) else { return };
    page.expect("#size", "About 1.");
    page.click("#add-rule");
    for (key, value) in
        [("topic", "ships/+"), ("where", "near(lat, lon, 53.5"), ("publish", "port/{$topic[1]}")]
    {
        page.enter(&format!("[data-field='rule.1.{key}']"), value);
    }
    page.expect("[data-field='rule.1.where'][aria-invalid]", "");
    page.press("[data-field='rule.1.where']", ", 10.0)");
    page.enter("[data-field='rule.1.select']", "north = lat");
    page.expect("#text", "north");
    page.expect("#summary", "A valid product");
    page.screenshot("configure-rule");
    save(&page);
    page.expect_no_faults();

    let mut build = Process::spawn(products::quick_compiler().arg("build").arg(&configurator.file));
    let built = build.wait_at_most(products::BUILD_PATIENCE).unwrap();
    let binary = built.stdout.lines().last().unwrap_or_else(|| panic!("{built:?}"));
    let broker = Broker::spawn(Command::new(binary).arg(Broker::ANY_PORT));
    let mut port = broker.subscriber(V5, "port", "port/#", 0);
    publish(&broker, [event("ships/7", json!({ "lat": 53.5, "lon": 10.0 }))]);
    assert_eq!(heard(&mut port), [r#"port/7 {"north":53.5}"#]);
}

#[test]
fn what_needs_a_feature_that_a_rule_excludes_is_not_offered() {
    let rule =
        "name = 'a'\n[[rule]]\ntopic = 'a'\npublish = 'b'\nwhere = 'silence(TRUE, for: 5s)'\n";
    let configurator = Configurator::of(Some(rule));
    let Some(page) = Browser::open(&configurator.url) else { return };
    page.expect("[data-feature=nats][data-standing=excluded]", "rule 1 excludes");
    page.expect("[data-feature=jetstream][data-standing=excluded]", "rule 1 excludes");
}

#[test]
fn only_the_page_can_read_or_write_the_file() {
    let configurator = Configurator::of(Some("name = 'a'\r\n"));
    let (origin, key) = configurator.url.split_once("/#").unwrap();
    let server = HttpClient::at(origin["http://".len()..].parse().unwrap());
    let own = server.with("origin", origin).with("x-key", key);
    let stamp = own.post("/api/open", "{}").json()["file"]["stamp"].take();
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
