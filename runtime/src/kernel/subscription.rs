//! Subscriptions, and the routes that stand for them in the cores.

use super::requested::SubscriptionRequest;
use super::{Keys, SessionId};
use crate::plugin::{Interest, Operator, Pace, Selection};
use crate::query::filter::Filter;
use crate::types::event::QoS;

/// A subscription's place in the kernel. Ids are small and dense, so they can index a plug-in's
/// table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriptionId(u32);

impl SubscriptionId {
    /// The id whose [`index`](Self::index) this is.
    #[doc(hidden)]
    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its place in a table.
    #[inline]
    #[doc(hidden)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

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
    pub(super) subscription: SubscriptionId,
    pub(super) session: SessionId,
    pub(super) identifier: u32,
    pub(super) qos: QoS,
    pub(super) no_local: bool,
    pub(super) retain_as_published: bool,
    /// Whether there is no group, prefix, operator or policy on the way.
    pub(super) is_direct: bool,
}

impl Route {
    /// A direct route with default options, for trying a core outside a kernel.
    pub fn to(subscription: SubscriptionId) -> Self {
        Self::new(subscription, SessionId::NOBODY, &SubscribeOptions::default(), true)
    }

    pub(super) fn new(
        subscription: SubscriptionId,
        session: SessionId,
        options: &SubscribeOptions,
        is_direct: bool,
    ) -> Self {
        let SubscribeOptions { qos, no_local, retain_as_published, identifier, .. } = *options;
        Self { subscription, session, identifier, qos, no_local, retain_as_published, is_direct }
    }

    /// The route of a shared group. It has no use for an identifier, and keeps its founder there.
    pub(super) fn lead(subscription: SubscriptionId, founder: SessionId) -> Self {
        let options = SubscribeOptions { identifier: founder.index() as u32, ..<_>::default() };
        Self::new(subscription, SessionId::NOBODY, &options, false)
    }

    /// Whose limits it counts against. A shared group's founder may have gone.
    pub fn payer(self) -> SessionId {
        self.session().unwrap_or(SessionId::from_index(self.identifier as usize))
    }

    /// The highest QoS that it delivers at.
    pub fn qos(self) -> QoS {
        self.qos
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
    pub(super) fn is_lead(self) -> bool {
        self.session == SessionId::NOBODY
    }
}

/// One session's wish for events, or a shared group's.
pub struct Subscription {
    /// The whole string, which is its identity within its session.
    pub(super) name: Box<str>,
    prefix_start: u32,
    topic_start: u32,
    pub(super) route: Route,
    /// For a member of a group, the subscription that is routed in its stead.
    pub(super) lead: Option<SubscriptionId>,
    pub(super) pace: Pace,
    /// Whether its operator has more results overdue than one turn takes.
    pub(super) is_behind: bool,
    /// Most subscriptions have no keys, and pay one pointer for that.
    keyed: Option<Box<(Keys, Selection)>>,
}

impl Subscription {
    pub(super) fn new(
        requested: SubscriptionRequest<'_>,
        route: Route,
        selection: Selection,
        pace: Pace,
    ) -> Self {
        let has_keys = requested.keys != Keys::default();
        Self {
            name: requested.name.into(),
            prefix_start: requested.share.len() as u32,
            topic_start: (requested.share.len() + requested.prefix.len()) as u32,
            route,
            lead: None,
            pace,
            is_behind: false,
            keyed: has_keys.then(|| Box::new((requested.keys, selection))),
        }
    }

    /// Whose it is, unless it belongs to a shared group as a whole.
    pub fn session(&self) -> Option<SessionId> {
        self.route.session()
    }

    /// Its place in the kernel.
    pub fn id(&self) -> SubscriptionId {
        self.route.subscription
    }

    /// For a member of a shared group, the subscription that stands for the group.
    pub fn lead(&self) -> Option<SubscriptionId> {
        self.lead
    }

    /// The whole string that the client gave.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its keys, whichever way they came.
    pub fn keys(&self) -> &Keys {
        self.keyed.as_ref().map_or(Keys::NONE, |keyed| &keyed.0)
    }

    /// Whether its `where` calls an operator.
    pub fn has_operator(&self) -> bool {
        self.keyed.as_ref().is_some_and(|keyed| keyed.1.operator.is_some())
    }

    /// How its client wants its events.
    pub fn options(&self) -> SubscribeOptions {
        let Route { qos, no_local, retain_as_published, identifier, .. } = self.route;
        SubscribeOptions {
            qos,
            no_local,
            retain_as_published,
            identifier,
            retain_handling: RetainHandling::Never,
        }
    }

    /// Its topic filter, without `$share/` and `$sub/`.
    pub fn topic(&self) -> &str {
        &self.name[self.topic_start as usize..]
    }

    /// What its events' topics must begin with for the client to recognise them.
    pub(super) fn prefix(&self) -> &str {
        &self.name[self.prefix_start as usize..self.topic_start as usize]
    }

    pub(super) fn text_size(&self) -> usize {
        let keys =
            self.keyed.iter().flat_map(|it| [it.0.expression(), it.0.dialect(), it.0.notify()]);
        self.name.len() + keys.flatten().map(str::len).sum::<usize>()
    }

    pub(super) fn interest(&self) -> Interest<'_> {
        Interest { topic: self.topic(), filter: self.filter() }
    }

    pub(super) fn filter(&self) -> Option<&Filter> {
        self.keyed.as_ref()?.1.filter.as_ref()
    }

    pub(super) fn operator(&mut self) -> Option<&mut (dyn Operator + 'static)> {
        self.keyed.as_mut()?.1.operator.as_deref_mut()
    }
}
