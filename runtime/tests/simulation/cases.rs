//! Faults that the simulation has found and that need a crash, each in its fewest steps.

use std::net::Ipv4Addr;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Ack, Connect, Message, Packet, Subscribe, decode};
use bytes::BytesMut;
use fastrand::Rng;

use crate::broker::{Broker, Clocks};
use crate::disk::Disk;
use crate::generated::rich;
use crate::network::{LONGEST_DELAY, Network, Pipe};
use crate::profile::Profile;

const NOW: Clocks = Clocks { monotonic: 0, wall: 1_700_000_000_000 };
/// Enough for a few packets, however the network cuts them.
const TURNS: usize = 64;

/// A broker, and one client of it that takes one delivery at a time.
struct Case {
    broker: Broker<rich::broker::Broker>,
    network: Network,
    pipe: Pipe,
}

impl Case {
    fn start(disk: &Disk) -> Self {
        let (network, mut rng) = (Network::default(), Rng::with_seed(0));
        let broker = Broker::start(&Profile::default(), (&network, disk), NOW, rng.fork());
        let pipe = network.dial((Ipv4Addr::LOCALHOST, 1).into(), 1 << 16, rng);
        pipe.send(
            &Connect::new(V5, "c").lasting().with(|it| it.receive_maximum = Some(1)).encode(),
        );
        Self { broker, network, pipe }
    }

    /// Without a `disk`, nothing is synced.
    fn run(&mut self, disk: Option<&Disk>) {
        for _ in 0..TURNS {
            self.network.pass(LONGEST_DELAY);
            self.broker.turn(NOW);
            disk.map(Disk::work);
        }
    }

    /// Sends `packets`, and gives the payloads that then come.
    fn exchange(&mut self, packets: &[Packet], disk: Option<&Disk>) -> Vec<String> {
        packets.iter().for_each(|packet| self.pipe.send(&packet.encode(V5)));
        self.run(disk);
        let mut input: BytesMut = self.pipe.receive(true).expect("the connection stands");
        let text = |packet| if let Packet::Publish(it) = packet { Some(it.text()) } else { None };
        std::iter::from_fn(|| decode(V5, &mut input)).filter_map(text).collect()
    }
}

fn value(text: &str, qos: u8) -> Packet {
    Packet::Publish(Message::new("t", text).retained().qos(qos).id(qos.into()))
}

#[test]
fn a_queued_value_at_qos_0_does_not_come_again_after_a_crash() {
    let disk = Disk::new(256);
    let acknowledgement = [Packet::PubAck(Ack::ok(1))];

    let mut case = Case::start(&disk);
    case.exchange(&[Packet::Subscribe(9, Subscribe::to("t", 1).retain_handling(2))], Some(&disk));
    assert_eq!(case.exchange(&[value("old", 1), value("new", 0)], Some(&disk)), ["old"]);
    assert_eq!(case.exchange(&acknowledgement, None), ["new"]);
    disk.lose_power();

    let mut case = Case::start(&disk);
    assert_eq!(case.exchange(&[], Some(&disk)), ["old"]);
    assert_eq!(case.exchange(&acknowledgement, Some(&disk)), [""; 0]);
}

#[test]
fn a_queued_value_at_qos_0_that_was_never_sent_outlasts_a_crash() {
    let disk = Disk::new(256);
    let mut case = Case::start(&disk);
    case.exchange(&[Packet::Subscribe(9, Subscribe::to("t", 1).retain_handling(2))], Some(&disk));
    assert_eq!(case.exchange(&[value("old", 1), value("new", 0)], Some(&disk)), ["old"]);
    case.pipe.send(b"\xE0\0");
    case.run(Some(&disk));
    disk.lose_power();

    let mut case = Case::start(&disk);
    assert_eq!(case.exchange(&[], Some(&disk)), ["old"]);
    assert_eq!(case.exchange(&[Packet::PubAck(Ack::ok(1))], Some(&disk)), ["new"]);
}
