//! A product, running on a free loopback port.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::{
    Connect, Log, Message, PATIENCE, Process, RawClient, Version, code, installed, locate, products,
};

/// A running broker. Dropping it kills it.
pub struct Broker {
    /// Its process.
    pub process: Process,
    /// The address of its first MQTT listener.
    pub address: SocketAddr,
}

impl Broker {
    /// The flag that has a broker listen on a free loopback port.
    pub const ANY_PORT: &str = "--mqtt.listen=127.0.0.1:0";

    /// Starts a product with `flags`, and waits until it listens.
    #[track_caller]
    pub fn start(product: &str, flags: &[&str]) -> Self {
        let mut command = products::command(product);
        // Variables, since a product ignores those that it lacks, and a test's flag beats them.
        command
            .envs(["BROKER_HTTP_LISTEN", "BROKER_WEBSOCKET_LISTEN"].map(|it| (it, "127.0.0.1:0")));
        Self::spawn(command.arg(Self::ANY_PORT).args(flags))
    }

    /// Starts Mosquitto in place of a product, unless it is not installed. It lets anybody in, and
    /// `lines` follow its listener in its configuration.
    #[track_caller]
    pub fn mosquitto(lines: &str) -> Option<Self> {
        Self::mosquitto_with("", lines)
    }

    /// The same, with `first` at the top of its configuration.
    #[track_caller]
    pub fn mosquitto_with(first: &str, lines: &str) -> Option<Self> {
        let program = installed("mosquitto").then(|| locate("mosquitto"))??;
        let (file, mut attempts) = (NamedTempFile::new().unwrap(), 0..10);
        // It cannot choose a port itself, and another test may take ours before it does.
        loop {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            // Started as root, it would otherwise become a user who cannot read a test's files.
            let head = format!(
                "{first}\nuser root\nlistener {} 127.0.0.1\nallow_anonymous true",
                address.port()
            );
            fs::write(&file, format!("{head}\n{lines}\n")).unwrap();
            let mut process = Process::spawn(Command::new(&program).arg("-c").arg(file.path()));
            while process.wait_at_most(Duration::from_millis(5)).is_none() {
                if process.stderr.lines().iter().any(|line| line.ends_with(" running")) {
                    return Some(Self { process, address });
                }
            }
            assert!(attempts.next().is_some(), "Mosquitto ended: {:?}", process.stderr.lines());
        }
    }

    /// Starts `command`, which says where to listen, and waits until it does.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        Self::adopt(Process::spawn(command), PATIENCE)
    }

    /// Waits until `process` listens, for at most `patience`.
    #[track_caller]
    pub fn adopt(process: Process, patience: Duration) -> Self {
        Self { address: listener(&process.stderr, "mqtt", 0, patience), process }
    }

    /// The address of the MQTT listener that its log names at `index`, counting from 0.
    #[track_caller]
    pub fn listener(&self, index: usize) -> SocketAddr {
        listener(self.log(), "mqtt", index, PATIENCE)
    }

    /// The address of the listener of `http` or `websocket` that its log names at `index`.
    #[track_caller]
    pub fn listener_of(&self, transport: &str, index: usize) -> SocketAddr {
        listener(self.log(), transport, index, PATIENCE)
    }

    /// Sends it SIGHUP, and gives the line with which it ends the reload.
    #[track_caller]
    pub fn reload(&self) -> String {
        let lines = self.log().lines();
        let earlier = lines.iter().filter(|line| line.contains(" reloaded")).count();
        self.process.hang_up();
        self.log().wait_for_nth(earlier, &[" reloaded"], PATIENCE)
    }

    /// Its log.
    pub fn log(&self) -> &Log {
        &self.process.stderr
    }

    /// A client that has sent nothing yet.
    #[track_caller]
    pub fn open(&self, version: Version) -> RawClient {
        RawClient::open(self.address, version)
    }

    /// A connected client whose session ends with its connection.
    #[track_caller]
    pub fn connect(&self, version: Version, id: &str) -> RawClient {
        self.connect_with(&Connect::new(version, id))
    }

    /// A client whose `connect` was accepted.
    #[track_caller]
    pub fn connect_with(&self, connect: &Connect) -> RawClient {
        let mut client = self.open(connect.version);
        let connack = client.connect(connect);
        assert_eq!(connack.code, code::SUCCESS, "{connack:?}");
        client
    }

    /// A connected client with one subscription.
    #[track_caller]
    pub fn subscriber(&self, version: Version, id: &str, filter: &str, qos: u8) -> RawClient {
        let mut client = self.connect(version, id);
        client.subscribe(filter, qos);
        client
    }

    /// Returns when the broker's own clock has moved on by `seconds`, which a delayed will tells.
    /// Unlike a sleep, this holds however long the broker was kept from running.
    #[track_caller]
    pub fn let_time_pass(&self, seconds: u32) {
        let mut watcher = self.subscriber(Version::V5, "clock-watcher", "$clock", 0);
        let clock = Connect::new(Version::V5, "clock").lasting();
        self.connect_with(&clock.will(Message::new("$clock", "")).will_delay(seconds)).hang_up();
        watcher.take();
    }
}

#[track_caller]
fn listener(log: &Log, transport: &str, index: usize, patience: Duration) -> SocketAddr {
    let line = log.wait_for_nth(index, &[&format!("{transport}: listening on ")], patience);
    let address = line
        .trim_end_matches(['"', '}'])
        .rsplit([' ', '/'])
        .next()
        .and_then(|address| address.parse().ok());
    address.unwrap_or_else(|| panic!("no address ends {line:?}"))
}
