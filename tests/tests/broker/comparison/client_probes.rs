//! Who may connect to each listener, and whose events reach whom.

use std::net::{Shutdown, SocketAddr, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::{io, thread};

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::certificates::{Authority, Credentials};
use brokersmith_tests::{ConnAck, Connect, Message, Packet, RawClient, Subscribe, Version, tunnel};

use super::Answers;
use super::site::{Kind, Listener, Running, Site};
use crate::support::PASSWORD;

/// Every client tries to write and to read each, and `dev/ID/x` of its own id.
const TOPICS: [&str; 7] =
    ["public/news", "plant/a", "plant/safe", "dev/alice/x", "dev/bob/x", "tenant/plant/a", "other"];

/// Each visitor's name, and its user and password.
const LOGINS: [(&str, Option<(&str, &str)>); 5] = [
    ("anonymous", None),
    ("alice", Some(("alice", PASSWORD))),
    ("bob", Some(("bob", PASSWORD))),
    ("guesser", Some(("root", "guess"))),
    ("stranger", Some(("nobody", PASSWORD))),
];

/// The answers of both brokers. Clients are named `LISTENER LOGIN`, with `+CERTIFICATE` if they
/// show one: that of `alice`, one that is `forged`, or one of `more`.
#[track_caller]
pub fn compare(site: &Site, ours: Kind, conf: &str, more: &[(&str, Credentials)]) -> Answers {
    let forger = Authority::new();
    let mut certificates =
        vec![("+alice", site.alice.clone()), ("+forged", forger.client("alice"))];
    certificates.extend_from_slice(more);
    let [theirs, ours] =
        [Kind::Mosquitto, ours].map(|kind| probe(site, &site.start(kind, conf), &certificates));
    theirs.and_so_does(&ours)
}

fn probe(site: &Site, broker: &Running, certificates: &[(&str, Credentials)]) -> Answers {
    let (mut answers, mut clients) = (Answers::default(), Vec::new());
    for (number, listener) in (1..).zip(&broker.listeners) {
        let shown = certificates.iter().filter(|_| listener.is_tls).map(|it| (it.0, Some(&it.1)));
        for (suffix, certificate) in [("", None)].into_iter().chain(shown) {
            let address = entrance(site, listener, certificate);
            for (visitor, login) in LOGINS {
                let name = format!("{number} {visitor}{suffix}");
                let connect = |version, id: &str| {
                    // Mosquitto 2.0.11 holds only MQTT 5 clients to `max_keepalive`.
                    let mut connect = Connect::new(version, id).keep_alive(version.pick(120, 900));
                    if let Some((user, password)) = login {
                        connect = connect.login(user, password);
                    }
                    admitted(address, version, &connect)
                };
                let id = format!("id-{number}-{visitor}{suffix}").replace('+', "-");
                for (how, version, id) in [
                    ("in MQTT 5", V5, &*id),
                    ("without an id", V311, ""),
                    ("with another id", V311, "another"),
                ] {
                    if let Some((client, connack)) = connect(version, id) {
                        answers.add(format!("{name} connects {how}"));
                        client.disconnect();
                        if let Some(seconds) =
                            connack.properties.and_then(|it| it.server_keep_alive)
                        {
                            answers.add(format!("{name} is held to a keep-alive of {seconds}"));
                        }
                    }
                }
                if let Some((client, _)) = connect(V311, &id) {
                    answers.add(format!("{name} connects"));
                    clients.push((name, id, listener.is_mounted, client));
                }
            }
        }
    }

    for (name, id, _, client) in &mut clients {
        let granted = client.try_subscribe(Subscribe::to("public/unused", 2)).codes[0];
        answers.0.extend((granted == 1).then(|| format!("{name} is held to QoS 1")));
        // A subscription may be granted and get nothing, so only what comes counts.
        let own = format!("dev/{id}/x");
        client.try_subscribe(
            TOPICS
                .into_iter()
                .chain([&*own])
                .fold(Subscribe::to("#", 0), |it, topic| it.and(topic, 0)),
        );
    }
    for (name, id, _, client) in &mut clients {
        let own = format!("dev/{id}/x");
        let topics = TOPICS.into_iter().chain([&*own]);
        client.send_all(topics.map(|topic| Packet::Publish(Message::new(topic, name.as_str()))));
        client.ping();
    }
    for (reader, _, is_mounted, client) in &mut clients {
        for event in waiting(client) {
            // Mosquitto 2.0.11 fails to take the mount point off what it delivers.
            let topic =
                if *is_mounted { event.topic.trim_start_matches("tenant/") } else { &event.topic };
            answers.add(format!("{} -> {reader}: {topic}", event.text()));
        }
    }
    answers
}

/// A plain port that leads to a listener.
fn entrance(site: &Site, listener: &Listener, certificate: Option<&Credentials>) -> SocketAddr {
    let mut address = listener.socket.clone().map_or(listener.address, port_to_socket);
    if listener.is_tls {
        address = tunnel::tls_with(address, site.authority.client_config(certificate));
    }
    if listener.is_websocket { tunnel::websocket(address) } else { address }
}

/// A port whose connections are carried to a Unix socket.
fn port_to_socket(path: PathBuf) -> SocketAddr {
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = port.local_addr().unwrap();
    thread::spawn(move || {
        for near in port.incoming().flatten() {
            let far = UnixStream::connect(&path).unwrap();
            let (mut from, mut to) = (near.try_clone().unwrap(), far.try_clone().unwrap());
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
            thread::spawn(move || {
                (io::copy(&mut &far, &mut &near), near.shutdown(Shutdown::Write))
            });
        }
    });
    address
}

fn admitted(
    address: SocketAddr,
    version: Version,
    connect: &Connect,
) -> Option<(RawClient, ConnAck)> {
    let mut client = RawClient::open(address, version);
    client.send_bytes(&connect.encode());
    match client.try_receive()? {
        Packet::ConnAck(connack) if connack.code == 0 => Some((client, *connack)),
        _ => None,
    }
}

/// The events at QoS 0 that the broker has for a client.
fn waiting(client: &mut RawClient) -> Vec<Message> {
    // The first answer may overtake what the broker sends in the same turn of its loop.
    client.ping();
    client.send(Packet::PingReq);
    let next = || match client.receive() {
        Packet::Publish(event) => Some(event),
        _ => None,
    };
    std::iter::from_fn(next).collect()
}
