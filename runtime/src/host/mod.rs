//! The process around the kernel: its command line, its log, and its loop.

mod allocator;
pub(crate) mod command_line;
#[cfg(feature = "config-file")]
mod config;
mod driver;
pub(crate) mod event_loop;
#[cfg(feature = "_files")]
pub mod files;
#[cfg(feature = "_import")]
mod importer;
pub mod log;
mod memory;
#[cfg(feature = "_named")]
pub mod named;
#[cfg(feature = "_net")]
pub(crate) mod net;
#[cfg(feature = "_origins")]
pub(crate) mod origins;
mod process;
#[cfg(feature = "_reload")]
mod reload;
pub mod shutdown;
#[cfg(feature = "_durable")]
mod start_timeout;
#[cfg(any(feature = "_net", feature = "embedded"))]
pub mod stream;
mod systemd;
#[cfg(any(feature = "_files", feature = "disk"))]
mod tool;

use std::time::Duration;

pub use self::allocator::Allocator;
pub use self::command_line::{Assignment, ReadConfig, ToolEntry};
#[cfg(feature = "config-file")]
pub use self::config::ConfigSource;
#[cfg(feature = "live-rules")]
pub(crate) use self::config::is_config_refused;
#[cfg(any(feature = "threads", feature = "tls"))]
pub use self::driver::Layer;
pub use self::driver::{Driver, Open, Plain, Work};
#[cfg(feature = "_import")]
pub use self::importer::Importer;
pub use self::process::run;
#[cfg(any(feature = "_files", feature = "disk"))]
pub use self::tool::Tool;
use crate::kernel::Product;
use crate::plugin::{Access, Context, Env};
use crate::types::flag::Flag;
use crate::types::refusal::StartError;
use crate::types::settings::{Limits, Log};
use crate::types::units::Address;

/// A [`Product`] with settings and sockets: all that a broker's `main` needs.
pub trait Program: Product {
    /// Its typed settings. The default is the product file's.
    type Settings: Default + 'static;
    /// Its settings by name.
    const FLAGS: &'static [Flag<Self::Settings>];
    /// Whether it has a transport by which other processes reach it.
    const IS_REACHABLE: bool = true;
    /// What reads the file that `--config` names.
    const CONFIG: Option<ReadConfig> = None;
    /// What it can be asked to do in place of serving.
    const TOOLS: &'static [ToolEntry<Self::Settings>] = &[];
    /// The settings that take effect at SIGHUP. It is `None` if no feature reloads.
    #[cfg(feature = "_reload")]
    const RELOADED: Option<&'static [&'static str]> = None;

    /// The flag that sets `name` in these `settings`.
    fn find_flag(
        _settings: &mut Self::Settings,
        name: &str,
    ) -> Option<&'static Flag<Self::Settings>> {
        Self::FLAGS.iter().find(|flag| flag.name == name)
    }

    /// The settings beyond those of [`FLAGS`](Self::FLAGS) that have a variable in this process.
    fn more_variables() -> Vec<String> {
        Vec::new()
    }

    /// The settings that belong to the process, and to no feature.
    fn options(settings: &Self::Settings) -> Options;

    /// Makes its features.
    fn new(settings: &Self::Settings, env: &mut Env) -> Result<Self, StartError>;

    /// [Reloads](crate::plugin::Reload) its features, and gives what came of each.
    #[cfg(feature = "_reload")]
    fn reload(
        &mut self,
        _settings: &Self::Settings,
        _cx: &mut Context<'_>,
    ) -> Vec<Result<(), StartError>> {
        Vec::new()
    }

    /// [Opens](Open) the drivers of its features. It is called inside the Tokio runtime.
    fn open(
        &mut self,
        settings: &Self::Settings,
    ) -> Result<impl Driver<Self> + 'static + use<Self>, StartError>;
}

/// The settings of the process.
#[derive(Clone, Debug)]
pub struct Options {
    /// What is logged, and how.
    pub log: Log,
    /// The limits of the kernel's own tables.
    pub limits: Limits,
    /// How long SIGTERM waits for clients to take their queued events.
    pub shutdown_timeout: Duration,
    /// Whether clients that prove no identity may connect, wherever they are.
    pub allow_anonymous: bool,
    /// The addresses of all listeners.
    pub listeners: Vec<Address>,
}

impl Options {
    /// Refuses listeners that would be unsafe or could not work. `permit` tells the user how to
    /// allow anonymous clients.
    pub(crate) fn check_listeners(&self, access: &Access, permit: &str) -> Result<(), String> {
        for address in &self.listeners {
            if !address.is_loopback() && !self.allow_anonymous && !access.verifies_users() {
                return Err(format!(
                    "{address} is not a loopback address, and this broker authenticates nobody: \
                     {permit} if anyone who can reach it may use it, or else use the feature \
                     `auth` with a password file"
                ));
            }
            if address.is_tls() && !access.has_certificate {
                return Err(format!("{address} needs `tls.cert` and `tls.key`"));
            }
        }
        Ok(())
    }
}
