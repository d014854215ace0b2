//! Reaching a broker over TCP, which the clients of an embedded one do without.

use tokio::net::TcpStream;

use super::dial::{Dial, Dialing, Duplex};
use super::{Client, Error, Options};
use crate::types::remote::Remote;

impl Client {
    /// Connects to `HOST:PORT`, or with the Cargo feature `client-tls` to `tls://HOST:PORT`. The
    /// schemes `mqtt` and `mqtts` mean the same, and the port is 1883 or 8883 if it is left out.
    ///
    /// # Errors
    ///
    /// If this first attempt fails. The client reconnects only after it has once connected.
    pub fn connect(
        address: impl ToString,
        options: Options,
    ) -> impl Future<Output = Result<Self, Error>> + Send {
        Self::connect_to(address.to_string(), options)
    }
}

impl<P> Client<P> {
    /// As [`Client::connect`], for the marker of a generated crate.
    #[doc(hidden)]
    pub async fn connect_to(address: String, options: Options<P>) -> Result<Self, Error> {
        let remote = Remote::parse(&address).map_err(Error::Invalid)?;
        #[cfg(feature = "client-tls")]
        if let Some(tls) = super::tls::Tls::of(&remote, &options.settings.tls)? {
            return Self::connect_over(tls, options).await;
        }
        if remote.is_tls {
            return Err(Error::invalid("a `tls://` address needs the Cargo feature `client-tls`"));
        }
        Self::connect_over(Tcp(remote), options).await
    }
}

/// Dials without TLS.
struct Tcp(Remote);

impl Dial for Tcp {
    fn dial(&mut self) -> Dialing<'_> {
        Box::pin(async { Ok(Some(Box::new(open(&self.0).await?) as Box<dyn Duplex>)) })
    }
}

/// Looks the host up anew, and connects to it.
pub(super) async fn open(remote: &Remote) -> std::io::Result<TcpStream> {
    let socket = TcpStream::connect((remote.host.as_str(), remote.port)).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}
