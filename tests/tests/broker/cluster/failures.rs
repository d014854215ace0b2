//! A three-node cluster under load, of which a server and a broker are killed.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use brokersmith_tests::Version::V5;
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Ack, Broker, Connect, Packet, RawClient};
use serde_json::{Value, json};

use crate::support::event;

/// Publishes numbers with many under way, and gives those that were acknowledged.
fn flood(
    mut client: RawClient,
    topic: &str,
    progress: &AtomicUsize,
    ends: &AtomicBool,
) -> Vec<String> {
    let mut acknowledged = Vec::new();
    for round in (0..).take_while(|_| !ends.load(SeqCst)) {
        let name = |id: u16| format!("{topic}.{round}.{id}");
        for id in 1..=20 {
            client.try_send(Packet::Publish(event(topic, name(id)).id(id)));
        }
        for _ in 0..20 {
            let Some(Packet::PubAck(ack)) = client.try_receive() else { return acknowledged };
            acknowledged.extend((ack.code() < 0x80).then(|| name(ack.id)));
        }
        progress.fetch_add(1, SeqCst);
    }
    acknowledged
}

/// Stops the publishers, also if the test fails.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Takes events until `is_enough`, or the connection ends.
fn drain(
    client: &mut RawClient,
    got: &mut BTreeSet<String>,
    is_enough: impl Fn(&BTreeSet<String>) -> bool,
) {
    while !is_enough(got) {
        let Some(Packet::Publish(message)) = client.try_receive() else { return };
        client.try_send(Packet::PubAck(Ack::ok(message.id)));
        got.insert(message.text());
    }
}

/// What tells an event that is late from one that is lost.
fn state_of_log(server: &Server) -> Value {
    let mut native = server.connect();
    let consumers = native.request("$JS.API.CONSUMER.LIST.BROKERSMITH_LOG", &json!({}));
    json!([native.stream("BROKERSMITH_LOG")["state"], consumers["consumers"]])
}

#[test]
fn no_acknowledged_event_is_lost_with_a_server_and_a_broker() {
    let Some(mut servers) = Server::cluster() else { return };
    // The survivor trims the log all the while.
    let flags: [&[&str]; 2] = [&[], &["--jetstream.sweep=200ms"]];
    let [doomed, survivor]: [Broker; 2] = [0, 1].map(|it| servers[it].front("cluster", flags[it]));
    let ids = ["moves", "stays", "away", "member"];
    let logins = ids.map(|id| Connect::new(V5, id).lasting());
    let homes = [&doomed, &survivor, &doomed, &doomed];
    let mut readers =
        Vec::from_iter(logins.iter().zip(homes).map(|(login, home)| home.connect_with(login)));
    readers
        .iter_mut()
        .zip(["t/+", "t/#", "t/+", "$share/g/t/+"])
        .for_each(|(it, filter)| it.subscribe(filter, 1));
    readers.remove(2).disconnect();
    let leader =
        servers[0].connect().stream("BROKERSMITH_LOG")["cluster"]["leader"].as_str().unwrap()[1..]
            .parse()
            .unwrap();

    let (progress, ends, mut got) =
        (AtomicUsize::new(0), AtomicBool::new(false), [(); 3].map(|()| BTreeSet::new()));
    let sources = [(doomed.connect(V5, "a"), "t/a"), (survivor.connect(V5, "b"), "t/b")];
    let acknowledged: BTreeSet<_> = thread::scope(|scope| {
        let (progress, ends) = (&progress, &ends);
        let ending = Ending(ends);
        let floods = sources
            .map(|(client, topic)| scope.spawn(move || flood(client, topic, progress, ends)));
        let go_on = |readers: &mut [RawClient], got: &mut [BTreeSet<String>]| {
            let goal = progress.load(SeqCst) + 20;
            while progress.load(SeqCst) < goal {
                for (reader, got) in readers.iter_mut().zip(&mut *got) {
                    let more = got.len() + 20;
                    drain(reader, got, |got| got.len() >= more);
                }
            }
        };
        go_on(&mut readers, &mut got);
        drop(servers.remove(leader));
        go_on(&mut readers, &mut got);
        drop(doomed);
        go_on(&mut readers[1..2], &mut got[1..2]);
        drop(ending);
        floods.into_iter().flat_map(|it| it.join().unwrap()).collect()
    });

    assert!(acknowledged.len() >= 1000);
    let ([moves, stays, member], [login_moves, _, away, login_member]) = (got, &logins);
    let returns = |login| survivor.connect_with(login);
    let all = [
        (returns(login_moves), moves),
        (readers.remove(1), stays),
        (returns(away), BTreeSet::new()),
        (returns(login_member), member),
    ];
    for ((mut reader, mut got), id) in all.into_iter().zip(ids) {
        let is_whole =
            |got: &BTreeSet<_>| got.len() >= acknowledged.len() && got.is_superset(&acknowledged);
        // If it waits in vain, what is missing says more than its own complaint.
        _ = catch_unwind(AssertUnwindSafe(|| drain(&mut reader, &mut got, is_whole)));
        let missing = Vec::from_iter(acknowledged.difference(&got));
        assert!(missing.is_empty(), "{id:?} lacks {missing:?}, with {}", state_of_log(&servers[0]));
    }
}
