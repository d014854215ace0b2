//! The one way in. Every event passes the checks that its source calls for, and is then routed.

use std::mem;

use super::crossing::stamp;
use super::{DeliveryRoles, Kernel, Product, commands};
use crate::plugin::{
    Cluster, Context, Core, Course, InputFilter, Limiter, Metric, Service, Stamp, Validator,
    Verdict,
};
use crate::types::event::{Event, Identity, Origin};
use crate::types::ids::{ConnectionId, SessionId};
use crate::types::refusal::{Cause, Refusal};
use crate::types::registry::Capability;
use crate::types::route::Route;
use crate::types::topics;

/// Topics on which only the broker publishes. Clients trust what arrives there.
const RESERVED: [&str; 5] = ["$SYS/", "$sub/", "$share/", "$reply/", commands::PREFIX];
/// The exception: a bridge that dials this broker says there whether it is up.
const BRIDGE_STATE: &str = "$SYS/broker/connection/+/state";

/// Where an event comes from.
///
/// | Source | Rate limit | Rights of | Input filters | Validators | A full queue |
/// |---|---|---|---|---|---|
/// | `Client` | yes | publisher | yes | yes | refuses it |
/// | `Command` | | publisher | yes | yes | |
/// | `Plugin` | | a will's publisher | yes | yes | takes or drops it |
/// | `Admitted` | | | | yes | takes or drops it |
/// | `Link` | | the link | | | refuses it |
/// | `Cluster` | | | | | takes it |
/// | `Foreign` | | | yes | | takes it |
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// A client publishes it.
    Client(ConnectionId),
    /// A client's command holds it. It is checked now, and routed later as `Admitted`.
    Command,
    /// A feature has made it, or it is a will.
    Plugin,
    /// It has passed the input filters before.
    Admitted,
    /// Another broker has accepted it, and sends it over the link with this session.
    Link(SessionId),
    /// Another broker of the cluster has accepted it.
    Cluster(Way),
    /// A native NATS client has published it, and it comes through the cluster.
    Foreign(Way),
}

/// For which subscriptions an event has come through a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// For those that would get it at once, had it been published here.
    Live,
    /// For some of those that the cluster [diverts](Cluster::divert).
    Diverted,
}

/// Leaves out the routes that an event from another broker has not come for.
pub(super) type Narrow<'a, P> = Option<&'a mut dyn FnMut(&mut Vec<Route>, &mut P, &Context<'_>)>;

/// What the checks leave of an event.
pub(super) enum Entry {
    Unchanged,
    Changed(Stamp),
    Dropped,
}

impl Source {
    /// Whether this broker is the one that accepts the event, and so stores it and runs its rules.
    #[inline(always)]
    fn is_local(self) -> bool {
        matches!(self, Self::Client(_) | Self::Command | Self::Plugin | Self::Admitted)
    }
}

impl<P: Product> Kernel<P> {
    /// Checks and routes an event, and says whether any subscription matched.
    pub(super) fn ingress(
        &mut self,
        event: &Event<'_>,
        source: Source,
        narrow: Narrow<'_, P>,
    ) -> Result<bool, Refusal> {
        if !matches!(source, Source::Plugin | Source::Admitted) {
            self.cx.counters.add(Metric::Received, 1);
            self.cx.counters.add(Metric::ReceivedBytes, event.payload().len() as u64);
        }
        if let Source::Client(on) = source {
            #[cfg(feature = "admin")]
            if let Some(session) = self.connections.get(on.index()).and_then(|it| it.session()) {
                let [events, bytes] = &mut self.cx.sessions[session].activity.received;
                (*events, *bytes) = (*events + 1, *bytes + event.payload().len() as u64);
            }
            if event.envelope().retain {
                self.require(Capability::RetainedMessages)?;
            }
            self.rate_limit(on, event.size())?;
        }
        let entry = check(&mut self.product, event, source, &mut self.cx)?;
        let event = match &entry {
            Entry::Unchanged => event,
            Entry::Changed(stamp) => &stamp.on(event),
            Entry::Dropped => return Ok(false),
        };
        self.route(event, source, narrow)
    }

    /// Counts a request of `size` bytes against its client's rate limits.
    #[inline(always)]
    pub(super) fn rate_limit(&mut self, on: ConnectionId, size: u64) -> Result<(), Refusal> {
        if crate::plugin::is_empty(&self.product.limiters()) {
            return Ok(());
        }
        let session = self.connections.get(on.index()).and_then(|it| it.session());
        session.map_or(Ok(()), |it| self.product.limiters().limit_request(it, size, &mut self.cx))
    }

    #[inline(always)]
    fn route(
        &mut self,
        event: &Event<'_>,
        source: Source,
        narrow: Narrow<'_, P>,
    ) -> Result<bool, Refusal> {
        #[cfg(feature = "_boundaries")]
        if let Some(boundaries) = self.product.boundaries()
            && boundaries.begin(event, source == Source::Admitted, &self.cx)? == Course::Branching
        {
            return self.route_branching(event, Some(source));
        }
        let mut routes = mem::take(&mut self.scratch.routes);
        routes.clear();
        self.find_routes(event, &mut routes);
        let mut is_heard_elsewhere = false;
        if !matches!(source, Source::Cluster(Way::Diverted) | Source::Foreign(Way::Diverted)) {
            if !source.is_local() {
                self.product.services().relayed(event, &mut self.cx);
            }
            is_heard_elsewhere = self.product.clusters().divert(event, &mut routes);
        }
        if cfg!(feature = "_foreign")
            && let Some(narrow) = narrow
        {
            narrow(&mut routes, &mut self.product, &self.cx);
        }
        let admitted = self.admit_to_queues(&mut routes, event, source);
        if admitted.is_ok() {
            if source.is_local() {
                self.product.services().published(event, &mut self.cx);
            }
            #[cfg(feature = "history")]
            self.keep_in_history(event, Some(source));
            self.fan_out(&mut routes, event);
        }
        let heard = is_heard_elsewhere || !routes.is_empty();
        self.scratch.routes = routes;
        admitted.map(|()| heard)
    }

    /// Finds the routes that match and pass the gate. A group's members pass it later, one by one.
    #[inline(always)]
    pub(super) fn find_routes(&mut self, event: &Event<'_>, routes: &mut Vec<Route>) {
        #[cfg(feature = "_allowance")]
        self.cx.allowances.begin_event(event.size());
        self.product.cores().route(event, routes, &mut self.cx);
        if !self.endings.is_empty() {
            self.leave_out_ending(routes);
        }
        // The usual case needs no loop.
        if let [only] = routes[..]
            && only.is_direct
        {
            return routes.truncate(self.passes_gate(only, event).into());
        }
        routes.retain(|&route| {
            #[cfg(feature = "_allowance")]
            if !route.is_direct && !self.charge_route(route) {
                return false;
            }
            route.is_lead() || self.passes_gate(route, event)
        });
    }
}

/// Makes the checks of an event that need no knowledge of its receivers.
#[inline(always)]
pub(super) fn check(
    product: &mut impl Product,
    event: &Event<'_>,
    source: Source,
    cx: &mut Context<'_>,
) -> Result<Entry, Refusal> {
    match source {
        Source::Client(_) | Source::Command => check_topic(event.publisher(), event.topic(), cx)?,
        Source::Link(link) => check_topic(cx.session(link).identity(), event.topic(), cx)?,
        Source::Plugin if event.envelope().origin == Origin::Client => {
            cx.authorize_publish(event.publisher(), event.topic())?;
        }
        Source::Plugin | Source::Admitted | Source::Cluster(_) | Source::Foreign(_) => {}
    }
    let mut change = stamp(product.boundaries(), event, cx)?;
    if !matches!(source, Source::Admitted | Source::Link(_) | Source::Cluster(_)) {
        let verdict = match &change {
            Some(stamp) => product.input_filters().inbound(&stamp.on(event), cx)?,
            None => product.input_filters().inbound(event, cx)?,
        };
        match verdict {
            Verdict::Pass => {}
            Verdict::Replace(new) => {
                let stamp = stamp(product.boundaries(), &new.view(), cx)?;
                let stamped = stamp.map(|stamp| stamp.on(&new.view()).share());
                change = Some(Stamp::Event(stamped.unwrap_or(new)));
            }
            Verdict::Drop => return Ok(Entry::Dropped),
        }
    }
    if source.is_local() {
        match &change {
            Some(stamp) => product.validators().check_event(&stamp.on(event), cx)?,
            None => product.validators().check_event(event, cx)?,
        }
    }
    Ok(change.map_or(Entry::Unchanged, Entry::Changed))
}

/// Says whether `client` may publish on `topic`.
#[inline(always)]
pub(super) fn check_topic(client: &Identity, topic: &str, cx: &Context<'_>) -> Result<(), Refusal> {
    check_unreserved(topic)?;
    cx.authorize_publish(client, topic)
}

#[inline(always)]
pub(super) fn check_unreserved(topic: &str) -> Result<(), Refusal> {
    #[cold]
    #[inline(never)]
    fn is_reserved(topic: &str) -> bool {
        RESERVED.iter().any(|prefix| topic.starts_with(prefix))
            && !topics::matches(BRIDGE_STATE, topic)
    }

    if topics::is_system(topic) && is_reserved(topic) {
        return Err(Refusal::new(Cause::ReservedTopic, "only the broker publishes there"));
    }
    Ok(())
}
