//! Reaching a broker over TLS 1.2 or 1.3.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, InconsistentKeys, RootCertStore};
use tokio_rustls::TlsConnector;

use super::dial::{Dial, Dialing, Duplex};
use super::{Error, Options, tcp};
use crate::types::remote::Remote;

/// The PEM files that [`Options`] name.
#[derive(Clone, Default)]
pub(super) struct Files {
    ca: Option<PathBuf>,
    certificate_and_key: Option<(PathBuf, PathBuf)>,
}

/// These need the Cargo feature `client-tls`, and a `tls://` address. The files are read for each
/// connection, so a renewed certificate is taken up at the next.
impl<P> Options<P> {
    /// Trusts the certificate authorities in this PEM file, in place of the system's.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.tls.ca = Some(path.into());
        self
    }

    /// Shows the broker a certificate. Its PEM file has any intermediate ones after it, and may be
    /// the file of the key too. The key must not be encrypted.
    pub fn client_certificate(mut self, cert: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.settings.tls.certificate_and_key = Some((cert.into(), key.into()));
        self
    }
}

/// Dials with TLS, and verifies that the broker's certificate is for the host that was dialled.
pub(super) struct Tls {
    remote: Remote,
    name: ServerName<'static>,
    files: Files,
}

impl Tls {
    /// Gives `None` for an address without TLS.
    pub fn of(remote: &Remote, files: &Files) -> Result<Option<Self>, Error> {
        if remote.is_tls {
            let name = ServerName::try_from(remote.host.clone()).map_err(|_| {
                Error::invalid(format!("no certificate can be for {:?}", remote.host))
            })?;
            Ok(Some(Self { remote: remote.clone(), name, files: files.clone() }))
        } else if files.ca.is_some() || files.certificate_and_key.is_some() {
            // To go on would send in the clear a password that was meant to be protected.
            Err(Error::invalid("`ca_file` and `client_certificate` need a `tls://` address"))
        } else {
            Ok(None)
        }
    }
}

impl Dial for Tls {
    fn dial(&mut self) -> Dialing<'_> {
        Box::pin(async {
            let files = self.files.clone();
            let config = tokio::task::spawn_blocking(move || files.read()).await??;
            let socket = tcp::open(&self.remote).await?;
            let stream = TlsConnector::from(Arc::new(config)).connect(self.name.clone(), socket);
            let stream = stream.await.map_err(|error| {
                io::Error::new(error.kind(), format!("no TLS with {}: {error}", self.remote))
            })?;
            Ok(Some(Box::new(stream) as Box<dyn Duplex>))
        })
    }
}

impl Files {
    fn read(&self) -> io::Result<ClientConfig> {
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, which is a stated limit")]
        let provider = Arc::new(ring::default_provider());
        let roots = self.ca.as_deref().map_or_else(system_roots, roots_in)?;
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(roots);
        let Some((cert, key)) = &self.certificate_and_key else {
            return Ok(builder.with_no_client_auth());
        };
        let own = SingleCertAndKey::from(certified_key(cert, key, &provider)?);
        Ok(builder.with_client_cert_resolver(Arc::new(own)))
    }
}

fn system_roots() -> io::Result<RootCertStore> {
    let (found, mut roots) = (rustls_native_certs::load_native_certs(), RootCertStore::empty());
    // A system may have old certificates that `rustls` does not read.
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let cause = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
        let why = format!("the system has no certificate authorities{cause}: set `ca_file`");
        return Err(io::Error::new(io::ErrorKind::NotFound, why));
    }
    Ok(roots)
}

fn roots_in(path: &Path) -> io::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates_in(path)? {
        roots.add(certificate).map_err(|_| unfit(path, "a certificate in it is not X.509"))?;
    }
    Ok(roots)
}

fn certified_key(cert: &Path, key: &Path, provider: &CryptoProvider) -> io::Result<CertifiedKey> {
    let chain = certificates_in(cert)?;
    let der = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| unreadable(key, "unencrypted private key", error))?;
    let signer = provider.key_provider.load_private_key(der).map_err(|error| unfit(key, error))?;
    let certified = CertifiedKey::new(chain, signer);
    // The check also fails for X.509 version 1, which brokers such as Mosquitto accept.
    if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(unfit(key, format_args!("it is not the key of {}", cert.display())));
    }
    Ok(certified)
}

/// At least one.
fn certificates_in(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| unreadable(path, "certificate", error))
}

/// The parser's own errors are not shown, since they quote lines of what may be a key.
fn unreadable(path: &Path, wanted: &str, error: pem::Error) -> io::Error {
    match error {
        pem::Error::Io(error) => {
            io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))
        }
        pem::Error::NoItemsFound => unfit(path, format_args!("it holds no {wanted} in PEM form")),
        _ => unfit(path, "its PEM is damaged"),
    }
}

fn unfit(path: &Path, why: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("cannot use {}: {why}", path.display()))
}
