//! The Rust client, against generated brokers.

mod acknowledging;
mod history;
mod operators;
mod proxy;
mod reconnecting;
mod requests;
mod stocks;
mod streams;
mod tls;

use std::fmt::Debug;

use brokersmith_runtime::client::{Client, Error, Options, QoS, Subscription};
use brokersmith_tests::{Broker, PATIENCE};

async fn connect(broker: &Broker) -> Client {
    Client::connect(broker.address, Options::new().timeout(PATIENCE)).await.unwrap()
}

/// Fails the test if `future` does not end.
async fn soon<T>(future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it ends")
}

/// Returns when the broker has routed it.
async fn publish(client: &Client, topic: &str, payload: &str) {
    soon(client.publish(topic, payload).qos(QoS::AtLeastOnce)).await.unwrap();
}

/// Returns when all that the broker had sent to `client` has arrived.
async fn round_trip(client: &Client) {
    client.command::<serde_json::Value>("describe", &()).await.unwrap();
}

async fn next<T>(stream: &mut Subscription<T>) -> Result<T, Error> {
    soon(stream.next()).await.expect("the stream goes on")
}

async fn expect(stream: &mut Subscription, payloads: &[&str]) {
    for payload in payloads {
        assert_eq!(str::from_utf8(next(stream).await.unwrap().payload()), Ok(*payload));
    }
}

#[track_caller]
fn assert_says(outcome: Result<impl Debug, Error>, words: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(words), "{error:?} lacks {words:?}");
}
