//! The bytes written for a trickle of retained messages, which is what wears out an SD card.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::bare::BareSync;
use super::series::padded;
use super::{lone_publisher, needs};
use crate::Result;
use crate::broker::Running;
use crate::load::Connection;
use crate::report::{Column, Table, Unit};
use crate::scenario::Bench;
use crate::wire::{self, Endpoint, Frame};

const COLUMNS: &[Column] = &[
    Column { title: "Written at QoS 0", unit: Unit::Bytes },
    Column { title: "Written at QoS 1", unit: Unit::Bytes },
    Column { title: "Bare sync", unit: Unit::Bytes },
];

const MESSAGES: u32 = 100;
const INTERVAL: Duration = Duration::from_millis(200);
const TOPICS: u32 = 10;
/// Time for the writes that belong to the broker's start.
const WARM_UP: Duration = Duration::from_secs(2);
/// Time for the writes that the broker has put off.
const AFTERMATH: Duration = Duration::from_secs(10);

pub(super) fn run(bench: &Bench) -> Table {
    let rows = bench.interleave(1, needs(&["retained", "disk"]), |broker, at_qos0| {
        let bare = BareSync::measure()?;
        let mut at_qos1 = Running::start(broker, at_qos0.endpoint.protocol, bench.cores.broker)?;
        let (qos0, qos1) = at_qos1.measure(|at_qos1| side_by_side(at_qos0, at_qos1))?;
        Ok(vec![qos0, qos1, bare.written])
    });
    let caption = "Bytes written for each retained message of 100 bytes, at five a second.";
    Table::new(caption.into(), COLUMNS, rows)
}

fn side_by_side(at_qos0: &mut Running, at_qos1: &mut Running) -> Result<(f64, f64)> {
    let (mut qos0, mut qos1) = (Trickle::new(at_qos0)?, Trickle::new(at_qos1)?);
    let start = Instant::now();
    for number in 0..MESSAGES {
        sleep((INTERVAL * number).saturating_sub(start.elapsed()));
        publish(&mut qos0.publisher, number, false)?;
        publish(&mut qos1.publisher, number, true)?;
    }
    sleep(AFTERMATH);
    Ok((qos0.finish()?, qos1.finish()?))
}

/// A broker with its one publisher.
struct Trickle<'a> {
    broker: &'a mut Running,
    publisher: Connection,
    written_before: u64,
}

impl<'a> Trickle<'a> {
    fn new(broker: &'a mut Running) -> Result<Self> {
        let mut publisher = lone_publisher(broker.endpoint)?;
        publish(&mut publisher, 0, true)?;
        sleep(WARM_UP);
        Ok(Self { written_before: broker.process.io()?.written, broker, publisher })
    }

    /// The bytes written for each message. A crash then proves that none was left to write.
    fn finish(self) -> Result<f64> {
        let written = self.broker.process.io()?.written - self.written_before;
        self.broker.process.kill();
        self.broker.start_again()?;
        (MESSAGES - TOPICS..MESSAGES).try_for_each(|it| verify(self.broker.endpoint, it))?;
        Ok(written as f64 / f64::from(MESSAGES))
    }
}

fn message(number: u32) -> (String, String) {
    (format!("sensors/{}/state", number % TOPICS), padded::<100>(number.into()))
}

fn publish(publisher: &mut Connection, number: u32, qos1: bool) -> Result<()> {
    let (topic, payload) = message(number);
    publisher.retain(&topic, payload.as_bytes(), qos1.then(|| wire::packet_id(number.into())))
}

fn verify(endpoint: Endpoint, number: u32) -> Result<()> {
    let (topic, payload) = message(number);
    verify_retained(endpoint, &topic, payload.as_bytes())
}

/// Fails unless `payload` is what is retained on `topic`.
pub(super) fn verify_retained(endpoint: Endpoint, topic: &str, payload: &[u8]) -> Result<()> {
    let mut reader = Connection::open(endpoint, "reader", &[], false)?;
    reader.subscribe(topic)?;
    reader.wait_for(|frame| match frame {
        Frame::Granted => Ok(false),
        Frame::Retained(message) if message.payload == payload => Ok(true),
        _ => Err(format!("what is retained on `{topic}` is not its last message").into()),
    })
}
