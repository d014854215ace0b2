//! Each way by which an event can reach a client holds to the ACL. Alice may read all of the plant
//! but `plant/safe/`.

use brokersmith_tests::{Broker, Message, RawClient, Subscribe};
use serde_json::{Value, json};

use super::{ACL, END, Site, login, publish_on, topics_heard, user};
use crate::support::{ask, parse};

const MIXED: [&str; 4] = ["plant/safe/code", "plant/a", "plant/safe/raw", "plant/b"];

fn begin() -> (Site, Broker, RawClient, RawClient) {
    let site = Site::new();
    let broker = site.start("guarded", &[]);
    let (root, mut alice) = (user(&broker, "root"), user(&broker, "alice"));
    alice.subscribe(END, 1);
    (site, broker, root, alice)
}

fn topics_in(reply: &Value) -> Vec<&str> {
    let events = reply["events"].as_array().unwrap_or_else(|| panic!("{reply}"));
    events.iter().map(|event| event["topic"].as_str().unwrap()).collect()
}

#[test]
fn no_spelling_of_a_subscription_reaches_further() {
    let (_site, _broker, mut root, mut alice) = begin();
    for (filter, prefix) in [
        ("plant/#", ""),
        ("+/+/#", ""),
        ("$share/g/plant/#", ""),
        ("$sub/where=n = 1/plant/#", "$sub/where=n = 1/"),
        ("$share/g/$sub/where=TRUE/plant/#", "$sub/where=TRUE/"),
        ("$sub/notify=priority(by: n)/plant/#", "$sub/notify=priority(by: n)/"),
    ] {
        alice.subscribe(filter, 1);
        publish_on(&mut root, &MIXED);
        let expected = ["plant/a", "plant/b"].map(|topic| [prefix, topic].concat());
        assert_eq!(topics_heard(&mut alice), expected, "{filter}");
        alice.unsubscribe(&[filter]);
    }
}

#[test]
fn a_group_passes_over_a_member_that_may_not_read() {
    let (_site, _broker, mut root, mut alice) = begin();
    for member in [&mut alice, &mut root] {
        member.subscribe("$share/g/plant/safe/code", 1);
    }
    root.subscribe(END, 1);
    publish_on(&mut root, &["plant/safe/code"; 4]);
    assert_eq!([&mut root, &mut alice].map(|member| topics_heard(member).len()), [4, 0]);
}

#[test]
fn a_member_without_rights_cannot_silence_the_operator_of_a_group() {
    let (_site, broker, mut root, mut alice) = begin();
    let mut bob = user(&broker, "bob");
    bob.subscribe(END, 1);
    for member in [&mut bob, &mut alice] {
        member.subscribe("$share/g/$sub/where=window(TRUE, count: 1)/plant/#", 1);
    }
    publish_on(&mut root, &MIXED);
    assert_eq!([&mut alice, &mut bob].map(|member| topics_heard(member).len()), [2, 0]);
}

#[test]
fn a_user_does_not_subscribe_into_an_anonymous_mailbox() {
    let site = Site::new();
    let broker = site.start("guarded", &["--allow-anonymous"]);
    let collect = || Subscribe::to("plant/#", 1).property("notify", "pull(mailbox: 'alice')");
    broker.connect(brokersmith_tests::Version::V5, "squatter").subscribe_with(collect());
    let mut alice = user(&broker, "alice");
    assert_eq!(alice.try_subscribe(collect()).codes, [0x87]);
    ask(&mut alice, "mailbox.delete", &json!({"mailbox": "alice"}));
    alice.subscribe_with(collect());
}

#[test]
fn operators_and_batches_are_made_only_of_what_may_be_read() {
    let (_site, _broker, mut root, mut alice) = begin();
    let mut result_of = |key: &str, value: &str| {
        alice.subscribe_with(Subscribe::to("plant/#", 1).property(key, value));
        publish_on(&mut root, &MIXED);
        let results = alice.take_until(END);
        assert_eq!(results.len(), 1, "{value}: {results:?}");
        assert_eq!(results[0].topic, "plant/b", "{value}");
        parse(&results[0].text())
    };
    assert_eq!(result_of("where", "window(TRUE, count: 2, sum: n)")["sum"], 2);
    let both = ["plant/a", "plant/b"];
    assert_eq!(topics_in(&result_of("where", "sequence(TRUE, TRUE, within: 1h)")), both);
    assert_eq!(topics_in(&result_of("notify", "batch(size: 2, every: 1h)")), both);
}

#[test]
fn retained_messages_are_read_and_replaced_only_by_right() {
    let (_site, _broker, mut root, mut alice) = begin();
    for topic in ["plant/safe/code", "plant/z"] {
        root.publish(Message::new(topic, "kept").qos(1).retained());
    }
    for payload in ["", "forged"] {
        let refusal = alice.try_publish(Message::new("plant/safe/code", payload).qos(1).retained());
        assert_eq!(refusal.code(), 0x87);
    }
    alice.subscribe("plant/#", 1);
    assert_eq!(alice.take().topic, "plant/z");
    alice.expect_silence();
    root.subscribe("plant/safe/#", 1);
    assert_eq!(root.take().text(), "kept");
}

#[test]
fn a_will_needs_the_right_to_write_and_a_reply_reaches_nobody_else() {
    let (_site, broker, mut root, _alice) = begin();
    root.subscribe("plant/#", 1);
    for topic in ["plant/safe/code", "plant/inbox"] {
        let mut bob = broker.connect_with(&login("bob").will(Message::new(topic, "gone")));
        let command = Message::new("$cmd/mailbox.list", "");
        bob.publish(command.with(|it| it.response_topic = Some("plant/safe/code".into())));
        bob.hang_up();
    }
    assert_eq!(root.take().topic, "plant/inbox");
    root.expect_silence();
    broker.log().wait_for(&["plant/safe/code", r#"does not let user "bob" write"#]);
}

#[test]
fn a_mailbox_holds_what_its_user_may_read_and_is_closed_to_others() {
    let (_site, broker, mut root, mut alice) = begin();
    let collect =
        |name| Subscribe::to("plant/#", 1).property("notify", &format!("pull(mailbox: '{name}')"));
    alice.subscribe_with(collect("hers"));
    root.subscribe_with(collect("roots"));
    publish_on(&mut root, &MIXED);
    assert_eq!(topics_heard(&mut alice), [""; 0]);
    let poll = |client: &mut _, name| ask(client, "mailbox.poll", &json!({"mailbox": name}));
    assert_eq!(topics_in(&poll(&mut alice, "hers")), ["plant/a", "plant/b"]);

    assert_eq!(alice.try_subscribe(collect("roots")).codes, [0x87]);
    for command in ["mailbox.poll", "mailbox.delete", "mailbox.list", "mailbox.stop"] {
        let refusal = ask(&mut alice, command, &json!({"mailbox": "roots"}));
        assert_eq!(refusal["error"]["code"], "not-authorized", "{command}");
    }
    assert_eq!(ask(&mut user(&broker, "bob"), "mailbox.list", &json!({}))["mailboxes"], json!([]));
}

#[test]
fn a_tuple_is_read_by_the_right_to_read_and_taken_only_with_both() {
    let (_site, broker, mut root, mut alice) = begin();
    let write =
        |client: &mut _, topic| ask(client, "space.write", &json!({"topic": topic, "data": 1}));
    assert_eq!(write(&mut alice, "plant/safe/code")["error"]["code"], "not-authorized");
    for topic in ["plant/safe/code", "plant/public/job"] {
        assert_eq!(write(&mut root, topic), json!({}));
    }
    let (all, mut bob) = (json!({"topic": "#"}), user(&broker, "bob"));
    assert_eq!(topics_in(&ask(&mut alice, "space.contents", &all)), ["plant/public/job"]);
    assert_eq!(ask(&mut bob, "space.read", &all)["event"]["topic"], "plant/public/job");
    assert_eq!(ask(&mut bob, "space.take", &all), json!({"event": null}));
    let refusal = ask(&mut bob, "space.take", &json!({"topic": "plant/public/job"}));
    assert_eq!(refusal["error"]["code"], "not-authorized");
    assert_eq!(ask(&mut alice, "space.take", &all)["event"]["topic"], "plant/public/job");
    assert_eq!(ask(&mut alice, "space.take", &all), json!({"event": null}));

    let transaction = ask(&mut root, "space.begin", &json!({}));
    assert!(ask(&mut alice, "space.rollback", &transaction)["error"].is_object());
    assert_eq!(ask(&mut root, "space.commit", &transaction), json!({}));
}

#[test]
fn what_has_waited_is_withheld_once_the_right_to_it_is_gone() {
    let (site, broker, mut root, alice) = begin();
    alice.disconnect();
    let mut alice = broker.connect_with(&login("alice").lasting());
    alice.subscribe_with(Subscribe::to("plant/#", 1).and(END, 1));
    alice.subscribe("$sub/notify=pull(mailbox: 'hers')/plant/#", 1);
    root.publish(Message::new("plant/a", "in flight").qos(1));
    alice.message();
    alice.hang_up();
    publish_on(&mut root, &["plant/a", "plant/b"]);

    site.write("acl", &format!("{ACL}user alice\ntopic deny plant/a\n"));
    broker.reload();
    let mut alice = broker.connect_with(&login("alice").lasting());
    assert_eq!(topics_heard(&mut alice), ["plant/b"]);
    let reply = ask(&mut alice, "mailbox.poll", &json!({"mailbox": "hers"}));
    assert_eq!((topics_in(&reply), &reply["lost"]), (vec!["plant/b"], &json!(2)));
    broker.log().wait_for(&[r#""alice""#, "the right to read it was taken away"]);
}

#[test]
fn a_command_can_be_denied_and_a_subscription_that_is_of_no_use_is_logged() {
    let (_site, broker, _root, _alice) = begin();
    let mut bob = user(&broker, "bob");
    assert_eq!(ask(&mut bob, "describe", &json!({}))["error"]["code"], "not-authorized");
    bob.subscribe("plant/safe/#", 1);
    broker.log().wait_for(&[r#""bob""#, "will get nothing on `plant/safe/#`"]);
}
