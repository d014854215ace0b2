//! The reference model. It sees only what clients see, and the broker's warnings.
//!
//! A client knows that a request took effect some time between sending it and its answer. So the
//! model has two questions: whether a delivery *may* come, which is asked as it does, and whether
//! all has come that *must*, which is asked when the broker has come to rest after a round.

mod allowed;
mod message;
mod owed;
mod receiver;
mod rights;

pub use self::message::{Fate, Message};
pub use self::receiver::{Delivery, Receiver};
pub use self::rights::{DENIALS, Rights};
use crate::journal::{self, Step};

#[derive(Default)]
pub struct Model {
    pub messages: Vec<Message>,
    /// Each client's session, and then each one's mailbox.
    receivers: Vec<Receiver>,
    pub rights: Rights,
    /// The messages of this round, and the wills that are not due.
    open: Vec<usize>,
    /// The messages that the retained store may have.
    retained: Vec<usize>,
    pub round: Round,
}

/// What has happened since the broker was last at rest.
#[derive(Default)]
pub struct Round {
    began: Step,
    has_crashed: bool,
    pub has_filled_disk: bool,
}

fn matches(filter: &str, topic: &str) -> bool {
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        if wanted == "#" {
            return true;
        }
        if levels.next().is_none_or(|level| wanted != "+" && wanted != level) {
            return false;
        }
    }
    levels.next().is_none()
}

/// The port from which a client dials. By that the log names it, even before its CONNECT.
pub fn port_of(client: usize) -> u16 {
    10_000 + client as u16
}

/// Whether the broker has said in this round that it has closed a connection of `client`.
pub fn was_dismissed(client: usize) -> bool {
    journal::has_warned(&["disconnected", &format!(":{}:", port_of(client))])
}

/// Whether it has said that it has `dropped` an event for `client`, or `refused` it something.
fn was_told(client: usize, verb: &str) -> bool {
    journal::has_warned(&[&format!("client \"c{client}\": {verb}")])
}

impl Model {
    pub fn new(clients: usize) -> Self {
        let all = |is_mailbox| {
            (0..clients).map(move |client| Receiver { client, is_mailbox, ..Receiver::default() })
        };
        Self { receivers: all(false).chain(all(true)).collect(), ..Self::default() }
    }

    fn position(&self, client: usize, is_mailbox: bool) -> usize {
        client + usize::from(is_mailbox) * self.receivers.len() / 2
    }

    pub fn receiver(&mut self, client: usize, is_mailbox: bool) -> &mut Receiver {
        let position = self.position(client, is_mailbox);
        &mut self.receivers[position]
    }

    pub fn publish(
        &mut self,
        publisher: usize,
        topic: String,
        (qos, retain, size): (u8, bool, usize),
    ) -> &mut Message {
        let number = self.messages.len();
        self.open.push(number);
        self.retained.extend(retain.then_some(number));
        self.messages.push(Message {
            number,
            publisher,
            topic,
            qos,
            retain,
            size,
            is_will: false,
            fate: Fate::Sent,
            sent: journal::step(),
            done: None,
            attempts: 1,
            met_fault: self.round.has_filled_disk,
            has_come: false,
        });
        &mut self.messages[number]
    }

    /// A fault meets the unanswered messages of one publisher, or of all.
    pub fn upset(&mut self, publisher: Option<usize>) {
        for &number in &self.open {
            let message = &mut self.messages[number];
            message.met_fault |=
                message.done.is_none() && publisher.is_none_or(|it| it == message.publisher);
        }
    }

    pub fn fill_disk(&mut self) {
        self.round.has_filled_disk = true;
        self.upset(None);
    }

    pub fn crash(&mut self, is_durable: bool) {
        self.round.has_crashed = true;
        self.upset(None);
        for &number in &self.open {
            let message = &mut self.messages[number];
            message.attempts += usize::from(message.is_will);
        }
        if !is_durable {
            self.retained.clear();
        }
        if self.round.has_filled_disk {
            let all = self.receivers.iter_mut().flat_map(|it| &mut it.subscriptions);
            all.filter(|it| it.asked > self.round.began).for_each(|it| it.granted = Step::MAX);
        }
    }

    /// Whether the broker must have routed `message`.
    fn is_routed(&self, message: &Message) -> bool {
        let Message { publisher, ref topic, sent, .. } = *message;
        let is_taken = match message.fate {
            Fate::Accepted => true,
            Fate::Sent => {
                !message.met_fault && !was_dismissed(publisher) && !was_told(publisher, "refused")
            }
            Fate::Void | Fate::NotDue | Fate::Unknown => false,
        };
        is_taken && !self.rights.ever_bar(publisher, topic, sent..=message.latest())
    }

    /// The messages that the retained store may have for `topic`.
    fn retained_on(&self, topic: &str) -> impl Iterator<Item = &Message> {
        self.retained.iter().map(|it| &self.messages[*it]).filter(move |it| it.topic == topic)
    }

    /// Whether another had taken the place of `old` in the retained store before `step`.
    fn is_replaced(&self, old: &Message, step: Step) -> bool {
        // A full disk puts off the clearing of a topic, and does not refuse it.
        let is_stored = |new: &Message| self.is_routed(new) && !(new.size == 0 && new.met_fault);
        self.retained_on(&old.topic)
            .any(|new| new.latest() < step && old.precedes(new) && is_stored(new))
    }

    /// Checks what was owed, and begins the next round. All clients are connected, and have taken
    /// and acknowledged everything.
    pub fn end_round(&mut self) {
        self.check_owed();
        let now = journal::step();
        for number in std::mem::take(&mut self.open) {
            let is_routed = self.is_routed(&self.messages[number]);
            let message = &mut self.messages[number];
            if message.fate == Fate::NotDue {
                (message.sent, message.met_fault) = (now, false);
                self.open.push(number);
            } else {
                message.fate = if is_routed { Fate::Accepted } else { Fate::Unknown };
                message.done.get_or_insert(now);
            }
        }
        let is_current = |number: &usize| !self.is_replaced(&self.messages[*number], Step::MAX);
        self.retained = self.retained.iter().copied().filter(is_current).collect();
        for receiver in &mut self.receivers {
            receiver.deliveries.clear();
            receiver.subscriptions.retain(|it| it.gone == Step::MAX);
        }
        self.round = Round { began: now, ..Round::default() };
    }
}
