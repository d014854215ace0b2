//! How events find subscriptions. Each subscription goes to the cheapest core that can serve it.

#[cfg(feature = "channel")]
pub mod channel;
#[cfg(feature = "content")]
pub mod content;
#[cfg(feature = "nats")]
pub mod nats;
#[cfg(feature = "topic")]
pub mod topic;
