//! From a neighbour's bytes to requests of the kernel.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::handshake;
use super::link::{Link, Phase};
use super::notes::{self, Note};
use super::plan::{Secret, is_name};
use super::transport::{Asked, CLIENT, USER};
use super::{Links, Shape, is_link};
use crate::host::net::dial::Remote;
use crate::kernel::{Acknowledge, Has, Kernel};
use crate::mqtt_codec::client::Reason;
use crate::mqtt_codec::{Ack, Decoded, Frame, Publish, Split, Version, Violation, code, kind};
use crate::plugin::{Context, Receipt};
use crate::types::connect_request::Lifetime;
use crate::types::event::{Envelope, Event, Identity, Origin, Properties, Property, QoS};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::route::{RetainHandling, Route, SubscribeOptions};
use crate::types::topics;

/// A neighbour gets each event as it was published, and asks for retained ones in another way.
const AS_PUBLISHED: SubscribeOptions = SubscribeOptions {
    qos: QoS::ExactlyOnce,
    no_local: false,
    retain_as_published: true,
    retain_handling: RetainHandling::Never,
    identifier: 0,
};

pub(super) fn link<P: Has<Links>>(kernel: &mut Kernel<P>, key: usize) -> &mut Link {
    &mut kernel.feature().links[key]
}

/// Takes the whole packets that `input` begins with, and says how many bytes they were. It stops at
/// the end of the time slice.
pub(super) fn receive<P: Has<Links>>(
    kernel: &mut Kernel<P>,
    key: usize,
    input: &[u8],
    secret: &Secret,
) -> usize {
    let mut rest = input;
    while !rest.is_empty() && link(kernel, key).ending.is_none() {
        let (open, most) = match link(kernel, key).phase {
            Phase::Connecting(_) => break,
            Phase::Open(on) => (Some(on), usize::MAX),
            _ => (None, handshake::MAX_PACKET_SIZE),
        };
        let taken = match Frame::split(rest, most) {
            Ok(Split::Short(_)) => break,
            Ok(Split::Whole(frame, after)) => {
                rest = after;
                match open {
                    Some(on) => take(kernel, (key, on), frame),
                    None => handshake::take(kernel, key, frame, secret),
                }
            }
            Err(violation) => Err(violation),
        };
        taken.unwrap_or_else(|violation| link(kernel, key).end_for(violation));
        if kernel.must_yield() {
            break;
        }
    }
    input.len() - rest.len()
}

type Place = (usize, ConnectionId);

fn take<P: Has<Links>>(
    kernel: &mut Kernel<P>,
    place @ (key, on): Place,
    frame: Frame<'_>,
) -> Decoded<()> {
    let ack = || Ack::decode(frame, Version::V5);
    match frame.first {
        0x30..0x40 => {
            let packet = Publish::decode_relayed(frame, Version::V5)?;
            let Some(name) = packet.topic.strip_prefix(notes::PREFIX) else {
                return relay(kernel, place, &packet);
            };
            let note = Note::read(name, packet.payload);
            take_note(kernel, place, note.ok_or(Violation::malformed("a note is damaged"))?)?;
        }
        kind::PUBACK | kind::PUBREC => {
            let Ack { id, code } = ack()?;
            if code >= code::UNSPECIFIED_ERROR {
                kernel.count_drop(on, "the other broker does not let the link publish it");
            }
            let receipt = match frame.first {
                kind::PUBACK => Receipt::Acknowledged,
                _ if code >= code::UNSPECIFIED_ERROR => Receipt::Declined,
                _ => Receipt::Received,
            };
            kernel.acknowledge(on, id, receipt);
        }
        kind::PUBREL => kernel.release(on, Asked::Step(kind::PUBCOMP, ack()?.id).into(), ack()?.id),
        kind::PUBCOMP => _ = kernel.acknowledge(on, ack()?.id, Receipt::Completed),
        kind::DISCONNECT => {
            let reason = Reason::decode(frame.body, Version::V5)?;
            if reason.session_expiry() == Some(0) {
                kernel.set_lifetime(on, Lifetime::Connection);
            }
            link(kernel, key).ended_by_neighbour(reason);
        }
        _ => return Err(Violation::protocol("it sent a packet that no link has")),
    }
    Ok(())
}

fn relay<P: Has<Links>>(
    kernel: &mut Kernel<P>,
    (key, on): Place,
    packet: &Publish<'_>,
) -> Decoded<()> {
    let now = kernel.now();
    let links = kernel.feature();
    if links.is_draining && packet.id.is_some() {
        // Unacknowledged, it stays the neighbour's, which sends it again.
        return Ok(());
    }
    let mut forwarded = mem::take(&mut links.scratch);
    forwarded.clear();
    packet.properties.copy_forwarded(&mut forwarded);
    let mut properties = Properties::from_checked(&forwarded);
    let (Some(Property::Named(CLIENT, client)), Some(Property::Named(kind, user)), false) = (
        properties.next(),
        properties.next(),
        topics::is_system(packet.topic) || packet.alias.is_some(),
    ) else {
        return Err(Violation::protocol("an event has no publisher, or no topic that may cross"));
    };
    let (Link { publisher, inbound, .. }, user) =
        (&mut links.links[key], (kind == USER).then_some(user));
    if (publisher.client(), publisher.user()) != (client, user) {
        *publisher = Rc::new(Identity::new(client, user));
    }
    let publisher = Rc::clone(publisher);
    let expires = packet.expiry.map(|seconds| now + Duration::from_secs(seconds.into()));
    let envelope =
        Envelope { qos: packet.qos, retain: packet.retain, expires, origin: Origin::Client };
    let event = Event::new(packet.topic, properties, packet.payload, &publisher, envelope);
    let ack = packet.id.map(|id| {
        let unique = (packet.qos == QoS::ExactlyOnce).then_some(id);
        let first = if unique.is_some() { kind::PUBREC } else { kind::PUBACK };
        Acknowledge { tag: Asked::Step(first, id).into(), unique }
    });
    if inbound.push(&event, ack) {
        offer_waiting(kernel, key);
    } else {
        route(kernel, (key, on), &event, None);
    }
    kernel.feature().scratch = forwarded;
    Ok(())
}

/// Offers the kernel the neighbour's events that it has yet to take, until the time slice ends.
pub(super) fn offer_waiting<P: Has<Links>>(kernel: &mut Kernel<P>, key: usize) {
    let now = kernel.now();
    while let Link { phase: Phase::Open(on), ending: None, inbound, .. } = link(kernel, key)
        && let (on, Some((event, ack))) = (*on, inbound.next(now))
    {
        if !route(kernel, (key, on), &event.view(), ack) {
            link(kernel, key).inbound.block();
        }
        if kernel.must_yield() {
            return;
        }
    }
}

fn route<P: Has<Links>>(
    kernel: &mut Kernel<P>,
    (key, on): Place,
    event: &Event<'_>,
    ack: Option<Acknowledge>,
) -> bool {
    let links = kernel.feature();
    let (shape, from) = (links.plan.shape, links.links[key].session);
    // In a mesh, each peer has it from the publisher's broker.
    let goes_on = |route: &Route, cx: &Context<'_>| match (route.session(), shape) {
        (Some(to), Shape::Mesh) => !is_link(cx.session(to).identity()),
        (to, _) => to != from,
    };
    kernel.relay_from(on, event, ack, |routes, cx| routes.retain(|route| goes_on(route, cx)))
}

fn take_note<P: Has<Links>>(kernel: &mut Kernel<P>, (key, on): Place, note: Note) -> Decoded<()> {
    let links = kernel.feature();
    let (shape, link) = (links.plan.shape, &mut links.links[key]);
    match note {
        Note::Hello { is_resumed, formats, endpoint } => {
            // Either side may load other formats at any time.
            link.is_alike = formats == links.formats && !formats.split(' ').any(|it| it == "wasm");
            if shape == Shape::Mesh {
                links.introduce(key, endpoint);
            }
            for id in (1..=u16::MAX).filter_map(PacketId::new).take_while(|_| !is_resumed) {
                if kernel.has_received(on, id) {
                    kernel.release(on, Asked::Internal.into(), id);
                }
            }
        }
        Note::Advertise(filters) => links.take_advertisements(key, filters)?,
        Note::Want(name) => {
            let name = if link.is_alike { name } else { widened(&name) };
            if topics::is_system(topic_of(&name)) {
                return Err(Violation::protocol("it wants a topic that does not cross"));
            }
            link.stale.remove(&name);
            link.unanswered.push_back(Rc::clone(&name));
            kernel.subscribe(on, &[], [(Asked::Want.into(), &*name, AS_PUBLISHED)]);
        }
        Note::Unwant(name) => kernel.unsubscribe(on, Asked::Internal.into(), &name),
        Note::Complete => {
            link.is_complete = true;
            mem::take(&mut link.stale)
                .iter()
                .for_each(|it| kernel.unsubscribe(on, Asked::Internal.into(), it));
        }
        Note::Confirm(count) => link.confirmed = count.min(link.written),
        Note::Ancestors(line) if link.is_ours && shape == Shape::Tree => {
            let line = [link.name.clone()].into_iter().chain(line).collect();
            links.take_ancestors(Some(line))?;
        }
        Note::Peer(name, address) if shape == Shape::Mesh && is_name(&name) => {
            links.introduced.extend(Remote::parse(&address).ok().map(|remote| (name, remote)));
        }
        Note::Recall(number, filter) => {
            kernel.with_product(|product, cx| product.get().take_recall(key, number, &filter, cx));
        }
        Note::Recalled(number, event) => {
            if event.as_ref().is_none_or(|event| kernel.check_relay(on, event.topic()).is_ok()) {
                kernel.with_product(|product, cx| {
                    product.get().take_recalled(key, number, event, cx)
                });
            }
        }
        Note::Ancestors(_) | Note::Peer(..) | Note::Alive => {}
    }
    Ok(())
}

/// Serves the wants whose filters this broker has refused by their topics alone.
pub(super) fn widen_refused<P: Has<Links>>(kernel: &mut Kernel<P>, key: usize) {
    let Phase::Open(on) = link(kernel, key).phase else { return };
    for name in mem::take(&mut link(kernel, key).refused).iter().map(widened) {
        link(kernel, key).stale.remove(&name);
        kernel.subscribe(on, &[], [(Asked::Internal.into(), &*name, AS_PUBLISHED)]);
    }
}

fn topic_of(want: &str) -> &str {
    want.strip_prefix("$sub/").and_then(|rest| topics::first_level(rest).1).unwrap_or(want)
}

/// A want without its filter. No want has that name, so it stands until the connection ends.
fn widened(want: &Rc<str>) -> Rc<str> {
    match topic_of(want) {
        topic if topic == &**want => Rc::clone(want),
        topic => ["$sub/dialect=tree/", topic].concat().into(),
    }
}
