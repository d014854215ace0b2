//! A broker inside an application. It needs a product with the transport `embedded`, whose
//! generated library has the function `builder` that everything here begins with.
//!
//! The broker runs on a thread of its own. It catches no signal, reads neither the command line
//! nor variables, and logs through the `log` crate to whatever logger the application has set.

use std::fmt;
use std::marker::PhantomData;
use std::net::SocketAddr;

use crate::client::{self, Client, Options};
use crate::features::embedded::{Running, Start};

/// A broker that has yet to start. `P` is the marker of its product.
#[derive(Debug)]
#[must_use = "it does nothing until `start` is called"]
pub struct Builder<P> {
    start: Start,
    settings: Vec<(String, String)>,
    product: PhantomData<fn() -> P>,
}

impl<P> Builder<P> {
    pub(crate) fn new(start: Start) -> Self {
        Self { start, settings: Vec::new(), product: PhantomData }
    }

    /// Overrides a default of the product file. Both are written as for a flag:
    /// `set("shutdown.timeout", "2s")`. A list of addresses grows with each call.
    pub fn set(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Starts the broker, and blocks for the moment that it takes to open its listeners.
    ///
    /// # Errors
    ///
    /// A setting is wrong, a port is in use, or a plug-in cannot start.
    pub fn start(self) -> Result<Broker<P>, Error> {
        Ok(Broker { running: (self.start)(self.settings)?, product: PhantomData })
    }
}

/// A running broker. `P` is the marker of its product.
///
/// Dropping it stops the broker at once, and waits for its thread to end. To let clients take what
/// is queued for them, call [`stop`](Self::stop).
#[derive(Debug)]
#[must_use = "dropping it stops the broker"]
pub struct Broker<P> {
    running: Running,
    product: PhantomData<fn() -> P>,
}

impl<P> Broker<P> {
    /// A new client, which reaches the broker without a socket. It needs a Tokio runtime.
    ///
    /// # Errors
    ///
    /// The broker refuses it, or has stopped.
    pub async fn client(&self) -> Result<Client<P>, client::Error> {
        self.client_with(Options::default()).await
    }

    /// The same, with a client id or other options.
    ///
    /// # Errors
    ///
    /// The broker refuses it, or has stopped.
    pub async fn client_with(&self, options: Options<P>) -> Result<Client<P>, client::Error> {
        self.running.pipes.client(options).await
    }

    /// Where its built-in transports listen, which tells what port 0 has become.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.running.addresses
    }

    /// Stops the broker as SIGTERM stops a binary: clients have until `shutdown.timeout` to take
    /// and acknowledge what is queued for them.
    ///
    /// # Errors
    ///
    /// The broker had failed before, or fails meanwhile.
    pub async fn stop(self) -> Result<(), Error> {
        self.running.order_stop();
        self.running.outcome().await
    }

    /// Waits until the broker ends of itself, which only a failure makes it do.
    pub async fn failure(&self) -> Error {
        match self.running.outcome().await {
            Err(error) => error,
            Ok(()) => std::future::pending().await,
        }
    }
}

/// Why a broker did not start, or ended. Each variant holds a message that names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A setting is unknown, or its value is not allowed.
    Setting(String),
    /// A listener cannot be opened, or a transport plug-in has given an error.
    Failed(String),
    /// A plug-in has panicked. The broker is gone, with all that it held.
    Panicked(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting(message) | Self::Failed(message) => f.write_str(message),
            Self::Panicked(message) => write!(f, "the broker panicked: {message}"),
        }
    }
}

impl std::error::Error for Error {}
