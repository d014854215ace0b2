//! Connections that have yet to make a request. When others lack room, the slow ones are closed.

use std::mem;
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::client::{Client, Progress};
use crate::types::time::Time;

/// During a shortage, a connection has this long to send its first byte, and then its request.
const TIME_TO_SPEAK: Duration = Duration::from_millis(50);
const TIME_TO_ASK: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// After a shortage they are checked so many times, which outlasts [`TIME_TO_SPEAK`].
const LOOKS: u8 = 5;

#[derive(Default)]
pub(super) struct Newcomers {
    /// With when each was accepted. Some have asked since, or gone.
    all: Vec<(Weak<Client>, Time)>,
    looks_left: u8,
    next_look: Time,
    /// What had arrived by then has been read, since tasks run between turns.
    last_turn: Time,
}

impl Newcomers {
    pub fn add(&mut self, client: &Rc<Client>, now: Time) {
        if self.all.len() > 2 * client.site.memory.connections.get() {
            self.all.retain(|(client, _)| client.strong_count() > 0);
        }
        self.all.push((Rc::downgrade(client), now));
    }

    /// Notes that a connection has found no room.
    pub fn make_room(&mut self) {
        self.looks_left = LOOKS;
    }

    pub fn deadline(&self) -> Option<Time> {
        (self.looks_left > 0).then_some(self.next_look)
    }

    pub fn turn(&mut self, now: Time) {
        let last_turn = mem::replace(&mut self.last_turn, now);
        if self.deadline().is_some_and(|due| due <= now) {
            (self.looks_left, self.next_look) = (self.looks_left - 1, now + LOOK_EVERY);
            self.close_silent(last_turn);
        }
    }

    fn close_silent(&mut self, as_of: Time) {
        let mut closed = 0;
        self.all.retain(|(client, accepted)| {
            let Some(client) = client.upgrade() else { return false };
            let patience = match client.progress.get() {
                Progress::Silent if !client.is_surplus => TIME_TO_SPEAK,
                Progress::Silent | Progress::Heard => TIME_TO_ASK,
                Progress::Asked => return false,
            };
            let Some(task) = client.task.get().filter(|_| *accepted + patience <= as_of) else {
                return true;
            };
            task.abort();
            closed += 1;
            false
        });
        if closed > 0 {
            log::info!("http: closed {closed} connections that had sent no request, for others");
        }
    }
}
