//! The commands of `docs/mosquitto.md`. A folder stands for the Pi, and the test for its systemd.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::process::Command;
use std::time::Duration;

use brokersmith_tests::Version::V5;
use brokersmith_tests::products::{self, BUILD_PATIENCE};
use brokersmith_tests::walkthrough::{self, Host};
use brokersmith_tests::{Broker, Connect, Message, Process, installed, locate};

use super::deb::Root;
use super::{is_root, stop};
use crate::support::{PASSWORD, password_file};

/// The suite has one build for ARM, so this broker is for the machine that runs it.
const FOR_ARM: &str = "--target aarch64-unknown-linux-gnu";

/// Stands for the user `mosquitto` where the test runs as root. Elsewhere the test's own user does.
const NOBODY: u32 = 65534;

struct Pi<'a> {
    root: &'a Root,
    port: u16,
    folder: Option<String>,
    running: Option<Broker>,
}

impl<'a> Pi<'a> {
    /// With Mosquitto running, set up as by Debian and then for a home.
    fn new(root: &'a Root) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut pi = Self { root, port, folder: None, running: None };
        for folder in ["etc/mosquitto/conf.d", "var/lib/mosquitto"] {
            fs::create_dir_all(root.path(folder)).unwrap();
        }
        if is_root() {
            chown(root.path("var/lib/mosquitto"), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let main = "user nobody\npersistence true\npersistence_location /var/lib/mosquitto/\n\
            include_dir /etc/mosquitto/conf.d\n";
        let local = format!(
            "listener {port} 127.0.0.1\nlistener 0 /var/lib/mosquitto/mqtt.sock\n\
            password_file /etc/mosquitto/passwd\nacl_file /etc/mosquitto/acl\n"
        );
        for (file, text) in [
            ("mosquitto.conf", pi.within(main)),
            ("conf.d/local.conf", pi.within(&local)),
            ("passwd", password_file(&["alice"])),
            ("acl", "user alice\ntopic home/#\n".to_owned()),
        ] {
            fs::write(root.path("etc/mosquitto").join(file), text).unwrap();
        }
        pi.start("mosquitto");
        pi
    }

    fn within(&self, text: &str) -> String {
        let top = |name| format!("{}/", self.root.path(name).display());
        text.replace("/var/lib/", &top("var/lib")).replace("/etc/", &top("etc"))
    }

    fn start(&mut self, service: &str) {
        assert!(self.running.is_none(), "the port is taken");
        let (mut command, ready) = if service == "mosquitto" {
            let mut command = Command::new(locate(service).unwrap());
            command.arg("-c").arg(self.root.path("etc/mosquitto/mosquitto.conf"));
            (command, " running")
        } else {
            (self.root.service(service), " is ready")
        };
        let process = Process::spawn(&mut command);
        process.stderr.wait_for(&[ready]);
        self.running = Some(Broker { process, address: ([127, 0, 0, 1], self.port).into() });
    }
}

/// `command` in the words of a shell. It shows its output only if it fails.
fn quietly(command: &Command, arguments: &str) -> String {
    let variables = command
        .get_envs()
        .filter_map(|(name, value)| Some(format!("{}='{}' ", name.display(), value?.display())));
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words = String::from_iter(variables.chain(words.map(|it| format!("'{}' ", it.display()))));
    format!("said=$({{ {words}{arguments}; }} 2>&1) || echo \"failed: $said\"")
}

impl Host for Pi<'_> {
    fn mqtt_port(&self) -> u16 {
        self.port
    }

    fn adapt(&mut self, command: &str) -> String {
        let command = self.within(command);
        let after = |start| command.strip_prefix(start);
        let adapted = if let Some(arguments) = after("brokersmith ") {
            quietly(&products::quick_compiler(), &arguments.replace(FOR_ARM, ""))
        } else if let Some(arguments) = after("sudo dpkg ") {
            quietly(&self.root.dpkg(), arguments)
        } else if let Some(program) = after("sudo -u mosquitto ") {
            let sudo = format!("setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups");
            let sudo = if is_root() { &sudo } else { "" };
            format!("{sudo} '{}'/{program}", self.root.path("usr/bin").display())
        } else if let Some(service) = after("sudo systemctl enable --now ") {
            self.start(service);
            "true".to_owned()
        } else if after("sudo systemctl disable --now ").is_some() {
            stop(self.running.take().unwrap());
            "true".to_owned()
        } else if let Some(folder) = after("cd ") {
            self.folder = Some(folder.to_owned());
            "true".to_owned()
        } else {
            assert!(command.starts_with("mosquitto_"), "`{command}` would run on this machine");
            command.clone()
        };
        format!("cd '{}' && {adapted}", self.folder.as_deref().unwrap_or("."))
    }

    fn patience(&self) -> Duration {
        BUILD_PATIENCE
    }
}

#[test]
fn the_page_leads_from_mosquitto_to_a_broker_with_its_messages_and_back() {
    let Some(root) = Root::new().filter(|_| installed("mosquitto")) else { return };
    let pi = Pi::new(&root);
    let thermometer = Connect::new(V5, "thermometer").login("alice", PASSWORD);
    let reading = Message::new("home/hall/temperature", "21.5").qos(1).retained();
    pi.running.as_ref().unwrap().connect_with(&thermometer).publish(reading);
    walkthrough::run("docs/mosquitto.md", pi, &root.path(""));
    assert!(root.path("var/lib/mosquitto/brokersmith/index.redb").exists());
    assert!(!root.path("usr/bin/site").exists());
}
