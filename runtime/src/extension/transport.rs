//! Transports: further ways for clients to reach the broker.

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::panic::resume_unwind;
use std::pin::Pin;
use std::task::{self, Poll, Waker};

use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_local};

use super::plugged::{Make, Plugged};
use crate::client::{self, Client, Options};
use crate::features::embedded::{Embedded, PipeConnector};
use crate::host::{Driver, Open, Work};
use crate::kernel::{Kernel, Product};
use crate::plugin::derive::kinds::implemented_by;
use crate::plugin::{Env, Extends, Feature};
use crate::types::refusal::StartError;
use crate::types::time::Time;

/// Speaks a protocol of its own to the outside, and acts through [`Client`]s inside. It needs the
/// Cargo feature `embedded`, and so does its product.
pub trait Transport {
    /// Serves until the broker is [stopping](Connector::stopping).
    ///
    /// It is a Tokio task on the broker's thread, so it must not block, need not be `Send`, and may
    /// call `tokio::task::spawn_local`. The broker runs it up to its first wait before it counts as
    /// started: bind sockets first.
    ///
    /// # Errors
    ///
    /// Before the first wait, the broker does not start. Later, it stops in good order. Either way
    /// it reports the error.
    fn serve(self, broker: Connector) -> impl Future<Output = Result<(), Box<dyn Error>>>;
}

implemented_by!(Transport);

/// A [`Transport`]'s way into its broker.
#[derive(Clone, Debug)]
pub struct Connector {
    pipes: PipeConnector,
    is_stopping: watch::Receiver<bool>,
}

impl Connector {
    /// A new client, which is anonymous and has no known address. It meets the checks that any other
    /// client does, so a broker with users takes it only with `allow-anonymous`.
    ///
    /// # Errors
    ///
    /// The broker refuses it, or is stopping.
    pub async fn client(&self) -> Result<Client, client::Error> {
        self.client_with(Options::default()).await
    }

    /// The same, with a client id or other options.
    ///
    /// # Errors
    ///
    /// The broker refuses it, or is stopping.
    pub async fn client_with(&self, options: Options) -> Result<Client, client::Error> {
        self.client_for((Ipv4Addr::UNSPECIFIED, 0).into(), options).await
    }

    /// A client that acts for a peer outside. Authenticators and rate limits see that address, and
    /// the credentials in `options`.
    ///
    /// # Errors
    ///
    /// The broker refuses it, or is stopping.
    pub async fn client_for(
        &self,
        peer: SocketAddr,
        options: Options,
    ) -> Result<Client, client::Error> {
        self.pipes.for_peer(peer).client(options).await
    }

    /// Waits until the broker begins to stop. Clients still get their queued events. Once they have
    /// been disconnected, the transport has a second to return, and then its tasks are dropped.
    pub async fn stopping(&self) {
        // A broker that is gone has stopped too.
        _ = self.is_stopping.clone().wait_for(|is_stopping| *is_stopping).await;
    }
}

/// Holds the transport plug-in `T` until it is opened.
pub struct AsTransport<T> {
    plugin: Plugged<T>,
    pipes: Option<PipeConnector>,
}

impl<T: Make> Feature<T::Settings> for AsTransport<T> {
    fn new(settings: &T::Settings, env: &mut Env) -> Result<Self, StartError> {
        Ok(Self { plugin: Plugged::new(settings, env)?, pipes: None })
    }
}

impl<T> Extends<Embedded> for AsTransport<T> {
    fn extend(&mut self, embedded: &mut Embedded) {
        self.pipes = Some(embedded.connector());
    }
}

/// The task of a transport plug-in.
pub struct TransportTask {
    task: Option<JoinHandle<Result<(), StartError>>>,
    is_stopping: watch::Sender<bool>,
    failure: Option<StartError>,
}

impl<T: Transport + Make, L> Open<T::Settings, L> for AsTransport<T> {
    type Driver = TransportTask;

    /// Runs the plug-in up to its first wait.
    fn open(&mut self, _: &T::Settings, _: &L) -> Result<TransportTask, StartError> {
        let name = T::MANIFEST.name;
        let (Some(transport), Some(pipes)) = (self.plugin.plugin.0.take(), self.pipes.take())
        else {
            return Err(StartError(format!("the transport `{name}` has no way into the broker")));
        };
        let (is_stopping, told) = watch::channel(false);
        let connector = Connector { pipes, is_stopping: told };
        let mut serving = Box::pin(async move {
            let served = transport.serve(connector).await;
            served.map_err(|error| StartError(format!("the transport `{name}` failed: {error}")))
        });
        // A new task is polled at once, which replaces this waker.
        let task = match serving.as_mut().poll(&mut task::Context::from_waker(Waker::noop())) {
            Poll::Ready(served) => served.map(|()| None)?,
            Poll::Pending => Some(spawn_local(serving)),
        };
        Ok(TransportTask { task, is_stopping, failure: None })
    }
}

impl<P: Product> Driver<P> for TransportTask {
    fn take_input(&mut self, _: &mut Kernel<P>, task: &mut task::Context<'_>) {
        let Some(Poll::Ready(ended)) = self.task.as_mut().map(|it| Pin::new(it).poll(task)) else {
            return;
        };
        self.task = None;
        match ended {
            // Its clients are refused and disconnected as the broker stops, which is no failure.
            Ok(Err(error)) if *self.is_stopping.borrow() => log::info!("while stopping, {error}"),
            Ok(served) => self.failure = served.err(),
            // Like any plug-in's panic, this ends the broker.
            Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
            Err(error) => self.failure = Some(StartError(error.to_string())),
        }
    }

    fn give_output(&mut self, _: &mut Kernel<P>) -> Work {
        Work::Done
    }

    fn deadline(&self) -> Option<Time> {
        None
    }

    fn begin_drain(&mut self, _: &mut Kernel<P>) {
        self.is_stopping.send_replace(true);
    }

    fn is_flushed(&self, _: &mut Kernel<P>) -> bool {
        true
    }

    fn is_closed(&self) -> bool {
        self.task.is_none()
    }

    fn failure(&self) -> Option<&StartError> {
        self.failure.as_ref()
    }
}
