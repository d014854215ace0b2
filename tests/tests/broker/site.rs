//! The authenticator and the sink of `products/site`, compiled into `products/site.toml`.

use std::fs;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::web_server::{Answer, WebServer};
use brokersmith_tests::{Broker, Connect, Message, Process, products};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Takes `ada` with `secret`, fails for `flaky`, and refuses all others. It gives its URL.
fn login_service() -> String {
    let service = WebServer::start(|request| {
        let status = match request.json() {
            login if login == json!({"user": "ada", "password": "secret"}) => 200,
            login if login["user"] == "flaky" => 500,
            _ => 401,
        };
        Answer::Status(status, String::new())
    });
    service.url + "/login"
}

struct Site {
    folder: TempDir,
    url: String,
}

impl Site {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("out")).unwrap();
        Self { folder, url: login_service() }
    }

    fn start(&self, more: &[&str]) -> Broker {
        let folder = self.folder.path().display();
        let flags = [
            format!("--http_login.url={}", self.url),
            format!("--archive.path={folder}/out/events"),
            format!("--disk.path={folder}/data"),
        ];
        let flags = flags.iter().map(String::as_str).chain(more.iter().copied());
        Broker::start("site", &Vec::from_iter(flags))
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.folder.path().join(from), self.folder.path().join(to)).unwrap();
    }

    fn archived(&self) -> Vec<String> {
        let text = fs::read_to_string(self.folder.path().join("out/events")).unwrap();
        let events = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.map(|event| event["payload"].as_str().unwrap().to_owned()).collect()
    }
}

/// Publishes forty events, at QoS 0 and 1 in turn, and gives their payloads.
fn publish_forty(broker: &Broker, topic: &str) -> Vec<String> {
    let mut client = broker.connect_with(&Connect::new(V5, "meter").login("ada", "secret"));
    let payloads = Vec::from_iter((0..40).map(|number| format!("{topic} {number}")));
    for (payload, qos) in payloads.iter().zip([0, 1].into_iter().cycle()) {
        client.publish(Message::new(topic, payload.as_str()).qos(qos));
    }
    client.disconnect();
    payloads
}

fn stop(mut broker: Broker) {
    broker.process.terminate();
    assert_eq!(broker.process.wait().status, Some(0));
}

#[test]
fn only_the_services_yes_lets_a_client_in() {
    let site = Site::new();
    let broker = site.start(&[]);
    for version in [V311, V5] {
        let code = |connect: Connect| broker.open(version).connect(&connect).code;
        let login = |user, password| code(Connect::new(version, "c").login(user, password));
        assert_eq!(login("ada", "secret"), 0);
        assert_eq!(login("ada", "guess"), version.pick(5, 0x87));
        assert_eq!(login("flaky", "secret"), version.pick(3, 0x88));
        assert_eq!(code(Connect::new(version, "c")), version.pick(5, 0x87));
    }
    let impostor = Connect::new(V5, "$sink/archive").login("ada", "secret");
    assert_eq!(broker.open(V5).connect(&impostor).code, 0x87);
}

#[test]
fn the_sink_has_written_all_that_it_takes_when_the_broker_has_stopped() {
    let site = Site::new();
    let broker = site.start(&["--archive.topics=plant/#", "--archive.batch-size=3"]);
    publish_forty(&broker, "office/1");
    let published = publish_forty(&broker, "plant/1");
    stop(broker);
    assert_eq!(site.archived(), published);
}

#[test]
fn what_the_sink_cannot_write_waits_through_a_crash() {
    let site = Site::new();
    let broker = site.start(&[]);
    site.rename("out", "away");
    let published = publish_forty(&broker, "plant/1");
    broker.log().wait_for(&["sink `archive`", "tried again"]);
    drop(broker);

    site.rename("away", "out");
    let broker = site.start(&[]);
    let later = publish_forty(&broker, "plant/2");
    stop(broker);
    assert_eq!(site.archived(), [published, later].concat());
}

#[test]
fn check_finds_a_missing_setting_and_a_plug_in_that_cannot_start() {
    let check = |flags: &[&str]| {
        let outcome = Process::run(products::command("site").arg("--check").args(flags));
        assert_eq!(outcome.status, Some(1));
        outcome.stderr
    };
    let url = "--http_login.url=http://127.0.0.1:1";
    assert!(check(&[url]).contains("`archive.path` has no default, and must be set"));
    assert!(check(&[url, Broker::ANY_PORT]).contains("`archive.path` has no default"));
    let error = check(&[url, "--archive.path=/dev/null/events"]);
    assert!(error.contains("the plug-in `archive` cannot start: Not a directory"), "{error}");
}
