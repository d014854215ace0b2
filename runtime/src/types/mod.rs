//! The values that every other module deals in.

pub mod connect_request;
pub mod delivery;
pub mod event;
#[cfg(feature = "events")]
pub mod event_type;
pub mod flag;
pub mod ids;
pub mod json_text;
pub mod keys;
#[cfg(feature = "listeners")]
pub mod listener_address;
pub mod refusal;
pub mod registry;
pub mod route;
#[rustfmt::skip]
#[allow(clippy::derivable_impls, reason = "the generator writes out every default")]
pub mod settings;
#[cfg(any(feature = "_dial", feature = "client"))]
pub mod remote;
pub mod sync;
pub mod time;
pub mod topics;
pub mod units;
