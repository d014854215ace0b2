//! From the operator's files to what `rustls` serves with.

use std::sync::Arc;
use std::time::SystemTime;

use rustls::crypto::{CryptoProvider, ring};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use super::Settings;
use crate::features::common::certificates::PemFile;
use crate::types::refusal::StartError;

const NOT_A_CERTIFICATE: &str = "the section that begins here is not an X.509 certificate";

/// What the settings come to. It is nothing if none is set.
pub(super) fn read(settings: &Settings) -> Result<Option<ServerConfig>, StartError> {
    check_complete(settings)?;
    if settings.cert.is_empty() {
        return Ok(None);
    }
    let provider = provider();
    let own = own_certificate(("tls.cert", &settings.cert), ("tls.key", &settings.key), &provider)?;
    let own = SingleCertAndKey::from(own);
    let verifier = client_verifier(settings, &provider)?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| StartError(format!("cannot serve TLS: {error}")))?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(own));
    if !settings.client_ca.is_empty() {
        // A resumed session is not verified again, and so would outlast its certificate.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
    }
    Ok(Some(config))
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, which is a stated limit")]
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn check_complete(settings: &Settings) -> Result<(), StartError> {
    let cert = ("tls.cert", !settings.cert.is_empty());
    let key = ("tls.key", !settings.key.is_empty());
    let client_ca = ("tls.client-ca", !settings.client_ca.is_empty());
    let required = ("tls.require-client-cert", settings.require_client_cert);
    for needs in [(cert, key), (key, cert), (client_ca, cert), (required, client_ca)] {
        if let ((given, true), (missing, false)) = needs {
            return Err(StartError(format!("`{given}` is set, and so `{missing}` must be")));
        }
    }
    Ok(())
}

/// Each file is given as its setting and its path.
pub(super) fn own_certificate(
    cert: (&'static str, &str),
    key: (&'static str, &str),
    provider: &CryptoProvider,
) -> Result<CertifiedKey, StartError> {
    let cert_file = PemFile::read(cert.0, cert.1)?;
    let chain = cert_file.encoded_certificates()?;
    let key_file = PemFile::read(key.0, key.1)?;
    let (key_line, key) = key_file.key()?;
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        let why = "the key is damaged, or is none of RSA with 2048 to 4096 bits, ECDSA on P-256 \
                   or P-384, and Ed25519";
        key_file.mistake(key_line, why)
    })?;

    for (place, (line, der)) in chain.iter().enumerate() {
        let certificate =
            Certificate::from_der(der).map_err(|_| cert_file.mistake(*line, NOT_A_CERTIFICATE))?;
        let content = certificate.tbs_certificate();
        // The check that `rustls` has for this turns down certificates of X.509 version 1.
        let public_key = content.subject_public_key_info().to_der().ok();
        if place == 0 && public_key.as_deref() != key.public_key().as_deref() {
            let why = format_args!(
                "the key does not match the first certificate in {}, which must be the broker's own",
                cert_file.path
            );
            return Err(key_file.mistake(key_line, why));
        }
        // Some clients do not mind, so it is no reason to serve nobody.
        let end = content.validity().not_after;
        if SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| end.to_unix_duration() < now) {
            log::warn!("tls: {}, line {line}: the certificate expired at {end}", cert_file.path);
        }
    }
    Ok(CertifiedKey::new(chain.into_iter().map(|(_, der)| der).collect(), key))
}

fn client_verifier(
    settings: &Settings,
    provider: &Arc<CryptoProvider>,
) -> Result<Arc<dyn ClientCertVerifier>, StartError> {
    if settings.client_ca.is_empty() {
        return Ok(WebPkiClientVerifier::no_client_auth());
    }
    let file = PemFile::read("tls.client-ca", &settings.client_ca)?;
    let authorities = authorities(&file)?;
    let strict =
        WebPkiClientVerifier::builder_with_provider(authorities.into(), Arc::clone(provider));
    let verifier =
        if settings.require_client_cert { strict } else { strict.allow_unauthenticated() };
    verifier.build().map_err(|error| StartError(format!("{}: {error}", file.path)))
}

pub(super) fn authorities(file: &PemFile) -> Result<RootCertStore, StartError> {
    if let Ok([(line, _), ..]) = file.revocation_lists().as_deref() {
        // To pass over it would admit those that the operator believes are shut out.
        return Err(file.mistake(*line, "revocation lists are not supported"));
    }
    let mut authorities = RootCertStore::empty();
    for (line, der) in file.encoded_certificates()? {
        authorities.add(der).map_err(|_| file.mistake(line, NOT_A_CERTIFICATE))?;
    }
    Ok(authorities)
}
