//! The stream that the feature `history` keeps its events in, and the reading of it.
//!
//! An event's offset is its sequence number, and its time is the server's. The server removes old
//! events, so no broker has to.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::api::{Api, Outcome, RETRY_AFTER, damage};
use super::consumer::{self, Consumer, Delivery, SILENT_AFTER, gap};
use super::streams::{HISTORY, in_history};
use crate::features::common::foreign::read_event;
use crate::storage::{HistoryPage, HistoryStart, StoreError};
use crate::types::time::Time;

const PAGE: u64 = 1024;
/// How long a read that may wait does so.
const WAIT_FOR: Duration = Duration::from_secs(3);
/// A page is tried with so many consumers before its read fails.
const ATTEMPTS: usize = 3;
/// A cursor is kept for one to two times this, which is less than a server keeps its consumer.
const KEEP_FOR: Duration = Duration::from_secs(5);
const MAX_KEPT: usize = 1024;
/// A server counts time in nanoseconds, which run out in the year 2262.
const LATEST: Duration = Duration::from_nanos(i64::MAX.cast_unsigned());

/// How much the stream keeps.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub max_age: Duration,
    pub max_size: u64,
}

/// An encoded event, with its offset and its time.
type Row = (u64, Time, Bytes);

/// A [`HistoryPage`] whose events are still encoded, so that it can pass between threads.
pub(super) struct EncodedPage {
    rows: Vec<Row>,
    next: u64,
    is_last: bool,
    oldest: Option<(u64, Time)>,
    floor: u64,
}

impl EncodedPage {
    pub fn decode(self) -> HistoryPage {
        let Self { rows, next, is_last, oldest, floor } = self;
        let events = rows.into_iter().filter_map(|(offset, time, event)| {
            let event = read_event(&event);
            if event.is_none() {
                log::error!("{}, at {offset} in the history", damage());
            }
            Some((offset, time, event?))
        });
        HistoryPage { events: events.collect(), next, is_last, oldest, floor }
    }
}

/// Where one reader is, and the consumer that brings what follows.
struct Cursor {
    subject: String,
    /// The lowest offset that it has yet to read.
    next: u64,
    consumer: Consumer,
    delivered: u64,
}

impl Cursor {
    async fn open(api: &Api, subject: &str, mut from: HistoryStart) -> Outcome<Self> {
        if let HistoryStart::Offset(offset) = &mut from {
            *offset = (*offset).min(api.state(HISTORY).await?.last + 1);
        }
        let mut config = match from {
            HistoryStart::Offset(offset) => {
                json!({"deliver_policy": "by_start_sequence", "opt_start_seq": offset.max(1)})
            }
            HistoryStart::Time(time) => {
                let since_epoch = Duration::from_millis(time.as_millis()).min(LATEST);
                let time = humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + since_epoch);
                json!({"deliver_policy": "by_start_time", "opt_start_time": time.to_string()})
            }
        };
        config["filter_subject"] = subject.into();
        let made = consumer::create(api, HISTORY, config).await?;
        let next = match from {
            HistoryStart::Offset(offset) => offset.max(1),
            HistoryStart::Time(_) => {
                made["delivered"]["stream_seq"].as_u64().ok_or_else(damage)? + 1
            }
        };
        let consumer = Consumer::attach(api, &made, PAGE).await?;
        Ok(Self { subject: subject.to_owned(), next, consumer, delivered: 0 })
    }

    async fn close(self, api: &Api) {
        consumer::delete(api, HISTORY, &self.consumer.name).await;
    }

    /// Asks the stream's leader, since the consumer may be on a server that is behind.
    async fn has_more(&self, api: &Api) -> Outcome<bool> {
        Ok(api.next(HISTORY, &self.subject, self.next - 1).await?.is_some())
    }

    async fn read(&mut self, api: &Api, may_wait: bool) -> Outcome<EncodedPage> {
        let (mut rows, is_due) = (Vec::new(), self.has_more(api).await?);
        if is_due || may_wait {
            let patience = if is_due { SILENT_AFTER } else { WAIT_FOR };
            timeout(patience, self.fill(api, &mut rows)).await.unwrap_or(Ok(()))?;
        }
        if is_due && rows.is_empty() {
            return Err(StoreError::Failed("JetStream does not deliver the history".into()));
        }
        // After the events, so that the floor shows what was removed before they were read.
        let state = api.state(HISTORY).await?;
        let is_last = self.next > state.last || !self.has_more(api).await?;
        if is_last {
            self.next = self.next.max(state.last + 1);
        }
        let oldest = state.first_time.map(|time| (state.first, time));
        Ok(EncodedPage { rows, next: self.next, is_last, oldest, floor: state.first })
    }

    /// Waits for an event, and takes the rest of its request too, which would otherwise lie in
    /// memory until the next read.
    async fn fill(&mut self, api: &Api, rows: &mut Vec<Row>) -> Outcome<()> {
        let mut pending = 0;
        while rows.is_empty() {
            pending = self.receive(api, rows).await?;
        }
        while pending > 0
            && self.consumer.is_asking()
            && let Ok(received) = timeout(RETRY_AFTER, self.receive(api, rows)).await
        {
            pending = received?;
        }
        Ok(())
    }

    /// Adds what the consumer brings, and says how many more events it knows of.
    async fn receive(&mut self, api: &Api, rows: &mut Vec<Row>) -> Outcome<u64> {
        let mut pending = 0;
        for message in self.consumer.fetch(api).await? {
            let delivery = Delivery::of(&message).ok_or_else(damage)?;
            self.delivered += 1;
            if delivery.number != self.delivered {
                return Err(gap());
            }
            // A consumer that is to begin past the end of the stream begins at the end.
            if delivery.sequence >= self.next {
                self.next = delivery.sequence + 1;
                rows.push((delivery.sequence, delivery.time, message.payload));
            }
            pending = delivery.pending;
        }
        Ok(pending)
    }
}

/// Reads pages, and keeps each reader's consumer for its next.
pub(super) struct Cursors {
    api: Api,
    /// Those that no read has now, and since when. The oldest is first.
    kept: RefCell<VecDeque<(Instant, Cursor)>>,
}

impl Cursors {
    pub fn new(api: Api) -> Self {
        Self { api, kept: RefCell::default() }
    }

    pub async fn read(
        &self,
        filter: &str,
        from: HistoryStart,
        may_wait: bool,
    ) -> Outcome<EncodedPage> {
        let (api, subject) = (&self.api, in_history(filter));
        let (mut kept, mut retries) = (self.take(&subject, from), 1..ATTEMPTS);
        loop {
            let mut cursor = match kept.take() {
                Some(cursor) => cursor,
                None => Cursor::open(api, &subject, from).await?,
            };
            let page = cursor.read(api, may_wait).await;
            match &page {
                Ok(_) => self.keep(cursor).await,
                Err(_) => cursor.close(api).await,
            }
            match page {
                Err(error) if retries.next().is_some() => {
                    log::debug!("jetstream: reading the history again: {error}")
                }
                page => return page,
            }
        }
    }

    fn take(&self, subject: &str, from: HistoryStart) -> Option<Cursor> {
        let fits = |it: &Cursor| from == HistoryStart::Offset(it.next) && it.subject == subject;
        let mut kept = self.kept.borrow_mut();
        let position = kept.iter().rposition(|(_, cursor)| fits(cursor))?;
        kept.remove(position).map(|(_, cursor)| cursor)
    }

    async fn keep(&self, cursor: Cursor) {
        self.kept.borrow_mut().push_back((Instant::now(), cursor));
        self.close_surplus().await;
    }

    async fn close_surplus(&self) {
        let next = || {
            let mut kept = self.kept.borrow_mut();
            let is_surplus = kept.len() > MAX_KEPT || kept.front()?.0.elapsed() >= KEEP_FOR;
            is_surplus.then(|| kept.pop_front())?
        };
        while let Some((_, cursor)) = next() {
            cursor.close(&self.api).await;
        }
    }

    /// Deletes the consumers of readers that have stopped.
    pub async fn close_unused(self: Rc<Self>) {
        loop {
            sleep(KEEP_FOR).await;
            self.close_surplus().await;
        }
    }
}
