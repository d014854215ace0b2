//! Transports: further ways for clients to reach the broker.

use std::error::Error;
use std::panic::resume_unwind;
use std::pin::Pin;
use std::task::{self, Poll, Waker};

use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_local};

use crate::client::{self, Client, Options};
use crate::features::embedded::PipeConnector;
use crate::host::{Driver, Work};
use crate::kernel::{Kernel, Product};
use crate::plugin::derive::kinds::{self, implemented_by};
use crate::plugin::derive::{Make, Plugin, Services};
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
    /// A new client, which reaches the broker without a socket.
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
        self.pipes.client(options).await
    }

    /// Waits until the broker begins to stop. Clients still get what they are owed. Once they have
    /// been disconnected, the transport has a second to return, and then its tasks are dropped.
    pub async fn stopping(&self) {
        // A broker that is gone has stopped too.
        _ = self.is_stopping.clone().wait_for(|is_stopping| *is_stopping).await;
    }
}

/// Runs a transport plug-in `T`. It is one of `Program::Drivers`, and stands in no slot: `Program::open`
/// makes it with `AsTransport::open::<T>(&settings.name, services)?`.
pub struct AsTransport {
    task: Option<JoinHandle<Result<(), StartError>>>,
    is_stopping: watch::Sender<bool>,
    failure: Option<StartError>,
}

impl AsTransport {
    /// Makes the plug-in, and runs it up to its first wait. It must be called inside the runtime.
    pub fn open<T>(settings: &T::Settings, services: &Services) -> Result<Self, StartError>
    where
        T: Transport + Make + Plugin<Kind = kinds::Transport>,
    {
        let (is_stopping, told) = watch::channel(false);
        let connector = Connector { pipes: PipeConnector::find(services), is_stopping: told };
        let transport = T::make(settings, services);
        let mut serving = Box::pin(async move {
            let name = T::MANIFEST.name;
            let served = transport.serve(connector).await;
            served.map_err(|error| StartError(format!("the transport `{name}` failed: {error}")))
        });
        // A new task is polled at once, which replaces this waker.
        let task = match serving.as_mut().poll(&mut task::Context::from_waker(Waker::noop())) {
            Poll::Ready(served) => served.map(|()| None)?,
            Poll::Pending => Some(spawn_local(serving)),
        };
        Ok(Self { task, is_stopping, failure: None })
    }
}

impl<P: Product> Driver<P> for AsTransport {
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
