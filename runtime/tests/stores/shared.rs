//! The store on JetStream, which several brokers have at once.

use std::task::Waker;
use std::time::Duration;

use brokersmith_runtime::wiring::jetstream::{self, JetstreamStore};
use brokersmith_runtime::wiring::*;
use brokersmith_tests::nats::Server;

use crate::rig::*;

pub fn store_at(url: &str) -> JetstreamStore {
    let day = Duration::from_secs(86_400);
    let settings = jetstream::Settings {
        replicas: 0,
        max_age: day,
        max_size: 1 << 20,
        group_expiry: day,
        sweep: day,
        dead_after: day,
    };
    let mut store = JetstreamStore::new(&settings, &mut Env::new(&Registry::EMPTY)).unwrap();
    store.set_servers(&nats::Settings { url: url.to_owned(), ..<_>::default() });
    store
}

/// A broker holds its queues in memory. So that the tests read what JetStream has, this one is
/// replaced by another before it reads a queue that it has nothing more to write to.
pub struct Wandering {
    url: String,
    store: JetstreamStore,
    waker: Waker,
    has_written: bool,
    is_writing: bool,
}

/// Those that the tests use, each a mailbox's.
const QUEUES: [u64; 4] = [1, 2, 3, QUEUE.0];

impl Wandering {
    pub fn between_brokers_at(nats: &Server) -> Self {
        let (url, waker) = (nats.url(), Waker::noop().clone());
        Self { store: store_at(&url), url, waker, has_written: false, is_writing: false }
    }
}

impl Store for Wandering {
    fn capacity(&self) -> u64 {
        1 << 30
    }

    fn open(&mut self) -> Result<Opened, StoreError> {
        let opened = self.store.open()?;
        for queue in QUEUES {
            if !self.store.take_mailbox(&queue.to_string())? {
                self.store.name_mailbox(queue, &queue.to_string());
            }
        }
        Ok(opened)
    }

    fn wake_with(&mut self, waker: &Waker) {
        self.waker.clone_from(waker);
        self.store.wake_with(waker);
    }

    fn check_room(&self) -> Result<(), Refusal> {
        self.store.check_room()
    }

    fn write(&mut self, change: Change) -> Written {
        (self.has_written, self.is_writing) = (true, true);
        self.store.write(change)
    }

    fn read(&mut self, id: ReadId, query: Query) {
        if matches!(query, Query::Queue { .. })
            && !self.is_writing
            && std::mem::take(&mut self.has_written)
        {
            self.store = store_at(&self.url);
            self.open().unwrap();
            self.store.wake_with(&self.waker);
        }
        self.store.read(id, query);
    }

    fn poll(&mut self, now: Time) -> Option<Completion> {
        self.store
            .poll(now)
            .inspect(|done| self.is_writing &= !matches!(done, Completion::Batch(..)))
    }

    fn end_turn(&mut self, now: Time) {
        self.store.end_turn(now);
    }
}

fn own_record(key: &str, value: &str) -> Record {
    record(&[&QUEUE.0.to_be_bytes(), key.as_bytes()].concat(), value)
}

#[test]
fn the_next_broker_gets_the_records_and_the_extent_of_a_journal_that_stays_short() {
    let Some(nats) = Server::start(&[]) else { return };
    let mut rig = Rig::open(Wandering::between_brokers_at(&nats)).unwrap();
    rig.write(["a", "b1", "b2", "c"].map(|key| Change::Put(own_record(key, "old")))).unwrap();
    rig.write([
        Change::DeleteAll(TABLE, own_record("b", "").key),
        Change::Delete(TABLE, own_record("c", "").key),
    ])
    .unwrap();
    for round in 0..300 {
        rig.write([Change::Put(own_record("a", &round.to_string()))]).unwrap();
    }
    assert!(nats.connect().stream("BROKERSMITH_JOURNALS")["state"]["messages"].as_u64() < Some(70));
    // Together they are larger than a NATS message.
    rig.write(appends(0..4, 700_000).chain([0, 3].map(|number| Change::Remove(QUEUE, number))))
        .unwrap();
    let first = rig.opened;
    drop(rig);

    let mut rig = Rig::open(Wandering::between_brokers_at(&nats).store).unwrap();
    assert!(rig.opened.generation > first.generation && rig.opened.owner != first.owner);
    assert!(rig.numbers().is_empty());
    let mut store = store_at(&nats.url());
    assert_eq!((store.open().map(drop), store.take_mailbox("7")), (Ok(()), Ok(true)));
    assert_eq!(store.recover(TABLE), [own_record("a", "299")]);
    assert_eq!(store.recover_queue(QUEUE), Extent { count: 2, bytes: 1_400_002, next_number: 4 });
}

#[test]
fn a_broker_that_has_lost_a_journal_can_write_no_more_to_it() {
    let Some(nats) = Server::start(&[]) else { return };
    let mut deaf = Rig::open(Wandering::between_brokers_at(&nats)).unwrap();
    deaf.write(appends(0..1, 1)).unwrap();
    let mut heir = Rig::open(Wandering::between_brokers_at(&nats)).unwrap();
    appends(1..2, 1).for_each(|change| _ = deaf.store.write(change));
    drop(deaf);
    heir.write(appends(2..3, 1)).unwrap();
    assert_eq!(heir.numbers(), [0, 2]);
}
