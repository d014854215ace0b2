//! A bridge as a client of this broker. It is connected while its link is up, and once at the start,
//! so that its subscriptions collect from then on.

use std::mem;
use std::rc::Rc;

use super::Bridge;
use super::attempts::Verdict;
use super::link::{Far, Link};
use super::packet_ids;
use crate::features::common::inbound_queue::InboundQueue;
use crate::kernel::{Has, Kernel};
use crate::mqtt_codec::kind;
use crate::plugin::{Receipt, Tag};
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::route::{RetainHandling, SubscribeOptions};

/// What the bridge has asked of the kernel. It travels with the request as its tag.
#[derive(Clone, Copy)]
pub(super) enum Request {
    /// A change to its session that must be made before the link is up.
    Prepare,
    /// An event that has come in, and the first byte of the packet that acknowledges it.
    Publish(u8, PacketId),
    /// The other broker's PUBREL.
    Release(PacketId),
    /// A release that the other broker has not asked for.
    Forget,
}

impl From<Request> for Tag {
    fn from(request: Request) -> Self {
        let (first, id) = match request {
            Request::Prepare => (0, 0),
            Request::Publish(first, id) => (first, id.get()),
            Request::Release(id) => (kind::PUBCOMP, id.get()),
            Request::Forget => (kind::PUBCOMP, 0),
        };
        Self(u32::from(first) << 16 | u32::from(id))
    }
}

impl From<Tag> for Request {
    fn from(Tag(tag): Tag) -> Self {
        match ((tag >> 16) as u8, PacketId::new(tag as u16)) {
            (kind::PUBCOMP, Some(id)) => Self::Release(id),
            (kind::PUBCOMP, None) => Self::Forget,
            (first, Some(id)) => Self::Publish(first, id),
            (_, None) => Self::Prepare,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Local {
    /// It has never been connected.
    New,
    Away,
    Connecting(ConnectionId),
    Welcomed(ConnectionId),
    /// So many requests have yet to be answered.
    Subscribed(ConnectionId, usize),
    Closed(ConnectionId),
}

impl Local {
    pub fn connection(self) -> Option<ConnectionId> {
        match self {
            Self::New | Self::Away => None,
            Self::Connecting(on)
            | Self::Welcomed(on)
            | Self::Subscribed(on, _)
            | Self::Closed(on) => Some(on),
        }
    }

    pub fn count_answer(&mut self) {
        if let Self::Subscribed(_, unanswered) = self {
            *unanswered -= 1;
        }
    }
}

pub(super) fn link<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize) -> &mut Link {
    &mut kernel.feature().links[position]
}

/// Takes each step that the kernel's answers and the state of the link allow.
pub(super) fn advance<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize) {
    let now = kernel.now();
    loop {
        let Link { local, far, .. } = *link(kernel, position);
        match (local, far) {
            (Local::New, _) | (Local::Away, Far::Accepted(..)) => connect(kernel, position),
            (Local::Welcomed(on), _) => subscribe(kernel, position, on),
            (Local::Subscribed(_, 0) | Local::Closed(_), Far::Down) => disconnect(kernel, position),
            (Local::Subscribed(_, 0), Far::Accepted(terms, _))
                if link(kernel, position).open(terms, now) => {}
            (Local::Subscribed(on, _), _) if settle(kernel, position, on) => {}
            (Local::Subscribed(on, _), _) => return retry(kernel, position, on),
            _ => return,
        }
    }
}

fn connect<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize) {
    let on = kernel.open();
    let link = link(kernel, position);
    link.local = Local::Connecting(on);
    let lifetime = match &link.settings {
        Some(settings) if settings.local_clean_session => Lifetime::Connection,
        Some(_) => Lifetime::Forever,
        None => Lifetime::Unstated,
    };
    let connect_request = ConnectRequest {
        credentials: Credentials::Own,
        clean_start: lifetime == Lifetime::Connection,
        lifetime,
        // The bridge keeps to the other broker's window itself, since events that are set aside do
        // not count in that.
        window: u16::MAX,
        ..ConnectRequest::new(Rc::clone(&link.identity))
    };
    kernel.connect(on, connect_request);
}

fn subscribe<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize, on: ConnectionId) {
    let forgets = link(kernel, position).ids.are_received_stale;
    let stale_ids = if forgets { received_ids(kernel, on) } else { Vec::new() };
    let link = link(kernel, position);
    let (settings, wanted) = (link.settings.clone(), link.topics.local_subscriptions());
    let mut stale = mem::take(&mut link.subscribed);
    stale.retain(|name| wanted.iter().all(|(filter, _)| filter != name));
    link.local = Local::Subscribed(on, wanted.len() + stale.len() + stale_ids.len());
    // The other broker may lack retained events if a session was lost, or the settings are new.
    let resends = settings.as_ref().is_some_and(|it| it.resend_retained || it.local_clean_session);
    let retain_handling = match link.far {
        Far::Accepted(..) if resends || !link.was_up => RetainHandling::Always,
        _ => RetainHandling::Never,
    };
    let tag = Request::Prepare.into();
    stale_ids.into_iter().for_each(|id| kernel.release(on, tag, id));
    stale.iter().for_each(|name| kernel.unsubscribe(on, tag, name));
    let Some(settings) = settings else { return };
    let options = |qos| SubscribeOptions {
        qos,
        no_local: true,
        retain_as_published: true,
        retain_handling,
        identifier: 0,
    };
    let keys = Some(("where", &*settings.r#where)).filter(|(_, text)| !text.is_empty());
    let all = wanted.iter().map(|(filter, qos)| (tag, &**filter, options(*qos)));
    kernel.subscribe(on, keys.as_slice(), all);
}

/// The ids of the QoS 2 events that have come in, and that the other broker has yet to release.
fn received_ids<P: Has<Bridge>>(kernel: &mut Kernel<P>, on: ConnectionId) -> Vec<PacketId> {
    packet_ids::all().filter(|id| kernel.has_received(on, *id)).collect()
}

/// What it has not had acknowledged stays in its queue.
pub(super) fn disconnect<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize) {
    if let Some(on) = link(kernel, position).local.connection() {
        if link(kernel, position).settings.as_ref().is_some_and(|it| it.local_clean_session) {
            let received = received_ids(kernel, on);
            link(kernel, position).ids.carried_over.extend(received);
        }
        kernel.free(on);
        let memory_limit = kernel.with_context(|cx| cx.memory_limit());
        let link = link(kernel, position);
        link.local = Local::Away;
        link.settled.clear();
        link.releases.clear();
        link.inbound = InboundQueue::new(memory_limit);
    }
}

/// Offers each broker what it has yet to take, as far as that is due and the time slice lasts.
fn retry<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize, on: ConnectionId) {
    let now = kernel.now();
    if link(kernel, position).attempts.begin_resend(now) {
        kernel.resend(on);
    }
    while let Some((event, ack)) = link(kernel, position).inbound.next(now) {
        match ack {
            None => kernel.publish(on, &event.view()),
            Some(ack) if kernel.publish_acknowledged(on, &event.view(), ack) => {}
            Some(_) => link(kernel, position).inbound.block(),
        }
        if kernel.must_yield() {
            return;
        }
    }
}

/// Acts on what the end of the connection to the other broker says of the event under way.
pub(super) fn judge_hang_up<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize) {
    let link = link(kernel, position);
    let name = &link.name;
    match (link.attempts.end(), link.local.connection()) {
        (Some(Verdict::SetAside(topic)), _) => log::warn!(
            "bridge {name:?}: has set aside an event on {topic:?}, since the other broker keeps \
             hanging up on it"
        ),
        (Some(Verdict::GiveUp(id, topic)), Some(on)) => {
            log::warn!("bridge {name:?}: gives up the event on {topic:?} that was set aside");
            kernel.count_drop(on, "the other broker hangs up on it, and takes others");
            finish(kernel, on, id);
        }
        _ => {}
    }
}

/// Acknowledges what the other broker will not, and says whether there was any.
fn settle<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize, on: ConnectionId) -> bool {
    for _ in 0..mem::take(&mut link(kernel, position).unfit) {
        kernel.count_drop(on, "without its local prefix, its topic is none, or begins with `$`");
    }
    let settled = mem::take(&mut link(kernel, position).settled);
    settled.iter().for_each(|id| finish(kernel, on, *id));
    !settled.is_empty()
}

/// Takes an event out of the bridge's queue at once, whatever its QoS there.
pub(super) fn finish<P: Has<Bridge>>(kernel: &mut Kernel<P>, on: ConnectionId, id: PacketId) {
    if !kernel.acknowledge(on, id, Receipt::Acknowledged) {
        kernel.acknowledge(on, id, Receipt::Declined);
    }
}
