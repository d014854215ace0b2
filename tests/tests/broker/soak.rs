//! Ten minutes of clients that come and go, subscribers that do not read, and bad packets, beside a
//! numbered stream at QoS 1. Sleeps here only pace the load.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, Packet, RawClient, code};
use tempfile::TempDir;

use crate::support::event;

const MINUTES: u32 = 10;
const MINUTE: Duration = Duration::from_secs(60);
const MIB: usize = 1 << 20;

/// Whether there are subscribers that do not read.
#[derive(Clone, Copy, PartialEq)]
enum Floods {
    With,
    Without,
}

impl Floods {
    /// How far memory may rise. Under floods a small leak would not show.
    fn allowance(self, early: usize) -> usize {
        match self {
            Self::With => early / 20,
            Self::Without => MIB,
        }
    }
}

#[test]
#[ignore = "it takes ten minutes; run it with --ignored"]
fn mqtt_keeps_its_memory_flat_and_loses_nothing() {
    soak(&Broker::start("mqtt", &[]), "", Floods::With);
}

#[test]
#[ignore = "it takes ten minutes; run it with --ignored"]
fn full_keeps_its_memory_flat_and_loses_nothing() {
    soak_full(Floods::With);
}

#[test]
#[ignore = "it takes ten minutes; run it with --ignored"]
fn full_has_no_small_leak() {
    soak_full(Floods::Without);
}

fn soak_full(floods: Floods) {
    let folder = TempDir::new().unwrap();
    let store = format!("--disk.path={}/data", folder.path().display());
    let keys = "$sub/where=window(n > NUMBER, size: 1h, by: n)&notify=batch(size: 9)/";
    soak(&Broker::start("full", &[&store]), keys, floods);
}

/// `keys` go in front of a filter of each passing client, with a number of its own.
fn soak(broker: &Broker, keys: &str, floods: Floods) {
    let (address, end) = (broker.address, Instant::now() + MINUTE * MINUTES);
    let rounds = move || (0usize..).take_while(move |_| Instant::now() < end);
    let flooding = rounds().take_while(move |_| floods == Floods::With);
    connect(address, &Connect::new(V5, "reader").lasting()).subscribe("numbers", 1);

    let (readings, [sent, heard, passing, slow, bad]) = thread::scope(|scope| {
        let actors = [
            scope.spawn(move || publish_numbers(address, rounds())),
            scope.spawn(move || read_numbers(address)),
            scope.spawn(move || rounds().inspect(|number| pass_by(address, *number, keys)).count()),
            scope.spawn(move || flooding.inspect(|number| fall_behind(address, *number)).count()),
            scope.spawn(move || rounds().inspect(|number| talk_nonsense(address, *number)).count()),
        ];
        let seconds = (0..MINUTES * 60).inspect(|_| sleep(MINUTE / 60));
        let readings = Vec::from_iter(seconds.map(|_| broker.process.memory()));
        (readings, actors.map(|actor| actor.join().unwrap()))
    });
    println!(
        "{sent} acknowledged, {heard} heard; {passing} passing, {slow} slow and {bad} bad clients"
    );
    let minutes = Vec::from_iter(readings.chunks(60).map(|it| spread(it).map(|it| it / MIB)));
    println!("the lowest, median and highest resident MiB of each minute: {minutes:?}");
    assert_eq!(heard, sent);
    // The first minute fills caches and the allocator. A peak is only the luck of one flood.
    let [early, late] = [&readings[60..240], &readings[420..]].map(|it| spread(it)[1]);
    println!("median resident KiB: {} early, {} late", early >> 10, late >> 10);
    assert!(late <= early + floods.allowance(early), "memory has grown");
}

/// The lowest, the median and the highest.
fn spread(readings: &[usize]) -> [usize; 3] {
    let mut sorted = readings.to_vec();
    sorted.sort_unstable();
    [0, sorted.len() / 2, sorted.len() - 1].map(|at| sorted[at])
}

fn connect(address: SocketAddr, connect: &Connect) -> RawClient {
    let mut client = RawClient::open(address, V5);
    assert_eq!(client.connect(connect).code, code::SUCCESS);
    client
}

/// Gives how many were acknowledged.
fn publish_numbers(address: SocketAddr, rounds: impl Iterator<Item = usize>) -> usize {
    const BATCH: usize = 100;
    let mut count = 0;
    for _ in rounds {
        let mut client = connect(address, &Connect::new(V5, "writer"));
        for id in 1..=BATCH {
            client.send(Packet::Publish(event("numbers", count + id - 1).id(id as u16)));
        }
        (0..BATCH).for_each(|_| assert!(matches!(client.receive(), Packet::PubAck(_))));
        count += BATCH;
        sleep(Duration::from_millis(50));
    }
    connect(address, &Connect::new(V5, "writer")).publish(event("numbers", "end"));
    count
}

/// Gives how many came without a gap. It often vanishes with some unacknowledged, and stays away.
fn read_numbers(address: SocketAddr) -> usize {
    let (mut next, mut random) = (0, fastrand::Rng::with_seed(1));
    loop {
        let mut client = connect(address, &Connect::new(V5, "reader").lasting());
        for _ in 0..random.usize(1..20_000) {
            let message = client.take();
            let Ok(number) = message.text().parse::<usize>() else { return next };
            assert!(number == next || number < next && message.dup, "{number} for {next}");
            next = next.max(number + 1);
        }
        drop(client);
        sleep(Duration::from_millis(random.u64(..2000)));
    }
}

/// Leaves a session that expires, a will, and for a moment a retained message, all under new names.
fn pass_by(address: SocketAddr, number: usize, keys: &str) {
    let (name, topic) = (format!("passing-{number}"), format!("devices/{number}/state"));
    let hello = Connect::new(V5, &name).will(Message::new(&topic, "gone"));
    let mut client = connect(address, &hello.with(|it| it.session_expiry_interval = Some(2)));
    client.publish(event(&topic, r#"{"n": 1}"#).retained());
    client.publish(event(&topic, "").retained());
    client.subscribe(&format!("$share/g{number}/jobs/{number}"), 1);
    client.subscribe(
        &format!("{}devices/{number}/+", keys.replace("NUMBER", &number.to_string())),
        1,
    );
    if number.is_multiple_of(2) {
        client.disconnect();
    }
    sleep(Duration::from_millis(10));
}

/// Sends two subscribers that never read twice what their buffers hold.
fn fall_behind(address: SocketAddr, number: usize) {
    let _deaf = [0, 1].map(|qos| {
        let mut client = connect(address, &Connect::new(V5, &format!("deaf-{number}-{qos}")));
        client.subscribe("flood", qos);
        client
    });
    let mut source = connect(address, &Connect::new(V5, "source"));
    for _ in 0..320 {
        source.publish(Message::new("flood", vec![b'x'; 64 << 10]).qos(1));
        sleep(Duration::from_millis(20));
    }
}

/// Random bytes, every other time after a good CONNECT.
fn talk_nonsense(address: SocketAddr, number: usize) {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let bytes = Vec::from_iter((0..random.usize(1..300)).map(|_| random.u8(..)));
    if number.is_multiple_of(2) {
        connect(address, &Connect::new(V5, "babbler")).send_bytes(&bytes);
    } else {
        _ = TcpStream::connect(address).unwrap().write_all(&bytes);
    }
    sleep(Duration::from_millis(20));
}
