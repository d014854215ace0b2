//! Connections that the broker makes to other brokers.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{self, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub use crate::types::remote::Remote;

const MAX_SEND_BUFFER: u64 = 8 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A link that has been up for less has failed, and its pauses go on growing.
const STEADY: Duration = Duration::from_secs(10);

/// A connection to another broker.
pub trait Duplex: AsyncRead + AsyncWrite + Unpin {}

impl<S: AsyncRead + AsyncWrite + Unpin> Duplex for S {}

/// An attempt to connect.
pub type Dialling = Pin<Box<dyn Future<Output = io::Result<Box<dyn Duplex>>>>>;

/// Makes a socket into a connection.
pub type Secure = Rc<dyn Fn(TcpStream) -> Dialling>;

/// The settings of a TLS client. An empty text is one that is not set.
#[derive(Clone, Copy, PartialEq)]
pub struct Trust<'a> {
    /// The file or the folder of the authorities that may have signed the server's certificate.
    pub ca: &'a str,
    /// The file of the client's own certificate.
    pub cert: &'a str,
    /// That of its private key.
    pub key: &'a str,
    /// Whether the server's certificate must be for the host that is dialled.
    pub verifies_name: bool,
    /// The protocols to offer.
    pub alpn: &'a [String],
    /// Whether TLS 1.2 is refused.
    pub requires_tls13: bool,
    /// OpenSSL's cipher list for TLS 1.2.
    pub ciphers: &'a str,
    /// Its cipher suites for TLS 1.3.
    pub ciphersuites: &'a str,
    /// The identity of a pre-shared key.
    pub psk_identity: &'a str,
    /// The file of that key.
    pub psk_file: &'a str,
}

impl Default for Trust<'_> {
    fn default() -> Self {
        Self {
            ca: "",
            cert: "",
            key: "",
            verifies_name: true,
            alpn: &[],
            requires_tls13: false,
            ciphers: "",
            ciphersuites: "",
            psk_identity: "",
            psk_file: "",
        }
    }
}

/// The pauses between attempts.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    /// The pause after a failure, of a link that `was_up` for so long.
    pub fn next(&mut self, was_up: Duration, longest: Duration) -> Duration {
        let last = if was_up < STEADY { self.0 } else { Duration::ZERO };
        self.0 = (2 * last).max(FIRST_PAUSE).min(longest);
        // So that the links of many sites do not all come back at once.
        self.0 * (50 + (RandomState::new().hash_one(()) % 51) as u32) / 100
    }
}

impl Remote {
    /// Connects, through `tls` if that is given.
    pub fn dial(&self, tls: Option<Secure>) -> Dialling {
        let place = (self.host.clone(), self.port);
        Box::pin(async move {
            let socket = TcpStream::connect(place).await?;
            socket.set_nodelay(true)?;
            match tls {
                Some(secure) => secure(socket).await,
                None => Ok(Box::new(socket) as _),
            }
        })
    }
}

/// The bytes that may wait to be written to another broker.
pub fn send_buffer(memory_limit: u64) -> usize {
    MAX_SEND_BUFFER.min(memory_limit / 64) as usize
}

/// Writes until the stream is full. Gives how much it has taken, and the error if there was one.
pub fn write_some(
    stream: &mut (impl AsyncWrite + Unpin),
    task: &mut task::Context<'_>,
    bytes: &[u8],
) -> (usize, Option<io::Error>) {
    let mut written = 0;
    while written < bytes.len() {
        match Pin::new(&mut *stream).poll_write(task, &bytes[written..]) {
            Poll::Ready(Ok(0)) => return (written, Some(io::ErrorKind::WriteZero.into())),
            Poll::Ready(Ok(count)) => written += count,
            Poll::Ready(Err(error)) => return (written, Some(error)),
            Poll::Pending => break,
        }
    }
    (written, None)
}
