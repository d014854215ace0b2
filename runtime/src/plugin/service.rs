//! Features that stand beside the message path, and hear of what happens in the broker.

use std::ops::DerefMut;
use std::rc::Rc;

use super::Context;
#[cfg(feature = "_store")]
use super::SavedSession;
#[cfg(feature = "_store")]
use crate::storage::{Batch, Page, ReadId, StoreError};
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::ids::{ConnectionId, SessionId, SubscriptionId};
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;
use crate::types::time::{Time, earliest};

/// Something that has happened in the broker.
#[derive(Debug)]
#[non_exhaustive]
pub enum Lifecycle<'a> {
    /// A session has been read from the store, with its subscriptions. It has no connection.
    Restored(SessionId),
    /// All sessions that were read from the store, at the start or later, have been restored.
    Recovered,
    /// The store is open, and the broker is about to take clients.
    Started,
    /// Some service's deadline has come.
    Tick,
    /// A client has been given its session. `Connected` follows at once.
    SessionAssigned(SessionId, &'a ConnectRequest),
    /// A connection has taken a session, new or resumed. The client has not been answered yet.
    Connected(SessionId, ConnectionId),
    /// A session has lost its connection. It ends now, unless it is persistent.
    Disconnected(SessionId, ConnectionId),
    /// In a cluster, a session begins to end. It loses its subscriptions over one turn or several.
    Ending(SessionId),
    /// A session is over, and its id may be used again.
    Ended(SessionId),
    /// A session has a new subscription, or one has got other options.
    Subscribed(SessionId, SubscriptionId),
    /// A subscription has been acknowledged, and its client wants the retained messages.
    SendRetained(SessionId, SubscriptionId),
    /// A subscription is over, and its id may be used again.
    Unsubscribed(SessionId, SubscriptionId),
    /// A client is about to run the command of this name, whichever feature has it.
    Command(SessionId, &'a str, &'a Object<'a>),
    /// A batch of writes is safe in the store, or has failed.
    #[doc(hidden)]
    #[cfg(feature = "_store")]
    Written(Batch, &'a Result<(), StoreError>),
    /// The store has answered a read.
    #[doc(hidden)]
    #[cfg(feature = "_store")]
    Read(ReadId, &'a Result<Page, StoreError>),
    /// In a cluster, something bears on who holds a session.
    #[doc(hidden)]
    #[cfg(feature = "_shared_store")]
    Custody(super::Custody<'a>),
    /// A part of another broker's state is to be stored.
    #[doc(hidden)]
    #[cfg(feature = "_import")]
    Imported(super::Imported<'a>),
    /// An event on this topic has stopped waiting at a scope's boundary.
    #[doc(hidden)]
    Crossed(&'a str),
    /// A client has acknowledged or refused a command's reply that went at QoS 1.
    #[doc(hidden)]
    ReplySettled(SessionId, super::ReplyId, super::Receipt),
    /// Each service is to set its gauges in the [counters](Context::counters).
    Measure,
    /// Every service has set its gauges.
    Measured,
    /// Each service is to report its [buffers](Context::count_buffers) and its
    /// [state](Context::count_state), and to give up caches if [memory is
    /// tight](Context::is_memory_tight). It must not take time for each event that it holds.
    CountMemory,
    /// The broker is about to close every connection.
    Stopping,
}

/// State that lasts as long as the broker, and may watch clients and events. Other plug-ins find a
/// service with a field of the type `Uses`.
pub trait Service {
    /// Judges a client that has been authenticated, before it touches any session.
    ///
    /// # Errors
    ///
    /// The client is refused, and that is logged.
    fn admit(&mut self, _client: &Identity, _cx: &mut Context<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    /// The store is open, and the broker is about to take clients.
    fn started(&mut self, _cx: &mut Context<'_>) {}

    /// A client has connected.
    fn connected(&mut self, _client: &Identity, _cx: &mut Context<'_>) {}

    /// A client has lost or ended its connection. [`Context::disconnect_reason`] says why.
    fn disconnected(&mut self, _client: &Identity, _cx: &mut Context<'_>) {}

    /// A client has subscribed to a topic filter.
    fn subscribed(&mut self, _client: &Identity, _filter: &str, _cx: &mut Context<'_>) {}

    /// A client has unsubscribed from a topic filter, or its session has ended.
    fn unsubscribed(&mut self, _client: &Identity, _filter: &str, _cx: &mut Context<'_>) {}

    /// An event has been accepted.
    #[inline(always)]
    fn published(&mut self, _event: &Event<'_>, _cx: &mut Context<'_>) {}

    /// An event has come that another broker of a cluster or a federation had accepted.
    #[inline(always)]
    fn relayed(&mut self, _event: &Event<'_>, _cx: &mut Context<'_>) {}

    /// When the service next needs a [`tick`](Self::tick).
    fn deadline(&self) -> Option<Time> {
        None
    }

    /// Does what is due.
    fn tick(&mut self, _cx: &mut Context<'_>) {}

    /// Judges a client's whole connect request. By default it calls [`admit`](Self::admit).
    ///
    /// # Errors
    ///
    /// As for `admit`.
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.admit(&request.identity, cx)
    }

    /// Hears of each [`Lifecycle`] event. The default calls `started`, `connected`, `disconnected`,
    /// `subscribed`, `unsubscribed` and `tick`, so a service that replaces it gets none of those.
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let client = |session, cx: &Context<'_>| Rc::clone(cx.session(session).identity());
        let filter = |id, cx: &Context<'_>| cx.subscription(id).topic().to_owned();
        match *event {
            Lifecycle::Started => self.started(cx),
            Lifecycle::Connected(session, _) => self.connected(&client(session, cx), cx),
            Lifecycle::Disconnected(session, _) => self.disconnected(&client(session, cx), cx),
            Lifecycle::Subscribed(session, id) => {
                self.subscribed(&client(session, cx), &filter(id, cx), cx);
            }
            Lifecycle::Unsubscribed(session, id) => {
                self.unsubscribed(&client(session, cx), &filter(id, cx), cx);
            }
            Lifecycle::Tick if self.deadline().is_some_and(|due| due <= cx.now()) => self.tick(cx),
            _ => {}
        }
    }

    /// The store is open, and nothing in it has been restored. After an error the broker does not start.
    #[doc(hidden)]
    #[cfg(feature = "wasm")]
    fn store_opened(&mut self, _cx: &mut Context<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    /// Reads its tables when the store is opened or hands over a session, and gives the sessions
    /// that are to be restored.
    #[doc(hidden)]
    #[cfg(feature = "_store")]
    fn recover(&mut self, _cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        Ok(Vec::new())
    }
}

impl Service for () {
    fn lifecycle(&mut self, _: &Lifecycle<'_>, _: &mut Context<'_>) {}
}

impl<A: DerefMut<Target: Service>, B: DerefMut<Target: Service>> Service for (A, B) {
    #[inline(always)]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.0.published(event, cx);
        self.1.published(event, cx);
    }

    #[inline(always)]
    fn relayed(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.0.relayed(event, cx);
        self.1.relayed(event, cx);
    }

    #[inline(always)]
    fn deadline(&self) -> Option<Time> {
        earliest(self.0.deadline(), self.1.deadline())
    }

    #[inline(always)]
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.0.admit_request(request, cx)?;
        self.1.admit_request(request, cx)
    }

    #[inline(always)]
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.0.lifecycle(event, cx);
        self.1.lifecycle(event, cx);
    }

    #[cfg(feature = "wasm")]
    fn store_opened(&mut self, cx: &mut Context<'_>) -> Result<(), Refusal> {
        self.0.store_opened(cx)?;
        self.1.store_opened(cx)
    }

    #[inline(always)]
    #[cfg(feature = "_store")]
    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        let mut sessions = self.0.recover(cx)?;
        sessions.append(&mut self.1.recover(cx)?);
        Ok(sessions)
    }
}

/// Gives new subscriptions earlier events, such as retained messages.
pub trait Replay {
    /// The next earlier event for one of the session's subscriptions. The kernel asks while the
    /// session has room, and again after a [wake](Context::wake). The event still passes the gate.
    fn replay(
        &mut self,
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<(SubscriptionId, SharedEvent)>;
}

impl Replay for () {
    #[inline(always)]
    fn replay(
        &mut self,
        _: SessionId,
        _: &mut Context<'_>,
    ) -> Option<(SubscriptionId, SharedEvent)> {
        None
    }
}

#[cfg(feature = "_optional_roles")]
impl<A: DerefMut<Target: Replay>, B: DerefMut<Target: Replay>> Replay for (A, B) {
    #[inline(always)]
    fn replay(
        &mut self,
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<(SubscriptionId, SharedEvent)> {
        self.0.replay(to, cx).or_else(|| self.1.replay(to, cx))
    }
}
