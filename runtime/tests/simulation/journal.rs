//! What happens in this thread's run: its steps, the broker's warnings, and what it has reached.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::AddAssign;
use std::sync::LazyLock;

use crate::memory::uncounted;

/// Numbers the clients' actions, the broker's turns and the faults, in the order in which they come.
pub type Step = u64;

/// Something that runs should reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feat {
    Step,
    Delivery,
    OwedDelivery,
    OwedReplay,
    OwedToGroup,
    OwedToMailbox,
    Will,
    Takeover,
    RightsChanged,
    Crash,
    BatchFailed,
    SliceEnded,
    LargestHolderClosed,
    PagedOut,
}

/// How often each was reached.
#[derive(Debug, Default)]
pub struct Coverage(BTreeMap<Feat, u64>);

impl Coverage {
    pub fn has(&self, feat: Feat) -> bool {
        self.0.contains_key(&feat)
    }
}

impl AddAssign for Coverage {
    fn add_assign(&mut self, other: Self) {
        other.0.into_iter().for_each(|(feat, count)| *self.0.entry(feat).or_default() += count);
    }
}

/// What is left of a run.
pub struct Summary {
    pub coverage: Coverage,
    /// Of all that clients have read, and when.
    pub digest: u64,
}

#[derive(Default)]
struct Journal {
    coverage: Coverage,
    digest: DefaultHasher,
    warnings: Vec<String>,
}

thread_local! {
    static STEP: Cell<Step> = const { Cell::new(0) };
    static JOURNAL: RefCell<Journal> = RefCell::default();
}

pub static IS_TRACING: LazyLock<bool> = LazyLock::new(|| std::env::var_os("SEED").is_some());

/// Prints a line of a replay.
macro_rules! trace {
    ($($format:tt)*) => {
        $crate::memory::uncounted(|| if *$crate::journal::IS_TRACING {
            println!("{:6} {}", $crate::journal::step(), format_args!($($format)*));
        })
    };
}

pub(crate) use trace;

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        trace!("log: {}", record.args());
        if record.level() <= log::Level::Warn {
            uncounted(|| JOURNAL.with_borrow_mut(|it| it.warnings.push(record.args().to_string())));
        }
    }

    fn flush(&self) {}
}

pub fn begin() {
    _ = log::set_logger(&Logger);
    log::set_max_level(log::LevelFilter::Info);
}

pub fn finish() -> Summary {
    let Journal { mut coverage, digest, .. } = JOURNAL.take();
    coverage.0.insert(Feat::Step, step());
    Summary { coverage, digest: digest.finish() }
}

pub fn step() -> Step {
    STEP.get()
}

pub fn next_step() {
    STEP.set(step() + 1);
}

pub fn reach(feat: Feat) {
    uncounted(|| JOURNAL.with_borrow_mut(|it| *it.coverage.0.entry(feat).or_default() += 1));
}

/// Adds bytes that a client has read to the digest. The model checks the rest of long ones.
pub fn digest(bytes: &[u8]) {
    JOURNAL.with_borrow_mut(|it| {
        it.digest.write_u64(step());
        it.digest.write_usize(bytes.len());
        it.digest.write(&bytes[..bytes.len().min(256)]);
    });
}

/// Whether a warning that has not been [taken](take_warnings) has all these `parts`.
pub fn has_warned(parts: &[&str]) -> bool {
    JOURNAL
        .with_borrow(|it| it.warnings.iter().any(|line| parts.iter().all(|it| line.contains(it))))
}

pub fn take_warnings() -> Vec<String> {
    JOURNAL.with_borrow_mut(|it| std::mem::take(&mut it.warnings))
}
