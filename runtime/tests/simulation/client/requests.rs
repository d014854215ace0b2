//! PUBLISH, SUBSCRIBE and UNSUBSCRIBE.
//!
//! Topics under `t/` may be retained, those under `g/` are the shared group's, and mailboxes
//! collect those under `m/`.

use brokersmith_tests::{Ack, Message, Packet, Subscribe};

use super::{Client, Surroundings};
use crate::journal::{self, Step};
use crate::model;
use crate::profile::{one_in, pick};

const TOPICS: [&str; 8] = ["t/0/c0", "t/0/c1", "t/1/c0", "t/1/c1", "g/c0", "g/c1", "m/c0", "m/c1"];
const GROUP: &str = "$share/g/g/+";
const FILTERS: [&str; 9] =
    ["t/#", "t/#", "t/0/+", "+/+/c1", "t/0/c0", "t/1/c1", "m/#", GROUP, GROUP];
const MOST_UNFINISHED: usize = 6;
/// It is above those of publishes. Requests are answered in order, so they can share it.
pub const REQUEST_ID: u16 = 1000;

/// A publish at QoS 1 or 2.
#[derive(Debug)]
pub struct Unfinished {
    pub id: u16,
    pub number: usize,
    pub is_released: bool,
}

/// A SUBSCRIBE or UNSUBSCRIBE that awaits its answer.
#[derive(Debug)]
pub struct Request {
    pub asked: Step,
    /// How many reason codes the answer has.
    pub count: usize,
    /// The last of its filters, if the model knows of that. The others match nothing.
    pub filter: Option<&'static str>,
    pub is_for_mailbox: bool,
}

impl Request {
    pub fn new(count: usize, filter: Option<&'static str>) -> Self {
        Self { asked: journal::step(), count, filter, is_for_mailbox: false }
    }
}

pub fn retained_topics() -> impl Iterator<Item = &'static str> {
    TOPICS.into_iter().filter(|topic| topic.starts_with("t/"))
}

pub fn packet_of(message: &model::Message) -> Message {
    Message {
        retain: message.retain,
        ..Message::new(&message.topic, message.payload()).qos(message.qos)
    }
}

impl Client {
    pub(super) fn any_topic(&mut self) -> String {
        let among = pick(&mut self.rng, &[1, 4, 8, 8]);
        pick(&mut self.rng, &TOPICS[..among]).to_owned()
    }

    pub fn publish(&mut self, around: &mut Surroundings<'_>) {
        let topic = self.any_topic();
        let qos = if self.unfinished.len() < MOST_UNFINISHED { self.rng.u8(..3) } else { 0 };
        let retain = topic.starts_with("t/") && self.rng.bool();
        let largest = around.profile.largest_payload;
        let size = match self.rng.u8(..16) {
            0 if retain => 0,
            ..8 if !topic.starts_with("m/") => self.rng.usize(1..=largest),
            _ => self.rng.usize(1..=largest.min(3000)),
        };
        self.publish_on(topic, (qos, retain, size), around);
    }

    pub fn publish_on(
        &mut self,
        topic: String,
        kind: (u8, bool, usize),
        around: &mut Surroundings<'_>,
    ) {
        let message = around.model.publish(self.index, topic, kind);
        let mut packet = packet_of(message);
        if message.qos > 0 {
            // The lowest, so that identifiers are used again as soon as they may be.
            let is_free = |id: &u16| self.unfinished.iter().all(|it| it.id != *id);
            packet.id = (1..REQUEST_ID).find(is_free).expect("few are unfinished");
            self.unfinished.push(Unfinished {
                id: packet.id,
                number: message.number,
                is_released: false,
            });
        }
        self.send(&Packet::Publish(packet));
    }

    /// Goes on with the unfinished publishes, in a session that has been resumed.
    pub(super) fn publish_again(&mut self, around: &mut Surroundings<'_>) {
        let again = self.unfinished.iter().map(|it| {
            if it.is_released {
                return Packet::PubRel(Ack::ok(it.id));
            }
            let message = &mut around.model.messages[it.number];
            message.attempts += 1;
            Packet::Publish(packet_of(message).id(it.id).duplicate())
        });
        Vec::from_iter(again).iter().for_each(|packet| self.send(packet));
    }

    /// Subscribes to one filter that matters, behind `idle` that do not.
    pub fn subscribe(&mut self, idle: usize, around: &mut Surroundings<'_>) {
        let filter = pick(&mut self.rng, &FILTERS);
        let qos = self.rng.u8(u8::from(filter == GROUP)..3);
        let packet = idle_filters(idle).fold(Subscribe::default(), |all, it| all.and(&it, 1));
        around.model.receiver(self.index, false).ask(filter, Some(qos));
        self.request(
            &Packet::Subscribe(REQUEST_ID, packet.and(filter, qos)),
            Request::new(idle + 1, Some(filter)),
        );
    }

    pub fn unsubscribe(&mut self, around: &mut Surroundings<'_>) {
        let filter = pick(&mut self.rng, &FILTERS);
        let idle = if one_in(&mut self.rng, 8) { 40 } else { 0 };
        let filters = idle_filters(idle).chain([filter.to_owned()]).collect();
        around.model.receiver(self.index, false).ask(filter, None);
        let codes = self.version.pick(1, idle + 1);
        self.request(&Packet::Unsubscribe(REQUEST_ID, filters), Request::new(codes, Some(filter)));
    }

    pub(super) fn request(&mut self, packet: &Packet, request: Request) {
        self.send(packet);
        self.connection().requests.push_back(request);
    }
}

fn idle_filters(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|it| if it % 8 == 0 { format!("t/+/{it}") } else { format!("idle/{it}") })
}
