//! `disk` against plain maps, through checkpoints, compaction, restarts and power loss.

use std::collections::BTreeMap;

use brokersmith_runtime::wiring::*;
use fastrand::Rng;

use crate::fake_disk::FakeDisk;
use crate::rig::*;

const QUEUES: u64 = 6;

#[derive(Clone, Default, PartialEq)]
struct Model {
    messages: BTreeMap<(QueueId, u64), QueuedMessage>,
    retained: BTreeMap<String, (u64, SharedEvent)>,
    records: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Model {
    /// What a store has that has just been opened.
    fn of(rig: &mut Rig) -> Self {
        let records = rig.store.recover(TABLE).into_iter().map(|it| (it.key, it.value)).collect();
        let model = Self { records, ..Self::without_records(rig) };
        for queue in (0..QUEUES).map(QueueId) {
            let sizes =
                || model.messages.range((queue, 0)..(queue, u64::MAX)).map(|it| it.1.size());
            let Extent { count, bytes, .. } = rig.store.recover_queue(queue);
            assert_eq!((count, bytes), (sizes().count() as u64, sizes().sum()), "{queue:?}");
        }
        model
    }

    fn without_records(rig: &mut Rig) -> Self {
        let mut model = Self::default();
        for queue in (0..QUEUES).map(QueueId) {
            let messages = rig.queue(queue, 0);
            assert!(messages.is_sorted_by(|a, b| a.0 < b.0), "{queue:?} is out of order");
            model.messages.extend(messages.into_iter().map(|(number, it)| ((queue, number), it)));
        }
        let retained = rig.retained("#", "").into_iter();
        model.retained.extend(retained.map(|it| (it.1.retained_key().into(), it)));
        model
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Append(queue, number, it) => _ = self.messages.insert((queue, number), it),
            Change::Remove(queue, number) => _ = self.messages.remove(&(queue, number)),
            Change::RemoveBelow(queue, floor) => {
                self.messages.retain(|key, _| key.0 != queue || key.1 >= floor);
            }
            Change::DeleteQueue(queue) => self.messages.retain(|key, _| key.0 != queue),
            Change::Retain(version, event) => {
                self.retained.insert(event.retained_key().into(), (version, event));
            }
            Change::ClearRetained(key) => _ = self.retained.remove(&*key),
            Change::Put(Record { key, value, .. }) => _ = self.records.insert(key, value),
            Change::Delete(_, key) => _ = self.records.remove(&key),
            Change::DeleteAll(_, prefix) => self.records.retain(|key, _| !key.starts_with(&prefix)),
            other => unreachable!("{other:?}"),
        }
    }
}

struct Workload {
    rng: Rng,
    next_number: u64,
    model: Model,
}

impl Workload {
    fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), next_number: 0, model: Model::default() }
    }

    fn batch(&mut self) -> Vec<Change> {
        let batch = Vec::from_iter((0..self.rng.usize(1..20)).flat_map(|_| self.changes()));
        batch.iter().cloned().for_each(|change| self.model.apply(change));
        batch
    }

    fn changes(&mut self) -> Vec<Change> {
        self.next_number += 1;
        let (rng, number) = (&mut self.rng, self.next_number);
        let (queue, topic) = (QueueId(rng.u64(..QUEUES)), format!("t/{}", rng.u8(..40)));
        let size = if rng.u8(..8) == 0 { rng.usize(..40_000) } else { rng.usize(..100) };
        let (payload, key) = (number.to_string().repeat(size / 4), vec![rng.u8(..4), rng.u8(..8)]);
        match rng.u8(..100) {
            0..25 => vec![Change::Append(queue, number, queued(payload))],
            25..35 => {
                let shared = QueuedMessage { event: event("t", payload), ..elaborate_message() };
                (0..=queue.0)
                    .map(|it| Change::Append(QueueId(it), number, shared.clone()))
                    .collect()
            }
            35..70 => {
                let stored = self.model.messages.keys().filter(|_| rng.u8(..50) == 0);
                stored.map(|&(queue, number)| Change::Remove(queue, number)).collect()
            }
            70..72 => vec![Change::RemoveBelow(queue, number.saturating_sub(rng.u64(..500)))],
            72 => vec![Change::DeleteQueue(queue)],
            73..83 => vec![Change::Retain(number, event(&topic, payload))],
            83..86 => vec![Change::ClearRetained(topic.into())],
            86..95 => vec![Change::Put(record(&key, &payload))],
            95..99 => vec![Change::Delete(TABLE, key)],
            _ => vec![Change::DeleteAll(TABLE, key[..1].to_vec())],
        }
    }
}

#[test]
fn it_has_what_was_written_whenever_it_is_read_or_opened() {
    for seed in 0..3 {
        let (mut disk, mut work) = (FakeDisk::default(), Workload::new(seed));
        let mut has_moved = false;
        for round in 0..8 {
            let mut rig = Rig::with_short_segments(&disk);
            assert!(Model::of(&mut rig) == work.model, "seed {seed}, round {round}");
            for batch in 0..150 {
                rig.write(work.batch()).unwrap();
                if batch % 25 == 0 {
                    let Model { messages, retained, .. } = Model::without_records(&mut rig);
                    let is_right =
                        messages == work.model.messages && retained == work.model.retained;
                    assert!(is_right, "seed {seed}, round {round}, batch {batch}");
                }
            }
            has_moved |= disk.files().keys().any(|name| name.ends_with(".moved"));
            if round % 3 != 0 {
                disk = disk.after_power_loss(|| work.rng.bool());
            }
        }
        assert!(has_moved, "seed {seed} has led to no compaction");
    }
}

#[test]
fn power_loss_at_any_step_leaves_the_batch_before_it_or_its_own() {
    let (disk, mut work) = (FakeDisk::default(), Workload::new(7));
    let mut rig = Rig::with_short_segments(&disk);
    for batch in 0..300 {
        let (before, changes) = (work.model.clone(), work.batch());
        let crashes = disk.crashes_during(batch, || rig.write(changes).unwrap());
        // Most are steps of the log alone. Those of the indexer come in bursts.
        let stride = if crashes.len() > 8 { 7 } else { 29 };
        for crashed in crashes.iter().skip(work.rng.usize(..stride)).step_by(stride) {
            let found = Model::of(&mut Rig::on(crashed));
            assert!(found == before || found == work.model, "in batch {batch}");
        }
    }
}
