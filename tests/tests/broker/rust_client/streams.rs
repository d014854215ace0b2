//! Subscriptions as streams.

use brokersmith_runtime::client::{Client, Error, Options, QoS};
use brokersmith_runtime::{Event, filter, strict_filter};
use brokersmith_tests::Broker;
use futures_util::StreamExt;
use stocks::{MarketPrice, StockEvent, StockQuote};

use super::{assert_says, connect, expect, next, publish, round_trip, soon};
use crate::support::{mqtt, numbers};

#[tokio::test]
async fn subscriptions_on_one_topic_filter_do_not_disturb_one_another() {
    let broker = Broker::start("content-router", &[]);
    let client = connect(&broker).await;
    client.publish("t/a", "9").retain().await.unwrap();
    let large = || client.subscribe("t/#").filter("$data + 0 > 10 / 2 AND $topic LIKE 't%'");
    let (mut plain, mut filtered) =
        (client.subscribe("t/#").await.unwrap(), large().await.unwrap());
    let (mut twin, mut filtered_twin) =
        (client.subscribe("t/#").await.unwrap(), large().await.unwrap());
    let mut overlapping = client.subscribe("+/a").await.unwrap();
    let mut small = client.subscribe("t/#").filter_in("etcl", "$topic == 't/b'").await.unwrap();
    for stream in [&mut plain, &mut filtered, &mut twin, &mut filtered_twin, &mut overlapping] {
        let kept = next(stream).await.unwrap();
        assert_eq!((kept.topic(), kept.is_retained()), ("t/a", true));
    }
    publish(&client, "t/a", "7").await;
    expect(&mut plain, &["7"]).await;
    expect(&mut filtered, &["7"]).await;
    drop((plain, filtered));
    publish(&client, "t/b", "1").await;
    publish(&client, "t/a", "8").await;
    expect(&mut twin, &["7", "1", "8"]).await;
    expect(&mut filtered_twin, &["7", "8"]).await;
    expect(&mut overlapping, &["7", "8"]).await;
    expect(&mut small, &["1"]).await;
}

#[tokio::test]
async fn deactivating_and_dropping_unsubscribe() {
    let broker = Broker::start("mqtt", &["--limits.subscriptions-per-client=1"]);
    let client = connect(&broker).await;
    let mut stream = client.subscribe("t").await.unwrap();
    publish(&client, "t", "before").await;
    stream.deactivate().await.unwrap();
    publish(&client, "t", "missed").await;
    let other = client.subscribe("u").await.unwrap();
    assert_says(stream.activate().await, "too many subscriptions");
    assert!(!stream.is_active());
    drop(other);
    stream.activate().await.unwrap();
    publish(&client, "t", "after").await;
    expect(&mut stream, &["before", "after"]).await;
}

#[tokio::test]
async fn members_of_a_group_take_turns() {
    let broker = mqtt();
    let (one, two) = (connect(&broker).await, connect(&broker).await);
    let mut first = one.subscribe("jobs").group("g").await.unwrap();
    let mut second = two.subscribe("jobs").group("g").notify("pull").await;
    assert_says(second, "pull");
    second = two.subscribe("jobs").group("g").await;
    assert_says(one.subscribe("jobs").group("g").await, "already");
    publish(&one, "jobs", "a").await;
    publish(&one, "jobs", "b").await;
    let (a, b) = (next(&mut first).await.unwrap(), next(&mut second.unwrap()).await.unwrap());
    assert_ne!(a.payload(), b.payload());
}

#[tokio::test]
async fn an_unread_stream_counts_what_it_drops_at_qos_0() {
    let broker = mqtt();
    let client = connect(&broker).await;
    let mut unread = client.subscribe("t").buffer(2).await.unwrap();
    for number in numbers(0..5) {
        publish(&client, "t", &number).await;
    }
    round_trip(&client).await;
    expect(&mut unread, &["0", "1"]).await;
    assert!(matches!(next(&mut unread).await, Err(Error::Lagged(3))));
    publish(&client, "t", "later").await;
    expect(&mut unread, &["later"]).await;
}

#[tokio::test]
async fn an_unread_stream_loses_nothing_at_qos_1() {
    let broker = mqtt();
    let client =
        Client::connect(broker.address, Options::new().receive_maximum(256)).await.unwrap();
    let unread = client.subscribe("t").qos(QoS::AtLeastOnce).buffer(2).await.unwrap();
    for number in numbers(0..400) {
        publish(&client, "t", &number).await;
    }
    let text = unread.map(|message| String::from_utf8(message.unwrap().payload().into()).unwrap());
    let reader = tokio::spawn(text.take(400).collect::<Vec<_>>());
    assert_eq!(soon(reader).await.unwrap(), numbers(0..400));
}

#[tokio::test]
async fn typed_streams_give_subtypes_and_report_misfits() {
    let broker = Broker::start("content-router", &[]);
    let client = connect(&broker).await;
    let mut all = client.subscribe_to::<StockEvent>().await.unwrap();
    let filter = filter!(|q: StockQuote| q.company == "Telco" && q.cheaper(100.0));
    let mut cheap = client.subscribe_where(filter).await.unwrap();

    let stock = |company, price| StockEvent::new(company, price, 1);
    let quoted = [stock("Acme", 5.0), stock("Telco", 120.0), stock("Telco", 99.0)];
    client.publish_event(&MarketPrice::new(stock("Telco", 1.0), "me", 0)).await.unwrap();
    for stock in &quoted {
        client.publish_event(&StockQuote::new(stock.clone(), 0)).await.unwrap();
    }
    // Only a filter that runs in the broker can pass over the first of these.
    publish(&client, StockQuote::TOPIC, r#"{"company": "Acme"}"#).await;
    publish(&client, StockQuote::TOPIC, r#"{"company": "Telco", "price": "low", "time": 0}"#).await;

    assert_eq!(next(&mut all).await.unwrap(), stock("Telco", 1.0));
    for stock in quoted {
        assert_eq!(next(&mut all).await.unwrap(), stock);
    }
    assert_says(next(&mut all).await, "missing field `price`");
    assert_eq!(next(&mut cheap).await.unwrap().price(), 99.0);
    assert_says(next(&mut cheap).await, "\"low\"");
}

#[derive(Debug, Event, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[event(topic = "fleet/{id}/position")]
struct Position {
    id: String,
    speed: f64,
}

#[tokio::test]
async fn an_event_is_published_on_the_topic_that_its_fields_give() {
    let broker = Broker::start("content-router", &[]);
    let client = connect(&broker).await;
    let mut seven = client.subscribe("fleet/7/position").await.unwrap();
    let fast = strict_filter!(|it: Position| it.speed > 90.0);
    let mut fast = client.subscribe_where(fast).await.unwrap();

    let position = |id: &str, speed| Position { id: id.into(), speed };
    assert_says(client.publish_event(&position("7/8", 0.0)).await, "it holds a `/`");
    client.publish_event(&position("7", 50.0)).await.unwrap();
    client.publish_event(&position("8", 99.0)).await.unwrap();
    assert_eq!(next(&mut seven).await.unwrap().json::<Position>().unwrap().speed, 50.0);
    assert_eq!(next(&mut fast).await.unwrap().id, "8");
}

#[tokio::test]
async fn a_strict_filter_that_the_broker_would_not_get_whole_is_refused() {
    let broker = Broker::start("content-router", &[]);
    let client = connect(&broker).await;
    let (limit, long) = (f64::NAN, "x".repeat(10_000));
    for (filter, why) in [
        (strict_filter!(|it: Position| it.speed > limit), "NaN"),
        (strict_filter!(|it: Position| it.id == long), "too long"),
    ] {
        assert_says(client.subscribe_where(filter).await, why);
    }
}
