//! One connection's way between the kernel's thread and its worker. The lock is taken for each read
//! and write, and not for each message.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::host::decoded::Predecoded;
use crate::host::net::Stream;

/// The bytes that may wait in each direction, as in a socket's own buffers.
const CAPACITY: usize = 256 << 10;

#[derive(Default)]
pub(super) struct State {
    input: VecDeque<Predecoded>,
    input_size: usize,
    /// How the input has ended.
    pub end: Option<io::Result<()>>,
    pub user: Option<Box<str>>,
    pub output: Vec<u8>,
    /// Whether no more output will come, and whether nobody reads any more either.
    pub is_shut: bool,
    pub is_abandoned: bool,
    /// Whether the socket takes no more.
    pub is_broken: bool,
    pub reader: Option<Waker>,
    pub writer: Option<Waker>,
    pub worker: Option<Waker>,
}

impl State {
    pub fn has_room_for_input(&self) -> bool {
        self.input_size < CAPACITY && self.end.is_none() && !self.is_abandoned
    }

    pub fn push(&mut self, input: Predecoded) {
        self.input_size += input.bytes.len();
        self.input.push_back(input);
    }

    /// Notes that so many bytes are taken, and gives the worker's waker if it has waited for that.
    fn free(&mut self, count: usize) -> Option<Waker> {
        let was_full = self.input_size >= CAPACITY;
        self.input_size -= count;
        self.worker.take_if(|_| was_full)
    }
}

pub(super) fn wake(waker: Option<Waker>) {
    waker.into_iter().for_each(Waker::wake);
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The kernel's end.
pub struct Pipe {
    state: Arc<Mutex<State>>,
    user: Option<Box<str>>,
}

/// The worker's end.
pub(super) struct Far(Arc<Mutex<State>>);

pub(super) fn pair() -> (Pipe, Far) {
    let state = Arc::default();
    (Pipe { state: Arc::clone(&state), user: None }, Far(state))
}

impl Far {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

impl Drop for Far {
    fn drop(&mut self) {
        let mut state = self.lock();
        state.is_broken = true;
        state.end.get_or_insert(Err(ErrorKind::ConnectionAborted.into()));
        [state.reader.take(), state.writer.take()].into_iter().for_each(wake);
    }
}

impl Pipe {
    /// Changes the state, and wakes the worker once the lock is free.
    fn tell(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        let worker = state.worker.take();
        drop(state);
        wake(worker);
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.tell(|state| state.is_abandoned = true);
    }
}

impl AsyncRead for Pipe {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { state, user } = self.get_mut();
        let mut state = lock(state);
        *user = user.take().or(state.user.take());
        let Some(first) = state.input.front_mut() else {
            state.reader = Some(task.waker().clone());
            return state
                .end
                .as_mut()
                .map_or(Poll::Pending, |end| Poll::Ready(mem::replace(end, Ok(()))));
        };
        let count = first.bytes.len().min(buf.remaining());
        buf.put_slice(first.bytes.drain(..count).as_slice());
        first.publishes.clear();
        if first.bytes.is_empty() {
            state.input.pop_front();
        }
        wake(state.free(count));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut written = Poll::Pending;
        self.tell(|state| match CAPACITY.saturating_sub(state.output.len()).min(bytes.len()) {
            _ if state.is_broken || state.is_shut => {
                written = Poll::Ready(Err(ErrorKind::BrokenPipe.into()))
            }
            0 if !bytes.is_empty() => state.writer = Some(task.waker().clone()),
            count => {
                state.output.extend_from_slice(&bytes[..count]);
                written = Poll::Ready(Ok(count));
            }
        });
        written
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.tell(|state| state.is_shut = true);
        Poll::Ready(Ok(()))
    }
}

impl Stream for Pipe {
    fn certified_user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    fn may_have_more(&self, task: &mut Context<'_>) -> bool {
        let mut state = lock(&self.state);
        state.reader = Some(task.waker().clone());
        !state.input.is_empty() || state.end.is_some()
    }

    fn take_decoded(&mut self) -> Option<Predecoded> {
        let mut state = lock(&self.state);
        self.user = self.user.take().or(state.user.take());
        state.input.pop_front().inspect(|input| wake(state.free(input.bytes.len())))
    }
}
