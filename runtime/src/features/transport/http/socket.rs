//! What a connection needs of its socket, and hyper does not do.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use super::client::Client;
use super::first_line::FirstLine;
use super::memory::{Reservation, STALLED_STREAM};
use crate::host::net::Stream;

/// How long the rest of a refused request is read before its connection is closed.
const LINGER: Duration = Duration::from_secs(2);
/// Hyper's read buffer begins at this size, and grows only when a read fills it.
const FIRST_BUFFER: usize = 8 << 10;
/// Without memory for more, reads are no larger than this, and a head no longer than that.
const SHORT_READ: usize = 4 << 10;
const SHORT_HEAD: usize = 16 << 10;

/// A stream that notes its client's certificate, gives up on a client that does not read, and
/// closes without losing its last response.
pub(super) struct Socket<S> {
    stream: S,
    client: Rc<Client>,
    first_line: FirstLine,
    read_buffer: Reservation,
    /// For a large response, from when a write of it cannot go on.
    unsent: Option<Reservation>,
    /// Runs while a write cannot go on.
    stall: Option<Pin<Box<Sleep>>>,
    /// Runs once all is written.
    linger: Option<Pin<Box<Sleep>>>,
}

impl<S: Stream> Socket<S> {
    pub fn new(stream: S, client: Rc<Client>) -> Self {
        let (read_buffer, first_line) =
            (Reservation::new(&client.site.memory.read_buffers), FirstLine::default());
        Self { stream, client, first_line, read_buffer, unsent: None, stall: None, linger: None }
    }

    /// Reads, but so that hyper's buffer grows no further than there is memory for.
    fn read(&mut self, task: &mut Context<'_>, input: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let head_size = self.client.head_size.get().unwrap_or(0);
        let growth = (head_size + input.remaining()).saturating_sub(2 * FIRST_BUFFER);
        if self.read_buffer.grow_to(growth as u64) {
            return Pin::new(&mut self.stream).poll_read(task, input);
        }
        if head_size > SHORT_HEAD {
            return Poll::Ready(Err(short_of_memory("so long a head")));
        }
        let mut space = [0; SHORT_READ];
        let mut short = ReadBuf::new(&mut space[..input.remaining().min(SHORT_READ)]);
        ready!(Pin::new(&mut self.stream).poll_read(task, &mut short))?;
        input.put_slice(short.filled());
        Poll::Ready(Ok(()))
    }

    /// Accounts for what hyper holds after a write of `size` bytes.
    fn note_unsent(
        &mut self,
        size: usize,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if matches!(written, Poll::Ready(Ok(count)) if count == size) {
            self.unsent = None;
        } else if written.is_pending() && size as u64 > 2 * STALLED_STREAM {
            let unsent = self
                .unsent
                .get_or_insert_with(|| Reservation::new(&self.client.site.memory.bodies));
            if !unsent.grow_to(size as u64) {
                return Poll::Ready(Err(short_of_memory("the response that it has not read")));
            }
        }
        written
    }

    fn write_with<T>(
        &mut self,
        task: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut S>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let written = write(Pin::new(&mut self.stream), task);
        if written.is_ready() {
            self.stall = None;
            return written;
        }
        let timeout = self.client.site.settings.timeout;
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(timeout))).as_mut().poll(task));
        let why = "it has read nothing for `http.timeout`";
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, why)))
    }

    /// Closing a socket with unread input resets it, and the client may never see its refusal.
    fn discard_input(&mut self, task: &mut Context<'_>) -> Poll<()> {
        let linger = self.linger.get_or_insert_with(|| Box::pin(sleep(LINGER)));
        let mut space = [0; 8 << 10];
        while linger.as_mut().poll(task).is_pending() {
            let mut input = ReadBuf::new(&mut space);
            let read = ready!(Pin::new(&mut self.stream).poll_read(task, &mut input));
            if read.is_err() || input.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(())
    }
}

fn short_of_memory(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::OutOfMemory, format!("`limits.memory` has no room for {what}"))
}

impl<S: Stream> AsyncRead for Socket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        input: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.first_line.give(input) {
            return Poll::Ready(Ok(()));
        }
        let start = input.filled().len();
        ready!(self.read(task, input))?;
        self.client.head_size.update(|size| size.map(|size| size + input.filled().len() - start));
        // At the end of its input hyper cancels the request, as a stream or a poll needs. A
        // publisher may close its half and wait, so it is served first.
        if input.filled().len() == start && self.client.is_publishing.get() {
            self.client.has_sent_all.set(true);
            return Poll::Pending;
        }
        self.first_line.mend(input, start);
        self.client.certified_user.get_or_init(|| self.stream.certified_user().map(Box::from));
        Poll::Ready(Ok(()))
    }
}

impl<S: Stream> AsyncWrite for Socket<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = self.write_with(task, |stream, task| stream.poll_write(task, bytes));
        self.note_unsent(bytes.len(), written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written =
            self.write_with(task, |stream, task| stream.poll_write_vectored(task, slices));
        self.note_unsent(slices.iter().map(|slice| slice.len()).sum(), written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.write_with(task, AsyncWrite::poll_flush)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.linger.is_none() {
            ready!(self.write_with(task, AsyncWrite::poll_shutdown))?;
        }
        if self.client.may_be_sending.get() && self.client.site.check_serving().is_ok() {
            ready!(self.discard_input(task));
        }
        Poll::Ready(Ok(()))
    }
}
