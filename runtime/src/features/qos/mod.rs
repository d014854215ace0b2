//! QoS 1 and 2: a queue for each subscriber, and the memory of what publishers have sent once.

mod backlog;
mod flights;
mod queue;
mod records;

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use self::backlog::Backlog;
use self::flights::Flights;
use self::queue::Queue;
use self::records::{Records, Saved};
use crate::event::QoS;
use crate::kernel::{Capability, Context, Kind, Overflow, SessionId};
use crate::plugin::{Batch, Change, Courier, DeliveryId, Lifecycle, Notice, Page, Parcel, Query};
use crate::plugin::{QueueId, ReadId, Receipt, StoreError, Transport};
use crate::refusal::{Cause, Refusal};
use crate::time::{Time, Timers};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A queue with fewer parcels waiting than this has room for a replay.
const SHORT_BACKLOG: usize = 64;

/// The `qos.*` settings.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Unacknowledged publishes that a client may have under way.
    pub receive_maximum: usize,
    /// Unacknowledged deliveries to one subscriber.
    pub max_in_flight: usize,
    /// Messages that may wait for one subscriber.
    pub queue_length: usize,
    /// Bytes that may wait for one subscriber.
    pub queue_size: u64,
    /// The longest that a publisher waits for a slow subscriber, which is then disconnected.
    pub hold_timeout: Duration,
}

/// The courier of acknowledged deliveries.
pub struct Qos {
    settings: Settings,
    /// By session. A queue is made for the first parcel.
    queues: Vec<Option<Box<Queue>>>,
    /// By session. A timer may be early, never late.
    timers: Timers,
    reads: HashMap<ReadId, Reader>,
    /// Parcels on their way into the store: their batch, queue and size.
    unwritten: VecDeque<(Batch, SessionId, QueueId, u64)>,
    /// Until all are recovered: the sessions that have been restored.
    restored: Vec<SessionId>,
    /// Exactly-once events that have come from each publisher, and await their release.
    received: HashMap<SessionId, HashSet<DeliveryId>>,
}

/// Whom a page of a stored queue is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    Session(SessionId),
    /// The session has ended, and its shared groups take back what is theirs.
    Groups(QueueId, Records),
}

impl Qos {
    /// A courier without queues.
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            queues: Vec::new(),
            timers: Timers::default(),
            reads: HashMap::default(),
            unwritten: VecDeque::new(),
            restored: Vec::new(),
            received: HashMap::default(),
        }
    }

    #[inline]
    fn queue(&self, session: SessionId) -> Option<&Queue> {
        self.queues.get(session.index())?.as_deref()
    }

    #[cold]
    fn add_queue(&mut self, session: SessionId, cx: &mut Context) {
        // By the session's own number, so that a store can tell whose it is.
        let stored_as = cx.session(session).kept().map(|_| QueueId(cx.session(session).serial()));
        self.set_queue(session, Queue::new(session, Backlog::new(stored_as)));
        self.save_queue(session, cx);
    }

    /// Stores which queue a session has, and how far it has been sent. While the session has a
    /// connection, that may be any distance.
    fn save_queue(&self, session: SessionId, cx: &mut Context) {
        if let Some((records, queue)) = Records::of(session, cx).zip(self.queue(session))
            && let Some(stored_as) = queue.backlog.queue()
        {
            let sent_below =
                if cx.session(session).is_taken() { u64::MAX } else { queue.sent_below };
            records.save_queue(stored_as, sent_below, cx);
        }
    }

    /// Takes up the queues and receipts of the sessions that have been restored.
    fn recover(&mut self, cx: &mut Context) {
        let mut all = records::load(cx);
        for session in std::mem::take(&mut self.restored) {
            let Some(Saved { queue, released, received }) =
                all.remove(&cx.session(session).serial())
            else {
                continue;
            };
            self.received.insert(session, received.into_iter().collect());
            let Some((stored_as, sent_below)) = queue else { continue };
            let extent = cx.recover_queue(stored_as);
            let mut queue = Queue::new(session, Backlog::recovered(stored_as, extent));
            // A queue that was being sent had no more than a window of its parcels under way.
            let under_way = extent.next_number.saturating_sub(extent.count)
                + self.settings.max_in_flight as u64;
            queue.sent_below =
                if sent_below == u64::MAX { under_way } else { sent_below }.min(extent.next_number);
            (queue.flights, queue.has_shared) = (Flights::recovered(&released), true);
            self.set_queue(session, queue);
        }
        // Without the feature that restores sessions, it is not known which of them have ended.
        if cx.registry().provides(Kind::Capability, Capability::LastingSessions.name()) {
            for (serial, saved) in all {
                match saved.queue {
                    Some((queue, _)) => {
                        self.dissolve(queue, Records::by_serial(serial), Some(0), cx)
                    }
                    None => Records::by_serial(serial).delete_all(cx),
                }
            }
        }
    }

    /// Parcels whose batch has failed must not take room from those that were acknowledged.
    fn take_batch(&mut self, batch: Batch, is_safe: bool, cx: &mut Context) {
        let count = self.unwritten.partition_point(|parcel| parcel.0 <= batch);
        for (_, session, stored_as, size) in self.unwritten.drain(..count).filter(|_| !is_safe) {
            if let Some(Some(queue)) = self.queues.get_mut(session.index())
                && queue.backlog.queue() == Some(stored_as)
            {
                queue.backlog.lose(size);
                cx.count_drop(session, "the store did not take it");
            }
        }
    }

    fn set_queue(&mut self, session: SessionId, queue: Queue) {
        if session.index() >= self.queues.len() {
            self.queues.resize_with(session.index() + 1, || None);
        }
        self.queues[session.index()] = Some(Box::new(queue));
    }

    /// Trims a queue, and asks for its next page if that will be needed.
    #[inline]
    fn tend(&mut self, session: SessionId, cx: &mut Context) {
        let Some(Some(queue)) = self.queues.get_mut(session.index()) else { return };
        if queue.backlog.count() == 0 {
            return;
        }
        queue.trim(&self.settings, cx);
        if (cx.session(session).outlet().is_some() || queue.needs_trimming(&self.settings))
            && let Some(query) = queue.backlog.next_page()
        {
            self.reads.insert(cx.read(query), Reader::Session(session));
        }
    }

    fn take_page(&mut self, reader: Reader, page: &Result<Page, StoreError>, cx: &mut Context) {
        match (reader, page) {
            (Reader::Session(session), page) => {
                let Some(Some(queue)) = self.queues.get_mut(session.index()) else { return };
                match page {
                    Ok(Page::Queue { parcels, next }) => queue.backlog.take_page(parcels, *next),
                    Ok(_) => {}
                    Err(error) => {
                        log::error!("client {:?} must wait: {error}", cx.session(session).name());
                        queue.retry_at = Some(cx.now() + RETRY_AFTER);
                        self.timers.set(session.index(), queue.deadline());
                    }
                }
                self.tend(session, cx);
                cx.wake(session);
            }
            (Reader::Groups(queue, records), Ok(Page::Queue { parcels, next })) => {
                parcels.iter().for_each(|(_, parcel)| return_to_group(parcel, cx));
                self.dissolve(queue, records, *next, cx);
            }
            (Reader::Groups(queue, records), _) => {
                log::error!("dropped the shared events of an ended session: they cannot be read");
                self.dissolve(queue, records, None, cx);
            }
        }
    }

    fn end(&mut self, session: SessionId, cx: &mut Context) {
        let records = Records::by_serial(cx.session(session).serial());
        let is_stored = self.queue(session).is_some_and(|queue| queue.backlog.queue().is_some());
        // A stored queue's record goes with the queue, so that a crash in between leaves no orphan.
        if self.received.remove(&session).is_some() && !is_stored {
            records.delete_all(cx);
        }
        let Some(queue) = self.queues.get_mut(session.index()).and_then(Option::take) else {
            return;
        };
        self.timers.set(session.index(), None);
        self.reads.retain(|_, reader| *reader != Reader::Session(session));

        if cx.session(session).has_moved() {
            return;
        }
        let mut undelivered = queue.backlog.count();
        for parcel in queue.flights.into_unreceived() {
            undelivered += 1;
            // A QoS 2 parcel that has set out may have arrived, so nobody else may get it.
            if parcel.qos == QoS::AtLeastOnce {
                return_to_group(&parcel, cx);
            }
        }
        let (at_hand, stored_as, unread) = queue.backlog.into_rest();
        at_hand.for_each(|parcel| return_to_group(&parcel, cx));
        if let Some(stored_as) = stored_as {
            self.dissolve(stored_as, records, unread.filter(|_| queue.has_shared), cx);
        }
        if undelivered > 0 {
            let client = cx.session(session).name();
            log::warn!(
                "client {client:?}: its session ended with {undelivered} events unacknowledged"
            );
        }
    }

    /// Deletes the queue of an ended session, after reading it `from` a number on, if there is one.
    fn dissolve(&mut self, queue: QueueId, records: Records, from: Option<u64>, cx: &mut Context) {
        if let Some(from) = from {
            self.reads
                .insert(cx.read(Query::Queue { queue, from }), Reader::Groups(queue, records));
        } else {
            cx.write(Change::DeleteQueue(queue));
            records.delete_all(cx);
        }
    }
}

fn return_to_group(parcel: &Parcel, cx: &mut Context) {
    if let Some(group) = parcel.label.as_ref().and_then(|label| label.group.as_deref()) {
        cx.redirect(group, parcel.event.clone());
    }
}

impl Lifecycle for Qos {
    fn notice(&mut self, notice: &Notice<'_>, cx: &mut Context) {
        match *notice {
            Notice::Detached(session, _) => {
                if let Some(Some(queue)) = self.queues.get_mut(session.index()) {
                    queue.flights.rewind();
                    queue.release_publishers(usize::MAX, cx);
                }
                self.tend(session, cx);
                self.save_queue(session, cx);
            }
            Notice::Attached(session, _) => self.save_queue(session, cx),
            Notice::Written(batch, result) => self.take_batch(batch, result.is_ok(), cx),
            Notice::Restored(session) => self.restored.push(session),
            Notice::Recovered => self.recover(cx),
            Notice::Ended(session) => self.end(session, cx),
            Notice::Read(id, page) => {
                if let Some(reader) = self.reads.remove(&id) {
                    self.take_page(reader, page, cx);
                }
            }
            Notice::Tick => {
                while let Some(index) = self.timers.pop_due(cx.now()) {
                    if let Some(queue) = &mut self.queues[index] {
                        queue.tick(cx);
                        self.timers.set(index, queue.deadline());
                        self.tend(SessionId::from_index(index), cx);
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

impl Courier for Qos {
    const MAX_QOS: QoS = QoS::ExactlyOnce;

    #[inline]
    fn inbound_window(&self) -> u16 {
        u16::try_from(self.settings.receive_maximum).unwrap_or(u16::MAX)
    }

    fn has_received(&self, publisher: SessionId, id: DeliveryId) -> bool {
        self.received.get(&publisher).is_some_and(|ids| ids.contains(&id))
    }

    fn remember(&mut self, publisher: SessionId, id: DeliveryId, cx: &mut Context) {
        self.received.entry(publisher).or_default().insert(id);
        Records::of(publisher, cx)
            .into_iter()
            .for_each(|records| records.set_received(id, true, cx));
    }

    fn forget(&mut self, publisher: SessionId, id: DeliveryId, cx: &mut Context) -> bool {
        let existed = self.received.get_mut(&publisher).is_some_and(|ids| ids.remove(&id));
        if let Some(records) = Records::of(publisher, cx).filter(|_| existed) {
            records.set_received(id, false, cx);
        }
        existed
    }

    #[inline]
    fn admit(&mut self, receiver: SessionId, cx: &mut Context) -> Result<(), Refusal> {
        let session = cx.session(receiver);
        if session.kept().is_some() {
            cx.check_store_health()?;
        }
        let (quarters, needs_room) = match (session.kept(), session.outlet()) {
            (Some(Overflow::Reject), _) => (4, true),
            // Nothing is dropped for one who is there. Its publishers are waiting already, and
            // what they have under way may well overfill the queue.
            (Some(Overflow::DropOldest), Some(_)) => (8, false),
            _ => return Ok(()),
        };
        self.tend(receiver, cx);
        if self.queue(receiver).is_some_and(|queue| queue.has_reached(quarters, &self.settings)) {
            let message = format!("the queue of client {:?} is full", cx.session(receiver).name());
            return Err(Refusal::new(Cause::Limit, message));
        }
        if needs_room { cx.check_store() } else { Ok(()) }
    }

    #[inline]
    fn enqueue(
        &mut self,
        to: SessionId,
        parcel: Parcel,
        out: &mut impl Transport,
        cx: &mut Context,
    ) {
        if self.queue(to).is_none() {
            self.add_queue(to, cx);
        }
        let Some(queue) = &mut self.queues[to.index()] else { return };
        let (count, size) = (queue.backlog.count(), parcel.size());
        queue.push(parcel, &self.settings, cx);
        if let Some((stored_as, batch)) = queue.backlog.queue().zip(cx.unfinished_batch())
            && queue.backlog.count() > count
        {
            self.unwritten.push_back((batch, to, stored_as, size));
        }
        queue.send(&self.settings, out, cx);
        if queue.backlog.count() > 0 {
            if queue.push_back_on_publisher(&self.settings, cx) {
                self.timers.set(to.index(), queue.deadline());
            }
            self.tend(to, cx);
        }
    }

    #[inline]
    fn pump(&mut self, receiver: SessionId, out: &mut impl Transport, cx: &mut Context) {
        if let Some(Some(queue)) = self.queues.get_mut(receiver.index()) {
            queue.send(&self.settings, out, cx);
            self.tend(receiver, cx);
        }
    }

    #[inline]
    fn settle(
        &mut self,
        from: SessionId,
        id: DeliveryId,
        receipt: Receipt,
        cx: &mut Context,
    ) -> bool {
        let Some(Some(queue)) = self.queues.get_mut(from.index()) else { return false };
        let Some(number) = queue.flights.settle(id, receipt) else { return false };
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

    #[inline]
    fn has_room(&self, receiver: SessionId) -> bool {
        self.queue(receiver).is_none_or(|queue| {
            queue.backlog.count() < SHORT_BACKLOG && !queue.has_reached(1, &self.settings)
        })
    }

    #[inline]
    fn has_window(&self, receiver: SessionId, cx: &Context) -> bool {
        self.queue(receiver).is_none_or(|queue| {
            let window = self.settings.max_in_flight.min(cx.session(receiver).window().into());
            queue.flights.open() + queue.backlog.count() < window
                && !queue.has_reached(1, &self.settings)
        })
    }

    fn outstanding(&self, receiver: SessionId) -> u64 {
        self.queue(receiver)
            .map_or(0, |queue| (queue.flights.open() + queue.backlog.count()) as u64)
    }

    fn is_drained(&self, receiver: SessionId) -> bool {
        self.queue(receiver)
            .is_none_or(|queue| queue.flights.is_empty() && queue.backlog.count() == 0)
    }
}
