//! What `tls` asks of a TLS library. Files are read, and failures worded, on this side of it.

use std::io;
use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::fault::Fault;
#[cfg(not(feature = "openssl"))]
use super::rustls::Rustls as Library;
use super::server::Server;
#[cfg(feature = "openssl")]
use crate::features::openssl::Openssl as Library;
use crate::types::refusal::StartError;
use crate::types::registry::Registry;

/// A TLS library.
pub(crate) trait Backend: Sync {
    /// Whether it is OpenSSL, which has cipher lists and pre-shared keys.
    fn is_openssl(&self) -> bool;

    fn acceptor(&self, server: &Server<'_>) -> Result<Box<dyn Acceptor>, StartError>;

    #[cfg(feature = "_dial")]
    fn connector(
        &self,
        client: &super::client::Client<'_>,
    ) -> Result<Box<dyn super::client::Connector>, StartError>;
}

/// The serving end of handshakes. Workers share it.
pub(crate) trait Acceptor: Send + Sync {
    fn accept(&self, socket: TcpStream) -> Handshake;
}

pub(crate) type Handshake = Pin<Box<dyn Future<Output = Result<Box<dyn Encrypted>, Fault>> + Send>>;

/// A connection whose handshake is over.
pub(crate) trait Encrypted: AsyncRead + AsyncWrite + Unpin + Send {
    /// What it runs on.
    #[cfg(feature = "threads")]
    fn socket(&mut self) -> &mut TcpStream;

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
    &Library
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use brokersmith_tests::certificates::Authority;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;
    use crate::features::openssl::Openssl;
    use crate::features::tls::rustls::Rustls;
    use crate::features::tls::server::Endpoint;
    use crate::features::tls::{Settings, client};
    use crate::host::net::dial::Trust;

    #[tokio::test]
    async fn each_library_dials_each() {
        let (authority, libraries) = (Authority::new(), [&Rustls as &dyn Backend, &Openssl]);
        let (server, alice) = (authority.server.clone(), authority.client("alice"));
        let (cert, key, client_ca) = (server.cert, server.key, authority.ca.clone());
        let settings = Settings { cert, key, client_ca, ..Settings::default() };
        let trust =
            Trust { ca: &authority.ca, cert: &alice.cert, key: &alice.key, ..Trust::default() };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let sent = Vec::from_iter((0..=250).cycle().take(1 << 20));
        for (serving, dialling) in libraries.into_iter().flat_map(|a| libraries.map(|b| (a, b))) {
            let endpoint = Endpoint::read(&settings, "tls.", true, serving).unwrap().unwrap();
            let serve = async {
                let socket = listener.accept().await.unwrap().0;
                let (mut stream, mut heard) =
                    (endpoint.acceptor.accept(socket).await.unwrap(), Vec::new());
                stream.read_to_end(&mut heard).await.unwrap();
                (endpoint.naming.user(stream.proof().unwrap()), heard)
            };
            let dial = async {
                let secure = client::prepare(trust, "localhost", dialling).unwrap();
                let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
                let mut stream = secure(socket).await.unwrap();
                stream.write_all(&sent).await.unwrap();
                stream.shutdown().await.unwrap();
                stream
            };
            let ((user, heard), _open) = tokio::join!(serve, dial);
            assert_eq!(user, Ok(Some("alice".into())));
            assert!(heard == sent);
        }
    }
}
