//! What a listener has settled follows a session and a will through a restart.

use brokersmith_tests::Version::V5;
use brokersmith_tests::code::NOT_AUTHORIZED;
use brokersmith_tests::{Broker, Connect};

use super::{Site, address, anonymous, enter, login, verdict};
use crate::support::{event, heard, publish};

/// Leaves a session on the listener `a` that has subscribed to all, and crashes the broker.
fn leave_session(broker: Broker, connect: &Connect) {
    enter(address(&broker, "a"), connect).subscribe("#", 1);
}

#[test]
fn a_session_keeps_its_user_its_rights_and_its_mount_point() {
    let site = Site::new();
    site.write("m.acl", "user ann\ntopic read m/yes");
    let listeners = "a password-file=devices acl-file=m.acl mount-point=m/";
    let (connect, flags) = (login("c", "ann").lasting(), ["--auth.password-file=staff"]);
    leave_session(site.start(listeners, &flags), &connect);

    let broker = site.start(listeners, &flags);
    publish(&broker, [event("yes", 1), event("m/no", 2), event("m/yes", 3)]);
    assert_eq!(verdict(broker.address, &connect), NOT_AUTHORIZED);
    let mut back = enter(address(&broker, "a"), &connect);
    assert!(back.resumed());
    assert_eq!(heard(&mut back), ["yes 3"]);
}

#[test]
fn a_session_collects_nothing_while_its_listener_is_gone() {
    let (site, connect) = (Site::new(), anonymous("c").lasting());
    leave_session(site.start("a acl-file=public.acl", &[]), &connect);
    {
        let broker = site.start("", &[]);
        broker.log().wait_for(&["1 stored sessions and mailboxes collect nothing more"]);
        publish(&broker, [event("secret", 1)]);
    }
    let broker = site.start("a", &[]);
    publish(&broker, [event("later", 2)]);
    assert_eq!(heard(&mut enter(address(&broker, "a"), &connect)), ["later 2"]);
}

#[test]
fn a_user_whose_listener_has_changed_begins_anew() {
    let connect = login("c", "ann").lasting();
    for (before, flag, after) in [
        ("a password-file=staff mount-point=m/", "--log.level=info", "a password-file=staff"),
        (
            "a password-file=staff",
            "--log.level=info",
            "b password-file=staff\na password-file=staff",
        ),
        ("a", "--auth.password-file=staff", "a password-file=staff"),
    ] {
        let site = Site::new();
        leave_session(site.start(before, &[flag]), &connect);
        let broker = site.start(after, &[]);
        assert!(!enter(address(&broker, "a"), &connect).resumed(), "{after}");
    }
    let site = Site::new();
    let broker = site.start("", &["--auth.password-file=staff"]);
    enter(broker.address, &connect);
    drop(broker);
    let broker = site.start("a password-file=staff", &[]);
    assert!(!enter(address(&broker, "a"), &connect).resumed());
}

#[test]
fn a_stored_will_is_judged_by_its_listener() {
    let listeners = "open\npublic acl-file=public.acl";
    let site = Site::new();
    let broker = site.start(&format!("{listeners}\ngone"), &[]);
    let clients = ["open", "public", "gone"].map(|it| {
        enter(address(&broker, it), &anonymous(it).will(event(&format!("will/{it}"), 1).retained()))
    });
    drop((broker, clients));

    let broker = site.start(listeners, &[]);
    broker.log().wait_for(&["will/public", "does not let"]);
    broker.log().wait_for(&["will/gone", "its listener is gone"]);
    let mut watcher = broker.subscriber(V5, "watcher", "will/#", 1);
    assert_eq!(heard(&mut watcher), ["will/open 1"]);
    publish(&broker, [event("will/end", 2)]);
    assert_eq!(heard(&mut watcher), ["will/end 2"]);
}
