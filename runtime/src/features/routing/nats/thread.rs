//! A thread that takes orders from the kernel's, and reports back.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};

use crate::types::refusal::StartError;

/// How a thread hands things to the kernel's.
pub(crate) struct Reporter<T> {
    reports: Sender<T>,
    waker: Arc<OnceLock<Waker>>,
}

impl<T> Clone for Reporter<T> {
    fn clone(&self) -> Self {
        Self { reports: self.reports.clone(), waker: Arc::clone(&self.waker) }
    }
}

impl<T> Reporter<T> {
    pub fn report(&self, report: T) {
        // Only a broker that is stopping has no more use for it.
        _ = self.reports.send(report);
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }
}

/// A thread with a Tokio runtime of its own, which takes orders `O` and gives reports `R`.
pub(crate) struct Worker<O, R> {
    orders: Option<tokio::sync::mpsc::UnboundedSender<O>>,
    pub reports: Receiver<R>,
    pub waker: Arc<OnceLock<Waker>>,
    /// It is closed when the thread ends.
    ended: Receiver<()>,
}

/// The thread's side of a [`Worker`].
pub(crate) struct Duties<O, R, T> {
    pub orders: tokio::sync::mpsc::UnboundedReceiver<O>,
    pub reporter: Reporter<R>,
    /// For what the start has given.
    pub ready: SyncSender<Result<T, StartError>>,
}

impl<O: Send + 'static, R: Send + 'static> Worker<O, R> {
    /// Runs `work` until it returns, as it should once there are no more orders. It blocks until
    /// that is ready, or has failed.
    pub fn start<T: Send + 'static>(
        name: &str,
        work: impl AsyncFnOnce(Duties<O, R, T>) -> Result<(), StartError> + Send + 'static,
    ) -> Result<(Self, T), StartError> {
        let (orders, inbox) = tokio::sync::mpsc::unbounded_channel();
        let ((outbox, reports), (ready, started)) = (mpsc::channel(), mpsc::sync_channel(1));
        let (waker, (alive, ended)) = (Arc::default(), mpsc::channel());
        let reporter = Reporter { reports: outbox, waker: Arc::clone(&waker) };
        let duties = Duties { orders: inbox, reporter, ready: ready.clone() };
        let cannot = |error| StartError(format!("cannot start a thread: {error}"));
        let run = move || {
            let runtime =
                Builder::new_current_thread().enable_all().build_local(LocalOptions::default());
            let outcome = runtime.map_err(cannot).and_then(|it| it.block_on(work(duties)));
            _ = outcome.map_err(|error| ready.try_send(Err(error)));
            drop(alive);
        };
        thread::Builder::new().name(name.to_owned()).spawn(run).map_err(cannot)?;
        let started =
            started.recv().map_err(|_| StartError(format!("the thread `{name}` has failed")))??;
        Ok((Self { orders: Some(orders), reports, waker, ended }, started))
    }

    pub fn order(&self, order: O) {
        _ = self.orders.as_ref().map(|orders| orders.send(order));
    }
}

/// Gives it a little time to finish what it has been ordered.
impl<O, R> Drop for Worker<O, R> {
    fn drop(&mut self) {
        self.orders = None;
        _ = self.ended.recv_timeout(Duration::from_secs(2));
    }
}
