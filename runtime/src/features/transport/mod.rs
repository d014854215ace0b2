//! How clients reach the broker.

#[cfg(feature = "embedded")]
pub mod embedded;
#[cfg(feature = "http")]
pub mod http;
#[cfg(any(feature = "embedded", feature = "mqtt"))]
pub mod mqtt;
#[cfg(feature = "websocket")]
pub mod websocket;
