//! The workers, as the kernel's thread sees them.

use std::cell::{Cell, RefCell};
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::{JoinSet, spawn_local};
use tokio::time::timeout;

use super::Portable;
use super::load::Load;
use super::pipe::Pipe;
use super::wakeups::{self, Wakeups};
use super::worker;

/// How long clients have to take the rest, once the broker stops.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// Makes a connection's task, on the worker, which is given its way to the kernel's thread.
type Job = Box<dyn FnOnce(Rc<Wakeups>) -> Pin<Box<dyn Future<Output = ()>>> + Send>;

pub(super) struct Pool {
    workers: Vec<Worker>,
    turn: Cell<usize>,
    pub load: RefCell<Load>,
}

struct Worker {
    jobs: UnboundedSender<Job>,
    wakeups: Rc<Wakeups>,
    thread: JoinHandle<()>,
}

impl Pool {
    /// It must be called inside the kernel's Tokio runtime.
    pub fn start(count: usize, load: Load) -> io::Result<Self> {
        let (kernel, inbox) = unbounded_channel();
        spawn_local(wakeups::receive(inbox));
        let workers = (0..count).map(|number| Worker::start(number, kernel.clone()));
        Ok(Self {
            workers: workers.collect::<Result<_, _>>()?,
            turn: Cell::new(0),
            load: load.into(),
        })
    }

    pub fn has_workers(&self) -> bool {
        !self.workers.is_empty()
    }

    /// Has the next worker serve the stream that `open` gives it there.
    pub fn hand_over<S: Portable>(
        &self,
        open: impl FnOnce() -> io::Result<S> + Send + 'static,
    ) -> Pipe<S> {
        self.turn.set((self.turn.get() + 1) % self.workers.len());
        let Worker { jobs, wakeups, .. } = &self.workers[self.turn.get()];
        let (pipe, worker_end) = Pipe::new(Rc::clone(wakeups));
        // If this fails, the worker's end is dropped, and the next read says so.
        _ = jobs.send(Box::new(move |kernel| Box::pin(worker::serve(open(), worker_end, kernel))));
        pipe
    }
}

/// Waits for what the workers have yet to write.
impl Drop for Pool {
    fn drop(&mut self) {
        self.workers.iter().for_each(|worker| worker.wakeups.send());
        let threads = Vec::from_iter(self.workers.drain(..).map(|worker| worker.thread));
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

impl Worker {
    fn start(number: usize, kernel: UnboundedSender<Vec<Waker>>) -> io::Result<Self> {
        let ((jobs, mut inbox), (wakers, to_wake)) =
            (unbounded_channel::<Job>(), unbounded_channel());
        let work = async move || {
            spawn_local(wakeups::receive(to_wake));
            let (kernel, mut tasks) = (Wakeups::to(kernel), JoinSet::new());
            while let Some(job) = inbox.recv().await {
                while tasks.try_join_next().is_some() {}
                tasks.spawn_local(job(Rc::clone(&kernel)));
            }
            _ = timeout(STOP_TIMEOUT, tasks.join_all()).await;
        };
        let (started, outcome) = std::sync::mpsc::channel();
        let run = move || match Builder::new_current_thread()
            .enable_all()
            .build_local(LocalOptions::default())
        {
            Ok(runtime) => {
                drop(started);
                runtime.block_on(work());
            }
            Err(error) => _ = started.send(error),
        };
        let thread = thread::Builder::new().name(format!("worker-{number}")).spawn(run)?;
        outcome.recv().map_or(Ok(()), Err)?;
        Ok(Self { jobs, wakeups: Wakeups::to(wakers), thread })
    }
}
