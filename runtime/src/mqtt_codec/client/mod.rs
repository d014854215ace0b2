//! The packets that only a client writes or reads, for the Rust client, bridges and links.

mod decode;
pub mod encode;
#[cfg(test)]
mod tests;

pub use self::decode::{ConnAck, Limits, Reason, ServerAck};
