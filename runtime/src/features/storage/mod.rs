//! Where the broker keeps what outlives a connection.

#[cfg(feature = "disk")]
pub mod disk;
#[cfg(feature = "jetstream")]
pub mod jetstream;
#[cfg(feature = "memory")]
pub mod memory;
