//! Who is let in, and what is theirs.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Output;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::{Connect, Message, Packet, Process, products};
use serde_json::json;

use super::{HASH, PASSWORD, Site, login, user, verdict};
use crate::support::ask;

const NOT_AUTHORIZED: u8 = 0x87;

#[test]
fn only_a_right_password_lets_a_client_in() {
    let site = Site::new();
    let broker = site.start("gateway", &["--log.level=debug"]);
    for (version, refused) in [(V311, 5), (V5, NOT_AUTHORIZED)] {
        let hello = Connect::new(version, "c");
        for (connect, expected) in [
            (hello.clone().login("alice", PASSWORD), 0),
            (hello.clone().login("alice", "hunter2"), refused),
            (hello.clone().login("alice", ""), refused),
            (hello.clone().login("Alice", PASSWORD), refused),
            (hello.clone().login("nobody", PASSWORD), refused),
            (hello, refused),
        ] {
            assert_eq!(broker.open(version).connect(&connect).code, expected, "{connect:?}");
        }
    }
    broker.log().wait_for(&["disconnected", r#"user "nobody""#, "password is wrong"]);
    let log = broker.log().lines().join("\n");
    assert!(!log.contains("hunter2") && !log.contains(PASSWORD), "{log}");
}

#[test]
fn allowing_anonymous_clients_lets_nobody_claim_a_name() {
    let site = Site::new();
    let broker = site.start("gateway", &["--allow-anonymous"]);
    assert_eq!(verdict(&broker, &Connect::new(V5, "c")), 0);
    assert_eq!(verdict(&broker, &Connect::new(V5, "c").login("root", "")), NOT_AUTHORIZED);

    // Without users a name cannot be verified, so it gives no right.
    let site = Site::new();
    let broker = site.start_open("gateway", &[&site.flag("acl.file", "acl")]);
    let refusal = user(&broker, "root").try_publish(Message::new("plant/a", "x").qos(1));
    assert_eq!(refusal.code(), NOT_AUTHORIZED);
}

#[test]
fn another_address_than_loopback_needs_users() {
    let site = Site::new();
    let check = |flags: &[&str]| {
        let flags = [&["--check", "--mqtt.listen=0.0.0.0:1883"], flags].concat();
        Process::run(products::command("gateway").args(flags))
    };
    let open = check(&[]);
    assert!(open.status == Some(1) && open.stderr.contains("--allow-anonymous"), "{open:?}");
    assert_eq!(check(&[&site.flag("auth.password-file", "passwd")]).status, Some(0));
}

#[test]
fn a_session_is_its_users_alone_until_an_administrator_ends_it() {
    let site = Site::new();
    let as_sensor = |user| Connect::new(V5, "sensor").login(user, PASSWORD);
    let broker = site.start("gateway", &["--allow-anonymous"]);
    let mut alice = broker.connect_with(&as_sensor("alice").lasting());
    alice.subscribe("plant/#", 1);
    for thief in [as_sensor("bob"), as_sensor("bob").lasting(), Connect::new(V5, "sensor")] {
        assert_eq!(verdict(&broker, &thief), NOT_AUTHORIZED);
    }
    alice.expect_silence();
    drop(broker);

    let broker = site.start("gateway", &[]);
    assert_eq!(verdict(&broker, &as_sensor("bob")), NOT_AUTHORIZED);
    let mut alice = broker.connect_with(&as_sensor("alice").lasting());
    assert!(alice.resumed());
    let request = json!({"client": "sensor"});
    let refusal = ask(&mut user(&broker, "bob"), "auth.end-session", &request);
    assert_eq!(refusal["error"]["code"], "not-authorized");
    assert_eq!(ask(&mut user(&broker, "root"), "auth.end-session", &request), json!({}));
    alice.expect_closed(NOT_AUTHORIZED);
    assert!(!broker.connect_with(&as_sensor("bob").lasting()).resumed());
}

#[test]
fn traffic_goes_on_while_a_password_is_hashed() {
    let site = Site::new();
    // Ten million rounds outlast the test.
    let slow = HASH.replace("$101$", "$10000000$");
    site.write("passwd", &format!("slow:{slow}\nalice:{HASH}\n"));
    let broker = site.start("gateway", &[]);
    let mut alice = user(&broker, "alice");
    alice.subscribe("plant/a", 1);
    let mut slow = broker.open(V5);
    slow.send_bytes(&login("slow").encode());
    for _ in 0..3 {
        alice.publish(Message::new("plant/a", "x").qos(1));
        assert_eq!(alice.take().text(), "x");
    }
    assert!(!broker.log().lines().iter().any(|line| line.contains(r#""slow""#)));
}

#[test]
fn what_follows_connect_waits_for_the_verdict() {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let mut root = user(&broker, "root");
    root.subscribe("plant/#", 0);
    for (password, payload) in [("wrong", "forged"), (PASSWORD, "true")] {
        let will = Message::new("plant/will", payload);
        let connect = Connect::new(V5, "eager").login("alice", password).will(will);
        let mut eager = broker.open(V5);
        eager.send_bytes(&[connect.encode(), Message::new("plant/a", payload).encode(V5)].concat());
        assert!(matches!(eager.receive(), Packet::ConnAck(_)));
        eager.hang_up();
    }
    assert_eq!(root.take_texts(2), ["true", "true"]);
    root.expect_silence();
}

fn add_user(site: &Site, name: &str, input: &str) -> Output {
    site.write("input", input);
    let mut command = products::command("gateway");
    command.args([&site.flag("auth.password-file", "passwd"), "--add-user", name]);
    command.stdin(File::open(site.path("input")).unwrap()).output().unwrap()
}

#[test]
fn the_broker_adds_a_user_and_leaves_the_rest_of_the_file() {
    let site = Site::new();
    let before = format!("\u{feff}# Ours\r\nalice:{HASH}\r\nroot:{HASH}");
    site.write("passwd", &before);
    assert!(add_user(&site, "Zoë", "first\n").status.success());
    assert!(add_user(&site, "Zoë", "pass word\r\n").status.success());
    for (name, input) in [("a:b", "x"), ("empty", "\n")] {
        assert_eq!(add_user(&site, name, input).status.code(), Some(1));
    }
    let after = fs::read_to_string(site.path("passwd")).unwrap();
    assert!(after.starts_with(&before) && after.matches("Zoë:$argon2id$").count() == 1, "{after}");

    let broker = site.start("gateway", &[]);
    let zoe = |password| verdict(&broker, &Connect::new(V5, "z").login("Zoë", password));
    assert_eq!([zoe("first"), zoe("pass word")], [NOT_AUTHORIZED, 0]);

    let request = json!({"user": "Zoë", "password": "third"});
    let refusal = ask(&mut user(&broker, "alice"), "auth.add-user", &request);
    assert_eq!(refusal["error"]["code"], "not-authorized");
    assert_eq!(ask(&mut user(&broker, "root"), "auth.add-user", &request), json!({}));
    assert_eq!([zoe("pass word"), zoe("third")], [NOT_AUTHORIZED, 0]);
    assert!(!broker.log().lines().iter().any(|line| line.contains("third")));
}

#[test]
fn a_new_password_file_is_for_its_owner_alone() {
    let site = Site::new();
    fs::remove_file(site.path("passwd")).unwrap();
    assert!(add_user(&site, "alice", "secret").status.success());
    assert_eq!(fs::metadata(site.path("passwd")).unwrap().permissions().mode() & 0o777, 0o600);
}
