//! What generated code tells the kernel: which features fill each role.

use crate::plugin::{
    Boundaries, Cluster, Commands, Context, Core, Groups, InputFilter, Limiter, OutputFilter,
    Policies, QosHandler, Replay, Selector, Service, Transport, Validator,
};
use crate::types::registry::Registry;

/// One composition of features: a struct with a field for each.
///
/// Each method lends the fields that fill one role, as a [chain](crate::chain) or as the only one.
/// The defaults are for a role that no feature fills, and the compiler folds their calls away.
pub trait Product: Sized + 'static {
    /// What delivers at QoS 1 and 2, or `()`.
    type QosHandler: QosHandler;
    /// What keeps shared subscriptions, or `()`.
    type Groups: Groups;

    /// What the product has and lacks, by name.
    const REGISTRY: Registry;

    /// The roles that a delivery needs at once. No feature fills two of them.
    fn delivery(&mut self) -> Parts<'_, Self, impl Transport, impl Policies>;

    /// The indexes of subscriptions.
    fn cores(&mut self) -> impl Core;

    /// The features that hear of what happens in the broker.
    #[inline(always)]
    fn services(&mut self) -> impl Service {}

    /// What each event passes before it is routed.
    #[inline(always)]
    fn input_filters(&mut self) -> impl InputFilter {}

    /// What an event passes on its way to each receiver.
    #[inline(always)]
    fn output_filters(&mut self) -> impl OutputFilter {}

    /// What may refuse an event or a subscription.
    #[inline(always)]
    fn validators(&mut self) -> impl Validator {}

    /// What limits how fast clients go.
    #[inline(always)]
    fn limiters(&mut self) -> impl Limiter {}

    /// What has earlier events, such as retained messages, for new subscriptions.
    #[inline(always)]
    fn replays(&mut self) -> impl Replay {}

    /// What joins this broker to others.
    #[inline(always)]
    fn clusters(&mut self) -> impl Cluster {}

    /// The commands beyond the kernel's own.
    #[inline(always)]
    fn commands(&mut self) -> impl Commands {}

    /// The authenticators, in the order in which they are asked.
    #[cfg(feature = "_access")]
    fn authenticators(&mut self) -> Vec<&mut dyn crate::plugin::Authenticator> {
        Vec::new()
    }

    /// What compiles `where`.
    #[inline(always)]
    fn selector(&mut self) -> Option<&mut dyn Selector> {
        None
    }

    /// What keeps mailboxes.
    #[inline(always)]
    #[cfg(feature = "_mailboxes")]
    fn mailboxes(&mut self) -> Option<&mut dyn crate::plugin::Mailboxes> {
        None
    }

    /// What keeps the history.
    #[cfg(feature = "history")]
    #[inline(always)]
    fn archive(&mut self) -> Option<&mut dyn crate::plugin::Archive> {
        None
    }

    /// The product's rules.
    #[inline(always)]
    #[cfg(any(feature = "_foreign", feature = "_requests", feature = "_rules"))]
    fn triggers(&mut self) -> Option<&mut dyn crate::plugin::Triggers> {
        None
    }

    /// [Stops](crate::plugin::Stop) the features that have something to do last.
    fn stop(&mut self, _cx: &mut Context<'_>) {}
}

/// A product that has the feature `T`. A driver reaches its feature this way.
pub trait Has<T>: Product {
    /// The product's value of that feature.
    fn get(&mut self) -> &mut T;
}

/// The roles that a delivery needs at once.
pub struct Parts<'a, P: Product, T, N> {
    /// How events reach clients.
    pub transports: T,
    /// What `notify` may name.
    pub policies: N,
    /// Delivery at QoS 1 and 2.
    pub qos_handler: &'a mut P::QosHandler,
    /// Shared subscriptions.
    pub groups: &'a mut P::Groups,
    /// The boundaries of scopes.
    pub boundaries: Option<&'a mut dyn Boundaries>,
}

/// One of the [`Parts`] at a time.
pub(super) trait DeliveryRoles: Product {
    #[inline(always)]
    fn transports(&mut self) -> impl Transport {
        self.delivery().transports
    }

    #[inline(always)]
    fn policies(&mut self) -> impl Policies {
        self.delivery().policies
    }

    #[inline(always)]
    fn qos_handler(&mut self) -> &mut Self::QosHandler {
        self.delivery().qos_handler
    }

    #[inline(always)]
    fn groups(&mut self) -> &mut Self::Groups {
        self.delivery().groups
    }

    #[inline(always)]
    fn boundaries(&mut self) -> Option<&mut dyn Boundaries> {
        self.delivery().boundaries
    }
}

impl<P: Product> DeliveryRoles for P {}
