//! Deliveries that have begun, and that their subscriber has yet to acknowledge.

use std::collections::VecDeque;

use crate::features::common::queue_limit::Length;
use crate::plugin::{Receipt, ReplyId};
use crate::types::delivery::QueuedMessage;
use crate::types::event::QoS;
use crate::types::ids::PacketId;

/// How many packet ids there are.
const IDS: u64 = u16::MAX as u64;

/// A message's packet id follows from its number in the queue, so as a rule none has to be chosen or
/// stored.
#[inline]
fn usual_id(number: u64) -> PacketId {
    PacketId::MIN.saturating_add((number % IDS) as u16)
}

/// The lowest number, `from` this one on, whose usual packet id is `id`.
#[cfg(feature = "_import")]
pub(super) fn number_with(id: PacketId, from: u64) -> u64 {
    from + distance(usual_id(from), id) as u64
}

/// How many steps it is from one packet id to another, as they go round.
#[inline]
fn distance(from: PacketId, to: PacketId) -> usize {
    ((u64::from(to.get()) + IDS - u64::from(from.get())) % IDS) as usize
}

#[derive(Debug)]
pub(super) enum Stage {
    /// The message has been sent.
    Sent(QueuedMessage),
    /// At QoS 2: PUBREC has come, and PUBREL has been sent.
    Released,
}

#[derive(Debug)]
pub(super) struct Unacknowledged {
    pub number: u64,
    pub id: PacketId,
    pub stage: Stage,
}

#[derive(Debug, Default)]
pub(super) struct InFlight {
    /// In the order in which they were sent.
    all: VecDeque<Unacknowledged>,
    /// How many of them, from the first, have gone out on the present connection.
    repeated: usize,
    bytes: u64,
    /// The messages whose usual packet id was taken, by their numbers, and the ids that they have.
    pub substitutes: Vec<(u64, PacketId)>,
    /// Replies to commands that wait for their acknowledgement. They end with the connection.
    replies: Vec<(PacketId, ReplyId)>,
    /// Whether some are from before a restart, and so may be out of step with the backlog.
    is_recovering: bool,
}

impl InFlight {
    /// Takes up the releases that were under way when the broker stopped.
    pub fn recovered(released: &[u64], substitutes: Vec<(u64, PacketId)>) -> Self {
        let mut in_flight = Self { substitutes, is_recovering: true, ..Self::default() };
        for &number in released {
            let id = in_flight.substitute_of(number).unwrap_or(usual_id(number));
            in_flight.all.push_back(Unacknowledged { number, id, stage: Stage::Released });
        }
        in_flight
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.replies.is_empty()
    }

    pub fn length(&self) -> Length {
        Length { count: self.all.len() as u64, bytes: self.bytes }
    }

    pub fn spare_slots(&self) -> usize {
        self.all.capacity() - self.all.len()
    }

    /// Of one in `every` of the deliveries, the message, if the subscriber may not have it.
    pub fn sample(&self, every: usize) -> impl Iterator<Item = &QueuedMessage> {
        self.all.iter().step_by(every).filter_map(|unacked| match &unacked.stage {
            Stage::Sent(queued) => Some(queued),
            Stage::Released => None,
        })
    }

    /// Keeps only what a restart would. It gives the length of the rest, and its lowest number.
    pub fn forget_sent(&mut self) -> (Length, Option<u64>) {
        let is_sent = |it: &Unacknowledged| matches!(it.stage, Stage::Sent(_));
        let first = self.all.iter().filter(|it| is_sent(it)).map(|it| it.number).min();
        let before = self.all.len();
        self.all.retain(|it| !is_sent(it));
        self.all.shrink_to_fit();
        self.is_recovering = true;
        let count = (before - self.all.len()) as u64;
        (Length { count, bytes: std::mem::take(&mut self.bytes) }, first)
    }

    /// How many are under way on the present connection.
    #[inline]
    pub fn open(&self) -> usize {
        self.repeated + self.replies.len()
    }

    /// Whether some have yet to be sent again on the present connection.
    #[inline]
    pub fn has_repeats(&self) -> bool {
        self.repeated < self.all.len()
    }

    /// Whether one more may be sent, given the most that may be under way.
    #[inline]
    pub fn has_room(&self, window: usize, max_bytes: u64) -> bool {
        !self.has_repeats() && self.open() < window && self.bytes < max_bytes
    }

    /// The packet id for the message `number`. It is the usual one, unless a delivery that was never
    /// acknowledged still has that.
    #[inline]
    pub fn id_for(&self, number: u64) -> PacketId {
        let is_in_step = self.substitutes.is_empty()
            && self.replies.is_empty()
            && self.all.front().is_none_or(|it| !self.is_recovering && number - it.number < IDS);
        if is_in_step { usual_id(number) } else { self.choose_id(number) }
    }

    #[cold]
    fn choose_id(&self, number: u64) -> PacketId {
        let usual = Some(usual_id(number)).filter(|id| self.is_free(*id));
        self.substitute_of(number).or(usual).unwrap_or_else(|| self.spare_id(number))
    }

    /// A free id that the messages around `number` will not need. The choice is the same after a
    /// crash, so a QoS 2 message whose substitute was not stored yet is still known as a repeat.
    fn spare_id(&self, number: u64) -> PacketId {
        let mut ids = (number + IDS / 2..).take(IDS as usize).map(usual_id);
        ids.find(|id| self.is_free(*id)).unwrap_or(usual_id(number))
    }

    fn is_free(&self, id: PacketId) -> bool {
        self.all.iter().all(|unacked| unacked.id != id)
            && self.substitutes.iter().all(|(_, taken)| *taken != id)
            && self.replies.iter().all(|(taken, _)| *taken != id)
    }

    fn substitute_of(&self, number: u64) -> Option<PacketId> {
        self.substitutes.iter().find(|(own, _)| *own == number).map(|(_, id)| *id)
    }

    /// Adds a message that has been sent. If another delivery has its usual id, this gives that one.
    #[inline]
    pub fn push(
        &mut self,
        number: u64,
        id: PacketId,
        queued: QueuedMessage,
    ) -> Option<&Unacknowledged> {
        self.is_recovering &= !self.all.is_empty();
        self.bytes += queued.size();
        self.all.push_back(Unacknowledged { number, id, stage: Stage::Sent(queued) });
        self.repeated += 1;
        if id == usual_id(number) || self.substitute_of(number).is_some() {
            return None;
        }
        self.substitutes.push((number, id));
        self.all.iter().find(|unacked| unacked.id == usual_id(number))
    }

    /// Adds a reply, and gives its packet id. `next_number` is that of the next message to be sent.
    pub fn push_reply(&mut self, reply: ReplyId, next_number: u64) -> PacketId {
        let id = self.spare_id(next_number);
        self.replies.push((id, reply));
        id
    }

    /// Takes the acknowledgement of a reply, if that is what `id` names.
    #[inline]
    pub fn settle_reply(&mut self, id: PacketId) -> Option<ReplyId> {
        let position = self.replies.iter().position(|(own, _)| *own == id)?;
        Some(self.replies.remove(position).1)
    }

    /// The connection is gone, and the next must be sent every message again.
    pub fn rewind(&mut self) {
        self.repeated = 0;
        self.replies.clear();
    }

    /// The next that the present connection has not been sent, if it has room for one.
    #[inline]
    pub fn next_repeat(&self, window: usize) -> Option<&Unacknowledged> {
        self.all.get(self.repeated).filter(|_| self.open() < window)
    }

    /// What [`next_repeat`](Self::next_repeat) gave has been sent.
    pub fn repeat(&mut self) {
        self.repeated += 1;
    }

    /// Gives up on what [`next_repeat`](Self::next_repeat) gave.
    pub fn abandon_repeat(&mut self) {
        self.remove(self.repeated);
    }

    /// Takes a receipt, and gives the number of its message if it fits that one's stage.
    #[inline]
    pub fn settle(&mut self, id: PacketId, receipt: Receipt) -> Option<u64> {
        let position = self.position_of(id)?;
        let Unacknowledged { number, ref mut stage, .. } = self.all[position];
        match (&*stage, receipt) {
            (Stage::Sent(sent), Receipt::Acknowledged | Receipt::Refused)
                if sent.qos == QoS::AtLeastOnce =>
            {
                self.remove(position);
            }
            (Stage::Sent(sent), _) if sent.qos == QoS::AtLeastOnce => return None,
            (Stage::Sent(sent), Receipt::Received) => {
                self.bytes -= sent.size();
                *stage = Stage::Released;
            }
            (Stage::Released, Receipt::Received) => {}
            (Stage::Sent(_), Receipt::Declined) | (Stage::Released, Receipt::Completed) => {
                self.remove(position);
            }
            _ => return None,
        }
        Some(number)
    }

    #[inline(always)]
    fn remove(&mut self, position: usize) {
        let removed = if position == 0 { self.all.pop_front() } else { self.all.remove(position) };
        let Some(Unacknowledged { number, stage, .. }) = removed else { return };
        self.repeated -= usize::from(position < self.repeated);
        if let Stage::Sent(queued) = stage {
            self.bytes -= queued.size();
        }
        self.forget_substitute(number);
    }

    /// The message `number` is done with, whether or not it was sent since the last start.
    #[inline]
    pub fn forget_substitute(&mut self, number: u64) {
        self.substitutes.retain(|(own, _)| *own != number);
    }

    /// The ids in flight are mostly consecutive, so a search is seldom needed.
    #[inline]
    fn position_of(&self, id: PacketId) -> Option<usize> {
        let has_id = |position: &usize| self.all.get(*position).is_some_and(|it| it.id == id);
        let from_front = Some(distance(self.all.front()?.id, id));
        let from_back = || self.all.len().checked_sub(1 + distance(id, self.all.back()?.id));
        from_front
            .filter(has_id)
            .or_else(|| from_back().filter(has_id))
            .or_else(|| self.all.iter().position(|unacked| unacked.id == id))
    }

    /// The messages that the subscriber may not have.
    pub fn into_unreceived(self) -> impl Iterator<Item = QueuedMessage> {
        self.all.into_iter().filter_map(|unacked| match unacked.stage {
            Stage::Sent(queued) => Some(queued),
            Stage::Released => None,
        })
    }
}
