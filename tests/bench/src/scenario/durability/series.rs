//! Numbered events at QoS 1, which are made again to verify them.

use std::ops::Range;
use std::time::Duration;

use crate::Result;
use crate::load::Connection;
use crate::wire::{self, Endpoint, Frame, Message, Session};

const BATCH: u64 = 1000;
/// A long stall is a figure here, and no failure.
const PATIENCE: Duration = Duration::from_secs(120);

/// Events on one topic, whose payloads follow from their numbers.
pub(super) struct Series {
    pub topic: &'static str,
    pub payload: fn(u64) -> String,
}

impl Series {
    /// Leaves a persistent session that collects the events.
    pub fn leave_session(&self, endpoint: Endpoint, client: &str) -> Result<()> {
        Connection::open_as(Session::Lasting, endpoint, client, &[self.topic.into()], true)?.leave()
    }

    /// Publishes these events, each batch once the last has been acknowledged.
    pub fn publish(&self, publisher: &mut Connection, numbers: Range<u64>) -> Result<()> {
        for first in numbers.clone().step_by(BATCH as usize) {
            let mut batch = first..numbers.end.min(first + BATCH);
            for number in batch.clone() {
                let payload = (self.payload)(number);
                publisher.queue_publish(
                    self.topic,
                    payload.as_bytes(),
                    Some(wire::packet_id(number)),
                );
            }
            publisher.flush_all()?;
            publisher.wait_within(PATIENCE, |frame| match (frame, batch.next()) {
                (Frame::Acknowledgement(id), Some(number)) if id == wire::packet_id(number) => {
                    Ok(batch.is_empty())
                }
                _ => Err("the publisher got a frame out of turn".into()),
            })?;
        }
        Ok(())
    }

    /// Receives just these events, in order.
    pub fn receive(
        &self,
        subscriber: &mut Connection,
        numbers: impl Iterator<Item = u64>,
    ) -> Result<()> {
        let mut numbers = numbers.peekable();
        while numbers.peek().is_some() {
            subscriber.wait_within(PATIENCE, |frame| match frame {
                Frame::Granted => Ok(false),
                Frame::Message(message) => match numbers.next() {
                    Some(number) if self.is_event(number, &message) => Ok(true),
                    Some(number) => Err(format!("event {number} was lost or altered").into()),
                    None => Err("a subscriber got an event too many".into()),
                },
                _ => Err("a subscriber got a frame out of turn".into()),
            })?;
            subscriber.flush_all()?;
        }
        Ok(())
    }

    /// A delivery's topic keeps the `$sub/` prefix of its subscription.
    fn is_event(&self, number: u64, message: &Message) -> bool {
        message.packet_id.is_some()
            && message.topic.ends_with(self.topic.as_bytes())
            && message.payload == (self.payload)(number).as_bytes()
    }
}

/// A payload of `LENGTH` bytes that holds `number`.
pub(super) fn padded<const LENGTH: usize>(number: u64) -> String {
    format!("{number:0LENGTH$}")
}
