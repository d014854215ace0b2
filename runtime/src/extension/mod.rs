//! For authors of plug-ins. It needs the Cargo feature `extension`.
//!
//! A plug-in is a struct that derives [`Plugin`] and implements the trait of its kind. A crate
//! lists its plug-ins in [`export!`](crate::export), and a product file names the crate under
//! `[extensions]`.
//!
//! ```
//! use brokersmith_runtime::extension::{Function, Plugin};
//!
//! /// Whether a value is within a tolerance of another.
//! #[derive(Plugin)]
//! #[plugin(function)]
//! pub struct About {
//!     value: f64,
//!     target: f64,
//!     #[plugin(key)]
//!     within: Option<f64>,
//! }
//!
//! impl Function for About {
//!     type Output = bool;
//!
//!     fn call(self) -> bool {
//!         (self.value - self.target).abs() <= self.within.unwrap_or(1.0)
//!     }
//! }
//! ```
//!
//! Subscribers can now write `about(temp, 20, within: 0.5)`.
//!
//! # On the struct
//!
//! Its doc comment describes it to users.
//!
//! | `#[plugin(…)]` | Says |
//! |---|---|
//! | `function`, `operator`, `policy`, `command`, `input_filter`, `output_filter`, `service`, `core`, `language`, `format`, `authenticator`, `authorizer`, `limiter`, `sink`, `transport`, `mapping`, `delivery_policy` or `publishing_policy` | Its kind, and so its trait. Those from `input_filter` to `sink` can be combined. |
//! | `name = "geo.distance"` | Its name, if that is not the struct's in snake case |
//! | `requires("json", reason = "…")`, `excludes(…)` | A constraint on products that have it |
//! | `before = "other"`, `after = "other"` | Its place among the filters, services, cores or formats |
//! | `start = Self::start` | A `fn(&mut self) -> Result<(), E>` that runs before the broker serves, and at `--check` |
//! | `reload = Self::reload` | A `fn(&mut self, &mut Context) -> Result<(), E>` that runs at SIGHUP, with its new settings. If it fails, it gets the old ones back. |
//! | `stop = Self::stop` | A `fn(&mut self, &mut Context)` that runs as the broker stops |
//! | `check = Self::check` | For an operator, policy or mapping, a `fn(&Self) -> Result<(), &str>` that judges its arguments together |
//! | `build = Self::build` | For an operator that is not the struct itself, a `fn(Self, &mut `[`Arguments`]`) -> `[`Built`] that makes it, with a [`Keyed`] on the call's [`Budget`] |
//!
//! # On a field
//!
//! | `#[plugin(…)]` | The field is |
//! |---|---|
//! | `argument` | The next argument without a key. In a function or command, so is a field with no attribute. |
//! | `key`, `key = "for"` | The argument `key: value` |
//! | `setting = "5s"` | The setting `NAME.FIELD`, with this default. It is a `bool`, `usize`, `f64`, `String`, `PathBuf`, [`Secret`], `Duration`, [`Size`], `Vec<String>` or `Vec<`[`Address`]`>`, and its doc comment is its help. |
//! | `setting` | A setting without a default. It is required, unless it is an `Option`. |
//! | `service` | A [`Uses`], which leads to a [`Service`] |
//! | none | State, which begins as its `Default` |
//!
//! An argument that is an `Option` may be left out. A function's arguments are [`Scalar`], and a
//! command's are whatever serde can read. Those of an operator, policy or mapping are a `Duration`, `usize`,
//! `i64`, `f64`, `bool` or `String` that is written out; an [`Extractor`] or [`By`], which is
//! evaluated on events; or, for an operator, an [`Input`] or a [`PerKey`], which is `by:` with state for each
//! key. An operator with inputs need only be offered
//! the events that could pass one of them; one without is offered all.
//!
//! # Blocking and panics
//!
//! Plug-ins run on the broker's one thread, so they need no lock, and must not block. A panic ends
//! the broker: its binary prints the message and aborts, for its supervisor to start it again. It
//! does not go on with state that may be half changed.

#[cfg(feature = "extension")]
mod command;
mod event;
#[cfg(feature = "extension")]
mod export;
#[cfg(feature = "extension")]
mod format;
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

#[cfg(feature = "extension")]
pub use self::command::{Command, IntoReply};
#[cfg(feature = "extension")]
pub use self::format::{Fields, Format};
#[cfg(feature = "extension")]
pub use self::language::{Expression, Language};
#[cfg(feature = "extension")]
pub use self::routing::Core;
#[cfg(feature = "extension")]
pub use self::sink::{Sink, SinkError};
#[cfg(feature = "embedded")]
pub use self::transport::{Connector, Transport};
#[cfg(feature = "extension")]
pub use crate::plugin::derive::{
    DeliveryPolicy, Destination, Mapping, Policy, PublishingPolicy, Timing, Uses,
};
pub use crate::plugin::derive::{Function, Plugin, Scalar, Secret, Size};
#[cfg(feature = "extension")]
pub use crate::plugin::{
    Account, Authenticator, Authorizer, Context, Decision, InputFilter, Later, Lifecycle, Limiter,
    OutputFilter, Records, Service, Session, Subscription, Ticket, Verdict,
};
pub use crate::query::filter::{Comparison, Mistake};
#[cfg(feature = "extension")]
pub use crate::query::operator::{Arguments, Budget, Built, Charge, Keyed, State};
pub use crate::query::operator::{By, Extractor, Input, Items, Key};
#[cfg(feature = "extension")]
pub use crate::query::operator::{Part, PartReader, PartWriter, PerKey, Persist, Saved};
pub use crate::query::stream::{Item, Operator, Results};
#[cfg(feature = "extension")]
pub use crate::types::connect_request::{AuthExchange, ConnectRequest, Credentials};
pub use crate::types::event::{Event, Identity, QoS, SharedEvent};
pub use crate::types::ids::{ConnectionId, SessionId, SubscriptionId};
pub use crate::types::refusal::Refusal;
pub use crate::types::time::Time;
pub use crate::types::units::{Address, InvalidValue};

/// What generated code needs of this module. It reaches it through `wiring`.
pub(crate) mod adapters {
    #[cfg(feature = "extension")]
    pub use super::command::{AsCommand, MakeCommand, read_member};
    #[cfg(feature = "extension")]
    pub use super::export::describe_exports;
    #[cfg(feature = "extension")]
    pub use super::plugged::{HookResult, Make, Plugged};
    #[cfg(feature = "extension")]
    pub use super::sink::Settings as SinkSettings;
    #[cfg(feature = "embedded")]
    pub use super::transport::AsTransport;
}
