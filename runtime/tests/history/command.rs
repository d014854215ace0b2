//! `history.read`.

use serde_json::json;

use crate::rig::{Broker, START, data, range};

#[test]
fn pages_follow_one_another_and_the_last_cursor_finds_later_events() {
    let mut broker = Broker::new();
    broker.count(0..1000);
    let mut request = json!({"topic": "t/#", "where": "$data >= 300", "max": 400});
    for (expected, more) in [(300..700, true), (700..1000, false), (1000..1001, false)] {
        let reply = broker.ask("c", "history.read", &request);
        assert_eq!((data(&reply), &reply["more"]), (range(expected), &json!(more)));
        assert!(reply.get("warning").is_none());
        request["cursor"] = reply["cursor"].clone();
        broker.count(1000..if more { 1000 } else { 1001 });
    }
}

#[test]
fn it_reads_from_since_to_until_what_the_caller_may_see() {
    let mut broker = Broker::new();
    for (number, topic) in ["t/a", "t/a", "t/secret", "t/b", "t/a"].into_iter().enumerate() {
        broker.publish(topic, number);
        broker.pass(1000);
    }
    let request = json!({"topic": "t/+", "since": "4s", "until": "2023-11-14T22:13:24Z"});
    let reply = broker.ask("guest", "history.read", &request);
    assert_eq!(data(&reply), [1, 3]);
    assert_eq!(reply["events"][0]["time"], START + 1000);
    assert_eq!(reply["events"][0]["offset"], ((START + 1000) * 1000).to_string());

    let reply = broker.ask("c", "history.read", &json!({"topic": "t/b", "since": "1h"}));
    assert_eq!(data(&reply), [3]);
    assert!(reply["warning"].as_str().unwrap().contains("begins at 2023-11-14T22:13:20"));
}

#[test]
fn a_wrong_request_is_told_why() {
    let mut broker = Broker::new();
    for (request, hint) in [
        (json!({}), "needs `topic`"),
        (json!({"topic": "t/#/a"}), "in `topic`"),
        (json!({"topic": "u"}), "`history.topics`"),
        (json!({"topic": "t", "until": "noon"}), "`until` must be"),
        (json!({"topic": "t", "where": "window(TRUE, size: 1m)"}), "without operator"),
    ] {
        let reply = broker.ask("c", "history.read", &request).to_string();
        assert!(reply.contains(hint), "{request}: {reply}");
    }
}
