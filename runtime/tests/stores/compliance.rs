//! What every store must do, and what one that lasts must do too.

use brokersmith_runtime::wiring::memory::{self, Memory};
use brokersmith_runtime::wiring::*;
use brokersmith_tests::nats::Server;

use crate::fake_disk::FakeDisk;
use crate::rig::*;
use crate::shared::Wandering;

macro_rules! for_each_store {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[test]
            fn memory() {
                super::$test(Rig::open(crate::product::make_alone::<_, Memory>(&memory::Settings { max_size: 1 << 30 })).unwrap());
            }

            #[test]
            fn disk() {
                super::$test(Rig::on(&FakeDisk::default()));
            }

            #[test]
            fn jetstream() {
                if let Some(nats) = Server::start(&[]) {
                    super::$test(Rig::open(Wandering::between_brokers_at(&nats)).unwrap());
                }
            }
        }
    )*};
}

for_each_store!(
    a_message_comes_back_as_it_went_in,
    a_queue_is_read_in_order_and_in_pages_around_what_was_removed,
    an_event_outlives_each_queue_that_shares_it_but_the_last,
    a_read_sees_the_writes_before_it,
    the_retained_store_gives_the_last_event_of_each_topic_that_matches,
    an_expired_event_leaves_the_retained_store,
);

fn a_message_comes_back_as_it_went_in(mut rig: Rig) {
    rig.write([
        Change::Append(QUEUE, 5, elaborate_message()),
        Change::Append(QUEUE, 6, queued("")),
    ])
    .unwrap();
    assert_eq!(rig.queue(QUEUE, 0), [(5, elaborate_message()), (6, queued(""))]);
    assert_eq!(rig.queue(QueueId(8), 0), []);
}

fn a_queue_is_read_in_order_and_in_pages_around_what_was_removed(mut rig: Rig) {
    rig.write(appends(0..3000, 1)).unwrap();
    rig.write((0..4000).step_by(3).map(|number| Change::Remove(QUEUE, number))).unwrap();
    assert_eq!(rig.numbers(), Vec::from_iter((0..3000).filter(|number| number % 3 != 0)));
    assert_eq!(rig.queue(QUEUE, 2997).len(), 2);
}

fn an_event_outlives_each_queue_that_shares_it_but_the_last(mut rig: Rig) {
    let shared = queued("shared");
    rig.write((1..=3).map(|queue| Change::Append(QueueId(queue), 0, shared.clone()))).unwrap();
    rig.write([
        Change::Remove(QueueId(1), 0),
        Change::Remove(QueueId(1), 0),
        Change::DeleteQueue(QueueId(2)),
    ])
    .unwrap();
    let left = [1, 2, 3].map(|queue| rig.queue(QueueId(queue), 0));
    assert_eq!(left, [vec![], vec![], vec![(0, shared)]]);
}

fn a_read_sees_the_writes_before_it(mut rig: Rig) {
    appends(0..2, 1)
        .chain([Change::Remove(QUEUE, 0)])
        .for_each(|change| _ = rig.store.write(change));
    assert_eq!(rig.numbers(), [1]);
}

fn the_retained_store_gives_the_last_event_of_each_topic_that_matches(mut rig: Rig) {
    let topics: Vec<_> =
        (0..1500).flat_map(|n| [format!("d/{n:04}/a"), format!("d/{n:04}/b")]).collect();
    rig.write(topics.iter().map(|topic| Change::Retain(1, event(topic, "old")))).unwrap();
    let changes =
        [Change::Retain(2, event("d/0001/a", "new")), Change::ClearRetained("d/0000/a".into())];
    rig.write(changes.into_iter().chain([Change::Retain(3, event("$d/0002/a", ""))])).unwrap();

    let found = rig.retained("+/+/a", "");
    assert_eq!(found[..2], [(2, event("d/0001/a", "new")), (1, event("d/0002/a", "old"))]);
    assert_eq!(found.len(), 1499);
    assert_eq!(rig.retained("d/#", "d/1499/b").len(), 1);
}

fn an_expired_event_leaves_the_retained_store(mut rig: Rig) {
    let envelope = Envelope { expires: Some(Time::from_millis(2000)), ..Envelope::default() };
    let event = Event::new("t", Properties::default(), b"x", &Default::default(), envelope).share();
    rig.write([Change::Retain(1, event)]).unwrap();
    assert_eq!(rig.retained("t", "").len(), 1);
    rig.now = Time::from_millis(60_000);
    rig.store.end_turn(rig.now);
    assert_eq!(rig.retained("t", ""), []);
}

#[test]
fn a_lasting_store_gives_back_its_records_and_extents_in_a_later_generation() {
    let disk = FakeDisk::default();
    let mut rig = Rig::on(&disk);
    let keys: [&[u8]; 5] = [b"a", b"b\xff", b"b\xff\xff", b"c", b"\xff\x01"];
    rig.write(keys.map(|key| Change::Put(record(key, "old")))).unwrap();
    let deletions =
        [b"b\xff".to_vec(), b"\xff".to_vec()].map(|prefix| Change::DeleteAll(TABLE, prefix));
    rig.write(
        deletions
            .into_iter()
            .chain([Change::Note(record(b"d", "")), Change::Put(record(b"a", "new"))]),
    )
    .unwrap();
    rig.write([Change::Delete(TABLE, b"c".to_vec())].into_iter().chain(appends(0..4, 9))).unwrap();
    rig.write([0, 3].map(|number| Change::Remove(QUEUE, number))).unwrap();
    let first = rig.opened;
    drop(rig);

    let mut rig = Rig::on(&disk);
    assert!(first.is_persistent && rig.opened.generation > first.generation);
    assert_eq!(rig.store.recover(TABLE), [record(b"a", "new"), record(b"d", "")]);
    assert_eq!(rig.store.recover_queue(QUEUE), Extent { count: 2, bytes: 20, next_number: 4 });
}

#[test]
fn an_event_for_many_is_stored_once_and_space_is_reused() {
    let disk = FakeDisk::default();
    let mut rig = Rig::with_short_segments(&disk);
    for round in 0..200 {
        let shared = queued(vec![7; 200_000]);
        rig.write((0..100).map(|queue| Change::Append(QueueId(queue), round, shared.clone())))
            .unwrap();
        rig.write((0..100).map(|queue| Change::Remove(QueueId(queue), round))).unwrap();
        assert!(disk.size() < 10 << 20, "{} bytes in round {round}", disk.size());
    }
}

#[test]
fn a_filter_reads_no_retained_message_that_it_does_not_match() {
    let disk = FakeDisk::default();
    let messages = [event("a/large", vec![0; 5 << 20]), event("a/small", "x")];
    Rig::on(&disk).write(messages.map(|event| Change::Retain(1, event))).unwrap();
    let mut rig = Rig::on(&disk);
    let before = disk.bytes_read();
    assert_eq!(rig.retained("+/small", "").len(), 1);
    assert!(disk.bytes_read() - before < 64 << 10, "{} bytes", disk.bytes_read() - before);
}
