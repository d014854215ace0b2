//! The tuple space in a real broker. `runtime/tests/space/` has its behaviour in detail.

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, RawClient};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{ask, event, parse};

#[test]
fn what_was_answered_survives_sigkill_and_open_transactions_do_not() {
    let folder = TempDir::new().unwrap();
    let start = || start_in(&folder);
    let job = |n: u8| json!({"topic": "jobs", "data": {"n": n}, "lease": "1h"});

    let broker = start();
    let mut watcher = broker.subscriber(V5, "watcher", "$sub/where=n = 2/jobs", 1);
    let mut client = broker.connect(V5, "client");
    for n in 1..=4 {
        assert_eq!(ask(&mut client, "space.write", &job(n)), json!({}));
    }
    assert_eq!(watcher.take().text(), r#"{"n":2}"#);
    let taken = ask(&mut client, "space.take", &json!({"topic": "jobs", "where": "n > 3"}));
    assert_eq!(taken["event"]["data"]["n"], 4);
    for (n, commits) in [(5, true), (6, false)] {
        let transaction = ask(&mut client, "space.begin", &json!({}));
        for (command, mut request) in
            [("space.take", json!({"topic": "jobs"})), ("space.write", job(n))]
        {
            request["transaction"] = transaction["transaction"].clone();
            assert!(ask(&mut client, command, &request)["error"].is_null());
        }
        if commits {
            assert_eq!(ask(&mut client, "space.commit", &transaction), json!({}));
        }
    }
    drop(broker); // With SIGKILL.

    let broker = start();
    let page = ask(&mut broker.connect(V5, "client"), "space.contents", &json!({"topic": "#"}));
    let left: Vec<_> =
        page["events"].as_array().unwrap().iter().map(|it| &it["data"]["n"]).collect();
    assert_eq!(left, [2, 3, 5]);
}

/// A broker whose space has the jobs 1, 2 and 3.
fn with_jobs(folder: &TempDir) -> Broker {
    let broker = start_in(folder);
    let mut client = broker.connect(V5, "writer");
    (1..=3).for_each(|n| _ = ask(&mut client, "space.write", &json!({"topic": "jobs", "data": n})));
    broker
}

fn start_in(folder: &TempDir) -> Broker {
    Broker::start("tuple-space", &[&format!("--disk.path={}", folder.path().display())])
}

fn ask_to_take(client: &mut RawClient) {
    client.publish(event("$cmd/space.take", json!({"topic": "jobs"})));
}

fn job_in(reply: &Message) -> Value {
    parse(&reply.text())["event"]["data"].take()
}

#[test]
fn a_tuple_taken_at_qos_1_is_put_back_unless_its_reply_is_acknowledged() {
    let folder = TempDir::new().unwrap();
    let broker = with_jobs(&folder);
    let mut worker = broker.subscriber(V5, "worker", "$reply/#", 1);
    (0..2).for_each(|_| ask_to_take(&mut worker));
    let replies = [worker.message(), worker.message()];
    assert_eq!(replies.each_ref().map(|it| (it.qos, job_in(it))), [(1, json!(1)), (1, json!(2))]);
    worker.acknowledge(&replies[1]);
    worker.hang_up();

    let mut worker = broker.subscriber(V5, "worker", "$reply/#", 1);
    ask_to_take(&mut worker);
    assert_eq!(job_in(&worker.message()), 1);
    // Its sync covers the acknowledged take.
    ask(&mut broker.connect(V5, "writer"), "space.write", &json!({"topic": "jobs", "data": 4}));
    drop(broker);
    let broker = start_in(&folder);
    let mut worker = broker.subscriber(V5, "worker", "$reply/#", 1);
    (0..3).for_each(|_| ask_to_take(&mut worker));
    assert_eq!([(); 3].map(|()| job_in(&worker.take())), [1, 3, 4]);
}

#[test]
fn replies_at_qos_1_keep_to_the_clients_window() {
    let folder = TempDir::new().unwrap();
    let broker = with_jobs(&folder);
    let mut worker =
        broker.connect_with(&Connect::new(V5, "narrow").with(|it| it.receive_maximum = Some(1)));
    worker.subscribe("$reply/#", 1);
    (0..3).for_each(|_| ask_to_take(&mut worker));
    for job in 1..=3 {
        let reply = worker.message();
        assert_eq!(job_in(&reply), job);
        worker.expect_silence();
        worker.acknowledge(&reply);
    }
}

#[test]
fn a_take_at_qos_0_that_is_repeated_with_its_id_gives_the_same_tuple() {
    let folder = TempDir::new().unwrap();
    let take = |broker: &Broker, client: &str, id: &str| {
        let request = json!({"topic": "jobs", "id": id});
        ask(&mut broker.connect(V5, client), "space.take", &request)["event"]["data"].take()
    };
    let broker = with_jobs(&folder);
    assert_eq!([take(&broker, "worker", "a"), take(&broker, "worker", "a")], [1, 1]);
    drop(broker);
    let broker = start_in(&folder);
    assert_eq!(take(&broker, "worker", "a"), 1);
    assert_eq!([take(&broker, "worker", "b"), take(&broker, "another", "a")], [2, 3]);
}
