//! The product `factory`: live rules, sinks, presence, polling, and logins by token or service.

mod guide;
mod http_auth;
mod jwt;
mod live_rules;
mod poll;
mod postgres;
mod presence;
mod webhook;

use std::fs;
use std::process::Command;
use std::time::Instant;

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Connect, PATIENCE, Packet, Process, products};
use serde_json::json;
use tempfile::TempDir;

use crate::support::event;

/// The folder in which a broker runs, with its `site.toml` and its store.
struct Site(TempDir);

impl Site {
    fn new(config: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        site.write("site.toml", config);
        site
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn command(&self) -> Command {
        let mut command = products::command("factory");
        command.current_dir(&self.0).args(["--config=site.toml", Broker::ANY_PORT]);
        command.args(["--http.listen=127.0.0.1:0", "--websocket.listen=127.0.0.1:0"]);
        command
    }

    #[track_caller]
    fn start(&self) -> Broker {
        Broker::spawn(&mut self.command())
    }

    /// Why the broker does not start.
    #[track_caller]
    fn refusal(&self) -> String {
        let outcome = Process::run(self.command().arg("--check"));
        assert_eq!(outcome.status, Some(1), "{}", outcome.stderr);
        outcome.stderr
    }
}

/// The code of the CONNACK.
#[track_caller]
fn log_in(broker: &Broker, user: &str, password: &str) -> u8 {
    broker.open(V5).connect(&Connect::new(V5, "trial").login(user, password)).code
}

#[track_caller]
fn wait_for_metric(broker: &Broker, line: &str) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let metrics = HttpClient::of(broker).get("/metrics").body;
        if metrics.lines().any(|it| it == line) {
            return;
        }
        assert!(Instant::now() < deadline, "{line} is not in:\n{metrics}");
    }
}

/// Publishes `{"n"}` for a thousand numbers after `first`, calls `upset` when half of them are
/// acknowledged, and gives those that were acknowledged in the end.
fn publish_through(
    broker: Broker,
    first: u64,
    upset: impl FnOnce(Broker) -> Broker,
) -> (Broker, Vec<u64>) {
    let mut client = broker.connect(V5, "meter");
    let message = |id: u16| event("load", json!({ "n": first + u64::from(id) })).id(id);
    client.send_all((1..=1000).map(|id| Packet::Publish(message(id))));
    let mut acknowledged = std::iter::from_fn(|| match client.try_receive()? {
        Packet::PubAck(ack) if ack.code() < 0x80 => Some(first + u64::from(ack.id)),
        other => panic!("{other:?}"),
    });
    let mut numbers = Vec::from_iter(acknowledged.by_ref().take(500));
    let broker = upset(broker);
    numbers.extend(acknowledged.take(500));
    (broker, numbers)
}
