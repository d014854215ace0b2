//! Drives a store as the kernel does, but waits for it.

use std::rc::Rc;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use brokersmith_runtime::wiring::disk::{self, DiskStore};
use brokersmith_runtime::wiring::*;

use crate::fake_disk::FakeDisk;

pub const QUEUE: QueueId = QueueId(7);
pub const TABLE: TableName = TableName("table");

pub struct Rig {
    pub store: Box<dyn Store>,
    pub opened: Opened,
    pub now: Time,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub fn disk_settings(path: &str) -> disk::Settings {
    disk::Settings {
        path: path.to_owned(),
        sync: Duration::ZERO,
        cache_size: 1 << 20,
        backup_path: String::new(),
    }
}

pub fn event(topic: &str, payload: impl AsRef<[u8]>) -> SharedEvent {
    SharedEvent::new(topic, payload).unwrap()
}

pub fn queued(payload: impl AsRef<[u8]>) -> QueuedMessage {
    QueuedMessage {
        event: event("t", payload),
        qos: QoS::AtLeastOnce,
        retain: false,
        options: None,
    }
}

/// One that has every part that a queued message can have.
pub fn elaborate_message() -> QueuedMessage {
    let mut properties = PropertiesBuf::default();
    properties.push(Property::Named("name", "välue"));
    properties.push(Property::CorrelationData(&[0, 255]));
    let expires = Some(Time::from_millis(u64::MAX - 1));
    let envelope =
        Envelope { qos: QoS::ExactlyOnce, retain: true, expires, origin: Origin::Client };
    let event =
        Event::new("a/é", properties.view(), &[0, 1, 255], &Rc::default(), envelope).share();
    let options = DeliveryOptions {
        prefix: "$sub/k=v/".into(),
        identifiers: [1, 1 << 27].into(),
        group: Some("$share/g/#".into()),
    };
    QueuedMessage { event, qos: QoS::ExactlyOnce, retain: true, options: Some(Rc::new(options)) }
}

pub fn record(key: &[u8], value: &str) -> Record {
    Record { table: TABLE, key: key.to_vec(), value: value.into() }
}

pub fn appends(numbers: impl Iterator<Item = u64>, size: usize) -> impl Iterator<Item = Change> {
    numbers.map(move |number| Change::Append(QUEUE, number, queued(vec![number as u8; size])))
}

impl Rig {
    pub fn open(mut store: impl Store) -> Result<Self, StoreError> {
        let opened = store.open()?;
        store.wake_with(&Waker::from(Arc::new(Unpark(thread::current()))));
        Ok(Self { store: Box::new(store), opened, now: Time::from_millis(1000) })
    }

    pub fn try_on(disk: &FakeDisk, settings: &disk::Settings) -> Result<Self, StoreError> {
        Self::open(DiskStore::on(Arc::new(disk.clone()), settings))
    }

    #[track_caller]
    pub fn on(disk: &FakeDisk) -> Self {
        Self::try_on(disk, &disk_settings("fake")).unwrap()
    }

    /// Opens the store as if its disk were small, so that it soon has many short segments.
    #[track_caller]
    pub fn with_short_segments(disk: &FakeDisk) -> Self {
        disk.set_capacity(Some(disk.size() + (3 << 20)));
        let rig = Self::on(disk);
        disk.set_capacity(None);
        rig
    }

    /// Ends the turn, and waits for a completion that is `wanted`.
    fn wait<T>(&mut self, wanted: impl Fn(Completion) -> Option<T>) -> T {
        self.store.end_turn(self.now);
        loop {
            match self.store.poll(self.now).map(&wanted) {
                Some(Some(done)) => return done,
                Some(None) => {}
                None => thread::park(),
            }
        }
    }

    /// Makes the changes as one batch, and waits until they are safe.
    pub fn write(&mut self, changes: impl IntoIterator<Item = Change>) -> Result<(), StoreError> {
        match changes.into_iter().map(|change| self.store.write(change)).last() {
            Some(Written::With(batch)) => self.wait(|completion| match completion {
                Completion::Batch(done, result) if done == batch => Some(result),
                _ => None,
            }),
            _ => Ok(()),
        }
    }

    pub fn read(&mut self, query: Query) -> Page {
        self.store.read(ReadId::default(), query);
        self.next_page()
    }

    /// Waits for the answer to a read that has begun.
    pub fn next_page(&mut self) -> Page {
        self.wait(|completion| match completion {
            Completion::Read(_, page) => Some(page.unwrap()),
            Completion::Batch(..) => None,
        })
    }

    /// All pages of a queue.
    pub fn queue(&mut self, queue: QueueId, from: u64) -> Vec<(u64, QueuedMessage)> {
        let Page::Queue { mut messages, next } = self.read(Query::Queue { queue, from }) else {
            panic!()
        };
        assert!(messages.len() <= 1024, "a page has {} messages", messages.len());
        messages.extend(next.into_iter().flat_map(|from| self.queue(queue, from)));
        messages
    }

    pub fn numbers(&mut self) -> Vec<u64> {
        self.queue(QUEUE, 0).into_iter().map(|(number, _)| number).collect()
    }

    /// All pages of the retained store.
    pub fn retained(&mut self, filter: &str, from: &str) -> Vec<(u64, SharedEvent)> {
        let query = Query::Retained { filter: filter.into(), from: from.to_owned() };
        let Page::Retained { mut events, next } = self.read(query) else { panic!() };
        events.extend(next.into_iter().flat_map(|from| self.retained(filter, &from)));
        events
    }
}
