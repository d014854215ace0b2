//! Keeping the broker and the load on different cores.

use std::fs;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::Result;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// The CPUs that a run uses.
pub struct Cores {
    /// Where every thread of the broker runs.
    pub broker: usize,
    /// Where the load runs.
    pub load: usize,
    /// Where the broker runs in the fleet scenarios. The first is `broker`.
    pub against_fleets: Vec<usize>,
    /// As many for their load. The first is `load`.
    pub for_fleets: Vec<usize>,
}

impl Cores {
    /// Picks two of the CPUs that this process may use, if possible not threads of one core. The
    /// fleet scenarios get `count` for each side.
    pub fn choose(count: usize) -> Result<Self> {
        let set = sched_getaffinity(THIS_THREAD)?;
        let allowed: Vec<_> =
            (0..CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true)).collect();
        let [load, .., last] = allowed[..] else {
            return Err("the benchmark needs two CPUs: one for the broker, one for the load".into());
        };
        let apart = allowed[1..].iter().find(|&&cpu| siblings(cpu) != siblings(load));
        let broker = apart.copied().unwrap_or(last);
        let others =
            Vec::from_iter(allowed.iter().copied().filter(|cpu| ![broker, load].contains(cpu)));
        let others = others.get(..2 * (count - 1)).ok_or("--cores needs twice as many CPUs")?;
        let (of_broker, of_load) = others.split_at(count - 1);
        let (against_fleets, for_fleets) =
            ([&[broker], of_broker].concat(), [&[load], of_load].concat());
        Ok(Self { broker, load, against_fleets, for_fleets })
    }
}

fn siblings(cpu: usize) -> Option<String> {
    fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings")).ok()
}

/// Confines this thread, and the threads and programs that it goes on to start, to one CPU.
pub fn pin_to(cpu: usize) -> Result<()> {
    confine(THIS_THREAD, &[cpu])
}

pub(super) fn confine(thread: Pid, cpus: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|cpu| set.set(*cpu))?;
    Ok(sched_setaffinity(thread, &set)?)
}

/// Whether the thread may run on `cpus` and nowhere else. A thread that has ended counts as pinned.
pub(super) fn is_pinned(thread: Pid, cpus: &[usize]) -> bool {
    let Ok(set) = sched_getaffinity(thread) else { return true };
    (0..CpuSet::count()).all(|other| set.is_set(other) == Ok(cpus.contains(&other)))
}
