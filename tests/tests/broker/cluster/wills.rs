//! The wills of clients whose broker dies, or only seems to.

use std::thread;
use std::time::{Duration, Instant};

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Broker, Connect, RawClient, code};

use super::moving::two;
use crate::support::{PASSWORD, event, password_file};

const SOON: &str = "--jetstream.dead-after=1s";
/// Time enough for a test's clients to come back, or for a broker to start.
const LATER: &str = "--jetstream.dead-after=4s";

/// A client whose will is its id.
fn mortal(id: &str) -> Connect {
    Connect::new(V5, id).will(event("status", id))
}

fn watch(broker: &Broker) -> RawClient {
    broker.subscriber(V5, &format!("watcher-{}", broker.address.port()), "status", 1)
}

/// Expects these wills in any order, and then no other for a while.
#[track_caller]
fn expect_wills(watcher: &mut RawClient, broker: &Broker, expected: &[&str]) {
    let mut wills = watcher.take_texts(expected.len());
    wills.sort();
    assert_eq!(wills, expected);
    broker.let_time_pass(2);
    watcher.expect_silence();
}

/// How many journals there are, without the count of starts.
fn journals(nats: &Server) -> u64 {
    nats.connect().stream("BROKERSMITH_JOURNALS")["state"]["num_subjects"].as_u64().unwrap() - 1
}

#[test]
fn the_wills_of_a_dead_broker_are_published_once_and_after_their_delay() {
    let Some((nats, [doomed, heir])) = two(&[SOON]) else { return };
    let _rival = nats.front("cluster", &[SOON]);
    let logins = [
        mortal("brief"),
        mortal("delay ends with session").will_delay(3600),
        mortal("lasting").lasting(),
        Connect::new(V311, "old").will(event("status", "old")),
        mortal("patient").lasting().will_delay(3),
    ];
    let _clients = logins.map(|login| doomed.connect_with(&login));
    doomed.connect_with(&mortal("polite")).disconnect();
    // Its answer follows the removal of that will.
    doomed.connect(V5, "last");
    let (mut watcher, died) = (watch(&heir), Instant::now());
    drop(doomed);
    let mut wills = watcher.take_texts(4);
    wills.sort();
    assert_eq!(wills, ["brief", "delay ends with session", "lasting", "old"]);
    assert_eq!(watcher.take().text(), "patient");
    assert!(died.elapsed() >= Duration::from_secs(3));
    expect_wills(&mut watcher, &heir, &[]);
    // Those of the persistent sessions, and of the clock in `expect_wills`.
    assert_eq!(journals(&nats), 3);
}

#[test]
fn a_client_that_comes_back_in_time_has_its_will_withdrawn() {
    let Some((_nats, [doomed, heir])) = two(&[LATER]) else { return };
    let logins = [mortal("away"), mortal("brief"), mortal("lasting").lasting()];
    let _clients = logins.each_ref().map(|login| doomed.connect_with(login));
    let _starts_anew = doomed.connect_with(&mortal("anew").lasting());
    let _wants_more = doomed.connect_with(&mortal("more"));
    let mut watcher = watch(&heir);
    drop(doomed);
    let brief = heir.connect_with(&logins[1]);
    assert!(heir.connect_with(&Connect::new(V5, "lasting").lasting()).resumed());
    assert!(!heir.connect_with(&Connect::new(V5, "more").lasting()).resumed());
    heir.connect(V5, "anew").disconnect();
    expect_wills(&mut watcher, &heir, &["away"]);
    brief.hang_up();
    assert_eq!(watcher.take().text(), "brief");
}

#[test]
fn a_takeover_from_a_live_broker_publishes_the_will_once() {
    let Some((nats, [a, b])) = two(&[]) else { return };
    let mut watcher = watch(&b);
    for (id, login) in [("brief", mortal("brief")), ("lasting", mortal("lasting").lasting())] {
        let mut first = a.connect_with(&login);
        b.connect(V5, id).disconnect();
        first.expect_closed(code::SESSION_TAKEN_OVER);
    }
    expect_wills(&mut watcher, &b, &["brief", "lasting"]);
    // That of the clock in `expect_wills`.
    assert_eq!(journals(&nats), 1);
}

#[test]
fn another_user_with_the_client_id_does_not_suppress_a_will() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("users");
    std::fs::write(&path, password_file(&["ann", "bob"])).unwrap();
    let users = format!("--auth.password-file={}", path.display());
    let Some((_nats, [doomed, heir])) = two(&[LATER, &users, "--allow-anonymous"]) else {
        return;
    };
    let logins = [mortal("ann's").login("ann", PASSWORD), mortal("nobody's").lasting()];
    let _clients = logins.map(|login| doomed.connect_with(&login));
    let mut watcher = watch(&heir);
    drop(doomed);
    let bob = |id| Connect::new(V5, id).lasting().login("bob", PASSWORD);
    assert_eq!(heir.open(V5).connect(&bob("ann's")).code, code::NOT_AUTHORIZED);
    let _admitted = heir.connect_with(&bob("nobody's"));
    expect_wills(&mut watcher, &heir, &["ann's", "nobody's"]);
}

#[test]
fn a_broker_that_is_restarted_at_once_leaves_its_clients_time_to_come_back_to_any() {
    let Some(nats) = Server::start(&[]) else { return };
    let doomed = nats.front("cluster", &[LATER]);
    let _clients = ["away", "here", "there"].map(|id| doomed.connect_with(&mortal(id)));
    drop(doomed);
    let restarted = nats.front("cluster", &[LATER]);
    let mut watcher = watch(&restarted);
    restarted.let_time_pass(1);
    let other = nats.front("cluster", &[LATER]);
    let _back = [restarted.connect(V5, "here"), other.connect(V5, "there")];
    expect_wills(&mut watcher, &restarted, &["away"]);
}

#[test]
fn a_broker_that_was_taken_for_dead_disconnects_its_clients_and_repeats_no_will() {
    let Some((_nats, [frozen, heir])) = two(&[SOON]) else { return };
    let logins = [mortal("brief"), mortal("lasting").lasting()];
    let clients = logins.map(|login| frozen.connect_with(&login));
    let (leaves, mut watcher) = (frozen.connect_with(&mortal("leaves")), watch(&heir));
    let mut bystander = frozen.connect(V5, "bystander");
    frozen.process.while_paused(|| {
        // The broker finds this as soon as it runs again, before it can know more.
        drop(leaves);
        expect_wills(&mut watcher, &heir, &["brief", "lasting", "leaves"]);
    });
    for mut client in clients {
        client.expect_closed(code::SESSION_TAKEN_OVER);
    }
    frozen.log().wait_for(&["has taken this one for dead"]);
    bystander.expect_silence();
    frozen.connect_with(&mortal("later")).hang_up();
    expect_wills(&mut watcher, &heir, &["later"]);
}

#[test]
fn an_outage_of_nats_makes_nobody_dead_and_loses_no_will() {
    let Some((nats, brokers)) = two(&["--jetstream.dead-after=2s"]) else { return };
    let mut stays = brokers[0].connect_with(&mortal("stays"));
    let (leaves, mut watcher) = (brokers[0].connect_with(&mortal("leaves")), watch(&brokers[1]));
    nats.while_paused(|| {
        // Without NATS no client can connect to ask a broker's clock.
        thread::sleep(Duration::from_secs(3));
        drop(leaves);
        thread::sleep(Duration::from_secs(1));
    });
    expect_wills(&mut watcher, &brokers[1], &["leaves"]);
    stays.expect_silence();
    let lines = brokers.iter().flat_map(|broker| broker.log().lines());
    assert_eq!(lines.filter(|line| line.contains("dead")).collect::<String>(), "");
}
