//! A WebSocket connection, as the stream of bytes that MQTT expects.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use log::Level;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tungstenite::protocol::frame::coding::CloseCode;

use super::decoder::{Decoded, Decoder, End};
use super::handshake::{Handshake, Upgrade};
use super::sender::Sender;
use crate::host::net::Stream;
use crate::host::origins::Origins;

/// A client's connection. Reading it drives the handshake, so `mqtt.connect-timeout` bounds that.
pub struct Connection<S> {
    stream: S,
    peer: SocketAddr,
    stage: Stage,
    sender: Sender,
}

enum Stage {
    Handshake(Handshake),
    /// The handshake is refused. Input is read and dropped until the client closes, since closing
    /// a socket that has unread input would throw the answer away.
    Rejected,
    Open(Decoder),
    /// The next read tells of the end.
    Ended(End),
}

impl<S: Stream> Connection<S> {
    pub(super) fn new(stream: S, peer: SocketAddr, origins: Rc<Origins>) -> Self {
        let stage = Stage::Handshake(Handshake::new(origins));
        Self { stream, peer, stage, sender: Sender::default() }
    }

    /// Takes what was read, and returns how many bytes for MQTT it has left at its start.
    fn digest(&mut self, input: &mut [u8]) -> usize {
        let frames_at = self.take_request(input);
        let Stage::Open(decoder) = &mut self.stage else { return 0 };
        let Decoded { size, ping, end } = decoder.decode(input, frames_at);
        if let Some(payload) = ping {
            self.sender.pong(payload);
        }
        if let Some(end) = end {
            self.stage = Stage::Ended(end);
        }
        size
    }

    /// Takes what belongs to the handshake, and returns where frames begin.
    fn take_request(&mut self, input: &[u8]) -> usize {
        let Stage::Handshake(handshake) = &mut self.stage else { return 0 };
        match handshake.take(input, self.stream.certified_user().is_some()) {
            Ok(None) => {}
            Ok(Some(Upgrade { response, taken })) => {
                self.sender.respond(response);
                self.stage = Stage::Open(Decoder::default());
                return taken;
            }
            Err(rejection) => {
                let level = if rejection.is_routine() { Level::Debug } else { Level::Warn };
                self.log_refusal(level, &rejection.why);
                self.sender.respond(rejection.response());
                self.stage = Stage::Rejected;
            }
        }
        input.len()
    }

    /// What a read gives once the frames have ended.
    fn finish(&mut self, end: End) -> io::Result<()> {
        let End::Refused(code, why) = end else { return Ok(()) };
        self.log_refusal(Level::Warn, why);
        self.sender.close(code, why)?;
        Err(io::Error::new(ErrorKind::InvalidData, why))
    }

    fn log_refusal(&self, level: Level, why: &str) {
        log::log!(level, "websocket: refused the client at {}: {why}", self.peer);
    }
}

impl<S: Stream> AsyncRead for Connection<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Stage::Ended(end) = self.stage {
            return Poll::Ready(self.finish(end));
        }
        let start = buf.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(task, buf))?;
        if buf.filled().len() == start {
            return Poll::Ready(Ok(()));
        }
        let size = self.digest(&mut buf.filled_mut()[start..]);
        buf.set_filled(start + size);
        if !self.sender.is_empty() {
            // What is left is held output. If the stream has failed, the next read says so.
            _ = self.as_mut().poll_flush(task);
        }
        if size > 0 {
            return Poll::Ready(Ok(()));
        }
        // To read on here would let one client's pings keep all others waiting.
        if Stream::may_have_more(&*self, task) {
            task.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

impl<S: Stream> AsyncWrite for Connection<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, stage, sender, .. } = self.get_mut();
        match stage {
            Stage::Open(_) | Stage::Ended(_) => sender.poll_send(stream, task, bytes),
            Stage::Handshake(_) | Stage::Rejected => {
                Poll::Ready(Err(ErrorKind::NotConnected.into()))
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { stream, stage, sender, .. } = self.get_mut();
        ready!(sender.poll_flush(stream, task))?;
        match stage {
            // Nothing follows a rejection, and the client may be waiting to see so.
            Stage::Rejected => Pin::new(stream).poll_shutdown(task),
            _ => Poll::Ready(Ok(())),
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { stream, stage, sender, .. } = self.get_mut();
        if let Stage::Open(_) | Stage::Ended(_) = stage {
            sender.close(CloseCode::Normal, "")?;
        }
        ready!(sender.poll_flush(stream, task))?;
        Pin::new(stream).poll_shutdown(task)
    }
}

impl<S: Stream> Stream for Connection<S> {
    const IS_LAYERED: bool = true;

    fn certified_user(&self) -> Option<&str> {
        self.stream.certified_user()
    }

    fn may_have_more(&self, task: &mut Context<'_>) -> bool {
        matches!(self.stage, Stage::Ended(_)) || self.stream.may_have_more(task)
    }

    fn holds_output(&self) -> bool {
        !self.sender.is_empty() || self.stream.holds_output()
    }
}
