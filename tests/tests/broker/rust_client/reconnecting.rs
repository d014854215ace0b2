//! Losing a connection, and ending one.

use std::time::Duration;

use brokersmith_runtime::client::{Client, Error, Options, QoS, State, Will};
use brokersmith_tests::Broker;
use serde_json::Value;

use super::proxy::{Mode, Proxy};
use super::{connect, expect, next, publish, round_trip, soon};
use crate::support::mqtt;

pub fn eager() -> Options {
    Options::new().back_off(Duration::from_millis(1), Duration::from_millis(20))
}

pub fn lasting() -> Options {
    eager().client_id("lasting").lasting_session(Duration::MAX)
}

pub async fn behind_proxy(broker: &Broker, options: Options) -> (Client, Proxy) {
    let proxy = Proxy::to(broker.address).await;
    (Client::connect(proxy.address, options).await.unwrap(), proxy)
}

async fn wait_for(client: &Client, is_wanted: impl Fn(&State) -> bool) {
    let mut states = client.states();
    while !is_wanted(&soon(states.next()).await.expect("the state comes")) {}
}

pub async fn cut(client: &Client, proxy: &Proxy) {
    proxy.set(Mode::Cut);
    wait_for(client, |state| matches!(state, State::Reconnecting(_))).await;
}

#[tokio::test]
async fn subscriptions_are_made_again_before_what_waited_is_published() {
    let broker = Broker::start("content-router", &[]);
    let (client, proxy) = behind_proxy(&broker, eager()).await;
    let mut large = client.subscribe("t").filter("$data > 5").await.unwrap();
    let mut resting = client.subscribe("t").await.unwrap();
    resting.deactivate().await.unwrap();
    cut(&client, &proxy).await;
    let waiting = tokio::spawn(client.publish("t", "7").into_future());
    tokio::task::yield_now().await;
    proxy.set(Mode::Open);
    soon(waiting).await.unwrap().unwrap();
    assert!(matches!(client.state(), State::Connected { resumed: false, .. }));
    publish(&client, "t", "1").await;
    resting.activate().await.unwrap();
    publish(&client, "t", "8").await;
    expect(&mut large, &["7", "8"]).await;
    expect(&mut resting, &["8"]).await;
}

#[tokio::test]
async fn an_unacknowledged_publish_is_sent_again_as_its_qos_allows() {
    for (options, qos, copies, is_certain) in [
        (eager(), QoS::AtLeastOnce, 2, true),
        (lasting(), QoS::AtLeastOnce, 2, true),
        (lasting(), QoS::ExactlyOnce, 1, true),
        (eager(), QoS::ExactlyOnce, 1, false),
    ] {
        let broker = mqtt();
        let mut heard = connect(&broker).await.subscribe("t").await.unwrap();
        let (client, proxy) = behind_proxy(&broker, options).await;
        proxy.set(Mode::Deaf);
        let unanswered = tokio::spawn(client.publish("t", "x").qos(qos).into_future());
        expect(&mut heard, &["x"]).await;
        cut(&client, &proxy).await;
        proxy.set(Mode::Open);
        match soon(unanswered).await.unwrap() {
            Ok(()) => assert!(is_certain),
            Err(error) => assert!(!is_certain && matches!(error, Error::Interrupted), "{error}"),
        }
        publish(&client, "t", "end").await;
        expect(&mut heard, &["x", "end"][2 - copies..]).await;
    }
}

#[tokio::test]
async fn a_delivery_at_qos_2_arrives_once_over_a_lost_acknowledgement() {
    let broker = mqtt();
    let ((client, proxy), other) = (behind_proxy(&broker, lasting()).await, connect(&broker).await);
    let mut stream = client.subscribe("t").qos(QoS::ExactlyOnce).await.unwrap();
    proxy.set(Mode::Mute);
    other.publish("t", "1").qos(QoS::ExactlyOnce).await.unwrap();
    expect(&mut stream, &["1"]).await;
    cut(&client, &proxy).await;
    publish(&other, "t", "2").await;
    proxy.set(Mode::Open);
    expect(&mut stream, &["2"]).await;
    assert!(matches!(client.state(), State::Connected { resumed: true, .. }));
}

#[tokio::test]
async fn a_later_run_gets_what_its_session_queued() {
    let broker = mqtt();
    let first = Client::connect(broker.address, lasting()).await.unwrap();
    let mut stream = first.subscribe("t/#").qos(QoS::AtLeastOnce).await.unwrap();
    first.disconnect().await.unwrap();
    assert!(soon(stream.next()).await.is_none());
    publish(&connect(&broker).await, "t/a", "kept").await;

    let second = Client::connect(broker.address, lasting()).await.unwrap();
    round_trip(&second).await;
    expect(&mut second.subscribe("t/#").qos(QoS::AtLeastOnce).await.unwrap(), &["kept"]).await;
}

#[tokio::test]
async fn a_command_times_out_or_is_interrupted() {
    let broker = mqtt();
    let (client, proxy) = behind_proxy(&broker, eager()).await;
    proxy.set(Mode::Deaf);
    let patient = tokio::spawn(client.command::<Value>("describe", &()).into_future());
    let hasty = client.command::<Value>("describe", &()).timeout(Duration::from_millis(10)).await;
    assert!(matches!(hasty, Err(Error::TimedOut)));
    cut(&client, &proxy).await;
    assert!(matches!(soon(patient).await.unwrap(), Err(Error::Interrupted)));
    assert!(matches!(soon(client.disconnect()).await, Err(Error::Io(_))));
}

#[tokio::test]
async fn pings_find_a_silent_broker() {
    let broker = mqtt();
    let options = eager().keep_alive(Duration::from_secs(1));
    let (client, proxy) = behind_proxy(&broker, options).await;
    proxy.set(Mode::Deaf);
    wait_for(&client, |state| matches!(state, State::Reconnecting(Error::TimedOut))).await;
}

#[tokio::test]
async fn a_client_that_is_taken_over_stays_away() {
    let broker = mqtt();
    let first = Client::connect(broker.address, eager().client_id("one")).await.unwrap();
    let mut stream = first.subscribe("t").await.unwrap();
    let second = Client::connect(broker.address, eager().client_id("one")).await.unwrap();
    assert!(matches!(next(&mut stream).await, Err(Error::TakenOver)));
    assert!(stream.next().await.is_none());
    assert!(matches!(first.state(), State::Closed(Error::TakenOver)));
    assert!(matches!(first.publish("t", "").await, Err(Error::TakenOver)));
    round_trip(&second).await;
}

#[tokio::test]
async fn only_a_lost_connection_leaves_its_will() {
    let broker = mqtt();
    let mut wills = connect(&broker).await.subscribe("gone").await.unwrap();
    let leaving = |name| eager().login("user", "secret").will(Will::new("gone", name));

    let polite = Client::connect(broker.address, leaving("polite")).await.unwrap();
    let last = tokio::spawn(polite.publish("gone", "bye").qos(QoS::ExactlyOnce).into_future());
    tokio::task::yield_now().await;
    polite.disconnect().await.unwrap();
    last.await.unwrap().unwrap();

    let mut states = Client::connect(broker.address, leaving("dropped")).await.unwrap().states();
    while soon(states.next()).await.is_some() {}

    let (client, proxy) = behind_proxy(&broker, leaving("lost")).await;
    cut(&client, &proxy).await;
    expect(&mut wills, &["bye", "lost"]).await;
}
