//! A listener's handshake, and what the log says of one that fails.

use std::io::{self, ErrorKind};

use tokio::net::TcpStream;

use super::Tls;
use super::connection::Secured;
use super::fault::Fault;
use super::server::Endpoint;
use super::session::Session;
use crate::host::net::Arrival;

/// The first byte of a record that belongs to a handshake.
const HANDSHAKE: u8 = 22;

pub(super) async fn perform(tls: Tls, socket: TcpStream, arrival: Arrival) -> io::Result<Secured> {
    // A health check connects and leaves without a word. It costs no TLS state, and no warning.
    let mut first = [0];
    if socket.peek(&mut first).await? == 0 {
        return Err(io::Error::new(ErrorKind::UnexpectedEof, "it began no TLS handshake"));
    }
    let endpoints = tls.endpoints();
    let outcome = match endpoints.of(&arrival) {
        Some(endpoint) if first == [HANDSHAKE] => negotiate(endpoint, socket).await,
        Some(endpoint) => Err(Fault::NotTls.explain(&endpoint.side)),
        None => Err("the broker has no `tls.cert`".to_owned()),
    };
    outcome.map_err(|why| {
        let Arrival { transport, peer, .. } = arrival;
        log::warn!("{transport}: the TLS handshake with {peer} failed: {why}");
        io::Error::new(ErrorKind::InvalidData, "the TLS handshake failed")
    })
}

async fn negotiate(endpoint: &Endpoint, socket: TcpStream) -> Result<Secured, String> {
    let Endpoint { acceptor, naming, side } = endpoint;
    let stream = acceptor.accept(socket).await.map_err(|fault| fault.explain(side))?;
    let user = stream.proof().map_or(Ok(None), |proof| naming.user(proof))?;
    Ok(Secured { session: Session::new(stream, side.clone()), user })
}
