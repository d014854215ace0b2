//! The runtime of the brokers that Brokersmith generates: a kernel that does no I/O, and one
//! module for each feature, behind a Cargo feature of the same name.
//!
//! Products are made with the `brokersmith` command, which writes the code that uses this crate.

// Built-in plug-ins use the derive too, whose code names this crate.
extern crate self as brokersmith_runtime;

#[cfg(feature = "_carry")]
mod carried;
#[cfg(feature = "_client")]
pub mod client;
#[cfg(any(feature = "_net", feature = "embedded"))]
mod decoded;
mod derived;
#[cfg(feature = "embedded")]
pub mod embedded;
mod event;
#[cfg(feature = "events")]
pub mod events;
#[cfg(feature = "extension")]
pub mod extension;
mod features;
#[cfg(feature = "_files")]
mod files;
#[cfg_attr(not(feature = "_filter"), path = "no_filter.rs")]
mod filter;
#[cfg(feature = "_foreign")]
mod foreign;
#[cfg(feature = "_host")]
mod host;
#[cfg(feature = "_index")]
mod index;
mod json_text;
mod kernel;
#[cfg_attr(not(feature = "_meters"), path = "no_meters.rs")]
mod meters;
#[cfg(any(feature = "_client", feature = "mqtt"))]
mod mqtt_numbers;
#[cfg(feature = "_named")]
mod named;
#[cfg(any(feature = "_carry", feature = "nats"))]
mod nats_url;
#[cfg(feature = "_net")]
mod net;
#[cfg(feature = "_filter")]
mod operator;
#[cfg(feature = "_origins")]
mod origins;
mod plugin;
#[cfg(any(feature = "pull", feature = "qos"))]
mod queue_limit;
mod record;
mod refusal;
#[cfg(feature = "_requests")]
mod request;
mod settings;
mod stored_filters;
#[cfg(any(feature = "_net", feature = "embedded"))]
mod stream;
#[cfg(feature = "_syntax")]
mod syntax;
mod time;
mod topics;
mod units;

#[cfg(feature = "events")]
pub use brokersmith_macros::{Event, filter};

#[cfg(feature = "events")]
pub use self::events::Event;

/// What generated code and the generator need. It may change with any release: a generated crate
/// carries the runtime that it was written for.
#[doc(hidden)]
pub mod wiring {
    #[cfg(feature = "_carry")]
    pub use crate::carried::*;
    #[cfg(feature = "_client")]
    pub use crate::client::hidden::*;
    pub use crate::derived::*;
    #[cfg(feature = "extension")]
    pub use crate::extension::adapters::*;
    #[allow(unused_imports, reason = "it is empty while no feature is enabled")]
    pub use crate::features::*;
    #[cfg(feature = "_host")]
    pub use crate::host::*;
    #[cfg(feature = "_index")]
    pub use crate::index::*;
    #[cfg(feature = "_carry")]
    pub use crate::nats_url::check_nats_url;
    #[cfg(feature = "_net")]
    pub use crate::net::Plain;
    #[cfg(feature = "_origins")]
    pub use crate::origins::Origins;
    pub use crate::{
        event::*, kernel::*, plugin::*, record::*, refusal::*, settings::*, time::*, units::*,
    };

    /// What `derive(Event)` and `filter!` write against.
    #[cfg(feature = "events")]
    pub mod events {
        pub use crate::events::support::*;
    }

    /// The filter tree.
    pub mod filter {
        pub use crate::filter::*;
    }

    /// Settings that are given for each of several names.
    #[cfg(feature = "_named")]
    pub mod named {
        pub use crate::named::*;
    }

    /// What operators are built from.
    #[cfg(feature = "_filter")]
    pub mod operator {
        pub use crate::operator::*;
    }

    /// Reading and writing JSON.
    pub mod json_text {
        pub use crate::json_text::*;
    }

    /// Topic names and filters.
    pub mod topics {
        pub use crate::topics::*;
    }
}
