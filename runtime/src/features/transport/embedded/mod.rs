//! Clients in the broker's own process.
//!
//! They speak MQTT through pipes in memory, to the same state machine as clients on sockets, so
//! order, acknowledgements and backpressure are the same for both.

mod pipes;
mod thread;

pub use self::pipes::Embedded;
pub(crate) use self::pipes::PipeConnector;
pub use self::thread::builder;
pub(crate) use self::thread::{Running, Start};
use super::mqtt::{Mqtt, Settings};
use crate::plugin::{Env, Feature};
use crate::types::refusal::StartError;

/// The protocol of a product without `mqtt`. The application is trusted, so only memory needs a
/// tight limit.
impl Feature for Mqtt {
    fn new((): &(), env: &mut Env) -> Result<Self, StartError> {
        let settings =
            Settings { max_packet_size: 256 << 20, topic_aliases: 0, ..Settings::default() };
        Self::new(&settings, env)
    }
}
