//! A generated product and the real driver of its sockets, in a loop like that of a process.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Wake, Waker};
use std::time::{Duration, Instant};

use brokersmith_runtime::wiring::mqtt::{Mqtt, Sockets};
use brokersmith_runtime::wiring::*;
use fastrand::Rng;
use foldhash::fast::SeedableRandomState;

use crate::disk::Disk;
use crate::journal::{self, Feat};
use crate::memory::{self, Usage, counted};
use crate::network::Network;
use crate::profile::Profile;

/// A product that the simulation can run.
pub trait Generated: Program + Has<Mqtt> + 'static {
    fn has(feature: &str) -> bool {
        Self::REGISTRY.features.contains(&feature)
    }
}

impl<P: Program + Has<Mqtt> + 'static> Generated for P {}

/// The time in milliseconds, by both of a machine's clocks.
#[derive(Clone, Copy)]
pub struct Clocks {
    pub monotonic: u64,
    pub wall: u64,
}

/// Stands still but for jumps, each of which ends a time slice.
struct Stopwatch {
    shows: Instant,
    rng: Rng,
    jumps_percent: u8,
}

thread_local! {
    static STOPWATCH: RefCell<Stopwatch> =
        RefCell::new(Stopwatch { shows: Instant::now(), rng: Rng::with_seed(0), jumps_percent: 0 });
}

fn read_stopwatch() -> Instant {
    STOPWATCH.with_borrow_mut(|it| {
        if it.rng.u8(..100) < it.jumps_percent {
            journal::reach(Feat::SliceEnded);
            it.shows += Duration::from_secs(1);
        }
        it.shows
    })
}

#[derive(Default)]
struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// One life of a broker.
pub struct Broker<P: Generated> {
    kernel: Kernel<P>,
    sockets: Sockets<Network>,
    settings: P::Settings,
    alarm: Arc<Alarm>,
    /// The monotonic clock and the kernel's at the start.
    started: (u64, Time),
}

impl<P: Generated> Broker<P> {
    pub fn start(
        profile: &Profile,
        (network, disk): (&Network, &Disk),
        now: Clocks,
        rng: Rng,
    ) -> Self {
        STOPWATCH
            .with_borrow_mut(|it| (it.rng, it.jumps_percent) = (rng, profile.slice_ends_percent));
        counted(|| {
            let mut settings = P::Settings::default();
            for (name, value) in &profile.settings {
                if let Some(flag) = P::find_flag(&mut settings, name) {
                    (flag.field)(&mut settings).set(value, true).expect("the setting is valid");
                }
            }
            let mut env = Env::new(&P::REGISTRY);
            env.stopwatch = Some(read_stopwatch);
            env.hasher = SeedableRandomState::fixed();
            // The allocator's figure depends on the keys of hash maps, so the broker goes by its own.
            env.memory =
                MemoryLimit { bytes: profile.memory_limit.unwrap_or(u64::MAX), in_use: None };
            let product = P::new(&settings, &mut env).expect("the product starts");
            if P::has("disk") {
                env.add_store("disk", disk.clone());
            }
            env.finish().expect("the product starts");
            let limits = P::options(&settings).limits;
            let mut kernel = Kernel::new(product, env, limits, Time::from_millis(now.wall));
            kernel.start().expect("the store can be recovered");
            let (alarm, started) = (Arc::new(Alarm(true.into())), (now.monotonic, kernel.now()));
            kernel.wake_with(&Waker::from(Arc::clone(&alarm)));
            Self { kernel, sockets: Sockets::new(network.clone()), settings, alarm, started }
        })
    }

    /// When it wants its next turn, by the monotonic clock. It gets no other, so that a lost
    /// wake-up shows.
    pub fn deadline(&mut self) -> Option<u64> {
        if self.alarm.0.load(Ordering::Relaxed) {
            return Some(0);
        }
        let (monotonic, own) = self.started;
        self.kernel.deadline().map(|due| monotonic + own.until(due).as_millis() as u64)
    }

    pub fn turn(&mut self, now: Clocks) {
        let Self { kernel, sockets, alarm, started: (monotonic, own), .. } = self;
        alarm.0.store(false, Ordering::Relaxed);
        counted(|| {
            let waker = Waker::from(Arc::clone(alarm));
            kernel.advance(*own + Duration::from_millis(now.monotonic - *monotonic));
            kernel.set_wall_clock(Time::from_millis(now.wall));
            sockets.take_input(kernel, &mut task::Context::from_waker(&waker));
            let work = sockets.give_output(kernel);
            kernel.end_turn();
            if work == Work::Left {
                waker.wake();
            }
        });
    }

    /// Has it read its files again, as at SIGHUP.
    pub fn reload(&mut self) {
        counted(|| {
            let outcomes = self.kernel.with_product(|it, cx| it.reload(&self.settings, cx));
            outcomes.into_iter().for_each(|outcome| outcome.expect("the files are valid"));
        });
        self.alarm.0.store(true, Ordering::Relaxed);
    }

    pub fn usage(&mut self) -> Usage {
        let reported = counted(|| self.kernel.count_memory()).cast_signed();
        Usage { reported, allocated: memory::allocated() }
    }
}
