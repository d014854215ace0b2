//! Which listeners clients come through. The kernel never learns that.

use tokio::net::TcpStream;

use super::{Record, Use};
use crate::host::net::{Arrival, Security};
use crate::plugin::derive::Services;

/// The security `S`, with each arrival recorded.
pub struct Watched<S> {
    inner: S,
    record: Record,
}

impl<S: Security> Security for Watched<S> {
    type Stream = S::Stream;

    fn find(services: &Services) -> Self {
        Self { inner: S::find(services), record: Record::of(services) }
    }

    fn wrap(&self, socket: TcpStream, arrival: Arrival) -> Self::Stream {
        self.record.note(Use::Transport, arrival.transport);
        self.inner.wrap(socket, arrival)
    }
}
