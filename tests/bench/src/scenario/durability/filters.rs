//! The bytes read for a new subscription, beside a large retained message that it does not match.

use super::retained::verify_retained;
use super::{lone_publisher, needs};
use crate::Result;
use crate::broker::Running;
use crate::load::Connection;
use crate::report::{Column, Sample, Table, Unit};
use crate::scenario::Bench;
use crate::wire::Frame;

const COLUMNS: &[Column] = &[
    Column { title: "Most read for a filter", unit: Unit::Bytes },
    Column { title: "Most after a restart", unit: Unit::Bytes },
    Column { title: "Read to restart", unit: Unit::Bytes },
];

const TOPIC: &str = "firmware/image";
const LENGTH: usize = 5_000_000;

pub(super) fn run(bench: &Bench) -> Table {
    let rows = bench.interleave(1, needs(&["retained", "disk"]), |_, broker| sample(broker));
    let caption = "Bytes read for a new filter, beside one unrelated retained message of 5 MB.";
    Table::new(caption.into(), COLUMNS, rows)
}

fn sample(broker: &mut Running) -> Result<Sample> {
    let mut payload = vec![0; LENGTH];
    fastrand::Rng::with_seed(1).fill(&mut payload);
    lone_publisher(broker.endpoint)?.retain(TOPIC, &payload, Some(1))?;
    let before = most_read(broker)?;

    broker.process.stop()?;
    broker.start_again()?;
    let to_restart = read_at_rest(broker)?;
    let after = most_read(broker)?;
    verify_retained(broker.endpoint, TOPIC, &payload)?;
    Ok(vec![before as f64, after as f64, to_restart as f64])
}

/// The most, since a cache would hide the first filter's cost in a mean.
fn most_read(broker: &Running) -> Result<u64> {
    // Some sort before the large message's topic, some after it, and some begin as it does.
    let shapes = ["alarms/N", "alarms/N/#", "sensors/+/N", "firmware/N", "firmware/+/N", "+/N/#"];
    let filters = (0..5).flat_map(|it| shapes.map(|shape| shape.replace('N', &it.to_string())));
    let mut subscriber = Connection::open(broker.endpoint, "subscriber", &[], true)?;
    let (mut total, mut most) = (read_at_rest(broker)?, 0);
    for filter in filters {
        subscriber.subscribe(&filter)?;
        subscriber.wait_for(|frame| match frame {
            Frame::Granted => Ok(true),
            _ => Err(format!("`{filter}` got a message that it does not match").into()),
        })?;
        let earlier = std::mem::replace(&mut total, read_at_rest(broker)?);
        most = most.max(total - earlier);
    }
    Ok(most)
}

/// The search for retained messages may go on after SUBACK.
fn read_at_rest(broker: &Running) -> Result<u64> {
    broker.process.cpu_time_at_rest()?;
    Ok(broker.process.io()?.read)
}
