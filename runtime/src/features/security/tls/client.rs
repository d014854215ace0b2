//! TLS as a client, for links to other brokers.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use super::config;
use crate::features::common::certificates::PemFile;
use crate::host::net::dial::{Secure, Trust};
use crate::types::refusal::StartError;

/// Where Debian and Alpine, Fedora, and the BSDs keep the public authorities.
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// Reads the certificates for a connection to `host`.
pub(crate) fn prepare(trust: Trust<'_>, host: &str) -> Result<Secure, StartError> {
    let name = ServerName::try_from(host.to_owned());
    let name = name.map_err(|_| StartError(format!("no certificate can be for {host:?}")))?;
    let provider = config::provider();
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| StartError(format!("cannot speak TLS: {error}")))?
        .with_root_certificates(authorities(trust.ca)?);
    let config = if trust.cert.is_empty() {
        builder.with_no_client_auth()
    } else {
        let own = config::own_certificate(("cert", trust.cert), ("key", trust.key), &provider)?;
        builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own)))
    };
    let connector = TlsConnector::from(Arc::new(config));
    Ok(Rc::new(move |socket| {
        let handshake = connector.connect(name.clone(), socket);
        Box::pin(async { Ok(Box::new(handshake.await?) as _) })
    }))
}

fn authorities(ca: &str) -> Result<RootCertStore, StartError> {
    if !ca.is_empty() {
        return config::authorities(&PemFile::read("ca", ca)?);
    }
    let bundle = SYSTEM_BUNDLES.into_iter().find(|path| Path::new(path).is_file());
    let none =
        || StartError("the system has no certificate authorities, so `ca` must be set".into());
    let certificates = PemFile::read("ca", bundle.ok_or_else(none)?)?.encoded_certificates()?;
    let mut authorities = RootCertStore::empty();
    // Such a bundle may hold old certificates that `rustls` does not read.
    authorities.add_parsable_certificates(certificates.into_iter().map(|(_, der)| der));
    Ok(authorities)
}
