//! The same files give the same rights as in Mosquitto.

use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::{Connect, Process, RawClient, installed};

use super::{ACL, PASSWORD, Site, login, publish_on, topics_heard};

const TOPICS: [&str; 9] = [
    "plant",
    "plant/a",
    "plant/safe",
    "plant/safe/code",
    "plant/public/a",
    "plant/inbox",
    "home/alice/lamp",
    "device-bob/x",
    "with space",
];

/// For each user, the topics that it can write and those that it can read.
fn rights_at(address: SocketAddr) -> Vec<[Vec<String>; 2]> {
    let connect = |version, connect: &Connect| {
        let mut client = RawClient::open(address, version);
        assert_eq!(client.connect(connect).code, 0, "{connect:?}");
        client
    };
    let of = |user: &str| {
        // In the older version a refusal cannot be told, and must not end the connection either.
        let hello = Connect::new(V311, user);
        let hello = if user == "anonymous" { hello } else { hello.login(user, PASSWORD) };
        let (mut root, mut client) = (connect(V5, &login("root")), connect(V311, &hello));
        root.subscribe("#", 1);
        publish_on(&mut client, &TOPICS);
        let written = topics_heard(&mut root);
        client.subscribe("#", 1);
        publish_on(&mut root, &TOPICS);
        [written, topics_heard(&mut client)]
    };
    ["alice", "bob", "anonymous"].map(of).into()
}

#[test]
fn mosquitto_and_the_gateway_agree() {
    if !installed("mosquitto") || !installed("mosquitto_passwd") {
        return;
    }
    let site = Site::new();
    site.write(
        "acl",
        &format!("{ACL}pattern write device-%c/#\nuser bob\ntopic read with space\n"),
    );
    site.write("passwd", "");
    for (user, hash) in [("root", "sha512-pbkdf2"), ("alice", "sha512"), ("bob", "sha512-pbkdf2")] {
        let mut add = Command::new("mosquitto_passwd");
        add.args(["-H", hash, "-b"]).arg(site.path("passwd")).args([user, PASSWORD]);
        assert_eq!(Process::run(&mut add).status, Some(0));
    }
    // Started as root, Mosquitto reads its files as another user.
    for name in ["", "passwd"] {
        std::fs::set_permissions(site.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (port, folder) = (address.port(), site.0.path().display());
    let configuration = format!(
        "listener {port} 127.0.0.1\nallow_anonymous true\npassword_file {folder}/passwd\nacl_file {folder}/acl\n"
    );
    site.write("mosquitto.conf", &configuration);
    let mosquitto = Process::spawn(
        Command::new(brokersmith_tests::locate("mosquitto").unwrap())
            .arg("-c")
            .arg(site.path("mosquitto.conf")),
    );
    mosquitto.stderr.wait_for(&["running"]);

    let theirs = rights_at(address);
    assert_eq!(theirs[1][0], ["plant/inbox", "device-bob/x"]);
    assert_eq!(rights_at(site.start("gateway", &["--allow-anonymous"]).address), theirs);
}
