//! MQTT straight over TCP or TLS.

use std::net::SocketAddr;
use std::task;

use crate::features::mqtt::Settings;
use crate::host::net::{Listeners, Security};
use crate::plugin::derive::Services;
use crate::types::refusal::StartError;
use crate::types::time::Time;
use super::{Listen, Sockets};

/// The listeners and sockets of the `mqtt` transport.
pub type Driver<S> = Sockets<Listeners<S>>;

impl<S: Security> Driver<S> {
    /// Binds the listeners. It must be called inside the Tokio runtime.
    pub fn open(settings: &Settings, services: &Services) -> Result<Self, StartError> {
        Listeners::bind("mqtt", &settings.listen, services).map(Self::new)
    }
}

impl<S: Security> Listen for Listeners<S> {
    type Stream = S::Stream;

    fn accept(
        &mut self,
        task: &mut task::Context<'_>,
        now: Time,
    ) -> Option<(S::Stream, Option<SocketAddr>)> {
        self.accept(task, now).map(|(stream, peer)| (stream, Some(peer)))
    }

    fn close(&mut self) {
        self.close();
    }

    fn deadline(&self) -> Option<Time> {
        self.deadline()
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        self.addresses()
    }
}
