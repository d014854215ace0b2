//! What a driver needs to know of a connection, beyond how to read and write it.

use std::task;

use tokio::io::{AsyncRead, AsyncWrite};

/// A client's connection: a socket, or a pipe in memory. The defaults are those of a bare socket.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + 'static {
    /// Whether it may run a protocol of its own, which has its own way to say goodbye.
    const IS_LAYERED: bool = false;

    /// The user that the client's verified certificate names. It is known once a read has given
    /// bytes.
    fn certified_user(&self) -> Option<&str> {
        None
    }

    /// Whether it may have more, having just been read. If not, the task is woken when it has.
    fn may_have_more(&self, task: &mut task::Context<'_>) -> bool;

    /// Whether it has taken output that only a flush will send.
    fn holds_output(&self) -> bool {
        false
    }
}
