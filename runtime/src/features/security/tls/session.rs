//! A connection after its handshake, served or dialled.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::backend::Encrypted;
use super::fault::{Fault, Side};

/// It words the library's errors, for in TLS 1.3 a client learns only at its first read that its
/// certificate was refused.
pub(super) struct Session {
    pub stream: Box<dyn Encrypted>,
    side: Side,
    /// What ended the last read, which had bytes to give first.
    failure: Option<io::Error>,
    /// Whether the last read took all that there was, so that the task is woken for more.
    is_drained: bool,
}

impl Session {
    pub fn new(stream: Box<dyn Encrypted>, side: Side) -> Self {
        Self { stream, side, failure: None, is_drained: false }
    }

    pub fn may_have_more(&self) -> bool {
        !self.is_drained
    }

    pub fn holds_output(&self) -> bool {
        self.stream.holds_output()
    }

    fn in_words(&self, error: io::Error) -> io::Error {
        match self.stream.fault(error) {
            Fault::Io(error) => error,
            fault => io::Error::new(ErrorKind::InvalidData, fault.explain(&self.side)),
        }
    }
}

impl AsyncRead for Session {
    /// Reads as many records as there are and as fit, since each may hold just one small packet.
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room_at_first = buf.remaining();
        self.is_drained = false;
        while self.failure.is_none() && buf.remaining() > 0 {
            let room = buf.remaining();
            match Pin::new(&mut self.stream).poll_read(task, buf) {
                Poll::Pending => {
                    self.is_drained = true;
                    return if room == room_at_first { Poll::Pending } else { Poll::Ready(Ok(())) };
                }
                Poll::Ready(Ok(())) if buf.remaining() < room => {}
                // Many clients leave without `close_notify`. What is carried here has lengths of
                // its own, so a message that was cut short does not pass for a whole one.
                Poll::Ready(Err(error)) if error.kind() != ErrorKind::UnexpectedEof => {
                    self.failure = Some(self.in_words(error));
                }
                Poll::Ready(_) => break,
            }
        }
        Poll::Ready(self.failure.take_if(|_| buf.remaining() == room_at_first).map_or(Ok(()), Err))
    }
}

impl AsyncWrite for Session {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(task, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(task, slices).map_err(|it| self.in_words(it))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
