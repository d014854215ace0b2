//! What several features share, and the parts of a product that are no features of the model.

#[cfg(feature = "_certificates")]
pub mod certificates;
#[cfg(any(feature = "cbor", feature = "json", feature = "usage"))]
pub mod content_type;
#[cfg(feature = "_foreign")]
pub mod foreign;
#[cfg(any(feature = "history", feature = "sources"))]
pub mod history;
#[cfg(any(feature = "_links", feature = "bridge"))]
pub mod inbound_queue;
#[cfg(feature = "_links")]
pub mod links;
#[cfg(any(feature = "console", feature = "pull"))]
pub mod listings;
#[cfg(any(feature = "_carry", feature = "nats"))]
pub mod nats_url;
#[cfg(any(feature = "content", feature = "_rules"))]
pub mod operator_memory;
#[cfg(any(feature = "pull", feature = "qos"))]
pub mod queue_limit;
#[cfg(feature = "_requests")]
pub mod request;
#[cfg(any(feature = "auth", feature = "console", feature = "pull", feature = "space"))]
pub mod round_robin;
#[cfg(feature = "_rules")]
pub mod rules;
#[cfg(any(feature = "_links", feature = "bridge"))]
pub mod tls_client;
