//! What the broker offers beyond publish and subscribe.

#[cfg(feature = "bridge")]
pub mod bridge;
#[cfg(feature = "channel-limits")]
pub mod channel_limits;
#[cfg(feature = "demand")]
pub mod demand;
#[cfg(feature = "federation")]
pub mod federation;
#[cfg(feature = "history")]
pub mod history;
#[cfg(feature = "peers")]
pub mod peers;
#[cfg(feature = "qos")]
pub mod qos;
#[cfg(feature = "retained")]
pub mod retained;
#[cfg(feature = "scopes")]
pub mod scopes;
#[cfg(feature = "sessions")]
pub mod sessions;
#[cfg(feature = "sources")]
pub mod sources;
#[cfg(feature = "space")]
pub mod space;
