//! From a client's bytes to requests of the kernel.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::link::{Link, Phase};
use super::outbound::Awaited;
use super::outbox::LARGE_PACKET;
use super::{Mqtt, filters, handshake, hang_up, refuse};
use crate::kernel::{Acknowledge, Has, Kernel};
use crate::mqtt_codec::{
    Ack, DUP, Decoded, Disconnect, Frame, Publish, Split, Version, Violation, code, kind,
};
use crate::plugin::Receipt;
use crate::types::event::{Envelope, Event, Origin, Properties, QoS};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::Refusal;
use crate::types::registry::Capability;
use crate::types::topics;

/// The most that a CONNECT can need: five strings, and as much again for properties.
const MAX_CONNECT_SIZE: usize = 640 << 10;
const PADDED: Violation = Violation::malformed("a packet's length takes more bytes than it needs");

/// Takes bytes that a client has sent, cut anywhere, and returns how many it took. If that is not
/// all, output should be written before the rest is offered again. What the time slice leaves is
/// [held](Mqtt::take_held_input), and must be offered again even if it is empty.
pub fn receive<P: Has<Mqtt>>(kernel: &mut Kernel<P>, on: ConnectionId, input: &[u8]) -> usize {
    let now = kernel.now();
    if !input.is_empty() {
        kernel.feature::<Mqtt>().links[on].last_heard = now;
    }
    let mut rest = input;
    let taken = filters::resume(kernel, on)
        .and_then(|()| finish_unread(kernel, on, &mut rest))
        .and_then(|()| take_packets(kernel, on, &mut rest));
    match taken {
        Ok(()) => {
            if let Err(refusal) = kernel.feature::<Mqtt>().check_answers_are_read(on) {
                kernel.close(on, &refusal);
            }
            input.len() - rest.len()
        }
        Err(Violation { code, why }) => {
            refuse(kernel, on, code, why);
            input.len()
        }
    }
}

#[inline(always)]
fn split(input: &[u8], max_size: usize) -> Decoded<Split<'_>> {
    match Frame::split(input, max_size) {
        Err(Violation { code: code @ code::PACKET_TOO_LARGE, .. })
            if max_size == MAX_CONNECT_SIZE && input[0] == kind::CONNECT =>
        {
            Err(Violation { code, why: "a CONNECT has at most 640 KiB" })
        }
        outcome => outcome,
    }
}

/// Completes the packet that the last read cut short. Only such packets are ever copied.
fn finish_unread<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    input: &mut &[u8],
) -> Decoded<()> {
    let mqtt = kernel.feature::<Mqtt>();
    let max_size = mqtt.max_packet_size(on);
    let link = &mut mqtt.links[on];
    if link.unread.is_empty() || link.holds_input() {
        return Ok(());
    }
    let mut packet = mem::take(&mut link.unread);
    loop {
        match split(&packet, max_size)? {
            Split::Whole(..) => {
                take_packets(kernel, on, &mut &packet[..])?;
                if packet.len() >= LARGE_PACKET {
                    let now = kernel.now();
                    kernel.feature::<Mqtt>().outgoing.keep_spare(packet, now);
                }
                return Ok(());
            }
            Split::Short(_) if input.is_empty() => break,
            Split::Short(missing) => {
                let more;
                (more, *input) = input.split_at(missing.min(input.len()));
                mqtt.outgoing.gather(&mut packet, more);
            }
        }
    }
    link.unread = packet;
    Ok(())
}

fn take_packets<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    input: &mut &[u8],
) -> Decoded<()> {
    let mut last_topic = "";
    while !input.is_empty() {
        let mqtt = kernel.feature::<Mqtt>();
        let Link { phase, version, .. } = mqtt.links[on];
        if phase != Phase::Open {
            *input = take_unless_open(kernel, on, input)?;
            continue;
        }
        let Split::Whole(frame, rest) =
            Frame::split(input, mqtt.settings.max_packet_size as usize)?
        else {
            mqtt.outgoing.gather(&mut mqtt.links[on].unread, mem::take(input));
            break;
        };
        *input = rest;
        if frame.is_padded && version == Version::V5 {
            return Err(PADDED);
        }
        match frame.first {
            0x30..0x40 => {
                let packet = match Publish::decode_after(last_topic, frame, version) {
                    Ok(packet) => packet,
                    Err(violation) => return refuse_topic(kernel, on, frame.body, violation),
                };
                last_topic = packet.topic;
                publish(kernel, on, packet)?;
            }
            kind::PUBACK => {
                let Ack { id, code } = Ack::decode(frame, version)?;
                let is_taken = code < code::UNSPECIFIED_ERROR;
                kernel.acknowledge(
                    on,
                    id,
                    if is_taken { Receipt::Acknowledged } else { Receipt::Refused },
                );
            }
            _ => take_rarer_packet(kernel, on, frame.first, frame.body, version)?,
        }
        if kernel.must_yield() && !input.is_empty() {
            let now = kernel.now();
            kernel.feature::<Mqtt>().yield_turn(on, now);
        }
        if kernel.feature::<Mqtt>().outgoing.must_be_written() {
            break;
        }
    }
    Ok(())
}

/// Passes the fault of a PUBLISH on. If that is in its topic, it first closes the connection and names it.
#[cold]
#[inline(never)]
fn refuse_topic<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    body: &[u8],
    violation @ Violation { code, why }: Violation,
) -> Decoded<()> {
    if let Some(topic) = Publish::topic_in(body).filter(|_| code == code::TOPIC_NAME_INVALID) {
        refuse(kernel, on, code, &refused_publish(topic, why));
    }
    Err(violation)
}

fn refused_publish(topic: &str, why: &str) -> String {
    format!("its publish on {:?} is refused: {why}", topics::shown(topic))
}

/// Takes CONNECT or the reply to a challenge, or else holds or discards the input. It gives what is left.
#[cold]
#[inline(never)]
fn take_unless_open<'a, P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    input: &'a [u8],
) -> Decoded<&'a [u8]> {
    let mqtt = kernel.feature::<Mqtt>();
    let Link { phase, version, .. } = mqtt.links[on];
    let whole = match phase {
        Phase::Greeting if input[0] & 0xF0 != kind::CONNECT => {
            return Err(Violation::protocol("its first packet is not CONNECT"));
        }
        Phase::Lingering | Phase::Closed => return Ok(&[]),
        _ if mqtt.links[on].holds_input() => Split::Short(0),
        _ => split(input, mqtt.max_packet_size(on))?,
    };
    let Split::Whole(frame, rest) = whole else {
        mqtt.outgoing.gather(&mut mqtt.links[on].unread, input);
        return Ok(&[]);
    };
    if frame.is_padded && version == Version::V5 {
        return Err(PADDED);
    }
    match phase {
        #[cfg(feature = "_access")]
        Phase::Connecting if frame.first == kind::DISCONNECT => {
            disconnect(kernel, on, Disconnect::decode(frame.body, Version::V5)?)
        }
        #[cfg(feature = "_access")]
        Phase::Connecting => super::authentication::take_reply(kernel, on, frame),
        _ => handshake::greet(kernel, on, frame),
    }
    .map(|()| rest)
}

#[inline(always)]
fn publish<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    packet: Publish<'_>,
) -> Decoded<()> {
    if packet.qos != QoS::AtMostOnce
        && !has_or_close(kernel, on, packet.topic, Capability::Acknowledgements)
        || packet.retain && !has_or_close(kernel, on, packet.topic, Capability::RetainedMessages)
    {
        return Ok(());
    }
    if packet.alias.is_none() && packet.expiry.is_none() {
        return submit(kernel, on, &packet, packet.topic, packet.properties.as_bytes());
    }
    submit_stripped(kernel, on, packet)
}

/// An alias and an expiry are this hop's alone, so the other properties are copied without them.
#[inline(never)]
fn submit_stripped<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    packet: Publish<'_>,
) -> Decoded<()> {
    let mqtt = kernel.feature::<Mqtt>();
    let aliased = packet.alias.map(|alias| mqtt.resolve(on, alias, packet.topic)).transpose()?;
    let mut properties = mem::take(&mut mqtt.scratch);
    properties.clear();
    packet.properties.copy_forwarded(&mut properties);
    let result =
        submit(kernel, on, &packet, aliased.as_deref().unwrap_or(packet.topic), &properties);
    kernel.feature::<Mqtt>().scratch = properties;
    result
}

#[inline(always)]
fn has_or_close<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    topic: &str,
    needed: Capability,
) -> bool {
    #[cold]
    fn close<P: Has<Mqtt>>(kernel: &mut Kernel<P>, on: ConnectionId, topic: &str, why: &Refusal) {
        kernel.close(on, &Refusal::new(why.cause(), refused_publish(topic, why.message())));
    }

    kernel.require(needed).inspect_err(|why| close(kernel, on, topic, why)).is_ok()
}

#[inline(always)]
fn submit<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    packet: &Publish<'_>,
    topic: &str,
    properties: &[u8],
) -> Decoded<()> {
    #[cfg(feature = "listeners")]
    let mounted = kernel.feature::<Mqtt>().links[on].admit_publish(packet.qos, topic)?;
    #[cfg(feature = "listeners")]
    let topic = mounted.as_deref().unwrap_or(topic);
    let expires = packet.expiry.map(|seconds| kernel.now() + Duration::from_secs(seconds.into()));
    let envelope =
        Envelope { qos: packet.qos, retain: packet.retain, expires, origin: Origin::Client };
    let publisher = Rc::clone(&kernel.feature::<Mqtt>().links[on].identity);
    let properties = Properties::from_checked(properties);
    let event = Event::new(topic, properties, packet.payload, &publisher, envelope);
    match packet.id {
        Some(id) if kernel.has(Capability::Acknowledgements) => {
            submit_acknowledged(kernel, on, &event, id)?;
        }
        _ => kernel.publish(on, &event),
    }
    Ok(())
}

#[inline]
fn submit_acknowledged<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    event: &Event<'_>,
    id: PacketId,
) -> Decoded<()> {
    let unique = (event.envelope().qos == QoS::ExactlyOnce).then_some(id);
    let is_new = unique.is_none_or(|id| !kernel.has_received(on, id));
    let window = kernel.inbound_window();
    let mqtt = kernel.feature::<Mqtt>();
    if mqtt.is_draining {
        // Unacknowledged, it stays the publisher's, who sends it again to the next broker.
        return Ok(());
    }
    let link = &mut mqtt.links[on];
    link.unanswered += u32::from(is_new);
    if link.unanswered > window.into() && link.version == Version::V5 {
        let why = "it has more publishes under way than `qos.receive-maximum`";
        return Err(Violation { code: code::RECEIVE_MAXIMUM_EXCEEDED, why });
    }
    let answer = if unique.is_some() { kind::PUBREC } else { kind::PUBACK };
    let tag = Awaited { answer, id: id.get(), is_last: true }.into();
    kernel.publish_acknowledged(on, event, Acknowledge { tag, unique });
    Ok(())
}

/// It takes the parts of a frame, since a whole one would be copied to the stack for every packet.
#[inline(never)]
fn take_rarer_packet<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    first: u8,
    body: &[u8],
    version: Version,
) -> Decoded<()> {
    // MQTT 3.1 marks any packet that is sent again.
    let first = if kernel.feature::<Mqtt>().links[on].is_mqtt31 { first & !DUP } else { first };
    let frame = Frame { first, body, is_padded: false };
    match frame.first {
        kind::PUBREC => {
            let Ack { id, code } = Ack::decode(frame, version)?;
            if code >= code::UNSPECIFIED_ERROR {
                kernel.acknowledge(on, id, Receipt::Declined);
            } else if !kernel.acknowledge(on, id, Receipt::Received) {
                let mqtt = kernel.feature::<Mqtt>();
                mqtt.send_ack(on, kind::PUBREL, id.get(), code::PACKET_ID_NOT_FOUND);
            }
        }
        kind::PUBREL => {
            let id = Ack::decode(frame, version)?.id;
            let awaited = Awaited { answer: kind::PUBCOMP, id: id.get(), is_last: true };
            kernel.release(on, awaited.into(), id);
        }
        kind::PUBCOMP => {
            _ = kernel.acknowledge(on, Ack::decode(frame, version)?.id, Receipt::Completed)
        }
        kind::SUBSCRIBE | kind::UNSUBSCRIBE => filters::begin(kernel, on, frame)?,
        kind::PINGREQ if frame.body.is_empty() => {
            kernel.feature::<Mqtt>().append(on, &[kind::PINGRESP, 0]);
        }
        kind::DISCONNECT => disconnect(kernel, on, Disconnect::decode(frame.body, version)?)?,
        kind::CONNECT => return Err(Violation::protocol("it sent a second CONNECT")),
        #[cfg(feature = "_access")]
        kind::AUTH if kernel.feature::<Mqtt>().links[on].has_method => {
            return Err(super::authentication::refuse_later_packet(frame));
        }
        kind::CONNACK | kind::SUBACK | kind::UNSUBACK | kind::PINGRESP | kind::AUTH => {
            return Err(Violation::protocol("it sent a packet that this broker never takes"));
        }
        _ => return Err(Violation::malformed("a packet's type, flags or length is not allowed")),
    }
    Ok(())
}

fn disconnect<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    packet: Disconnect,
) -> Decoded<()> {
    if let Some(seconds) = packet.session_expiry {
        if seconds > 0 && !kernel.feature::<Mqtt>().links[on].wants_persistent {
            return Err(Violation::protocol(
                "DISCONNECT asks for a persistent session, and CONNECT did not",
            ));
        }
        kernel.set_lifetime(on, handshake::lifetime_of(seconds));
    }
    if packet.code == code::SUCCESS {
        kernel.feature::<Mqtt>().links[on].take_will();
        hang_up(kernel, on, &"disconnected");
    } else {
        hang_up(kernel, on, &format_args!("disconnected with reason {:#04x}", packet.code));
    }
    Ok(())
}

impl Mqtt {
    #[inline(always)]
    fn max_packet_size(&self, on: ConnectionId) -> usize {
        let max_size = self.settings.max_packet_size as usize;
        let phase = self.links[on].phase;
        // A client that has yet to be authenticated can make the broker hold only so much.
        if phase == Phase::Greeting || cfg!(feature = "_access") && phase == Phase::Connecting {
            max_size.min(MAX_CONNECT_SIZE)
        } else {
            max_size
        }
    }
}
