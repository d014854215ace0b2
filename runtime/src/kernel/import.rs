//! Taking in the state of another broker, before there are any clients. Each feature stores its part
//! as it would that of a client.

use std::rc::Rc;

use super::ingress::{self, Entry, Source};
use super::{Kernel, Product};
use crate::plugin::context::session::SessionKind;
use crate::plugin::{Imported, Lifecycle, MemoryLimit, QosState};
use crate::storage::Store;
use crate::types::connect_request::Lifetime;
use crate::types::event::{Event, Identity};
use crate::types::ids::SessionId;
use crate::types::keys::SubscriptionRequest;
use crate::types::refusal::Refusal;
use crate::types::registry::Capability;
use crate::types::route::SubscribeOptions;

impl<P: Product> Kernel<P> {
    /// The product's store, if it is an `S`.
    pub fn store<S: Store>(&mut self) -> Option<&mut S> {
        self.cx.storage.downcast()
    }

    /// Starts the kernel for an import. That holds all events in memory at once, as the broker never
    /// will, so nothing may be refused for `limits.memory`.
    pub fn start_import(&mut self) -> Result<(), Refusal> {
        self.cx.memory.limit = MemoryLimit::NONE;
        self.start()
    }

    /// Says whether a client could have published on `topic`.
    pub fn check_imported_topic(&self, topic: &str) -> Result<(), Refusal> {
        ingress::check_unreserved(topic)
    }

    /// Adds a persistent session, whose `lifetime` counts from now.
    pub fn import_session(
        &mut self,
        identity: Rc<Identity>,
        lifetime: Lifetime,
    ) -> Result<SessionId, Refusal> {
        self.require(Capability::PersistentSessions)?;
        if self.cx.sessions.find(identity.client()).is_some() {
            return Err(Refusal::invalid("another session has taken its place"));
        }
        let serial = self.cx.new_serial();
        let session = self.cx.sessions.insert(identity, serial, SessionKind::Named);
        self.cx.sessions[session].takes_properties = lifetime != Lifetime::Unstated;
        self.cx.sessions[session].lifetime = lifetime;
        self.notify(&Lifecycle::Imported(Imported::Session(session)));
        Ok(session)
    }

    /// Gives an imported session its queue. This comes before any subscription is imported.
    pub fn import_qos(&mut self, session: SessionId, state: &QosState) {
        self.notify(&Lifecycle::Imported(Imported::Qos(session, state)));
    }

    /// Gives an imported session a subscription. It gets no retained messages for it.
    pub fn import_subscription(
        &mut self,
        session: SessionId,
        name: &str,
        options: SubscribeOptions,
    ) -> Result<(), Refusal> {
        let requested = SubscriptionRequest::parse(name, &[])?;
        if !requested.prefix.is_empty() {
            return Err(Refusal::invalid("`$sub/` has a meaning of its own here"));
        }
        self.add_subscription(session, requested, options)?;
        self.run_actions();
        Ok(())
    }

    /// Stores a retained message, and does not route it.
    pub fn import_retained(&mut self, event: &Event<'_>) -> Result<(), Refusal> {
        self.require(Capability::RetainedMessages)?;
        let entry = ingress::check(&mut self.product, event, Source::Admitted, &mut self.cx)?;
        let event = match &entry {
            Entry::Changed(stamp) => &stamp.on(event),
            Entry::Unchanged | Entry::Dropped => event,
        };
        self.notify(&Lifecycle::Imported(Imported::Retained(event)));
        Ok(())
    }

    /// Routes an event that the other broker had accepted, and had yet to route.
    pub fn import_publish(&mut self, event: &Event<'_>) -> Result<(), Refusal> {
        self.ingress(event, Source::Admitted, None)?;
        self.run_actions();
        Ok(())
    }
}
