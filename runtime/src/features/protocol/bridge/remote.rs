//! A bridge as a client of the other broker: what it makes of that one's packets.

use std::rc::Rc;
use std::time::Duration;

use super::Bridge;
use super::link::{Far, Terms};
use super::local::{self, Local, Request, link};
use super::packet_ids::Session;
use super::settings::Settings;
use crate::kernel::{Acknowledge, Has, Kernel};
use crate::mqtt_codec::client::{Reason, ServerAck};
use crate::mqtt_codec::{Frame, Publish, Split, Violation, code, kind};
use crate::plugin::Receipt;
use crate::types::event::{Envelope, Event, Origin, Properties, QoS};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::registry::Capability;
use crate::types::topics;

/// The reasons of a DISCONNECT that no one event can have given: busy, stopping, keep-alive, takeover,
/// and those of rates, quotas, administration and other servers.
const UNRELATED_TO_EVENTS: [u8; 12] =
    [0x89, 0x8B, 0x8D, 0x8E, 0x93, 0x96, 0x97, 0x98, 0x9C, 0x9D, 0x9F, 0xA0];

/// The flag of a PUBLISH that may have been sent before.
const DUPLICATE: u8 = 0x08;

/// Why the link is to end.
pub(super) struct End(pub String);

impl From<Violation> for End {
    fn from(Violation { code, why }: Violation) -> Self {
        Self(match code {
            code::PACKET_TOO_LARGE => "it sent more than the bridge's `max-packet-size`".to_owned(),
            _ => format!("it breaks the protocol: {why}"),
        })
    }
}

/// Whether the link can take input now. It cannot while this broker has yet to answer it.
pub(super) fn is_listening<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize) -> bool {
    let link = link(kernel, position);
    link.ending.is_none()
        && matches!((link.far, link.local), (Far::Greeted, _) | (_, Local::Subscribed(..)))
}

/// Takes the whole packets that `input` begins with, and says how many bytes they were. It stops at
/// the end of the time slice.
pub(super) fn receive<P: Has<Bridge>>(
    kernel: &mut Kernel<P>,
    position: usize,
    settings: &Settings,
    input: &[u8],
) -> usize {
    let mut rest = input;
    while !rest.is_empty() && is_listening(kernel, position) {
        let taken = match Frame::split(rest, settings.max_packet_size as usize) {
            Ok(Split::Short(_)) => break,
            Ok(Split::Whole(frame, after)) => {
                rest = after;
                take(kernel, position, settings, frame)
            }
            Err(violation) => Err(violation.into()),
        };
        match taken {
            Ok(()) => local::advance(kernel, position),
            Err(End(why)) => link(kernel, position).end(why),
        }
        if kernel.must_yield() {
            break;
        }
    }
    input.len() - rest.len()
}

fn take<P: Has<Bridge>>(
    kernel: &mut Kernel<P>,
    position: usize,
    settings: &Settings,
    frame: Frame<'_>,
) -> Result<(), End> {
    let (version, now) = (settings.version(), kernel.now());
    let link = link(kernel, position);
    match (frame.first, link.far, link.local.connection()) {
        (kind::CONNACK, Far::Greeted, _) => link.take_connack(frame.body, settings, now)?,
        (_, Far::Greeted, _) => return Err(End("it does not answer as an MQTT broker".to_owned())),
        (kind::SUBACK, Far::Accepted(terms, unanswered @ 1..), _) => {
            let ServerAck { id, reason } = ServerAck::decode(frame, version)?;
            let position = usize::from(id.get() - 1);
            link.refused.remove(&position);
            if let Some((filter, _)) = link.wanted.get(position).filter(|_| reason.is_failure()) {
                let why = explain(reason);
                link.refused.insert(position);
                log::error!("bridge {:?}: nothing comes in on {filter:?}: {why}", link.name);
            }
            link.count_answer(terms, unanswered);
        }
        // No event has gone yet, so this is for the bridge's state.
        (kind::PUBACK, Far::Accepted(terms, unanswered @ 1..), _) => {
            let reason = ServerAck::decode(frame, version)?.reason;
            if reason.is_failure() {
                let (topic, why) = (&settings.notification_topic, explain(reason));
                log::warn!("bridge {:?}: cannot publish its state on {topic:?}: {why}", link.name);
            }
            link.count_answer(terms, unanswered);
        }
        (0x30..0x40, Far::Accepted(terms, _), Some(on)) => {
            let packet = Publish::decode_relayed(frame, version)?;
            let may_be_stale = terms.session == Session::Unknown || !settings.fallbacks.is_empty();
            // If the ids here may be those of another session there, only a repeat has an old one.
            if let Some(id) = packet.id.filter(|_| may_be_stale && frame.first & DUPLICATE == 0) {
                forget(kernel, (position, on), id);
            }
            publish(kernel, (position, on), terms, &packet)?;
        }
        (kind::PUBACK | kind::PUBREC, _, Some(on)) => {
            acknowledge(kernel, (position, on), frame.first, ServerAck::decode(frame, version)?);
        }
        (kind::PUBREL, _, Some(on)) => {
            let id = ServerAck::decode(frame, version)?.id;
            link.ids.carried_over.remove(&id);
            kernel.release(on, Request::Release(id).into(), id);
        }
        (kind::PUBCOMP, _, Some(on)) => {
            let id = ServerAck::decode(frame, version)?.id;
            if link.attempts.end_release(id) {
                kernel.acknowledge(on, id, Receipt::Completed);
            }
        }
        (kind::PINGRESP, ..) => {}
        (kind::DISCONNECT, ..) => {
            let reason = Reason::decode(frame.body, version)?;
            if !UNRELATED_TO_EVENTS.contains(&reason.code) {
                link.attempts.note_hang_up();
            }
            return Err(End(format!("it ends the connection: {}", explain(reason))));
        }
        _ => return Err(Violation::protocol("it sent a packet that no client expects").into()),
    }
    Ok(())
}

/// Frees the id of a QoS 2 event that the other broker will never release.
fn forget<P: Has<Bridge>>(
    kernel: &mut Kernel<P>,
    (position, on): (usize, ConnectionId),
    id: PacketId,
) {
    link(kernel, position).ids.carried_over.remove(&id);
    if kernel.has_received(on, id) {
        kernel.release(on, Request::Forget.into(), id);
    }
}

/// Takes a PUBACK or a PUBREC.
fn acknowledge<P: Has<Bridge>>(
    kernel: &mut Kernel<P>,
    (position, on): (usize, ConnectionId),
    first: u8,
    ServerAck { id, reason }: ServerAck<'_>,
) {
    let now = kernel.now();
    match reason.code {
        ..code::UNSPECIFIED_ERROR => {}
        // These may pass, so the event stays in the queue.
        code::UNSPECIFIED_ERROR | code::QUOTA_EXCEEDED => {
            let link = link(kernel, position);
            if link.attempts.refused(now) {
                let why = explain(reason);
                log::warn!("bridge {:?}: waits, as the other broker has no room: {why}", link.name);
            }
            return;
        }
        code::NOT_AUTHORIZED => {
            kernel.count_drop(on, "the other broker does not let the bridge publish it")
        }
        _ => kernel.count_drop(on, "the other broker refuses it as invalid"),
    }
    link(kernel, position).attempts.taken(id, now);
    if first == kind::PUBACK || reason.is_failure() {
        return local::finish(kernel, on, id);
    }
    // The kernel has it released once the store knows, so that no restart sends the event again.
    link(kernel, position).attempts.begin_release(id);
    if !kernel.acknowledge(on, id, Receipt::Received) {
        link(kernel, position).attempts.end_release(id);
    }
}

/// A reason in the words of the bridge's settings. The codes below 6 are those of a 3.1.1 CONNACK.
pub(super) fn explain(reason: Reason<'_>) -> String {
    let meaning = match reason.code {
        1 | code::UNSUPPORTED_VERSION => "it does not speak this version of MQTT; see `protocol`",
        2 | code::CLIENT_ID_NOT_VALID => "it does not take this `client-id`",
        3 | code::SERVER_UNAVAILABLE | code::SERVER_BUSY => "it is not available",
        4 | code::BAD_USER_NAME_OR_PASSWORD => "the user name or the password is wrong",
        5 | code::NOT_AUTHORIZED => "the bridge is not authorized",
        code::SERVER_SHUTTING_DOWN => "it is stopping",
        code::SESSION_TAKEN_OVER => "another client has the same `client-id`",
        code::QUOTA_EXCEEDED => "a limit is reached",
        _ => "it gives a code",
    };
    match reason.text() {
        "" => format!("{meaning} (0x{:02X})", reason.code),
        _ => format!("{meaning} (0x{:02X}): {}", reason.code, reason.quoted()),
    }
}

fn publish<P: Has<Bridge>>(
    kernel: &mut Kernel<P>,
    (position, on): (usize, ConnectionId),
    terms: Terms,
    packet: &Publish<'_>,
) -> Result<(), End> {
    if packet.alias.is_some() {
        return Err(Violation::protocol("it sent a topic alias, which nobody asked for").into());
    }
    let (now, retains) = (kernel.now(), kernel.has(Capability::RetainedMessages));
    let link = link(kernel, position);
    let unique = packet.id.filter(|_| packet.qos == QoS::ExactlyOnce);
    let answer = if unique.is_some() { kind::PUBREC } else { kind::PUBACK };
    let topic = link.topics.to_local(packet.topic);
    // In 3.1.1 the flag marks a replay. It may be older than what waits to go out on its topic, and a
    // session that has lasted has had all the changes.
    let is_replay = packet.retain && terms.echoes && terms.session == Session::Resumed;
    let is_known = (is_replay && topic.as_ref().is_some_and(|it| link.topics.goes_out(it)))
        || unique.is_some_and(|id| link.ids.carried_over.contains(&id))
        || link.echoes.take(packet.topic, packet.payload, now);
    let is_fit = topics::is_publishable(packet.topic);
    let Some(topic) = topic.filter(|_| is_fit && !is_known) else {
        packet.id.into_iter().for_each(|id| link.acknowledge(answer, id));
        if !is_fit {
            kernel.count_drop(on, "the other broker sent it on a topic with a control character");
        } else if !is_known {
            kernel.count_drop(on, "the other broker sent it on a topic that is not to come in");
        }
        return Ok(());
    };
    let (publisher, mut properties) = (Rc::clone(&link.identity), Vec::new());
    packet.properties.copy_forwarded(&mut properties);
    let envelope = Envelope {
        qos: packet.qos,
        retain: packet.retain && retains,
        expires: packet.expiry.map(|seconds| now + Duration::from_secs(seconds.into())),
        origin: Origin::Client,
    };
    let event = Event::new(
        &topic,
        Properties::from_checked(&properties),
        packet.payload,
        &publisher,
        envelope,
    );
    let ack = packet.id.map(|id| Acknowledge { tag: Request::Publish(answer, id).into(), unique });
    if !link.inbound.push(&event, ack) {
        kernel.publish(on, &event);
    }
    Ok(())
}
