//! A folder with the files of a site, in which either broker can be started.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use brokersmith_tests::certificates::{Authority, Credentials};
use brokersmith_tests::{Process, installed, locate, products};
use tempfile::TempDir;

use crate::support::{parse, password_file};

/// What the configurations may name, beside the certificates.
const FILES: [(&str, &str); 5] = [
    // As patterns, these hold also for a client that claims a name where there are no users. Under
    // `topic` lines it would be anonymous here, and in Mosquitto a user without rights.
    ("all.acl", "pattern readwrite #\n"),
    ("public.acl", "pattern read public/#\n"),
    ("devices.acl", "pattern readwrite dev/%c/#\nuser root\ntopic #\ntopic read $SYS/#\n"),
    (
        "users.acl",
        "topic read public/#\n\
         user alice\ntopic plant/#\ntopic deny plant/safe\ntopic write public/#\n\
         user bob\ntopic read plant/#\n\
         user CN=alice,O=Tests\ntopic plant/safe\n\
         pattern readwrite dev/%u/#\n",
    ),
    ("keys.psk", "alice:00112233445566778899aabbccddeeff\n"),
];

/// Which broker serves a configuration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Mosquitto,
    /// A product with more features than were inferred, and the inferred settings as its `--config`.
    Configured,
    /// The inferred product itself.
    Built,
}

pub struct Site {
    folder: TempDir,
    /// It is `ca.pem`, and has signed `server.pem` and `alice.pem`.
    pub authority: Authority,
    pub alice: Credentials,
}

/// A broker that runs.
pub struct Running {
    pub process: Process,
    /// In the order of the configuration.
    pub listeners: Vec<Listener>,
    _data: TempDir,
}

pub struct Listener {
    pub address: SocketAddr,
    /// Its path, if it is a Unix socket.
    pub socket: Option<PathBuf>,
    pub is_tls: bool,
    pub is_websocket: bool,
    pub is_mounted: bool,
}

impl Site {
    /// A new site, unless Mosquitto is not installed.
    pub fn new() -> Option<Self> {
        installed("mosquitto").then_some(())?;
        let authority = Authority::new();
        let site =
            Self { folder: TempDir::new().unwrap(), alice: authority.client("alice"), authority };
        FILES.into_iter().for_each(|(name, text)| site.write(name, text));
        site.write("passwd", &password_file(&["root", "alice", "bob"]));
        site.write("bob.passwd", &password_file(&["bob"]));
        for (name, from) in [
            ("ca.pem", &site.authority.ca),
            ("server.pem", &site.authority.server.cert),
            ("server.key", &site.authority.server.key),
            ("alice.pem", &site.alice.cert),
            ("alice.key", &site.alice.key),
        ] {
            fs::copy(from, site.path(name)).unwrap();
        }
        Some(site)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Runs a command in the folder, and gives its output.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> String {
        let outcome = Process::run(command.current_dir(&self.folder));
        assert_eq!(outcome.status, Some(0), "{command:?}: {outcome:?}");
        outcome.stdout
    }

    /// Starts a broker. In `conf`, each `PORT` becomes a free one, and `DATA` a new folder. A line
    /// that begins with `2.1:` is for `infer` alone, and Mosquitto gets those with `2.0:` instead.
    pub fn start(&self, kind: Kind, conf: &str) -> Running {
        // Another test may take a port before the broker does.
        for attempts_left in (0..5).rev() {
            let data = TempDir::new_in(&self.folder).unwrap();
            let (text, listeners) = self.fill_in(kind, conf, &data);
            let file = data.path().join("mosquitto.conf");
            fs::write(&file, text).unwrap();
            let (mut command, ready) = match kind {
                Kind::Mosquitto => {
                    let mut mosquitto = Command::new(locate("mosquitto").unwrap());
                    mosquitto.arg("-c").arg(file);
                    (mosquitto, " running")
                }
                _ => (self.inferred(kind, &data), " is ready"),
            };
            let mut process = Process::spawn(command.current_dir(&self.folder));
            while process.wait_at_most(Duration::from_millis(5)).is_none() {
                if process.stderr.lines().iter().any(|line| line.contains(ready)) {
                    return Running { process, listeners, _data: data };
                }
            }
            let log = process.stderr.lines().join("\n");
            assert!(attempts_left > 0 && log.contains("in use"), "{command:?} ended:\n{log}");
        }
        unreachable!("the last attempt returns or fails")
    }

    fn fill_in(&self, kind: Kind, conf: &str, data: &TempDir) -> (String, Vec<Listener>) {
        let (own, other) =
            if kind == Kind::Mosquitto { ("2.0: ", "2.1: ") } else { ("2.1: ", "2.0: ") };
        // Started as root, Mosquitto would otherwise become a user who cannot read the files.
        let mut text =
            "user root\nlog_dest stderr\nlog_type error\nlog_type notice\nlog_type information\n"
                .to_owned();
        let (mut listeners, mut reserved) = (Vec::<Listener>::new(), Vec::new());
        for line in conf.lines().map(str::trim).filter(|it| !it.starts_with(other)) {
            let mut line =
                line.trim_start_matches(own).replace("DATA", data.path().to_str().unwrap());
            let socket = line.strip_prefix("listener 0 ").map(PathBuf::from);
            if line.contains("PORT") || socket.is_some() {
                let free = TcpListener::bind("127.0.0.1:0").unwrap();
                let address = free.local_addr().unwrap();
                line = line.replace("PORT", &address.port().to_string());
                listeners.push(Listener {
                    address,
                    socket,
                    is_tls: false,
                    is_websocket: false,
                    is_mounted: false,
                });
                reserved.push(free);
            } else if let Some(listener) = listeners.last_mut() {
                listener.is_tls |= line.starts_with("certfile");
                listener.is_mounted |= line.starts_with("mount_point");
                listener.is_websocket |= line == "protocol websockets";
            }
            text += &(line + "\n");
        }
        (text, listeners)
    }

    /// The command for the product that is inferred from the configuration in `data`.
    fn inferred(&self, kind: Kind, data: &TempDir) -> Command {
        let [conf, product, config] =
            ["mosquitto.conf", "product.toml", "config.toml"].map(|it| data.path().join(it));
        let mut infer = products::compiler();
        let text = self
            .run(infer.args(["infer", "--secrets"]).arg(data.path()).arg("--mosquitto").arg(conf));
        fs::write(&product, &text).unwrap();
        let checked =
            parse(&self.run(products::compiler().args(["check", "--json"]).arg(&product)));
        let has = |feature: &str| checked["features"].as_array().unwrap().contains(&feature.into());
        if kind == Kind::Built {
            let mut build = products::quick_compiler();
            let built = Process::spawn(build.arg("build").arg(&product))
                .wait_at_most(products::BUILD_PATIENCE);
            let built = built.expect("the build ends");
            assert_eq!(built.status, Some(0), "{}", built.stderr);
            return Command::new(built.stdout.lines().last().unwrap());
        }

        // What the larger product has besides gets a port and a folder of its own.
        let mut command =
            products::command(if has("openssl") { "with-openssl" } else { "gateway" });
        command.env("BROKER_HTTP_LISTEN", "127.0.0.1:0");
        if !has("websocket") {
            command.env("BROKER_WEBSOCKET_LISTEN", "127.0.0.1:0");
        }
        command.env("BROKER_DISK_PATH", data.path().join("store"));
        fs::write(&config, &text[text.find("[settings]").unwrap()..]).unwrap();
        command.arg("--config").arg(config);
        command
    }
}
