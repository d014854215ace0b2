//! Whether all has come that must, once the broker is at rest.

use super::{Fate, Message, Model, Receiver, was_dismissed, was_told};
use crate::journal::{self, Feat, Step};

impl Model {
    pub(super) fn check_owed(&self) {
        for message in self.open.iter().map(|it| &self.messages[*it]).filter(|it| it.size > 0) {
            self.check_void(message);
            if message.is_for_group() {
                self.check_group(message);
            } else if self.is_routed(message) {
                self.receivers.iter().for_each(|to| self.check_live(to, message));
            }
        }
        self.receivers.iter().for_each(|to| self.check_replays(to));
    }

    fn check_void(&self, message: &Message) {
        let is_void = match message.fate {
            Fate::NotDue => true,
            Fate::Void if message.is_will => {
                !message.met_fault && !was_dismissed(message.publisher)
            }
            Fate::Void => !message.met_fault && message.attempts == 1,
            Fate::Sent | Fate::Accepted | Fate::Unknown => false,
        };
        assert!(!is_void || !message.has_come, "this should have reached nobody: {message:?}");
    }

    fn check_live(&self, to: &Receiver, message: &Message) {
        let taking = to.subscriptions.iter().filter(|it| it.must_take(message));
        let Some(qos) = taking.map(|it| it.qos.min(message.qos)).max() else { return };
        let has_dropped = || match to.is_mailbox {
            true => journal::has_warned(&["dropped"]),
            false => was_told(to.client, "dropped"),
        };
        // Only what has a publisher to refuse is never dropped.
        let is_excused = qos == 0 && (to.connected > message.sent || has_dropped())
            || message.is_will && (self.round.has_filled_disk || has_dropped())
            || self.rights.ever_bar(to.client, &message.topic, message.sent..=journal::step());
        if !is_excused {
            let has_come = to.deliveries_of(message).any(|it| !it.is_replay && it.qos >= qos);
            assert!(has_come, "c{} has not got {message:?}\n{to:?}", to.client);
            journal::reach(if to.is_mailbox { Feat::OwedToMailbox } else { Feat::OwedDelivery });
        }
    }

    fn check_group(&self, message: &Message) {
        if self.round.has_crashed || self.round.has_filled_disk {
            return;
        }
        let copies: usize = self.receivers.iter().map(|to| to.copies_of(message).count()).sum();
        let most = if message.qos == 2 { 1 } else { message.attempts };
        assert!(copies <= most, "{copies} members of the group have got {message:?}");

        let stays = |to: &Receiver| {
            to.subscriptions.iter().any(|it| it.must_take(message) && it.given_up == Step::MAX)
                && !self.rights.ever_bar(to.client, &message.topic, message.sent..=journal::step())
        };
        // At QoS 2, what has set out for a member whose session then ends goes to no other.
        if message.qos == 1
            && self.is_routed(message)
            && self.receivers.iter().any(stays)
            && !["was taken away", "queue is full", "no room"]
                .iter()
                .any(|why| journal::has_warned(&["dropped", why]))
        {
            assert!(message.has_come, "no member of the group has got {message:?}");
            journal::reach(Feat::OwedToGroup);
        }
    }

    fn check_replays(&self, to: &Receiver) {
        let since = self.round.began.max(to.connected);
        let new = to.subscriptions.iter().filter(|it| it.asked > since && it.granted < Step::MAX);
        for subscription in new.filter(|it| it.given_up == Step::MAX) {
            let stored = self.retained.iter().map(|it| &self.messages[*it]);
            for value in
                stored.filter(|it| subscription.matches(it) && it.latest() < subscription.asked)
            {
                self.check_replay(to, subscription.asked, value);
            }
        }
    }

    /// A subscription that is `asked` for after `value` was retained gets that or a newer one.
    fn check_replay(&self, to: &Receiver, asked: Step, value: &Message) {
        let is_as_new = |it: &Message| {
            it.retain
                && it.topic == value.topic
                && (it.number == value.number || !it.precedes(value))
        };
        let is_excused = !self.is_routed(value)
            || self.retained_on(&value.topic).any(|it| it.size == 0 && is_as_new(it))
            || self.rights.ever_bar(to.client, &value.topic, asked..=journal::step())
            || was_told(to.client, "dropped");
        if !is_excused {
            let mut since = to.deliveries.iter().filter(|it| it.step > asked);
            let has_come = since.any(|it| is_as_new(&self.messages[it.number]));
            assert!(has_come, "c{} has not got the retained {value:?}\n{to:?}", to.client);
            journal::reach(Feat::OwedReplay);
        }
    }
}
