//! Scopes in generated brokers. The runtime's own tests have the graph, the mappings and the policies.

mod extensions;
mod mappings;
mod plant;
mod ways_round;

use std::fs;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, RawClient};
use tempfile::TempDir;

use crate::support::{PASSWORD, password_file};

/// It crosses each boundary of `inner`, so it can mark the end of what a test sends.
const END: &str = "end";

/// The product `scoped` with its files.
struct Site {
    broker: Broker,
    _folder: TempDir,
}

impl Site {
    #[track_caller]
    fn start(flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let users = password_file(&["boss", "in1", "in2", "masked", "port1", "port2", "stranger"]);
        let rights = "pattern readwrite #\nuser boss\ntopic write $cmd/scope.change\n";
        let flag = |setting: &str, text: Option<&str>| {
            let path = folder.path().join(setting);
            text.into_iter().for_each(|text| fs::write(&path, text).unwrap());
            format!("--{setting}={}", path.display())
        };
        let files = [
            flag("auth.password-file", Some(&users)),
            flag("acl.file", Some(rights)),
            flag("disk.path", None),
        ];
        let flags = [&files.each_ref().map(String::as_str)[..], flags].concat();
        Self { broker: Broker::start("scoped", &flags), _folder: folder }
    }

    /// A user's client, which hears [`END`].
    #[track_caller]
    fn user(&self, name: &str) -> RawClient {
        let mut client = self.broker.connect_with(&login(name));
        client.subscribe(END, 1);
        client
    }
}

fn login(user: &str) -> Connect {
    Connect::new(V5, user).login(user, PASSWORD)
}

/// `{"n": N}`, which `inner` lets through if it is `open`.
fn numbered(topic: &str, n: u8, open: bool) -> Message {
    Message::new(topic, format!(r#"{{"n":{n},"open":{open}}}"#)).qos(1)
}

/// The payloads that a client gets before an [`END`] which it publishes now.
#[track_caller]
fn heard(client: &mut RawClient) -> Vec<String> {
    // Others hear it too, so it bears a mark of this call.
    let mark = format!("{:p} {:?}", client, std::time::Instant::now());
    client.publish(Message::new(END, mark.clone()).qos(1));
    let all = std::iter::repeat_with(|| client.take()).take_while(|it| it.text() != mark);
    all.filter(|it| it.topic != END).map(|it| it.text()).collect()
}

/// The `n` of each.
#[track_caller]
fn numbers_heard(client: &mut RawClient) -> Vec<u64> {
    heard(client).iter().map(|text| crate::support::parse(text)["n"].as_u64().unwrap()).collect()
}
