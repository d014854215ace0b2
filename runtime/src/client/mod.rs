//! An asynchronous client, over MQTT 5 and on Tokio. It needs the Cargo feature `client`, or
//! `client-tls` for TLS too. `embedded` brings all of it but TCP and TLS.
//!
//! ```no_run
//! use brokersmith_runtime::client::{Client, Error, Options, QoS};
//!
//! # async fn example() -> Result<(), Error> {
//! let client = Client::connect("127.0.0.1:1883", Options::new()).await?;
//! let mut hot = client.subscribe("boilers/+").filter("temp > 90").await?;
//! client.publish("boilers/7", r#"{"temp": 95}"#).qos(QoS::AtLeastOnce).await?;
//! while let Some(message) = hot.next().await {
//!     println!("{} is hot", message?.topic());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! A request is a builder that does nothing until it is awaited. One task serves the connection,
//! and makes a new one when it is lost.

mod check;
mod command;
mod dial;
mod driver;
mod error;
pub mod has;
mod inbox;
mod local_operator;
mod message;
mod options;
mod publish;
mod receipt;
mod since;
mod subscribe;
mod subscription;
#[cfg(feature = "client")]
mod tcp;
#[cfg(feature = "client-tls")]
mod tls;

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;

use tokio::sync::watch;

pub use self::command::Call;
use self::driver::{Handle, Request};
pub use self::error::Error;
pub use self::message::Message;
pub use self::options::{Options, Will};
pub use self::publish::Publish;
pub use self::receipt::{Delivery, Receipt};
pub use self::subscribe::Subscribe;
pub use self::subscription::Subscription;
pub use crate::types::event::QoS;

/// What generated code and an embedded broker need of this module. They reach it through `wiring`.
pub(crate) mod hidden {
    pub use super::dial::{Dial, Dialing, Duplex};
}

/// A request under way.
type Pending<T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>;

/// The marker of a product that is not known when compiling. The broker refuses what it lacks.
#[derive(Clone, Copy, Debug)]
pub enum Any {}

/// A connection to a broker of the product `P`. Clones share it.
///
/// It disconnects when the last clone and the last [`Subscription`] are dropped.
pub struct Client<P = Any> {
    handle: Arc<Handle>,
    product: PhantomData<fn() -> P>,
}

impl<P> Client<P> {
    /// Connects over whatever streams `dial` makes.
    #[doc(hidden)]
    pub async fn connect_over(dial: impl dial::Dial, options: Options<P>) -> Result<Self, Error> {
        let handle = driver::start(Box::new(dial), options.settings).await?;
        Ok(Self { handle: Arc::new(handle), product: PhantomData })
    }

    /// Its client id, which the broker may have assigned.
    pub fn id(&self) -> &str {
        &self.handle.client_id
    }

    /// The state of its connection.
    pub fn state(&self) -> State {
        self.handle.state.borrow().clone()
    }

    /// The state of its connection, and then each change of it.
    pub fn states(&self) -> States {
        let mut states = self.handle.state.clone();
        states.mark_changed();
        States(states)
    }

    /// Gives up the events that the session holds for subscriptions without a stream, and those
    /// whose [`Delivery`] was dropped. From now on it also discards what comes for subscriptions
    /// that only an earlier run has made.
    ///
    /// Such events are never acknowledged otherwise, and count against
    /// [`receive_maximum`](Options::receive_maximum). A program whose subscriptions change from run
    /// to run calls this once it has made all of them.
    pub fn discard_unclaimed(&self) {
        self.handle.send(Request::DiscardUnclaimed);
    }

    /// Waits for the answers to what has been asked, then sends DISCONNECT, so that no will is
    /// published. It closes every clone and ends every stream. A persistent session keeps the
    /// subscriptions that are active, and the events that have not been acknowledged.
    ///
    /// # Errors
    ///
    /// If there was no connection to send it on, or the time-out passed. It is closed anyway.
    pub async fn disconnect(&self) -> Result<(), Error> {
        self.handle.request(Request::Disconnect).await
    }
}

impl<P> Clone for Client<P> {
    fn clone(&self) -> Self {
        Self { handle: Arc::clone(&self.handle), product: PhantomData }
    }
}

impl<P> fmt::Debug for Client<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("id", &self.id()).field("state", &self.state()).finish()
    }
}

/// The state of a client's connection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum State {
    /// The client is connected.
    #[non_exhaustive]
    Connected {
        /// Whether the broker still had the session. If not, nothing was kept for the client.
        resumed: bool,
    },
    /// It was lost, or the last attempt failed, for this reason. Requests wait.
    Reconnecting(Error),
    /// It has ended for good, for this reason.
    Closed(Error),
}

/// Follows a client's [`State`], without keeping the client open.
#[derive(Clone, Debug)]
pub struct States(watch::Receiver<State>);

impl States {
    /// The newest state, once there is one that it has not given. `None` follows `Closed`.
    pub async fn next(&mut self) -> Option<State> {
        self.0.changed().await.ok()?;
        Some(self.0.borrow_and_update().clone())
    }
}
