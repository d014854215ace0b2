//! The packets of MQTT 3.1, 3.1.1 and 5, in both directions. Decoding borrows from the read buffer, and
//! encoding appends to a connection's own. What only a client needs is in `client`.

mod auth;
#[cfg(any(feature = "_client", feature = "_dial"))]
pub mod client;
pub mod code;
mod connect;
mod decode;
pub mod encode;
mod frame;
mod numbers;
pub mod properties;
mod reader;
#[cfg(test)]
mod tests;

#[cfg(any(feature = "_access", feature = "_links"))]
pub use self::auth::Auth;
pub use self::auth::Authentication;
pub use self::connect::{Connect, Level, Will};
pub use self::decode::{Ack, Disconnect, Filters, Publish};
pub use self::frame::{Frame, Split};
pub use self::numbers::{DUP, MAX_VARINT, kind};
#[cfg(feature = "import-mosquitto")]
pub use self::reader::Reader;

/// A version of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V311,
    V5,
}

/// Input for which a connection must be closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The MQTT 5 reason code.
    pub code: u8,
    pub why: &'static str,
}

pub type Decoded<T> = Result<T, Violation>;

impl Violation {
    pub const fn malformed(why: &'static str) -> Self {
        Self { code: code::MALFORMED_PACKET, why }
    }

    pub const fn protocol(why: &'static str) -> Self {
        Self { code: code::PROTOCOL_ERROR, why }
    }
}
