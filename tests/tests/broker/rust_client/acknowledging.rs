//! Only what the application has taken is acknowledged.

use std::time::Duration;

use brokersmith_runtime::client::{Client, Error, Options, QoS, Subscribe, Subscription};
use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect};

use super::proxy::Mode;
use super::reconnecting::{behind_proxy, cut, eager, lasting};
use super::{connect, expect, next, publish, round_trip, soon};
use crate::support::{mqtt, numbers};

const ACKNOWLEDGED: [QoS; 2] = [QoS::AtLeastOnce, QoS::ExactlyOnce];

async fn run(broker: &Broker, options: Options) -> Client {
    Client::connect(broker.address, options).await.unwrap()
}

fn reliably(client: &Client, topic: &str) -> Subscribe {
    client.subscribe(topic).qos(QoS::ExactlyOnce)
}

/// Publishes the numbers below `count`, and returns when the first have reached `receiver`.
async fn send(broker: &Broker, topic: &str, qos: QoS, count: usize, receiver: &Client) {
    let publisher = connect(broker).await;
    for number in numbers(0..count) {
        soon(publisher.publish(topic, number).qos(qos)).await.unwrap();
    }
    round_trip(receiver).await;
}

/// Expects these events on `topic`, and no more.
async fn expect_only(client: &Client, stream: &mut Subscription, topic: &str, all: &[&str]) {
    publish(client, topic, "end").await;
    expect(stream, &[all, &["end"]].concat()).await;
}

/// The same, of the session's next run.
async fn expect_left(broker: &Broker, topic: &str, all: &[&str]) {
    let client = run(broker, lasting()).await;
    expect_only(&client, &mut reliably(&client, topic).await.unwrap(), topic, all).await;
    client.disconnect().await.unwrap();
}

#[tokio::test]
async fn the_next_run_gets_what_was_not_read() {
    for qos in ACKNOWLEDGED {
        let broker = mqtt();
        let client = run(&broker, lasting()).await;
        let mut stream = reliably(&client, "t").await.unwrap();
        send(&broker, "t", qos, 5, &client).await;
        expect(&mut stream, &["0"]).await;
        client.disconnect().await.unwrap();
        // At QoS 2 it must not arrive in both runs.
        assert_eq!(soon(stream.next()).await.is_none(), qos == QoS::ExactlyOnce);
        expect_left(&broker, "t", &["1", "2", "3", "4"]).await;
        expect_left(&broker, "t", &[]).await;
    }
}

#[tokio::test]
async fn a_dropped_stream_leaves_what_it_has_not_given() {
    let broker = mqtt();
    let client = run(&broker, lasting().receive_maximum(3)).await;
    let mut stream = reliably(&client, "t").await.unwrap();
    send(&broker, "t", QoS::AtLeastOnce, 5, &client).await;
    expect(&mut stream, &["0"]).await;
    drop(stream);
    expect(&mut reliably(&client, "t").await.unwrap(), &["1"]).await;
    client.disconnect().await.unwrap();
    expect_left(&broker, "t", &["2", "3", "4"]).await;
}

#[tokio::test]
async fn a_dropped_stream_holds_up_no_other() {
    for options in [eager(), lasting().receive_maximum(4).timeout(Duration::from_secs(1))] {
        let broker = Broker::start("mqtt", &["--qos.max-in-flight=4"]);
        let client = run(&broker, options).await;
        let dropped = reliably(&client, "t").await.unwrap();
        let mut other = reliably(&client, "u").await.unwrap();
        send(&broker, "t", QoS::AtLeastOnce, 20, &client).await;
        drop(dropped);
        expect_only(&client, &mut other, "u", &[]).await;
    }
}

#[tokio::test]
async fn discarding_unclaimed_events_spares_those_of_a_deactivated_stream() {
    let broker = mqtt();
    let client = run(&broker, lasting()).await;
    let mut stream = reliably(&client, "t").await.unwrap();
    send(&broker, "t", QoS::AtLeastOnce, 2, &client).await;
    stream.deactivate().await.unwrap();
    client.discard_unclaimed();
    round_trip(&client).await;
    drop(stream);
    client.disconnect().await.unwrap();
    expect_left(&broker, "t", &["0", "1"]).await;
}

#[tokio::test]
async fn a_deactivated_stream_gets_what_the_broker_had_queued() {
    let broker = mqtt();
    let client = run(&broker, eager().receive_maximum(1)).await;
    let mut stream = reliably(&client, "t").await.unwrap();
    send(&broker, "t", QoS::AtLeastOnce, 3, &client).await;
    stream.deactivate().await.unwrap();
    expect(&mut stream, &["0", "1", "2"]).await;
}

#[tokio::test]
async fn what_a_member_has_not_read_goes_to_another() {
    let broker = mqtt();
    let (leaving, staying) = (connect(&broker).await, connect(&broker).await);
    let mut first = reliably(&leaving, "jobs").group("g").await.unwrap();
    send(&broker, "jobs", QoS::AtLeastOnce, 3, &leaving).await;
    let mut second = reliably(&staying, "jobs").group("g").await.unwrap();
    expect(&mut first, &["0"]).await;
    drop(first);
    leaving.disconnect().await.unwrap();
    expect_only(&staying, &mut second, "jobs", &["1", "2"]).await;
}

#[tokio::test]
async fn an_event_for_several_streams_waits_for_all_and_holds_up_no_other() {
    let broker = mqtt();
    let client = run(&broker, lasting()).await;
    let _unread = reliably(&client, "t/both").await.unwrap();
    let mut all = reliably(&client, "t/+").await.unwrap();
    publish(&client, "t/both", "shared").await;
    publish(&client, "t/one", "own").await;
    expect(&mut all, &["shared", "own"]).await;
    client.disconnect().await.unwrap();

    let client = run(&broker, lasting()).await;
    expect(&mut reliably(&client, "t/both").await.unwrap(), &["shared"]).await;
    expect_only(&client, &mut reliably(&client, "t/+").await.unwrap(), "t/one", &["shared"]).await;
}

#[tokio::test]
async fn a_reconnection_repeats_nothing_that_a_stream_has_or_has_given() {
    for qos in ACKNOWLEDGED {
        let broker = mqtt();
        let (client, proxy) = behind_proxy(&broker, lasting()).await;
        let mut stream = reliably(&client, "t").await.unwrap();
        send(&broker, "t", qos, 4, &client).await;
        for number in ["0", "1"] {
            cut(&client, &proxy).await;
            expect(&mut stream, &[number]).await;
            proxy.set(Mode::Open);
            // The first brings the events again, and the second follows the acknowledgement.
            round_trip(&client).await;
            round_trip(&client).await;
        }
        expect_only(&client, &mut stream, "t", &["2", "3"]).await;
        client.disconnect().await.unwrap();
        expect_left(&broker, "t", &[]).await;
    }
}

#[tokio::test]
async fn an_event_of_a_lost_session_acknowledges_none_of_the_new_one() {
    let broker = mqtt();
    let (client, proxy) = behind_proxy(&broker, lasting()).await;
    let mut stream = reliably(&client, "t").await.unwrap();
    send(&broker, "t", QoS::AtLeastOnce, 1, &client).await;
    cut(&client, &proxy).await;
    broker.connect(V5, "lasting").disconnect();
    proxy.set(Mode::Open);
    publish(&client, "t", "new").await;
    round_trip(&client).await;
    expect(&mut stream, &["0"]).await;
    client.disconnect().await.unwrap();
    expect_left(&broker, "t", &["new"]).await;
}

#[tokio::test]
async fn a_stream_gives_at_qos_2_what_no_session_has_any_more() {
    let broker = mqtt();
    let (client, proxy) = behind_proxy(&broker, lasting()).await;
    let mut stream = reliably(&client, "t").await.unwrap();
    send(&broker, "t", QoS::ExactlyOnce, 1, &client).await;
    cut(&client, &proxy).await;
    broker.connect(V5, "lasting").disconnect();
    proxy.set(Mode::Open);
    round_trip(&client).await;
    client.disconnect().await.unwrap();
    expect(&mut stream, &["0"]).await;
}

#[tokio::test]
async fn events_wait_for_a_late_subscription_and_say_when_they_hold_up_others() {
    for discards in [false, true] {
        let broker = mqtt();
        let first = run(&broker, lasting()).await;
        let _unread = reliably(&first, "t").await.unwrap();
        send(&broker, "t", QoS::AtLeastOnce, 3, &first).await;
        first.disconnect().await.unwrap();

        let options = lasting().receive_maximum(2).timeout(Duration::from_secs(1));
        let second = run(&broker, options).await;
        let mut other = reliably(&second, "u").await.unwrap();
        assert!(matches!(next(&mut other).await, Err(Error::Unclaimed(2))));
        if discards {
            second.discard_unclaimed();
        } else {
            expect(&mut reliably(&second, "t").await.unwrap(), &["0", "1", "2"]).await;
        }
        expect_only(&second, &mut other, "u", &[]).await;
        second.disconnect().await.unwrap();
        expect_left(&broker, "t", &[]).await;
    }
}

#[tokio::test]
async fn a_session_that_another_program_began_gives_its_events_too() {
    let broker = mqtt();
    let mut other = broker.connect_with(&Connect::new(V5, "lasting").lasting());
    other.subscribe("t", 1);
    other.disconnect();
    publish(&connect(&broker).await, "t", "kept").await;
    expect_left(&broker, "t", &["kept"]).await;
}

#[tokio::test]
async fn by_hand_only_what_is_acknowledged_is_gone() {
    for qos in ACKNOWLEDGED {
        let broker = mqtt();
        let client = run(&broker, lasting()).await;
        let mut stream = reliably(&client, "t").manual_ack().await.unwrap();
        send(&broker, "t", qos, 5, &client).await;
        let _held = next(&mut stream).await.unwrap();
        let (_, receipt) = next(&mut stream).await.unwrap().into_parts();
        drop(next(&mut stream).await.unwrap());
        assert_eq!(next(&mut stream).await.unwrap().ack().payload(), b"3");
        std::thread::spawn(|| receipt.ack()).join().unwrap();
        client.disconnect().await.unwrap();
        expect_left(&broker, "t", &["0", "2", "4"]).await;
    }
}

#[tokio::test]
async fn a_reconnection_brings_back_a_dropped_delivery_and_not_one_that_is_held() {
    let broker = mqtt();
    let (client, proxy) = behind_proxy(&broker, lasting()).await;
    let mut stream = reliably(&client, "t").manual_ack().await.unwrap();
    send(&broker, "t", QoS::ExactlyOnce, 2, &client).await;
    let held = next(&mut stream).await.unwrap();
    drop(next(&mut stream).await.unwrap());
    cut(&client, &proxy).await;
    proxy.set(Mode::Open);
    assert_eq!(next(&mut stream).await.unwrap().ack().payload(), b"1");
    held.ack();
    client.disconnect().await.unwrap();
    expect_left(&broker, "t", &[]).await;
}

#[tokio::test]
async fn a_filter_at_the_subscriber_acknowledges_only_what_it_passes_over() {
    let broker = mqtt();
    let client = run(&broker, lasting()).await;
    let odd = reliably(&client, "t").at_subscriber("$data IN (1, 3)");
    let mut odd = odd.manual_ack().await.unwrap();
    send(&broker, "t", QoS::AtLeastOnce, 4, &client).await;
    let _held = next(&mut odd).await.unwrap();
    assert_eq!(next(&mut odd).await.unwrap().ack().payload(), b"3");
    client.disconnect().await.unwrap();
    expect_left(&broker, "t", &["1"]).await;
}
