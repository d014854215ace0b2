//! Where a driver's connections come from.

use std::net::SocketAddr;
use std::task;

use crate::host::stream::Stream;
#[cfg(feature = "listeners")]
use crate::plugin::NamedListener;
use crate::types::time::Time;

/// Where connections come from.
pub trait Listen {
    /// The feature that its clients come through, if that is not `mqtt` itself.
    const FEATURE: Option<&str> = None;

    /// One connection.
    type Stream: Stream;

    /// The next connection and its peer, if there is one. If not, the task is woken when there is.
    fn accept(
        &mut self,
        task: &mut task::Context<'_>,
        now: Time,
    ) -> Option<(Self::Stream, Option<SocketAddr>)>;

    /// The named listener of the connection that was accepted last, if it has one.
    #[cfg(feature = "listeners")]
    fn last_listener(&self) -> Option<&NamedListener> {
        None
    }

    /// Whether the process has run out of file descriptors since this was last asked.
    fn lacks_descriptors(&mut self) -> bool {
        false
    }

    /// Takes no more connections.
    fn close(&mut self);

    /// When it needs to be asked again even if nothing wakes the task.
    fn deadline(&self) -> Option<Time> {
        None
    }

    /// Where the network reaches it.
    fn addresses(&self) -> Vec<SocketAddr> {
        Vec::new()
    }
}
