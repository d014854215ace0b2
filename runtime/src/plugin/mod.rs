//! The kernel's extension points, a trait each. Built-in features implement the same ones as
//! anybody else.
//!
//! A product fills each point with a type. `()` is the empty one, and a pair `(A, B)` is `A` and
//! then `B`, so that a whole chain is one type whose calls the compiler inlines.

mod boundaries;
mod command;
#[cfg_attr(not(feature = "_metrics"), path = "no_counters.rs")]
pub(crate) mod counters;
pub(crate) mod derive;
mod filters;
mod groups;
mod policy;
mod qos_handler;
mod routing;
mod selector;
mod service;
mod transport;

pub use self::boundaries::{Boundaries, Course, Partition, Stamp};
pub use self::command::{Command, Gates, Reply, ReplyId};
pub use self::filters::{InputFilter, OutputFilter, Verdict, Visibility};
pub use self::groups::{Groups, Readiness};
pub use self::policy::{Pace, Policies};
pub use self::qos_handler::{DeliveryOptions, QosHandler, QueuedMessage, Receipt};
pub use self::routing::{Core, Cost, Interest};
pub(crate) use self::selector::catch_up_within;
pub use self::selector::{Item, Operator, Results, Selection, Selector, catch_up};
pub use self::service::Service;
pub use self::transport::{Answer, Delivery, Outcome, PacketId, Sent, Tag, Transport};
use crate::kernel::{ConnectionId, Context, SessionId, SubscriptionId};
pub use crate::storage::*;
use crate::types::time::{Time, earliest};

/// What every plug-in can hear of, whichever point it fills.
#[derive(Debug)]
#[non_exhaustive]
pub enum Notice<'a> {
    /// A session has been taken from the store, with its subscriptions, and has no connection.
    Restored(SessionId),
    /// The sessions that were taken from the store, at the start or later, have all been restored.
    Recovered,
    /// The store is open, and every session in it has been restored.
    Started,
    /// Some plug-in's deadline has come.
    Tick,
    /// A connection has taken a session, new or resumed. It has not been answered yet.
    Attached(SessionId, ConnectionId),
    /// A session has lost its connection. It ends now unless a plug-in [keeps](Context::keep) it.
    Detached(SessionId, ConnectionId),
    /// A session is over, and its id may be used again.
    Ended(SessionId),
    /// A subscription has been posted, or has got other options.
    Subscribed(SessionId, SubscriptionId),
    /// A subscription has been acknowledged, and its client wants what was published before.
    SendRetained(SessionId, SubscriptionId),
    /// A subscription is over, and its id may be used again.
    Unsubscribed(SessionId, SubscriptionId),
    /// A batch of [writes](Context::write) is safe, or has failed.
    Written(Batch, &'a Result<(), StoreError>),
    /// The store has answered a [read](Context::read).
    Read(ReadId, &'a Result<Page, StoreError>),
    /// An event on this topic has stopped waiting at a boundary, so more may see it if it is stored.
    Crossed(&'a str),
    /// A client has acknowledged or refused the reply whose receipt was [awaited](Context::await_receipt).
    ReplySettled(SessionId, ReplyId, Receipt),
    /// The broker has read its files again.
    Reloaded,
    /// Each plug-in is to [measure](crate::kernel::Counters::measure) its levels.
    Census,
    /// They all have.
    Counted,
    /// The broker is about to close every connection.
    Stopping,
}

/// What all plug-ins have in common.
pub trait Lifecycle {
    /// Hears of something that happened.
    fn notice(&mut self, _notice: &Notice<'_>, _cx: &mut Context) {}

    /// When it next needs a [`Notice::Tick`].
    fn deadline(&self) -> Option<Time> {
        None
    }
}

impl Lifecycle for () {}

impl<A: Lifecycle, B: Lifecycle> Lifecycle for (A, B) {
    fn notice(&mut self, notice: &Notice<'_>, cx: &mut Context) {
        self.0.notice(notice, cx);
        self.1.notice(notice, cx);
    }

    fn deadline(&self) -> Option<Time> {
        earliest(self.0.deadline(), self.1.deadline())
    }
}
