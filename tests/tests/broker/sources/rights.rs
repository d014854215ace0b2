//! Whose an account is, and who may see it.

use std::fs;

use brokersmith_tests::Version::V5;
use serde_json::json;

use super::{Client, Site};

#[test]
fn an_account_is_its_user_s_and_an_anonymous_one_is_anybody_s() {
    let site = Site::new();
    let broker = site.start(&["--allow-anonymous"]);
    let (mut alice, mut bob) = (Client::of(&broker, "alice"), Client::of(&broker, "bob"));
    let mut nobody = Client(broker.connect(V5, "nobody"));
    alice.register(&["hers"]);
    nobody.register(&["open"]);

    for other in [&mut bob, &mut nobody] {
        other.fail("register", json!({"source": "hers/page"}), "belongs to another user");
        other.fail("unregister", json!({"source": "hers"}), "belongs to another user");
        other.refused("hers", json!(1), "belongs to another user");
    }
    bob.run("register", json!({"source": "open", "description": "Still anybody's"}));
    bob.register(&["open/page"]);
    alice.publish("open/page", json!(1));
    nobody.run("unregister", json!({"source": "open"}));

    alice.run("unregister", json!({"source": "hers"}));
    bob.register(&["hers"]);
    alice.refused("hers", json!(1), "belongs to another user");
}

#[test]
fn the_acl_decides_what_is_changed_browsed_and_read() {
    let site = Site::new();
    let write_acl = |text: &str| fs::write(site.path().join("acl"), text).unwrap();
    write_acl("user alice\ntopic sources/a/#\nuser bob\ntopic sources/+/public/#\n");
    let broker = site.start(&[&site.flag("acl.file", "acl")]);
    let (mut alice, mut bob) = (Client::of(&broker, "alice"), Client::of(&broker, "bob"));
    alice.register(&["a", "a/public", "a/secret"]);
    alice.publish("a/secret", json!("hidden"));
    alice.publish("a/public", json!("shown"));

    alice.fail("register", json!({"source": "b"}), "write that topic");
    bob.fail("register", json!({"source": "b/public"}), "write that topic");
    let page = bob.run("browse", json!({"source": "a/public"}));
    assert_eq!(page["inherited"], json!({}));
    assert_eq!(bob.browse(json!({})), json!(["a/public"]));
    assert_eq!(bob.run("browse", json!({"max": 1}))["cursor"], json!(null));
    assert_eq!(bob.history(json!({"source": "a"})), json!(["shown"]));

    write_acl("user alice\ntopic sources/a/#\ntopic deny sources/a/secret\n");
    broker.reload();
    assert_eq!(bob.browse(json!({})), json!([]));
    assert_eq!(bob.history(json!({"source": "a"})), json!([]));
    alice.fail("unregister", json!({"source": "a"}), "write that topic");
}
