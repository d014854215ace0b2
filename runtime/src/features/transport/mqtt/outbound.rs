//! From the kernel's deliveries and answers to a client's bytes.

use std::mem;
use std::time::Duration;

use super::Mqtt;
use super::link::Phase;
use super::outbox::{LARGE_PAYLOAD, Outbox};
use crate::mqtt_codec::encode::{self, Control};
use crate::mqtt_codec::{Version, code, kind};
use crate::plugin::{Answer, Context, Outcome, Sent, Tag, Transport};
use crate::types::delivery::Delivery;
use crate::types::event::{QoS, SharedEvent};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::{Cause, Refusal};
use crate::types::time::Time;

/// How long a dismissed client has to take its last packets.
const LINGER: Duration = Duration::from_secs(5);

/// The packet that a client awaits. It rides through the kernel as a [`Tag`].
#[derive(Clone, Copy)]
pub(super) struct Awaited {
    /// Its first byte.
    pub answer: u8,
    pub id: u16,
    /// Whether no more filters of the same SUBSCRIBE or UNSUBSCRIBE follow.
    pub is_last: bool,
}

impl From<Awaited> for Tag {
    #[inline]
    fn from(Awaited { answer, id, is_last }: Awaited) -> Self {
        let [high, low] = id.to_be_bytes();
        Self(u32::from_be_bytes([answer, is_last.into(), high, low]))
    }
}

impl From<Tag> for Awaited {
    #[inline]
    fn from(tag: Tag) -> Self {
        let [answer, is_last, high, low] = tag.0.to_be_bytes();
        Self { answer, id: u16::from_be_bytes([high, low]), is_last: is_last != 0 }
    }
}

impl Mqtt {
    #[inline]
    pub(super) fn append(&mut self, on: ConnectionId, packet: &[u8]) {
        self.outgoing.open(on, &mut self.links[on].outbox, packet.len()).extend_from_slice(packet);
    }

    /// Sends PUBACK, PUBREC, PUBREL or PUBCOMP in its short form.
    #[inline]
    pub(super) fn send_ack(&mut self, on: ConnectionId, first: u8, id: u16, code: u8) {
        let [high, low] = id.to_be_bytes();
        if code == code::SUCCESS || self.links[on].version == Version::V311 {
            self.append(on, &[first, 2, high, low]);
        } else {
            self.append(on, &[first, 3, high, low, code]);
        }
    }

    pub(super) fn send_control(
        &mut self,
        on: ConnectionId,
        packet: Control<'_>,
    ) -> Result<(), Refusal> {
        let link = &self.links[on];
        let may_explain =
            !link.declines_reasons || matches!(packet.first, kind::CONNACK | kind::DISCONNECT);
        let packet = Control { reason: if may_explain { packet.reason } else { "" }, ..packet };
        let bytes =
            packet.encode(link.version, link.max_packet_size as usize).ok_or_else(|| {
                Refusal::invalid("its maximum packet size is too small for the broker's answer")
            })?;
        self.append(on, &bytes);
        Ok(())
    }

    /// Tells a client why the broker ends its connection, as far as its version of MQTT can.
    pub(super) fn dismiss(&mut self, on: ConnectionId, code: u8, why: &str, now: Time) {
        let link = &self.links[on];
        let (first, head): (u8, &[u8]) = match (link.phase, link.version) {
            (Phase::Lingering | Phase::Closed, _) => return,
            (Phase::Open | Phase::Paused, Version::V5) => (kind::DISCONNECT, &[code]),
            (Phase::Open | Phase::Paused, Version::V311) => (0, &[]),
            (Phase::Greeting, _)
                if matches!(code, code::KEEP_ALIVE_TIMEOUT | code::SERVER_SHUTTING_DOWN) =>
            {
                (0, &[])
            }
            (_, Version::V5) => (kind::CONNACK, &[0, code::for_connack(code)]),
            (_, Version::V311) => match code::for_old_connack(code) {
                Some(old) => (kind::CONNACK, &[0, old]),
                None => (0, &[]),
            },
        };
        let is_routine = matches!(code, code::SESSION_TAKEN_OVER | code::SERVER_SHUTTING_DOWN);
        let level = if is_routine { log::Level::Info } else { log::Level::Warn };
        log::log!(level, "mqtt: disconnected {link}: {why}");
        if !head.is_empty() {
            _ = self.send_control(on, Control { first, head, reason: why, ..Control::default() });
        }
        let link = &self.links[on];
        if link.phase.is_connected() || link.outbox.len() > 0 {
            self.enter(on, Phase::Lingering, Some(now + LINGER));
        } else {
            self.enter(on, Phase::Closed, None);
        }
    }

    fn refuse_publish(
        &mut self,
        on: ConnectionId,
        awaited: Awaited,
        why: Refusal,
    ) -> Result<(), Refusal> {
        // MQTT 3.1.1 can only refuse by hanging up, and the client then sends the same again. Where
        // that could never succeed, it is acknowledged instead [MQTT-3.3.5-2 of 3.1.1].
        let is_old = self.links[on].version == Version::V311;
        if is_old && matches!(why.cause(), Cause::Denied | Cause::ReservedTopic) {
            self.send_ack(on, awaited.answer, awaited.id, code::SUCCESS);
            return Ok(());
        }
        if is_old || awaited.answer == kind::PUBCOMP {
            return Err(why);
        }
        let [high, low] = awaited.id.to_be_bytes();
        let head = &[high, low, code::of(why.cause())];
        let reason = why.message();
        self.send_control(on, Control { first: awaited.answer, head, reason, ..Control::default() })
    }

    /// Adds one filter's result to its SUBACK or UNSUBACK, and sends that after the last.
    fn answer_filter(
        &mut self,
        on: ConnectionId,
        awaited: Awaited,
        result: Result<u8, Refusal>,
    ) -> Result<(), Refusal> {
        let link = &mut self.links[on];
        let version = link.version;
        let rare = link.rare();
        rare.codes.push(result.unwrap_or_else(|refusal| {
            if rare.reason.is_empty() {
                rare.reason.push_str(refusal.message());
            }
            if version == Version::V5 { code::of(refusal.cause()) } else { code::UNSPECIFIED_ERROR }
        }));
        if !awaited.is_last {
            return Ok(());
        }
        let (codes, reason) = (mem::take(&mut rare.codes), mem::take(&mut rare.reason));
        let reason = rare.warning.take().filter(|_| reason.is_empty()).map_or(reason, String::from);
        link.rare.take_if(|rare| {
            rare.will.is_none()
                && rare.aliases.is_empty()
                && rare.server_aliases.is_empty()
                && rare.takeover.is_none()
                && rare.unfinished.is_none()
        });
        let has_codes = awaited.answer == kind::SUBACK || version == Version::V5;
        let tail = if has_codes { &codes[..] } else { &[] };
        let (first, head) = (awaited.answer, &awaited.id.to_be_bytes());
        self.send_control(on, Control { first, head, properties: &[], reason: &reason, tail })
    }

    fn send_reply(
        &mut self,
        on: ConnectionId,
        reply: &SharedEvent,
        id: Option<PacketId>,
    ) -> Result<(), Refusal> {
        self.check_answers_are_read(on)?;
        let event = &reply.view();
        let qos = if id.is_some() { QoS::AtLeastOnce } else { QoS::AtMostOnce };
        let (prefix, identifiers) = ("", &[]);
        let delivery = Delivery {
            event,
            prefix,
            identifiers,
            qos,
            retain: false,
            id,
            duplicate: false,
            broadcast: None,
        };
        match self.send_up_to(u64::MAX, on, &delivery, self.links[on].last_heard) {
            Sent::Yes => Ok(()),
            _ => {
                Err(Refusal::invalid("its maximum packet size is too small for a command's reply"))
            }
        }
    }

    #[inline(always)]
    pub(super) fn send_up_to(
        &mut self,
        limit: u64,
        on: ConnectionId,
        delivery: &Delivery<'_>,
        now: Time,
    ) -> Sent {
        let link = &mut self.links[on];
        if link.outbox.len() as u64 >= limit && link.outbox.backlog() as u64 >= limit {
            return Sent::Full;
        }
        if link.alias_maximum > 0 || self.outgoing.is_costly(&link.outbox, delivery) {
            return self.send_rarer(limit, on, *delivery, now);
        }
        if let Some(packet) = self.outgoing.shared_buffers.record(
            delivery,
            link.version,
            now,
            &mut self.outgoing.appended,
        ) {
            if packet.len() > link.max_packet_size as usize {
                return Sent::TooLarge;
            }
            self.outgoing.share(on, &mut link.outbox, packet, now);
            return Sent::Yes;
        }
        match encode::Publish::measure(delivery, link.version) {
            Some(packet) if packet.size <= link.max_packet_size as usize => {
                packet.write(self.outgoing.open(on, &mut link.outbox, packet.size), now);
                Sent::Yes
            }
            _ => Sent::TooLarge,
        }
    }

    /// It takes the delivery by value, so that the usual path can keep its own in registers.
    #[cold]
    #[inline(never)]
    fn send_rarer(
        &mut self,
        limit: u64,
        on: ConnectionId,
        delivery: Delivery<'_>,
        now: Time,
    ) -> Sent {
        let has_aliases = self.links[on].alias_maximum > 0;
        let aliased = has_aliases.then(|| self.send_aliased(limit, on, delivery, now)).flatten();
        aliased.unwrap_or_else(|| self.send_sparingly(limit, on, delivery, now))
    }

    /// Sends a delivery with as little copying as can be.
    #[inline(never)]
    pub(super) fn send_sparingly(
        &mut self,
        limit: u64,
        on: ConnectionId,
        delivery: Delivery<'_>,
        now: Time,
    ) -> Sent {
        let link = &mut self.links[on];
        let packet = encode::Publish::measure(&delivery, link.version);
        let Some(packet) = packet.filter(|it| it.size <= link.max_packet_size as usize) else {
            return Sent::TooLarge;
        };
        let payload = delivery.event.payload();
        let is_shared = payload.len() >= LARGE_PAYLOAD;
        let copied = packet.size - if is_shared { payload.len() } else { 0 };
        // A reply has no limit, since it could not be sent later.
        if limit < u64::MAX && !self.outgoing.may_copy(&link.outbox, copied) {
            link.awaits_room = true;
            self.outgoing.dirty.push(on);
            return Sent::Full;
        }
        let buffer = self.outgoing.open(on, &mut link.outbox, copied);
        packet.write_head(buffer, now);
        match is_shared {
            true => self.outgoing.refer(on, &mut link.outbox, delivery.event.share(), now),
            false => buffer.extend_from_slice(payload),
        }
        Sent::Yes
    }

    /// Answers go out however full the buffer is, so a client that asks and never reads must be
    /// stopped. Events cannot bring it this far.
    pub(super) fn check_answers_are_read(&self, on: ConnectionId) -> Result<(), Refusal> {
        let most = 2 * (self.settings.send_buffer + self.settings.max_packet_size);
        if self.links[on].outbox.len() as u64 > most {
            return Err(Refusal::new(Cause::Limit, "it does not read the answers to its requests"));
        }
        Ok(())
    }
}

impl Transport for Mqtt {
    #[inline]
    fn owns(&self, connection: ConnectionId) -> bool {
        self.links.get(connection).is_some()
    }

    #[inline(always)]
    fn send(&mut self, on: ConnectionId, delivery: &Delivery<'_>, now: Time) -> Sent {
        #[cfg(feature = "listeners")]
        if self.links[on].terms.is_mounted {
            return self.send_unmounted(on, *delivery, now);
        }
        self.send_up_to(self.settings.send_buffer, on, delivery, now)
    }

    fn release(&mut self, on: ConnectionId, id: PacketId) {
        self.send_ack(on, kind::PUBREL, id.get(), code::SUCCESS);
    }

    #[inline]
    fn answer(&mut self, on: ConnectionId, tag: Tag, answer: Answer) -> Result<(), Refusal> {
        let awaited = Awaited::from(tag);
        let (code, ends_publish) = match (awaited.answer, answer) {
            (first, Ok(Outcome::Published { heard })) => (
                if heard { code::SUCCESS } else { code::NO_MATCHING_SUBSCRIBERS },
                first == kind::PUBACK,
            ),
            (kind::PUBCOMP, Ok(Outcome::Removed { existed })) => {
                (if existed { code::SUCCESS } else { code::PACKET_ID_NOT_FOUND }, existed)
            }
            (_, answer) => return self.answer_rarer(on, awaited, answer),
        };
        let link = &mut self.links[on];
        link.unanswered = link.unanswered.saturating_sub(ends_publish.into());
        self.send_ack(on, awaited.answer, awaited.id, code);
        Ok(())
    }

    #[cfg(feature = "admin")]
    fn fits(&self, on: ConnectionId, delivery: &Delivery<'_>) -> bool {
        let link = &self.links[on];
        let packet = encode::Publish::measure(delivery, link.version);
        packet.is_some_and(|it| it.size <= link.max_packet_size as usize)
    }

    #[inline]
    fn has_room(&self, on: ConnectionId) -> bool {
        let link = &self.links[on];
        let waiting = link.outbox.len();
        // A backlog can also wait until what has piled up for all connections is written.
        (waiting as u64) < self.settings.send_buffer / 2
            && !link.awaits_room
            && (waiting == 0 || !self.outgoing.must_be_written())
    }

    fn pause(&mut self, on: ConnectionId, until: Time) {
        match self.links[on].phase {
            Phase::Connecting => self.links[on].rare().paused_until = Some(until),
            Phase::Open => self.enter(on, Phase::Paused, Some(until)),
            Phase::Paused => {
                self.timers.set(on.index(), self.timers.get(on.index()).max(Some(until)))
            }
            Phase::Greeting | Phase::Lingering | Phase::Closed => {}
        }
    }

    fn finish_reading(&mut self, on: ConnectionId, cx: &mut Context<'_>) {
        self.begin_takeover(on, cx);
    }

    fn close(&mut self, on: ConnectionId, reason: &Refusal, now: Time) {
        self.dismiss(on, code::of(reason.cause()), reason.message(), now);
    }

    fn discard_output(&mut self, on: ConnectionId) {
        // A client with little to read may as well learn why it has been closed.
        if self.links[on].outbox.memory() > LARGE_PAYLOAD {
            self.links[on].outbox = Outbox::default();
            self.enter(on, Phase::Closed, None);
        }
    }
}

impl Mqtt {
    #[inline(never)]
    fn answer_rarer(
        &mut self,
        on: ConnectionId,
        awaited: Awaited,
        answer: Answer,
    ) -> Result<(), Refusal> {
        match answer {
            Ok(Outcome::Connected { resumed, kept }) => self.welcome(on, resumed, kept),
            #[cfg(feature = "_access")]
            Ok(Outcome::Challenged(data)) => self.challenge(on, &data),
            #[cfg(feature = "_access")]
            Ok(Outcome::Authenticated(data)) => self.end_exchange(on, &data),
            Ok(Outcome::Replied(reply)) => self.send_reply(on, &reply, None),
            Ok(Outcome::RepliedWithId(reply, id)) => self.send_reply(on, &reply, Some(id)),
            Ok(Outcome::Subscribed(qos, warning)) => {
                let rare = self.links[on].rare();
                rare.warning = rare.warning.take().or(warning);
                self.answer_filter(on, awaited, Ok(qos as u8))
            }
            Ok(Outcome::Removed { existed: false }) => {
                self.answer_filter(on, awaited, Ok(code::NO_SUBSCRIPTION_EXISTED))
            }
            Ok(_) => self.answer_filter(on, awaited, Ok(code::SUCCESS)),
            Err(refusal) if matches!(awaited.answer, kind::SUBACK | kind::UNSUBACK) => {
                self.answer_filter(on, awaited, Err(refusal))
            }
            Err(refusal) => {
                let link = &mut self.links[on];
                link.unanswered = link.unanswered.saturating_sub(1);
                self.refuse_publish(on, awaited, refusal)
            }
        }
    }
}
