//! A subscription's options, and the route that stands for it in a routing core.

use crate::types::event::QoS;
use crate::types::ids::{SessionId, SubscriptionId};

/// Whether a subscriber wants the events that were retained before it came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RetainHandling {
    /// Each time that it subscribes.
    #[default]
    Always,
    /// Unless it had the subscription already.
    IfNew,
    /// No.
    Never,
}

/// How a subscriber wants its events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SubscribeOptions {
    /// The highest QoS that it wants.
    pub qos: QoS,
    /// Whether to leave out what it publishes itself.
    pub no_local: bool,
    /// Whether live events keep their retain flag.
    pub retain_as_published: bool,
    /// Whether it wants retained events.
    pub retain_handling: RetainHandling,
    /// Its own number for the subscription, or zero.
    pub identifier: u32,
}

/// What a core keeps for a subscription. It holds all that an ordinary delivery needs, which
/// spares the message path a cache miss on the subscription itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub(crate) subscription: SubscriptionId,
    pub(crate) session: SessionId,
    pub(crate) identifier: u32,
    pub(crate) qos: QoS,
    pub(crate) no_local: bool,
    pub(crate) retain_as_published: bool,
    /// Whether there is no group, prefix, `since`, operator or policy on the way.
    pub(crate) is_direct: bool,
}

impl Route {
    /// A direct route with default options, for trying a core outside a kernel.
    pub fn to(subscription: SubscriptionId) -> Self {
        Self::new(subscription, SessionId::NOBODY, &SubscribeOptions::default(), true)
    }

    pub(crate) fn new(
        subscription: SubscriptionId,
        session: SessionId,
        options: &SubscribeOptions,
        is_direct: bool,
    ) -> Self {
        let SubscribeOptions { qos, no_local, retain_as_published, identifier, .. } = *options;
        Self { subscription, session, identifier, qos, no_local, retain_as_published, is_direct }
    }

    /// The route of a shared group. It has no use for an identifier, and keeps its payer there.
    pub(crate) fn lead(subscription: SubscriptionId, payer: SessionId) -> Self {
        let options = SubscribeOptions { identifier: payer.index() as u32, ..<_>::default() };
        Self::new(subscription, SessionId::NOBODY, &options, false)
    }

    /// Whose limits it counts against. For a shared group that is one of its members.
    pub fn payer(self) -> SessionId {
        self.session().unwrap_or(SessionId::from_index(self.identifier as usize))
    }

    /// The subscription that it stands for.
    #[inline]
    pub fn subscription(self) -> SubscriptionId {
        self.subscription
    }

    /// Whose it is, unless it belongs to a shared group as a whole.
    pub fn session(self) -> Option<SessionId> {
        (!self.is_lead()).then_some(self.session)
    }

    /// Whether it belongs to a shared group as a whole.
    #[inline]
    pub(crate) fn is_lead(self) -> bool {
        self.session == SessionId::NOBODY
    }
}
