//! Services: state beside the message path, which other plug-ins can reach.

use super::Context;
use crate::kernel;
use crate::plugin::derive::kinds::{self, implemented_by};
use crate::plugin::derive::{Found, Make, Plugin, Services, Uses};
use crate::plugin::{self, Lifecycle};
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Event, Identity};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// State that lasts as long as the broker. It may watch clients and events, and other plug-ins
/// find it with a field of the type [`Uses`].
pub trait Service {
    /// Judges a client that wants to connect.
    ///
    /// # Errors
    ///
    /// The client is refused, and that is logged.
    fn admit(&mut self, _client: &Identity, _cx: &mut Context<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    /// A client has connected.
    fn connected(&mut self, _client: &Identity, _cx: &mut Context<'_>) {}

    /// A client has lost or ended its connection.
    fn disconnected(&mut self, _client: &Identity, _cx: &mut Context<'_>) {}

    /// An event has been accepted.
    fn published(&mut self, _event: &Event<'_>, _cx: &mut Context<'_>) {}

    /// When it next needs a [`tick`](Self::tick).
    fn deadline(&self) -> Option<Time> {
        None
    }

    /// Does what is due.
    fn tick(&mut self, _cx: &mut Context<'_>) {}
}

implemented_by!(Service);

/// Runs the service `P`, and enters it in the registry.
pub struct AsService<P> {
    service: Uses<P>,
    /// A service that is always due must not keep the broker from sleeping at all.
    not_before: Time,
}

impl<P: Make + Plugin<Kind = kinds::Service>> AsService<P> {
    /// Makes the service.
    pub fn new(settings: &P::Settings, services: &Services) -> Self {
        services.place().replace(Some(P::make(settings, services)));
        Self { service: Uses::find(services), not_before: Time::default() }
    }
}

impl<P: Service + Plugin> Service for AsService<P> {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut kernel::Context) {
        let (session, hook): (_, fn(&mut P, &Identity, &mut Context<'_>)) = match *event {
            Lifecycle::Connected(session, _) => (session, P::connected),
            Lifecycle::Disconnected(session, _) => (session, P::disconnected),
            Lifecycle::Tick if self.deadline().is_some_and(|due| due <= cx.now()) => {
                self.not_before = cx.now().next();
                return self.service.with(|service| service.tick(&mut Context(cx)));
            }
            _ => return,
        };
        let client = cx.session(session).identity().clone();
        self.service.with(|service| hook(service, &client, &mut Context(cx)));
    }

    fn deadline(&self) -> Option<Time> {
        self.service.with(|service| service.deadline()).map(|due| due.max(self.not_before))
    }
}

impl<P: Service + Plugin> plugin::Service for AsService<P> {
    fn admit(
        &mut self,
        connect_request: &ConnectRequest,
        cx: &mut kernel::Context,
    ) -> Result<(), Refusal> {
        self.service.with(|service| service.admit(&connect_request.identity, &mut Context(cx)))
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut kernel::Context) {
        self.service.with(|service| service.published(event, &mut Context(cx)));
    }
}
