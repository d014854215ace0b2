//! The feature `usage`: run `full.toml`, and then shrink it to fit.

use std::fs;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Connect, Message, Process, products};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{PASSWORD, ask, event, names, parse, password_file};

/// The features of what `infer` makes of the broker at `url`.
#[track_caller]
fn fitted(url: &str, folder: &TempDir) -> String {
    let arguments = ["infer", "--from", "products/full.toml", "--usage", url];
    let inferred = Process::run(products::compiler().args(arguments));
    assert_eq!(inferred.status, Some(0), "{inferred:?}");
    let file = folder.path().join("fitted.toml");
    fs::write(&file, inferred.stdout).unwrap();
    let checked = Process::run(products::compiler().args(["check", "--json"]).arg(file));
    names(&parse(&checked.stdout)["features"]).join(" ")
}

#[test]
fn the_product_grows_with_what_clients_use() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::start("full", &[&format!("--disk.path={}/data", folder.path().display())]);
    let url = format!("http://{}", broker.listener_of("http", 0));

    let mut client = broker.subscriber(V311, "panel", "doors/1", 0);
    client.publish(Message::new("doors/1", "open"));
    client.take();
    assert_eq!(fitted(&url, &folder), "channel mqtt push rate-limit threads");

    // An HTTP publish has QoS 1 without asking for it.
    client.subscribe("lamps/+", 0);
    HttpClient::of(&broker).publish("lamps/1", "on");
    assert_eq!(fitted(&url, &folder), "http mqtt push rate-limit threads topic");

    let mut other = broker.connect_with(&Connect::new(V5, "analyst").lasting());
    other.subscribe("$share/g/$sub/where=window > 1/a", 1);
    other.subscribe("$sub/dialect=etcl&where=$.temp > 1&notify=batch(size: 2)/b", 0);
    other.subscribe("$sub/where=silence(TRUE, for: 1h)/c", 0);
    other.publish(event("d", "{}").retained());
    ask(&mut other, "demand.check", &json!({ "topic": "a" }));
    assert_eq!(
        fitted(&url, &folder),
        "batch content demand disk etcl http json mqtt push qos rate-limit retained sequence \
         sessions shared sql threads"
    );
}

#[test]
fn guards_that_are_configured_stay_and_the_record_needs_a_right() {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    fs::write(path("passwd"), password_file(&["root", "bob"])).unwrap();
    fs::write(path("acl"), "user root\ntopic read $SYS/#\n").unwrap();
    let config = format!("auth.password-file = {:?}\nacl.file = {:?}", path("passwd"), path("acl"));
    fs::write(path("config"), config).unwrap();
    let flags = [format!("--config={}", path("config")), format!("--disk.path={}", path("data"))];
    let broker = Broker::start("full", &[&flags[0], &flags[1]]);
    let url = |user: &str| format!("http://{user}:{PASSWORD}@{}", broker.listener_of("http", 0));

    assert_eq!(
        fitted(&url("root"), &folder),
        "acl auth channel config-file mqtt push rate-limit threads"
    );
    let refused = Process::run(products::compiler().args(["infer", "--usage", &url("bob")]));
    assert!(refused.stderr.contains("$SYS/#") && !refused.stderr.contains(PASSWORD), "{refused:?}");
}

#[test]
fn what_was_stored_before_a_restart_keeps_its_features() {
    let folder = TempDir::new().unwrap();
    let store = format!("--disk.path={}/data", folder.path().display());
    fs::write(folder.path().join("passwd"), password_file(&["admin"])).unwrap();
    let users = format!("--auth.password-file={}/passwd", folder.path().display());
    let mut first = Broker::start("full", &[&store, "--scopes.admins=admin", &users]);
    let mut admin = first.connect_with(&Connect::new(V5, "admin").login("admin", PASSWORD));
    admin.publish(event("door", "open").retained());
    for (command, request) in [
        ("scope.create", json!({ "name": "plant" })),
        ("sources.register", json!({ "source": "wiki" })),
        ("space.write", json!({ "topic": "jobs", "data": 1 })),
    ] {
        assert_eq!(ask(&mut admin, command, &request).get("error"), None, "{command}");
    }
    first.process.terminate();
    first.process.wait();

    let second = Broker::start("full", &[&store]);
    let features = fitted(&format!("http://{}", second.listener_of("http", 0)), &folder);
    for feature in ["disk", "retained", "scopes", "sources", "space"] {
        assert!(features.split(' ').any(|it| it == feature), "no `{feature}` in {features}");
    }
}

#[test]
fn the_language_of_a_command_and_the_format_of_a_stream_are_recorded() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::start("full", &[&format!("--disk.path={}/data", folder.path().display())]);
    let http = HttpClient::of(&broker);
    http.command("space.read", &json!({ "topic": "a", "where": "$.n > 1", "dialect": "etcl" }));
    let mut stream = http.subscribe(&[("topic", "a"), ("format", "cloudevents")]);
    http.publish("a", "{}");
    stream.next_event();
    assert_eq!(
        fitted(&format!("http://{}", broker.listener_of("http", 0)), &folder),
        "cloudevents content disk etcl http json push rate-limit space threads"
    );
}
