//! A client's subscriptions, present and former, and which stream an event is for.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::subscription_request::{SubscriptionRequest, identifier_of};
use crate::client::QoS;
use crate::client::inbox::Inbox;
use crate::client::since::Since;
use crate::types::topics;

/// Stands for the subscription of an event that names none, since another program made it.
pub const NO_IDENTIFIER: u32 = 0;
/// Beyond so many former subscriptions, those whose streams are gone are forgotten.
const MAX_UNSUBSCRIBED: usize = 1 << 16;

/// A subscription as the broker knows it.
pub struct Subscribed {
    pub filter: String,
    pub identifier: u32,
    pub qos: QoS,
    pub wants_retained: bool,
    pub since: Option<Arc<Since>>,
    pub inbox: Arc<Inbox>,
    is_shared: bool,
}

/// A subscription that this client has ended. The broker still sends what it had queued for it.
struct Unsubscribed {
    inbox: Weak<Inbox>,
    qos: QoS,
    is_shared: bool,
    /// Whether its events are kept for a later stream, run or member of its group.
    keeps_events: bool,
}

/// Where an event for a subscription goes.
pub enum Destination {
    /// To this stream, which has asked for that QoS.
    Stream(Arc<Inbox>, QoS),
    /// It stays in the session, for a stream that there may be later.
    Unclaimed,
    /// It is discarded.
    Discard,
}

#[derive(Default)]
pub struct Subscriptions {
    /// By identifier, each with whether the broker has agreed to it.
    active: BTreeMap<u32, (Arc<Subscribed>, bool)>,
    /// By the address of the inbox.
    identifiers: HashMap<usize, u32>,
    unsubscribed: HashMap<u32, Unsubscribed>,
    /// Whether the session outlasts its connection.
    pub is_persistent: bool,
    /// Whether the application wants nothing of the subscriptions that only earlier runs made.
    discards_unknown: bool,
}

impl Subscriptions {
    /// Whether `request` is that of a member of a group which this client has joined already.
    pub fn has_joined(&self, request: &SubscriptionRequest) -> bool {
        let filter = request.topic_filter(0);
        let known = self.active.get(&identifier_of(&filter));
        request.group.is_some() && known.is_some_and(|(subscribed, _)| subscribed.filter == filter)
    }

    pub fn subscribe(
        &mut self,
        request: &SubscriptionRequest,
        inbox: Arc<Inbox>,
    ) -> Arc<Subscribed> {
        let mut variant = 0;
        let (filter, identifier) = loop {
            let filter = request.topic_filter(variant);
            let identifier = identifier_of(&filter);
            if !self.active.contains_key(&identifier) {
                break (filter, identifier);
            }
            variant += 1;
        };
        self.unsubscribed.remove(&identifier);
        self.identifiers.insert(Arc::as_ptr(&inbox).addr(), identifier);
        let subscribed = Arc::new(Subscribed {
            filter,
            identifier,
            qos: request.qos,
            wants_retained: request.wants_retained,
            since: request.since.clone(),
            inbox,
            is_shared: request.group.is_some(),
        });
        self.active.insert(identifier, (Arc::clone(&subscribed), false));
        subscribed
    }

    /// Takes out the subscription that the application has ended.
    pub fn unsubscribe(&mut self, inbox: &Arc<Inbox>) -> Option<Arc<Subscribed>> {
        let subscribed = self.remove(inbox)?;
        let Subscribed { identifier, qos, is_shared, .. } = *subscribed;
        if qos > QoS::AtMostOnce {
            if self.unsubscribed.len() >= MAX_UNSUBSCRIBED {
                self.unsubscribed.retain(|_, it| it.is_shared || it.inbox.strong_count() > 0);
            }
            let keeps_events = is_shared || self.is_persistent;
            let unsubscribed =
                Unsubscribed { inbox: Arc::downgrade(inbox), qos, is_shared, keeps_events };
            self.unsubscribed.insert(identifier, unsubscribed);
        }
        Some(subscribed)
    }

    fn remove(&mut self, inbox: &Arc<Inbox>) -> Option<Arc<Subscribed>> {
        let identifier = self.identifiers.remove(&Arc::as_ptr(inbox).addr())?;
        self.active.remove(&identifier).map(|(subscribed, _)| subscribed)
    }

    /// Records the result of a SUBACK, and returns whether the subscription was still active.
    pub fn take_suback(&mut self, subscribed: &Arc<Subscribed>, is_success: bool) -> bool {
        match self.active.get_mut(&subscribed.identifier) {
            Some((own, is_granted)) if Arc::ptr_eq(own, subscribed) => *is_granted = is_success,
            _ => return false,
        }
        if !is_success {
            self.remove(&subscribed.inbox);
        }
        true
    }

    /// Forgets a session that the broker no longer has, and returns the subscriptions to make again.
    pub fn forget_session(&mut self) -> Vec<Arc<Subscribed>> {
        self.unsubscribed.clear();
        let granted = self.active.values_mut().filter(|(_, is_granted)| *is_granted);
        let forget = |(subscribed, is_granted): &mut (Arc<Subscribed>, bool)| {
            *is_granted = false;
            Arc::clone(subscribed)
        };
        granted.map(forget).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Subscribed> {
        self.active.values().map(|(subscribed, _)| &**subscribed)
    }

    pub fn get(&self, identifier: u32, topic: &str) -> Option<&Subscribed> {
        if identifier == NO_IDENTIFIER {
            return self.iter().find(|subscribed| topics::matches(&subscribed.filter, topic));
        }
        self.active.get(&identifier).map(|(subscribed, _)| &**subscribed)
    }

    pub fn destination(&self, identifier: u32, topic: &str) -> Destination {
        let (stream, keeps_events) =
            match (self.get(identifier, topic), self.unsubscribed.get(&identifier)) {
                (Some(it), _) => {
                    (Some((Arc::clone(&it.inbox), it.qos)), it.is_shared || self.is_persistent)
                }
                (None, Some(it)) => {
                    (it.inbox.upgrade().map(|inbox| (inbox, it.qos)), it.keeps_events)
                }
                (None, None) => (None, self.is_persistent && !self.discards_unknown),
            };
        match stream.filter(|(inbox, _)| inbox.ending().is_none()) {
            Some((inbox, qos)) => Destination::Stream(inbox, qos),
            None if keeps_events => Destination::Unclaimed,
            None => Destination::Discard,
        }
    }

    /// Stops keeping the events of this subscription, if its stream was dropped. Those of a group
    /// are kept, since its other members want them.
    pub fn discard_if_dropped(&mut self, identifier: u32) {
        if let Some(unsubscribed) =
            self.unsubscribed.get_mut(&identifier).filter(|it| it.stream().is_none())
        {
            unsubscribed.keeps_events &= unsubscribed.is_shared;
        }
    }

    /// Stops keeping the events of any subscription that has no stream now.
    pub fn discard_streamless(&mut self) {
        self.unsubscribed
            .values_mut()
            .for_each(|unsubscribed| unsubscribed.keeps_events &= unsubscribed.stream().is_some());
        self.discards_unknown = true;
    }
}

impl Unsubscribed {
    /// Its stream, if that is only deactivated.
    fn stream(&self) -> Option<Arc<Inbox>> {
        self.inbox.upgrade().filter(|inbox| inbox.ending().is_none())
    }
}
