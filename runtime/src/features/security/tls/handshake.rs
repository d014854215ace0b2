//! The handshake, and what the log says of one that fails.

use std::io::{self, ErrorKind};

use rustls::{CertificateError, ContentType, Error};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::connection::Session;
use super::{Tls, identity};
use crate::host::net::Arrival;

pub(super) async fn perform(tls: Tls, socket: TcpStream, arrival: Arrival) -> io::Result<Session> {
    // A health check connects and leaves without a word. It costs no TLS state, and no warning.
    let mut first = [0];
    if socket.peek(&mut first).await? == 0 {
        return Err(io::Error::new(ErrorKind::UnexpectedEof, "it began no TLS handshake"));
    }
    let outcome = match ContentType::from(first[0]) {
        ContentType::Handshake => negotiate(&tls, socket).await,
        _ => Err("it does not speak TLS, which this listener serves".to_owned()),
    };
    outcome.map_err(|why| {
        let Arrival { transport, peer, .. } = arrival;
        log::warn!("{transport}: the TLS handshake with {peer} failed: {why}");
        io::Error::new(ErrorKind::InvalidData, "the TLS handshake failed")
    })
}

async fn negotiate(tls: &Tls, socket: TcpStream) -> Result<Session, String> {
    let config = tls.config().ok_or("the broker has no `tls.cert`")?;
    let stream = TlsAcceptor::from(config).accept(socket).await.map_err(|error| reason(&error))?;
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let user = certificate.map(|certificate| identity::user(certificate)).transpose()?;
    Ok(Session::new(stream, user))
}

/// The common failures in an operator's words, and the rest in those of `rustls`.
fn reason(error: &io::Error) -> String {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(Error::NoCertificatesPresented) => {
            "it has no certificate, and `tls.require-client-cert` is set".to_owned()
        }
        Some(Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        )) => "its certificate is not signed by an authority in `tls.client-ca`".to_owned(),
        Some(Error::AlertReceived(alert)) => format!("it broke off with the alert {alert:?}"),
        Some(Error::PeerIncompatible(why)) => {
            format!("it has no TLS version or cipher in common with the broker ({why:?})")
        }
        None if error.kind() == ErrorKind::UnexpectedEof => {
            "it left halfway, as clients do that distrust the broker's certificate".to_owned()
        }
        _ => error.to_string(),
    }
}
