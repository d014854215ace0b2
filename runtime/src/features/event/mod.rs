//! The payload formats whose fields filters and rules can read. Any payload is delivered unaltered.

#[cfg(feature = "cbor")]
pub mod cbor;
#[cfg(feature = "cloudevents")]
pub mod cloudevents;
#[cfg(feature = "json")]
pub mod json;
#[cfg(feature = "typed")]
pub mod typed;
