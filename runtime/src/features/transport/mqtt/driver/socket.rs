//! One connection's stream, and the writing of it.

use std::pin::Pin;
use std::task::{self, Poll, Waker};

use crate::features::mqtt::{Mqtt, written};
use crate::host::stream::Stream;
use crate::kernel::{Has, Kernel};
use crate::types::ids::ConnectionId;

pub(super) struct Socket<S> {
    pub stream: S,
    pub waker: Waker,
    pub last_read_in: u32,
    /// Whether reading has stopped until the connection asks for it again.
    pub is_waiting: bool,
    /// Whether nothing more can be written. There may still be input.
    is_shut: bool,
}

impl<S: Stream> Socket<S> {
    pub fn new(stream: S, waker: Waker, last_read_in: u32) -> Self {
        Self { stream, waker, last_read_in, is_waiting: false, is_shut: false }
    }

    /// Whether output that counts as written has yet to leave the process.
    pub fn holds_output(&self) -> bool {
        self.stream.holds_output() && !self.is_shut
    }

    /// Writes what there is now, until the socket is full.
    pub fn write<P: Has<Mqtt>>(&mut self, kernel: &mut Kernel<P>, on: ConnectionId) {
        let task = &mut task::Context::from_waker(&self.waker);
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
        if rest.is_empty() && self.holds_output() {
            let flushed = Pin::new(&mut self.stream).poll_flush(task);
            self.is_shut = matches!(flushed, Poll::Ready(Err(_)));
        }
        let count = if self.is_shut { output.len() } else { output.len() - rest.len() };
        if count > 0 {
            written(kernel, on, count);
        }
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
