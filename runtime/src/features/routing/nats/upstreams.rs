//! What this broker takes from NATS: the subjects that its clients want, and no others.

use std::rc::Rc;

use foldhash::HashMap;

use super::groups::{self, Presence, PresenceChange};
use super::subject;
use super::worker::{Order, PROBES, UpstreamId};
use crate::plugin::{Context, Lifecycle};
use crate::types::ids::SubscriptionId;
use crate::types::topics;

/// Whom an upstream subscription's messages are for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// All subscriptions outside groups.
    Subscribers,
    /// The group with this lead.
    Group(SubscriptionId),
    /// The rules with this topic filter, if a native client has published.
    Rules(&'static str),
}

#[derive(Default)]
pub(super) struct Upstreams {
    count: u64,
    purposes: HashMap<UpstreamId, Purpose>,
    /// With how many subscriptions have that topic filter.
    by_filter: HashMap<Rc<str>, (UpstreamId, usize)>,
    by_subscription: HashMap<SubscriptionId, UpstreamId>,
    presence: Presence,
}

impl Upstreams {
    pub fn purpose(&self, id: UpstreamId) -> Option<Purpose> {
        self.purposes.get(&id).copied()
    }

    /// The upstream subscription of a subscription, or of the group whose lead it is.
    pub fn of(&self, subscription: SubscriptionId) -> Option<UpstreamId> {
        self.by_subscription.get(&subscription).copied()
    }

    pub fn open(
        &mut self,
        purpose: Purpose,
        filter: &str,
        queue: Option<String>,
        orders: &mut Vec<Order>,
    ) -> UpstreamId {
        self.count += 1;
        let id = UpstreamId(PROBES.0 + self.count);
        self.purposes.insert(id, purpose);
        orders.push(Order::Subscribe { id, subjects: subject::of_filter(filter), queue });
        id
    }

    fn close(&mut self, id: UpstreamId, orders: &mut Vec<Order>) {
        self.purposes.remove(&id);
        orders.push(Order::Unsubscribe(id));
    }

    pub fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &Context<'_>, orders: &mut Vec<Order>) {
        for change in self.presence.lifecycle(event, cx) {
            match change {
                PresenceChange::Present(lead) => {
                    let (filter, queue) =
                        (cx.subscription(lead).topic(), groups::name_of(lead, cx));
                    let id = self.open(Purpose::Group(lead), filter, Some(queue), orders);
                    self.by_subscription.insert(lead, id);
                }
                PresenceChange::Absent(lead) => {
                    self.by_subscription
                        .remove(&lead)
                        .into_iter()
                        .for_each(|id| self.close(id, orders));
                }
            }
        }
        match *event {
            Lifecycle::Subscribed(_, id) if !self.by_subscription.contains_key(&id) => {
                let filter = cx.subscription(id).topic();
                if cx.subscription(id).lead().is_some() || topics::is_system(filter) {
                    return;
                }
                let known = self.by_filter.get(filter).copied();
                let (upstream, count) = known
                    .unwrap_or_else(|| (self.open(Purpose::Subscribers, filter, None, orders), 0));
                self.by_filter.insert(filter.into(), (upstream, count + 1));
                self.by_subscription.insert(id, upstream);
            }
            Lifecycle::Unsubscribed(_, id) if self.by_subscription.remove(&id).is_some() => {
                match self.by_filter.remove_entry(cx.subscription(id).topic()) {
                    Some((_, (upstream, 1))) => self.close(upstream, orders),
                    Some((filter, (upstream, count))) => {
                        _ = self.by_filter.insert(filter, (upstream, count - 1))
                    }
                    None => {}
                }
            }
            _ => {}
        }
    }
}
