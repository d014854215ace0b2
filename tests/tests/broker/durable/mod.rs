//! The product `durable`, which loses nothing that it has acknowledged.

mod alarms;
mod backup;
mod crashes;
mod format;
mod format_2;
mod format_held;
mod format_scopes;
mod full_disk;
mod opening;
mod rebuilding;
mod restarts;
mod salvage;
mod wills;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use brokersmith_tests::{Broker, Connect, Message, RawClient, Version};

/// A store's folder, which outlives the brokers that open it. A failed test leaves it behind.
struct Store(PathBuf);

impl Store {
    /// A folder that does not exist yet, named after the test.
    fn new() -> Self {
        let test = std::thread::current().name().expect("tests have names").replace("::", "-");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test);
        _ = fs::remove_dir_all(&folder);
        Self(folder)
    }

    fn flag(&self) -> String {
        format!("--disk.path={}", self.0.display())
    }

    /// A folder within this one.
    fn within(&self, name: &str) -> Self {
        Self(self.0.join(name))
    }

    /// The contents of its files, by name.
    fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let files = fs::read_dir(&self.0).unwrap().map(Result::unwrap);
        files
            .map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap()))
            .collect()
    }

    /// Changes a bit wherever a file has this text.
    #[track_caller]
    fn damage(&self, text: &str) {
        let mut count = 0;
        for (name, mut bytes) in self.files() {
            while let Some(at) = bytes.windows(text.len()).position(|it| it == text.as_bytes()) {
                (bytes[at], count) = (bytes[at] ^ 1, count + 1);
            }
            fs::write(self.0.join(name), bytes).unwrap();
        }
        assert!(count > 0, "no file has {text:?}");
    }

    #[track_caller]
    fn start(&self) -> Broker {
        Broker::start("durable", &[&self.flag()])
    }

    /// Sends `broker` SIGKILL, and starts another.
    #[track_caller]
    fn crash(&self, broker: Broker) -> Broker {
        drop(broker);
        self.start()
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            _ = fs::remove_dir_all(&self.0);
        }
    }
}

#[track_caller]
fn stop(mut broker: Broker) {
    broker.process.terminate();
    assert_eq!(broker.process.wait().status, Some(0));
}

/// Connects to a persistent session, which may be new.
#[track_caller]
fn lasting(broker: &Broker, id: &str) -> RawClient {
    broker.connect_with(&Connect::new(Version::V5, id).lasting())
}

/// Connects to a persistent session that must exist.
#[track_caller]
fn resume(broker: &Broker, id: &str) -> RawClient {
    let client = lasting(broker, id);
    assert!(client.resumed(), "the session of {id:?} is lost");
    client
}

/// Leaves a persistent session with one subscription.
#[track_caller]
fn subscribe_and_leave(broker: &Broker, id: &str, filter: &str, qos: u8) {
    let mut client = lasting(broker, id);
    client.subscribe(filter, qos);
    client.disconnect();
}

/// Publishes from a session that does not last.
#[track_caller]
fn publish(broker: &Broker, message: Message) {
    broker.connect(Version::V5, "passer-by").publish(message);
}
