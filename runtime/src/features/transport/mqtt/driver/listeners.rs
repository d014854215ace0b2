//! MQTT straight over TCP or TLS.

use std::net::SocketAddr;
use std::task;

use super::{Listen, Sockets};
use crate::features::mqtt::{Mqtt, Settings};
use crate::host::Open;
use crate::host::net::{Listeners, Security};
use crate::types::refusal::StartError;
use crate::types::time::Time;
#[cfg(feature = "listeners")]
use crate::{plugin::NamedListener, types::settings::ListenerProtocol};

impl<S: Security> Open<Settings, S> for Mqtt {
    type Driver = Sockets<Listeners<S>>;

    fn open(&mut self, settings: &Settings, sockets: &S) -> Result<Self::Driver, StartError> {
        let listeners = Listeners::bind("mqtt", &settings.listen, sockets)?;
        #[cfg(feature = "listeners")]
        let listeners = listeners.with_named(&self.listeners, ListenerProtocol::Mqtt)?;
        Ok(Sockets::new(listeners))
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

    #[cfg(feature = "listeners")]
    fn last_listener(&self) -> Option<&NamedListener> {
        self.last_listener().map(|it| &**it)
    }

    fn lacks_descriptors(&mut self) -> bool {
        self.lacks_descriptors()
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
