//! A client of a mounted listener has a tree of topics to itself, and reaches no other.

use brokersmith_tests::Version::V5;
use brokersmith_tests::code::NOT_AUTHORIZED;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Message, RawClient, Subscribe};
use serde_json::json;

use super::{Site, address, anonymous, enter};
use crate::support::{ask, event, heard, publish};

fn start(site: &Site) -> (Broker, RawClient) {
    let broker = site.start("m mount-point=m/\nweb protocol=http mount-point=m/", &[]);
    let client = enter(address(&broker, "m"), &anonymous("inside"));
    (broker, client)
}

#[test]
fn it_is_put_before_what_comes_in_and_taken_off_what_goes_out() {
    let site = Site::new();
    let (broker, mut inside) = start(&site);
    publish(&broker, [event("kept", 0).retained(), event("m/kept", 1).retained()]);
    inside.subscribe("#", 1);
    assert_eq!(heard(&mut inside), ["kept 1"]);
    // Enough that the event is encoded once for all.
    let mut outside = ["1", "2", "3", "4"].map(|id| broker.subscriber(V5, id, "m/t", 0));
    publish(&broker, ["t", "m", "m/", "mm/t", "m/t"].map(|topic| Message::new(topic, "2")));
    assert_eq!(heard(&mut inside), ["t 2"]);
    inside.publish(event("t", 3).with(|it| it.response_topic = Some("back".into())));
    assert_eq!(heard(&mut inside), ["t 3"]);
    for client in &mut outside {
        assert_eq!(heard(client), ["m/t 2"]);
        assert_eq!(client.take().properties.response_topic.as_deref(), Some("back"));
    }
    assert_eq!(inside.unsubscribe(&["#"]).code(), 0);
}

#[test]
fn it_holds_for_groups_filters_aliases_and_wills() {
    let site = Site::new();
    let (broker, mut inside) = start(&site);
    inside.subscribe("$share/g/a", 1);
    inside.subscribe("$sub/where=n > 1/b", 1);
    inside.subscribe("$SYS/#", 1);
    let topics = ["a", "b", "m/a", "m/b"];
    publish(&broker, topics.map(|topic| event(topic, r#"{"n":2}"#)));
    assert_eq!(heard(&mut inside), [r#"a {"n":2}"#, r#"$sub/where=n > 1/b {"n":2}"#]);

    let mut outside = broker.subscriber(V5, "outside", "m/#", 1);
    let connect = anonymous("brief").will(event("gone", 3)).with(|it| it.topic_alias_max = Some(5));
    let mut brief = enter(address(&broker, "m"), &connect);
    brief.subscribe("t", 1);
    for (topic, payload) in [("t", 1), ("", 2)] {
        brief.publish(event(topic, payload).with(|it| it.topic_alias = Some(1)));
        assert_eq!(brief.take().topic, topic);
    }
    brief.hang_up();
    assert_eq!(heard(&mut outside), ["m/t 1", "m/t 2", "m/gone 3"]);
}

#[test]
fn rights_are_judged_by_the_mounted_topic() {
    let site = Site::new();
    site.write("m.acl", "topic m/yes\ntopic no");
    let broker = site.start("m mount-point=m/ acl-file=m.acl", &[]);
    let mut inside = enter(address(&broker, "m"), &anonymous("c"));
    inside.publish(event("yes", 1));
    assert_eq!(inside.try_publish(event("no", 1)).code(), NOT_AUTHORIZED);
}

#[test]
fn what_cannot_be_confined_is_refused() {
    let site = Site::new();
    let (broker, mut inside) = start(&site);
    assert!(ask(&mut inside, "describe", &json!({}))["features"].is_array());
    for command in ["space.read", "space.write", "sources.browse", "metrics.read", "mailbox.list"] {
        let refusal = ask(&mut inside, command, &json!({"topic": "#"}));
        assert!(refusal["error"].to_string().contains("mount point"), "{refusal}");
    }
    let mailbox = Subscribe::to("$sub/notify=pull(mailbox: 'box')/#", 1);
    assert_eq!(inside.try_subscribe(mailbox).code(), NOT_AUTHORIZED);
    assert!(inside.try_publish(event("$reply/describe", 1)).code() >= 0x80);
    assert!(inside.try_publish(event(&"t".repeat(65_535), 1)).code() >= 0x80);

    let web = HttpClient::at(address(&broker, "web"));
    assert_eq!(web.get("/metrics").status, 403);
    assert_eq!(web.command("space.read", &json!({"topic": "#"})).status, 403);
    assert!(web.try_subscribe(&[("topic", "#"), ("mailbox", "box")]).is_err());
}

#[test]
fn it_holds_over_http() {
    let site = Site::new();
    let (broker, mut inside) = start(&site);
    inside.subscribe("posted", 1);
    let web = HttpClient::at(address(&broker, "web"));
    let mut stream = web.subscribe(&[("topic", "#")]);
    publish(&broker, [event("t", 1), event("m/u", 2)]);
    assert_eq!(stream.take()["topic"], "u");
    web.publish("posted", "3");
    assert_eq!(heard(&mut inside), ["posted 3"]);
}
