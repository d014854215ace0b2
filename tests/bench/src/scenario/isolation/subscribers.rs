//! Subscribers that fall behind on the bystanders' own topic.

use std::collections::VecDeque;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::Trial;
use super::bystander::TOPIC;
use super::client::Client;
use super::fate::Fate;
use super::watch::{Findings, Scene, Watch};
use crate::Result;
use crate::wire::mqtt5::{self, Packet};

/// So many events of this size fill three quarters of a queue, in six seconds.
const EVENTS: usize = 3000;
const EVENT_SIZE: usize = 32 << 10;

/// It reads all, and acknowledges five events a second.
pub(super) fn slow(trial: &Trial) -> Result<Findings> {
    const PERIOD: Duration = Duration::from_millis(200);
    let (mut owed, mut due) = (VecDeque::new(), Instant::now());
    beside_healthy_one(trial, |client| {
        if let Some(Packet::Publish { packet_id: Some(id), .. }) = client.receive()? {
            owed.push_back(id);
        }
        if due <= Instant::now()
            && let Some(id) = owed.pop_front()
        {
            due = Instant::now() + PERIOD;
            client.send(&mqtt5::puback(id))?;
        }
        Ok(())
    })
}

/// It reads nothing.
pub(super) fn sleeping(trial: &Trial) -> Result<Findings> {
    beside_healthy_one(trial, |_| {
        sleep(Duration::from_millis(10));
        Ok(())
    })
}

fn beside_healthy_one(
    trial: &Trial,
    mut step: impl FnMut(&mut Client) -> Fate + Send,
) -> Result<Findings> {
    let load = |scene: &Scene| {
        let mut client = scene.connect("laggard")?;
        client.subscribe_to(TOPIC, true)?;
        while scene.bystanders.events() < EVENTS && scene.deadline.check().is_ok() {
            if step(&mut client).is_err() {
                sleep(Duration::from_millis(10));
            }
        }
        let rate = scene.bystanders.events() as f64 / scene.elapsed().as_secs_f64();
        scene.remark(format!("the healthy one: {rate:.0} events a second"));
        scene.deadline.set_after(Duration::from_secs(1));
        scene.tally("the other", [client.ping()]);
        Ok(())
    };
    Watch { event_size: EVENT_SIZE, ..Watch::default() }.run(&mut trial.start(&[])?, load)
}
