//! MQTT over WebSocket (RFC 6455), through the same driver and state machine as MQTT over TCP.
//!
//! `tungstenite` reads the handshake and the headers of frames. Payloads bypass its `WebSocket`,
//! which would gather each message in a buffer that it then keeps: they are unmasked in the read
//! buffer that all connections share, and MQTT finds and bounds its packets as it does in TCP.

mod connection;
mod decoder;
mod handshake;
mod sender;

use std::net::SocketAddr;
use std::rc::Rc;
use std::task;

use self::connection::Connection;
pub use self::decoder::{Decoded, Decoder, End};
pub use self::handshake::{Handshake, Rejection, Upgrade};
use crate::features::mqtt::{Listen, Sockets};
use crate::host::Open;
use crate::host::net::{Listeners, Security};
use crate::host::origins::Origins;
use crate::plugin::{Env, Feature};
use crate::types::refusal::StartError;
pub use crate::types::settings::Websocket as Settings;
use crate::types::time::Time;
#[cfg(feature = "listeners")]
use crate::{plugin::NamedListener, types::settings::ListenerProtocol};

/// Listeners for MQTT over WebSocket. Their connections belong to the feature `mqtt`.
pub struct Websocket {
    origins: Rc<Origins>,
    #[cfg(feature = "listeners")]
    listeners: crate::plugin::NamedListeners,
}

impl Feature<Settings> for Websocket {
    fn new(settings: &Settings, _env: &mut Env) -> Result<Self, StartError> {
        let origins = Origins::parse(&settings.origins)
            .map_err(|why| StartError(format!("`websocket.origins`: {why}")))?;
        Ok(Self {
            origins: Rc::new(origins),
            #[cfg(feature = "listeners")]
            listeners: _env.listeners.clone(),
        })
    }
}

impl<S: Security> Open<Settings, S> for Websocket {
    type Driver = Sockets<Upgrades<S>>;

    fn open(&mut self, settings: &Settings, sockets: &S) -> Result<Self::Driver, StartError> {
        let listeners = Listeners::bind("websocket", &settings.listen, sockets)?;
        #[cfg(feature = "listeners")]
        let listeners = listeners.with_named(&self.listeners, ListenerProtocol::Websocket)?;
        Ok(Sockets::new(Upgrades { listeners, origins: Rc::clone(&self.origins) }))
    }
}

/// Listeners whose connections begin as HTTP, and go on as WebSocket.
pub struct Upgrades<S: Security> {
    listeners: Listeners<S>,
    origins: Rc<Origins>,
}

impl<S: Security> Listen for Upgrades<S> {
    const FEATURE: Option<&str> = Some("websocket");

    type Stream = Connection<S::Stream>;

    fn accept(
        &mut self,
        task: &mut task::Context<'_>,
        now: Time,
    ) -> Option<(Self::Stream, Option<SocketAddr>)> {
        let (stream, peer) = self.listeners.accept(task, now)?;
        Some((Connection::new(stream, peer, Rc::clone(&self.origins)), Some(peer)))
    }

    #[cfg(feature = "listeners")]
    fn last_listener(&self) -> Option<&NamedListener> {
        self.listeners.last_listener().map(|it| &**it)
    }

    fn lacks_descriptors(&mut self) -> bool {
        self.listeners.lacks_descriptors()
    }

    fn close(&mut self) {
        self.listeners.close();
    }

    fn deadline(&self) -> Option<Time> {
        self.listeners.deadline()
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        self.listeners.addresses()
    }
}
