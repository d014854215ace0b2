//! The record of what was published, against which every delivery is verified.

use std::ops::Range;

use super::Workload;
use super::script::{self, Script};
use crate::Result;
use crate::wire::{Message, Protocol};

/// Produces the messages of a workload, and knows which one each subscriber must get next.
pub struct Ledger {
    scripts: Vec<Script>,
    /// One for each subscriber and publisher, at `subscriber * publishers + publisher`.
    feeds: Vec<Feed>,
    /// How many of each publisher's messages have been acknowledged.
    acknowledged: Vec<u64>,
    batch: usize,
    qos1: bool,
}

/// What one subscriber must receive from one publisher.
#[derive(Clone, Default)]
struct Feed {
    /// The slots of the publisher's script, in order.
    slots: Vec<u32>,
    /// The position in `slots` of the one that is due.
    due: usize,
    /// The sequence number of the script's first slot in the present lap.
    lap_start: u64,
}

/// Messages that are ready to be written.
pub struct Batch {
    /// The position of their publisher.
    pub publisher: usize,
    /// The part of [`Ledger::bytes`] that is still to be written.
    pub unsent: Range<usize>,
    /// How many deliveries and acknowledgements they must cause.
    pub responses: usize,
}

impl Ledger {
    /// Encodes the workload for sending `batch` messages at a time.
    pub fn new(workload: &Workload, protocol: Protocol, payload: usize, batch: usize) -> Self {
        let publishers = workload.publishers.len();
        let mut feeds = vec![Feed::default(); workload.subscribers.len() * publishers];
        let mut scripts = Vec::new();
        for (publisher, cycle) in workload.publishers.iter().enumerate() {
            // Whole batches, so that each is one slice; two slots, so that neighbours differ.
            let messages = cycle.iter().cycle().take(cycle.len().max(2).next_multiple_of(batch));
            for (slot, message) in (0..).zip(messages.clone()) {
                for subscriber in &message.receivers {
                    feeds[subscriber * publishers + publisher].slots.push(slot);
                }
            }
            scripts.push(Script::new(publisher, messages, protocol, payload, workload.qos1));
        }
        Self { scripts, feeds, acknowledged: vec![0; publishers], batch, qos1: workload.qos1 }
    }

    /// Records a publisher's next batch. Its last one must have been written in full.
    pub fn publish(&mut self, publisher: usize) -> Batch {
        let (unsent, deliveries) = self.scripts[publisher].stamp(self.batch);
        let acknowledgements = if self.qos1 { self.batch } else { 0 };
        Batch { publisher, unsent, responses: deliveries + acknowledgements }
    }

    /// The bytes of `batch` that are still to be written.
    pub fn bytes(&self, batch: &Batch) -> &[u8] {
        &self.scripts[batch.publisher].bytes()[batch.unsent.clone()]
    }

    /// Accepts a delivery only if it is the very message that `subscriber` must get next from its
    /// publisher. Gives that publisher and the sequence number.
    #[inline(always)]
    pub fn verify(&mut self, subscriber: usize, message: &Message) -> Result<(usize, u64)> {
        let (publisher, stamped, content) =
            script::read_stamp(message.payload).ok_or("a payload was cut short")?;
        let script = self.scripts.get(publisher).ok_or("a payload names no known publisher")?;
        let feed = &mut self.feeds[subscriber * self.scripts.len() + publisher];
        let fault = |what| Err(fault(subscriber, publisher, stamped, what));
        let Some(&slot) = feed.slots.get(feed.due) else {
            return fault("without having subscribed to it");
        };
        let sequence = feed.lap_start + u64::from(slot);
        let (expected_topic, expected_content) = script.topic_and_content(slot as usize);

        if stamped < sequence as u32 {
            return fault("twice, or without having subscribed to it");
        } else if stamped > sequence as u32 {
            return fault("early: one before it was lost or overtaken");
        } else if sequence >= script.published {
            return fault("before it was published");
        } else if without_keys(message.topic) != expected_topic {
            return fault("on the wrong topic");
        } else if content != expected_content {
            return fault("with its length or content altered");
        } else if message.packet_id.is_some() != self.qos1 {
            return fault("at the wrong QoS");
        }

        feed.due += 1;
        if feed.due == feed.slots.len() {
            feed.due = 0;
            feed.lap_start += script.slot_count() as u64;
        }
        Ok((publisher, sequence))
    }

    /// Accepts an acknowledgement only if it is for the publisher's oldest message without one.
    /// Gives that message's sequence number.
    #[inline]
    pub fn verify_acknowledgement(&mut self, publisher: usize, packet_id: u16) -> Result<u64> {
        let sequence = self.acknowledged[publisher];
        let is_awaited = self.qos1 && sequence < self.scripts[publisher].published;
        if !is_awaited || packet_id != script::packet_id(sequence) {
            return Err(format!("packet {packet_id} was acknowledged out of turn").into());
        }
        self.acknowledged[publisher] += 1;
        Ok(sequence)
    }
}

/// A delivery's topic keeps the `$sub/` prefix of its subscription.
fn without_keys(topic: &[u8]) -> &[u8] {
    match topic.starts_with(b"$sub/") {
        true => topic.splitn(3, |byte| *byte == b'/').last().unwrap_or(topic),
        false => topic,
    }
}

#[cold]
fn fault(
    subscriber: usize,
    publisher: usize,
    sequence: u32,
    what: &str,
) -> Box<dyn std::error::Error> {
    format!("subscriber {subscriber} got message {sequence} of publisher {publisher} {what}").into()
}
