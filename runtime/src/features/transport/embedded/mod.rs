//! Clients in the broker's own process.
//!
//! They speak MQTT through pipes in memory, to the same state machine as clients on sockets, so
//! order, acknowledgements and backpressure are the same for both.

mod pipes;
mod thread;

use std::time::Duration;

pub use self::pipes::Driver;
pub(crate) use self::pipes::PipeConnector;
pub use self::thread::builder;
pub(crate) use self::thread::{Running, Start};
use super::mqtt::{Mqtt, Settings};

/// The protocol of a product without `mqtt`. With it, they share its state machine and settings.
pub type Protocol = Mqtt;

/// Makes the [`Protocol`]. The application is trusted, so only memory needs a tight limit.
pub fn protocol() -> Protocol {
    Mqtt::new(&Settings {
        listen: Vec::new(),
        max_connections: 1_000_000,
        max_packet_size: 256 << 20,
        connect_timeout: Duration::from_secs(10),
        send_buffer: 8 << 20,
        topic_aliases: 0,
    })
}
