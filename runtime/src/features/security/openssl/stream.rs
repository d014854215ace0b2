//! A connection through OpenSSL.
//!
//! A write that OpenSSL could not finish must be repeated with the same bytes, which no transport
//! promises. So OpenSSL writes into a buffer that never refuses, and is given nothing while that
//! is full. The buffer also sends many short records with one system call.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use openssl::error::ErrorStack;
use openssl::ssl::Ssl;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use super::faults;
use crate::features::tls::backend::{Encrypted, Proof};
use crate::features::tls::fault::Fault;

/// The output at which no more is taken.
const LIMIT: usize = 64 << 10;

pub(super) struct Stream(SslStream<Buffered>);

impl Stream {
    /// `ssl` knows which end it is.
    pub async fn after_handshake(
        ssl: Result<Ssl, ErrorStack>,
        socket: TcpStream,
    ) -> Result<Box<dyn Encrypted>, Fault> {
        let socket = Buffered { socket, output: Vec::new(), is_closing: false };
        let stream = ssl.and_then(|ssl| SslStream::new(ssl, socket));
        let mut stream = stream.map_err(|error| Fault::Other(faults::reason(&error)))?;
        match Pin::new(&mut stream).do_handshake().await {
            Ok(()) => Ok(Box::new(Self(stream))),
            Err(error) => Err(faults::of(error, stream.ssl())),
        }
    }
}

impl Encrypted for Stream {
    #[cfg(feature = "threads")]
    fn socket(&mut self) -> &mut TcpStream {
        &mut self.0.get_mut().socket
    }

    fn proof(&self) -> Option<Proof> {
        let ssl = self.0.ssl();
        match ssl.psk_identity() {
            Some(identity) => Some(Proof::Key(identity.to_vec())),
            // One that cannot be written has no name.
            None => Some(Proof::Certificate(ssl.peer_certificate()?.to_der().unwrap_or_default())),
        }
    }

    fn holds_output(&self) -> bool {
        !self.0.get_ref().output.is_empty()
    }

    fn fault(&self, error: io::Error) -> Fault {
        error.downcast().map_or_else(Fault::Io, |error| faults::of(error, self.0.ssl()))
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(task, buf)
    }
}

impl AsyncWrite for Stream {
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
        if self.0.get_ref().output.len() >= LIMIT {
            ready!(self.0.get_mut().poll_send(task))?;
        }
        // Joined, so that small slices share a record.
        let (mut plain, room) = (Vec::new(), LIMIT - self.0.get_ref().output.len());
        for slice in slices {
            plain.extend_from_slice(&slice[..slice.len().min(room - plain.len())]);
        }
        let mut taken = 0;
        while taken < plain.len() {
            match Pin::new(&mut self.0).poll_write(task, &plain[taken..])? {
                Poll::Pending if taken == 0 => return Poll::Pending,
                Poll::Pending | Poll::Ready(0) => break,
                Poll::Ready(count) => taken += count,
            }
        }
        _ = self.0.get_mut().poll_send(task)?;
        Poll::Ready(Ok(taken))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.get_mut().poll_send(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        // Asked a second time, OpenSSL would wait for the peer's `close_notify`.
        if self.0.get_ref().is_closing {
            return Pin::new(self.0.get_mut()).poll_shutdown(task);
        }
        Pin::new(&mut self.0).poll_shutdown(task)
    }
}

/// The socket as OpenSSL sees it.
struct Buffered {
    socket: TcpStream,
    output: Vec<u8>,
    is_closing: bool,
}

impl Buffered {
    fn poll_send(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(task, &self.output))? {
                0 => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                count => drop(self.output.drain(..count)),
            }
        }
        // An idle connection has no buffer.
        self.output = Vec::new();
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Buffered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // The peer may be waiting for the rest of a handshake. If this fails, the next write says so.
        _ = self.poll_send(task);
        Pin::new(&mut self.socket).poll_read(task, buf)
    }
}

impl AsyncWrite for Buffered {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        // Only OpenSSL's own answers get this far, to a peer that provokes them and never reads.
        if self.output.len() > 4 * LIMIT {
            return Poll::Ready(Err(io::Error::other("it does not read what TLS answers")));
        }
        self.output.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    /// Sends what it can, and never has OpenSSL wait.
    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        _ = self.poll_send(task);
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_closing = true;
        ready!(self.poll_send(task))?;
        Pin::new(&mut self.socket).poll_shutdown(task)
    }
}
