//! The packets of MQTT 5, as a client writes and reads them.

mod read;
mod write;

pub use self::read::{Ack, Incoming, Offer, Packet};
pub use self::write::{
    ack, check_text, check_topic, connect, publish, refusal, subscribe, unsubscribe,
};
use crate::mqtt_codec::numbers::id;
pub use crate::mqtt_codec::numbers::{code, kind};

/// The most that a packet's length, or a subscription identifier, can say.
pub const MAX_VARINT: u32 = (1 << 28) - 1;
/// The flag of a PUBLISH that is sent again.
pub const DUPLICATE: u8 = 0x08;
