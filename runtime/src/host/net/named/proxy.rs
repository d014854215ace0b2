//! The PROXY protocol, by which a load balancer says whose connection it passes on.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use proxy_header::{Error, ParseConfig, ProxyHeader};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::host::net::Arrival;
use crate::plugin::NamedListener;

/// A proxy sends its header at once. The protocol advises time for one retransmission.
const PATIENCE: Duration = Duration::from_secs(5);
/// The protocol allows 64 KiB, and real headers have a few hundred bytes.
const MAX_SIZE: usize = 4096;
const CONFIG: ParseConfig = ParseConfig { include_tlvs: false, allow_v1: true, allow_v2: true };

/// Gives the connection with its client's address, or logs why it is refused.
pub(super) async fn take_header(
    mut stream: TcpStream,
    arrival: Arrival,
    listener: Rc<NamedListener>,
) -> Option<(TcpStream, Arrival)> {
    let read = timeout(PATIENCE, read_source(&mut stream)).await;
    match read.unwrap_or_else(|_| Err(io::Error::other("it sent no PROXY header within 5 s"))) {
        // A header without an address is that of the proxy's own connection.
        Ok(source) => Some((stream, Arrival { peer: source.unwrap_or(arrival.peer), ..arrival })),
        Err(error) => {
            // Health checks connect and leave.
            let has_left =
                matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset);
            let level = if has_left { log::Level::Debug } else { log::Level::Warn };
            let (Arrival { transport, peer, .. }, name) = (arrival, &listener.name);
            log::log!(level, "{transport}: refused {peer} on the listener {name:?}: {error}");
            None
        }
    }
}

/// Reads the header and not a byte more, since TLS or the transport takes the bare socket.
async fn read_source(stream: &mut TcpStream) -> io::Result<Option<SocketAddr>> {
    let (mut header, mut taken) = (vec![0; MAX_SIZE], 0);
    while taken < MAX_SIZE {
        let seen = match stream.peek(&mut header[taken..]).await? {
            0 => return Err(io::Error::new(ErrorKind::UnexpectedEof, "it left before its header")),
            count => taken + count,
        };
        let (source, end) = match ProxyHeader::parse(&header[..seen], CONFIG) {
            Ok((whole, size)) => (Some(whole.proxied_address().map(|it| it.source)), size),
            Err(Error::BufferTooShort) => (None, seen),
            Err(_) => return Err(io::Error::other("it did not begin with a valid PROXY header")),
        };
        stream.read_exact(&mut header[taken.min(end)..end]).await?;
        if let Some(source) = source {
            return Ok(source);
        }
        taken = end;
    }
    Err(io::Error::other("its PROXY header has more than 4 KiB"))
}
