//! `--import-mosquitto`, on files that Mosquitto writes and on those of other releases and machines.

mod formats;
mod from_mosquitto;
mod listeners;
mod refusals;
mod writer;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Outcome, Process, RawClient, products};
use tempfile::TempDir;

/// A folder with a `mosquitto.db`, and the store that it is imported into.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(database: &[u8]) -> Self {
        let site = Self::new();
        site.write("mosquitto.db", database);
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// What the store's files take so far.
    fn store_size(&self) -> u64 {
        let files = fs::read_dir(self.path("data")).into_iter().flatten();
        files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum()
    }

    /// Writes a file, and gives its path.
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), contents).unwrap();
        self.path(name).display().to_string()
    }

    /// Starts Mosquitto, which writes its database here when it is [stopped](stop).
    fn mosquitto(&self, lines: &str) -> Option<Broker> {
        self.mosquitto_with("", lines)
    }

    fn mosquitto_with(&self, first: &str, lines: &str) -> Option<Broker> {
        let folder = self.0.path().display();
        let first = format!("{first}\npersistence true\npersistence_location {folder}/");
        Broker::mosquitto_with(&first, lines)
    }

    fn store_flag(&self) -> String {
        format!("--disk.path={}", self.path("data").display())
    }

    fn import_flags(&self) -> [String; 2] {
        [self.store_flag(), format!("--import-mosquitto={}", self.path("mosquitto.db").display())]
    }

    fn import_command(&self, flags: &[&str]) -> Command {
        let mut command = products::command("gateway");
        command.args(self.import_flags()).args(flags);
        command
    }

    /// Gives the summary.
    #[track_caller]
    fn import(&self, flags: &[&str]) -> String {
        summary_of(Process::run(&mut self.import_command(flags)))
    }

    /// Gives the error.
    #[track_caller]
    fn refusal(&self) -> String {
        error_of(Process::run(&mut self.import_command(&[])))
    }

    #[track_caller]
    fn start(&self, flags: &[&str]) -> Broker {
        Broker::start("gateway", &[&[&*self.store_flag()], flags].concat())
    }
}

/// The output of an import that must have succeeded, with one space for any white space.
#[track_caller]
fn summary_of(outcome: Outcome) -> String {
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    Vec::from_iter(outcome.stdout.split_whitespace()).join(" ")
}

#[track_caller]
fn error_of(outcome: Outcome) -> String {
    assert_eq!((outcome.status, &*outcome.stdout), (Some(1), ""), "{outcome:?}");
    assert_has(&outcome.stderr, &["error: nothing was imported from"]);
    outcome.stderr
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

#[track_caller]
fn stop(mut broker: Broker) {
    broker.process.terminate();
    assert_eq!(broker.process.wait().status, Some(0));
}

fn lasting(id: &str) -> Connect {
    Connect::new(V5, id).lasting()
}

/// Connects to a session that must exist.
#[track_caller]
fn resume(broker: &Broker, connect: &Connect) -> RawClient {
    let client = broker.connect_with(connect);
    assert!(client.resumed(), "the session is lost: {connect:?}");
    client
}

#[track_caller]
fn subscribe_and_leave(broker: &Broker, connect: &Connect, filter: &str) {
    let mut client = broker.connect_with(connect);
    client.subscribe(filter, 2);
    client.disconnect();
}
