//! Frames on their way out. They are written from the caller's buffer, and only what the stream
//! leaves of one is copied, so a connection that keeps up holds nothing.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use crate::host::net::Stream;

/// The most payload in a frame, which bounds what is copied.
const MAX_PAYLOAD: usize = 64 << 10;
/// That of a frame without a mask.
const MAX_HEADER: usize = 10;

#[derive(Default)]
pub(super) struct Sender {
    /// It ends where a frame does.
    unsent: Vec<u8>,
    /// The payload of a pong that waits for `unsent`. Pings that outrun it replace it.
    pong: Option<Vec<u8>>,
    /// Whether the last that may be sent has been queued.
    is_closed: bool,
}

impl Sender {
    pub fn is_empty(&self) -> bool {
        self.unsent.is_empty() && self.pong.is_none()
    }

    /// Queues the answer to the handshake.
    pub fn respond(&mut self, response: Vec<u8>) {
        self.unsent = response;
    }

    pub fn pong(&mut self, payload: Vec<u8>) {
        self.pong = Some(payload).filter(|_| !self.is_closed);
    }

    /// Queues the close frame, unless there has been one.
    pub fn close(&mut self, code: CloseCode, why: &str) -> io::Result<()> {
        if !self.is_closed {
            self.is_closed = true;
            self.queue_pong()?;
            self.queue(Control::Close, &[&u16::from(code).to_be_bytes(), why.as_bytes()].concat())?;
        }
        Ok(())
    }

    /// Takes the start of `bytes` as one binary message, once all before it has been written.
    pub fn poll_send(
        &mut self,
        stream: &mut impl Stream,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.is_closed {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        ready!(self.poll_drain(stream, task))?;
        let payload = &bytes[..bytes.len().min(MAX_PAYLOAD)];
        let mut space = [0; MAX_HEADER];
        let header = header(OpCode::Data(Data::Binary), payload, &mut space)?;
        let frame = [header, payload].map(IoSlice::new);
        let written = ready!(Pin::new(stream).poll_write_vectored(task, &frame))?;
        let of_header = written.min(header.len());
        self.unsent = [&header[of_header..], &payload[written - of_header..]].concat();
        Poll::Ready(Ok(payload.len()))
    }

    /// Writes all that is queued, and flushes the stream.
    pub fn poll_flush(
        &mut self,
        stream: &mut impl Stream,
        task: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(stream, task))?;
        Pin::new(stream).poll_flush(task)
    }

    fn poll_drain(
        &mut self,
        stream: &mut impl Stream,
        task: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        while !self.is_empty() {
            if self.unsent.is_empty() {
                self.queue_pong()?;
            }
            match ready!(Pin::new(&mut *stream).poll_write(task, &self.unsent))? {
                0 => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                written => self.unsent = self.unsent.split_off(written),
            }
        }
        Poll::Ready(Ok(()))
    }

    fn queue_pong(&mut self) -> io::Result<()> {
        self.pong.take().map_or(Ok(()), |payload| self.queue(Control::Pong, &payload))
    }

    fn queue(&mut self, kind: Control, payload: &[u8]) -> io::Result<()> {
        self.unsent.extend(header(OpCode::Control(kind), payload, &mut [0; MAX_HEADER])?);
        self.unsent.extend(payload);
        Ok(())
    }
}

fn header<'a>(
    opcode: OpCode,
    payload: &[u8],
    space: &'a mut [u8; MAX_HEADER],
) -> io::Result<&'a [u8]> {
    let (header, length) = (FrameHeader { opcode, ..FrameHeader::default() }, payload.len() as u64);
    header.format(length, &mut &mut space[..]).map_err(io::Error::other)?;
    Ok(&space[..header.len(length)])
}
