//! The choice between TCP alone and TLS, which a product makes at compile time.

use std::net::SocketAddr;
use std::task;

use tokio::net::TcpStream;

use super::Stream;
use crate::host::Plain;

/// What a product makes of its TCP connections: nothing, or TLS where a listener asks for it.
pub trait Security: Clone + 'static {
    /// One connection.
    type Stream: Stream;

    /// The layers of it that apply to links between brokers too: TLS, and no others.
    type ForLinks: Security;

    /// Leaves out the layers that are for clients alone.
    fn for_links(&self) -> Self::ForLinks;

    /// Takes on a connection. A handshake is left to the first reads, so that the time-out of the
    /// transport bounds it.
    fn wrap(&self, socket: TcpStream, arrival: Arrival) -> Self::Stream;
}

/// How a connection came.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// The feature that listens, as the log names it.
    pub transport: &'static str,
    /// Where it came from.
    pub peer: SocketAddr,
    /// Whether the listener's address begins with `tls://`.
    pub is_tls: bool,
    /// The listener's position among the named ones, if it is one of them.
    #[cfg(feature = "listeners")]
    pub listener: Option<usize>,
}

impl Security for Plain {
    type Stream = TcpStream;
    type ForLinks = Self;

    fn for_links(&self) -> Self {
        Self
    }

    fn wrap(&self, socket: TcpStream, _: Arrival) -> TcpStream {
        socket
    }
}

impl Stream for TcpStream {
    fn may_have_more(&self, task: &mut task::Context<'_>) -> bool {
        // Tokio takes a short read to mean that there is no more, so this is no system call.
        self.poll_read_ready(task).is_ready()
    }
}
