//! QoS 1 and 2: a queue for each subscriber, and the packet ids of publishers' QoS 2 events.

mod backlog;
#[cfg(feature = "_import")]
mod import;
mod in_flight;
mod memory;
mod pacing;
mod queue;
mod records;
mod stored;

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use self::backlog::Backlog;
use self::queue::{BEHIND, Queue};
use self::records::Records;
use crate::plugin::{
    Context, Env, Feature, Lifecycle, QosHandler, Receipt, ReplyId, Service, Transport,
};
use crate::storage::{Batch, QueueId, ReadId};
use crate::types::delivery::QueuedMessage;
use crate::types::event::QoS;
use crate::types::ids::{PacketId, SessionId};
use crate::types::refusal::{Refusal, StartError};
use crate::types::settings::Overflow;
pub use crate::types::settings::Qos as Settings;
use crate::types::time::{Time, Timers};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A queue with fewer messages waiting than this has room for a replay.
const SHORT_BACKLOG: usize = 64;

/// The QoS handler of acknowledged deliveries.
pub struct Qos {
    settings: Settings,
    /// By session. A queue is made for the first message.
    queues: Vec<Option<Box<Queue>>>,
    /// By session. A timer may be early, never late.
    timers: Timers,
    reads: HashMap<ReadId, Reader>,
    /// In the order of their batches.
    unwritten: VecDeque<Unwritten>,
    /// Until all are recovered: the sessions that have been restored.
    restored: Vec<SessionId>,
    /// The ids of the QoS 2 events that have come from each publisher, and await PUBREL.
    received: HashMap<SessionId, HashSet<PacketId>>,
    /// Of the publish that is being served: how many receivers are behind and still acknowledging,
    /// and the one with the shortest queue.
    behind: (usize, Option<SessionId>),
}

/// A message on its way into the store.
struct Unwritten {
    batch: Batch,
    session: SessionId,
    stored_as: QueueId,
    number: u64,
    size: u64,
}

/// Whom a page of a stored queue is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    Session(SessionId),
    /// The session has ended, and its shared groups take back what is theirs.
    Groups(QueueId, Records),
}

impl Feature<Settings> for Qos {
    fn new(settings: &Settings, _: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            settings: settings.clone(),
            queues: Vec::new(),
            timers: Timers::default(),
            reads: HashMap::default(),
            unwritten: VecDeque::new(),
            restored: Vec::new(),
            received: HashMap::default(),
            behind: (0, None),
        })
    }
}

impl Qos {
    #[inline]
    fn queue(&self, session: SessionId) -> Option<&Queue> {
        self.queues.get(session.index())?.as_deref()
    }

    #[cold]
    fn add_queue(&mut self, session: SessionId, cx: &mut Context<'_>) {
        // By the session's own number, so that a store can tell whose it is.
        let stored_as = cx.session(session).kept().map(|_| QueueId(cx.session(session).serial()));
        let queue = Queue::new(session, Backlog::new(stored_as), &self.settings, cx);
        queue.save(cx);
        self.set_queue(session, queue);
    }

    #[inline]
    fn ensure_queue(&mut self, session: SessionId, cx: &mut Context<'_>) {
        if self.queue(session).is_none() {
            self.add_queue(session, cx);
        }
    }

    /// Notes that a receiver of the publish that is being served is behind.
    fn note_behind(&mut self, receiver: SessionId, now: Time) {
        let Some(queue) = &mut self.queues[receiver.index()] else { return };
        if queue.is_near_overflow() {
            queue.pacing.be_patient();
        }
        if queue.pacing.fall_behind(now) {
            self.timers.set(receiver.index(), queue.deadline(&self.settings));
        }
        if queue.pacing.is_acknowledging(now) {
            let (count, fastest) = self.behind;
            let faster = fastest.filter(|it| self.outstanding(*it) < self.outstanding(receiver));
            self.behind = (count + 1, faster.or(Some(receiver)));
        }
    }

    fn save_queue(&self, session: SessionId, cx: &mut Context<'_>) {
        self.queue(session).into_iter().for_each(|queue| queue.save(cx));
    }
}

impl Service for Qos {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Disconnected(session, _) => {
                if let Some(Some(queue)) = self.queues.get_mut(session.index()) {
                    queue.detach(cx);
                }
                self.trim_and_refill(session, cx);
                self.save_queue(session, cx);
            }
            Lifecycle::Connected(session, _) => self.save_queue(session, cx),
            Lifecycle::Written(batch, result) => self.take_batch(batch, result.is_ok(), cx),
            Lifecycle::Restored(session) => self.restored.push(session),
            #[cfg(feature = "_import")]
            Lifecycle::Imported(crate::plugin::Imported::Qos(session, state)) => {
                self.import(session, state, cx);
            }
            Lifecycle::Measure => {
                for queue in self.queues.iter().flatten() {
                    queue.filling(cx).into_iter().for_each(|it| cx.counters.note_filling(it));
                }
            }
            Lifecycle::CountMemory => self.count_memory(cx),
            Lifecycle::Recovered if cx.store_is_persistent() => self.recover(cx),
            Lifecycle::Ended(session) => self.end(session, cx),
            Lifecycle::Read(id, page) => {
                if let Some(reader) = self.reads.remove(&id) {
                    self.take_page(reader, page, cx);
                }
            }
            Lifecycle::Tick => {
                while let Some(index) = self.timers.pop_due(cx.now()) {
                    if let Some(queue) = &mut self.queues[index] {
                        queue.tick(&self.settings, cx);
                        self.timers.set(index, queue.deadline(&self.settings));
                        self.trim_and_refill(SessionId::from_index(index), cx);
                    }
                }
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.timers.next()
    }
}

impl QosHandler for Qos {
    const MAX_QOS: QoS = QoS::ExactlyOnce;

    #[inline]
    fn inbound_window(&self) -> u16 {
        u16::try_from(self.settings.receive_maximum).unwrap_or(u16::MAX)
    }

    fn has_received(&self, publisher: SessionId, id: PacketId) -> bool {
        self.received.get(&publisher).is_some_and(|ids| ids.contains(&id))
    }

    fn remember(&mut self, publisher: SessionId, id: PacketId, cx: &mut Context<'_>) {
        self.received.entry(publisher).or_default().insert(id);
        Records::of(publisher, cx)
            .into_iter()
            .for_each(|records| records.set_received(id, true, cx));
    }

    fn forget(&mut self, publisher: SessionId, id: PacketId, cx: &mut Context<'_>) -> bool {
        let existed = self.received.get_mut(&publisher).is_some_and(|ids| ids.remove(&id));
        if let Some(records) = Records::of(publisher, cx).filter(|_| existed) {
            records.set_received(id, false, cx);
        }
        existed
    }

    #[inline]
    fn admit(&mut self, receiver: SessionId, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let session = cx.session(receiver);
        if session.kept().is_some() {
            cx.check_store_health()?;
        }
        let (percent, needs_room) = match (session.kept(), session.outlet()) {
            (Some(Overflow::Reject), _) => (100, true),
            // Nothing is dropped for one who is there. Its publishers are waiting already, and
            // what they have under way may well overfill the queue.
            (Some(Overflow::DropOldest), Some(_)) => (200, false),
            _ => return Ok(()),
        };
        self.trim_and_refill(receiver, cx);
        if self.queue(receiver).is_some_and(|queue| queue.has_reached(percent)) {
            let whose = format!(": that of client {:?}", cx.session(receiver).name());
            return Err(Refusal::limit("a subscriber's queue is full").with_log_note(whose));
        }
        if needs_room { cx.check_store() } else { Ok(()) }
    }

    #[inline]
    fn enqueue(
        &mut self,
        to: SessionId,
        queued: QueuedMessage,
        out: &mut impl Transport,
        cx: &mut Context<'_>,
    ) {
        self.ensure_queue(to, cx);
        let Some(queue) = &mut self.queues[to.index()] else { return };
        let Some(queued) = queue.send_at_once(queued, &self.settings, out, cx) else { return };
        let (count, size) = (queue.backlog.count(), queued.size());
        queue.push(queued, cx);
        if let Some((stored_as, batch)) = queue.backlog.queue().zip(cx.unfinished_batch())
            && queue.backlog.count() > count
        {
            let number = queue.backlog.last_number();
            self.unwritten.push_back(Unwritten { batch, session: to, stored_as, number, size });
        }
        queue.send(&self.settings, out, cx);
        if queue.backlog.count() > 0 {
            queue.warn_if_filling(cx);
            queue.close_if_overflowing(cx);
            if queue.is_behind(cx) {
                self.note_behind(to, cx.now());
            }
            self.trim_and_refill(to, cx);
        }
    }

    #[inline]
    fn begin_publish(&mut self) {
        self.behind = (0, None);
    }

    #[inline]
    fn pace_publisher(&mut self, receivers: usize, cx: &mut Context<'_>) {
        if let (behind, Some(fastest)) = self.behind
            && behind >= receivers
            && let Some(Some(queue)) = self.queues.get_mut(fastest.index())
            && queue.pacing.is_behind()
            && queue.pacing.hold(cx)
        {
            self.timers.set(fastest.index(), queue.deadline(&self.settings));
        }
    }

    #[inline]
    fn pump(&mut self, receiver: SessionId, out: &mut impl Transport, cx: &mut Context<'_>) {
        if let Some(Some(queue)) = self.queues.get_mut(receiver.index())
            && !queue.is_idle()
        {
            queue.send(&self.settings, out, cx);
            self.trim_and_refill(receiver, cx);
        }
    }

    #[inline]
    fn settle(
        &mut self,
        from: SessionId,
        id: PacketId,
        receipt: Receipt,
        cx: &mut Context<'_>,
    ) -> bool {
        let Some(Some(queue)) = self.queues.get_mut(from.index()) else { return false };
        if matches!(receipt, Receipt::Acknowledged | Receipt::Refused)
            && let Some(reply) = queue.in_flight.settle_reply(id)
        {
            cx.settle_reply(from, reply, receipt);
            return true;
        }
        let substitutes = queue.in_flight.substitutes.len();
        let Some(number) = queue.in_flight.settle(id, receipt) else { return false };
        queue.pacing.note_acknowledgement(cx.now());
        if queue.in_flight.substitutes.len() < substitutes {
            queue.save(cx);
        }
        if receipt != Receipt::Completed {
            queue.backlog.erase(number, cx);
        }
        if matches!(receipt, Receipt::Received | Receipt::Completed)
            && let Some(records) = Records::of(from, cx)
        {
            records.set_released(number, receipt == Receipt::Received, cx);
        }
        true
    }

    fn resend(&mut self, receiver: SessionId) {
        if let Some(Some(queue)) = self.queues.get_mut(receiver.index()) {
            queue.in_flight.rewind();
        }
    }

    fn begin_reply(
        &mut self,
        to: SessionId,
        reply: ReplyId,
        cx: &mut Context<'_>,
    ) -> Option<PacketId> {
        self.ensure_queue(to, cx);
        self.queues[to.index()].as_mut()?.begin_reply(reply, &self.settings, cx)
    }

    #[inline]
    fn may_hold_retained(&self, receiver: SessionId) -> bool {
        self.queue(receiver)
            .is_some_and(|it| it.backlog.may_hold_retained() || it.in_flight.has_repeats())
    }

    #[inline]
    fn has_room(&self, receiver: SessionId) -> bool {
        self.queue(receiver)
            .is_none_or(|queue| queue.backlog.count() < SHORT_BACKLOG && !queue.has_reached(BEHIND))
    }

    #[inline]
    fn has_window(&self, receiver: SessionId, cx: &Context<'_>) -> bool {
        self.queue(receiver).is_none_or(|queue| {
            queue.in_flight.open() + queue.backlog.count() < queue.window(&self.settings, cx)
                && !queue.has_reached(BEHIND)
        })
    }

    fn outstanding(&self, receiver: SessionId) -> u64 {
        self.queue(receiver)
            .map_or(0, |queue| queue.in_flight.length().count + queue.backlog.count() as u64)
    }

    fn is_drained(&self, receiver: SessionId) -> bool {
        self.queue(receiver)
            .is_none_or(|queue| queue.in_flight.is_empty() && queue.backlog.count() == 0)
    }
}
