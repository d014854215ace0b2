//! What the serving and the dialling end set up alike.

use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{SslContextBuilder, SslMode, SslOptions, SslVersion};
use openssl::x509::X509;
use openssl::x509::verify::X509VerifyFlags;

use super::faults::reason;
use crate::features::tls::credentials::{Authorities, Credentials};
use crate::features::tls::options::{MinVersion, Options};
use crate::types::refusal::StartError;

pub(super) fn cannot(error: ErrorStack) -> StartError {
    StartError(format!("cannot set up OpenSSL: {}", reason(&error)))
}

/// Sets the versions and the ciphers, which are `usual_ciphers` unless the operator has chosen.
/// It comes before the certificates, as a cipher list may lower the security level for them.
pub(super) fn set_protocol(
    context: &mut SslContextBuilder,
    options: &Options<'_>,
    usual_ciphers: &str,
) -> Result<(), StartError> {
    context.set_options(SslOptions::NO_RENEGOTIATION | SslOptions::IGNORE_UNEXPECTED_EOF);
    context.set_mode(SslMode::RELEASE_BUFFERS | SslMode::ACCEPT_MOVING_WRITE_BUFFER);
    context.set_read_ahead(true);
    let oldest = match options.min_version {
        MinVersion::Tls12 => SslVersion::TLS1_2,
        MinVersion::Tls13 => SslVersion::TLS1_3,
    };
    context.set_min_proto_version(Some(oldest)).map_err(cannot)?;
    if !options.psk_file.is_empty() {
        // In TLS 1.3, OpenSSL does not tell whose key was used. Mosquitto stops at 1.2 as well.
        context.set_max_proto_version(Some(SslVersion::TLS1_2)).map_err(cannot)?;
    }
    let ciphers = if options.ciphers.is_empty() { usual_ciphers } else { options.ciphers };
    // With an anonymous cipher, no certificate would be verified.
    context.set_cipher_list(&format!("{ciphers}:!aNULL")).map_err(|_| {
        options.mistake("ciphers", "selects no cipher; `openssl ciphers -v LIST` tries a list")
    })?;
    if !options.ciphersuites.is_empty() {
        context.set_ciphersuites(options.ciphersuites).map_err(|_| {
            options.mistake("ciphersuites", "names no suite, such as `TLS_AES_128_GCM_SHA256`")
        })?;
    }
    Ok(())
}

pub(super) fn show(context: &mut SslContextBuilder, own: &Credentials) -> Result<(), StartError> {
    let key = PKey::private_key_from_der(own.key.secret_der())
        .map_err(|_| own.bad_key("the key is damaged"))?;
    for (place, certificate) in own.chain.iter().enumerate() {
        let added = X509::from_der(&certificate.der).and_then(|parsed| match place {
            0 => context.set_certificate(&parsed),
            _ => context.add_extra_chain_cert(parsed),
        });
        added.map_err(|error| {
            let why = format_args!("OpenSSL refuses the certificate: {}", reason(&error));
            own.cert_file.mistake(certificate.line, why)
        })?;
    }
    let matched = context.set_private_key(&key).and_then(|()| context.check_private_key());
    matched.map_err(|_| own.mismatch())
}

/// Gives the certificates that it has added.
pub(super) fn trust(
    context: &mut SslContextBuilder,
    authorities: &Authorities,
) -> Result<Vec<X509>, StartError> {
    // As in `rustls`, an authority that the operator names need not be a root.
    context.cert_store_mut().set_flags(X509VerifyFlags::PARTIAL_CHAIN).map_err(cannot)?;
    let mut all = Vec::new();
    authorities.add_each(|der| {
        let authority = X509::from_der(&der)?;
        all.push(authority.clone());
        context.cert_store_mut().add_cert(authority)
    })?;
    Ok(all)
}

/// The names as ALPN sends them, each after its length.
pub(super) fn alpn(options: &Options<'_>) -> Vec<Vec<u8>> {
    options.alpn.iter().map(|name| [&[name.len() as u8], name.as_bytes()].concat()).collect()
}
