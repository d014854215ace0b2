//! Where subscriptions with `since` get their events from. Users cannot fill this role.

use std::collections::VecDeque;
use std::time::{Duration, UNIX_EPOCH};

use super::Context;
use crate::types::event::{Envelope, Event, PropertiesBuf, Property, QoS, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::keys::{Keys, SubscriptionRequest};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// An event's place in the history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Higher than that of any earlier event.
    pub offset: u64,
    /// When it came.
    pub time: Time,
    /// What the wall clock showed then, in milliseconds since the Unix epoch.
    pub unix_millis: u64,
}

impl Place {
    /// Gives `work` the event as a subscription with `since` gets it. Only the broker may say where
    /// an event stands, so the publisher's properties of those names are left out.
    ///
    /// One that has a place goes at QoS 1 or higher if the subscription does, or it would overtake
    /// earlier ones in the queue.
    pub(crate) fn label<T>(
        place: Option<Self>,
        event: &Event<'_>,
        work: impl FnOnce(&Event<'_>) -> T,
    ) -> T {
        let (mut properties, mut envelope) = (PropertiesBuf::default(), *event.envelope());
        for property in event.properties() {
            if !matches!(property, Property::Named(Keys::TIME | Keys::OFFSET, _)) {
                properties.push(property);
            }
        }
        if let Some(Self { offset, unix_millis, .. }) = place {
            properties.push(Property::Named(Keys::TIME, &Self::format_time(unix_millis)));
            properties.push(Property::Named(Keys::OFFSET, &offset.to_string()));
            envelope = Envelope { qos: envelope.qos.max(QoS::AtLeastOnce), ..envelope };
        }
        let (topic, payload) = (event.topic(), event.payload());
        work(&Event::new(topic, properties.view(), payload, event.publisher(), envelope))
    }

    /// A time in the form of RFC 3339.
    pub(crate) fn format_time(unix_millis: u64) -> String {
        /// The end of the year 9999, after which there is no such form.
        const LATEST: u64 = 253_402_300_799_999;
        let time = UNIX_EPOCH + Duration::from_millis(unix_millis.min(LATEST));
        humantime::format_rfc3339_millis(time).to_string()
    }
}

/// How an event comes to be routed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// This broker has accepted it.
    Local,
    /// Another broker of the cluster has.
    Cluster,
    /// It comes over a link, or from a native NATS client.
    Outside,
    /// It has been routed before, and has waited at a boundary since.
    Delayed,
}

/// What becomes of the event being routed, for one subscription with `since`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offered {
    /// It is the subscription's next.
    Next(Place),
    /// The subscription reads it from the history, or does not want it.
    Withheld,
    /// The subscription will not find it in the history.
    Unkept {
        /// Whether the subscription has had all that is there.
        is_caught_up: bool,
    },
}

/// What a subscription finds at its position in the history.
#[derive(Clone, Debug)]
pub enum Peeked {
    /// An event, which has yet to pass the gate and the filter.
    Event(Place, SharedEvent),
    /// Nothing more so far.
    End,
    /// The store is being read. The session is woken when it has answered.
    Pending,
}

/// How far the operator of a subscription with `since` has come.
#[derive(Debug, Default)]
pub struct OperatorProgress {
    /// The last event that it has had, and its clock, which never goes back.
    pub place: Place,
    /// Its results that wait for room.
    pub results: VecDeque<(Place, SharedEvent)>,
}

/// Keeps events, and the position of each subscription with `since` among them.
///
/// Such a subscription is either *reading*, and is fed from the store as it has room, or *live*, and
/// takes events as they are routed.
pub trait Archive {
    /// Says whether a subscription with `since` can be served.
    fn check(
        &self,
        requested: &SubscriptionRequest<'_>,
        has_operator: bool,
        cx: &Context<'_>,
    ) -> Result<(), Refusal>;

    /// Lets a subscription begin that is being acknowledged, and gives what its client should know.
    fn confirm(&mut self, id: SubscriptionId, cx: &mut Context<'_>) -> Option<String>;

    /// Hears of the event that is about to be handed to its routes, and keeps it if it should.
    fn keep(&mut self, event: &Event<'_>, arrival: Arrival, cx: &mut Context<'_>);

    /// Says whether a subscription is to get that event now.
    fn offer(&self, id: SubscriptionId) -> Offered;

    /// Has a live subscription read on from `offset`, since it has no room for that event.
    fn fall_back(&mut self, id: SubscriptionId, offset: u64, cx: &mut Context<'_>);

    /// The session's subscriptions that are reading, or that have an operator.
    fn readers_of(&self, session: SessionId) -> Vec<SubscriptionId>;

    /// What is at a subscription's position.
    fn peek(&mut self, id: SubscriptionId, cx: &mut Context<'_>) -> Peeked;

    /// Moves a subscription past the event at its position.
    fn advance(&mut self, id: SubscriptionId);

    /// Stores a subscription's position with what has been queued for it.
    fn save(&mut self, id: SubscriptionId, cx: &mut Context<'_>);

    /// Has a subscription's session woken at a time, in place of any other.
    fn wake_at(&mut self, id: SubscriptionId, time: Option<Time>);

    /// The progress of a subscription's operator, if it has one.
    fn progress(&mut self, id: SubscriptionId) -> Option<&mut OperatorProgress>;
}
