//! The Debian package, under dpkg.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Process, installed, locate};
use tempfile::TempDir;

use super::{ON_LOOPBACK, gateway, is_root, open_folder, pass_event, read, stop, succeed};

/// A folder that dpkg takes for a system, with this machine's packages and no systemd running.
pub(super) struct Root(TempDir);

impl Root {
    pub fn new() -> Option<Self> {
        if !(installed("dpkg") && installed("useradd") && (is_root() || installed("fakeroot"))) {
            return None;
        }
        let root = Self(open_folder());
        for folder in ["etc", "var/lib/dpkg/updates", "var/lib/dpkg/info"] {
            fs::create_dir_all(root.path(folder)).unwrap();
        }
        fs::write(root.path("etc/passwd"), "root:x:0:0::/root:/bin/sh\n").unwrap();
        fs::write(root.path("etc/group"), "root:x:0:\n").unwrap();
        // So dpkg holds `Depends` to the versions that the binary is about to run with.
        let format = "Package: ${Package}\nStatus: ${Status}\nVersion: ${Version}\n\
            Architecture: all\nMaintainer: none\nDescription: none\n\n";
        let mut query = Command::new("dpkg-query");
        query.args(["--show", "--showformat", format, "init-system-helpers", "passwd"]);
        let architecture = succeed(Command::new("dpkg").arg("--print-architecture"));
        query.args(["libc6", "libgcc-s1"].map(|it| format!("{it}:{architecture}")));
        fs::write(root.path("var/lib/dpkg/status"), succeed(&mut query) + "\n").unwrap();
        for package in ["init-system-helpers", "passwd", "libc6", "libgcc-s1"] {
            fs::write(root.path(&format!("var/lib/dpkg/info/{package}.list")), "/.\n").unwrap();
        }
        Some(root)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path.trim_start_matches('/'))
    }

    pub fn dpkg(&self) -> Command {
        let mut command = Command::new(if is_root() { "env" } else { "fakeroot" });
        command.arg("dpkg").arg("--root").arg(self.0.path()).arg("--force-script-chrootless");
        command.arg("--log").arg(self.path("dpkg.log"));
        command.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("LC_ALL", "C");
        command
    }

    /// The values of `key` in the unit of the service `name`.
    fn unit(&self, name: &str, key: &str) -> Vec<String> {
        let unit = read(self.path(&format!("usr/lib/systemd/system/{name}.service")));
        let values = unit.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        values.map(str::to_owned).collect()
    }

    /// What systemd would run for the service `name`, with its paths within this root.
    pub fn service(&self, name: &str) -> Command {
        let within = |word: &str| word.replacen('/', &self.path("").to_string_lossy(), 1);
        let start = Vec::from_iter(self.unit(name, "ExecStart")[0].split(' ').map(within));
        let mut command = Command::new(&start[0]);
        command.args(&start[1..]).current_dir(within(&self.unit(name, "WorkingDirectory")[0]));
        for assignment in self.unit(name, "Environment") {
            let (variable, value) = assignment.split_once('=').unwrap();
            command.env(variable, within(value));
        }
        command
    }

    /// The ids of a user and of its group.
    fn ids_of(&self, user: &str) -> (u32, u32) {
        let users = read(self.path("etc/passwd"));
        let line = users.lines().find(|it| it.starts_with(&format!("{user}:"))).expect("the user");
        let number = |field| line.split(':').nth(field).unwrap().parse().unwrap();
        (number(2), number(3))
    }
}

pub(super) fn field(package: &Path, name: &str) -> String {
    succeed(Command::new("dpkg-deb").arg("--field").arg(package).arg(name))
}

#[test]
fn the_package_serves_as_its_own_user_and_keeps_settings_and_store_through_upgrade_and_removal() {
    let Some(root) = Root::new() else { return };
    let package = gateway("deb", root.path("gateway.deb"));
    let said = succeed(root.dpkg().arg("--install").arg(&package));
    assert!(said.contains("systemctl enable --now gateway"), "{said}");
    let (user, group) = root.ids_of(&root.unit("gateway", "User")[0]);
    assert!((1..1000).contains(&user) && group != 0);

    let (config, store) = (root.path("etc/gateway/gateway.toml"), root.path("var/lib/gateway"));
    assert_eq!(fs::metadata(&store).unwrap().mode() & 0o777, 0o700);
    let edited = read(&config).replace("/var/lib/gateway", store.to_str().unwrap())
        + "qos.receive-maximum = 7\n";
    fs::write(&config, &edited).unwrap();
    let start = || {
        let mut service = root.service("gateway");
        if is_root() {
            service.uid(user).gid(group);
        }
        Broker::spawn(service.args(ON_LOOPBACK))
    };
    let broker = start();
    pass_event(&broker);
    stop(broker);

    let upgrade = succeed(root.dpkg().arg("--install").arg(&package));
    assert!(!upgrade.contains("not started"), "{upgrade}");
    assert_eq!(read(&config), edited);
    succeed(root.dpkg().args(["--remove", "gateway"]));
    assert!(!root.path("usr/bin/gateway").exists());
    succeed(root.dpkg().arg("--install").arg(&package));
    let broker = start();
    let mut reader = broker.subscriber(V5, "reader", "plant/#", 0);
    assert_eq!((reader.offer().receive_max, &*reader.take().text()), (Some(7), "42"));
    stop(broker);

    let purge = succeed(root.dpkg().args(["--purge", "gateway"]));
    assert!(purge.contains("The store in /var/lib/gateway is kept"), "{purge}");
    assert!(!config.exists() && store.join("index.redb").exists());
}

#[test]
fn systemd_finds_no_fault_with_the_unit() {
    let Some(root) = Root::new().filter(|_| installed("systemd-analyze")) else { return };
    succeed(root.dpkg().arg("--install").arg(gateway("deb", root.path("gateway.deb"))));
    // It reports a program that the unit runs and the system lacks, and each system has a shell.
    fs::create_dir(root.path("bin")).unwrap();
    fs::copy(locate("sh").unwrap(), root.path("bin/sh")).unwrap();
    let mut verify = Command::new("systemd-analyze");
    verify.args(["verify", "--recursive-errors=no", "--root"]).arg(root.path(""));
    let outcome = Process::run(verify.arg("gateway.service"));
    assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""));
}
