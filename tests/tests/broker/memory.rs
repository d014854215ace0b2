//! `limits.memory` bounds the resident size, and well-behaved clients do not notice.

use std::io::Write;
use std::net::TcpStream;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, Packet, RawClient, Subscribe, code};

const MIB: usize = 1 << 20;

/// A broker with 64 MiB, and a client that has done nothing wrong.
struct Scene {
    broker: Broker,
    bystander: RawClient,
}

impl Scene {
    fn new() -> Self {
        let broker = Broker::start("mqtt", &["--limits.memory=64MiB"]);
        Self { bystander: broker.subscriber(V5, "bystander", "calm", 1), broker }
    }

    fn stuck_subscribers(&self, topic: impl Fn(usize) -> String, qos: u8) -> Vec<RawClient> {
        (0..40).map(|n| self.broker.subscriber(V5, &format!("stuck-{n}"), &topic(n), qos)).collect()
    }

    #[track_caller]
    fn assert_unharmed(&mut self) {
        let mut newcomer = self.broker.connect_with(&Connect::new(V5, "newcomer").lasting());
        newcomer.subscribe("calm", 1);
        newcomer.publish(Message::new("calm", "still here").qos(1));
        assert_eq!(self.bystander.take().text(), "still here");
        let peak = self.broker.process.peak_memory();
        assert!(peak < 80 * MIB, "{} MiB", peak / MIB);
    }
}

#[test]
fn deep_filters_are_refused_at_what_they_cost() {
    let mut scene = Scene::new();
    for client in 0..5 {
        let mut greedy =
            scene.broker.connect_with(&Connect::new(V5, &format!("g{client}")).lasting());
        let filter = |number| format!("{client}-{number}{}", "/+".repeat(255));
        let all = (1..10_000).fold(Subscribe::to(&filter(0), 0), |all, it| all.and(&filter(it), 0));
        let answer = greedy.try_subscribe(all);
        let refused = answer.codes.iter().filter(|it| **it == code::QUOTA_EXCEEDED).count();
        assert!(refused > 7000, "only {refused} were refused");
    }
    scene.broker.log().wait_for(&["WARN", "limits.memory"]);
    scene.assert_unharmed();
}

#[test]
fn stuck_subscribers_of_one_topic_share_what_waits() {
    for (qos, size) in [(0, 1000), (0, 4 * MIB), (1, 4 * MIB)] {
        let mut scene = Scene::new();
        let mut stuck = scene.stuck_subscribers(|_| "t".to_owned(), qos);
        let message = Message::new("t", vec![b'x'; size]).qos(qos).id(qos.into());
        let mut publisher = scene.broker.connect(V5, "publisher");
        let count = 8 * MIB / size;
        publisher.send_all((0..count).map(|_| Packet::Publish(message.clone())));
        publisher.ping();
        scene.assert_unharmed();
        for subscriber in [0, 39] {
            assert!((0..count).all(|_| stuck[subscriber].take().payload == message.payload));
        }
    }
}

#[test]
fn stuck_subscribers_that_hold_most_are_disconnected() {
    let mut scene = Scene::new();
    let _stuck = scene.stuck_subscribers(|number| format!("t/{number}"), 1);
    let mut publisher = scene.broker.connect(V5, "publisher");
    for number in 0..6000 {
        publisher.publish(Message::new(format!("t/{}", number % 40), vec![b'x'; 64 << 10]).qos(1));
    }
    scene.broker.log().wait_for(&["WARN", "stuck-", "limits.memory"]);
    scene.assert_unharmed();
}

#[test]
fn unfinished_connects_are_bounded_and_their_memory_goes_back() {
    let mut scene = Scene::new();
    let at_rest = scene.broker.process.memory();
    // 600,000 bytes of a CONNECT that has 606,208.
    let start = [&[0x10, 0x80, 0x80, 0x25][..], &[0; 600_000]].concat();
    let sockets = Vec::from_iter((0..300).map(|_| {
        let mut socket = TcpStream::connect(scene.broker.address).unwrap();
        // The broker may close it at any point.
        _ = socket.write_all(&start);
        socket
    }));
    scene.broker.log().wait_for(&["WARN", "limits.memory"]);
    scene.assert_unharmed();

    drop(sockets);
    let is_back = (0..20).any(|_| {
        scene.broker.let_time_pass(1);
        scene.broker.process.memory() < at_rest + 8 * MIB
    });
    assert!(is_back, "{} bytes", scene.broker.process.memory());
}

#[test]
fn topic_aliases_go_with_the_connection_that_is_closed_for_them() {
    let mut scene = Scene::new();
    let greedy = (0..40).map(|client| {
        let mut greedy = scene.broker.connect(V5, &format!("g{client}"));
        for alias in 1..=64 {
            let message =
                Message::new("t".repeat(65_000), "").with(|it| it.topic_alias = Some(alias));
            _ = greedy.try_send(Packet::Publish(message));
        }
        greedy
    });
    let _still_open = Vec::from_iter(greedy);
    scene.broker.log().wait_for(&["WARN", "limits.memory"]);
    scene.assert_unharmed();
}

#[test]
fn subscribers_share_a_large_retained_message() {
    let mut scene = Scene::new();
    let firmware = Message::new("t", vec![b'x'; 8 * MIB]).retained();
    scene.bystander.publish(firmware.clone().qos(1));
    let subscribers = scene.stuck_subscribers(|_| "t".to_owned(), 0);
    scene.assert_unharmed();
    subscribers.into_iter().for_each(|mut it| assert!(it.take().payload == firmware.payload));
}

#[test]
fn persistent_subscribers_share_what_they_read_from_the_disk() {
    let folder = tempfile::TempDir::new().unwrap();
    let store = format!("--disk.path={}/data", folder.path().display());
    let broker = Broker::start("durable", &["--limits.memory=64MiB", &store]);
    let subscribers = Vec::from_iter((0..100).map(|number| {
        let mut client = broker.connect_with(&Connect::new(V5, &format!("s{number}")).lasting());
        client.subscribe("t", 1);
        client
    }));
    let message = Message::new("t", vec![b'x'; 100_000]).qos(1);
    let mut publisher = broker.connect(V5, "publisher");
    (0..20).for_each(|_| publisher.publish(message.clone()));
    for mut subscriber in subscribers {
        assert!((0..20).all(|_| subscriber.take().payload == message.payload));
    }
    assert!(broker.process.peak_memory() < 48 * MIB, "{}", broker.process.peak_memory());
}

#[test]
fn a_limit_in_which_no_broker_fits_is_refused() {
    let mut command = brokersmith_tests::products::command("mqtt");
    let outcome =
        brokersmith_tests::Process::run(command.args(["--check", "--limits.memory=1MiB"]));
    assert_eq!(outcome.status, Some(1));
    assert!(
        outcome.stderr.contains("`limits.memory` must be at least 16MiB"),
        "{}",
        outcome.stderr
    );
}
