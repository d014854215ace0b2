//! MQTT input that another thread has read, and has decoded as far as it can alone.

use std::ops::Range;

use crate::types::event::QoS;
use crate::types::ids::PacketId;

/// The bytes of one read, and the PUBLISH packets that lie whole within them.
#[derive(Debug, Default)]
pub struct Predecoded {
    /// All that was read.
    pub bytes: Vec<u8>,
    /// Their topics, one after the other, so that they need not be checked for UTF-8 again.
    pub topics: String,
    /// In order. What lies between them has yet to be decoded.
    pub publishes: Vec<Located>,
}

/// A PUBLISH that is well formed, and has no alias and no expiry.
#[derive(Debug)]
pub struct Located {
    /// All of it, in the bytes.
    pub packet: Range<usize>,
    /// In the topics.
    pub topic: Range<usize>,
    /// In the bytes. The payload is the rest of the packet.
    pub properties: Range<usize>,
    /// Its QoS.
    pub qos: QoS,
    /// Whether it is to be retained.
    pub retain: bool,
    /// At QoS 1 and 2.
    pub id: Option<PacketId>,
}
