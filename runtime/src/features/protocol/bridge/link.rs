//! One bridge, and what the kernel hands it.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use super::CLIENT_PREFIX;
use super::attempts::{Action, Attempts};
use super::echoes::Echoes;
use super::local::{self, Local};
use super::settings::{Protocol, Settings, moved};
use crate::features::common::inbound_queue::{InboundQueue, may_pass};
use crate::mqtt_codec::client::Limits;
use crate::mqtt_codec::client::encode::ack;
use crate::mqtt_codec::{Version, code, encode, kind};
use crate::plugin::{Answer, Context, Outcome, Sent, Tag};
use crate::types::delivery::Delivery;
use crate::types::event::{Event, Identity, QoS};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::Refusal;
use crate::types::time::Time;
use crate::types::topics;

const MAX_SEND_BUFFER: u64 = 8 << 20;

/// What the other broker's CONNACK has settled.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub session_present: bool,
    pub limits: Limits,
    /// The time between pings.
    pub keep_alive: Duration,
}

impl Settings {
    pub(super) fn version(&self) -> Version {
        if self.protocol == Protocol::Mqtt5 { Version::V5 } else { Version::V311 }
    }
}

/// How far the connection to the other broker has come.
#[derive(Clone, Copy)]
pub(super) enum Far {
    Down,
    /// CONNECT is sent.
    Greeted,
    /// So many subscriptions there have yet to be answered. Events wait for that, since their
    /// packet identifiers are the kernel's, which knows of no others.
    Accepted(Terms, usize),
}

pub(super) struct Link {
    pub name: String,
    /// A bridge that has none is only here to give up its subscriptions.
    pub settings: Option<Rc<Settings>>,
    pub identity: Rc<Identity>,
    /// The settings' filters for what comes in.
    pub wanted: Vec<String>,
    /// The positions of those that the other broker has refused. Each connection asks again.
    pub refused: BTreeSet<usize>,
    /// What its session had when it was last attached.
    pub subscribed: Vec<String>,
    pub local: Local,
    pub far: Far,
    /// Whether the sessions that both sides now have got the subscriptions of these settings.
    pub was_up: bool,
    pub is_stopping: bool,
    pub output: Vec<u8>,
    /// Past this many unwritten bytes, QoS 0 is dropped and QoS 1 waits.
    pub send_buffer: usize,
    /// The bytes that the driver holds for its input.
    pub input_memory: usize,
    pub echoes: Echoes,
    pub attempts: Attempts,
    pub inbound: InboundQueue,
    /// Deliveries that the other broker will not acknowledge.
    pub settled: Vec<PacketId>,
    /// Events that no topic there can have, and have yet to be counted.
    pub unfit: u64,
    /// Why the connection is to end.
    pub ending: Option<String>,
    /// Why the broker cannot go on.
    pub failure: Option<Refusal>,
}

impl Link {
    pub fn new(name: &str, settings: Option<Settings>, memory_limit: u64) -> Self {
        let client = [CLIENT_PREFIX, name].concat();
        Self {
            name: name.to_owned(),
            identity: Rc::new(Identity::new(&client, Some(&client))),
            wanted: settings.iter().flat_map(Settings::remote_filters).collect(),
            settings: settings.map(Rc::new),
            refused: BTreeSet::new(),
            subscribed: Vec::new(),
            local: Local::New,
            far: Far::Down,
            was_up: false,
            is_stopping: false,
            output: Vec::new(),
            send_buffer: MAX_SEND_BUFFER.min(memory_limit / 64) as usize,
            input_memory: 0,
            echoes: Echoes::default(),
            attempts: Attempts::default(),
            inbound: InboundQueue::new(memory_limit),
            settled: Vec::new(),
            unfit: 0,
            ending: None,
            failure: None,
        }
    }

    /// The other broker's terms, once events may flow.
    pub fn terms(&self) -> Option<Terms> {
        match self.far {
            Far::Accepted(terms, 0) if self.ending.is_none() => Some(terms),
            _ => None,
        }
    }

    pub fn wants(&self, remote_topic: &str) -> bool {
        self.wanted.iter().any(|filter| topics::matches(filter, remote_topic))
    }

    pub fn has_room(&self) -> bool {
        self.terms().is_some() && self.output.len() < self.send_buffer / 2
    }

    pub fn count_memory(&self, cx: &mut Context<'_>) {
        let buffers = (self.input_memory + self.output.capacity()) as u64 + self.inbound.memory();
        match self.local.connection() {
            Some(on) => cx.count_buffers(on, buffers),
            None => cx.count_state(buffers),
        }
        cx.count_state((size_of::<Self>() + self.echoes.memory()) as u64);
    }

    pub fn end(&mut self, why: impl Into<String>) {
        if self.ending.is_none() && !matches!(self.far, Far::Down) {
            self.ending = Some(why.into());
        }
    }

    pub fn acknowledge(&mut self, id: PacketId) {
        ack(&mut self.output, kind::PUBACK, id, code::SUCCESS);
    }

    pub fn send(&mut self, delivery: &Delivery<'_>, now: Time) -> Sent {
        let terms = self.terms().filter(|_| self.output.len() < self.send_buffer);
        let Some((Terms { limits, .. }, settings)) = terms.zip(self.settings.as_deref()) else {
            return Sent::Full;
        };
        let own = delivery.event;
        let Some(topic) = moved(own.topic(), &settings.local_prefix, &settings.remote_prefix)
        else {
            self.unfit += 1;
            self.settled.extend(delivery.id);
            return Sent::Yes;
        };
        let event =
            &Event::new(&topic, own.properties(), own.payload(), own.publisher(), *own.envelope());
        let retain = delivery.retain && limits.retain_available;
        let mut onward = Delivery { event, retain, ..*delivery };
        if limits.max_qos == QoS::AtMostOnce {
            (onward.qos, onward.id, onward.duplicate) = (QoS::AtMostOnce, None, false);
        }
        match self.attempts.judge(onward.id, limits.receive_maximum, now) {
            Action::Send => {}
            Action::Wait => return Sent::Full,
            Action::Skip => return Sent::Yes,
        }
        let packet = encode::Publish::measure(&onward, settings.version());
        let Some(packet) = packet.filter(|it| it.size <= limits.max_packet_size) else {
            return Sent::TooLarge;
        };
        packet.write(&mut self.output, now);
        onward.id.into_iter().for_each(|id| self.attempts.sent(id, own.topic()));
        self.settled.extend(delivery.id.filter(|_| onward.id.is_none()));
        if settings.version() == Version::V311 && self.wants(&topic) {
            self.echoes.expect(&topic, own.payload(), now);
        }
        Sent::Yes
    }

    pub fn take_answer(
        &mut self,
        on: ConnectionId,
        tag: Tag,
        answer: Answer,
    ) -> Result<(), Refusal> {
        match (tag, answer) {
            (_, Ok(Outcome::Connected { .. })) => self.local = Local::Welcomed(on),
            (local::SUBSCRIBING, Err(why)) if may_pass(&why) => return Err(why),
            (local::SUBSCRIBING, Err(why)) => self.failure = Some(why),
            (local::SUBSCRIBING, Ok(_)) => self.local.count_answer(),
            (Tag(id), answer) => {
                if self.inbound.take_answer(answer.as_ref().err()) {
                    PacketId::new(id as u16).into_iter().for_each(|id| self.acknowledge(id));
                }
            }
        }
        Ok(())
    }
}
