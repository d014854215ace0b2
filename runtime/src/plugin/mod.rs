//! The roles that a feature can fill, a trait each, and the [`Context`] in which they are called.
//!
//! Built-in features and users' plug-ins implement the same traits. Where several features fill a
//! role, generated code joins them with [`chain!`](crate::chain), and the compiler inlines the
//! whole chain.

mod access;
#[cfg(feature = "history")]
mod archive;
#[cfg(feature = "_access")]
mod authenticator;
#[cfg(feature = "_access")]
mod authorizer;
mod boundaries;
mod chain;
mod cluster;
mod command;
pub(crate) mod context;
#[cfg(feature = "_shared_store")]
mod custody;
pub(crate) mod derive;
#[cfg(feature = "_filter")]
mod dialects;
#[cfg(feature = "admin")]
pub(crate) mod explanation;
mod feature;
mod filters;
#[cfg(feature = "_requests")]
mod gates;
mod groups;
#[cfg(feature = "_import")]
mod imported;
#[cfg(feature = "_access")]
pub(crate) mod later;
#[cfg(feature = "listeners")]
mod listeners;
#[cfg(all(
    feature = "_durable",
    feature = "_filter",
    any(feature = "_allowance", feature = "_rules")
))]
pub(crate) mod operator_records;
#[cfg(feature = "_store")]
mod partition;
mod policy;
mod qos_handler;
mod routing;
mod selector;
mod service;
#[cfg(feature = "extension")]
pub(crate) mod starts;
mod transport;
#[cfg(feature = "_trial")]
pub(crate) mod trial;
mod validator;

pub use self::access::{Access, Limiter};
#[cfg(feature = "history")]
pub use self::archive::{Archive, Arrival, Offered, OperatorProgress, Peeked, Place};
#[cfg(feature = "_access")]
pub use self::authenticator::{Account, Authenticator, Decision};
#[cfg(feature = "_access")]
pub use self::authorizer::Authorizer;
pub use self::boundaries::{Boundaries, Course, Stamp};
pub use self::chain::Rest;
pub(crate) use self::chain::is_empty;
#[cfg(any(test, feature = "testing"))]
pub use self::chain::unfilled;
pub use self::cluster::Cluster;
#[cfg(any(feature = "_foreign", feature = "_requests", feature = "_rules"))]
pub use self::cluster::Triggers;
pub use self::command::{Commands, Permission, Reply, ReplyId};
#[cfg(feature = "extension")]
pub use self::context::Records;
#[cfg(feature = "_store")]
pub use self::context::SavedSession;
pub(crate) use self::context::Unreadable;
#[cfg(feature = "_metrics")]
pub use self::context::{BridgeGauges, SinkGauges};
pub use self::context::{
    Context, Counters, Filling, MemoryLimit, Metric, Session, Stopwatch, Subscription, Ticket,
};
#[cfg(feature = "_shared_store")]
#[doc(hidden)]
pub use self::custody::Custody;
#[cfg(feature = "_reload")]
pub use self::feature::Reload;
pub(crate) use self::feature::features_by_default;
pub use self::feature::{Define, Env, Extends, Feature, Stop};
pub use self::filters::{InputFilter, OutputFilter, Verdict};
#[cfg(feature = "_requests")]
pub use self::gates::{Gates, Resume, Resuming};
pub use self::groups::{Groups, Readiness};
#[cfg(feature = "_import")]
pub use self::imported::{Imported, QosState};
#[cfg(feature = "_access")]
pub use self::later::Later;
#[cfg(feature = "listeners")]
pub use self::listeners::{Certificates, FileKind, Home, NamedListener, NamedListeners, OwnFile};
#[cfg(feature = "_store")]
pub use self::partition::Partition;
#[cfg(feature = "_mailboxes")]
pub use self::policy::{MailboxUse, Mailboxes};
pub use self::policy::{Pace, Policies};
pub use self::qos_handler::{QosHandler, Receipt};
pub use self::routing::{Core, Cost, Interest};
pub use self::selector::Selector;
pub use self::service::{Lifecycle, Replay, Service};
pub use self::transport::{Answer, Outcome, Sent, Tag, Transport};
pub use self::validator::{SubscriptionCheck, Validator};
