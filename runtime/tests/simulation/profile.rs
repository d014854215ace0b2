//! What a seed decides for a whole run, and for each of its rounds. Most leave most faults out,
//! since the model must forgive much while a fault lasts.

use std::path::Path;

use fastrand::Rng;

/// The broker's settings, and the sizes of things.
#[derive(Debug, Default)]
pub struct Profile {
    pub clients: usize,
    pub largest_payload: usize,
    pub memory_limit: Option<u64>,
    /// Whether queues or the store in memory may fill up.
    pub has_small_queues: bool,
    /// Of the readings of the stopwatch, how many find the time slice over.
    pub slice_ends_percent: u8,
    pub page_length: usize,
    /// A product passes over those that it lacks.
    pub settings: Vec<(&'static str, String)>,
}

pub fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

pub fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

impl Profile {
    pub fn new(rng: &mut Rng, acl_file: &Path) -> Self {
        let is_heavy = one_in(rng, 3);
        let has_small_queues = !is_heavy && one_in(rng, 4);
        let send_buffer =
            if is_heavy { ["256KiB", "8MiB", "8MiB"] } else { ["1KiB", "8KiB", "8MiB"] };
        let mut settings = vec![
            ("acl.file", acl_file.to_str().expect("the path is UTF-8")),
            ("mqtt.send-buffer", pick(rng, &send_buffer)),
            ("qos.max-in-flight", pick(rng, &["1", "3", "1024"])),
        ];
        if has_small_queues {
            settings.push(pick(rng, &[("qos.queue-length", "12"), ("memory.max-size", "16KiB")]));
        }
        Self {
            clients: if is_heavy { rng.usize(6..=10) } else { rng.usize(3..=6) },
            largest_payload: if is_heavy { 300 << 10 } else { pick(rng, &[16, 600]) },
            memory_limit: (is_heavy && !one_in(rng, 4)).then(|| pick(rng, &[2 << 20, 4 << 20])),
            has_small_queues,
            slice_ends_percent: pick(rng, &[0, 5, 30, 90]),
            page_length: pick(rng, &[1, 3, 256]),
            settings: settings.into_iter().map(|(name, value)| (name, value.to_owned())).collect(),
        }
    }

    /// Whether the broker may refuse a request for want of room, though its disk has some.
    pub fn is_limited(&self) -> bool {
        self.has_small_queues || self.memory_limit.is_some()
    }
}

/// What a step does.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Turn,
    Sync,
    Read,
    Acknowledge,
    Publish,
    Subscribe,
    SubscribeToMany,
    Unsubscribe,
    UseMailbox,
    Leave,
    Reconnect,
    GetStuck,
    Wait,
    StepClock,
    ChangeRights,
    FillDisk,
    Crash,
}

/// The actions of one round, each as many times as it is likely.
pub fn actions(rng: &mut Rng) -> Vec<Action> {
    let weights: [(Action, &[usize]); _] = [
        (Action::Turn, &[100, 300]),
        (Action::Sync, &[20, 150]),
        (Action::Read, &[100, 300]),
        (Action::Acknowledge, &[30, 200]),
        (Action::Publish, &[80, 200]),
        (Action::Subscribe, &[10, 40]),
        (Action::SubscribeToMany, &[0, 0, 2]),
        (Action::Unsubscribe, &[0, 8]),
        (Action::UseMailbox, &[0, 15]),
        (Action::Leave, &[0, 5, 15]),
        (Action::Reconnect, &[0, 5, 20]),
        (Action::GetStuck, &[0, 8]),
        (Action::Wait, &[0, 3]),
        (Action::StepClock, &[0, 2]),
        (Action::ChangeRights, &[0, 0, 6]),
        (Action::FillDisk, &[0, 0, 0, 6]),
        (Action::Crash, &[0, 0, 0, 2]),
    ];
    weights.into_iter().flat_map(|(action, options)| vec![action; pick(rng, options)]).collect()
}
