//! Bridges from `gateway` to our own brokers, to Mosquitto, and to brokers that misbehave.

mod carrying;
mod handshakes;
mod like_mosquitto;
mod obstacles;
mod outages;
mod securing;
mod settings;

use std::fmt::Display;
use std::fs;

use brokersmith_tests::{Broker, PATIENCE};
use tempfile::TempDir;

use crate::support::{event, heard, publish};

/// The folder of a gateway that has the bridge `hub`.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Writes a file, and gives its path.
    fn write(&self, name: &str, text: &str) -> String {
        let path = self.0.path().join(name);
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    /// Each of `keys` is `KEY=VALUE` for the bridge, or else a whole flag.
    fn flags(&self, address: impl Display, keys: &[&str]) -> Vec<String> {
        let (store, address) = (self.0.path().join("data"), format!("address={address}"));
        let keys =
            [&*address, "client-id=site", "max-pause=20ms"].into_iter().chain(keys.iter().copied());
        let flags = keys.map(|it| {
            if it.starts_with("--") { it.to_owned() } else { format!("--bridge.hub.{it}") }
        });
        flags.chain([format!("--disk.path={}", store.display())]).collect()
    }

    #[track_caller]
    fn start(&self, address: impl Display, keys: &[&str]) -> Broker {
        let flags = self.flags(address, keys);
        Broker::start("gateway", &Vec::from_iter(flags.iter().map(String::as_str)))
    }

    /// Waits for the link too.
    #[track_caller]
    fn linked(&self, address: impl Display, keys: &[&str]) -> Broker {
        let gateway = self.start(address, keys);
        await_link(&gateway, 0);
        gateway
    }
}

/// Waits until the link has come up once more than `earlier`.
#[track_caller]
fn await_link(gateway: &Broker, earlier: usize) {
    gateway.log().wait_for_nth(earlier, &["bridge \"hub\": connected"], PATIENCE);
}
