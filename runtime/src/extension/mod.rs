//! For authors of plug-ins. It needs the Cargo feature `extension`.
//!
#![cfg_attr(feature = "extension", doc = include_str!("guide.md"))]

#[cfg(feature = "extension")]
mod command;
mod event;
#[cfg(feature = "extension")]
mod export;
#[cfg(feature = "extension")]
#[cfg_attr(feature = "_guest", path = "guest_fields.rs")]
mod fields;
#[cfg(feature = "extension")]
mod format;
#[cfg(feature = "_guest")]
pub(crate) mod guest;
#[cfg(feature = "extension")]
mod language;
#[cfg(feature = "extension")]
mod plugged;
#[cfg(feature = "extension")]
mod routing;
#[cfg(feature = "extension")]
mod sink;
#[cfg(feature = "testing")]
pub mod testing;
#[cfg(feature = "embedded")]
mod transport;

pub use brokersmith_macros::Plugin;

#[cfg(feature = "embedded")]
pub use self::transport::{Connector, Transport};
#[cfg(feature = "extension")]
pub use self::{
    command::{Command, IntoReply},
    fields::Fields,
    format::Format,
    language::{Expression, Language},
    routing::Core,
    sink::{Sink, SinkError},
};
pub use crate::plugin::derive::{Function, Plugin, Scalar, Secret, Size};
pub use crate::query::filter::{Comparison, Mistake};
pub use crate::query::operator::{By, Extractor, Input, Items, Key};
pub use crate::query::stream::{Item, Operator, Results};
pub use crate::types::event::{Event, Identity, QoS, SharedEvent};
pub use crate::types::ids::{ConnectionId, SessionId, SubscriptionId};
pub use crate::types::refusal::Refusal;
pub use crate::types::time::Time;
pub use crate::types::units::{Address, InvalidValue};
#[cfg(feature = "extension")]
pub use crate::{
    plugin::derive::{
        DeliveryPolicy, Destination, Mapping, Policy, PublishingPolicy, Timing, Uses,
    },
    plugin::{
        Account, Authenticator, Authorizer, Context, Decision, InputFilter, Later, Lifecycle,
        Limiter, OutputFilter, Records, Service, Session, Subscription, Ticket, Verdict,
    },
    query::operator::{
        Arguments, Budget, Built, Charge, Keyed, Part, PartReader, PartWriter, PerKey, Persist,
        Saved, State,
    },
    types::connect_request::{AuthExchange, ConnectRequest, Credentials},
};

/// What generated code needs of this module. It reaches it through `wiring`.
pub(crate) mod adapters {
    #[cfg(feature = "embedded")]
    pub use super::transport::AsTransport;
    #[cfg(feature = "extension")]
    pub use super::{
        command::{AsCommand, MakeCommand, read_member},
        export::describe_exports,
        plugged::{HookResult, Make, Plugged},
        sink::Settings as SinkSettings,
    };
}
