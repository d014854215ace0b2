//! What crosses the links of a tree, and what does not.

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Message, Packet, Subscribe};

use super::{Realm, await_link, below};
use crate::relay::Relay;
use crate::support::{absent_subscriber, event, flood, heard, numbers, publish, publish_numbers};

/// A hub, a site, and the line between them.
fn pair(realm: &Realm, keys_of_site: &[&str]) -> (Broker, Broker, Relay) {
    let (hub, line) = (realm.node("hub", &[]), Relay::new());
    line.lead_to(Some(below(&hub).1));
    let site = realm.child("site", (&hub, line.address), keys_of_site);
    (hub, site, line)
}

#[test]
fn an_event_reaches_each_subscriber_in_the_tree_once_as_it_was_published() {
    let realm = Realm::new();
    let root = realm.node("root", &[]);
    let (left, right) =
        (realm.child("left", below(&root), &[]), realm.child("right", below(&root), &[]));
    let leaf = realm.child("leaf", below(&left), &[]);
    let all = [&leaf, &left, &root, &right];
    let mut clients = all.map(|broker| broker.connect(V5, "reader"));
    for client in &mut clients {
        let overlapping = Subscribe::to("t/#", 2).and("+/a", 2);
        client.subscribe_with(overlapping.property("where", "$publisher = 'publisher'"));
    }
    for (broker, qos) in all.into_iter().zip([0, 1, 2, 2]) {
        let message = Message::new("t/a", "x").qos(qos).with(|it| {
            it.user_properties.push(("$user".into(), "mine".into()));
            it.content_type = Some("text/plain".into());
        });
        publish(broker, [message.clone(), Message::new("t/end", "").qos(qos)]);
        for client in &mut clients {
            assert_eq!(client.take_until("t/end"), std::slice::from_ref(&message));
        }
    }
}

#[test]
fn with_a_hundredth_of_the_events_wanted_the_link_carries_a_hundredth() {
    let realm = Realm::new();
    let (hub, site, line) = pair(&realm, &[]);
    let mut source = site.connect(V5, "source");
    let [all, few] = [100, 1].map(|percent| {
        let mut reader = hub.subscriber(V5, "reader", &format!("$sub/where=n < {percent}/t/+"), 0);
        line.carried();
        for n in (0..10_000).map(|n| 99 - n % 100) {
            source.send(Packet::Publish(Message::new(
                "t/1",
                format!(r#"{{"n":{n:2},"pad":"{:50}"}}"#, ""),
            )));
        }
        assert_eq!(reader.take_texts(100 * percent).len(), 100 * percent);
        reader.disconnect();
        line.carried()[0].len()
    });
    assert!((95..=101).contains(&(all / few)), "{few} bytes of {all}");
}

#[test]
fn a_covered_filter_is_not_sent_until_what_covers_it_has_gone() {
    let realm = Realm::new();
    let (hub, site, line) = pair(&realm, &[]);
    let mut wide = hub.subscriber(V5, "wide", "$sub/where=price < 100/quotes/#", 1);
    assert!(line.carried()[1].contains("100"));
    let mut narrow =
        hub.subscriber(V5, "narrow", "$sub/where=price < 42 AND size > 0/quotes/abc", 1);
    let quotes = || {
        [200, 70, 7].map(|price| event("quotes/abc", format!(r#"{{"price":{price},"size":1}}"#)))
    };
    publish(&site, quotes());
    assert_eq!((wide.take_texts(2).len(), narrow.take_texts(1).len()), (2, 1));
    let [up, down] = line.carried();
    assert!(!down.contains("$link/want") && !up.contains(":200"), "{down:?}");

    wide.unsubscribe(&["$sub/where=price < 100/quotes/#"]);
    // Its answer waits for all that was sent before.
    wide.subscribe("other", 0);
    publish(&site, quotes());
    assert_eq!(narrow.take().text(), r#"{"price":7,"size":1}"#);
    let [up, down] = line.carried();
    assert!(down.contains("42") && !up.contains(":70"), "{up:?}");
}

#[test]
fn subscriptions_go_only_where_such_events_are_advertised() {
    let realm = Realm::new();
    let (hub, site, line) = pair(&realm, &["advertise=site7/#"]);
    let mut reader = hub.subscriber(V5, "reader", "site8/#", 1);
    reader.subscribe("+/temp", 1);
    let [_, down] = line.carried();
    assert!(down.contains("+/temp") && !down.contains("site8"), "{down:?}");

    // What a new child advertises draws the subscriptions that there are.
    let below_site = realm.child("annex", below(&site), &["advertise=site8/+"]);
    reader.subscribe("site8/fence", 1);
    publish(&below_site, [event("site8/door", "open")]);
    assert_eq!(heard(&mut reader), ["site8/door open"]);
}

#[test]
fn a_link_comes_back_and_brings_what_was_acknowledged_meanwhile() {
    let realm = Realm::new();
    let (hub, site, line) = pair(&realm, &[]);
    let (mut above, mut beneath) =
        (hub.subscriber(V5, "a", "up", 2), site.subscriber(V5, "b", "down", 1));
    above.subscribe("withdrawn", 1);
    line.lead_to(None);
    site.log().wait_for(&["lost the link to \"hub\""]);
    above.unsubscribe(&["withdrawn"]);
    above.subscribe("new", 1);
    publish_numbers(&mut site.connect(V5, "p"), "up", 2, 0..50);
    publish_numbers(&mut hub.connect(V5, "p"), "down", 1, 0..50);

    line.lead_to(Some(below(&hub).1));
    assert_eq!((above.take_texts(50), beneath.take_texts(50)), (numbers(0..50), numbers(0..50)));
    await_link(&site, "hub", 1);
    publish(&site, [event("withdrawn", "stays"), event("new", "crosses")]);
    assert_eq!(heard(&mut above), ["new crosses"]);
    assert!(!line.carried()[0].contains("stays"));
}

#[test]
fn a_new_subscriber_alone_gets_what_other_brokers_have_retained() {
    let realm = Realm::new();
    let root = realm.node("root", &[]);
    let (left, right) =
        (realm.child("left", below(&root), &[]), realm.child("right", below(&root), &[]));
    publish(&left, (0..700).map(|n| event(&format!("state/{n:03}"), n).retained()));
    publish(&left, [event("state/000", "").retained()]);
    let mut first = right.subscriber(V5, "first", "state/#", 1);
    assert_eq!(first.take_texts(699), numbers(1..700));

    let mut second = right.subscriber(V5, "second", "$sub/where=$data = 7/state/+", 1);
    assert_eq!(
        second.take(),
        event("$sub/where=$data = 7/state/+".replace('+', "007").as_str(), 7).retained()
    );
    first.expect_silence();
}

#[test]
fn an_operator_sees_the_events_of_all_brokers() {
    let realm = Realm::new();
    let (hub, site, _line) = pair(&realm, &[]);
    let mut reader =
        hub.subscriber(V5, "reader", "$sub/where=sequence(a = 1, a = 2, within: 1h)/t", 1);
    publish(&site, [event("t", r#"{"a":1}"#), event("t", r#"{"a":3}"#), event("t", r#"{"a":2}"#)]);
    assert_eq!(reader.take().text().matches(r#""a""#).count(), 2);
}

#[test]
fn a_subscription_made_while_the_parent_is_away_gets_its_retained_events_later() {
    let realm = Realm::new();
    let (hub, site, line) = pair(&realm, &[]);
    line.lead_to(None);
    site.log().wait_for(&["lost the link"]);
    publish(&hub, [event("orders", 1).retained()]);
    let mut early = site.subscriber(V5, "early", "orders", 1);
    line.lead_to(Some(below(&hub).1));
    assert_eq!(early.take(), event("orders", 1).retained());
}

#[test]
fn a_hub_that_restarts_still_wants_what_an_absent_site_has_advertised() {
    let realm = Realm::new();
    let keys = ["name=", "advertise=hub/#"];
    let (mut hub, [left, right]) = (realm.node("hub", &keys), [Relay::new(), Relay::new()]);
    let [source, sink] = [("left", &left), ("right", &right)].map(|(name, line)| {
        line.lead_to(Some(below(&hub).1));
        let advertise = format!("advertise={name}/#");
        realm.child(name, (&hub, line.address), &[&advertise])
    });
    let mut reader = sink.subscriber(V5, "reader", "left/#", 2);
    publish(&source, [event("left/a", "before")]);
    assert_eq!(heard(&mut reader), ["left/a before"]);
    left.lead_to(None);
    hub.process.terminate();
    hub.process.wait();
    publish_numbers(&mut source.connect(V5, "p"), "left/a", 2, 0..20);

    // It has no name of its own, so the one in its store must do.
    let hub = realm.node("hub", &keys);
    right.lead_to(Some(below(&hub).1));
    await_link(&hub, "right", 0);
    reader.subscribe("hub/all-is-told", 1);
    left.lead_to(Some(below(&hub).1));
    assert_eq!(reader.take_texts(20), numbers(0..20));
}

#[test]
fn a_full_queue_holds_up_only_the_events_that_come_in_and_loses_none() {
    let realm = Realm::new();
    let (hub, site, _relay) = pair(&realm, &["--qos.queue-length=5"]);
    let slow = absent_subscriber(&site, "slow", "down");
    flood(&mut hub.connect(V5, "publisher"), "down", 0..200);

    let mut far = hub.subscriber(V5, "far", "up", 1);
    publish(&site, [event("up", 1)]);
    assert_eq!(heard(&mut far), ["up 1"]);
    assert_eq!(site.connect_with(&slow).take_texts(200), numbers(0..200));
    assert!(site.log().lines().iter().all(|line| !line.contains("lost the link")));
}
