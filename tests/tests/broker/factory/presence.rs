//! `presence`.

use brokersmith_tests::Connect;
use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use serde_json::json;

use super::Site;
use crate::support::{PASSWORD, heard, parse, password_file};

#[test]
fn each_coming_and_going_is_an_event_with_its_reason() {
    let site = Site::new("");
    let broker = site.start();
    let mut watcher = broker.subscriber(V5, "watcher", "$SYS/broker/presence/+", 1);
    HttpClient::of(&broker).publish("a", "no client");
    let _first = broker.connect(V5, "a/+");
    broker.connect(V5, "a/+").disconnect();
    let seen = [(); 4].map(|()| watcher.take()).map(|it| {
        assert_eq!(it.topic, "$SYS/broker/presence/a%2F%2B");
        let notice = parse(&it.text());
        assert!(notice["client"] == "a/+" && notice["address"] == "127.0.0.1");
        json!([notice["connected"], notice["reason"]])
    });
    assert_eq!(
        json!(seen),
        json!([[true, null], [false, "takeover"], [true, null], [false, "client"]])
    );
}

#[test]
fn a_rule_may_read_it_and_a_user_only_by_a_right() {
    let site = Site::new(
        "auth.password-file = 'passwd'\n[[rule]]\ntopic = '$SYS/broker/presence/+'\n\
         where = \"client = 'd'\"\npublish = 'online/{user}'\npayload = '{connected}'",
    );
    site.write("passwd", password_file(&["ada", "bob"]));
    let broker = site.start();
    let mut ada = broker.connect_with(&Connect::new(V5, "a").login("ada", PASSWORD));
    ada.subscribe("$SYS/broker/presence/#", 0);
    ada.subscribe("online/#", 0);
    broker.connect_with(&Connect::new(V5, "d").login("bob", PASSWORD)).hang_up();
    assert_eq!(heard(&mut ada), ["online/bob true", "online/bob false"]);
}
