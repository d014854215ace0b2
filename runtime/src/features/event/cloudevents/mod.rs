//! CloudEvents 1.0: the JSON format, and the bindings to HTTP and MQTT.
//!
//! Inside the broker a CloudEvent has its attributes as properties, whichever way it came. Its
//! payload is its data, or else, if it came over MQTT in structured mode, the whole document.

mod attributes;
#[cfg(feature = "http")]
mod binding;
mod document;
mod filters;
mod media_type;
mod timestamp;
mod unwrapping;
mod write;

#[cfg(feature = "http")]
pub use self::binding::BINDING;
pub use self::filters::Cloudevents;
