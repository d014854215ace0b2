//! One connection's way between the kernel's thread and its worker. The lock is taken for each read
//! and write, and not for each message.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::mem;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::wakeups::Wakeups;
use crate::types::sync::lock;

/// The bytes that may wait in each direction, as in a socket's own buffers.
const CAPACITY: usize = 128 << 10;
/// A buffer of up to this size is kept when it is empty, so that a device's packets allocate nothing.
pub(super) const KEPT: usize = 512;

/// What the two threads share. The kernel's thread reads and writes it as a stream.
pub(super) struct State<S> {
    pub input: VecDeque<u8>,
    /// How the input has ended.
    pub end: Option<io::Result<()>>,
    pub user: Option<Box<str>>,
    pub output: Vec<u8>,
    /// Whether no more output will come, and whether nobody reads any more either.
    pub is_shut: bool,
    pub is_abandoned: bool,
    /// Whether the socket takes no more.
    pub is_broken: bool,
    /// Whether the kernel's thread wants the stream back, and the stream once the worker has let go.
    pub is_recalled: bool,
    pub returned: Option<Box<S>>,
    pub reader: Option<Waker>,
    pub writer: Option<Waker>,
    pub worker: Option<Waker>,
    /// Whether the kernel's thread has just given the worker something to do.
    needs_worker: bool,
}

impl<S> State<S> {
    pub fn has_room_for_input(&self) -> bool {
        self.input.len() < CAPACITY && self.end.is_none()
    }

    pub fn recall(&mut self, is_wanted: bool) {
        self.needs_worker |= is_wanted && !self.is_recalled;
        self.is_recalled = is_wanted;
    }

    pub fn may_have_more(&mut self, task: &mut Context<'_>) -> bool {
        self.reader = Some(task.waker().clone());
        !self.input.is_empty() || self.end.is_some() || self.returned.is_some()
    }
}

impl<S> AsyncRead for State<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let state = self.get_mut();
        if state.input.is_empty() {
            state.reader = Some(task.waker().clone());
            return state
                .end
                .as_mut()
                .map_or(Poll::Pending, |end| Poll::Ready(mem::replace(end, Ok(()))));
        }
        state.needs_worker |= state.input.len() >= CAPACITY || state.is_recalled;
        let count = state.input.read(buf.initialize_unfilled())?;
        buf.advance(count);
        if state.input.is_empty() && state.input.capacity() > KEPT {
            state.input = VecDeque::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl<S> AsyncWrite for State<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let state = self.get_mut();
        match CAPACITY.saturating_sub(state.output.len()).min(bytes.len()) {
            _ if state.is_broken || state.is_shut => Poll::Ready(Err(ErrorKind::BrokenPipe.into())),
            0 if !bytes.is_empty() => {
                state.writer = Some(task.waker().clone());
                Poll::Pending
            }
            count => {
                state.output.extend_from_slice(&bytes[..count]);
                state.needs_worker = true;
                Poll::Ready(Ok(count))
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        let state = self.get_mut();
        (state.is_shut, state.needs_worker) = (true, true);
        Poll::Ready(Ok(()))
    }
}

/// The kernel's end.
pub(super) struct Pipe<S> {
    state: Arc<Mutex<State<S>>>,
    worker: Rc<Wakeups>,
}

impl<S> Pipe<S> {
    pub fn new(worker: Rc<Wakeups>) -> (Self, WorkerEnd<S>) {
        let state = Arc::new(Mutex::new(State {
            input: VecDeque::new(),
            end: None,
            user: None,
            output: Vec::new(),
            is_shut: false,
            is_abandoned: false,
            is_broken: false,
            is_recalled: false,
            returned: None,
            reader: None,
            writer: None,
            worker: None,
            needs_worker: false,
        }));
        (Self { state: Arc::clone(&state), worker }, WorkerEnd(state))
    }

    /// Lends the state, and has the worker woken at the end of the turn if that gives it work.
    #[inline]
    pub fn with<T>(&self, act: impl FnOnce(&mut State<S>) -> T) -> T {
        let mut state = lock(&self.state);
        let outcome = act(&mut state);
        if mem::take(&mut state.needs_worker) {
            self.worker.add(state.worker.take());
        }
        outcome
    }
}

impl<S> Drop for Pipe<S> {
    fn drop(&mut self) {
        self.with(|state| (state.is_abandoned, state.needs_worker) = (true, true));
    }
}

/// The worker's end.
pub(super) struct WorkerEnd<S>(Arc<Mutex<State<S>>>);

impl<S> WorkerEnd<S> {
    pub fn lock(&self) -> MutexGuard<'_, State<S>> {
        lock(&self.0)
    }
}

impl<S> Drop for WorkerEnd<S> {
    fn drop(&mut self) {
        let mut state = self.lock();
        state.is_broken = true;
        state.end.get_or_insert(Err(ErrorKind::ConnectionAborted.into()));
        [state.reader.take(), state.writer.take()].into_iter().flatten().for_each(Waker::wake);
    }
}
