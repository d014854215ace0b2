//! TLS, against Mosquitto.

use std::net::TcpListener;
use std::process::Command;
use std::{env, fs};

use brokersmith_runtime::client::{Client, Error, Options, QoS};
use brokersmith_tests::certificates::{Authority, Credentials, params};
use brokersmith_tests::{Broker, Process};

use super::proxy::{Mode, Proxy};
use super::reconnecting::{cut, eager};
use super::{assert_says, expect, next, publish, soon};

/// It trusts the clients that `authority` signs. `settings` are further lines for its listener.
fn mosquitto(authority: &Authority, own: &Credentials, settings: &str) -> Option<Broker> {
    let (ca, Credentials { cert, key }) = (&authority.ca, own);
    Broker::mosquitto(&format!("cafile {ca}\ncertfile {cert}\nkeyfile {key}\n{settings}"))
}

async fn connect(to: &Broker, options: Options) -> Result<Client, Error> {
    Client::connect(format!("tls://{}", to.address), options).await
}

fn trusting(authority: &Authority) -> Options {
    eager().ca_file(&authority.ca)
}

#[tokio::test]
async fn events_cross_at_each_qos() {
    let authority = Authority::new();
    let Some(broker) = mosquitto(&authority, &authority.server, "") else { return };
    for host in ["tls://127.0.0.1", "mqtts://localhost"] {
        let address = format!("{host}:{}", broker.address.port());
        let client = Client::connect(address, trusting(&authority)).await.unwrap();
        let mut stream = client.subscribe("t").qos(QoS::ExactlyOnce).await.unwrap();
        // More than TLS buffers, so that writing has to wait and to flush.
        let payload = vec![7; 3_000_000];
        for qos in [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce] {
            soon(client.publish("t", &*payload).qos(qos)).await.unwrap();
            assert!(next(&mut stream).await.unwrap().payload() == payload);
        }
        client.disconnect().await.unwrap();
    }
}

#[tokio::test]
async fn a_broker_is_refused_for_another_name_or_an_unknown_authority() {
    let authority = Authority::new();
    let other_name = authority.sign(&params(Some("127.0.0.1"), &["broker.example"]));
    let Some(broker) = mosquitto(&authority, &other_name, "") else { return };
    assert_says(connect(&broker, trusting(&authority)).await, "not valid for name \"127.0.0.1\"");
    assert_says(connect(&broker, trusting(&Authority::new())).await, "UnknownIssuer");
}

#[tokio::test]
async fn a_client_certificate_names_the_user_and_is_read_for_each_connection() {
    let authority = Authority::new();
    let settings = "require_certificate true\nuse_identity_as_username true";
    let Some(broker) = mosquitto(&authority, &authority.server, settings) else { return };
    assert!(matches!(connect(&broker, trusting(&authority)).await, Err(Error::Io(_))));

    let (own, renewed) = (authority.client("old"), authority.intermediate());
    let proxy = Proxy::to(broker.address).await;
    let options = trusting(&authority).client_certificate(&own.cert, &own.key);
    let client = Client::connect(format!("tls://{}", proxy.address), options).await.unwrap();
    let mut stream = client.subscribe("t").await.unwrap();
    broker.process.stderr.wait_for(&["u'old'"]);

    cut(&client, &proxy).await;
    let new = renewed.client("new");
    fs::copy(new.cert, own.cert).and_then(|_| fs::copy(new.key, own.key)).unwrap();
    proxy.set(Mode::Open);
    publish(&client, "t", "again").await;
    expect(&mut stream, &["again"]).await;
    broker.process.stderr.wait_for(&["u'new'"]);
}

/// The system's roots are replaced through the environment, so this test runs itself as a child.
#[tokio::test]
async fn the_systems_authorities_are_trusted_unless_a_file_is_given() {
    const ADDRESS: &str = "BROKERSMITH_TEST_TLS_ADDRESS";
    let authority = Authority::new();
    if let Ok(address) = env::var(ADDRESS) {
        assert_says(Client::connect(&address, trusting(&authority)).await, "invalid peer");
        return Client::connect(address, eager()).await.unwrap().disconnect().await.unwrap();
    }
    let Some(broker) = mosquitto(&authority, &authority.server, "") else { return };
    assert!(matches!(connect(&broker, eager()).await, Err(Error::Io(_))));
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg("tls::the_systems_authorities_are_trusted").env("SSL_CERT_FILE", &authority.ca);
    let outcome = Process::run(child.env(ADDRESS, format!("tls://{}", broker.address)));
    assert!(outcome.stdout.contains("ok. 1 passed"), "{outcome:?}");
}

#[tokio::test]
async fn a_wrong_address_or_file_is_named_before_anything_is_sent() {
    let (authority, listener) = (Authority::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (plain, own) = (listener.local_addr().unwrap(), authority.client("own"));
    assert_says(Client::connect(plain, trusting(&authority)).await, "need a `tls://` address");
    assert_says(Client::connect(format!("ws://{plain}"), eager()).await, "expected `HOST:PORT`");

    let section =
        |text| format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    let showing = |key: &str| trusting(&authority).client_certificate(&own.cert, key);
    for (options, words) in [
        (eager().ca_file(format!("{}.absent", authority.ca)), "cannot read"),
        (eager().ca_file(&own.key), "holds no certificate"),
        (eager().ca_file(authority.write(section("?"))), "PEM is damaged"),
        (eager().ca_file(authority.write(section("QQ=="))), "not X.509"),
        (showing(&own.cert), "holds no unencrypted private key"),
        (showing(&authority.server.key), "is not the key of"),
    ] {
        assert_says(Client::connect(format!("tls://{plain}"), options).await, words);
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
