//! What a bridge does when the other broker will not take an event: it refuses it for now, or hangs
//! up on it.
//!
//! A hang-up names no event and no reason. So the events that were under way go again one at a time.
//! One that keeps ending the connection is set aside, and is given up only when the other broker
//! takes a later event and then hangs up on it once more. A bad line, or a broker that has no room
//! for anything, thus loses nothing.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use crate::host::net::dial::Backoff;
use crate::types::ids::PacketId;
use crate::types::time::Time;

/// An event is set aside when so many connections have ended with it alone under way.
const HANG_UPS: u8 = 2;
/// Those that are set aside are tried again after this long, if no other event comes.
const SET_ASIDE_FOR: Duration = Duration::from_secs(60);
/// After a refusal so many events go one at a time, so that none overtakes the next one refused.
const SINGLY_AFTER_REFUSAL: usize = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// It takes several connections to find the event that the other broker hangs up on. So many follow
/// each other quickly, or a device that keeps sending such events would outrun the link.
const QUICK_RECONNECTS: u8 = 8;
const QUICK_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE_IN_SEARCH: Duration = Duration::from_secs(1);

/// What to do with a delivery.
pub(super) enum Action {
    Send,
    Wait,
    /// It stays unacknowledged, and the next may go.
    Skip,
}

/// What a hang-up has led to. Each has the event's topic.
pub(super) enum Verdict {
    SetAside(Box<str>),
    GiveUp(PacketId, Box<str>),
}

#[derive(Default)]
pub(super) struct Attempts {
    connection: Connection,
    /// So many more events go one at a time.
    singly: usize,
    /// How often the other broker has hung up on the oldest event that is not set aside.
    hang_ups: u8,
    set_aside: Vec<PacketId>,
    /// Whether those are passed over now.
    is_skipping: bool,
    /// How many connections it has ended with events under way, since it last took one.
    fruitless: u8,
    /// Whether it ended the last connection so.
    is_searching: bool,
}

/// What holds only for the present connection.
#[derive(Default)]
struct Connection {
    in_flight: usize,
    /// The QoS 2 events that the other broker has taken, and has yet to complete.
    releasing: BTreeSet<PacketId>,
    /// The event under way, if it was sent singly.
    alone: Option<(PacketId, Box<str>)>,
    has_taken_any: bool,
    /// Whether the last event that it took has overtaken those set aside.
    has_taken_later: bool,
    /// When to begin again with the oldest unacknowledged event, and whether all wait for that.
    resend: Option<(Time, bool)>,
    backoff: Backoff,
    is_refusing: bool,
    has_hung_up: bool,
}

impl Attempts {
    /// The longest pause before the next connection, if the last was ended over an event.
    pub fn longest_pause(&self) -> Option<Duration> {
        let is_quick = self.fruitless <= QUICK_RECONNECTS;
        self.is_searching.then_some(if is_quick { QUICK_PAUSE } else { LONGEST_PAUSE_IN_SEARCH })
    }

    /// Whether the next connection is to go to the same broker, to find the event that it hangs up on.
    pub fn stays(&self) -> bool {
        self.longest_pause() == Some(QUICK_PAUSE)
    }

    /// Whether events go one at a time.
    fn is_careful(&self) -> bool {
        self.singly > 0 || !self.set_aside.is_empty()
    }

    /// Judges a delivery that has this packet id, or else is at QoS 0.
    pub fn judge(&mut self, id: Option<PacketId>, window: u16, now: Time) -> Action {
        let window = usize::from(window).saturating_sub(self.connection.releasing.len());
        let window = if self.is_careful() { window.min(1) } else { window };
        let Connection { in_flight, alone, resend, .. } = &mut self.connection;
        let is_suspect = |id: &PacketId| self.hang_ups > 0 || self.set_aside.contains(id);
        match id {
            // A hang-up on this one would be blamed on that one.
            None if alone.as_ref().is_some_and(|(id, _)| is_suspect(id)) => Action::Wait,
            None => Action::Send,
            Some(_) if matches!(resend, Some((_, true))) => Action::Wait,
            Some(id) if self.is_skipping && self.set_aside.contains(&id) => {
                resend.get_or_insert((now + SET_ASIDE_FOR, false));
                Action::Skip
            }
            Some(_) if *in_flight < window => Action::Send,
            Some(_) => Action::Wait,
        }
    }

    pub fn sent(&mut self, id: PacketId, topic: &str) {
        self.connection.in_flight += 1;
        self.connection.alone = self.is_careful().then(|| (id, topic.into()));
    }

    /// The other broker has answered an event for good.
    pub fn taken(&mut self, id: PacketId, now: Time) {
        let was_set_aside = self.set_aside.contains(&id);
        let overtakes = mem::take(&mut self.is_skipping) && !self.set_aside.is_empty();
        // If a later one has gone without skipping them, the queue has dropped them.
        self.set_aside.retain(|other| *other != id && (was_set_aside || overtakes));
        (self.singly, self.hang_ups, self.fruitless) = (self.singly.saturating_sub(1), 0, 0);
        let connection = self.connection.answered();
        (connection.has_taken_any, connection.has_taken_later) = (true, overtakes);
        if overtakes {
            connection.resend = Some((now, true));
        } else if self.singly == 0 {
            connection.is_refusing = false;
        }
        connection.backoff = Backoff::default();
    }

    /// A QoS 2 event keeps its place in the other broker's window until it is completed.
    pub fn begin_release(&mut self, id: PacketId) {
        self.connection.releasing.insert(id);
    }

    /// Says whether that had begun.
    pub fn end_release(&mut self, id: PacketId) -> bool {
        self.connection.releasing.remove(&id)
    }

    /// The other broker has no room for an event now. Says whether that is news.
    pub fn refused(&mut self, now: Time) -> bool {
        let connection = self.connection.answered();
        self.singly = self.singly.max(connection.in_flight + SINGLY_AFTER_REFUSAL);
        if !matches!(connection.resend, Some((_, true))) {
            let pause = connection.backoff.next(Duration::ZERO, LONGEST_PAUSE);
            connection.resend = Some((now + pause, true));
        }
        !mem::replace(&mut connection.is_refusing, true)
    }

    /// When all that is unacknowledged is to be sent again. Nothing may be under way then.
    pub fn deadline(&self) -> Option<Time> {
        let Connection { resend, in_flight, releasing, .. } = &self.connection;
        resend.filter(|_| *in_flight == 0 && releasing.is_empty()).map(|(due, _)| due)
    }

    /// Whether that time has come.
    pub fn begin_resend(&mut self, now: Time) -> bool {
        let is_due = self.deadline().is_some_and(|due| due <= now);
        if is_due {
            (self.connection.resend, self.is_skipping) = (None, false);
        }
        is_due
    }

    /// It is the other broker that ends the connection, and for no reason that passes.
    pub fn note_hang_up(&mut self) {
        self.connection.has_hung_up = true;
    }

    /// The connection has ended.
    pub fn end(&mut self) -> Option<Verdict> {
        let connection = mem::take(&mut self.connection);
        self.is_searching = connection.has_hung_up && connection.in_flight > 0;
        if !self.is_searching {
            return None;
        }
        self.fruitless = self.fruitless.saturating_add(1);
        let Some((id, topic)) = connection.alone else {
            if !connection.has_taken_any {
                self.singly = self.singly.max(connection.in_flight);
            }
            return None;
        };
        if self.set_aside.contains(&id) {
            self.is_skipping = true;
            self.set_aside.retain(|other| *other != id || !connection.has_taken_later);
            return connection.has_taken_later.then_some(Verdict::GiveUp(id, topic));
        }
        self.hang_ups += 1;
        if self.hang_ups < HANG_UPS {
            return None;
        }
        // If it hangs up on all, the oldest gets every other turn, which keeps them nearly in order.
        (self.hang_ups, self.is_skipping) = (0, self.set_aside.is_empty());
        self.set_aside.push(id);
        Some(Verdict::SetAside(topic))
    }
}

impl Connection {
    fn answered(&mut self) -> &mut Self {
        (self.in_flight, self.alone) = (self.in_flight.saturating_sub(1), None);
        self
    }
}
