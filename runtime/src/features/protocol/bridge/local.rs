//! A bridge as a client of this broker. It is connected while its link is up, and once at the start,
//! so that its subscriptions collect from then on.

use std::mem;
use std::rc::Rc;

use super::Bridge;
use super::attempts::Verdict;
use super::link::{Far, Link};
use crate::features::common::inbound_queue::InboundQueue;
use crate::kernel::{Has, Kernel};
use crate::plugin::{Receipt, Tag};
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::event::QoS;
use crate::types::ids::ConnectionId;
use crate::types::route::{RetainHandling, SubscribeOptions};

/// Marks the requests about its subscriptions. Each lower tag is the packet identifier of an event.
pub(super) const SUBSCRIBING: Tag = Tag(1 << 16);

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
    loop {
        let Link { local, far, .. } = *link(kernel, position);
        match (local, far) {
            (Local::New, _) | (Local::Away, Far::Accepted(..)) => connect(kernel, position),
            (Local::Welcomed(on), _) => subscribe(kernel, position, on),
            (Local::Subscribed(_, 0) | Local::Closed(_), Far::Down) => disconnect(kernel, position),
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
    let connect_request = ConnectRequest {
        credentials: Credentials::Own,
        clean_start: false,
        lifetime: if link.settings.is_some() { Lifetime::Forever } else { Lifetime::Unstated },
        // It keeps to the other broker's by itself, since events that are set aside take none of it.
        window: u16::MAX,
        ..ConnectRequest::new(Rc::clone(&link.identity))
    };
    kernel.connect(on, connect_request);
}

fn subscribe<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize, on: ConnectionId) {
    let link = link(kernel, position);
    let settings = link.settings.clone();
    let filters = Vec::from_iter(settings.iter().flat_map(|it| it.local_filters()));
    let mut stale = mem::take(&mut link.subscribed);
    stale.retain(|name| !filters.contains(name));
    link.local = Local::Subscribed(on, filters.len() + stale.len());
    // The other broker may lack retained events if it has lost the session, or the settings are new.
    let retain_handling = match link.far {
        Far::Accepted(..) if !link.was_up => RetainHandling::Always,
        _ => RetainHandling::Never,
    };
    stale.iter().for_each(|name| kernel.unsubscribe(on, SUBSCRIBING, name));
    let Some(settings) = settings else { return };
    let qos = if settings.qos == 0 { QoS::AtMostOnce } else { QoS::AtLeastOnce };
    let options = SubscribeOptions {
        qos,
        no_local: true,
        retain_as_published: true,
        retain_handling,
        identifier: 0,
    };
    let keys = Some(("where", &*settings.r#where)).filter(|(_, text)| !text.is_empty());
    kernel.subscribe(on, keys.as_slice(), filters.iter().map(|it| (SUBSCRIBING, &**it, options)));
}

/// What it has not had acknowledged stays in its queue.
pub(super) fn disconnect<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize) {
    if let Some(on) = link(kernel, position).local.connection() {
        kernel.free(on);
        let memory_limit = kernel.with_context(|cx| cx.memory_limit());
        let link = link(kernel, position);
        link.local = Local::Away;
        link.settled.clear();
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
            kernel.acknowledge(on, id, Receipt::Acknowledged);
        }
        _ => {}
    }
}

/// Acknowledges what the other broker will not, and says whether there was any.
fn settle<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize, on: ConnectionId) -> bool {
    for _ in 0..mem::take(&mut link(kernel, position).unfit) {
        kernel.count_drop(on, "without `local-prefix`, its topic is none, or begins with `$`");
    }
    let settled = mem::take(&mut link(kernel, position).settled);
    settled.iter().for_each(|id| _ = kernel.acknowledge(on, *id, Receipt::Acknowledged));
    !settled.is_empty()
}
