//! A broker on a network: users, rights, limits, reloading, and what an operator sees of it.

mod configuration;
mod logins;
mod metrics;
mod mosquitto;
mod over_http;
mod passwords;
mod privacy;
mod rate_limit;
mod reloading;
mod table;
mod ways_round;

use std::fs;
use std::path::PathBuf;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, RawClient};
use tempfile::TempDir;

use crate::support::{HASH, PASSWORD, password_file};

/// Everybody may read and write it, so it can mark the end of what a test sends.
const END: &str = "end";

/// That of `builder`.
const OTHER_HASH: &str = "$6$9A7XSYgPfB3+0PKM$tQZ5reoWFx1cJAyLrGF05ZcVyGJdsJNMFhfWum6Uk2GfrMLiFtWbNdNGFcwNalLzDK8iGCZL1qqc0CsS+UavoA==";

const ACL: &str = "\
topic read plant/public/#

user root
topic #
topic read $SYS/#
topic write $cmd/#

user alice
topic plant/#
topic deny plant/safe/#

user bob
topic read plant/public/#
topic write plant/inbox
topic deny $cmd/describe

pattern readwrite home/%u/#
pattern readwrite end
";

/// An operator's files.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        site.set_users(&["root", "alice", "bob"]);
        site.write("acl", ACL);
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn set_users(&self, users: &[&str]) {
        self.write("passwd", &password_file(users));
    }

    /// `--SETTING=` the path of a file.
    fn flag(&self, setting: &str, name: &str) -> String {
        format!("--{setting}={}", self.path(name).display())
    }

    /// Starts a product with a store, and with no other file.
    #[track_caller]
    fn start_open(&self, product: &str, flags: &[&str]) -> Broker {
        Broker::start(product, &[&[&*self.flag("disk.path", "data")], flags].concat())
    }

    /// Starts a product with the users and their rights.
    #[track_caller]
    fn start(&self, product: &str, flags: &[&str]) -> Broker {
        let (users, rights) =
            (self.flag("auth.password-file", "passwd"), self.flag("acl.file", "acl"));
        self.start_open(product, &[&[&*users, &*rights], flags].concat())
    }
}

/// The CONNECT of a user, whose name is its client id too.
fn login(user: &str) -> Connect {
    Connect::new(V5, user).login(user, PASSWORD)
}

#[track_caller]
fn user(broker: &Broker, name: &str) -> RawClient {
    broker.connect_with(&login(name))
}

/// The code of the CONNACK.
#[track_caller]
fn verdict(broker: &Broker, connect: &Connect) -> u8 {
    broker.open(V5).connect(connect).code
}

/// Publishes `{"n": 1}` on each topic, and then on [`END`].
#[track_caller]
fn publish_on(client: &mut RawClient, topics: &[&str]) {
    for topic in topics.iter().chain(&[END]) {
        client.try_publish(Message::new(*topic, r#"{"n": 1}"#).qos(1));
    }
}

/// The topics of what comes before [`END`].
#[track_caller]
fn topics_heard(client: &mut RawClient) -> Vec<String> {
    client.take_until(END).into_iter().map(|message| message.topic).collect()
}
