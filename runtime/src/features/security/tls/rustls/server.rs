//! The serving end.

use std::sync::Arc;

use rustls::ServerConfig;
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{
    ClientHello, NoServerSessionStorage, ResolvesServerCert, WebPkiClientVerifier,
};
use rustls::sign::CertifiedKey;
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsStream};

use super::{alpn, cannot, certified_key, faults, provider, roots, versions};
use crate::features::common::certificates::{NeedsOpenssl, Role};
use crate::features::tls::backend::{Acceptor, Handshake};
use crate::features::tls::server::Server;
use crate::features::tls::server_names::ServerNames;
use crate::types::refusal::StartError;

pub(super) fn acceptor(server: &Server<'_>) -> Result<TlsAcceptor, StartError> {
    let all = server.certificates.iter().map(|it| certified_key(it).map(Arc::new));
    let resolver = Resolver { all: all.collect::<Result<_, _>>()?, names: server.names.clone() };
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&versions(&server.options))
        .map_err(cannot)?
        .with_client_cert_verifier(verifier(server)?)
        .with_cert_resolver(Arc::new(resolver));
    config.alpn_protocols = alpn(&server.options);
    if server.authorities.is_some() {
        // A resumed session is not verified again, and so would outlast its certificate.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
    }
    Ok(Arc::new(config).into())
}

impl Acceptor for TlsAcceptor {
    fn accept(&self, socket: TcpStream) -> Handshake {
        let handshake = TlsAcceptor::accept(self, socket);
        Box::pin(async { Ok(Box::new(TlsStream::from(handshake.await.map_err(faults::of)?)) as _) })
    }
}

#[derive(Debug)]
struct Resolver {
    all: Vec<Arc<CertifiedKey>>,
    names: ServerNames,
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.all.get(self.names.choose(hello.server_name())).cloned()
    }
}

fn verifier(server: &Server<'_>) -> Result<Arc<dyn ClientCertVerifier>, StartError> {
    let Some(authorities) = &server.authorities else {
        return Ok(WebPkiClientVerifier::no_client_auth());
    };
    let is_old = |why| why == Some(NeedsOpenssl::Version1);
    if let Some(own) =
        server.certificates.iter().find(|it| is_old(it.chain[0].needs_openssl(Role::Server)))
    {
        log::warn!(
            "tls: {} is X.509 version 1; clients' certificates that were made the same way need \
             the feature `openssl`",
            own.cert_file.path
        );
    }
    // As Mosquitto does: only the client's own certificate is looked up, in a list that is current.
    let mut verifier =
        WebPkiClientVerifier::builder_with_provider(roots(authorities)?.into(), provider())
            .only_check_end_entity_revocation()
            .enforce_revocation_expiration();
    if let Some(file) = &server.revocation_lists {
        for (line, list) in file.revocation_lists()? {
            if webpki::BorrowedCertRevocationList::from_der(&list).is_err() {
                let why = "the revocation list is damaged, or needs the feature `openssl`, as one \
                           of version 1 does; `openssl ca` writes version 2 if it has a `crlnumber`";
                return Err(file.mistake(line, why));
            }
            verifier = verifier.with_crls([list]);
        }
    }
    if !server.requires_certificate {
        verifier = verifier.allow_unauthenticated();
    }
    verifier.build().map_err(cannot)
}
