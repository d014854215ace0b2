//! Wakes another thread's tasks, all of a turn at once.
//!
//! To wake a task of another thread takes a system call, which costs several times what routing an
//! event does. To send that thread a list of wakers takes one for all.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::spawn_local;

/// The wakers that are due to one other thread.
pub(super) struct Wakeups {
    due: RefCell<Vec<Waker>>,
    thread: UnboundedSender<Vec<Waker>>,
    /// The task that sends them. It runs after those of this thread that are ready already.
    sender: Cell<Option<Waker>>,
}

impl Wakeups {
    /// The other thread must [`receive`] from the far end of `thread`.
    pub fn to(thread: UnboundedSender<Vec<Waker>>) -> Rc<Self> {
        let wakeups = Rc::new(Self { due: RefCell::default(), thread, sender: Cell::new(None) });
        let weak = Rc::downgrade(&wakeups);
        spawn_local(poll_fn(move |task| {
            let Some(wakeups) = weak.upgrade() else { return Poll::Ready(()) };
            wakeups.send();
            wakeups.sender.set(Some(task.waker().clone()));
            Poll::Pending
        }));
        wakeups
    }

    #[inline]
    pub fn add(&self, waker: Option<Waker>) {
        if let Some(waker) = waker {
            self.due.borrow_mut().push(waker);
            self.sender.take().into_iter().for_each(Waker::wake);
        }
    }

    /// Sends what is due now.
    pub fn send(&self) {
        let length = self.due.borrow().len();
        if length > 0 {
            _ = self.thread.send(self.due.replace(Vec::with_capacity(length)));
        }
    }
}

/// Wakes what other threads send.
pub(super) async fn receive(mut inbox: UnboundedReceiver<Vec<Waker>>) {
    while let Some(wakers) = inbox.recv().await {
        wakers.into_iter().for_each(Waker::wake);
    }
}
