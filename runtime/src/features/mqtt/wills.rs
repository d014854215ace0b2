//! Wills, from the loss of their connection until they are published or withdrawn.

use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use super::codec::Will;
use crate::event::{Envelope, Event, Identity, Origin, Properties};
use crate::kernel::{Context, SessionId};
use crate::time::{Time, Timers};

/// The wills that wait out their delay.
#[derive(Debug, Default)]
pub(super) struct Wills {
    waiting: HashMap<SessionId, (Box<Will>, Rc<Identity>)>,
    /// By session.
    timers: Timers,
}

impl Wills {
    /// Takes the will of a connection that is lost.
    pub fn begin(&mut self, session: SessionId, will: Box<Will>, cx: &mut Context) {
        let testator = Rc::clone(cx.session(session).identity());
        if will.delay == 0 {
            return publish(&will, &testator, cx);
        }
        self.timers.set(session.index(), Some(cx.now() + Duration::from_secs(will.delay.into())));
        self.waiting.insert(session, (will, testator));
    }

    /// The client is back in time.
    pub fn withdraw(&mut self, session: SessionId) -> Option<(Box<Will>, Rc<Identity>)> {
        self.timers.set(session.index(), None);
        self.waiting.remove(&session)
    }

    /// The delay is over, or the session is.
    pub fn execute(&mut self, session: SessionId, cx: &mut Context) {
        if let Some((will, testator)) = self.withdraw(session)
            && !cx.session(session).has_moved()
        {
            publish(&will, &testator, cx);
        }
    }

    /// Executes those that are due by `time`.
    pub fn execute_due(&mut self, time: Time, cx: &mut Context) {
        while let Some(index) = self.timers.pop_due(time) {
            self.execute(SessionId::from_index(index), cx);
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.timers.next()
    }
}

pub(super) fn publish(will: &Will, testator: &Rc<Identity>, cx: &mut Context) {
    let expires = will.expiry.map(|seconds| cx.now() + Duration::from_secs(seconds.into()));
    let envelope = Envelope { qos: will.qos, retain: will.retain, expires, origin: Origin::Client };
    let properties = Properties::from_checked(&will.properties);
    cx.publish(Event::new(&will.topic, properties, &will.payload, testator, envelope).share());
}
