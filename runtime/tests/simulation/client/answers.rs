//! What a client makes of the broker's packets.

use brokersmith_tests::{Ack, ConnAck, Message, Packet, code, decode};

use super::{Client, MARGIN, Parting, Session, Surroundings};
use crate::journal::{self, trace};
use crate::model::{self, Fate};
use crate::profile::one_in;

impl Client {
    /// Reads what has come, or some of it, and says whether there was anything.
    pub fn read(&mut self, takes_all: bool, around: &mut Surroundings<'_>) -> bool {
        let Some(connection) = self.connection.as_mut().filter(|_| !self.is_stuck) else {
            return false;
        };
        let Some(bytes) = connection.pipe.receive(takes_all) else {
            self.be_dismissed(around);
            return true;
        };
        journal::digest(&bytes);
        connection.input.extend_from_slice(&bytes);
        while let Some(packet) =
            self.connection.as_mut().and_then(|it| decode(self.version, &mut it.input))
        {
            trace!("c{} gets {:.150}", self.index, format!("{packet:?}"));
            self.take(packet, around);
        }
        !bytes.is_empty()
    }

    /// Answers up to `most` deliveries, and says whether there were any.
    pub fn acknowledge(&mut self, most: usize) -> bool {
        let Some(connection) = self.connection.as_mut().filter(|_| !self.is_stuck) else {
            return false;
        };
        let count = most.min(connection.acknowledgements.len());
        let packets = Vec::from_iter(connection.acknowledgements.drain(..count));
        for packet in &packets {
            if let Packet::PubAck(ack) | Packet::PubComp(ack) = packet {
                self.connection().in_flight.remove(&ack.id);
            }
            self.send(packet);
        }
        count > 0
    }

    fn be_dismissed(&mut self, around: &mut Surroundings<'_>) {
        assert!(model::was_dismissed(self.index), "c{} is closed without a warning", self.index);
        self.part(Parting::Dismissed, around);
        // With MQTT 3.1.1, sending a publish again that its own full queue refuses would never end.
        if around.profile.is_limited() && one_in(&mut self.rng, 8) {
            self.session = Session::Unknown;
        }
    }

    fn take(&mut self, packet: Packet, around: &mut Surroundings<'_>) {
        let is_first = !self.connection().is_accepted;
        assert_eq!(is_first, matches!(packet, Packet::ConnAck(_)), "c{}: {packet:?}", self.index);
        match packet {
            Packet::ConnAck(connack) if connack.code == code::SUCCESS => {
                self.be_accepted(&connack, around)
            }
            Packet::ConnAck(_) | Packet::Disconnect(_) => self.be_dismissed(around),
            Packet::Publish(reply) if reply.topic.starts_with("$reply/") => {
                self.take_reply(&reply, around)
            }
            Packet::Publish(message) => self.take_delivery(&message, around),
            Packet::PubAck(ack) => self.take_verdict(&ack, 1, around),
            Packet::PubRec(ack) => self.take_verdict(&ack, 2, around),
            Packet::PubRel(ack) => {
                self.unreleased.remove(&ack.id);
                self.connection().acknowledgements.push_back(Packet::PubComp(Ack::ok(ack.id)));
            }
            Packet::PubComp(ack) => _ = self.unfinished.remove(self.position_of(&ack, true)),
            Packet::SubAck(ack) | Packet::UnsubAck(ack) => self.take_codes(&ack, around),
            other => panic!("c{} has not asked for {other:?}", self.index),
        }
    }

    fn be_accepted(&mut self, connack: &ConnAck, around: &mut Surroundings<'_>) {
        let connection = self.connection();
        connection.is_accepted = true;
        let ((step, time), is_kept) = (connection.dialled, connection.is_kept);
        let (must_resume, may_resume) = match (connection.starts_clean, self.session) {
            (false, Session::Kept(least, most)) => (around.now < least, time < most),
            _ => (false, false),
        };
        let is_right = if connack.session_present { may_resume } else { !must_resume };
        assert!(is_right, "c{} had {:?} at {time}, and gets {connack:?}", self.index, self.session);
        let least = time + u64::from(self.expiry) * 1000 - MARGIN;
        self.session = if is_kept { Session::Kept(least, u64::MAX) } else { Session::None };

        let session = around.model.receiver(self.index, false);
        (session.dialled, session.connected, session.is_kept) = (step, journal::step(), is_kept);
        if connack.session_present {
            return self.publish_again(around);
        }
        session.subscriptions.clear();
        session.deliveries.clear();
        self.unfinished.clear();
        self.unreleased.clear();
    }

    fn take_delivery(&mut self, message: &Message, around: &mut Surroundings<'_>) {
        if message.qos < 2 || self.unreleased.insert(message.id) {
            around.model.deliver(self.index, false, message);
        } else {
            assert!(
                message.dup,
                "c{} has yet to release the identifier of {message:?}",
                self.index
            );
        }
        if message.qos > 0 {
            let (index, connection) = (self.index, self.connection());
            let fits = connection.in_flight.insert(message.id)
                && connection.in_flight.len() <= connection.window;
            assert!(
                fits,
                "c{index} has {:?} in flight, and gets {message:?}",
                connection.in_flight
            );
            let answer = if message.qos == 1 { Packet::PubAck } else { Packet::PubRec };
            connection.acknowledgements.push_back(answer(Ack::ok(message.id)));
        }
    }

    fn position_of(&self, ack: &Ack, is_released: bool) -> usize {
        let position =
            self.unfinished.iter().position(|it| (it.id, it.is_released) == (ack.id, is_released));
        position.unwrap_or_else(|| panic!("c{} has not asked for {ack:?}", self.index))
    }

    /// Takes a PUBACK or a PUBREC.
    fn take_verdict(&mut self, ack: &Ack, qos: u8, around: &mut Surroundings<'_>) {
        let position = self.position_of(ack, false);
        let model = &mut *around.model;
        let message = &mut model.messages[self.unfinished[position].number];
        let is_right = match ack.code() {
            code::SUCCESS | code::NO_MATCHING_SUBSCRIBERS => true,
            code::NOT_AUTHORIZED => {
                model.rights.ever_bar(self.index, &message.topic, message.sent..=journal::step())
            }
            code::QUOTA_EXCEEDED => around.profile.is_limited() || model.round.has_filled_disk,
            _ => false,
        };
        assert!(is_right && message.qos == qos, "c{} gets {ack:?} for {message:?}", self.index);
        let is_accepted = ack.code() < code::UNSPECIFIED_ERROR;
        message.fate = if is_accepted { Fate::Accepted } else { Fate::Void };
        message.done = Some(journal::step());
        if qos == 2 && is_accepted {
            self.unfinished[position].is_released = true;
            self.send(&Packet::PubRel(Ack::ok(ack.id)));
        } else {
            self.unfinished.remove(position);
        }
    }

    /// Takes a SUBACK or an UNSUBACK.
    fn take_codes(&mut self, ack: &Ack, around: &mut Surroundings<'_>) {
        let request = self.connection().requests.pop_front();
        let request = request.filter(|it| it.count == ack.codes.len());
        let request =
            request.unwrap_or_else(|| panic!("c{} has not asked for {ack:?}", self.index));
        let is_granted = |code: &u8| *code < code::UNSPECIFIED_ERROR;
        let may_refuse = around.profile.is_limited() || around.model.round.has_filled_disk;
        assert!(may_refuse || ack.codes.iter().all(is_granted), "c{} gets {ack:?}", self.index);
        if let Some(filter) = request.filter.filter(|_| ack.codes.last().is_some_and(is_granted)) {
            around
                .model
                .receiver(self.index, request.is_for_mailbox)
                .confirm(filter, request.asked);
        }
    }
}
