//! What the kernel keeps of a subscription.

use crate::plugin::{Interest, Pace};
use crate::query::filter::Filter;
#[cfg(feature = "_allowance")]
use crate::query::stream::Operator;
use crate::query::stream::Selection;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::keys::{Keys, SubscriptionRequest};
use crate::types::route::{RetainHandling, Route, SubscribeOptions};
use crate::types::topics;

/// What a subscription takes in the tables of the kernel and of its core, beside its text.
const BYTES: usize = size_of::<Subscription>() + 112;
/// What each level of a topic filter with wildcards takes, if no other filter shares it.
const BYTES_PER_LEVEL: usize = 128;
/// The part of that which a `+` does not need.
const BYTES_PER_EDGE: usize = 48;

/// A subscription of one session, or of a shared group as a whole.
pub struct Subscription {
    /// The whole string, which is its identity within its session.
    pub(crate) name: Box<str>,
    prefix_start: u32,
    topic_start: u32,
    pub(crate) route: Route,
    /// For a member of a group, the subscription that is routed in its stead.
    pub(crate) lead: Option<SubscriptionId>,
    pub(crate) pace: Pace,
    /// Most subscriptions have no keys, and pay one pointer for that.
    keyed: Option<Box<(Keys, Selection)>>,
}

impl Subscription {
    pub(crate) fn new(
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
            keyed: has_keys.then(|| Box::new((requested.keys, selection))),
        }
    }

    /// Whose it is, unless it belongs to a shared group as a whole.
    pub fn session(&self) -> Option<SessionId> {
        self.route.session()
    }

    /// The subscription's id.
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

    /// Its keys, such as `where`, whether they came in `$sub/` or as properties.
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
    pub(crate) fn prefix(&self) -> &str {
        &self.name[self.prefix_start as usize..self.topic_start as usize]
    }

    /// About how much memory it takes, in the kernel and in its core.
    pub(crate) fn memory(&self) -> u64 {
        let (topic, own) = (self.topic(), BYTES + 2 * self.name.len());
        let count = |wanted| topic.bytes().filter(|byte| *byte == wanted).count();
        let nodes = (count(b'/') + 1) * BYTES_PER_LEVEL - count(b'+') * BYTES_PER_EDGE;
        let in_trie = if topics::has_wildcards(topic) { nodes } else { 0 };
        let compiled = self.keyed.as_deref().map_or(0, |(keys, selection)| {
            let text = [keys.expression(), keys.notify()].into_iter().flatten().map(str::len);
            size_of::<(Keys, Selection)>() + 2 * text.sum::<usize>() + selection.memory
        });
        // Any member of a group may be the only one, and so answer for its lead.
        (own * (1 + usize::from(self.lead.is_some())) + in_trie + compiled) as u64
    }

    pub(crate) fn interest(&self) -> Interest<'_> {
        Interest { topic: self.topic(), filter: self.filter() }
    }

    /// Whether its `where` calls the function or operator `name`.
    #[cfg(feature = "wasm")]
    pub(crate) fn calls(&self, name: &str) -> bool {
        let whole =
            self.keyed.as_ref().and_then(|it| it.1.written.as_ref().or(it.1.filter.as_ref()));
        whole.is_some_and(|expr| crate::query::callers::calls_in(expr).any(|it| it == name))
    }

    pub(crate) fn filter(&self) -> Option<&Filter> {
        self.keyed.as_ref()?.1.filter.as_ref()
    }

    #[cfg(all(feature = "_allowance", feature = "_durable", feature = "_filter"))]
    pub(crate) fn operator_tree(&self) -> Option<&crate::query::operator::Tree> {
        self.keyed.as_ref()?.1.tree.as_deref()
    }

    #[cfg(feature = "_allowance")]
    pub(crate) fn operator(&mut self) -> Option<&mut (dyn Operator + 'static)> {
        self.keyed.as_mut()?.1.operator.as_deref_mut()
    }
}
