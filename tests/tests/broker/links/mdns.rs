//! Peers that find each other by mDNS. They run in network namespaces of this test's own, which have
//! one link between them and no way out.

use std::process::Command;

use brokersmith_tests::{Process, installed, locate, products, skip};

use super::Realm;

/// A network namespace, which lasts as long as the process that holds it.
struct Host(Process);

impl Host {
    fn hold(mut unshare: Command) -> Self {
        let holder =
            Process::spawn(unshare.args(["--net", "sh", "-c", "echo ready; exec sleep 600"]));
        holder.stdout.wait_for(&["ready"]);
        Self(holder)
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.args([
            "--user",
            "--net",
            "--preserve-credentials",
            "--target",
            &self.0.id().to_string(),
        ]);
        command.arg(program);
        command
    }

    #[track_caller]
    fn ip(&self, arguments: &str) {
        let outcome = Process::run(self.command(locate("ip").unwrap()).args(arguments.split(' ')));
        assert_eq!(outcome.status, Some(0), "{outcome:?}");
    }

    fn peer(&self, realm: &Realm, name: &str, bus: &str) -> Process {
        let mut command = self.command(products::binary("peer-bus"));
        command.arg(format!("--peers.secret-file={}", realm.path("secret")));
        command.args(["--peers.listen=0.0.0.0:0", "--peers.name", name, "--peers.bus", bus]);
        Process::spawn(command.args((name == "other").then_some("--mqtt.listen=127.0.0.1:0")))
    }
}

#[test]
fn peers_of_one_bus_find_each_other_and_one_that_comes_back_is_found_again() {
    if !["ip", "unshare", "nsenter", "mosquitto_pub", "mosquitto_sub"].into_iter().all(installed) {
        return;
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command.arg("--map-root-user");
        command
    };
    if Process::run(unshare().args(["--net", "true"])).status != Some(0) {
        skip("this system lets no user make network namespaces");
        return;
    }
    let left = Host::hold(unshare());
    let right = Host::hold(left.command("unshare"));
    left.ip(&format!("link add wire type veth peer name wire netns {}", right.0.id()));
    for (host, address) in [(&left, "10.77.0.1/24"), (&right, "10.77.0.2/24")] {
        host.ip(&format!("address add {address} dev wire"));
        host.ip("link set lo up");
        host.ip("link set wire up");
    }
    let realm = Realm::new();
    let (a, other) = (left.peer(&realm, "a", "ours"), right.peer(&realm, "other", "theirs"));
    for name in ["b", "c"] {
        let newcomer = right.peer(&realm, name, "ours");
        newcomer.stderr.wait_for(&["linked to \"a\""]);
        a.stderr.wait_for(&[&format!("linked to {name:?}")]);
        let published = Process::run(
            left.command("mosquitto_pub").args(["-t", "t", "-r", "-q", "1", "-m", name]),
        );
        let heard = Process::run(right.command("mosquitto_sub").args(["-t", "t", "-C", "1"]));
        assert_eq!((published.status, &*heard.stdout), (Some(0), name));
    }
    assert!(other.stderr.lines().iter().all(|line| !line.contains("link")));
}
