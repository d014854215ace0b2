//! A thread for slow work, so that traffic never waits for it.

use std::collections::VecDeque;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread;

use crate::types::refusal::Refusal;
use crate::types::sync::lock;
use crate::types::time::Time;

type Job = Box<dyn FnOnce() + Send>;

/// Runs jobs in order, and hands back each one's result `R` with the note `N` that was kept for it.
pub(super) struct Worker<N, R> {
    /// The thread starts with the first job, and ends when this is dropped.
    jobs: Option<Sender<Job>>,
    notes: VecDeque<N>,
    results: Arc<Mutex<VecDeque<R>>>,
}

impl<N, R> Default for Worker<N, R> {
    fn default() -> Self {
        Self { jobs: None, notes: VecDeque::new(), results: Arc::default() }
    }
}

impl<N, R: Send + 'static> Worker<N, R> {
    /// The jobs whose results have not been taken.
    pub fn len(&self) -> usize {
        self.notes.len()
    }

    /// Has `waker` woken when the job is done. If it cannot begin, the note comes back.
    pub fn run(
        &mut self,
        note: N,
        waker: &Waker,
        job: impl FnOnce() -> R + Send + 'static,
    ) -> Result<(), (N, Refusal)> {
        let (results, waker) = (Arc::clone(&self.results), waker.clone());
        let job = Box::new(move || {
            let result = job();
            lock(&results).push_back(result);
            waker.wake();
        });
        if self.jobs.is_none() {
            let (jobs, queue) = channel::<Job>();
            let work = move || queue.into_iter().for_each(|job| job());
            self.jobs =
                thread::Builder::new().name("passwords".into()).spawn(work).ok().map(|_| jobs);
        }
        match self.jobs.as_ref().map(|jobs| jobs.send(job)) {
            Some(Ok(())) => {
                self.notes.push_back(note);
                Ok(())
            }
            _ => Err((note, Refusal::failed("the thread that hashes passwords does not run"))),
        }
    }

    pub fn take_result(&mut self) -> Option<(N, R)> {
        let result = lock(&self.results).pop_front()?;
        self.notes.pop_front().map(|note| (note, result))
    }

    /// At once, if there is a result to take.
    pub fn deadline(&self) -> Option<Time> {
        (!self.notes.is_empty() && !lock(&self.results).is_empty()).then(Time::default)
    }
}
