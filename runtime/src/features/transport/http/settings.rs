//! The settings of the HTTP listener.

use std::time::Duration;

use crate::types::units::Address;

/// The `http.*` settings.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where clients connect.
    pub listen: Vec<Address>,
    /// The origins whose web pages may use the broker.
    pub origins: String,
    /// The most connections that are open at once.
    pub max_connections: usize,
    /// The largest body that a request may have.
    pub max_body_size: u64,
    /// How long a client may take to send a request, and may leave its connection idle.
    pub timeout: Duration,
    /// How long a stream stays silent before it carries a comment.
    pub heartbeat: Duration,
    /// Unsent bytes per stream, past which its events are dropped.
    pub send_buffer: u64,
}
