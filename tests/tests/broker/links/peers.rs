//! A bus whose peers are listed. They listen on loopback, and so use no mDNS.

use brokersmith_tests::Broker;
use brokersmith_tests::Version::V5;

use super::{Realm, await_link};
use crate::relay::Relay;
use crate::support::{event, heard, publish};

fn peer(realm: &Realm, name: &str, knows: &[&Broker]) -> Broker {
    let list =
        Vec::from_iter(knows.iter().map(|it| format!("list={}", it.listener_of("peers", 0))));
    realm.start(("peer-bus", "peers"), name, &Vec::from_iter(list.iter().map(String::as_str)))
}

#[track_caller]
fn await_mesh(peers: &[(&str, &Broker)]) {
    for (own, peer) in peers {
        peers
            .iter()
            .filter(|(name, _)| name != own)
            .for_each(|(name, _)| await_link(peer, name, 0));
    }
}

#[test]
fn peers_learn_of_each_other_and_the_bus_outlives_the_one_that_they_knew() {
    let realm = Realm::new();
    let a = peer(&realm, "a", &[]);
    let (b, c) = (peer(&realm, "b", &[&a]), peer(&realm, "c", &[&a]));
    await_mesh(&[("a", &a), ("b", &b), ("c", &c)]);
    let mut readers = [&a, &b, &c].map(|it| it.subscriber(V5, "reader", "t/#", 1));
    for (publisher, n) in [&a, &b, &c].into_iter().zip(1..) {
        publish(publisher, [event("t", n), event("t/end", "")]);
        readers.iter_mut().for_each(|it| assert_eq!(it.take_until("t/end"), [event("t", n)]));
    }

    drop(a);
    let d = peer(&realm, "d", &[&c]);
    await_mesh(&[("b", &b), ("c", &c), ("d", &d)]);
    publish(&d, [event("t", 4)]);
    readers[1..].iter_mut().for_each(|it| assert_eq!(heard(it), ["t 4"]));
}

#[test]
fn peers_that_list_each_other_and_themselves_have_one_link() {
    let (realm, lines) = (Realm::new(), [Relay::new(), Relay::new()]);
    let list = lines.each_ref().map(|line| format!("list={}", line.address));
    let [a, b] =
        ["a", "b"].map(|name| realm.start(("peer-bus", "peers"), name, &[&list[0], &list[1]]));
    lines
        .iter()
        .zip([&a, &b])
        .for_each(|(line, it)| line.lead_to(Some(it.listener_of("peers", 0))));
    await_mesh(&[("a", &a), ("b", &b)]);
    let mut reader = b.subscriber(V5, "reader", "t", 2);
    publish(&a, (0..200).map(|n| event("t", n).qos(2)));
    assert_eq!(reader.take_texts(200), crate::support::numbers(0..200));
    reader.expect_silence();
}

#[test]
fn a_peer_without_a_name_that_leaves_takes_its_wants_along() {
    let realm = Realm::new();
    let stays = peer(&realm, "stays", &[]);
    let mut leaves = peer(&realm, "", &[&stays]);
    for it in [&stays, &leaves] {
        it.log().wait_for(&["linked to"]);
    }
    let _reader = leaves.subscriber(V5, "reader", "t", 1);
    let mut asker = stays.connect(V5, "asker");
    assert!(crate::demand::is_wanted(&mut asker, r#"{"topic":"t"}"#));
    leaves.process.terminate();
    assert_eq!(leaves.process.wait().status, Some(0));
    stays.log().wait_for(&["INFO", "lost the link"]);
    assert!(!crate::demand::is_wanted(&mut asker, r#"{"topic":"t"}"#));
}
