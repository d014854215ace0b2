//! Users learn nothing of one another, with or without an ACL file.

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Connect, Message};
use serde_json::json;

use super::{PASSWORD, Site, publish_on, topics_heard, user};
use crate::support::ask;

/// It is in the name of all that is Alice's.
const SECRET: &str = "hush";

fn without_rights(site: &Site, flags: &[&str]) -> Broker {
    site.start_open("full", &[&[&*site.flag("auth.password-file", "passwd")], flags].concat())
}

#[test]
fn nobody_lists_the_clients_until_an_acl_file_says_who_may() {
    let site = Site::new();
    site.write("broker.toml", "");
    let broker = without_rights(&site, &["--allow-anonymous", &site.flag("config", "broker.toml")]);
    let open = HttpClient::of(&broker);
    let clients = [open.basic("root", PASSWORD), open.basic("bob", PASSWORD), open];
    let statuses = || clients.each_ref().map(|it| it.command("console.clients", &json!({})).status);
    assert_eq!(statuses(), [403, 403, 403]);
    let refusal = ask(&mut user(&broker, "bob"), "console.clients", &json!({}));
    assert!(refusal["error"]["message"].to_string().contains("ACL file"), "{refusal}");

    site.write("broker.toml", &format!("acl.file = {:?}", site.path("acl")));
    broker.reload();
    assert_eq!(statuses(), [200, 403, 403]);
}

#[test]
fn no_command_metric_or_sys_topic_names_what_is_another_users() {
    let site = Site::new();
    let broker = without_rights(&site, &[]);
    let mut alice =
        broker.connect_with(&Connect::new(V5, SECRET).login("alice", PASSWORD).lasting());
    alice.subscribe(SECRET, 1);
    alice.subscribe(&format!("$sub/notify=pull(mailbox: '{SECRET}')/{SECRET}"), 1);
    alice.publish(Message::new(SECRET, "x").qos(1));

    let bob = HttpClient::of(&broker).basic("bob", PASSWORD);
    let mut seen = bob.get("/metrics").body;
    for command in bob.command("describe", &json!({})).json()["commands"].as_array().unwrap() {
        seen += &bob.command(command.as_str().unwrap(), &json!({})).body;
    }
    let mut listener = user(&broker, "bob");
    listener.subscribe("$SYS/#", 0);
    seen += &format!("{:?}", listener.take_until("$SYS/broker/load/publish/dropped/15min"));
    assert!(seen.contains("mailbox_events") && seen.contains("clients/connected"), "{seen}");
    assert!(!seen.contains(SECRET) && !seen.contains("alice"), "{seen}");

    for (command, request) in [
        ("auth.end-session", json!({"client": SECRET})),
        ("auth.add-user", json!({"user": "alice", "password": "mine"})),
        ("mailbox.list", json!({"mailbox": SECRET})),
        ("mailbox.poll", json!({"mailbox": SECRET})),
        ("mailbox.delete", json!({"mailbox": SECRET})),
        ("scope.list", json!({})),
    ] {
        assert_eq!(bob.command(command, &request).status, 403, "{command}");
    }
}

#[test]
fn only_the_log_says_whose_queue_or_mailbox_is_full() {
    let site = Site::new();
    let queues = ["--sessions.overflow=reject", "--qos.queue-length=1"];
    let mailboxes = ["--pull.overflow=reject", "--pull.mailbox-length=1"];
    let broker = without_rights(&site, &[queues, mailboxes].concat());
    let mut alice =
        broker.connect_with(&Connect::new(V5, SECRET).login("alice", PASSWORD).lasting());
    alice.subscribe("queue", 1);
    alice.subscribe(&format!("$sub/notify=pull(mailbox: '{SECRET}')/mailbox"), 1);
    alice.disconnect();
    let mut bob = user(&broker, "bob");
    for topic in ["queue", "mailbox"] {
        bob.publish(Message::new(topic, "x").qos(1));
        let reason = bob.try_publish(Message::new(topic, "x").qos(1)).reason;
        assert!(reason.contains("is full") && !reason.contains(SECRET), "{reason}");
        broker.log().wait_for(&["WARN", topic, SECRET]);
    }
}

#[test]
fn no_client_id_gets_round_a_pattern_that_denies() {
    let site = Site::new();
    site.write(
        "acl",
        "pattern plant/#\npattern deny plant/%c\nuser bob\ntopic end\nuser root\ntopic #",
    );
    let broker = site.start("gateway", &[]);
    for (id, expected) in [("a", &["plant/b"][..]), ("a+", &[]), ("#", &[])] {
        let mut root = user(&broker, "root");
        let mut bob = broker.connect_with(&Connect::new(V5, id).login("bob", PASSWORD));
        bob.subscribe("#", 1);
        publish_on(&mut root, &["plant/a", "plant/b"]);
        assert_eq!(topics_heard(&mut bob), expected, "{id} reads");
        root.subscribe("#", 1);
        publish_on(&mut bob, &["plant/a", "plant/b"]);
        assert_eq!(topics_heard(&mut root), expected, "{id} writes");
    }
}
