//! The process's memory: what it may have, what it has, and giving back what is free.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::allocator::{allocated, page_size, physical_memory, trim};
use crate::plugin::MemoryLimit;
use crate::types::refusal::StartError;
use crate::types::time::Time;

/// A broker needs this much for its code, its stacks and a few buffers.
const LEAST_LIMIT: u64 = 16 << 20;
/// A busy broker reads its resident size this often, and an idle one once after its last work.
const MEASURE_EVERY: Duration = Duration::from_secs(1);
/// Free pages are given back once there are so many bytes of them.
const WORTH_TRIMMING: u64 = 2 << 20;

/// What is resident and not allocated: code, stacks, and gaps in the heap.
static OVERHEAD: AtomicUsize = AtomicUsize::new(0);

/// The limit that the setting `limits.memory` means.
pub(super) fn limit(setting: u64) -> Result<MemoryLimit, StartError> {
    let bytes = match setting {
        0 => (available() / 2).max(LEAST_LIMIT),
        LEAST_LIMIT.. => setting,
        _ => return Err(StartError("`limits.memory` must be at least 16MiB, or 0".to_owned())),
    };
    let in_use: fn() -> u64 = || allocated() + OVERHEAD.load(Ordering::Relaxed) as u64;
    Ok(MemoryLimit { bytes, in_use: (allocated() > 0).then_some(in_use) })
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

fn overhead() -> Option<u64> {
    Some((number_in("/proc/self/statm", 1)? * page_size()).saturating_sub(allocated()))
}

/// Measures the resident size, and trims the heap when much of it is free.
pub(super) struct Trimmer {
    limit: MemoryLimit,
    /// What was allocated at the last measurement.
    allocated: u64,
    /// The least that the overhead has been since the heap was trimmed.
    overhead: u64,
    due: Option<Time>,
}

impl Trimmer {
    pub fn new(limit: MemoryLimit) -> Self {
        Self { limit, allocated: 0, overhead: 0, due: None }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.due
    }

    pub fn after_turn(&mut self, now: Time) {
        if self.limit.in_use.is_none() {
            return;
        }
        let is_due = *self.due.get_or_insert(now + MEASURE_EVERY) <= now;
        // Between measurements, pages that were freed and never used again could pass the limit.
        let allocated = allocated();
        let has_moved = allocated.abs_diff(self.allocated) > self.limit.bytes / 16;
        if !is_due && !has_moved {
            return;
        }
        self.allocated = allocated;
        self.due.take_if(|_| is_due);
        let Some(mut now_over) = overhead() else { return };
        let is_tight = allocated + now_over > self.limit.bytes / 2;
        if (is_due || is_tight) && now_over > self.overhead + WORTH_TRIMMING {
            trim();
            now_over = overhead().unwrap_or(now_over);
            self.overhead = now_over;
        }
        self.overhead = self.overhead.min(now_over);
        // Gaps in the heap are used again, so they must not count for so much that nothing fits.
        OVERHEAD.store(now_over.min(self.limit.bytes / 4) as usize, Ordering::Relaxed);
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
