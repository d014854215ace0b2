//! A connection that moves to a worker while the kernel's thread is busy, and back afterwards.

use std::io::{self, ErrorKind};
use std::mem;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::Portable;
use super::pipe::Pipe;
use super::pool::Pool;
use crate::host::net::{Arrival, Security, Stream};

/// A client's connection, as its transport has it.
pub struct Connection<S: Security> {
    place: Place<S>,
    /// What a worker has learnt from the client's certificate.
    user: Option<Box<str>>,
    /// It stands last, so that the workers outlive the pipe.
    pool: Rc<Pool>,
}

enum Place<S: Security> {
    /// Its first byte has not come. That begins a TLS handshake, which goes to a worker.
    Silent(Box<(S, TcpStream, Arrival)>),
    Here(S::Stream),
    OnWorker(Pipe<S::Stream>),
    /// Only during a move.
    Nowhere,
}

trait Duplex: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Duplex for T {}

impl<S: Security<Stream: Portable> + Send> Connection<S> {
    pub(super) fn new(security: &S, socket: TcpStream, arrival: Arrival, pool: Rc<Pool>) -> Self {
        let place = match arrival.is_tls && pool.has_workers() {
            true => Place::Silent(Box::new((security.clone(), socket, arrival))),
            false => Place::Here(security.wrap(socket, arrival)),
        };
        Self { place, user: None, pool }
    }

    /// Moves it if the load has changed, and then acts on the stream or on the pipe to it.
    #[inline]
    fn act<T>(
        &mut self,
        task: &mut Context<'_>,
        act: impl FnOnce(Pin<&mut dyn Duplex>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let is_busy = self.pool.has_workers() && self.pool.load.borrow_mut().is_high();
        if is_busy && matches!(self.place, Place::Here(_)) || matches!(self.place, Place::Silent(_))
        {
            self.hand_over(task);
        }
        let mut act = Some(act);
        let mut act = |on: &mut dyn Duplex, task: &mut Context<'_>| {
            act.take().map_or(Poll::Pending, |act| act(Pin::new(on), task))
        };
        if let Place::OnWorker(pipe) = &self.place {
            // The worker may let go at any moment, so one lock covers the look and the act.
            let outcome = pipe.with(|state| {
                state.recall(!is_busy);
                self.user = self.user.take().or(state.user.take());
                state.returned.take().map_or_else(|| Ok(act(state, task)), Err)
            });
            match outcome {
                Ok(outcome) => return outcome,
                Err(stream) => self.take_back(*stream, task),
            }
        }
        match &mut self.place {
            Place::Here(stream) => act(stream, task),
            _ => Poll::Ready(Err(ErrorKind::NotConnected.into())),
        }
    }

    #[cold]
    fn hand_over(&mut self, task: &mut Context<'_>) {
        self.place = match mem::replace(&mut self.place, Place::Nowhere) {
            Place::Silent(silent) => {
                let (security, socket, arrival) = *silent;
                let socket = socket.into_std();
                let open = move || Ok(security.wrap(TcpStream::from_std(socket?)?, arrival));
                Place::OnWorker(self.pool.hand_over(open))
            }
            Place::Here(mut stream) => Place::OnWorker(self.pool.hand_over(move || {
                stream.settle();
                Ok(stream)
            })),
            elsewhere => elsewhere,
        };
        // It may have been waiting for the socket in its other direction.
        task.waker().wake_by_ref();
    }

    #[cold]
    fn take_back(&mut self, mut stream: S::Stream, task: &mut Context<'_>) {
        stream.settle();
        self.place = Place::Here(stream);
        task.waker().wake_by_ref();
    }
}

impl<S: Security<Stream: Portable> + Send> AsyncRead for Connection<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Place::Silent(silent) = &self.place {
            ready!(silent.1.poll_read_ready(task))?;
        }
        self.act(task, |stream, task| stream.poll_read(task, buf))
    }
}

impl<S: Security<Stream: Portable> + Send> AsyncWrite for Connection<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.act(task, |stream, task| stream.poll_write(task, bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &mut self.place {
            Place::Here(stream) => Pin::new(stream).poll_flush(task),
            _ => Poll::Ready(Ok(())),
        }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &mut self.place {
            Place::Silent(silent) => Pin::new(&mut silent.1).poll_shutdown(task),
            Place::Here(stream) => Pin::new(stream).poll_shutdown(task),
            _ => self.act(task, |stream, task| stream.poll_shutdown(task)),
        }
    }
}

impl<S: Security<Stream: Portable> + Send> Stream for Connection<S> {
    const IS_LAYERED: bool = S::Stream::IS_LAYERED;

    fn certified_user(&self) -> Option<&str> {
        match &self.place {
            Place::Here(stream) => stream.certified_user(),
            _ => self.user.as_deref(),
        }
    }

    fn may_have_more(&self, task: &mut Context<'_>) -> bool {
        match &self.place {
            Place::Here(stream) => stream.may_have_more(task),
            Place::OnWorker(pipe) => pipe.with(|state| state.may_have_more(task)),
            Place::Silent(_) | Place::Nowhere => true,
        }
    }

    fn holds_output(&self) -> bool {
        matches!(&self.place, Place::Here(stream) if stream.holds_output())
    }
}
