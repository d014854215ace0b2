//! What several features share, and the parts of a product that are no features of the model.

#[cfg(any(feature = "_rules", feature = "cloudevents"))]
pub(crate) mod attribute_names;
#[cfg(feature = "_certificates")]
pub mod certificates;
#[cfg(any(feature = "cbor", feature = "json", feature = "usage"))]
pub mod content_type;
#[cfg(feature = "_foreign")]
pub mod foreign;
#[cfg(any(feature = "history", feature = "sources"))]
pub mod history;
#[cfg(feature = "_http_client")]
pub mod http_client;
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
#[cfg(feature = "extension")]
pub mod sink;
#[cfg(feature = "_dial")]
pub mod tls_client;
#[cfg(feature = "_logins")]
pub mod topic_lists;

/// The property that names an event's session scope. It is spelt to suit CloudEvents. An empty
/// value keeps the event out of its publisher's session scope.
#[cfg(any(feature = "scopes", feature = "sources"))]
pub const SESSION_SCOPE: &str = "sessionscope";

/// Whether a host's name or address is that of this machine's loopback interface.
#[cfg(any(feature = "_logins", feature = "postgres"))]
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback())
}
