//! All clients of a broker come to another at once.

use std::iter::repeat_with;

use brokersmith_tests::Version::V5;
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Broker, Connect, Packet, RawClient};

use crate::support::event;

/// Enough that most must wait for their takeover.
const SESSIONS: usize = 300;

fn login(number: usize) -> Connect {
    Connect::new(V5, &format!("device {number}")).lasting()
}

fn publish_to_each(broker: &Broker, text: &str) {
    let mut source = broker.connect(V5, "source");
    let events = (0..SESSIONS).map(|number| event(&format!("t/{number}"), text));
    source.send_all(events.zip(1..).map(|(event, id)| Packet::Publish(event.id(id))));
    for _ in 0..SESSIONS {
        assert!(matches!(source.receive(), Packet::PubAck(ack) if ack.code() < 0x80));
    }
}

/// Every CONNECT is sent before any answer is read, and none is sent twice.
fn connect_all(broker: &Broker) -> Vec<RawClient> {
    let mut clients = Vec::from_iter((0..SESSIONS).map(|_| broker.open(V5)));
    for (number, client) in clients.iter_mut().enumerate() {
        client.send_bytes(&login(number).encode());
    }
    clients
}

fn assert_resumes(client: &mut RawClient) {
    let connack = client.receive();
    assert!(matches!(&connack, Packet::ConnAck(it) if it.session_present), "{connack:?}");
}

/// Sessions with a subscription each, and an event that they have not acknowledged.
fn settle_on(broker: &Broker) -> Vec<RawClient> {
    let subscribe = |number| {
        let mut client = broker.connect_with(&login(number));
        client.subscribe(&format!("t/{number}"), 1);
        client
    };
    let mut clients = Vec::from_iter((0..SESSIONS).map(subscribe));
    publish_to_each(broker, "under way");
    clients.iter_mut().for_each(|client| assert_eq!(client.message().text(), "under way"));
    clients
}

fn assert_all_come_back(broker: &Broker) {
    publish_to_each(broker, "queued");
    let mut clients = connect_all(broker);
    publish_to_each(broker, "meanwhile");
    for client in &mut clients {
        assert_resumes(client);
        assert_eq!(client.take_texts(3), ["under way", "queued", "meanwhile"]);
    }
}

#[test]
fn a_killed_brokers_sessions_all_come_back_and_cost_the_server_no_purge() {
    let Some(nats) = Server::start(&[]) else { return };
    let [doomed, survivor] = [(); 2].map(|()| nats.front("cluster", &[]));
    let _clients = settle_on(&doomed);
    drop(doomed);
    let mut spy = nats.connect();
    spy.subscribe("$JS.API.STREAM.PURGE.BROKERSMITH_JOURNALS");
    assert_all_come_back(&survivor);
    spy.publish("$JS.API.STREAM.PURGE.BROKERSMITH_JOURNALS", "no request");
    let purges = repeat_with(|| spy.take().text).take_while(|it| it != "no request");
    // Each trimming of the log begins with one that removes nothing.
    assert_eq!(purges.filter(|it| !it.contains("journal.none")).count(), 0);
}

#[test]
fn a_broker_that_does_not_answer_is_passed_over_and_fenced() {
    let Some(nats) = Server::start(&[]) else { return };
    let [frozen, survivor] = [(); 2].map(|()| nats.front("cluster", &[]));
    let clients = settle_on(&frozen);
    frozen.process.while_paused(|| assert_all_come_back(&survivor));
    // It learns that it has lost them, and they stay whole.
    clients.into_iter().for_each(|client| _ = client.bytes_to_end());
    publish_to_each(&frozen, "afterwards");
    for mut client in connect_all(&frozen) {
        assert_resumes(&mut client);
        while client.take().text() != "afterwards" {}
    }
}

#[test]
fn a_broker_that_starts_reads_many_journals_at_once_and_trims_nothing_that_they_need() {
    let Some(nats) = Server::start(&[]) else { return };
    let doomed = nats.front("cluster", &[]);
    let _clients = settle_on(&doomed);
    drop(doomed);
    let heir = nats.front("cluster", &["--log.level=debug", "--jetstream.sweep=200ms"]);
    heir.log().wait_for(&[&format!("has read {SESSIONS} journals at once")]);
    assert_all_come_back(&heir);
}
