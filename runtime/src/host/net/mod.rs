//! What the transports share of TCP: listeners, and the streams that they give.

#[cfg(feature = "_dial")]
pub mod dial;
mod listeners;
#[cfg(feature = "listeners")]
pub mod named;
mod security;

pub use self::listeners::Listeners;
pub use self::security::{Arrival, Security};
pub use crate::host::stream::Stream;
