//! A client's mailbox, which has its name.

use brokersmith_tests::{Message, Packet, Subscribe};
use serde_json::{Value, json};

use super::requests::{REQUEST_ID, Request};
use super::{Client, Surroundings};

const FILTER: &str = "m/+";

impl Client {
    /// Makes the mailbox, or polls it.
    pub fn use_mailbox(&mut self, around: &mut Surroundings<'_>) {
        if std::mem::replace(&mut self.has_mailbox, true) {
            let most = self.rng.usize(1..8);
            return self.command("poll", json!({ "max": most }));
        }
        let name = format!("$sub/notify=pull(mailbox: 'c{}')/{FILTER}", self.index);
        around.model.receiver(self.index, true).ask(FILTER, Some(2));
        let request = Request { is_for_mailbox: true, ..Request::new(1, Some(FILTER)) };
        self.request(&Packet::Subscribe(REQUEST_ID, Subscribe::to(&name, 1)), request);
    }

    pub fn begin_emptying_mailbox(&mut self) {
        self.is_emptying_mailbox = self.has_mailbox;
    }

    pub(super) fn go_on_emptying_mailbox(&mut self) -> bool {
        let is_due =
            self.is_emptying_mailbox && self.is_accepted() && self.connection().commands == 0;
        if is_due {
            self.command("poll", json!({}));
        }
        is_due
    }

    pub fn delete_mailbox(&mut self) {
        if std::mem::take(&mut self.has_mailbox) {
            self.command("delete", json!({}));
        }
    }

    fn command(&mut self, name: &str, mut request: Value) {
        request["mailbox"] = format!("c{}", self.index).into();
        self.request(
            &Packet::Subscribe(REQUEST_ID, Subscribe::to("$reply/#", 0)),
            Request::new(1, None),
        );
        self.send(&Packet::Publish(Message::new(
            format!("$cmd/mailbox.{name}"),
            request.to_string(),
        )));
        self.connection().commands += 1;
    }

    pub(super) fn take_reply(&mut self, message: &Message, around: &mut Surroundings<'_>) {
        self.connection().commands -= 1;
        if message.topic != "$reply/mailbox.poll" {
            return;
        }
        let reply: Value = serde_json::from_slice(&message.payload).expect("a reply is JSON");
        // A fault may have undone the mailbox. If none has, the model misses its events.
        let events = reply["events"].as_array().map_or(&[][..], Vec::as_slice);
        for (position, event) in events.iter().enumerate() {
            let topic = event["topic"].as_str().expect("an event has a topic");
            // A poll removes nothing, so only a second copy within one reply is surely another.
            let dup = !events[..position].contains(event);
            let delivery = Message { dup, ..Message::new(topic, event["data"].to_string()).qos(1) };
            around.model.deliver(self.index, true, &delivery);
        }
        self.is_emptying_mailbox &= !events.is_empty();
        if let Some(cursor) = reply.get("cursor") {
            self.command("ack", json!({ "cursor": cursor }));
        }
    }
}
