//! What generated code tells the kernel: the type at each extension point.

use super::{Registry, limits};
use crate::plugin::{
    Command, Core, Groups, InputFilter, OutputFilter, Policies, QosHandler, Selector, Service,
    Store, Transport, Visibility,
};

/// One composition of plug-ins. Each type is a plug-in, a pair of them, or `()` for none.
pub trait Product: Sized + 'static {
    /// How clients reach the broker.
    type Transports: Transport;
    /// What each event passes before it is routed.
    type Inputs: InputFilter;
    /// The indexes of subscriptions.
    type Cores: Core;
    /// Who may see an event.
    type Visibility: Visibility;
    /// What compiles `where`.
    type Selector: Selector;
    /// What an event passes on its way to each receiver.
    type Outputs: OutputFilter;
    /// What `notify` may name.
    type Policies: Policies;
    /// Shared subscriptions.
    type Groups: Groups;
    /// Delivery at QoS 1 and 2.
    type QosHandler: QosHandler;
    /// What stands beside the message path.
    type Services: Service;
    /// Commands beyond the kernel's own.
    type Commands: Command;
    /// Where queues and retained events are kept.
    type Store: Store;

    /// What the product has and lacks, by name.
    const REGISTRY: Registry;
}

/// A value for each type of a [`Product`], and the kernel's own settings.
pub struct Parts<P: Product> {
    /// The kernel's limits.
    pub limits: limits::Settings,
    /// See [`Product::Transports`].
    pub transports: P::Transports,
    /// See [`Product::Inputs`].
    pub inputs: P::Inputs,
    /// See [`Product::Cores`].
    pub cores: P::Cores,
    /// See [`Product::Visibility`].
    pub visibility: P::Visibility,
    /// See [`Product::Selector`].
    pub selector: P::Selector,
    /// See [`Product::Outputs`].
    pub outputs: P::Outputs,
    /// See [`Product::Policies`].
    pub policies: P::Policies,
    /// See [`Product::Groups`].
    pub groups: P::Groups,
    /// See [`Product::QosHandler`].
    pub qos_handler: P::QosHandler,
    /// See [`Product::Services`].
    pub services: P::Services,
    /// See [`Product::Commands`].
    pub commands: P::Commands,
    /// See [`Product::Store`].
    pub store: P::Store,
}
