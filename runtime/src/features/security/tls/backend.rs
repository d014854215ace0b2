//! What `tls` asks of a TLS library. Files are read, and failures worded, on this side of it.

use std::io;
use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

#[cfg(feature = "_dial")]
use super::client::Client;
use super::fault::Fault;
use super::server::Server;
use crate::types::refusal::StartError;
use crate::types::registry::Registry;

/// A TLS library.
pub(crate) trait Backend: Sync {
    /// Whether it is OpenSSL, which has cipher lists and pre-shared keys.
    fn is_openssl(&self) -> bool;

    fn acceptor(&self, server: &Server<'_>) -> Result<Box<dyn Acceptor>, StartError>;

    #[cfg(feature = "_dial")]
    fn connector(&self, client: &Client<'_>) -> Result<Box<dyn Connector>, StartError>;
}

/// The serving end of handshakes. Workers share it.
pub(crate) trait Acceptor: Send + Sync {
    fn accept(&self, socket: TcpStream) -> Handshake;
}

/// The dialling end of handshakes with one host.
#[cfg(feature = "_dial")]
pub(crate) trait Connector {
    fn connect(&self, socket: TcpStream) -> Handshake;
}

pub(crate) type Handshake = Pin<Box<dyn Future<Output = Result<Box<dyn Encrypted>, Fault>>>>;

/// A connection whose handshake is over.
pub(crate) trait Encrypted: AsyncRead + AsyncWrite + Unpin {
    /// What the peer has proved that it holds.
    fn proof(&self) -> Option<Proof>;

    /// Whether it has taken output that only a flush will send.
    fn holds_output(&self) -> bool;

    /// What an error of a read or a write comes to.
    fn fault(&self, error: io::Error) -> Fault;
}

pub(crate) enum Proof {
    /// A verified certificate, in DER.
    Certificate(Vec<u8>),
    /// The pre-shared key of this identity.
    #[cfg(feature = "openssl")]
    Key(Vec<u8>),
}

/// The library of the product that `registry` describes. Only the runtime's own tests have both,
/// so that a product with `openssl` does not link `rustls`.
#[cfg_attr(not(feature = "_all"), allow(unused_variables, reason = "there is one library"))]
pub(crate) fn of(registry: &Registry) -> &'static dyn Backend {
    #[cfg(feature = "_all")]
    if !registry.features.contains(&"openssl") {
        return &super::rustls::Rustls;
    }
    #[cfg(feature = "openssl")]
    let only = &crate::features::openssl::Openssl;
    #[cfg(not(feature = "openssl"))]
    let only = &super::rustls::Rustls;
    only
}
