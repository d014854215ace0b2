//! One connection's stream, and the writing of it.

use std::pin::Pin;
use std::task::{self, Poll, Waker};

use crate::features::mqtt::{Mqtt, written};
use crate::host::stream::Stream;
use crate::kernel::{Has, Kernel};
use crate::types::ids::ConnectionId;
use crate::types::time::Time;

pub(super) struct Socket<S> {
    pub stream: S,
    pub waker: Waker,
    pub last_read_in: u32,
    pub accepted: Time,
    /// Whether reading has stopped until the connection asks for it again.
    pub is_waiting: bool,
    /// Whether the system has ever reported it ready, as it does for the first byte.
    pub was_woken: bool,
    /// Whether its output waits for a later turn.
    pub is_postponed: bool,
    /// Until then, it is not read while output is late, since it causes much.
    pub held_back_until: Time,
    /// Whether nothing more can be written. There may still be input.
    is_shut: bool,
}

impl<S: Stream> Socket<S> {
    pub fn new(stream: S, waker: Waker, last_read_in: u32, accepted: Time) -> Self {
        Self {
            stream,
            waker,
            last_read_in,
            accepted,
            is_waiting: false,
            was_woken: false,
            is_postponed: false,
            held_back_until: accepted,
            is_shut: false,
        }
    }

    #[inline]
    pub fn is_held_back<P: Has<Mqtt>>(&self, kernel: &Kernel<P>) -> bool {
        kernel.now() < self.held_back_until && kernel.has_late_output()
    }

    /// Whether output that counts as written has yet to leave the process.
    pub fn holds_output(&self) -> bool {
        self.stream.holds_output() && !self.is_shut
    }

    /// Writes what there is now, until the socket is full, and says how much that was.
    pub fn write<P: Has<Mqtt>>(&mut self, kernel: &mut Kernel<P>, on: ConnectionId) -> usize {
        let task = &mut task::Context::from_waker(&self.waker);
        let link = &kernel.feature::<Mqtt>().links[on];
        // Writing makes room for more, which waits for the next turn.
        let (waiting, mut total) = (link.outbox.len(), 0);
        if waiting == 0 && link.awaits_room {
            written(kernel, on, 0);
        }
        while total < waiting {
            let output = kernel.feature::<Mqtt>().output(on);
            let mut rest = output;
            while !rest.is_empty() && !self.is_shut {
                match Pin::new(&mut self.stream).poll_write(task, rest) {
                    Poll::Ready(Ok(count @ 1..)) => rest = &rest[count..],
                    // Reading goes on to the end of what the client sent, and then finds the error.
                    Poll::Ready(_) => self.is_shut = true,
                    Poll::Pending => break,
                }
            }
            let count = if self.is_shut { output.len() } else { output.len() - rest.len() };
            let is_full = count < output.len();
            if count > 0 {
                written(kernel, on, count);
            }
            total += count;
            if is_full || count == 0 {
                return total;
            }
        }
        if self.holds_output() {
            let flushed = Pin::new(&mut self.stream).poll_flush(task);
            self.is_shut = matches!(flushed, Poll::Ready(Err(_)));
        }
        total
    }

    /// Ends its output. A stream that must wait for room [holds output](Self::holds_output), and
    /// so comes here again.
    pub fn shut(&mut self) {
        if !self.is_shut {
            let task = &mut task::Context::from_waker(&self.waker);
            self.is_shut = Pin::new(&mut self.stream).poll_shutdown(task).is_ready();
        }
    }
}
