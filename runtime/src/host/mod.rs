//! The process around the kernel: its command line, its log, and its loop.

pub(crate) mod command_line;
#[cfg(any(feature = "_net", feature = "embedded"))]
pub(crate) mod decoded;
mod driver;
pub(crate) mod event_loop;
#[cfg(feature = "_files")]
pub(crate) mod files;
pub mod log;
#[cfg(feature = "_named")]
pub mod named;
#[cfg(feature = "_net")]
pub(crate) mod net;
#[cfg(feature = "_origins")]
pub(crate) mod origins;
mod process;
mod reload;
pub mod shutdown;
#[cfg(any(feature = "_net", feature = "embedded"))]
pub(crate) mod stream;
mod systemd;

use std::fmt;
use std::time::Duration;

pub use self::command_line::{Assignment, ReadConfig, Tool};
pub use self::driver::{Driver, Work};
pub use self::process::run;
use crate::kernel::{Parts, Product};
use crate::plugin::derive::Services;
use crate::types::flag::Flag;
use crate::types::units::Address;

/// Reads the files of one feature, and puts what they say in force only if all of it is right.
pub type Loader<S> = fn(&S, &Services) -> Result<(), StartError>;

/// A [`Product`] with settings and sockets: all that a broker's `main` needs.
pub trait Program: Product {
    /// Its typed settings. The default is the product file's.
    type Settings: Default + 'static;
    /// What does its I/O.
    type Drivers: Driver<Self> + 'static;
    /// Its settings by name.
    const FLAGS: &'static [Flag<Self::Settings>];
    /// Whether it has a transport by which other processes reach it.
    const IS_REACHABLE: bool = true;
    /// What reads the file that `--config` names.
    const CONFIG: Option<ReadConfig> = None;
    /// What it can be asked to do in place of serving.
    const TOOLS: &'static [Tool<Self::Settings>] = &[];
    /// They run before [`assemble`](Self::assemble), and again at each SIGHUP.
    const LOADERS: &'static [Loader<Self::Settings>] = &[];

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

    /// The settings that belong to the process, and to no plug-in.
    fn options(settings: &Self::Settings) -> Options;

    /// Makes its plug-ins.
    fn assemble(settings: &Self::Settings, services: &Services) -> Parts<Self>;

    /// Opens its listeners, and starts its transport plug-ins. It follows `assemble`, and has the
    /// same `services`.
    fn open(settings: &Self::Settings, services: &Services) -> Result<Self::Drivers, StartError>;
}

/// The settings of the process.
#[derive(Clone, Debug)]
pub struct Options {
    /// What is logged, and how.
    pub log: log::Settings,
    /// How long SIGTERM waits for clients to take what they are owed.
    pub shutdown_timeout: Duration,
    /// Whether clients that prove no identity may connect, wherever they are.
    pub allow_anonymous: bool,
    /// Whether it has a way to verify who a client is.
    pub authenticates: bool,
    /// Whether it has a certificate to serve TLS with.
    pub has_certificate: bool,
    /// The addresses of all listeners.
    pub listeners: Vec<Address>,
}

impl Options {
    /// Refuses listeners that would be unsafe or could not work. `permit` tells the user how to
    /// allow anonymous clients.
    pub(crate) fn check_listeners(&self, permit: &str) -> Result<(), String> {
        for address in &self.listeners {
            if !address.is_loopback() && !self.allow_anonymous && !self.authenticates {
                return Err(format!(
                    "{address} is not a loopback address, and this broker authenticates nobody: \
                     {permit} if anyone who can reach it may use it, or else use the feature \
                     `auth` with a password file"
                ));
            }
            if address.is_tls() && !self.has_certificate {
                return Err(format!("{address} needs `tls.cert` and `tls.key`"));
            }
        }
        Ok(())
    }
}

/// Why the broker cannot start, or cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StartError(pub String);

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for StartError {}
