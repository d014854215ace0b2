//! When the sockets should be on the workers.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// The clocks are read once in so many reads and writes.
const OPERATIONS: u32 = 64;
/// Sockets go to the workers soon, and come back late, since each move costs system calls.
const BUSY_FOR: Duration = Duration::from_millis(200);
const QUIET_FOR: Duration = Duration::from_secs(10);

/// The state of the clocks.
#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    /// The CPU time of the kernel's thread, and of all threads.
    own: Duration,
    all: Duration,
}

impl Reading {
    fn at(at: Instant) -> Self {
        let read = |clock| clock_gettime(clock).try_into().unwrap_or_default();
        Self { at, own: read(ClockId::ThreadCPUTime), all: read(ClockId::ProcessCPUTime) }
    }
}

/// Watches how busy the kernel's thread is.
pub(super) struct Load {
    /// In percent of one core.
    threshold: u32,
    is_high: bool,
    operations: u32,
    last: Reading,
}

impl Load {
    pub fn new(threshold: usize) -> Self {
        let last = Reading::at(Instant::now());
        Self { threshold: threshold as u32, is_high: threshold == 0, operations: 0, last }
    }

    /// Counts a read or a write, and says whether the workers should do those.
    #[inline]
    pub fn is_high(&mut self) -> bool {
        self.operations = (self.operations + 1) % OPERATIONS;
        if self.operations == 0 {
            self.judge(Instant::now(), Reading::at);
        }
        self.is_high
    }

    #[cold]
    fn judge(&mut self, now: Instant, read: impl FnOnce(Instant) -> Reading) {
        let elapsed = now - self.last.at;
        if elapsed < if self.is_high { QUIET_FOR } else { BUSY_FOR } {
            return;
        }
        let reading = read(now);
        // One thread can take the work back if all of them together have had little.
        let busy =
            if self.is_high { reading.all - self.last.all } else { reading.own - self.last.own };
        let is_high = busy * 100 >= elapsed * self.threshold;
        if is_high != self.is_high {
            log::info!("threads: sockets move {} the workers", if is_high { "to" } else { "from" });
        }
        (self.is_high, self.last) = (is_high, reading);
    }

    #[cfg(test)]
    pub fn force(&mut self, is_high: bool) {
        (self.is_high, self.operations) = (is_high, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_high_from_a_busy_kernel_until_all_threads_are_quiet() {
        let mut load = Load::new(75);
        let mut now = load.last;
        let mut after = |millis: u64, own: u64, all: u64| {
            now.at += Duration::from_millis(millis);
            now.own += Duration::from_millis(millis * own / 100);
            now.all += Duration::from_millis(millis * all / 100);
            load.judge(now.at, |_| now);
            load.is_high
        };
        assert!(!after(1000, 70, 300), "other threads' work is no reason");
        assert!(!after(100, 100, 100) && after(100, 100, 100));
        assert!(after(10_000, 10, 120), "the workers have taken it over");
        assert!(after(5000, 5, 50) && !after(5000, 5, 50));
    }
}
