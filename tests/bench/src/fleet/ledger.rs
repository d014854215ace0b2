//! What a fleet has sent, and the check of all that comes back. It does no I/O.

use std::collections::HashSet;
use std::io::Write;
use std::ops::Range;

use super::{Fleet, topic};
use crate::Result;
use crate::wire::{self, Message};

const PAYLOAD_LENGTH: usize = 100;
/// Where a payload has its reading's number.
const NUMBER: Range<usize> = 8..18;
const SEED: u64 = 1;

/// One publish of a device.
pub(super) struct Reading<'a> {
    pub device: usize,
    pub topic: &'a str,
    pub packet_id: u16,
    pub payload: [u8; PAYLOAD_LENGTH],
}

struct Device {
    topic: String,
    receivers: u64,
    /// The number of the next reading that the broker must acknowledge.
    unacknowledged: u64,
}

/// Readings are numbered across the fleet, so those of one device are `devices.len()` apart.
pub(super) struct Ledger<'a> {
    fleet: &'a Fleet,
    devices: Vec<Device>,
    /// The devices, in the order of their turns.
    turns: Vec<usize>,
    /// The number of the next reading, for each subscriber and each of its devices.
    expected: Vec<Vec<u64>>,
    /// If they share, the readings that none has had yet.
    undelivered: HashSet<u64>,
    sent: u64,
    outstanding: u64,
}

impl<'a> Ledger<'a> {
    pub fn new(fleet: &'a Fleet) -> Self {
        let mut turns = Vec::from_iter(0..fleet.devices);
        fastrand::Rng::with_seed(SEED).shuffle(&mut turns);
        let device =
            |index| Device { topic: topic(fleet.first, index), receivers: 0, unacknowledged: 0 };
        let mut devices = Vec::from_iter((0..fleet.devices).map(device));
        for (&device, first) in turns.iter().zip(0..) {
            devices[device].unacknowledged = first;
        }
        let mut expected = Vec::new();
        for subscriber in &fleet.subscribers {
            let devices = &mut devices[subscriber.devices.clone()];
            devices.iter_mut().for_each(|device| device.receivers += 1);
            expected.push(devices.iter().map(|device| device.unacknowledged).collect());
        }
        Self {
            fleet,
            devices,
            turns,
            expected,
            undelivered: HashSet::new(),
            sent: 0,
            outstanding: 0,
        }
    }

    /// How many readings have been sent, which is the number of the next.
    pub fn sent(&self) -> u64 {
        self.sent
    }

    /// The acknowledgements and deliveries that have yet to come.
    pub fn outstanding(&self) -> u64 {
        self.outstanding
    }

    /// The next reading, which then counts as sent.
    pub fn next_reading(&mut self) -> Reading<'_> {
        let (number, device) = (self.sent, self.device_of(self.sent));
        self.sent += 1;
        self.outstanding +=
            1 + if self.fleet.is_shared { 1 } else { self.devices[device].receivers };
        self.undelivered.extend(self.fleet.is_shared.then_some(number));
        let topic = &self.devices[device].topic;
        Reading { device, topic, packet_id: self.packet_id(number), payload: payload(number) }
    }

    pub fn verify_acknowledgement(&mut self, device: usize, packet_id: u16) -> Result<()> {
        let number = self.devices[device].unacknowledged;
        if number >= self.sent || packet_id != self.packet_id(number) {
            return Err(format!("device {device} got an acknowledgement out of turn").into());
        }
        self.devices[device].unacknowledged += self.devices.len() as u64;
        self.outstanding -= 1;
        Ok(())
    }

    /// Checks a delivery, and gives the number of its reading.
    pub fn verify_delivery(&mut self, subscriber: usize, message: &Message) -> Result<u64> {
        let fault = |what| format!("subscriber {subscriber} got a reading {what}");
        let number =
            message.payload.get(NUMBER).and_then(|it| str::from_utf8(it).ok()?.parse().ok());
        let number =
            number.filter(|&it: &u64| it < self.sent).ok_or_else(|| fault("that nobody sent"))?;
        let device = self.device_of(number);
        if message.payload != payload(number)
            || !message.topic.ends_with(self.devices[device].topic.as_bytes())
            || message.packet_id.is_none()
        {
            return Err(fault("that was altered").into());
        }
        let expected = device
            .checked_sub(self.fleet.subscribers[subscriber].devices.start)
            .and_then(|index| self.expected[subscriber].get_mut(index))
            .ok_or_else(|| fault("that was not for it"))?;
        let is_next = match self.fleet.is_shared {
            true => number >= *expected && self.undelivered.remove(&number),
            false => number == *expected,
        };
        if !is_next {
            return Err(fault("twice, or out of order").into());
        }
        *expected = number + self.devices.len() as u64;
        self.outstanding -= 1;
        Ok(number)
    }

    fn device_of(&self, number: u64) -> usize {
        self.turns[(number % self.turns.len() as u64) as usize]
    }

    fn packet_id(&self, number: u64) -> u16 {
        wire::packet_id(number / self.turns.len() as u64)
    }
}

/// A JSON object, all of which follows from the reading's number.
fn payload(number: u64) -> [u8; PAYLOAD_LENGTH] {
    let (mut payload, mut random) = ([0; PAYLOAD_LENGTH], fastrand::Rng::with_seed(number));
    payload.fill_with(|| random.alphabetic() as u8);
    let (temp, humidity) = (random.u8(21..30), random.u8(30..70));
    _ = write!(
        &mut payload[..],
        r#"{{"seq":"{number:010}","temp":{temp}.5,"humidity":{humidity},"ok":true,"note":""#
    );
    payload[PAYLOAD_LENGTH - 2..].copy_from_slice(br#""}"#);
    payload
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_next_reading_of_a_subscribers_own_device_passes() {
        let fleet = Fleet::p2p(0, 2);
        let mut ledger = Ledger::new(&fleet);
        let [own, other, _] = [(); 3].map(|()| ledger.next_reading().device);
        let mut deliver = |subscriber, device, payload: [u8; PAYLOAD_LENGTH]| {
            let topic = topic(0, device);
            let message =
                Message { topic: topic.as_bytes(), payload: &payload, packet_id: Some(1) };
            ledger.verify_delivery(subscriber, &message).ok()
        };
        let mut altered = payload(0);
        altered[PAYLOAD_LENGTH - 1] ^= 1;

        assert_eq!(deliver(own, own, altered), None);
        assert_eq!(deliver(own, other, payload(0)), None, "on another topic");
        assert_eq!(deliver(other, own, payload(0)), None, "to another subscriber");
        assert_eq!(deliver(own, own, payload(2)), None, "after a gap");
        assert_eq!(deliver(own, own, payload(0)), Some(0));
        assert_eq!(deliver(own, own, payload(0)), None, "a repeat");
        assert_eq!(deliver(own, own, payload(2)), Some(2));
        assert_eq!(deliver(own, own, payload(4)), None, "not yet sent");
        assert_eq!(ledger.outstanding(), 4, "one delivery and three acknowledgements");
    }

    #[test]
    fn each_reading_is_acknowledged_once() {
        let fleet = Fleet::p2p(0, 2);
        let mut ledger = Ledger::new(&fleet);
        let Reading { device, packet_id, .. } = ledger.next_reading();
        assert!(ledger.verify_acknowledgement(1 - device, packet_id).is_err());
        assert!(ledger.verify_acknowledgement(device, packet_id + 1).is_err());
        assert!(ledger.verify_acknowledgement(device, packet_id).is_ok());
        assert!(ledger.verify_acknowledgement(device, packet_id).is_err());
    }
}
