//! A session or a mailbox: what it has subscribed to, and what it has got.

use super::matches;
use super::message::Message;
use crate::journal::{self, Step};

#[derive(Debug, Default)]
pub struct Receiver {
    /// Whose rights it has.
    pub client: usize,
    pub is_mailbox: bool,
    /// Whether it outlives its connection.
    pub is_kept: bool,
    /// When its connection sent CONNECT, and when it got CONNACK.
    pub dialled: Step,
    pub connected: Step,
    pub subscriptions: Vec<Subscription>,
    /// In this round, in order.
    pub deliveries: Vec<Delivery>,
}

/// It may be in force from `asked` to `gone`, and must be from `granted` to `given_up`.
#[derive(Debug)]
pub struct Subscription {
    pub filter: &'static str,
    pub qos: u8,
    pub asked: Step,
    pub granted: Step,
    pub given_up: Step,
    pub gone: Step,
}

#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    pub number: usize,
    pub qos: u8,
    /// Whether it comes from the retained store.
    pub is_replay: bool,
    /// Whether it may have come before, and its acknowledgement been lost.
    pub is_repeat: bool,
    pub step: Step,
}

impl Subscription {
    pub fn matches(&self, message: &Message) -> bool {
        matches(self.filter.strip_prefix("$share/g/").unwrap_or(self.filter), &message.topic)
    }

    pub fn must_take(&self, message: &Message) -> bool {
        self.granted < message.sent && message.latest() < self.given_up && self.matches(message)
    }
}

impl Receiver {
    fn under(&mut self, filter: &str) -> impl Iterator<Item = &mut Subscription> {
        self.subscriptions.iter_mut().filter(move |it| it.filter == filter)
    }

    /// It sends SUBSCRIBE, or without a `qos`, UNSUBSCRIBE.
    pub fn ask(&mut self, filter: &'static str, qos: Option<u8>) {
        let (asked, [granted, given_up, gone]) = (journal::step(), [Step::MAX; 3]);
        self.under(filter).for_each(|it| it.given_up = it.given_up.min(asked));
        let new = qos.map(|qos| Subscription { filter, qos, asked, granted, given_up, gone });
        self.subscriptions.extend(new);
    }

    /// The broker has done what was `asked` at that step.
    pub fn confirm(&mut self, filter: &str, asked: Step) {
        for it in self.under(filter).filter(|it| it.asked <= asked) {
            let moment = if it.asked == asked { &mut it.granted } else { &mut it.gone };
            *moment = journal::step().min(*moment);
        }
    }

    pub fn deliveries_of(&self, message: &Message) -> impl Iterator<Item = &Delivery> {
        self.deliveries.iter().filter(|it| it.number == message.number)
    }

    /// The live deliveries of `message` that cannot be put down to a lost acknowledgement.
    pub fn copies_of(&self, message: &Message) -> impl Iterator<Item = &Delivery> {
        self.deliveries_of(message).filter(|it| !it.is_replay && !it.is_repeat)
    }
}
