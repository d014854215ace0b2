//! Where a client's byte streams come from.

use std::io;
use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite};

/// A stream of bytes to a broker and back.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Duplex for S {}

/// An attempt to reach a broker. An error is worth another, and `None` says that none ever will be.
pub type Dialing<'a> =
    Pin<Box<dyn Future<Output = io::Result<Option<Box<dyn Duplex>>>> + Send + 'a>>;

/// Makes a new stream for each connection.
pub trait Dial: Send + 'static {
    /// Makes one attempt.
    fn dial(&mut self) -> Dialing<'_>;
}
