//! Events as Rust types, and filters as Rust closures.
//!
//! ```
//! use brokersmith_runtime::{Event, filter};
//! use schemars::JsonSchema;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Event, Serialize, Deserialize, JsonSchema)]
//! struct StockEvent {
//!     company: String,
//! }
//!
//! #[derive(Event, Serialize, Deserialize, JsonSchema)]
//! struct StockQuote {
//!     #[event(parent)]
//!     #[serde(flatten)]
//!     stock: StockEvent,
//!     price: f64,
//! }
//!
//! assert_eq!(StockQuote::TOPIC, "StockEvent/StockQuote");
//!
//! let limit = 100.0;
//! let cheap = filter!(|q: StockQuote| q.price < limit && q.company == "Telco");
//! assert!(cheap.tree().is_some());
//! ```

mod event_type;
mod filter;
pub(crate) mod support;
mod topic;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::filter::Filter;
use self::support::{EventType, Json, Layout};
pub use self::topic::TopicError;

/// A type whose values are published as JSON, on a topic that the type gives.
///
/// Implement it with [`derive(Event)`](macro@crate::Event).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event type",
    note = "add `#[derive(Event, Serialize, Deserialize, JsonSchema)]` to it"
)]
pub trait TypedEvent: Serialize + DeserializeOwned + JsonSchema + 'static {
    /// Its name, as serde has it.
    const NAME: &'static str;
    /// Its topic, with `+` for each level that a field fills: `StockEvent/StockQuote`, or
    /// `fleet/+/position`. Those of its subtypes lie below it.
    const TOPIC: &'static str;

    /// Its topic, with the Rust name of each field in braces.
    #[doc(hidden)]
    const TEMPLATE: &'static str = Self::TOPIC;
    #[doc(hidden)]
    const PARENT: Option<fn() -> EventType> = None;
    #[doc(hidden)]
    const LAYOUT: &'static Layout = Layout::UNKNOWN;

    /// The topic on which this value is published: `fleet/7/position`.
    ///
    /// # Errors
    /// If a field of the topic has a value that cannot be one level of it.
    fn topic(&self) -> Result<String, TopicError> {
        topic::fill(self)
    }

    /// The value of the field that the level at `position` names.
    #[doc(hidden)]
    fn level(&self, _position: usize, _field: &str) -> Option<Json> {
        None
    }
}
