//! Wills, from their client's CONNECT until they are published or withdrawn. A store that outlives
//! the broker has each of them, so that a restart loses none.

#[cfg(feature = "_shared_store")]
mod shared;
#[cfg_attr(not(feature = "_durable"), path = "not_stored.rs")]
mod stored;

use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use self::stored::save;
pub(super) use self::stored::unregister;
use crate::mqtt_codec::Will;
use crate::plugin::Context;
use crate::types::event::{Envelope, Event, Identity, Origin, Properties};
use crate::types::ids::SessionId;
use crate::types::time::{Time, Timers};

/// A will, and the client whose it is.
type OwnedWill = (Box<Will>, Rc<Identity>);

/// The wills that wait out their delay.
#[derive(Debug, Default)]
pub(super) struct Wills {
    waiting: HashMap<SessionId, OwnedWill>,
    /// By session.
    timers: Timers,
    /// Until all are recovered: the sessions that have been restored.
    restored: Vec<SessionId>,
    is_stopping: bool,
    #[cfg(feature = "_shared_store")]
    shared: shared::Shared,
}

impl Wills {
    /// Takes the will of a connection that is lost. It waits no longer than its session lasts.
    pub fn begin(&mut self, session: SessionId, will: Box<Will>, cx: &mut Context<'_>) {
        #[cfg(feature = "_shared_store")]
        if self.shared.has_lost(session, cx) {
            return;
        }
        let client = Rc::clone(cx.session(session).identity());
        if will.delay == 0 || cx.session(session).kept().is_none() {
            unregister(session, cx);
            #[cfg(feature = "_shared_store")]
            let Some((will, client)) = self.confirm(session, (will, client), cx) else { return };
            publish(&will, &client, cx);
        } else if self.is_stopping {
            // Its client cannot come back before the next start, so the delay begins then.
            warn_if_lost(&client, cx);
        } else {
            let due = cx.now() + seconds(will.delay);
            save(session, &will, Some(due), cx);
            self.wait(session, (will, client), due);
        }
    }

    fn wait(&mut self, session: SessionId, will: OwnedWill, due: Time) {
        self.timers.set(session.index(), Some(due));
        self.waiting.insert(session, will);
    }

    /// The client is back in time.
    pub fn withdraw(&mut self, session: SessionId, cx: &mut Context<'_>) -> Option<OwnedWill> {
        self.timers.set(session.index(), None);
        let will = self.waiting.remove(&session)?;
        #[cfg(feature = "_shared_store")]
        self.shared.orphans.remove(&session);
        // It goes with a session that moves to another broker.
        (!cx.session(session).has_moved()).then_some(will).inspect(|_| unregister(session, cx))
    }

    /// The delay is over, or the session is.
    pub fn execute(&mut self, session: SessionId, cx: &mut Context<'_>) {
        if let Some((will, client)) = self.withdraw(session, cx) {
            #[cfg(feature = "_shared_store")]
            let Some((will, client)) = self.confirm(session, (will, client), cx) else { return };
            publish(&will, &client, cx);
        }
    }

    pub fn execute_due(&mut self, cx: &mut Context<'_>) {
        while let Some(index) = self.timers.pop_due(cx.now()) {
            self.execute(SessionId::from_index(index), cx);
            #[cfg(feature = "_shared_store")]
            self.end_if_done(SessionId::from_index(index), cx);
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.timers.next()
    }

    /// The broker is stopping. Those that wait go on waiting in the store.
    pub fn stop(&mut self, cx: &mut Context<'_>) {
        self.is_stopping = true;
        #[cfg(feature = "_shared_store")]
        self.publish_confirmed(crate::storage::Batch(u64::MAX), cx);
        self.waiting.values().for_each(|(_, client)| warn_if_lost(client, cx));
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

fn warn_if_lost(client: &Identity, cx: &Context<'_>) {
    if !cx.store_is_persistent() {
        log::warn!("client {:?}: its will is not due yet, and no store keeps it", client.client());
    }
}

fn event_of<'a>(will: &'a Will, client: &'a Rc<Identity>, expires: Option<Time>) -> Event<'a> {
    let envelope = Envelope { qos: will.qos, retain: will.retain, expires, origin: Origin::Client };
    let properties = Properties::from_checked(&will.properties);
    Event::new(&will.topic, properties, &will.payload, client, envelope)
}

fn publish(will: &Will, client: &Rc<Identity>, cx: &mut Context<'_>) {
    let expires = will.expiry.map(|expiry| cx.now() + seconds(expiry));
    cx.publish(event_of(will, client, expires).share());
}

/// Stores the will of a client that has just connected.
pub(super) fn register(session: SessionId, will: &Will, cx: &mut Context<'_>) {
    save(session, will, None, cx);
}
