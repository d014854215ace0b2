//! The runtime of the brokers that Brokersmith generates: a kernel that does no I/O, and one
//! module for each feature, behind a Cargo feature of the same name.
//!
//! Products are made with the `brokersmith` command, which writes the code that uses this crate.
//! Programs depend on it for these modules:
//!
//! | Module | Cargo feature | For |
//! |---|---|---|
//! | `client` | `client` | Talking to a broker |
//! | `embedded` | `embedded` | Running a broker inside an application |
//! | `events` | `events` | Event types, and filters that are Rust closures |
//! | `extension` | `extension`, and `testing` for its tests | Writing plug-ins |

#![cfg_attr(
    not(feature = "_all"),
    allow(dead_code, unused_imports, reason = "a product uses only some of what features share")
)]

// Built-in plug-ins use the derive too, whose code names this crate.
extern crate self as brokersmith_runtime;

#[cfg(feature = "_carry")]
mod carried;
#[cfg(feature = "_client")]
pub mod client;
#[cfg(feature = "embedded")]
pub mod embedded;
#[cfg(feature = "events")]
pub mod events;
#[cfg(feature = "_functions")]
pub mod extension;
mod features;
#[cfg(feature = "_host")]
mod host;
mod kernel;
#[cfg(any(feature = "_client", feature = "mqtt"))]
mod mqtt_codec;
mod plugin;
mod query;
#[cfg(feature = "_store")]
mod storage;
mod types;

#[cfg(feature = "events")]
pub use brokersmith_macros::{Event, filter, strict_filter};

/// What generated code and the generator need. It may change with any release: a generated crate
/// carries the runtime that it was written for.
#[doc(hidden)]
pub mod wiring {
    #[cfg(feature = "extension")]
    pub use brokersmith_macros::reexport;

    #[cfg(feature = "_carry")]
    pub use crate::carried::*;
    #[cfg(feature = "_client")]
    pub use crate::client::hidden::*;
    #[cfg(feature = "_functions")]
    pub use crate::extension::adapters::*;
    #[cfg(feature = "_certificates")]
    pub use crate::features::common::certificates;
    #[cfg(feature = "_carry")]
    pub use crate::features::common::nats_url::check_nats_url;
    #[cfg(feature = "_rules")]
    pub use crate::features::common::rules;
    pub use crate::features::*;
    #[cfg(feature = "_origins")]
    pub use crate::host::origins::Origins;
    #[cfg(feature = "_host")]
    pub use crate::host::*;
    pub use crate::plugin::derive::*;
    #[cfg(feature = "_index")]
    pub use crate::query::index::*;
    #[cfg(feature = "_schemas")]
    pub use crate::query::schemas;
    #[cfg(feature = "_store")]
    pub use crate::storage::{record::*, *};
    pub use crate::{
        kernel::*,
        plugin::*,
        query::stream::*,
        types::{
            connect_request::*, delivery::*, event::*, flag::*, ids::*, keys::*, refusal::*,
            registry::*, route::*, settings, time::*, units::*,
        },
    };

    /// What `derive(Event)` and `filter!` write against.
    #[cfg(feature = "events")]
    pub mod events {
        pub use crate::events::support::*;
    }

    /// The version of the interface between brokers and WebAssembly modules.
    #[cfg(feature = "_carry")]
    pub const WASM_INTERFACE: u32 = crate::query::wasm::VERSION;

    /// What the generated crate of a WebAssembly module calls.
    #[cfg(feature = "_guest")]
    pub mod guest {
        pub use crate::extension::guest::*;
    }

    /// The filter tree.
    pub mod filter {
        pub use crate::query::filter::*;
    }

    /// What operators are built from.
    #[cfg(feature = "_filter")]
    pub mod operator {
        pub use crate::query::operator::*;
    }

    /// The work that filters and operators do.
    #[cfg(any(feature = "_allowance", feature = "_filter"))]
    pub mod work {
        pub use crate::query::work::*;
    }

    /// Reading and writing JSON.
    pub mod json_text {
        pub use crate::types::json_text::*;
    }

    /// Topic names and filters.
    pub mod topics {
        pub use crate::types::topics::*;
    }
}
