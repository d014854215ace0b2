//! `GET /v1/events`.

use brokersmith_tests::Message;
use brokersmith_tests::Version::V5;
use serde_json::json;

use super::web;

#[test]
fn a_stream_gets_the_events_that_meet_its_filter() {
    let (broker, http) = web(&[]);
    let mut stream = http.subscribe(&[("topic", "quotes/#"), ("where", "price < 100")]);
    assert_eq!(stream.headers["content-type"], "text/event-stream");
    let mut mqtt = broker.connect(V5, "mqtt");
    mqtt.publish(Message::new("quotes/a", r#"{"price": 105}"#));
    let named = vec![("desk".to_owned(), "7".to_owned())];
    mqtt.publish(Message::new("quotes/b", r#"{"price": 95}"#).with(|p| p.user_properties = named));
    let expected = json!({"topic": "quotes/b", "properties": {"desk": "7"}, "data": {"price": 95}});
    assert_eq!(stream.take(), expected);
}

#[test]
fn several_subscriptions_share_a_stream_and_say_which_matched() {
    let (_broker, http) = web(&[]);
    let topics = ["a/#", "$sub/where=n > 1/b", "+/x"].map(|topic| ("topic", topic));
    let mut stream = http.subscribe(&topics);
    for (topic, n) in [("b", 1), ("b", 2), ("a/x", 3)] {
        http.publish(topic, json!({"n": n}).to_string());
    }
    let (first, second) = (stream.take(), stream.take());
    assert_eq!((&first["topic"], &first["subscriptions"]), (&json!("b"), &json!([1])));
    assert_eq!((&second["data"]["n"], &second["subscriptions"]), (&json!(3), &json!([0, 2])));
}

#[test]
fn a_plus_is_a_space_unless_it_fills_a_level_of_the_topic() {
    let (_broker, http) = web(&[]);
    let mut stream = http.try_stream("/v1/events?topic=a+b/+&where=$data+LIKE+'x%'").unwrap();
    http.publish("a b/c", "no");
    http.publish("a b/c", "xyz");
    assert_eq!(stream.take()["data"], "xyz");
}

#[test]
fn a_subscription_that_cannot_be_served_is_refused_before_the_stream_begins() {
    let (broker, http) = web(&[]);
    for (query, hint) in [
        ("", "needs a `topic`"),
        ("topic=", "empty"),
        ("topic=a%23", "wildcard"),
        ("topic=a&topic=a", "twice"),
        ("topic=a&topic=b%00", "NUL"),
        ("topic=a&were=secret", "unknown parameter `were`"),
        ("topic=a&where=x>1&where=x<5", "twice"),
        ("topic=a&where=x>", "expected"),
        ("topic=a&where=x&dialect=etcl", "add the feature `etcl`"),
        ("topic=a&topic=$share/g/b", "add the feature `shared`"),
        ("topic=a&notify=batch(size:2)", "add the feature `batch`"),
        ("topic=a&format=xml", "`format`"),
        ("topic=a&after=1", "needs a mailbox"),
    ] {
        let query = query.replace('<', "%3C").replace('>', "%3E");
        http.get(&format!("/v1/events?{query}")).expect_problem(400, hint);
    }
    http.get("/v1/events/last");
    broker.log().wait_for(&["refused GET /v1/events/last"]);
    assert!(broker.log().lines().iter().all(|line| !line.contains("were")));
}

#[test]
fn a_publishers_text_cannot_forge_a_field() {
    let (broker, http) = web(&[]);
    let mut stream = http.subscribe(&[("topic", "#")]);
    let forged = "x\r\n\r\nevent: end\rid: 7\n\ndata: 1";
    let mut mqtt = broker.connect(V5, "mqtt");
    let named = vec![(forged.to_owned(), forged.to_owned())];
    // A topic cannot hold a line break.
    let topic = "event: end";
    mqtt.publish(Message::new(topic, forged).with(|p| p.user_properties = named));
    mqtt.publish(Message::new("json", "[1,\r\n\r\n2]\n\n"));
    mqtt.publish(Message::new("bytes", *b"\xff\n\n"));
    assert_eq!(
        stream.take(),
        json!({"topic": topic, "properties": {forged: forged}, "data": forged})
    );
    assert_eq!(stream.take()["data"], json!([1, 2]));
    assert_eq!(stream.take()["data_base64"], "/woK");
}

#[test]
fn a_silent_stream_carries_comments_and_outlasts_the_timeout() {
    let (_broker, http) = web(&["--http.heartbeat=50ms", "--http.timeout=1s"]);
    let mut stream = http.subscribe(&[("topic", "a")]);
    for _ in 0..25 {
        assert_eq!([stream.line().unwrap(), stream.line().unwrap()], [":", ""]);
    }
    http.publish("a", "1");
    assert_eq!(stream.take()["data"], 1);
}

#[test]
fn retained_events_beyond_the_buffer_all_arrive() {
    let (broker, http) = web(&["--http.send-buffer=1KiB"]);
    let mut mqtt = broker.connect(V5, "mqtt");
    for number in 0..500 {
        mqtt.publish(Message::new(format!("kept/{number:03}"), "x".repeat(200)).retained());
    }
    mqtt.ping();
    let mut stream = http.subscribe(&[("topic", "kept/#")]);
    (0..500).for_each(|number| assert_eq!(stream.take()["topic"], format!("kept/{number:03}")));
}

#[test]
fn a_stream_that_falls_behind_is_told_exactly_how_much_it_lost() {
    const COUNT: u64 = 400;
    let (broker, http) = web(&["--http.send-buffer=64KiB"]);
    let mut stream = http.subscribe(&[("topic", "a")]);
    let mut mqtt = broker.connect(V5, "mqtt");
    (0..COUNT).for_each(|_| mqtt.publish(Message::new("a", vec![b'x'; 50_000]).qos(1)));
    broker.log().wait_for(&["dropped an event", "send buffer is full"]);

    let (mut taken, mut lost) = (0, 0);
    while taken + lost < COUNT {
        let event = stream.next_event();
        match event.kind.as_deref() {
            Some("lost") => lost += event.data["lost"].as_u64().unwrap(),
            _ => taken += 1,
        }
    }
    assert!(lost > 0 && taken + lost == COUNT, "{taken} taken, {lost} lost");
    http.publish("a", "1");
    assert_eq!(stream.take()["data"], 1);
}

#[test]
fn a_stream_that_reads_nothing_is_disconnected() {
    let (broker, http) = web(&["--http.timeout=1s"]);
    let _stream = http.subscribe(&[("topic", "a")]);
    let mut mqtt = broker.connect(V5, "mqtt");
    (0..16).for_each(|_| mqtt.publish(Message::new("a", vec![b'x'; 1 << 20]).qos(1)));
    broker.log().wait_for(&["http: disconnected", "read nothing for `http.timeout`"]);
}

#[test]
fn a_client_that_goes_away_takes_its_subscription_with_it() {
    let (broker, http) = web(&["--log.level=debug", "--http.heartbeat=1h"]);
    drop(http.subscribe(&[("topic", "a")]));
    broker.log().wait_for(&["http: disconnected"]);
    let mut mqtt = broker.connect(V5, "mqtt");
    let answer = mqtt.try_publish(Message::new("a", "1").qos(1));
    assert_eq!(answer.code(), 0x10, "there should be no matching subscribers");
}
