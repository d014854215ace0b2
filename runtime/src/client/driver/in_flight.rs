//! The deliveries at QoS 1 and 2 that this client has yet to acknowledge.
//!
//! A delivery has a copy for each subscription that it names, and is acknowledged once all of them
//! are. That happens in the order of reading and not of arrival, since a stream that is behind must
//! not have another's events sent again.

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::subscriptions::{Destination, Subscriptions};
use crate::client::receipt::{Outcome, Receipt, Settlement};
use crate::client::{Message, QoS};
use crate::mqtt_codec::client::encode;
use crate::mqtt_codec::{code, kind};
use crate::types::ids::PacketId;

struct Entry {
    serial: u64,
    message: Message,
    /// Those that have not been acknowledged, by subscription identifier.
    copies: SmallVec<[(u32, CopyState); 2]>,
}

/// Where a copy is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CopyState {
    /// It waits for a stream.
    Unclaimed,
    /// A stream or the application has its receipt.
    Claimed,
    /// The application has dropped its receipt. It waits for the next connection.
    Dropped,
}

pub struct InFlight {
    /// Those of this connection, by packet id.
    current: HashMap<PacketId, Entry>,
    /// Those of the session's earlier connections. The broker sends them again, and no stream is to
    /// get them twice.
    awaiting_redelivery: HashMap<PacketId, Entry>,
    /// The deliveries at QoS 2 that have been acknowledged, and may still be sent again.
    awaiting_pubrel: HashSet<PacketId>,
    last_serial: u64,
    /// Acknowledgements that have yet to be written.
    acks: Vec<u8>,
    /// It holds at most one settlement for each receipt.
    channel: (UnboundedSender<Settlement>, UnboundedReceiver<Settlement>),
    /// Unless this is set, every copy is claimed.
    pub may_have_unclaimed: bool,
}

impl InFlight {
    pub fn new() -> Self {
        Self {
            current: HashMap::default(),
            awaiting_redelivery: HashMap::default(),
            awaiting_pubrel: HashSet::default(),
            last_serial: 0,
            acks: Vec::new(),
            channel: unbounded_channel(),
            may_have_unclaimed: false,
        }
    }

    pub fn len(&self) -> usize {
        self.current.len()
    }

    /// The events of which some copy is with no stream, and so will not be acknowledged.
    pub fn unclaimed(&self) -> impl Iterator<Item = &Message> {
        self.current.values().filter(|entry| entry.is_unclaimed()).map(|entry| &entry.message)
    }

    /// The subscription identifier of each copy that waits for a stream.
    pub fn unclaimed_identifiers(&self) -> impl Iterator<Item = u32> {
        let copies = self.current.values().flat_map(|entry| &entry.copies);
        copies
            .filter(|(_, state)| *state == CopyState::Unclaimed)
            .map(|(identifier, _)| *identifier)
    }

    pub fn receive(
        &mut self,
        packet_id: PacketId,
        is_duplicate: bool,
        message: Message,
        identifiers: &[u32],
        subscriptions: &Subscriptions,
    ) {
        let is_exactly_once = message.qos() == QoS::ExactlyOnce;
        if is_exactly_once && self.awaiting_pubrel.contains(&packet_id) {
            return encode::ack(&mut self.acks, kind::PUBREC, packet_id, code::SUCCESS);
        }
        // The broker may have given up the event that had this packet id before.
        let known =
            self.awaiting_redelivery.remove(&packet_id).or_else(|| self.current.remove(&packet_id));
        let known = known
            .filter(|it| (is_duplicate || is_exactly_once) && it.message.is_same_event(&message));
        let mut entry = known.unwrap_or_else(|| {
            self.last_serial += 1;
            let copies = identifiers.iter().map(|it| (*it, CopyState::Unclaimed)).collect();
            Entry { serial: self.last_serial, message, copies }
        });
        for (_, state) in entry.copies.iter_mut().filter(|(_, state)| *state == CopyState::Dropped)
        {
            *state = CopyState::Unclaimed;
        }
        self.dispatch(packet_id, entry, subscriptions);
    }

    /// Tries again to find a stream for each copy that waits for one, the oldest first.
    pub fn dispatch_unclaimed(&mut self, subscriptions: &Subscriptions) {
        if !self.may_have_unclaimed {
            return;
        }
        let mut unclaimed = Vec::from_iter(self.current.extract_if(|_, it| it.is_unclaimed()));
        unclaimed.sort_unstable_by_key(|(_, entry)| entry.serial);
        for (packet_id, entry) in unclaimed {
            self.dispatch(packet_id, entry, subscriptions);
        }
    }

    /// Gives up each copy that is with no stream.
    pub fn discard_unclaimed(&mut self, subscriptions: &Subscriptions) {
        for entry in self.current.values_mut().filter(|entry| entry.is_unclaimed()) {
            entry.copies.retain(|(_, state)| *state == CopyState::Claimed);
        }
        let done = Vec::from_iter(self.current.extract_if(|_, it| it.copies.is_empty()));
        for (packet_id, entry) in done {
            self.dispatch(packet_id, entry, subscriptions);
        }
    }

    /// Gives its unclaimed copies to their streams, and acknowledges it if no copy is left.
    fn dispatch(&mut self, packet_id: PacketId, mut entry: Entry, subscriptions: &Subscriptions) {
        let Entry { serial, ref message, ref mut copies } = entry;
        let has_several = copies.len() > 1;
        copies.retain(|&mut (identifier, ref mut state)| {
            if *state != CopyState::Unclaimed {
                return true;
            }
            match subscriptions.destination(identifier, message.topic()) {
                // One delivery serves overlapping subscriptions, at the highest QoS of them.
                Destination::Stream(inbox, QoS::AtMostOnce) if has_several => {
                    inbox.push_unless_full(message.clone());
                    return false;
                }
                Destination::Stream(inbox, _) => {
                    let unread =
                        Settlement { packet_id, serial, identifier, outcome: Outcome::Unread };
                    inbox.push(message.clone(), Receipt::new(&self.channel.0, unread));
                    *state = CopyState::Claimed;
                }
                Destination::Unclaimed => {}
                Destination::Discard => {
                    log::debug!("no stream wants an event on {:?}", message.topic());
                    return false;
                }
            }
            true
        });
        if !entry.copies.is_empty() {
            self.may_have_unclaimed |= entry.is_unclaimed();
            self.current.insert(packet_id, entry);
        } else if entry.message.qos() == QoS::ExactlyOnce {
            self.awaiting_pubrel.insert(packet_id);
            encode::ack(&mut self.acks, kind::PUBREC, packet_id, code::SUCCESS);
        } else {
            encode::ack(&mut self.acks, kind::PUBACK, packet_id, code::SUCCESS);
        }
    }

    /// Waits for a receipt to be used or dropped. Nothing is lost if it is cancelled.
    pub async fn settle_next(&mut self, subscriptions: &Subscriptions) {
        if let Some(settlement) = self.channel.1.recv().await {
            self.settle(settlement, subscriptions);
        }
    }

    /// Takes note of all the receipts that have been used or dropped.
    pub fn settle_all(&mut self, subscriptions: &Subscriptions) {
        while let Ok(settlement) = self.channel.1.try_recv() {
            self.settle(settlement, subscriptions);
        }
    }

    fn settle(&mut self, settlement: Settlement, subscriptions: &Subscriptions) {
        let packet_id = settlement.packet_id;
        if let Some(mut entry) = self.current.remove(&packet_id) {
            entry.settle(settlement);
            self.dispatch(packet_id, entry, subscriptions);
        } else if let Some(entry) = self.awaiting_redelivery.get_mut(&packet_id) {
            entry.settle(settlement);
        }
    }

    pub fn release(&mut self, packet_id: PacketId) {
        self.awaiting_pubrel.remove(&packet_id);
    }

    /// Appends the acknowledgements that are due.
    pub fn write(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.acks);
    }

    /// Ends a connection.
    pub fn connection_lost(&mut self) {
        self.awaiting_redelivery.extend(self.current.drain());
        self.acks.clear();
    }

    /// Forgets a session that the broker no longer has.
    pub fn forget_session(&mut self) {
        self.awaiting_redelivery.clear();
        self.awaiting_pubrel.clear();
    }
}

impl Entry {
    fn is_unclaimed(&self) -> bool {
        self.copies.iter().any(|(_, state)| *state != CopyState::Claimed)
    }

    fn settle(&mut self, Settlement { serial, identifier, outcome, .. }: Settlement) {
        let position =
            self.copies.iter().position(|copy| *copy == (identifier, CopyState::Claimed));
        let Some(position) = position.filter(|_| serial == self.serial) else { return };
        match outcome {
            Outcome::Unread => self.copies[position].1 = CopyState::Unclaimed,
            Outcome::Dropped => self.copies[position].1 = CopyState::Dropped,
            Outcome::Acknowledged => _ = self.copies.remove(position),
        }
    }
}
