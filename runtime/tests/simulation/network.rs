//! Connections in memory, which delay bytes, cut them anywhere, and fill up.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use brokersmith_runtime::wiring::Time;
use brokersmith_runtime::wiring::mqtt::Listen;
use brokersmith_runtime::wiring::stream::Stream;
use bytes::{Buf, BytesMut};
use fastrand::Rng;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::memory::{counted, uncounted};

/// In milliseconds. It is well below the silence after which a takeover goes ahead.
pub const LONGEST_DELAY: u64 = 20;

/// All connections. Clones are one network.
#[derive(Clone, Default)]
pub struct Network(Rc<RefCell<Connections>>);

#[derive(Default)]
struct Connections {
    all: Vec<Pipe>,
    unaccepted: VecDeque<(Pipe, SocketAddr)>,
}

/// The client's end of a connection.
#[derive(Clone)]
pub struct Pipe(Rc<RefCell<State>>);

/// The broker's end.
pub struct Socket(Pipe);

struct State {
    rng: Rng,
    to_broker: BytesMut,
    /// For how many more milliseconds that is on its way.
    delay: u64,
    to_client: BytesMut,
    capacity: usize,
    is_closed_by_client: bool,
    is_closed_by_broker: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl State {
    fn is_readable(&self) -> bool {
        self.delay == 0 && (!self.to_broker.is_empty() || self.is_closed_by_client)
    }

    fn is_writable(&self) -> bool {
        self.to_client.len() < self.capacity || self.is_closed_by_client
    }

    /// How many of `most` bytes one system call moves.
    fn piece(&mut self, most: usize) -> usize {
        match self.rng.u8(..4) {
            0 => self.rng.usize(1..16).min(most),
            1 => self.rng.usize(..=most).max(1).min(most),
            _ => most,
        }
    }
}

impl Network {
    /// A connection that takes `capacity` bytes which its client has not read.
    pub fn dial(&self, from: SocketAddr, capacity: usize, rng: Rng) -> Pipe {
        let pipe = Pipe(Rc::new(RefCell::new(State {
            rng,
            to_broker: BytesMut::new(),
            delay: 0,
            to_client: BytesMut::new(),
            capacity,
            is_closed_by_client: false,
            is_closed_by_broker: false,
            reader: None,
            writer: None,
        })));
        let mut connections = self.0.borrow_mut();
        connections.all.push(pipe.clone());
        connections.unaccepted.push_back((pipe.clone(), from));
        pipe
    }

    /// Lets `millis` pass, and wakes the sockets that are ready.
    pub fn pass(&self, millis: u64) {
        self.0.borrow_mut().all.retain(|Pipe(shared)| {
            let mut state = shared.borrow_mut();
            state.delay = state.delay.saturating_sub(millis);
            let (is_readable, is_writable) = (state.is_readable(), state.is_writable());
            let ready =
                [state.reader.take_if(|_| is_readable), state.writer.take_if(|_| is_writable)];
            for waker in ready.into_iter().flatten() {
                counted(|| waker.wake());
            }
            Rc::strong_count(shared) > 1
        });
    }

    /// In how many milliseconds the next delayed bytes arrive.
    pub fn next_arrival(&self) -> Option<u64> {
        self.0.borrow().all.iter().map(|it| it.0.borrow().delay).filter(|delay| *delay > 0).min()
    }

    pub fn has_callers(&self) -> bool {
        !self.0.borrow().unaccepted.is_empty()
    }

    pub fn refuse_callers(&self) {
        self.0.borrow_mut().unaccepted.clear();
    }
}

impl Listen for Network {
    type Stream = Socket;

    fn accept(&mut self, _: &mut Context<'_>, _: Time) -> Option<(Socket, Option<SocketAddr>)> {
        let (pipe, peer) = self.0.borrow_mut().unaccepted.pop_front()?;
        Some((Socket(pipe), Some(peer)))
    }

    fn close(&mut self) {}
}

impl Pipe {
    pub fn send(&self, bytes: &[u8]) {
        let state = &mut *self.0.borrow_mut();
        if state.to_broker.is_empty() && state.rng.u8(..4) == 0 {
            state.delay = state.rng.u64(..=LONGEST_DELAY);
        }
        state.to_broker.extend_from_slice(bytes);
    }

    /// Takes what has come, or only some of it. It is `None` at the end of the stream.
    pub fn receive(&self, takes_all: bool) -> Option<BytesMut> {
        let state = &mut *self.0.borrow_mut();
        let all = state.to_client.len();
        let count = if takes_all { all } else { state.piece(all) };
        (all > 0 || !state.is_closed_by_broker).then(|| state.to_client.split_to(count))
    }

    /// Whether the broker has read all that was sent.
    pub fn is_drained(&self) -> bool {
        self.0.borrow().to_broker.is_empty()
    }

    pub fn widen(&self) {
        self.0.borrow_mut().capacity = 1 << 20;
    }

    /// The broker still gets what was sent.
    pub fn close(&self) {
        self.0.borrow_mut().is_closed_by_client = true;
    }

    /// Loses the last of what was sent, from anywhere in a packet on.
    pub fn lose_some(&self) {
        let state = &mut *self.0.borrow_mut();
        state.to_broker.truncate(state.rng.usize(..=state.to_broker.len()));
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let state = &mut *self.0.0.borrow_mut();
        if !state.is_readable() {
            state.reader = Some(task.waker().clone());
            return Poll::Pending;
        }
        let count = state.piece(state.to_broker.len().min(buffer.remaining()));
        buffer.put_slice(&state.to_broker[..count]);
        uncounted(|| state.to_broker.advance(count));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let state = &mut *self.0.0.borrow_mut();
        if state.is_closed_by_client {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        if !state.is_writable() {
            state.writer = Some(task.waker().clone());
            return Poll::Pending;
        }
        let count = state.piece(bytes.len().min(state.capacity - state.to_client.len()));
        uncounted(|| state.to_client.extend_from_slice(&bytes[..count]));
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.0.borrow_mut().is_closed_by_broker = true;
        Poll::Ready(Ok(()))
    }
}

impl Stream for Socket {
    fn may_have_more(&self, task: &mut Context<'_>) -> bool {
        let state = &mut *self.0.0.borrow_mut();
        if !state.is_readable() {
            state.reader = Some(task.waker().clone());
        }
        state.is_readable()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let state = &mut *self.0.0.borrow_mut();
        (state.is_closed_by_broker, state.reader, state.writer) = (true, None, None);
    }
}
