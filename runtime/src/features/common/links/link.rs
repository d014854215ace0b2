//! One connection to a neighbour.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::rc::Rc;

use foldhash::HashSet;

use super::handshake::Nonce;
use super::notes::Note;
use super::told::Told;
use crate::features::common::inbound_queue::InboundQueue;
use crate::host::net::dial::send_buffer;
use crate::mqtt_codec::client::{Reason, encode};
use crate::mqtt_codec::encode::Control;
use crate::mqtt_codec::{Version, Violation, code, kind};
use crate::types::event::Identity;
use crate::types::ids::{ConnectionId, PacketId, SessionId};

/// Of events, and of wants, so many may be unacknowledged.
pub(super) const WINDOW: u16 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// The neighbour has dialled, and has yet to send CONNECT.
    Called,
    /// It has been challenged, with the second nonce.
    Challenging([Nonce; 2]),
    /// This broker has dialled, and has sent CONNECT.
    Calling(Nonce),
    /// This broker has sent its signature.
    Proving([Nonce; 2]),
    /// Both have proved themselves, and the kernel has yet to give the session.
    Connecting(ConnectionId),
    Open(ConnectionId),
}

pub(super) struct Link {
    pub phase: Phase,
    /// Whether this broker has dialled.
    pub is_ours: bool,
    /// The neighbour's, once it has said.
    pub name: String,
    /// Where its call came from, if it has dialled.
    pub ip: Option<IpAddr>,
    /// Where the neighbour listens.
    pub address: Option<String>,
    pub session: Option<SessionId>,
    pub output: Vec<u8>,
    /// Past this many unwritten bytes, QoS 0 is dropped and the rest waits.
    pub send_buffer: usize,
    /// The bytes that the driver holds for its input.
    pub input_memory: usize,
    /// Why the connection is to end.
    pub ending: Option<String>,
    /// Whether it ends for an ordinary reason, which needs no warning.
    pub is_routine: bool,
    /// The publisher of the last event, kept since the next event mostly has the same.
    pub publisher: Rc<Identity>,
    pub inbound: InboundQueue,

    /// Whether the neighbour reads payloads as this broker does, so that its filters hold here.
    pub is_alike: bool,
    /// Set once the neighbour has advertised.
    pub told: Option<Told>,
    /// What it was last told that this side advertises.
    pub offered: Option<Vec<String>>,
    /// How many wants have been written, and how many of those it has confirmed.
    pub written: u64,
    pub confirmed: u64,

    /// The neighbour's wants from earlier connections that it has yet to repeat.
    pub stale: HashSet<Rc<str>>,
    /// Whether it has repeated all that it will.
    pub is_complete: bool,
    /// Its wants that the kernel has yet to answer, and how many the kernel has answered.
    pub unanswered: VecDeque<Rc<str>>,
    pub answered: u64,
    /// Those that the kernel has refused.
    pub refused: Vec<Rc<str>>,
}

impl Link {
    pub fn new(phase: Phase, ip: Option<IpAddr>, memory_limit: u64) -> Self {
        Self {
            phase,
            is_ours: phase != Phase::Called,
            name: String::new(),
            ip,
            address: None,
            session: None,
            output: Vec::new(),
            send_buffer: send_buffer(memory_limit),
            input_memory: 0,
            ending: None,
            is_routine: false,
            publisher: Rc::default(),
            inbound: InboundQueue::new(memory_limit),
            is_alike: false,
            told: None,
            offered: None,
            written: 0,
            confirmed: 0,
            stale: HashSet::default(),
            is_complete: false,
            unanswered: VecDeque::new(),
            answered: 0,
            refused: Vec::new(),
        }
    }

    pub fn connection(&self) -> Option<ConnectionId> {
        match self.phase {
            Phase::Connecting(on) | Phase::Open(on) => Some(on),
            _ => None,
        }
    }

    pub fn is_trusted(&self) -> bool {
        self.connection().is_some() && self.ending.is_none()
    }

    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open(_)) && self.ending.is_none()
    }

    pub fn has_room(&self) -> bool {
        self.is_open() && self.output.len() < self.send_buffer / 2
    }

    /// The bytes that are freed when it ends.
    pub fn memory(&self) -> u64 {
        (self.input_memory + self.output.capacity()) as u64 + self.inbound.memory()
    }

    pub fn tell(&mut self, note: &Note) {
        if self.is_open() {
            note.write(&mut self.output);
        }
    }

    pub fn send(&mut self, packet: Control<'_>) {
        self.output.extend(packet.encode(Version::V5, usize::MAX).unwrap_or_default());
    }

    pub fn acknowledge(&mut self, first: u8, id: PacketId, code: u8) {
        encode::ack(&mut self.output, first, id, code);
    }

    /// Ends the connection, and tells the neighbour why.
    pub fn end(&mut self, code: u8, why: &str, properties: &[u8]) {
        if self.ending.is_none() {
            let (first, head): (_, &[u8]) = match self.phase {
                Phase::Called | Phase::Challenging(_) => {
                    (kind::CONNACK, &[0, code::for_connack(code)])
                }
                _ => (kind::DISCONNECT, &[code]),
            };
            self.send(Control { first, head, properties, reason: why, ..Control::default() });
            self.is_routine = is_routine(code);
            self.ending = Some(why.to_owned());
        }
    }

    /// Ends the connection for the neighbour's DISCONNECT, or its refusal in CONNACK.
    pub fn ended_by_neighbour(&mut self, reason: Reason<'_>) {
        self.ending.get_or_insert(format!("it says {} (0x{:02X})", reason.quoted(), reason.code));
        self.is_routine = is_routine(reason.code);
    }

    pub fn end_for(&mut self, Violation { code, why }: Violation) {
        let why = if code == code::PACKET_TOO_LARGE { "a packet is too large" } else { why };
        self.end(code, why, &[]);
    }
}

/// Whether a link that ends with this code needs no warning.
fn is_routine(code: u8) -> bool {
    matches!(code, code::SERVER_SHUTTING_DOWN | code::SERVER_BUSY)
}
