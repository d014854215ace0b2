//! Whether a delivery may come.

use super::{Delivery, Message, Model, Receiver};
use crate::journal::{self, Feat};

impl Model {
    /// Takes a delivery to a client's session or mailbox.
    pub fn deliver(&mut self, client: usize, is_mailbox: bool, got: &brokersmith_tests::Message) {
        if got.payload.is_empty() {
            let clears = |it: &Message| it.size == 0 && it.topic == got.topic;
            let is_cleared = self.open.iter().any(|it| clears(&self.messages[*it]));
            return assert!(is_cleared && !got.retain, "c{client}: nobody has sent {got:?}");
        }
        let message = Message::number_in(&got.payload).and_then(|it| self.messages.get(it));
        let message = message.filter(|it| it.topic == got.topic && it.payload() == got.payload);
        let message = message.unwrap_or_else(|| panic!("c{client}: nobody has sent {got:?}"));
        let delivery = Delivery {
            number: message.number,
            qos: if is_mailbox { message.qos } else { got.qos },
            is_replay: got.retain,
            is_repeat: got.qos == 1 && got.dup,
            step: journal::step(),
        };
        let receiver = &self.receivers[self.position(client, is_mailbox)];
        if let Err(why) = self.judge(receiver, message, delivery) {
            panic!("c{client} has got a message {why}\n{delivery:?}\n{message:?}\n{receiver:?}");
        }
        journal::reach(if message.is_will { Feat::Will } else { Feat::Delivery });
        self.messages[delivery.number].has_come = true;
        self.receiver(client, is_mailbox).deliveries.push(delivery);
    }

    fn judge(&self, to: &Receiver, message: &Message, delivery: Delivery) -> Result<(), &str> {
        let Message { publisher, ref topic, sent, .. } = *message;
        let mut fitting = (to.subscriptions.iter())
            .filter(|it| it.matches(message) && delivery.qos == it.qos.min(message.qos));
        if delivery.is_replay {
            let is_stored = self.retained.contains(&message.number) && !message.is_for_group();
            // A replay that is under way takes on the QoS of a SUBSCRIBE that comes meanwhile.
            require(fitting.next().is_some(), "that it did not ask for")?;
            let asked = to
                .subscriptions
                .iter()
                .filter(|it| it.matches(message) && it.asked > self.round.began);
            let chances = asked.filter(|it| !self.is_replaced(message, it.asked)).count();
            let replays = to.deliveries_of(message).filter(|it| it.is_replay && !it.is_repeat);

            require(is_stored && chances > 0, "from the retained store, which should not have it")?;
            require(
                delivery.is_repeat || replays.count() < chances,
                "from the retained store again",
            )?;
        } else {
            require(self.open.contains(&message.number), "that was done with in an earlier round")?;
            // A group passes on what a member leaves behind, to whoever has joined by then.
            let latest = if message.is_for_group() { delivery.step } else { message.latest() };
            require(
                fitting.any(|it| it.asked < latest && sent < it.gone),
                "that it did not ask for",
            )?;
            require(!is_too_many(to, message, delivery), "more often than it was sent")?;
        }
        let may_write = !self.rights.always_bar(publisher, topic, sent..=message.latest());
        require(may_write, "that its publisher may not write")?;
        let may_read =
            !self.rights.always_bar(to.client, topic, sent.max(to.dialled)..=delivery.step);
        require(may_read, "that it may not read")?;
        self.judge_order(to, message, delivery)
    }

    fn judge_order(
        &self,
        to: &Receiver,
        message: &Message,
        delivery: Delivery,
    ) -> Result<(), &str> {
        let has_come = to.deliveries_of(message).any(|it| it.is_replay == delivery.is_replay);
        if message.is_for_group() || delivery.is_repeat && has_come {
            return Ok(());
        }
        for earlier in &to.deliveries {
            let newer = &self.messages[earlier.number];
            if newer.topic != message.topic || !message.precedes(newer) {
                continue;
            }
            let is_stale = message.retain && newer.retain && !newer.met_fault;
            require(!is_stale, "that is retained, after the value that replaces it")?;
            let is_alike = (earlier.qos, newer.retain) == (delivery.qos, message.retain);
            require(!is_alike || earlier.is_replay || delivery.is_replay, "out of order")?;
        }
        Ok(())
    }
}

fn is_too_many(to: &Receiver, message: &Message, delivery: Delivery) -> bool {
    // A group's copies are counted when it is known whose sessions have lasted.
    if delivery.is_repeat || message.is_for_group() {
        return false;
    }
    let is_exact =
        |it: &Delivery| message.qos == 2 && (!message.met_fault || it.qos == 2 && to.is_kept);
    to.copies_of(message).count() >= message.attempts
        || is_exact(&delivery) && to.copies_of(message).any(is_exact)
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(otherwise)
}
