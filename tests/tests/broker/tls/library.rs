//! The two libraries that may serve TLS, and the programs that tests put against them.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::ops::Deref;
use std::process::{Command, Stdio};

use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{Broker, Outcome, Process, products};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Rustls,
    Openssl,
}

/// Makes two tests of each named `fn(Library)`.
macro_rules! with_both_libraries {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn rustls() {
                super::$name(crate::tls::library::Library::Rustls);
            }

            #[test]
            fn openssl() {
                super::$name(crate::tls::library::Library::Openssl);
            }
        }
    )+};
}

pub(super) use with_both_libraries;

/// A broker, and the folder of its store.
pub struct Running {
    broker: Broker,
    _store: TempDir,
}

impl Deref for Running {
    type Target = Broker;

    fn deref(&self) -> &Broker {
        &self.broker
    }
}

impl Library {
    fn command(self, store: &TempDir) -> Command {
        let mut command =
            products::command(if self == Self::Rustls { "gateway" } else { "with-openssl" });
        command
            .envs(["BROKER_HTTP_LISTEN", "BROKER_WEBSOCKET_LISTEN"].map(|it| (it, "127.0.0.1:0")));
        command.env("BROKER_DISK_PATH", store.path().join("data")).arg(Broker::ANY_PORT);
        command
    }

    /// A broker with a plain MQTT listener.
    #[track_caller]
    pub fn start(self, flags: &[impl AsRef<OsStr>]) -> Running {
        let store = TempDir::new().unwrap();
        Running { broker: Broker::spawn(self.command(&store).args(flags)), _store: store }
    }

    /// One that also has a listener for TLS, whose address comes with it.
    #[track_caller]
    pub fn listen(self, flags: &[&str]) -> (Running, SocketAddr) {
        let broker = self.start(&[&["--mqtt.listen=tls://127.0.0.1:0"], flags].concat());
        let address = broker.listener(1);
        (broker, address)
    }

    /// The same, with the certificate that `authority` has for a broker.
    #[track_caller]
    pub fn serve(self, authority: &Authority, flags: &[&str]) -> (Running, SocketAddr) {
        let [cert, key] = authority.server_flags();
        self.listen(&[&[&*cert, &key], flags].concat())
    }

    pub fn check(self, flags: &[impl AsRef<OsStr>]) -> Outcome {
        Process::run(self.command(&TempDir::new().unwrap()).arg("--check").args(flags))
    }

    #[track_caller]
    pub fn assert_refuses(self, flags: &[impl AsRef<OsStr>], words: &str) {
        let outcome = self.check(flags);
        assert!(
            outcome.status == Some(1) && outcome.stderr.contains(words),
            "{words}: {outcome:?}"
        );
    }
}

/// Whether `mosquitto_pub`, with `options`, has an event acknowledged at `localhost`.
pub fn publishes(address: SocketAddr, options: &[&str]) -> bool {
    let mut command = Command::new("mosquitto_pub");
    command.args(["-h", "localhost", "-p", &address.port().to_string()]);
    Process::run(command.args(["-t", "t", "-m", "hello", "-q", "1"]).args(options)).status
        == Some(0)
}

/// What `openssl s_client` prints of a handshake.
pub fn s_client(address: SocketAddr, options: &[&str]) -> String {
    let mut command = Command::new("openssl");
    command.args(["s_client", "-connect", &address.to_string()]).args(options);
    let output = command.stdin(Stdio::null()).output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}
