//! Where events wait for a stream's reader.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};

use tokio::sync::Notify;

use super::{Error, Message, QoS, Receipt};
use crate::types::sync::lock;

/// The most events that an inbox keeps of sessions that are gone, unless its capacity is larger.
/// One session brings far fewer, but each new one has its own window.
const MAX_FROM_ENDED_SESSIONS: usize = 4096;

/// An event with its receipt, or what the reader is told in place of one.
pub(super) type Item = Result<(Message, Receipt), Error>;

/// All the inboxes of a client, active or not, so that they can be ended with it.
#[derive(Default)]
pub(super) struct Inboxes(Mutex<Vec<Weak<Inbox>>>);

impl Inboxes {
    pub fn open(&self, capacity: usize) -> Arc<Inbox> {
        let inbox = Arc::new(Inbox { capacity, contents: Mutex::default(), room: Notify::new() });
        let mut all = lock(&self.0);
        if all.len() == all.capacity() {
            all.retain(|inbox| inbox.strong_count() > 0);
        }
        all.push(Arc::downgrade(&inbox));
        inbox
    }

    pub fn end(&self, why: &Error) {
        self.for_each(|inbox| inbox.end_after_producers(why.clone()));
    }

    /// Gives out no more events at QoS 2: the session keeps them, and they would arrive twice.
    pub fn withhold_exactly_once(&self) {
        self.for_each(|inbox| lock(&inbox.contents).withholds_exactly_once = true);
    }

    pub fn forget_session(&self) {
        self.for_each(|inbox| inbox.forget_session());
    }

    fn for_each(&self, visit: impl FnMut(Arc<Inbox>)) {
        let all = lock(&self.0);
        all.iter().filter_map(Weak::upgrade).for_each(visit);
    }
}

/// A bounded queue with one reader.
pub(super) struct Inbox {
    pub capacity: usize,
    contents: Mutex<Contents>,
    /// Tells its producers that it has shrunk.
    room: Notify,
}

#[derive(Default)]
struct Contents {
    items: VecDeque<Item>,
    withholds_exactly_once: bool,
    end: Option<Error>,
    /// How many [`Producer`]s it has, and the end that waits for them.
    producers: usize,
    deferred_end: Option<Error>,
    reader: Option<Waker>,
}

impl Inbox {
    /// Takes an event whether or not it is full. The broker's window bounds those with receipts.
    pub fn push(&self, message: Message, receipt: Receipt) {
        lock(&self.contents).add(Ok((message, receipt)));
    }

    /// Takes an event at QoS 0, or else counts and drops it.
    pub fn push_unless_full(&self, message: Message) {
        let mut contents = lock(&self.contents);
        let has_room = contents.items.len() < self.capacity;
        contents.add(if has_room { Ok((message, Receipt::NONE)) } else { Err(Error::Lagged(1)) });
    }

    /// Tells the reader of an error that does not end the stream.
    pub fn report(&self, error: Error) {
        lock(&self.contents).add(Err(error));
    }

    /// Notes that the session which sent its events has ended: nobody waits for their
    /// acknowledgements, and no window bounds them. What it has too many of is counted and dropped.
    fn forget_session(&self) {
        let mut contents = lock(&self.contents);
        contents.items.iter_mut().flatten().for_each(|(_, receipt)| *receipt = Receipt::NONE);
        let kept = self.capacity.max(MAX_FROM_ENDED_SESSIONS).min(contents.items.len());
        for item in contents.items.split_off(kept) {
            contents.add(Err(item.err().unwrap_or(Error::Lagged(1))));
        }
    }

    /// Takes no more. The reader gets what is there, and then `why` unless that is just `Closed`.
    pub fn end(&self, why: Error) {
        let mut contents = lock(&self.contents);
        if contents.end.is_none() {
            if !matches!(why, Error::Closed) {
                contents.add(Err(why.clone()));
            }
            contents.end = Some(why);
            contents.wake();
        }
        self.room.notify_waiters();
    }

    fn end_after_producers(&self, why: Error) {
        let mut contents = lock(&self.contents);
        if contents.producers > 0 {
            contents.deferred_end = Some(why);
        } else {
            drop(contents);
            self.end(why);
        }
    }

    /// Ends it. What has not been read is not acknowledged.
    pub fn abandon(&self) {
        self.end(Error::Closed);
        lock(&self.contents).items.clear();
    }

    /// Why it has ended, if it has.
    pub fn ending(&self) -> Option<Error> {
        lock(&self.contents).end.clone()
    }

    pub fn poll_next(&self, cx: &Context<'_>) -> Poll<Option<Item>> {
        let mut contents = lock(&self.contents);
        let item = contents.take();
        if contents.producers > 0 {
            self.room.notify_waiters();
        }
        if item.is_none() && contents.end.is_none() {
            contents.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(item)
    }

    /// Waits until it is within its capacity, or has ended. Only a [`Producer`] is woken.
    pub async fn wait_for_room(&self) {
        let is_overfull = || {
            let contents = lock(&self.contents);
            contents.end.is_none() && contents.items.len() > self.capacity
        };
        loop {
            let has_shrunk = self.room.notified();
            if !is_overfull() {
                return;
            }
            has_shrunk.await;
        }
    }
}

/// Keeps an inbox from ending with its client while an operator works off what has arrived.
pub(super) struct Producer(Arc<Inbox>);

impl Producer {
    pub fn of(inbox: &Arc<Inbox>) -> Self {
        lock(&inbox.contents).producers += 1;
        Self(Arc::clone(inbox))
    }

    pub fn inbox(&self) -> &Inbox {
        &self.0
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        let mut contents = lock(&self.0.contents);
        contents.producers -= 1;
        if let Some(why) = contents.deferred_end.take() {
            drop(contents);
            self.0.end_after_producers(why);
        }
    }
}

impl Contents {
    fn add(&mut self, item: Item) {
        match (self.items.back_mut(), item) {
            _ if self.end.is_some() => return,
            (Some(Err(Error::Lagged(earlier))), Err(Error::Lagged(count))) => *earlier += count,
            (_, item) => self.items.push_back(item),
        }
        self.wake();
    }

    fn take(&mut self) -> Option<Item> {
        let is_withheld = |(message, receipt): &(Message, Receipt)| {
            self.withholds_exactly_once && message.qos() == QoS::ExactlyOnce && receipt.is_awaited()
        };
        std::iter::from_fn(|| self.items.pop_front()).find(|it| !it.as_ref().is_ok_and(is_withheld))
    }

    fn wake(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}
