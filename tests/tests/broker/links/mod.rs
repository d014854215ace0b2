//! Trees of `gateway`, and buses of `peer-bus`.

mod federation;
mod mdns;
mod peers;
mod refusals;

use std::fs;
use std::net::SocketAddr;

use brokersmith_tests::{Broker, PATIENCE};
use tempfile::TempDir;

/// The files of some brokers that share a secret.
struct Realm(TempDir);

impl Realm {
    fn new() -> Self {
        Self::with_secret("a secret of enough bytes\n")
    }

    fn with_secret(secret: &str) -> Self {
        let realm = Self(TempDir::new().unwrap());
        realm.write("secret", secret);
        realm
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// Writes a file, and gives its path.
    fn write(&self, name: &str, text: &str) -> String {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Each of `keys` is `KEY=VALUE` for the feature, or else a whole flag.
    #[track_caller]
    fn start(&self, (product, feature): (&str, &str), name: &str, keys: &[&str]) -> Broker {
        let own = [format!("name={name}"), format!("secret-file={}", self.path("secret"))];
        let flag = |key: &str| {
            if key.starts_with("--") { key.to_owned() } else { format!("--{feature}.{key}") }
        };
        let flags =
            Vec::from_iter(own.iter().map(String::as_str).chain(keys.iter().copied()).map(flag));
        Broker::start(product, &Vec::from_iter(flags.iter().map(String::as_str)))
    }

    /// A gateway that takes children.
    #[track_caller]
    fn node(&self, name: &str, keys: &[&str]) -> Broker {
        let store = format!("--disk.path={}", self.path(name));
        let listen = if keys.iter().any(|it| it.starts_with("listen=")) {
            "timeout=15s"
        } else {
            "listen=127.0.0.1:0"
        };
        self.start(("gateway", "federation"), name, &[&[listen, &store], keys].concat())
    }

    /// One below `parent`, once events flow both ways.
    #[track_caller]
    fn child(&self, name: &str, parent: (&Broker, SocketAddr), keys: &[&str]) -> Broker {
        let child = self.node(name, &[&[&*format!("parent={}", parent.1)], keys].concat());
        child.log().wait_for(&["linked to"]);
        await_link(parent.0, name, 0);
        child
    }
}

/// A broker, and where its children connect.
#[track_caller]
fn below(parent: &Broker) -> (&Broker, SocketAddr) {
    (parent, parent.listener_of("federation", 0))
}

/// Waits until the link to `name` has come up once more than `earlier`.
#[track_caller]
fn await_link(broker: &Broker, name: &str, earlier: usize) {
    broker.log().wait_for_nth(earlier, &[&format!("linked to {name:?}")], PATIENCE);
}
