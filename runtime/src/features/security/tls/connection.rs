//! A connection of a product that has `tls`, from a listener of either kind.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use crate::host::net::Stream;

/// A client's connection, with TLS or without. Reading or writing it drives the handshake.
pub struct Connection(Stage);

enum Stage {
    Plain(TcpStream),
    Handshake(Pin<Box<dyn Future<Output = io::Result<Session>>>>),
    Secure(Box<Session>),
    /// The handshake failed or was given up, and the socket is closed.
    Closed,
}

/// What a handshake ends in.
pub(super) struct Session {
    stream: TlsStream<TcpStream>,
    user: Option<Box<str>>,
    /// What ended the last read, which had bytes to give first.
    failure: Option<io::Error>,
}

impl Session {
    pub fn new(stream: TlsStream<TcpStream>, user: Option<Box<str>>) -> Self {
        Self { stream, user, failure: None }
    }

    /// Reads as many records as there are and as fit, since each may hold just one small packet.
    fn poll_read(&mut self, task: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let room_at_first = buf.remaining();
        while self.failure.is_none() && buf.remaining() > 0 {
            let room = buf.remaining();
            match Pin::new(&mut self.stream).poll_read(task, buf) {
                Poll::Pending if room == room_at_first => return Poll::Pending,
                Poll::Ready(Ok(())) if buf.remaining() < room => {}
                // Many clients leave without `close_notify`. What is carried here has lengths of
                // its own, so a message that was cut short does not pass for a whole one.
                Poll::Ready(Err(error)) if error.kind() != ErrorKind::UnexpectedEof => {
                    self.failure = Some(error);
                }
                _ => break,
            }
        }
        Poll::Ready(self.failure.take_if(|_| buf.remaining() == room_at_first).map_or(Ok(()), Err))
    }
}

impl Connection {
    pub(super) fn plain(socket: TcpStream) -> Self {
        Self(Stage::Plain(socket))
    }

    pub(super) fn after(handshake: impl Future<Output = io::Result<Session>> + 'static) -> Self {
        Self(Stage::Handshake(Box::pin(handshake)))
    }

    fn poll_handshake(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Stage::Handshake(handshake) = &mut self.0 {
            let outcome = ready!(handshake.as_mut().poll(task));
            self.0 = Stage::Closed;
            self.0 = Stage::Secure(Box::new(outcome?));
        }
        Poll::Ready(Ok(()))
    }

    /// Where output goes, once it can.
    fn writer(&mut self) -> Option<Pin<&mut (dyn AsyncWrite + Unpin)>> {
        match &mut self.0 {
            Stage::Plain(socket) => Some(Pin::new(socket)),
            Stage::Secure(session) => Some(Pin::new(&mut session.stream)),
            Stage::Handshake(_) | Stage::Closed => None,
        }
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_handshake(task))?;
        match &mut self.0 {
            Stage::Plain(socket) => Pin::new(socket).poll_read(task, buf),
            Stage::Secure(session) => session.poll_read(task, buf),
            Stage::Handshake(_) | Stage::Closed => Poll::Ready(Err(ErrorKind::NotConnected.into())),
        }
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_handshake(task))?;
        let writer = self.writer().ok_or_else(|| io::Error::from(ErrorKind::NotConnected))?;
        writer.poll_write(task, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_handshake(task))?;
        let writer = self.writer().ok_or_else(|| io::Error::from(ErrorKind::NotConnected))?;
        writer.poll_write_vectored(task, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().map_or(Poll::Ready(Ok(())), |writer| writer.poll_flush(task))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Some(writer) = self.writer() {
            return writer.poll_shutdown(task);
        }
        // The socket goes with the handshake, and can no longer wake a reader.
        self.0 = Stage::Closed;
        task.waker().wake_by_ref();
        Poll::Ready(Ok(()))
    }
}

impl Stream for Connection {
    const IS_LAYERED: bool = true;

    fn certified_user(&self) -> Option<&str> {
        match &self.0 {
            Stage::Secure(session) => session.user.as_deref(),
            _ => None,
        }
    }

    fn may_have_more(&self, task: &mut Context<'_>) -> bool {
        match &self.0 {
            Stage::Plain(socket) => socket.may_have_more(task),
            Stage::Secure(session) => {
                // It wants no read while it has plain text to give, or has seen the end.
                let (socket, tls) = session.stream.get_ref();
                session.failure.is_some() || !tls.wants_read() || socket.may_have_more(task)
            }
            Stage::Handshake(_) | Stage::Closed => true,
        }
    }

    fn holds_output(&self) -> bool {
        matches!(&self.0, Stage::Secure(session) if session.stream.get_ref().1.wants_write())
    }
}
