//! Publishes and commands, and how they are refused.

use std::time::Duration;

use brokersmith_runtime::client::{Client, Error, Options, QoS, Will};
use brokersmith_tests::Broker;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{assert_says, connect, next, publish, round_trip};
use crate::support::mqtt;

#[tokio::test]
async fn an_event_arrives_whole_at_each_qos() {
    let broker = mqtt();
    let client = connect(&broker).await;
    let mut stream = client.subscribe("a/+").qos(QoS::ExactlyOnce).await.unwrap();
    let payload = vec![0xff; 300_000];
    for qos in [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce] {
        let event = client.publish("a/b", &*payload).qos(qos).property("k", "1").property("k", "2");
        let event = event.content_type("replaced").content_type("image/png");
        event.response_topic("back").correlation_data(b"7").await.unwrap();
        let message = next(&mut stream).await.unwrap();
        assert_eq!((message.topic(), message.qos()), ("a/b", qos));
        assert!(message.payload() == payload);
        assert!(message.properties().eq([("k", "1"), ("k", "2")]));
        assert_eq!(message.content_type(), Some("image/png"));
        assert_eq!(message.response_topic(), Some("back"));
        assert_eq!(message.correlation_data(), Some(&b"7"[..]));
    }
}

#[tokio::test]
async fn a_refusal_has_its_reason_and_spares_the_connection() {
    let broker = Broker::start("mqtt", &["--mqtt.max-packet-size=2KiB"]);
    let client = connect(&broker).await;
    let mut states = client.states();
    states.next().await;
    for qos in [QoS::AtLeastOnce, QoS::ExactlyOnce] {
        let refused = client.publish("$SYS/x", "").qos(qos).await;
        assert!(matches!(&refused, Err(Error::Refused { code: 0x90, .. })));
        assert_says(refused, "only the broker publishes there");
    }
    assert_says(client.publish("t", [0; 4096]).await, "mqtt.max-packet-size");
    assert_says(client.publish("a/#", "").await, "`#`");
    assert_says(client.publish("t", "").property("k", "\0").await, "NUL");
    assert_says(client.publish("t", "").correlation_data(&[0; 70_000]).await, "65,535");
    assert_says(client.subscribe("a/#/b").await, "must end");
    assert_says(client.subscribe("t").group("a/b").await, "group's name");
    assert_says(client.subscribe("t").filter("a > 1").await, "language `sql`");
    publish(&client, "t", "").await;
    assert!(futures_util::FutureExt::now_or_never(states.next()).is_none());
}

#[tokio::test]
async fn what_a_product_lacks_is_named() {
    let broker = Broker::start("minimal", &[]);
    let client = connect(&broker).await;
    assert_says(client.publish("t", "").qos(QoS::AtLeastOnce).await, "`qos`");
    assert_says(client.publish("t", "").retain().await, "`retained`");
    assert_says(client.subscribe("#").await, "`topic`");
    round_trip(&client).await;
    let options = Options::new().will(Will::new("t", "").retain());
    assert_says(Client::connect(broker.address, options).await, "`retained`");
}

#[tokio::test]
async fn commands_have_typed_replies() {
    #[derive(Debug, Deserialize)]
    struct Description {
        name: String,
    }

    let broker = mqtt();
    let client = connect(&broker).await;
    let (description, check) = tokio::join!(
        client.command::<Description>("describe", &()),
        client.command::<Value>("subscription.check", &json!({"topic": "t"})),
    );
    assert_eq!((&*description.unwrap().name, check.unwrap()), ("mqtt", json!({"valid": true})));
    let unknown = client.command::<Value>("nothing", &()).await;
    assert!(matches!(unknown, Err(Error::Command { code, .. }) if code == "unavailable"));
    assert!(matches!(client.command::<u8>("describe", &()).await, Err(Error::Payload { .. })));
}

#[tokio::test]
async fn a_take_that_was_given_up_loses_no_tuple() {
    let folder = tempfile::tempdir().unwrap();
    let broker =
        Broker::start("tuple-space", &[&format!("--disk.path={}", folder.path().display())]);
    let (impatient, other) = (connect(&broker).await, connect(&broker).await);
    let take = json!({"topic": "jobs", "wait": "30s"});
    let call = impatient.command::<Value>("space.take", &take).timeout(Duration::from_millis(100));
    assert!(matches!(call.await, Err(Error::TimedOut)));

    other.command::<Value>("space.write", &json!({"topic": "jobs", "data": 1})).await.unwrap();
    assert_eq!(other.command::<Value>("space.take", &take).await.unwrap()["event"]["data"], 1);
    other.disconnect().await.unwrap();
    let left = impatient.command::<Value>("space.contents", &json!({"topic": "jobs"})).await;
    assert_eq!(left.unwrap()["events"], json!([]));
}
