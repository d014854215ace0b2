//! SIGHUP.

use brokersmith_tests::Version::V5;
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{Connect, Process, products};
use serde_json::json;

use super::{
    ACL, END, HASH, OTHER_HASH, PASSWORD, Site, login, publish_on, topics_heard, user, verdict,
};
use crate::support::ask;

#[test]
fn new_rights_apply_to_those_who_stay_connected() {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let (mut root, mut bob) = (user(&broker, "root"), user(&broker, "bob"));
    bob.subscribe("#", 1);
    let topics = ["plant/public/a", "plant/b"];
    publish_on(&mut root, &topics);
    assert_eq!(topics_heard(&mut bob), ["plant/public/a"]);

    let rights = format!(
        "\u{feff}user root\r\ntopic #\r\nuser bob\r\ntopic read plant/b\r\ntopic {END}\r\n"
    );
    site.write("acl", &rights);
    assert!(broker.reload().contains("INFO"));
    publish_on(&mut root, &topics);
    assert_eq!(topics_heard(&mut bob), ["plant/b"]);
}

#[test]
fn only_a_user_whose_entry_has_changed_is_disconnected() {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let [mut root, mut alice, mut bob] = ["root", "alice", "bob"].map(|name| user(&broker, name));
    site.write("passwd", &format!("root:{HASH}\nalice:{OTHER_HASH}\ncarol:{HASH}\n"));
    broker.reload();
    assert!(bob.expect_closed(0x87).contains("removed"));
    root.expect_silence();
    assert!(alice.expect_closed(0x87).contains("password has changed"));
    assert!(ask(&mut root, "auth.token", &json!({}))["token"].is_string());

    let as_alice = |password| Connect::new(V5, "second").login("alice", password);
    let attempts = [login("bob"), as_alice(PASSWORD), as_alice("builder"), login("carol")];
    assert_eq!(attempts.map(|connect| verdict(&broker, &connect)), [0x87, 0x87, 0, 0]);
}

#[test]
fn a_bad_file_leaves_the_old_state_and_holds_up_no_other() {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let (mut root, mut alice) = (user(&broker, "root"), user(&broker, "alice"));
    alice.subscribe("#", 1);

    site.write("acl", "user alice\ntopic #\ntopic raed x\n");
    site.set_users(&["root", "alice", "carol"]);
    assert!(broker.reload().contains("WARN"));
    broker.log().wait_for(&["ERROR", "acl, line 3", "raed"]);
    publish_on(&mut root, &["plant/safe/code", "plant/a"]);
    assert_eq!(topics_heard(&mut alice), ["plant/a"]);
    assert_eq!(verdict(&broker, &login("carol")), 0);

    site.write("acl", ACL);
    site.write("passwd", &format!("root:{HASH}\ndave:hunter2\n"));
    broker.reload();
    assert!(!broker.log().wait_for(&["ERROR", "passwd, line 2"]).contains("hunter2"));
    std::fs::remove_file(site.path("passwd")).unwrap();
    broker.reload();
    broker.log().wait_for(&["ERROR", "cannot read", "passwd"]);
    assert_eq!(verdict(&broker, &login("carol")), 0);
    alice.expect_silence();
}

#[test]
fn a_bad_file_stops_the_start_and_fails_the_check() {
    let site = Site::new();
    site.write("acl", "\n\nusers alice\n");
    for task in ["--check", "--mqtt.listen=127.0.0.1:0"] {
        let flags = [task, &site.flag("acl.file", "acl"), &site.flag("disk.path", "data")];
        let outcome = Process::run(products::command("gateway").args(flags));
        assert!(outcome.status == Some(1) && outcome.stderr.contains("acl, line 3"), "{outcome:?}");
    }
    assert!(!site.path("data").exists());
}

#[test]
fn a_broker_that_verifies_nobody_does_not_half_begin_to() {
    let (site, authority) = (Site::new(), Authority::new());
    let [cert, key] = authority.server_flags();
    site.write("broker.toml", "");
    let broker = site.start_open("gateway", &[&site.flag("config", "broker.toml"), &cert, &key]);
    site.write("broker.toml", &format!("tls.client-ca = {:?}", authority.ca));
    assert!(broker.reload().contains("WARN"));
    broker.log().wait_for(&["ERROR", "it takes a restart"]);
}
