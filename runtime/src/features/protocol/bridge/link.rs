//! One bridge, and what the kernel hands it.

use std::collections::BTreeSet;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::CLIENT_PREFIX;
use super::attempts::{Action, Attempts};
use super::echoes::Echoes;
use super::greeting::Declined;
use super::local::{Local, Request};
use super::packet_ids::{PacketIds, Session};
use super::settings::Settings;
use super::topic_map::{TopicMap, Wanted};
use crate::features::common::inbound_queue::{InboundQueue, is_transient};
use crate::host::net::dial::send_buffer;
use crate::mqtt_codec::client::Limits;
use crate::mqtt_codec::client::encode::ack;
use crate::mqtt_codec::{Version, code, encode, kind};
use crate::plugin::{Answer, Context, Outcome, Sent, Tag};
use crate::types::delivery::{Delivery, QueuedMessage};
use crate::types::event::{Event, Identity, QoS};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// What the other broker's CONNACK has settled.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub session: Session,
    pub limits: Limits,
    /// The time between pings.
    pub keep_alive: Duration,
    /// Whether it sends the bridge its own events back, and sets the retain flag only on replays.
    pub echoes: bool,
}

/// How far the connection to the other broker has come.
#[derive(Clone, Copy)]
pub(super) enum Far {
    Down,
    /// CONNECT is sent.
    Greeted,
    /// So many of the opening requests have yet to be answered. Events wait for that, since their
    /// packet identifiers are the kernel's, which knows of no others.
    Accepted(Terms, usize),
}

pub(super) struct Link {
    pub name: String,
    /// A bridge that has none is only here to give up its subscriptions.
    pub settings: Option<Rc<Settings>>,
    pub identity: Rc<Identity>,
    pub topics: TopicMap,
    /// The subscriptions to make there.
    pub wanted: Vec<Wanted>,
    /// The positions of those that the other broker has refused. Each connection asks again.
    pub refused: BTreeSet<usize>,
    /// The subscriptions that its session here had when it last connected.
    pub subscribed: Vec<String>,
    pub local: Local,
    pub far: Far,
    /// The position of this connection's address, and that of the last one that was accepted.
    pub address: usize,
    pub last_address: Option<usize>,
    pub declined: Declined,
    /// Whether this attempt has added to `declined`, so that the next may succeed.
    pub is_conceding: bool,
    /// The SUBSCRIBEs that wait for the session here.
    pub opening: Option<Vec<u8>>,
    /// The PUBRELs that wait for the answers to the opening requests.
    pub releases: Vec<PacketId>,
    pub ids: PacketIds,
    /// What clients have last been told.
    pub is_up: Option<bool>,
    /// Whether the present sessions, here and there, have been subscribed as these settings say.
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
    pub fn new(
        name: &str,
        settings: Option<Settings>,
        topics: TopicMap,
        memory_limit: u64,
    ) -> Self {
        let client = [CLIENT_PREFIX, name].concat();
        Self {
            name: name.to_owned(),
            identity: Rc::new(Identity::new(&client, Some(&client))),
            wanted: topics.remote_subscriptions(),
            topics,
            settings: settings.map(Rc::new),
            refused: BTreeSet::new(),
            subscribed: Vec::new(),
            local: Local::New,
            far: Far::Down,
            address: 0,
            last_address: None,
            declined: Declined::default(),
            is_conceding: false,
            opening: None,
            releases: Vec::new(),
            ids: PacketIds::default(),
            is_up: None,
            was_up: false,
            is_stopping: false,
            output: Vec::new(),
            send_buffer: send_buffer(memory_limit),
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

    /// The other broker has answered an opening request, of which `unanswered` were left.
    pub fn count_answer(&mut self, terms: Terms, unanswered: usize) {
        self.far = Far::Accepted(terms, unanswered - 1);
        mem::take(&mut self.releases).into_iter().for_each(|id| self.release(id));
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

    #[cfg(feature = "_metrics")]
    pub fn measure(&self, cx: &mut Context<'_>) {
        let (name, is_up) = (self.name.as_str().into(), self.is_up == Some(true));
        let session = cx.find_session(self.identity.client());
        cx.counters.bridges.push(crate::plugin::BridgeGauges { name, is_up, session, backlog: 0 });
    }

    pub fn end(&mut self, why: impl Into<String>) {
        if self.ending.is_none() && !matches!(self.far, Far::Down) {
            self.ending = Some(why.into());
        }
    }

    /// Sends PUBACK, PUBREC, PUBREL or PUBCOMP.
    pub fn acknowledge(&mut self, first: u8, id: PacketId) {
        ack(&mut self.output, first, id, code::SUCCESS);
    }

    pub fn release(&mut self, id: PacketId) {
        self.ids.note_used(id);
        if self.terms().is_some() {
            self.attempts.begin_release(id);
            self.acknowledge(kind::PUBREL, id);
        } else {
            self.releases.push(id);
        }
    }

    pub fn send(&mut self, delivery: &Delivery<'_>, now: Time) -> Sent {
        delivery.id.into_iter().for_each(|id| self.ids.note_used(id));
        let terms = self.terms().filter(|_| self.output.len() < self.send_buffer);
        let Some((Terms { limits, echoes, .. }, settings)) = terms.zip(self.settings.as_deref())
        else {
            return Sent::Full;
        };
        let own = delivery.event;
        let Some(topic) = self.topics.to_remote(own.topic()) else {
            self.unfit += 1;
            self.settled.extend(delivery.id);
            return Sent::Yes;
        };
        let event =
            &Event::new(&topic, own.properties(), own.payload(), own.publisher(), *own.envelope());
        let retain = delivery.retain && limits.retain_available && settings.outgoing_retain;
        let qos = delivery.qos.min(limits.max_qos);
        let mut onward = Delivery { event, retain, qos, ..*delivery };
        if limits.max_qos == QoS::AtMostOnce {
            (onward.id, onward.duplicate) = (None, false);
        }
        // The QoS handler takes the bridge for an MQTT 5 client, and so does not apply this limit.
        let is_old_qos_2 = onward.qos == QoS::ExactlyOnce && settings.version() != Version::V5;
        let window =
            if is_old_qos_2 { QueuedMessage::OLD_QOS_2_WINDOW } else { limits.receive_maximum };
        match self.attempts.judge(onward.id, window, now) {
            Action::Send => {}
            Action::Wait => return Sent::Full,
            Action::Skip => return Sent::Yes,
        }
        let packet = encode::Publish::measure(&onward, settings.version());
        let Some(packet) = packet.filter(|it| it.size <= limits.max_packet_size) else {
            return Sent::TooLarge;
        };
        if let Some(id) = onward.id.filter(|_| !onward.duplicate)
            && self.ids.next_is_doubtful()
            && qos == QoS::ExactlyOnce
        {
            ack(&mut self.output, kind::PUBREL, id, code::SUCCESS);
        }
        packet.write(&mut self.output, now);
        onward.id.into_iter().for_each(|id| self.attempts.sent(id, own.topic()));
        self.settled.extend(delivery.id.filter(|_| onward.id.is_none()));
        if echoes && self.topics.comes_in(&topic) {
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
        match (Request::from(tag), answer) {
            (_, Ok(Outcome::Connected { resumed, .. })) => {
                let is_new_there =
                    matches!(self.far, Far::Accepted(it, _) if it.session == Session::New);
                if !resumed && !is_new_there {
                    self.ids.begin_anew();
                }
                self.local = Local::Welcomed(on);
            }
            (Request::Prepare, Err(why)) if !is_transient(&why) => self.failure = Some(why),
            (Request::Prepare | Request::Release(_) | Request::Forget, Err(why)) => {
                return Err(why);
            }
            (Request::Prepare, Ok(_)) => self.local.count_answer(),
            (Request::Release(id), Ok(_)) => self.acknowledge(kind::PUBCOMP, id),
            (Request::Forget, Ok(_)) => {}
            (Request::Publish(first, id), answer) => {
                if self.inbound.take_answer(answer.as_ref().err()) {
                    self.acknowledge(first, id);
                }
            }
        }
        Ok(())
    }
}
