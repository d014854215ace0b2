//! The product `awareness`: a directory of event sources, their types, and their histories.

mod directory;
mod events;
mod history;
mod rights;
mod schemas;
mod storage;

use std::fs;
use std::path::Path;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, RawClient, code, walkthrough};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{ask, password_file};

/// An operator's folder, with the users alice and bob.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        fs::write(site.path().join("passwd"), password_file(&["alice", "bob"])).unwrap();
        site
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// `--SETTING=` the path of a file.
    fn flag(&self, setting: &str, name: &str) -> String {
        format!("--{setting}={}", self.path().join(name).display())
    }

    #[track_caller]
    fn start(&self, flags: &[&str]) -> Broker {
        let (store, users) =
            (self.flag("disk.path", "data"), self.flag("auth.password-file", "passwd"));
        Broker::start("awareness", &[&[&*store, &*users], flags].concat())
    }
}

/// A connected client of the directory.
struct Client(RawClient);

impl Client {
    #[track_caller]
    fn of(broker: &Broker, user: &str) -> Self {
        Self(broker.connect_with(&Connect::new(V5, user).login(user, "wonder")))
    }

    /// Runs `sources.VERB`, which must succeed.
    #[track_caller]
    fn run(&mut self, verb: &str, request: Value) -> Value {
        let reply = ask(&mut self.0, &format!("sources.{verb}"), &request);
        assert!(reply.get("error").is_none(), "{reply}");
        reply
    }

    /// Runs `sources.VERB`, which must be refused with a message that holds `hint`.
    #[track_caller]
    fn fail(&mut self, verb: &str, request: Value, hint: &str) {
        let reply = ask(&mut self.0, &format!("sources.{verb}"), &request);
        let message = reply["error"]["message"].as_str();
        assert!(message.is_some_and(|it| it.contains(hint)), "expected {hint:?}: {reply}");
    }

    /// Registers each source with the one type `note`, which any JSON fits.
    #[track_caller]
    fn register(&mut self, sources: &[&str]) {
        for source in sources {
            self.run("register", json!({"source": source, "types": {"note": {}}}));
        }
    }

    #[track_caller]
    fn publish(&mut self, source: &str, data: Value) {
        self.0.publish(event(source, &data));
    }

    /// Publishes what must be refused with a reason that holds `hint`.
    #[track_caller]
    fn refused(&mut self, source: &str, data: Value, hint: &str) {
        let ack = self.0.try_publish(event(source, &data));
        assert!(ack.code() != code::SUCCESS && ack.reason.contains(hint), "{hint:?}: {ack:?}");
    }

    /// The paths on one page of the directory.
    #[track_caller]
    fn browse(&mut self, request: Value) -> Value {
        column(&self.run("browse", request)["sources"], "source")
    }

    /// The payloads on one page of a history.
    #[track_caller]
    fn history(&mut self, request: Value) -> Value {
        column(&self.run("history", request)["events"], "data")
    }
}

fn event(source: &str, data: &Value) -> Message {
    Message::new(format!("sources/{source}"), data.to_string()).qos(1)
}

/// One member of each object in an array.
#[track_caller]
fn column(objects: &Value, member: &str) -> Value {
    objects.as_array().expect("an array").iter().map(|it| it[member].clone()).collect()
}

/// A broker with its defaults, and alice.
#[track_caller]
fn start() -> (Site, Broker, Client) {
    let site = Site::new();
    let broker = site.start(&[]);
    let alice = Client::of(&broker, "alice");
    (site, broker, alice)
}

#[test]
fn the_walk_through_in_the_manual_is_true() {
    let site = Site::new();
    walkthrough::run("docs/sources.md", &site.start(&[]), site.path());
}
