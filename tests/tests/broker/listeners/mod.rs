//! The feature `listeners`.

mod clients;
mod mount_points;
mod settings;
mod sockets;
mod stored;
mod users;

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, PATIENCE, Process, RawClient, code, products};
use tempfile::TempDir;

use crate::support::{PASSWORD, password_file};

/// The folder in which a broker runs. Its MQTT listener without a name is open to anybody.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        site.write("staff", &password_file(&["ann", "bob"]));
        site.write("devices", &password_file(&["ann", "pump"]));
        site.write("public.acl", "topic read public/#\npattern read public/#\n");
        site
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// `listeners` has a line for each: its name, and then `KEY=VALUE` or `KEY` between spaces. One
    /// without an address gets a free port.
    fn command(&self, product: &str, listeners: &str) -> Command {
        let mut command = products::command(product);
        command.current_dir(self.0.path());
        command.args([
            Broker::ANY_PORT,
            "--http.listen=",
            "--websocket.listen=",
            "--allow-anonymous",
        ]);
        for line in listeners.lines() {
            let mut words = line.split_whitespace();
            let name = words.next().unwrap();
            command.arg(format!("--listener.{name}.address=127.0.0.1:0"));
            command.args(words.map(|setting| format!("--listener.{name}.{setting}")));
        }
        command
    }

    /// Starts `full`, which has worker threads.
    #[track_caller]
    fn start(&self, listeners: &str, flags: &[&str]) -> Broker {
        ready(self.command("full", listeners).args(flags))
    }

    /// What `--check` says against these settings.
    #[track_caller]
    fn mistake(&self, listeners: &str, flags: &[&str]) -> String {
        let outcome = Process::run(self.command("full", listeners).args(flags).arg("--check"));
        assert_eq!(outcome.status, Some(1), "{listeners}: {outcome:?}");
        outcome.stderr
    }
}

#[track_caller]
fn ready(command: &mut Command) -> Broker {
    let broker = Broker::adopt(Process::spawn(command), PATIENCE);
    broker.log().wait_for(&["is ready"]);
    broker
}

#[track_caller]
fn address(broker: &Broker, listener: &str) -> SocketAddr {
    let line = broker.log().wait_for(&[&format!("listening on {listener:?} at ")]);
    line.rsplit([' ', '/']).next().unwrap().parse().unwrap()
}

fn anonymous(id: &str) -> Connect {
    Connect::new(V5, id)
}

fn login(id: &str, user: &str) -> Connect {
    anonymous(id).login(user, PASSWORD)
}

#[track_caller]
fn enter(address: SocketAddr, connect: &Connect) -> RawClient {
    let mut client = RawClient::open(address, connect.version);
    let connack = client.connect(connect);
    assert_eq!(connack.code, code::SUCCESS, "{connack:?}");
    client
}

/// The code of the CONNACK.
#[track_caller]
fn verdict(address: SocketAddr, connect: &Connect) -> u8 {
    RawClient::open(address, connect.version).connect(connect).code
}
