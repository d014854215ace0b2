//! The process's memory: what it may have, what it has, and giving back what is free.

use std::cell::Cell;
use std::time::Duration;
use std::{fs, mem};

use super::allocator::{allocated, page_size, physical_memory, trim};
use crate::plugin::MemoryLimit;
use crate::types::refusal::StartError;
use crate::types::time::Time;

/// A broker needs this much for its code, its stacks and a few buffers.
const LEAST_LIMIT: u64 = 16 << 20;
/// A busy broker reads its resident size this often, and an idle one once after its last work.
const MEASURE_EVERY: Duration = Duration::from_secs(1);
/// With over half of the limit allocated, one measurement serves so many readings.
const MOST_READINGS: u32 = 64;
/// Free pages are given back once there are so many bytes of them.
const WORTH_TRIMMING: i64 = 2 << 20;

thread_local! {
    /// Only the kernel's thread uses it.
    static METER: Cell<Meter> = const { Cell::new(Meter::new(0)) };
}

/// The limit that the setting `limits.memory` means.
pub(super) fn limit(setting: u64) -> Result<MemoryLimit, StartError> {
    let bytes = match setting {
        0 => (available() / 2).max(LEAST_LIMIT),
        LEAST_LIMIT.. => setting,
        _ => return Err(StartError("`limits.memory` must be at least 16MiB, or 0".to_owned())),
    };
    METER.set(Meter::new(bytes.min(i64::MAX as u64).cast_signed()));
    Ok(MemoryLimit { bytes, in_use: (allocated() > 0).then_some(in_use) })
}

/// The resident size, as it was last measured, and what has been allocated or freed since.
fn in_use() -> u64 {
    let (allocated, mut meter) = (allocated(), METER.get());
    // Pages that were reserved earlier are filled without the allocator telling.
    meter.readings += u32::from(allocated > meter.limit / 2);
    if meter.readings > MOST_READINGS || (allocated - meter.allocated).abs() > meter.limit / 32 {
        meter = meter.measure(Trim::IfTight);
    }
    METER.set(meter);
    // Gaps in the heap are used again, so they must not count for so much that nothing fits.
    (allocated + meter.overhead.min(meter.limit / 4)).max(0).cast_unsigned()
}

/// The least of the machine's memory and the limits of the process's control groups.
fn available() -> u64 {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let of_groups = cgroup_limit(&groups, |file| number_in(file, 0));
    of_groups.min(physical_memory().unwrap_or(u64::MAX))
}

/// The least limit of the `groups` in `/proc/self/cgroup` and of their ancestors.
fn cgroup_limit(groups: &str, read: impl Fn(&str) -> Option<u64>) -> u64 {
    let mut least = u64::MAX;
    for line in groups.split('\n') {
        let Some((head, path)) = line.split_once('/') else { continue };
        let (root, file) = match head {
            "0::" => ("/sys/fs/cgroup", "/memory.max"),
            _ if head.ends_with(":memory:") => ("/sys/fs/cgroup/memory", "/memory.limit_in_bytes"),
            _ => continue,
        };
        let mut folder = root.to_owned();
        for level in [""].into_iter().chain(path.split('/')) {
            folder = [&folder, "/", level].concat();
            least = least.min(read(&[&folder, file].concat()).unwrap_or(u64::MAX));
        }
    }
    least
}

/// The number at `position` among the words of a file.
fn number_in(file: &str, position: usize) -> Option<u64> {
    fs::read_to_string(file).ok()?.split_ascii_whitespace().nth(position)?.parse().ok()
}

/// Compares the resident size with what is allocated, and trims the heap when much of it is free.
#[derive(Clone, Copy)]
struct Meter {
    limit: i64,
    /// What was allocated at the last measurement.
    allocated: i64,
    /// How much more was resident: code, stacks and gaps, less pages that are only reserved.
    overhead: i64,
    /// The least that this has been since the heap was trimmed.
    least_overhead: i64,
    readings: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trim {
    /// Free pages are likely to be used again soon.
    IfTight,
    IfWorthIt,
}

impl Meter {
    const fn new(limit: i64) -> Self {
        Self { limit, allocated: 0, overhead: 0, least_overhead: 0, readings: 0 }
    }

    #[cold]
    fn measure(mut self, when: Trim) -> Self {
        (self.allocated, self.readings) = (allocated(), 0);
        let read = || {
            let resident = number_in("/proc/self/statm", 1).map(|pages| pages * page_size());
            resident.map_or(0, |bytes| bytes.cast_signed() - self.allocated)
        };
        self.overhead = read();
        let may_trim = when == Trim::IfWorthIt || self.allocated + self.overhead > self.limit / 2;
        if may_trim && self.overhead > self.least_overhead + WORTH_TRIMMING {
            trim();
            self.overhead = read();
            self.least_overhead = self.overhead;
        }
        self.least_overhead = self.least_overhead.min(self.overhead);
        self
    }
}

/// Has the heap looked at after work, so that what is free goes back to the system.
#[derive(Default)]
pub(super) struct Trimmer {
    due: Option<Time>,
    /// What was allocated when it was last due.
    allocated: i64,
}

impl Trimmer {
    pub fn deadline(&self) -> Option<Time> {
        self.due
    }

    pub fn after_turn(&mut self, now: Time) {
        let allocated = allocated();
        if allocated == 0 || *self.due.get_or_insert(now + MEASURE_EVERY) > now {
            return;
        }
        // A heap is quicker to trim once its gaps have stopped growing, and have merged.
        let is_shrinking =
            mem::replace(&mut self.allocated, allocated) > allocated + WORTH_TRIMMING;
        self.due = is_shrinking.then(|| now + MEASURE_EVERY);
        METER.set(METER.get().measure(if is_shrinking { Trim::IfTight } else { Trim::IfWorthIt }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_among(groups: &str, files: &[(&str, u64)]) -> u64 {
        let is_same = |a: &str, b: &str| std::path::Path::new(a) == std::path::Path::new(b);
        cgroup_limit(groups, |file| files.iter().find(|it| is_same(it.0, file)).map(|it| it.1))
    }

    #[test]
    fn the_least_limit_of_a_group_and_its_ancestors_holds() {
        let files = [
            ("/sys/fs/cgroup/system.slice/memory.max", 500),
            ("/sys/fs/cgroup/system.slice/broker.service/memory.max", 900),
            ("/sys/fs/cgroup/user.slice/memory.max", 100),
        ];
        assert_eq!(limit_among("0::/system.slice/broker.service\n", &files), 500);
        assert_eq!(limit_among("0::/other.slice\n", &files), u64::MAX);
    }

    #[test]
    fn a_container_has_its_limit_at_the_root_in_both_versions() {
        assert_eq!(limit_among("0::/\n", &[("/sys/fs/cgroup/memory.max", 7)]), 7);
        let files = [("/sys/fs/cgroup/memory/memory.limit_in_bytes", 9)];
        assert_eq!(limit_among("5:cpu:/docker/1f\n4:memory:/docker/1f\n", &files), 9);
    }

    #[test]
    fn a_limit_in_which_no_broker_fits_is_refused() {
        assert!(limit(1 << 20).unwrap_err().0.contains("at least 16MiB"));
        assert_eq!(limit(1 << 30).unwrap().bytes, 1 << 30);
        assert!(limit(0).unwrap().bytes <= physical_memory().unwrap() / 2);
    }
}
