//! Large output that waits for a later turn.
//!
//! Writing megabytes to each of hundreds of subscribers takes the system most of a second. So a turn
//! writes only part of that, and the next ones also serve the clients that have little to say or to
//! hear. Publishers are hardly read until the rest is out, or they would outrun healthy subscribers.

use std::collections::VecDeque;

use crate::types::ids::ConnectionId;

/// A turn writes this much new output, and as much again of what has been postponed.
pub(super) const WRITE_PER_TURN: usize = 16 << 20;
/// Less output than this is never postponed.
pub(super) const SMALL_WRITE: usize = 4 << 10;
/// The most that is read from a socket while [input is limited](Postponed::limits_input).
pub(super) const SMALL_READ: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Postponed {
    sockets: VecDeque<ConnectionId>,
    /// How many of them must be written before input is read in full again.
    due: usize,
    /// Whether none was due when this turn began. Only such a turn adds to them, so output that
    /// never ends cannot limit input for ever.
    pub is_full_turn: bool,
    /// The bytes that have been written towards [`WRITE_PER_TURN`].
    pub written: usize,
}

impl Postponed {
    pub fn begin_turn(&mut self) {
        (self.is_full_turn, self.written) = (self.due == 0, 0);
    }

    pub fn limits_input(&self) -> bool {
        self.due > 0
    }

    pub fn is_empty(&self) -> bool {
        self.sockets.is_empty()
    }

    pub fn has_budget(&self) -> bool {
        self.written < WRITE_PER_TURN
    }

    pub fn push(&mut self, on: ConnectionId) {
        self.sockets.push_back(on);
        if self.is_full_turn {
            self.due = self.sockets.len();
        }
    }

    /// The socket that has waited longest, if there is budget for it.
    pub fn pop(&mut self) -> Option<ConnectionId> {
        if !self.has_budget() {
            return None;
        }
        self.due = self.due.saturating_sub(1);
        self.sockets.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::io;
    use std::net::SocketAddr;
    use std::pin::Pin;
    use std::rc::Rc;
    use std::task::{self, Poll, Waker};

    use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

    use super::*;
    use crate::features::mqtt::{Listen, Sockets, testing};
    use crate::host::Driver;
    use crate::host::stream::Stream;
    use crate::types::time::Time;

    /// What a client has sent, and how much it has received. It takes all that is written.
    #[derive(Clone, Default)]
    struct Client(Rc<RefCell<(VecDeque<u8>, usize)>>);

    impl Client {
        fn send(&self, bytes: &[u8]) {
            self.0.borrow_mut().0.extend(bytes);
        }

        fn take_received(&self) -> usize {
            std::mem::take(&mut self.0.borrow_mut().1)
        }
    }

    type Polled<T> = Poll<io::Result<T>>;

    impl AsyncRead for Client {
        fn poll_read(
            self: Pin<&mut Self>,
            task: &mut task::Context<'_>,
            space: &mut ReadBuf<'_>,
        ) -> Polled<()> {
            let count = io::Read::read(&mut self.0.borrow_mut().0, space.initialize_unfilled())?;
            space.advance(count);
            task.waker().wake_by_ref();
            if count == 0 { Poll::Pending } else { Poll::Ready(Ok(())) }
        }
    }

    impl AsyncWrite for Client {
        fn poll_write(self: Pin<&mut Self>, _: &mut task::Context<'_>, it: &[u8]) -> Polled<usize> {
            self.0.borrow_mut().1 += it.len();
            Poll::Ready(Ok(it.len()))
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Polled<()> {
            Poll::Ready(Ok(()))
        }

        fn poll_shutdown(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Polled<()> {
            Poll::Ready(Ok(()))
        }
    }

    impl Stream for Client {
        fn may_have_more(&self, _: &mut task::Context<'_>) -> bool {
            false
        }
    }

    impl Listen for Vec<Client> {
        type Stream = Client;

        fn accept(
            &mut self,
            _: &mut task::Context<'_>,
            _: Time,
        ) -> Option<(Client, Option<SocketAddr>)> {
            self.pop().map(|client| (client, None))
        }

        fn close(&mut self) {}
    }

    #[test]
    fn a_large_fan_out_takes_many_turns_answers_each_ping_and_drops_nothing() {
        const MEGABYTE: usize = 1 << 20;
        let clients: Vec<_> = (0..102).map(|_| Client::default()).collect();
        let [publisher, bystander, subscribers @ ..] = &clients[..] else { unreachable!() };
        let mut driver = Sockets::new(clients.clone());
        let mut kernel = testing::start_with(
            |it| (it.max_connections, it.max_packet_size, it.send_buffer) = (102, 2 << 20, 2 << 20),
            |_| Vec::new(),
        );
        let mut turn = || {
            kernel.advance(kernel.now());
            driver.take_input(&mut kernel, &mut task::Context::from_waker(Waker::noop()));
            driver.give_output(&mut kernel);
            kernel.end_turn();
            subscribers.iter().map(Client::take_received).sum::<usize>()
        };
        clients.iter().for_each(|it| it.send(b"\x10\x0C\0\x04MQTT\x04\x02\0\0\0\0"));
        subscribers.iter().for_each(|it| it.send(b"\x82\x06\0\x01\0\x01t\0"));
        while turn() > 0 || bystander.take_received() > 0 {}

        let mut packet = b"\x30\x80\x80\x40\0\x01t".to_vec();
        packet.resize(4 + MEGABYTE, b'x');
        publisher.send(&packet.repeat(8));
        let mut delivered = 0;
        for _ in 0..100 {
            bystander.send(b"\xC0\0");
            let written = turn();
            assert!(written <= 2 * (WRITE_PER_TURN + 2 * MEGABYTE), "{written}");
            assert_eq!(bystander.take_received(), 2);
            delivered += written;
        }
        assert_eq!(delivered, 8 * subscribers.len() * packet.len());
    }
}
