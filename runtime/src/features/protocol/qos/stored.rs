//! The QoS handler's dealings with the store: recovering queues, paging them in, and deleting them.

use super::backlog::Backlog;
use super::in_flight::InFlight;
use super::queue::Queue;
use super::records::{self, Records, Saved};
use super::{Qos, RETRY_AFTER, Reader, Unwritten};
use crate::plugin::Context;
use crate::storage::{Batch, Change, Page, Query, QueueId, StoreError};
use crate::types::delivery::QueuedMessage;
use crate::types::event::QoS;
use crate::types::ids::SessionId;
use crate::types::registry::Capability;

impl Qos {
    /// Takes up the queues and receipts of the sessions that have been restored.
    #[cold]
    pub(super) fn recover(&mut self, cx: &mut Context<'_>) {
        let mut all = records::load(cx);
        for session in std::mem::take(&mut self.restored) {
            let Some(Saved { queue, substitutes, released, received }) =
                all.remove(&cx.session(session).serial())
            else {
                continue;
            };
            self.received.insert(session, received.into_iter().collect());
            let Some((stored_as, sent_below)) = queue else { continue };
            let extent = cx.recover_queue(stored_as);
            let backlog = Backlog::recovered(stored_as, extent);
            let mut queue = Queue::new(session, backlog, &self.settings, cx);
            queue.sent_below = sent_below.min(extent.next_number);
            (queue.in_flight, queue.has_shared) =
                (InFlight::recovered(&released, substitutes), true);
            queue.warn_if_filling(cx);
            self.set_queue(session, queue);
        }
        // Without the feature that restores sessions, it is not known which of them have ended.
        if cx.registry().has(Capability::PersistentSessions) {
            for (serial, saved) in all {
                match saved.queue {
                    Some((queue, _)) => {
                        self.delete_queue(queue, Records::by_serial(serial), Some(0), cx)
                    }
                    None => Records::by_serial(serial).delete_all(cx),
                }
            }
        }
    }

    /// Lets the messages of a batch be sent. If it has failed, they must not take room from those that
    /// were acknowledged.
    pub(super) fn take_batch(&mut self, batch: Batch, is_safe: bool, cx: &mut Context<'_>) {
        let count = self.unwritten.partition_point(|it| it.batch <= batch);
        let mut woken = None;
        for Unwritten { session, stored_as, number, size, .. } in self.unwritten.drain(..count) {
            let Some(Some(queue)) = self.queues.get_mut(session.index()) else { continue };
            if queue.backlog.queue() != Some(stored_as) {
                continue;
            }
            if !is_safe {
                queue.backlog.lose(number, size);
                cx.count_drop(session, "the store did not take it");
            } else if queue.backlog.confirm(number) && woken.replace(session) != Some(session) {
                cx.wake(session);
            }
        }
    }

    pub(super) fn set_queue(&mut self, session: SessionId, queue: Queue) {
        if session.index() >= self.queues.len() {
            self.queues.resize_with(session.index() + 1, || None);
        }
        self.queues[session.index()] = Some(Box::new(queue));
    }

    /// Trims a queue, and asks for its next page if that will be needed.
    #[inline]
    pub(super) fn trim_and_refill(&mut self, session: SessionId, cx: &mut Context<'_>) {
        let Some(Some(queue)) = self.queues.get_mut(session.index()) else { return };
        if queue.backlog.count() == 0 {
            return;
        }
        queue.trim(cx);
        if (cx.session(session).outlet().is_some() || queue.needs_trimming())
            && let Some(query) = queue.backlog.next_page()
        {
            self.reads.insert(cx.read(query), Reader::Session(session));
        }
    }

    pub(super) fn take_page(
        &mut self,
        reader: Reader,
        page: &Result<Page, StoreError>,
        cx: &mut Context<'_>,
    ) {
        match (reader, page) {
            (Reader::Session(session), page) => {
                let Some(Some(queue)) = self.queues.get_mut(session.index()) else { return };
                match page {
                    Ok(Page::Queue { messages, next }) => queue.backlog.take_page(messages, *next),
                    Ok(_) => {}
                    Err(error) => {
                        log::error!("client {:?} must wait: {error}", cx.session(session).name());
                        queue.retry_at = Some(cx.now() + RETRY_AFTER);
                        self.timers.set(session.index(), queue.deadline(&self.settings));
                    }
                }
                self.trim_and_refill(session, cx);
                cx.wake(session);
            }
            (Reader::Groups(queue, records), Ok(Page::Queue { messages, next })) => {
                messages.iter().for_each(|(_, queued)| return_to_group(queued, cx));
                self.delete_queue(queue, records, *next, cx);
            }
            (Reader::Groups(queue, records), _) => {
                log::error!("dropped the shared events of an ended session: they cannot be read");
                self.delete_queue(queue, records, None, cx);
            }
        }
    }

    #[cold]
    pub(super) fn end(&mut self, session: SessionId, cx: &mut Context<'_>) {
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
        for queued in queue.in_flight.into_unreceived() {
            undelivered += 1;
            // A QoS 2 message that has been sent may have arrived, so nobody else may get it.
            if queued.qos == QoS::AtLeastOnce {
                return_to_group(&queued, cx);
            }
        }
        let (at_hand, stored_as, unread) = queue.backlog.into_rest();
        at_hand.for_each(|queued| return_to_group(&queued, cx));
        if let Some(stored_as) = stored_as {
            self.delete_queue(stored_as, records, unread.filter(|_| queue.has_shared), cx);
        }
        if undelivered > 0 {
            let client = cx.session(session).name();
            log::warn!(
                "client {client:?}: its session ended with {undelivered} events unacknowledged"
            );
        }
    }

    /// Deletes the queue of an ended session, after reading it `from` a number on, if there is one.
    #[cold]
    fn delete_queue(
        &mut self,
        queue: QueueId,
        records: Records,
        from: Option<u64>,
        cx: &mut Context<'_>,
    ) {
        if let Some(from) = from {
            self.reads
                .insert(cx.read(Query::Queue { queue, from }), Reader::Groups(queue, records));
        } else {
            cx.write(Change::DeleteQueue(queue));
            records.delete_all(cx);
        }
    }
}

fn return_to_group(queued: &QueuedMessage, cx: &mut Context<'_>) {
    if let Some(group) = queued.options.as_ref().and_then(|options| options.group.as_deref()) {
        cx.redirect(group, queued.event.clone());
    }
}
