//! The loop: one task that hands the kernel the time, and lets the drivers feed and drain it.

use std::future::poll_fn;
use std::io;
use std::panic::resume_unwind;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::{Duration, Instant, SystemTime};

use tokio::runtime::{Builder, LocalOptions, LocalRuntime};
use tokio::task::{coop, yield_now};
use tokio::time::{Sleep, sleep};

use super::memory::{self, Trimmer};
use super::shutdown::Orders;
use super::{Driver, Options, Program, Work};
use crate::kernel::Kernel;
use crate::plugin::Env;
use crate::types::refusal::StartError;
use crate::types::time::{Time, earliest};

/// How long clients have to close their sockets after the broker has said goodbye.
const FAREWELL: Duration = Duration::from_secs(1);
/// Deadlines further off than this are approached in steps.
const LONGEST_SLEEP: Duration = Duration::from_secs(86_400);
/// An idle broker must store a step of the wall clock too, before the power fails.
const WATCH_CLOCK_EVERY: Duration = Duration::from_secs(1);

/// A broker whose features have been made, and that has opened neither its store nor a socket.
pub(crate) struct Prepared<P: Program> {
    kernel: Kernel<P>,
    /// When the kernel's clock was set.
    started: Instant,
    options: Options,
    #[cfg(feature = "_trial")]
    subscriptions: Vec<crate::plugin::trial::OwnSubscription>,
    /// It stands last, so that it outlives the features.
    runtime: LocalRuntime,
}

impl<P: Program> Prepared<P> {
    /// Makes the features. `--check` does this too.
    #[cold]
    #[inline(never)]
    pub fn new(settings: &P::Settings) -> Result<Self, StartError> {
        // While another thread keeps waking the loop, Tokio looks at the sockets only after so many
        // turns. Its own 61 would make a bystander wait for 61 slices.
        let mut builder = Builder::new_current_thread();
        let runtime = builder.enable_all().event_interval(2).build_local(LocalOptions::default());
        let runtime = runtime.map_err(cannot_start)?;
        let (options, mut env) = (P::options(settings), Env::new(&P::REGISTRY));
        env.access.allows_anonymous = options.allow_anonymous;
        env.memory = memory::limit(options.limits.memory)?;
        env.stopwatch = Some(Instant::now);
        let product = {
            let _inside = runtime.enter();
            let product = P::new(settings, &mut env)?;
            env.finish()?;
            product
        };
        let (started, wall) = (Instant::now(), Time::of(SystemTime::now()));
        #[cfg(feature = "_trial")]
        let subscriptions = env.take_own_subscriptions();
        let kernel = Kernel::new(product, env, options.limits.clone(), wall);
        Ok(Self {
            kernel,
            started,
            options,
            #[cfg(feature = "_trial")]
            subscriptions,
            runtime,
        })
    }

    /// For `--check`: says whether sinks and bridges could subscribe, as they do once the store is open.
    pub fn check_subscriptions(self) -> Result<(), StartError> {
        #[cfg(feature = "_trial")]
        self.kernel.try_out(&self.subscriptions)?;
        Ok(())
    }

    /// Lends the kernel, which has not been started, in place of serving.
    #[cfg(feature = "_import")]
    pub fn with_kernel<T>(mut self, work: impl FnOnce(&mut Kernel<P>) -> T) -> T {
        let _inside = self.runtime.enter();
        work(&mut self.kernel)
    }

    /// Refuses listeners that would be unsafe or could not work. `permit` tells the user how to
    /// allow anonymous clients.
    pub fn check_listeners(&mut self, permit: &str) -> Result<(), String> {
        #[cfg(feature = "listeners")]
        super::net::named::check(self.kernel.listeners(), &self.options, self.kernel.access())?;
        self.options.check_listeners(self.kernel.access(), permit)
    }

    /// Runs the broker on this thread until it has stopped. `orders` is called inside the Tokio
    /// runtime, and `ready` once the drivers are open.
    #[cold]
    pub fn serve<S: Orders<P>>(
        self,
        settings: &P::Settings,
        orders: impl FnOnce() -> io::Result<S>,
        ready: impl FnOnce(&mut Kernel<P>, &dyn Driver<P>),
    ) -> Result<(), StartError> {
        let Self { runtime, started, options, kernel, .. } = self;
        let _inside = runtime.enter();
        let mut kernel = kernel;
        let orders = orders().map_err(cannot_start)?;
        kernel.start()?;
        let drivers = kernel.with_product(|product, _| product.open(settings))?;
        log::info!("{} is ready, with {}", P::REGISTRY.product, P::REGISTRY.features.join(", "));
        ready(&mut kernel, &drivers);
        let broker = Loop {
            clock: Clock { started, started_at: kernel.now() },
            orders,
            kernel,
            drivers,
            trimmer: Trimmer::default(),
            alarm_at: None,
            stage: Stage::Serving,
            drain_for: options.shutdown_timeout,
        };
        // Waking a spawned task costs no system call, as waking the future of `block_on` does. The
        // loop bounds each turn itself, so Tokio's own budget would only cut it short.
        let task = runtime.spawn_local(coop::unconstrained(Box::new(broker).run()));
        match runtime.block_on(task) {
            Ok(outcome) => outcome?,
            Err(error) if cfg!(panic = "unwind") && error.is_panic() => {
                resume_unwind(error.into_panic())
            }
            Err(_) => return Err(StartError("the broker's loop failed".to_owned())),
        }
        log::info!("stopped");
        Ok(())
    }
}

fn cannot_start(error: io::Error) -> StartError {
    StartError(format!("cannot start: {error}"))
}

/// The kernel's time at the start, carried on by the monotonic clock.
struct Clock {
    started: Instant,
    started_at: Time,
}

impl Clock {
    fn now(&self) -> Time {
        self.started_at + self.started.elapsed()
    }

    fn instant_of(&self, time: Time) -> Instant {
        self.started + self.started_at.until(time)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Serving,
    /// Clients are taking their queued events, until this time at the latest.
    Draining(Time),
    /// Clients have been told to go, and have until this time.
    Closing(Time),
    Stopped,
}

struct Loop<P: Program, D, S> {
    kernel: Kernel<P>,
    drivers: D,
    orders: S,
    clock: Clock,
    trimmer: Trimmer,
    alarm_at: Option<Time>,
    stage: Stage,
    drain_for: Duration,
}

impl<P: Program, D: Driver<P>, S: Orders<P>> Loop<P, D, S> {
    async fn run(mut self: Box<Self>) -> Result<(), StartError> {
        let mut alarm = pin!(sleep(LONGEST_SLEEP));
        self.kernel.wake_with(&poll_fn(|task| Poll::Ready(task.waker().clone())).await);
        while self.stage != Stage::Stopped {
            poll_fn(|task| self.turn(task, alarm.as_mut())).await;
            // Lets Tokio look for other sockets that have become ready.
            yield_now().await;
        }
        self.drivers.failure().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// One turn. It is ready if the next should follow at once.
    fn turn(&mut self, task: &mut Context<'_>, alarm: Pin<&mut Sleep>) -> Poll<()> {
        let (now, wall) = (self.clock.now(), Time::of(SystemTime::now()));
        self.kernel.advance(now);
        self.kernel.set_wall_clock(wall);
        self.orders.reload_if_told(&mut self.kernel, task);
        self.drivers.take_input(&mut self.kernel, task);
        let work = self.drivers.give_output(&mut self.kernel);
        self.kernel.end_turn();
        self.trimmer.after_turn(self.kernel.now());

        let has_work = self.drivers.has_work(&mut self.kernel);
        let next = self.next_stage(task, work, has_work);
        if std::mem::replace(&mut self.stage, next) != next || work == Work::Left || has_work {
            return Poll::Ready(());
        }
        self.sleep(task, alarm)
    }

    fn next_stage(&mut self, task: &mut Context<'_>, work: Work, has_work: bool) -> Stage {
        let now = self.kernel.now();
        let is_told = self.orders.must_stop(task);
        match self.stage {
            Stage::Serving if is_told || self.drivers.failure().is_some() => {
                log::info!("stopping, once clients have what they are owed");
                self.drivers.begin_drain(&mut self.kernel);
                Stage::Draining(now + self.drain_for)
            }
            Stage::Draining(until) => {
                let is_drained = work == Work::Done
                    && self.kernel.is_drained()
                    && self.drivers.is_flushed(&mut self.kernel);
                if !is_drained && !is_told && now < until {
                    return self.stage;
                }
                if !is_drained {
                    log::warn!(
                        "stopping now, though some clients have not taken all they are owed"
                    );
                }
                self.kernel.stop();
                Stage::Closing(now + FAREWELL)
            }
            Stage::Closing(until)
                if is_told || until <= now || (!has_work && self.drivers.is_closed()) =>
            {
                Stage::Stopped
            }
            unchanged => unchanged,
        }
    }

    fn sleep(&mut self, task: &mut Context<'_>, mut alarm: Pin<&mut Sleep>) -> Poll<()> {
        let now = self.kernel.now();
        let mut deadline = earliest(self.kernel.deadline(), self.drivers.deadline());
        deadline = earliest(deadline, self.trimmer.deadline());
        if let Stage::Draining(until) | Stage::Closing(until) = self.stage {
            deadline = earliest(deadline, Some(until));
        }
        if self.kernel.stores_clock() {
            deadline = earliest(deadline, Some(now + WATCH_CLOCK_EVERY));
        }
        let Some(deadline) = deadline.map(|time| time.min(now + LONGEST_SLEEP)) else {
            return Poll::Pending;
        };
        if deadline <= now {
            return Poll::Ready(());
        }
        // An alarm that is too early costs one empty turn, which is less than moving it each time.
        if self.alarm_at.is_none_or(|set| deadline < set) {
            self.alarm_at = Some(deadline);
            alarm.as_mut().reset(self.clock.instant_of(deadline).into());
        }
        alarm.poll(task).map(|()| self.alarm_at = None)
    }
}
