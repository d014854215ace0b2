//! A connection of a product that has `tls`, from a listener of either kind.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::session::Session;
use crate::host::net::Stream;

/// A client's connection, with TLS or without. Reading or writing it drives the handshake.
pub struct Connection(Stage);

enum Stage {
    Plain(TcpStream),
    Handshake(Pin<Box<dyn Future<Output = io::Result<Secured>> + Send>>),
    Secure(Box<Secured>),
    /// The handshake failed or was given up, and the socket is closed.
    Closed,
}

/// What a handshake ends in.
pub(super) struct Secured {
    pub session: Session,
    pub user: Option<Box<str>>,
}

impl Connection {
    pub(super) fn plain(socket: TcpStream) -> Self {
        Self(Stage::Plain(socket))
    }

    pub(super) fn after(
        handshake: impl Future<Output = io::Result<Secured>> + Send + 'static,
    ) -> Self {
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
            Stage::Secure(secured) => Some(Pin::new(&mut secured.session)),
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
            Stage::Secure(secured) => Pin::new(&mut secured.session).poll_read(task, buf),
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
            Stage::Secure(secured) => secured.user.as_deref(),
            _ => None,
        }
    }

    fn may_have_more(&self, task: &mut Context<'_>) -> bool {
        match &self.0 {
            Stage::Plain(socket) => socket.may_have_more(task),
            Stage::Secure(secured) => secured.session.may_have_more(),
            Stage::Handshake(_) | Stage::Closed => true,
        }
    }

    fn holds_output(&self) -> bool {
        matches!(&self.0, Stage::Secure(secured) if secured.session.holds_output())
    }
}

#[cfg(feature = "threads")]
impl crate::features::threads::Portable for Connection {
    fn socket(&mut self) -> Option<&mut TcpStream> {
        match &mut self.0 {
            Stage::Plain(socket) => Some(socket),
            Stage::Secure(secured) => Some(secured.session.stream.socket()),
            Stage::Handshake(_) | Stage::Closed => None,
        }
    }
}
