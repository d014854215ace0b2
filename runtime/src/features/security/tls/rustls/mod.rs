//! TLS by `rustls`, on the cryptography of `ring`.

#[cfg(feature = "_dial")]
mod client;
mod faults;
mod server;

use std::io;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};
use rustls::{RootCertStore, SupportedProtocolVersion};
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;
use x509_cert::der::Encode;

use super::backend::{Acceptor, Backend, Encrypted, Proof};
use super::credentials::{Authorities, Credentials};
use super::fault::Fault;
use super::options::{MinVersion, Options};
use super::server::Server;
use crate::features::common::certificates::{NeedsOpenssl, Role};
use crate::types::refusal::StartError;

pub(super) struct Rustls;

impl Backend for Rustls {
    fn is_openssl(&self) -> bool {
        false
    }

    fn acceptor(&self, server: &Server<'_>) -> Result<Box<dyn Acceptor>, StartError> {
        Ok(Box::new(server::acceptor(server)?))
    }

    #[cfg(feature = "_dial")]
    fn connector(
        &self,
        client: &super::client::Client<'_>,
    ) -> Result<Box<dyn super::client::Connector>, StartError> {
        Ok(Box::new(client::Dialler::new(client)?))
    }
}

impl Encrypted for TlsStream<TcpStream> {
    #[cfg(feature = "threads")]
    fn socket(&mut self) -> &mut TcpStream {
        self.get_mut().0
    }

    fn proof(&self) -> Option<Proof> {
        Some(Proof::Certificate(self.get_ref().1.peer_certificates()?.first()?.to_vec()))
    }

    fn holds_output(&self) -> bool {
        self.get_ref().1.wants_write()
    }

    fn fault(&self, error: io::Error) -> Fault {
        faults::of(error)
    }
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, which is a stated limit")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn versions(options: &Options<'_>) -> Vec<&'static SupportedProtocolVersion> {
    match options.min_version {
        MinVersion::Tls12 => vec![&TLS13, &TLS12],
        MinVersion::Tls13 => vec![&TLS13],
    }
}

fn alpn(options: &Options<'_>) -> Vec<Vec<u8>> {
    options.alpn.iter().map(|name| name.clone().into_bytes()).collect()
}

fn cannot(error: impl std::fmt::Display) -> StartError {
    StartError(format!("cannot set up TLS: {error}"))
}

fn certified_key(own: &Credentials) -> Result<CertifiedKey, StartError> {
    let key = provider().key_provider.load_private_key(own.key.clone_key()).map_err(|_| {
        own.bad_key(
            "the key is damaged, or needs the feature `openssl`: it is none of RSA with 2048 to \
             4096 bits, ECDSA on P-256 or P-384, and Ed25519",
        )
    })?;
    // The check that `rustls` has for this turns down certificates of X.509 version 1.
    let public_key = own.chain[0].content().subject_public_key_info().to_der().ok();
    if public_key.as_deref() != key.public_key().as_deref() {
        return Err(own.mismatch());
    }
    Ok(CertifiedKey::new(own.chain.iter().map(|it| it.der.clone()).collect(), key))
}

fn roots(authorities: &Authorities) -> Result<RootCertStore, StartError> {
    let mut roots = RootCertStore::empty();
    authorities.add_each(|der| roots.add(der))?;
    // These are no errors: such a certificate may have signed others that are right.
    for file in authorities.files.iter().filter(|_| !authorities.is_of_system) {
        for certificate in file.certificates().into_iter().flatten() {
            if let Some(why @ (NeedsOpenssl::OwnAuthority | NeedsOpenssl::Key)) =
                certificate.needs_openssl(Role::Authorities)
            {
                let (path, line) = (&file.path, certificate.line);
                log::warn!(
                    "tls: {path}, line {line}: a peer that relies on this certificate needs the \
                     feature `openssl`, since {why}"
                );
            }
        }
    }
    Ok(roots)
}
