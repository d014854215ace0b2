//! What a listener asks of its MQTT clients.

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::code::{
    NOT_AUTHORIZED, QOS_NOT_SUPPORTED, QUOTA_EXCEEDED, SESSION_TAKEN_OVER, SUCCESS,
    UNSUPPORTED_PROTOCOL_VERSION,
};
use brokersmith_tests::{Connect, PATIENCE, Packet, Subscribe};

use super::{Site, address, anonymous, enter, login, verdict};
use crate::support::event;

#[test]
fn the_user_name_is_the_client_id_that_patterns_see() {
    let site = Site::new();
    site.write("own.acl", "pattern readwrite dev/%c/#\npattern readwrite home/%u");
    let listeners = "a password-file=devices acl-file=own.acl user-is-client-id allow-anonymous";
    let broker = site.start(listeners, &[]);
    let address = address(&broker, "a");
    let mut pump = enter(address, &login("ann", "pump"));
    assert_eq!(pump.try_publish(event("dev/ann/x", 1)).code(), NOT_AUTHORIZED);
    pump.publish(event("dev/pump/x", 1));
    pump.publish(event("home/pump", 1));
    assert_eq!(verdict(address, &anonymous("pump")), NOT_AUTHORIZED);
    let _again = enter(address, &login("other", "pump"));
    pump.expect_closed(SESSION_TAKEN_OVER);
}

#[test]
fn versions_and_client_ids_are_held_to_the_listeners_lists() {
    let listeners = "new versions=5\nold versions=3.1 versions=3.1.1
        ids client-id-prefixes=a- client-id-prefixes=b-\nown allow-empty-client-id=false";
    let site = Site::new();
    let broker = site.start(listeners, &[]);
    for (listener, version, id, expected) in [
        ("new", V5, "", SUCCESS),
        ("new", V311, "c", 1),
        ("old", V311, "c", SUCCESS),
        ("old", V5, "c", UNSUPPORTED_PROTOCOL_VERSION),
        ("ids", V5, "b-1", SUCCESS),
        ("ids", V5, "c-1", NOT_AUTHORIZED),
        ("ids", V311, "", 5),
        ("own", V311, "", 2),
    ] {
        let code = verdict(address(&broker, listener), &Connect::new(version, id));
        assert_eq!(code, expected, "{listener} {version:?} {id:?}");
    }
}

#[test]
fn nothing_goes_above_the_highest_qos() {
    let site = Site::new();
    let broker = site.start("low max-qos=1", &[]);
    let address = address(&broker, "low");
    let mut client = enter(address, &anonymous("c"));
    assert_eq!(client.offer().max_qos, Some(1));
    assert_eq!(client.try_subscribe(Subscribe::to("other", 2)).code(), 1);
    client.publish(event("t", 1));
    client.send(Packet::Publish(event("t", 2).qos(2).id(9)));
    client.expect_closed(QOS_NOT_SUPPORTED);
    assert_eq!(verdict(address, &anonymous("c").will(event("t", 3).qos(2))), QOS_NOT_SUPPORTED);
}

#[test]
fn a_full_listener_takes_only_a_client_that_replaces_its_own_connection() {
    let site = Site::new();
    let broker = site.start("small max-connections=1", &[]);
    let address = address(&broker, "small");
    let _first = enter(address, &anonymous("one"));
    assert_eq!(verdict(address, &anonymous("two")), QUOTA_EXCEEDED);
    broker.log().wait_for(&["`listener.small.max-connections` is 1"]);
    enter(broker.address, &anonymous("three"));
    enter(address, &anonymous("one")).disconnect();
    broker.log().wait_for_nth(1, &["\"one\"", "disconnected"], PATIENCE);
    enter(address, &anonymous("two"));
}
