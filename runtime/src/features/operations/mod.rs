//! How the broker is configured and watched.

#[cfg(feature = "admin")]
pub mod admin;
#[cfg(feature = "config-file")]
pub mod config_file;
#[cfg(feature = "console")]
pub mod console;
#[cfg(feature = "import-mosquitto")]
pub mod import_mosquitto;
#[cfg(feature = "live-rules")]
pub mod live_rules;
#[cfg(feature = "metrics")]
pub mod metrics;
#[cfg(feature = "threads")]
pub mod threads;
#[cfg(feature = "usage")]
pub mod usage;
#[cfg(feature = "wasm")]
pub mod wasm;
