//! The dialling end.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_pki_types::{CertificateDer, ServerName, UnixTime};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, TlsStream};

use super::{alpn, cannot, certified_key, faults, provider, roots, versions};
use crate::features::tls::backend::Handshake;
use crate::features::tls::client::{Client, Connector};
use crate::types::refusal::StartError;

pub(super) struct Dialler {
    connector: TlsConnector,
    host: ServerName<'static>,
}

impl Dialler {
    pub fn new(client: &Client<'_>) -> Result<Self, StartError> {
        let roots = client.authorities.as_ref().map_or(Ok(RootCertStore::empty()), roots)?;
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&versions(&client.options))
            .map_err(cannot)?;
        let builder = if client.verifies_name {
            builder.with_root_certificates(roots)
        } else {
            let algorithms = provider().signature_verification_algorithms;
            builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(AnyName { roots, algorithms }))
        };
        let mut config = match client.certificate.as_ref().map(certified_key).transpose()? {
            Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = alpn(&client.options);
        Ok(Self { connector: Arc::new(config).into(), host: client.host.clone() })
    }
}

impl Connector for Dialler {
    fn connect(&self, socket: TcpStream) -> Handshake {
        let handshake = self.connector.connect(self.host.clone(), socket);
        Box::pin(async { Ok(Box::new(TlsStream::from(handshake.await.map_err(faults::of)?)) as _) })
    }
}

/// Each step of the verifier of `rustls`, but for that of the name.
#[derive(Debug)]
struct AnyName {
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
        verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, all)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
